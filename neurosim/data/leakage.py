"""Detection of target leakage: inputs that restate the target by their values or by being filled."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.data.similarity import sample_evenly
from neurosim.data.table import Column, ColumnType

_MIN_ROW_COUNT = 20
_MAX_SAMPLE_SIZE = 20_000
_MIN_FILL_PATTERN_ROW_COUNT = 5


def leaks_target(column: Column, target: Column, is_classification: bool, row_indices: Indices) -> bool:
    """Return whether rows that are adjacent when sorted by `column` nearly always agree on `target`."""
    row_indices = sample_evenly(row_indices, _MAX_SAMPLE_SIZE)
    # Shuffle, so that ties in a file sorted by target do not agree merely because of the row order.
    row_indices = np.random.default_rng(0).permutation(row_indices[~column.take(row_indices).missing])
    if len(row_indices) < _MIN_ROW_COUNT or len(column.labels) > len(row_indices) / 3:
        return False
    target_values = target.values[row_indices[np.argsort(column.values[row_indices], kind="stable")]]
    unique_values, counts = np.unique(target_values, return_counts=True)
    if len(unique_values) < 2:
        return False
    if is_classification:
        min_change_count = max(len(unique_values), len(column.labels)) - 1
        expected_change_count = len(row_indices) * (1 - ((counts / len(row_indices)) ** 2).sum())
        change_count = np.count_nonzero(np.diff(target_values))
        # Noise is tolerated only in a large table: a good measurement nearly sorts a small one by chance.
        tolerance = 0.1 if expected_change_count > 150 else 0.02
        return bool(
            change_count <= min_change_count + tolerance * expected_change_count
            and change_count < expected_change_count / 3
        )
    ranks = np.searchsorted(unique_values, target_values)
    return bool(np.mean(np.diff(ranks) ** 2.0) <= 1.5 + 0.03 * ranks.var() and ranks.var() > 5)


def is_filled_by_target(column: Column, target: Column, row_indices: Indices) -> bool:
    """Return whether `column` is filled, or else missing, exactly where `target` has one value."""
    return _measure_fill_agreement(column, target, row_indices) >= 0.98


def find_leaking_inputs(
    inputs: Sequence[Column], targets: Sequence[Column], is_classification: bool, row_indices: Indices
) -> tuple[Column, ...]:
    """Return the `inputs` that all but restate one of `targets`. A sole input is never a leak."""
    if len(inputs) < 2:
        return ()
    rows = sample_evenly(row_indices, _MAX_SAMPLE_SIZE)
    return tuple(
        column
        for column in inputs
        if any(
            _measure_fill_agreement(column, target, rows) >= 0.7
            # A smooth series is ordered by its dates, which are always known beforehand.
            or (
                column.column_type is not ColumnType.DATE
                and leaks_target(column, target, is_classification, rows)
            )
            for target in targets
        )
    )


def _measure_fill_agreement(column: Column, target: Column, row_indices: Indices) -> float:
    """Return the highest agreement, up to 1, between the rows that fill `column` and one value of `target`.

    It is the Jaccard index of the two sets of rows or, if that is lower, of their complements.
    """
    is_missing = column.missing[row_indices]
    missing_count, agreement = int(np.count_nonzero(is_missing)), 0.0
    if min(missing_count, len(row_indices) - missing_count) < _MIN_FILL_PATTERN_ROW_COUNT:
        return agreement
    if len(row_indices) < _MIN_ROW_COUNT:
        return agreement
    values = target.values[row_indices]
    for mask in (is_missing, ~is_missing):
        # A value that nearly all of these rows have is their median.
        has_value = values == np.quantile(values[mask], 0.5, method="nearest")
        match_count = min(np.count_nonzero(mask & has_value), np.count_nonzero(~mask & ~has_value))
        agreement = max(agreement, float(match_count / (match_count + np.count_nonzero(mask != has_value))))
    return agreement
