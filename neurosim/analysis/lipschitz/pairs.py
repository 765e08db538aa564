"""Exact search for the row pairs whose target distance is largest relative to input distance.

Rows are partitioned into k-d tree leaves. A pair of leaves is pruned when their bounding boxes rule out an
improvement. Otherwise one float32 matrix product, with a margin for rounding error, screens all their pairs,
and the few candidates are measured by direct subtraction.
"""

from collections.abc import Iterator

import numpy as np

from neurosim.analysis.lipschitz.results import NO_PAIRS, RowPairs
from neurosim.analysis.lipschitz.target_space import TargetSpace
from neurosim.core.arrays import Array, Indices, Mask

_LEAF_SIZE = 256
_LEAF_BATCH_SIZE = 2
# With more candidates than this in a pair of leaves, screening again in float64 is cheaper.
_MAX_CANDIDATE_COUNT = 2048
# Scores within this relative tolerance of the lowest retained score are ties, as all are for linear data.
_TIE_TOLERANCE = 1e-11


class PairSearch:
    """Finds the `pair_count` pairs with distinct inputs that have the largest positive score.

    The score is target distance / input distance or, given `slope`, target distance - slope · input distance.
    """

    def __init__(
        self, inputs: Array, targets: TargetSpace, pair_count: int, slope: float | None = None
    ) -> None:
        self._inputs, self._targets, self._pair_count, self._slope = inputs, targets, pair_count, slope
        self._order = np.arange(len(inputs))
        self._best = NO_PAIRS
        self._min_score = 0.0

    @property
    def best_pairs(self) -> RowPairs:
        return self._best.map_rows(self._order)

    def run(self) -> Iterator[float]:
        """Run the search, yielding the completed fraction every few milliseconds."""
        yield from self._partition_rows()
        rows = np.arange(len(self._inputs))
        for start in range(0, len(rows), 16 * _LEAF_SIZE):
            neighbors = rows[start : start + 16 * _LEAF_SIZE]
            self._measure_pairs(neighbors[:-1], neighbors[1:])
            yield 0.0
        self._measure_pairs(*np.random.default_rng(0).integers(len(rows), size=(2, 8 * _LEAF_SIZE)))
        yield from self._prepare_screening()
        leaf_count = len(self._right_factors)
        for leaf in range(leaf_count):
            yield from self._compare_leaves(leaf, np.array([leaf]), 0.0)
        for leaf in range(leaf_count - 1):
            yield from self._compare_leaves(
                leaf, self._find_candidate_leaves(leaf), 1 - (1 - leaf / leaf_count) ** 2
            )

    def _partition_rows(self) -> Iterator[float]:
        """Reorder the rows into compact leaves by bisecting along the input with the largest variance."""
        spans = [(0, len(self._order))]
        while spans:
            start, end = spans.pop()
            if end - start <= _LEAF_SIZE:
                continue
            rows = self._order[start:end]
            split_axis = self._inputs[rows[:: len(rows) // 64]].var(axis=0).argmax()
            half = _LEAF_SIZE * -(-len(rows) // (2 * _LEAF_SIZE))
            rows[:] = rows[np.argpartition(self._inputs[rows, split_axis], half)]
            spans += [(start, start + half), (start + half, end)]
            yield 0.0
        self._inputs, self._targets = self._inputs[self._order], self._targets.select_rows(self._order)

    def _prepare_screening(self) -> Iterator[float]:
        starts = np.arange(0, len(self._inputs), _LEAF_SIZE)
        self._input_boxes = _compute_bounding_boxes(self._inputs, starts)
        self._target_boxes = _compute_bounding_boxes(self._targets.values, starts)
        low, high = self._target_boxes
        self._max_target_distance = self._targets.bound_distances(
            low.min(axis=0)[None], high.max(axis=0)[None]
        )[0]
        self._center = self._inputs.mean(axis=0)
        self._term_count = (
            self._targets.compute_distance_factors(starts[:1], 0)[0].size + self._inputs.shape[1] + 2
        )
        self._right_factors = np.empty((len(starts), self._term_count, _LEAF_SIZE), dtype=np.float32)
        for leaf in range(len(starts)):
            self._right_factors[leaf] = self._build_right_factor(self._get_leaf_rows(leaf), self._center)
            yield 0.0

    def _compute_rounding_slack(self, dtype: type[np.floating]) -> float:
        return 4 * (self._term_count + 4) * float(np.finfo(dtype).eps)

    def _get_leaf_rows(self, leaf: int) -> Indices:
        """Return the row indices of `leaf`. The last leaf is padded by repeating its last row."""
        return np.minimum(np.arange(leaf * _LEAF_SIZE, (leaf + 1) * _LEAF_SIZE), len(self._inputs) - 1)

    def _get_threshold(self) -> tuple[float, float]:
        """Return (slope, offset): a better pair has target distance > slope · input distance + offset."""
        min_score = self._min_score * (1 + _TIE_TOLERANCE)
        return (min_score, 0.0) if self._slope is None else (self._slope, min_score)

    def _find_candidate_leaves(self, leaf: int) -> Indices:
        """Return the later leaves whose bounding boxes allow a better pair with `leaf`."""
        later = slice(leaf + 1, None)
        low, high = self._input_boxes
        above, below = low[later] - high[leaf], low[leaf] - high[later]
        box_separation = np.maximum(above, below).clip(min=0)
        low, high = self._target_boxes
        target_distances = self._targets.bound_distances(
            np.minimum(low[later], low[leaf]), np.maximum(high[later], high[leaf])
        )
        slope, offset = self._get_threshold()
        return (
            leaf
            + 1
            + np.flatnonzero(target_distances > slope * np.linalg.norm(box_separation, axis=1) + offset)
        )

    def _compare_leaves(self, leaf: int, other_leaves: Indices, fraction: float) -> Iterator[float]:
        if not len(other_leaves):
            return
        rows = self._get_leaf_rows(leaf)
        left = self._build_left_factor(rows, self._center, np.float32)
        for start in range(0, len(other_leaves), _LEAF_BATCH_SIZE):
            batch = other_leaves[start : start + _LEAF_BATCH_SIZE]
            screen_scores = left @ self._right_factors[batch]
            for batch_index in np.flatnonzero(screen_scores.max(axis=(1, 2)) > 0):
                self._verify_candidates(
                    rows, self._get_leaf_rows(batch[batch_index]), screen_scores[batch_index] > 0
                )
            yield fraction

    def _build_left_factor(self, rows: Indices, center: Array, dtype: type[np.floating]) -> Array:
        """Return a factor whose product with a right factor is positive for every better pair."""
        slope, offset = self._get_threshold()
        if offset < self._max_target_distance:
            # A better pair is closer than (max target distance - offset) / slope, which bounds the cross
            # term.
            slope *= np.sqrt((self._max_target_distance + offset) / (self._max_target_distance - offset))
        norm = np.hypot(1, slope)
        distance_weight, safety_factor = (slope / norm) ** 2, 1 - self._compute_rounding_slack(dtype)
        target_factor, centered = (
            self._targets.compute_distance_factors(rows, 1 - safety_factor)[0],
            self._inputs[rows] - center,
        )
        squares = np.einsum("ij,ij->i", centered, centered)[:, None]
        # Adding the smallest normal number compensates for underflow.
        constant = np.finfo(dtype).tiny - safety_factor * (distance_weight * squares + (offset / norm) ** 2)
        blocks = [
            target_factor / norm / norm,
            2 * distance_weight * centered,
            constant,
            np.full_like(squares, -safety_factor * distance_weight),
        ]
        return np.hstack(blocks, dtype=dtype)

    def _build_right_factor(self, rows: Indices, center: Array) -> Array:
        centered = self._inputs[rows] - center
        squares = np.einsum("ij,ij->i", centered, centered)[:, None]
        return np.hstack(
            [self._targets.compute_distance_factors(rows, 0)[1], centered, np.ones_like(squares), squares]
        ).T

    def _verify_candidates(self, rows: Indices, other_rows: Indices, is_candidate: Mask) -> None:
        if np.count_nonzero(is_candidate) > _MAX_CANDIDATE_COUNT:
            center = self._inputs[rows[0]]
            is_candidate = (
                self._build_left_factor(rows, center, np.float64)
                @ self._build_right_factor(other_rows, center)
                > 0
            )
        first, second = np.divmod(np.flatnonzero(is_candidate), _LEAF_SIZE)
        is_ordered = rows[first] < other_rows[second]
        self._measure_pairs(rows[first[is_ordered]], other_rows[second[is_ordered]])

    def _measure_pairs(self, first: Indices, second: Indices) -> None:
        target_distances = self._targets.compute_distances(first, second)
        first, second, target_distances = (
            first[target_distances > 0],
            second[target_distances > 0],
            target_distances[target_distances > 0],
        )
        distances = np.empty(len(target_distances))
        for start in range(0, len(target_distances), _MAX_CANDIDATE_COUNT):
            block = slice(start, start + _MAX_CANDIDATE_COUNT)
            differences = self._inputs[first[block]] - self._inputs[second[block]]
            distances[block] = np.sqrt(np.einsum("ij,ij->i", differences, differences))
        slope, offset = self._get_threshold()
        is_better = (distances > 0) & (target_distances > slope * distances + offset)
        if is_better.any():
            rows = np.sort(np.column_stack([first[is_better], second[is_better]]), axis=1)
            self._update_best_pairs(
                self._best.concatenate_pairs(
                    RowPairs(rows, target_distances[is_better], distances[is_better])
                )
            )

    def _update_best_pairs(self, pairs: RowPairs) -> None:
        unique_indices = np.unique(
            pairs.rows[:, 0] * len(self._inputs) + pairs.rows[:, 1], return_index=True
        )[1]
        scores = pairs.ratios if self._slope is None else pairs.compute_violations(self._slope)
        top_indices = unique_indices[np.argsort(-scores[unique_indices], kind="stable")[: self._pair_count]]
        self._best = pairs.select_pairs(top_indices)
        if len(top_indices) == self._pair_count:
            self._min_score = float(scores[top_indices[-1]])


def _compute_bounding_boxes(values: Array, starts: Indices) -> tuple[Array, Array]:
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
