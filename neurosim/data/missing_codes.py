"""Detection of sentinel values, such as -999, that stand for a missing number."""

import re
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.dataset import MissingValueCode
from neurosim.data.similarity import sample_evenly
from neurosim.data.table import ColumnType, Table, format_exact_number

_MIN_ROW_COUNT = 20
_MAX_SAMPLE_SIZE = 20_000
_SENTINEL_PATTERN = re.compile(r"-1|-9+(?:\.9+)?|-[1-9]00+|-?(?:777+|888+|99+)(?:\.9+)?|-99+[78]|-32768")
# Unlike -1 or -200, these are seldom real values.
_TYPICAL_SENTINEL_PATTERN = re.compile(r"-(?:777+|888+|99+[78]?)(?:\.9+)?|-32768")


def detect_missing_code(values: Array) -> float | None:
    """Return a conventional sentinel that is an isolated extreme of `values`, or None."""
    values = values[~np.isnan(values)]
    if len(values) < _MIN_ROW_COUNT:
        return None
    for extreme in (float(values.min()), float(values.max())):
        if not _SENTINEL_PATTERN.fullmatch(format_exact_number(extreme)):
            continue
        other_values = values[values != extreme]
        distinct_count = len(np.unique(sample_evenly(other_values, _MAX_SAMPLE_SIZE)))
        if distinct_count < 4 or len(values) - len(other_values) < 2:
            continue
        low, high = float(other_values.min()), float(other_values.max())
        gap = max(low - extreme, extreme - high)
        if gap > (high - low) / 2 or (extreme < 0 <= low and gap > 1):
            return extreme
    return None


def find_certain_missing_codes(values: Array) -> list[float]:
    """Return the sentinels that lie so far outside the other `values` that they cannot be measurements."""
    remaining, candidates = values[~np.isnan(values)], {}
    if len(remaining) < _MIN_ROW_COUNT:
        return []
    # Remove all sentinels from both ends first, because one would widen the range that another is tested on.
    for get_extreme in (np.min, np.max):
        while len(remaining) and abs(extreme := float(get_extreme(remaining))) >= 9:
            if not _SENTINEL_PATTERN.fullmatch(format_exact_number(extreme)):
                break
            candidates[extreme] = int(np.count_nonzero(remaining == extreme))
            remaining = remaining[remaining != extreme]
    if not candidates or len(remaining) < _MIN_ROW_COUNT / 2 or remaining.min() == remaining.max():
        return []
    low, high = float(remaining.min()), float(remaining.max())

    def is_certain(code: float, row_count: int) -> bool:
        relative_gap = max(low - code, code - high) / (high - low)
        if _TYPICAL_SENTINEL_PATTERN.fullmatch(format_exact_number(code)):
            return relative_gap > 1 or low >= 0
        return row_count >= 2 and relative_gap > (3 if code % 100 == 0 else 1)

    return [code for code, row_count in candidates.items() if is_certain(code, row_count)]


def mask_certain_missing_codes(table: Table) -> tuple[Table, tuple[MissingValueCode, ...]]:
    """Return `table` with the certain sentinels of its numeric columns set to missing, and those codes."""
    columns, missing_codes = [], []
    for column in table.columns:
        codes = find_certain_missing_codes(column.values) if column.column_type is ColumnType.NUMBER else []
        missing_codes += [MissingValueCode(column.name, format_exact_number(code)) for code in codes]
        columns.append(
            replace(column, values=np.where(np.isin(column.values, codes), np.nan, column.values))
            if codes
            else column
        )
    return Table(tuple(columns)), tuple(missing_codes)
