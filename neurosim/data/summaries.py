"""Summaries of a column and of the options that a file was read with."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_list, format_number
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import DECIMAL_MARKS, SEPARATORS
from neurosim.data.roles import get_non_missing_values
from neurosim.data.table import Column, ColumnType, format_date, format_time

_BIN_COUNT = 16


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    missing_count: int
    # Row counts per equal-width bin, or per label for the most frequent labels.
    histogram: Array
    description: str
    mean: float | None = None


def summarize_column(column: Column) -> ColumnSummary:
    values = get_non_missing_values(column)
    missing_count = len(column.values) - len(values)
    if not len(values):
        return ColumnSummary(missing_count, np.zeros(0), "empty")
    if column.is_labeled:
        counts = np.bincount(values)
        most_frequent = np.argsort(-counts, kind="stable")[:_BIN_COUNT]
        examples = ", ".join(column.labels[index][:30] for index in most_frequent[:3]) + ", …" * (
            len(counts) > 3
        )
        return ColumnSummary(
            missing_count, counts[most_frequent], f"{format_count(len(column.labels), 'label')}: {examples}"
        )
    low, high = float(values.min()), float(values.max())
    # Halve the values, so that the range cannot overflow.
    normalized = (values / 2 - low / 2) / (high / 2 - low / 2 or 1)
    # A small range of integers gets one bin per value.
    bin_count = (
        int(high - low) + 1 if high - low < 1.5 * _BIN_COUNT and (values % 1 == 0).all() else _BIN_COUNT
    )
    histogram = np.bincount(
        np.minimum((normalized * bin_count).astype(int), bin_count - 1), minlength=bin_count
    )
    if column.column_type is ColumnType.DATE:
        return ColumnSummary(missing_count, histogram, f"{format_date(low)} to {format_date(high)}")
    mean = float((values / len(values)).sum() if max(-low, high) > 1e290 else values.mean())
    if column.number_format.is_time:
        bounds = (format_time(bound, column.number_format) for bound in (low, high))
        return ColumnSummary(missing_count, histogram, " to ".join(bounds), mean)
    return ColumnSummary(
        missing_count,
        histogram,
        f"{format_number(low, 4)} to {format_number(high, 4)}, mean {format_number(mean, 4)}",
        mean,
    )


def describe_read_options(dataset: Dataset) -> str:
    """Describe `dataset.resolved_options` in a sentence; empty if the table was not read from a file."""
    options = dataset.resolved_options
    separators, decimal_marks = (
        {value: name for name, value in mapping.items()} for mapping in (SEPARATORS, DECIMAL_MARKS)
    )
    parts = [
        options.sheet and f'sheet "{options.sheet}"',
        options.encoding and f"encoding {options.encoding}",
        options.separator and f"separator {separators.get(options.separator, options.separator)}",
        options.decimal and f"decimal {decimal_marks[options.decimal]}",
        options.day_first is not None
        and ("the day first" if options.day_first else "the month first") + " in dates",
        options.header_row and f"column names in row {options.header_row}",
    ]
    phrases = [part for part in parts if isinstance(part, str)]
    return f"Read with {format_list(phrases, len(phrases))}." if options.separator or options.sheet else ""
