"""Detection of drift: a target, or its residuals, that is correlated along a date column."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.similarity import (
    compute_linear_residuals,
    encode_rows,
    encode_target,
    sample_evenly,
    standardize_columns,
)
from neurosim.data.table import Column

MIN_DATE_COUNT = 6
_MIN_ROW_COUNT = 30
_MAX_SAMPLE_SIZE = 20_000
_MAX_DATE_COLUMN_COUNT = 5
_BLOCK_COUNTS = (3, 8, 24, 72)
# A one-sided p-value of 0.0002, for each of the eight tests of a date column.
_MIN_Z_SCORE = 3.5
# The fraction of the variance that time must explain. A smaller one changes an RMSE by under 1%.
_MIN_EXPLAINED_FRACTION = 0.02


def can_order_rows(column: Column, row_indices: Indices) -> bool:
    """Return whether the date `column` is filled and varied enough for a test forward in time."""
    values = column.values[sample_evenly(row_indices, _MAX_SAMPLE_SIZE)]
    is_dated = ~np.isnan(values)
    if not is_dated.any() or is_dated.mean() < 0.8:
        return False
    counts = np.unique(values[is_dated], return_counts=True)[1]
    return len(counts) >= MIN_DATE_COUNT and bool(counts.max() < len(values) / 2)


def find_drift_column(
    dates: Sequence[Column],
    inputs: Sequence[Column],
    targets: Sequence[Column],
    is_classification: bool,
    row_indices: Indices,
    groups: Indices | None,
) -> Column | None:
    """Return the one of `dates` along which a target or its linear residuals drift most, or None."""
    if len(row_indices) < _MIN_ROW_COUNT or not dates or not targets:
        return None
    rows = sample_evenly(row_indices, _MAX_SAMPLE_SIZE)
    features = encode_rows(standardize_columns(inputs, rows), rows)
    encoded = [encode_target(target, is_classification, rows) for target in targets[:10]]
    series = [*encoded, *(compute_linear_residuals(features, values) for values in encoded)]
    best_column, best_fraction = None, _MIN_EXPLAINED_FRACTION
    for column in dates[:_MAX_DATE_COLUMN_COUNT]:
        dated = np.flatnonzero(~column.missing[rows])
        ranks = np.searchsorted(np.sort(column.values[rows[dated]]), column.values[rows[dated]])
        for block_count in (count for count in _BLOCK_COUNTS if 4 * count <= len(dated)):
            blocks, kept = ranks * block_count // len(dated), np.arange(len(dated))
            if groups is not None:
                # The rows of one entity are alike whatever their dates, so a block counts each entity once.
                kept = np.unique(groups[rows[dated]] * block_count + blocks, return_index=True)[1]
            fraction = max(_estimate_block_effect(values[dated[kept]], blocks[kept]) for values in series)
            if fraction > best_fraction:
                best_column, best_fraction = column, fraction
    return best_column


def _estimate_block_effect(values: Array, blocks: Indices) -> float:
    """Return the fraction of the variance of `values` between `blocks`, or 0 if it is not significant.

    `values` has shape (rows, outputs). This is a one-way ANOVA, with Paulson's normal approximation of F.
    """
    _, blocks, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    values = values - values.mean(axis=0)
    between_dof, within_dof = len(sizes) - 1, len(values) - len(sizes)
    total = float(np.square(values).sum())
    if between_dof < 1 or within_dof < 10 or total < 1e-6 * len(values):
        return 0.0
    between = sum(float((np.bincount(blocks, output) ** 2 / sizes).sum()) for output in values.T)
    within_variance = max(total - between, 1e-12 * total) / within_dof
    root_f, a, b = (
        (between / between_dof / within_variance) ** (1 / 3),
        2 / 9 / between_dof,
        2 / 9 / within_dof,
    )
    z_score = ((1 - b) * root_f - (1 - a)) / (a + b * root_f**2) ** 0.5
    return (between - between_dof * within_variance) / total if z_score > _MIN_Z_SCORE else 0.0
