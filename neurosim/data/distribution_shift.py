"""Detection of a shift in a column's distribution, by the population stability index (PSI)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.data.concatenation import concatenate_column
from neurosim.data.table import Column, Table

# The conventional lower bound of a moderate shift.
MIN_STABILITY_INDEX = 0.1
# The probability that any of the columns of unshifted rows is reported.
_FALSE_ALARM_RATE = 0.01
_MAX_BIN_COUNT, _MIN_EXPECTED_COUNT = 10, 5


@dataclass(frozen=True, eq=False)
class InputShift:
    # The column's values in the training rows, and in the new rows. They share their labels.
    before: Column
    after: Column
    stability_index: float


def find_input_shifts(training_columns: Sequence[Column], new_rows: Table) -> list[InputShift]:
    """Return the columns whose shift is both large and significant in a chi-square test, largest first."""
    shifts = []
    for column in training_columns:
        joined, split_index = concatenate_column(column, new_rows), len(column.values)
        smaller_count = min(split_index, new_rows.row_count)
        bins = _assign_bins(joined, min(_MAX_BIN_COUNT, max(2, smaller_count // _MIN_EXPECTED_COUNT)))
        counts: Indices = np.array(
            [np.bincount(part, minlength=bins.max() + 1) for part in np.split(bins, [split_index])]
        )
        counts = _pool_rare_bins(counts, _MIN_EXPECTED_COUNT * len(bins) / max(1, smaller_count))
        if counts.shape[1] < 2:
            continue
        expected = counts.sum(axis=0) * counts.sum(axis=1, keepdims=True) / len(bins)
        critical_value = _compute_chi_square_quantile(
            counts.shape[1] - 1, _FALSE_ALARM_RATE / len(training_columns)
        )
        # Half a row in each bin keeps the logarithm finite.
        before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
        stability_index = float((after - before) @ np.log(after / before))
        if (
            stability_index >= MIN_STABILITY_INDEX
            and (np.square(counts - expected) / expected).sum() > critical_value
        ):
            shifts.append(
                InputShift(
                    joined.take(slice(split_index)), joined.take(slice(split_index, None)), stability_index
                )
            )
    return sorted(shifts, key=lambda shift: -shift.stability_index)


def _assign_bins(column: Column, bin_count: int) -> Indices:
    """Return each row's label or quantile bin, counted from 1; 0 where it is missing."""
    if column.is_labeled:
        return column.values + 1
    values = column.values[~column.missing]
    fractions = np.arange(1, bin_count) / bin_count
    edges = np.unique(np.quantile(values, fractions, method="lower")) if len(values) else values
    # An edge's own value has a bin of its own, so that ties do not hide a shift.
    bins = np.searchsorted(edges, column.values) + np.searchsorted(edges, column.values, "right")
    is_frequent_edge = np.bincount(bins, minlength=2 * len(edges) + 1)[bins] * bin_count >= len(bins)
    return np.where(column.missing, 0, 1 + bins - (bins % 2 & ~is_frequent_edge))


def _pool_rare_bins(counts: Indices, min_total: float) -> Indices:
    """Pool the bins with fewer than half of `min_total` rows, and add them to the smallest if still rare."""
    counts = counts[:, np.argsort(counts.sum(axis=0), kind="stable")]
    totals = counts.sum(axis=0)
    pooled_count = max(
        int((totals < min_total / 2).sum()), int((np.cumsum(totals) < min_total / 2).sum()) + 1
    )
    return np.column_stack([counts[:, :pooled_count].sum(axis=1), counts[:, pooled_count:]])


def _compute_chi_square_quantile(degrees_of_freedom: int, tail_probability: float) -> float:
    """Return the Wilson-Hilferty approximation of the upper `tail_probability` quantile."""
    variance, z = 2 / (9 * degrees_of_freedom), NormalDist().inv_cdf(1 - tail_probability)
    return degrees_of_freedom * (1 - variance + z * variance**0.5) ** 3
