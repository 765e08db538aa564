"""The empirical Lipschitz constant of a dataset, its conflicts, and the implied error bound."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from neurosim.analysis.lipschitz.pairs import PairSearch
from neurosim.analysis.lipschitz.results import (
    NO_PAIRS,
    EmpiricalLipschitzConstant,
    ErrorLowerBound,
    RowPairs,
)
from neurosim.analysis.lipschitz.target_space import RegressionTargetSpace, TargetSpace
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, throttle_progress

STEEPEST_PAIR_COUNT = 20
_VIOLATION_PAIR_COUNT = 2000
_HASH_BLOCK_SIZE = 4096
_MAX_ROUND_COUNT, _TOTAL_ROW_BUDGET = 10, 60_000


def compute_empirical_constant(
    inputs: Array, targets: TargetSpace
) -> ProgressGenerator[EmpiricalLipschitzConstant]:
    """Return the maximum of target distance / input distance. Stopping returns a lower bound."""
    groups = _group_identical_rows(inputs)
    conflicts, sizes = _find_conflicts(groups, targets)
    rows = _select_candidate_rows(groups, targets)
    search = PairSearch(inputs[rows], targets.select_rows(rows), STEEPEST_PAIR_COUNT)
    has_pairs = bool(groups.any())

    def build_result(is_complete: bool = False) -> EmpiricalLipschitzConstant:
        steepest_pairs = search.best_pairs.map_rows(rows)
        value = float(steepest_pairs.ratios.max(initial=0)) if has_pairs else np.nan
        return EmpiricalLipschitzConstant(value, steepest_pairs, conflicts, sizes, len(inputs), is_complete)

    try:
        if has_pairs:
            yield from _run_search(search, build_result)
    except StopRequested:
        return build_result()
    return build_result(is_complete=True)


def compute_error_lower_bound(
    inputs: Array, targets: TargetSpace, constant: EmpiricalLipschitzConstant, slope: float
) -> ProgressGenerator[ErrorLowerBound]:
    """Bound the error of every `slope`-Lipschitz function from below. Stopping weakens the bound."""
    if not slope < constant.value:
        return bound_error_from_pairs(constant.conflicts, 0, constant.row_count)
    pairs = constant.conflicts.concatenate_pairs(constant.steepest_pairs)
    rows = _select_candidate_rows(_group_identical_rows(inputs), targets)
    with suppress(StopRequested):
        # The largest violations share a few rows, so the unmatched rows are searched again.
        for _ in range(int(np.clip(_TOTAL_ROW_BUDGET // len(rows), 1, _MAX_ROUND_COUNT))):
            search = PairSearch(inputs[rows], targets.select_rows(rows), _VIOLATION_PAIR_COUNT, slope)
            yield from _run_search(search, lambda: None)
            pairs = bound_error_from_pairs(
                pairs.concatenate_pairs(search.best_pairs.map_rows(rows)), slope, constant.row_count
            ).pairs
            rows = np.setdiff1d(rows, pairs.rows)
            if len(search.best_pairs) < _VIOLATION_PAIR_COUNT or len(rows) < 2:
                break
    return bound_error_from_pairs(pairs, slope, constant.row_count)


def bound_error_from_pairs(pairs: RowPairs, slope: float, row_count: int) -> ErrorLowerBound:
    """Greedily match disjoint `pairs` by decreasing violation, so that their errors are additive."""
    violations = pairs.compute_violations(slope)
    order = np.argsort(-violations, kind="stable")[: np.count_nonzero(violations > 0)]
    used_rows: set[int] = set()
    selected = []
    for index, pair in zip(order.tolist(), pairs.rows[order].tolist(), strict=True):
        if used_rows.isdisjoint(pair):
            used_rows.update(pair)
            selected.append(index)
    pair_indices = np.array(selected, dtype=np.intp)
    min_residuals = violations[pair_indices] / 2
    return ErrorLowerBound(
        pairs.select_pairs(pair_indices),
        min_residuals,
        float(np.sqrt(2 * np.sum(min_residuals**2) / max(row_count, 1))),
    )


def _run_search(search: PairSearch, get_partial_result: Callable[[], object]) -> ProgressGenerator[None]:
    return throttle_progress(
        search.run(), lambda fraction: Progress("Comparing rows", fraction, get_partial_result())
    )


def _group_identical_rows(values: Array) -> Indices:
    """Return a group index for each row; identical rows share an index."""
    multipliers = np.random.default_rng(0).integers(1 << 63, size=values.shape[1], dtype=np.uint64) | 1
    hashes = np.empty(len(values), dtype=np.uint64)
    for start in range(0, len(values), _HASH_BLOCK_SIZE):
        bits = _normalize_signed_zeros(values[start : start + _HASH_BLOCK_SIZE]).view(np.uint64)
        hashes[start : start + _HASH_BLOCK_SIZE] = (bits ^ bits >> 32) @ multipliers
    _, first_indices, groups = np.unique(hashes, return_index=True, return_inverse=True)
    duplicate_indices = np.flatnonzero(first_indices[groups] != np.arange(len(values)))
    if np.array_equal(values[duplicate_indices], values[first_indices[groups[duplicate_indices]]]):
        return groups
    # Hash collision: fall back to sorting whole rows, which is exact but several times slower.
    return np.unique(_normalize_signed_zeros(values), axis=0, return_inverse=True)[1].ravel()


def _normalize_signed_zeros(values: Array) -> Array:
    """Convert -0.0 to 0.0, so that equal values have equal bit patterns."""
    return np.ascontiguousarray(values + 0.0, dtype=float)


def _find_group_extremes(groups: Indices, values: Array) -> Indices:
    """Return (groups, 2): the row indices of each group's minimum and maximum value."""
    order = np.lexsort((values, groups))
    sizes = np.bincount(groups)
    ends = np.cumsum(sizes)
    return np.column_stack([order[ends - sizes], order[ends - 1]])


def _find_conflicts(groups: Indices, targets: TargetSpace) -> tuple[RowPairs, Indices]:
    sizes = np.bincount(groups)
    duplicate_indices = np.flatnonzero(sizes[groups] > 1)
    if not len(duplicate_indices):
        return NO_PAIRS, duplicate_indices
    group_ids, group_indices = np.unique(groups[duplicate_indices], return_inverse=True)
    candidates = np.stack(
        [
            duplicate_indices[_find_group_extremes(group_indices, column)]
            for column in targets.values[duplicate_indices].T
        ]
    )
    target_distances = np.stack([targets.compute_distances(*candidate.T) for candidate in candidates])
    rows, max_distances = (
        np.sort(candidates[target_distances.argmax(axis=0), np.arange(len(group_ids))], axis=1),
        target_distances.max(axis=0),
    )
    order = np.lexsort((rows[:, 0], -max_distances))[: np.count_nonzero(max_distances)]
    return RowPairs(rows[order], max_distances[order], np.zeros(len(order))), sizes[group_ids[order]]


def _select_candidate_rows(groups: Indices, targets: TargetSpace) -> Indices:
    """Exclude rows that cannot form a steeper pair than another row with the same inputs."""
    if groups.max(initial=-1) + 1 == len(groups):
        return np.arange(len(groups))
    rows = np.sort(
        np.unique(_group_identical_rows(np.column_stack([groups, targets.values])), return_index=True)[1]
    )
    if isinstance(targets, RegressionTargetSpace) and targets.values.shape[1] == 1:
        return np.unique(rows[_find_group_extremes(groups[rows], targets.values[rows, 0])])
    return rows
