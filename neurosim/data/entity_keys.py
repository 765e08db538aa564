"""Detection of entity keys: columns whose rows with an equal value are repeated measurements."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.similarity import (
    StandardizedColumn,
    has_only_integers,
    sample_evenly,
    standardize_columns,
)
from neurosim.data.table import Column, ColumnType

MIN_ENTITY_COUNT = 10
# With fewer entities per class, the entities may be the classes themselves.
MIN_ENTITIES_PER_CLASS = 3
MIN_REPEATED_FRACTION = 0.05
_MAX_CANDIDATE_COUNT = 40
_MAX_PAIR_COUNT = 1000
# Limits on the dissimilarity of rows within an entity, relative to that of rows from different entities.
_MAX_CONSTANT_RATIO, _MAX_NEAR_COPY_RATIO, _MAX_STABLE_RATIO = 0.1, 0.25, 0.5


def find_entity_key(
    candidates: Sequence[Column],
    inputs: Sequence[Column],
    targets: Sequence[Column],
    row_indices: Indices,
    class_count: int,
) -> Column | None:
    """Return the first of `candidates` whose rows with an equal value are near-copies, or None.

    `class_count` is 0 for regression.
    """
    sample_rows = sample_evenly(row_indices, 2000)
    keys = [column for column in candidates if _can_be_key(column.take(sample_rows))]
    if not keys or not targets:
        return None
    standardized = standardize_columns(inputs, row_indices)
    target_columns = (
        [StandardizedColumn(targets[0].as_category())]
        if class_count
        else standardize_columns(targets, row_indices)
    )
    min_entity_count = max(MIN_ENTITY_COUNT, MIN_ENTITIES_PER_CLASS * class_count)
    for key in sorted(keys, key=lambda column: not column.is_labeled)[:_MAX_CANDIDATE_COUNT]:
        other_inputs = [item for item in standardized if item.column is not key]
        pairs = _sample_pairs(key, row_indices, min_entity_count) if len(other_inputs) >= 2 else None
        if pairs is not None and _are_near_copies(other_inputs, target_columns, pairs):
            return key
    return None


def _can_be_key(sample: Column) -> bool:
    values = sample.values[~sample.missing]
    return (
        sample.column_type is not ColumnType.DATE
        and len(values) > len(sample.values) / 2
        and has_only_integers(values)
        and len(np.unique(values)) >= MIN_ENTITY_COUNT
    )


def _sample_pairs(key: Column, row_indices: Indices, min_entity_count: int) -> Array | None:
    """Return row indices of shape (3, pairs): a row, one with the same `key` and one with the next `key`.

    Comparing with the next value, not a random one, rejects a quantity that merely correlates with the other
    inputs. Return None if `key` has too few values or repeats.
    """
    rows = row_indices[~key.missing[row_indices]]
    rows = rows[np.argsort(key.values[rows])]
    values = key.values[rows]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    sizes = np.diff(starts, append=len(rows))
    if len(starts) < min_entity_count or len(rows) - len(starts) < MIN_REPEATED_FRACTION * len(row_indices):
        return None
    if sizes.max() > len(rows) / 3 or np.count_nonzero(sizes > 1) < MIN_ENTITY_COUNT:
        return None
    rng = np.random.default_rng(0)
    entities = rng.choice(len(sizes), _MAX_PAIR_COUNT, p=(sizes - 1) / (sizes - 1).sum())
    first = rng.integers(sizes[entities])
    second = (first + rng.integers(1, sizes[entities])) % sizes[entities]
    next_entities = np.where(entities + 1 < len(sizes), entities + 1, entities - 1)
    other = starts[next_entities] + rng.integers(sizes[next_entities])
    return rows[np.stack([starts[entities] + first, starts[entities] + second, other])]


def _compute_dissimilarity_ratio(column: StandardizedColumn, pairs: Array) -> float:
    within, between = (column.compute_dissimilarities(pairs[0], rows).mean() for rows in pairs[1:])
    return float(min(within / between, 1)) if between > 0 else 1.0


def _are_near_copies(
    inputs: Sequence[StandardizedColumn], targets: Sequence[StandardizedColumn], pairs: Array
) -> bool:
    """Return whether `inputs` are stable within an entity. If some are not, a target must be stable too."""
    ratios = np.array([_compute_dissimilarity_ratio(column, pairs) for column in inputs])
    target_ratio = min((_compute_dissimilarity_ratio(target, pairs) for target in targets), default=1.0)
    is_stable = ratios <= _MAX_STABLE_RATIO
    if ratios.mean() <= _MAX_NEAR_COPY_RATIO:
        return bool(is_stable.all() or target_ratio <= _MAX_STABLE_RATIO)
    # A town's own attributes are stable too, but its rows differ in their other inputs and in the target.
    max_target_ratio = _MAX_NEAR_COPY_RATIO if is_stable.mean() >= 0.8 else _MAX_CONSTANT_RATIO
    return bool(is_stable.sum() >= max(2, len(ratios) / 3) and target_ratio <= max_target_ratio)
