"""Descriptive statistics of the rows in use: frequencies, target means, correlations and cell search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.reading.dates import parse_date
from neurosim.data.reading.numbers import parse_number
from neurosim.data.reading.times import parse_time
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table, normalize_name

MISSING_LABEL = "(missing)"
_MAX_BIN_COUNT = 20
_MAX_CORRELATION_ROW_COUNT = 100_000


@dataclass(frozen=True, eq=False)
class Bins:
    """A partition of a column's rows: by category, by value or by interval, and then the missing rows."""

    labels: tuple[str, ...]
    # The index into `labels` of each row.
    codes: Indices
    # The bounds of the intervals, of which each includes its lower bound. None for categories and values.
    edges: Array | None = None

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.labels))


def _compute_edges(column: Column, low: float, high: float) -> Array:
    """Return equally spaced round numbers from at most `low` to above `high`."""
    min_width = high / _MAX_BIN_COUNT - low / _MAX_BIN_COUNT
    unit = 1
    if column.column_type is ColumnType.DATE or column.number_format.is_time:
        unit = next((size for size in (SECONDS_PER_DAY, 3600, 60) if min_width > size / 2), 1)
    exponent = int(np.floor(np.log10(min_width / unit)))
    exponent = max(0, exponent) if unit > 1 else exponent
    multiple = next(size for size in (1, 2, 5, 10) if size * unit * 10.0**exponent >= min_width)
    width = multiple * unit * 10.0**exponent
    first = np.floor(low / width) - 1
    edges = np.array(
        [round(float((first + index) * width), -exponent) for index in range(_MAX_BIN_COUNT + 5)]
    )
    return edges[max(0, np.searchsorted(edges, low, "right") - 1) : np.searchsorted(edges, high, "right") + 1]


def bin_column(column: Column, max_label_count: int | None = None) -> Bins:
    """Partition the rows of `column`. The rarest labels beyond `max_label_count` share one bin."""
    is_missing, edges = column.missing, None
    values = column.values[~is_missing]
    has_intervals = (
        not column.is_labeled
        and len(np.unique(values)) > _MAX_BIN_COUNT
        and np.abs(values).max() < 1e300
        and np.ptp(values) > 1e-12 * np.abs(values).max() + 1e-300
    )
    if has_intervals:
        edges = _compute_edges(column, float(values.min()), float(values.max()))
        texts = map(replace(column, values=edges).format_cell, range(len(edges)))
        labels = [f"{low} to < {high}" for low, high in pairwise(texts)]
        codes = np.searchsorted(edges, column.values, "right") - 1
    else:
        category = column.as_category()
        counts = np.bincount(category.values[~is_missing], minlength=len(category.labels))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        kept = order[:max_label_count]
        kept = kept if column.is_labeled and not column.is_ordered else np.sort(kept)
        labels = [category.labels[index] for index in kept.tolist()]
        labels += [f"({len(order) - len(kept):,} others)"] * (len(order) > len(kept))
        code_map = np.full(len(counts) + 1, len(kept))
        code_map[kept] = np.arange(len(kept))
        codes = code_map[category.values]
    codes = np.where(is_missing, len(labels), codes)
    return Bins((*labels, *[MISSING_LABEL] * bool(is_missing.any())), codes, edges)


def compute_bin_means(bins: Bins, values: Array) -> tuple[Array, Array]:
    """Return the mean of `values` in each bin and its standard error; NaN where there are too few rows."""
    counts = bins.counts
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        means = np.bincount(bins.codes, values, len(counts)) / counts
        squares = np.bincount(bins.codes, np.square(values - means[bins.codes]), len(counts))
        return means, np.sqrt(squares / (counts - 1) / counts)


def compute_correlations(columns: Sequence[Column], row_indices: Indices) -> ProgressGenerator[Array]:
    """Return Pearson's r of each pair of `columns`, on the rows that have both values; NaN if undefined.

    A labeled column is represented by its codes. A large table is sampled with a fixed seed.
    """
    if len(row_indices) > _MAX_CORRELATION_ROW_COUNT:
        row_indices = np.random.default_rng(0).choice(row_indices, _MAX_CORRELATION_ROW_COUNT, replace=False)
    subsets = [column.take(row_indices) for column in columns]
    is_present, correlations = [~subset.missing for subset in subsets], np.full((len(columns),) * 2, np.nan)
    for first, subset in enumerate(subsets):
        yield Progress("Computing correlations", first / len(subsets))
        for second in range(first + 1):
            mask = is_present[first] & is_present[second]
            x, y = subset.values[mask], subsets[second].values[mask]
            if len(x) > 2 and x.min() < x.max() and y.min() < y.max():
                with np.errstate(all="ignore"):
                    correlations[first, second] = correlations[second, first] = np.corrcoef(x, y)[0, 1]
    return correlations


def _match_cells(column: Column, query: str) -> ProgressGenerator[Mask]:
    if column.is_labeled:
        key, is_match = normalize_name(query), []
        for start in range(0, len(column.labels), 20_000):
            yield Progress("Searching")
            is_match += [key in normalize_name(label) for label in column.labels[start : start + 20_000]]
        return np.array([*is_match, False])[column.values]
    if column.column_type is ColumnType.DATE:
        values = (
            column.values if ":" in query else np.floor(column.values / SECONDS_PER_DAY) * SECONDS_PER_DAY
        )
        return np.isin(values, parse_date(query))
    if column.number_format.is_time:
        return np.isin(column.values, [parse_time(query), parse_time(query, minutes_first=True)])
    point_value, comma_value = parse_number(query)
    return column.values == (comma_value if np.isnan(point_value) else point_value)


def find_rows(table: Table, query: str) -> ProgressGenerator[Indices]:
    """Return the rows with a label that contains `query`, or with a number, time or date equal to it."""
    is_match = np.zeros(table.row_count, dtype=bool)
    for column in table.columns:
        yield Progress("Searching")
        is_match |= yield from _match_cells(column, query.strip())
    return np.flatnonzero(is_match)
