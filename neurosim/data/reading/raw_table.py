"""Column-wise accumulation of the rows below the header."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.dataset import Role
from neurosim.data.formula_escaping import unescape_formula
from neurosim.data.limits import check_size
from neurosim.data.reading.cells import RawColumn, Row, get_trimmed_length
from neurosim.data.table import ColumnType

_DEDUPLICATION_SAMPLE_SIZE = 20_000


class _ArrayBuilder:
    """A dynamic array that allocates nothing until written, and reallocates only beyond its capacity."""

    def __init__(self, fill_value: np.generic) -> None:
        self._fill_value = fill_value
        self._buffer = np.empty(0, fill_value.dtype)
        self._length = 0

    def write_values(self, start: int, values: Array, capacity: int) -> None:
        end = start + len(values)
        if end > len(self._buffer):
            new_buffer = np.empty(max(capacity, end, 2 * self._length), self._buffer.dtype)
            new_buffer[: self._length] = self._buffer[: self._length]
            self._buffer = new_buffer
        self._buffer[self._length : start] = self._fill_value
        self._buffer[start:end] = values
        self._length = end

    def to_array(self, row_count: int) -> Array:
        if self._length == 0:
            return np.broadcast_to(self._fill_value, row_count)
        self.write_values(row_count, self._buffer[:0], row_count)
        return self._buffer[:row_count]


class _ColumnBuilder:
    def __init__(self) -> None:
        self._numbers = _ArrayBuilder(np.float64(np.nan))
        self._codes = _ArrayBuilder(np.int32(-1))
        self._texts: list[str] = []
        self._code_by_text: dict[str, int] = {}
        self._are_dates = False
        self._source_chunks: dict[int, Any] = {}

    def write_cells(self, start: int, raw_column: RawColumn, capacity: int) -> None:
        if not np.isnan(raw_column.numbers).all():
            self._numbers.write_values(start, raw_column.numbers, capacity)
            self._are_dates = raw_column.are_dates
        if raw_column.source_text is not None:
            self._source_chunks[start] = raw_column.source_text
        if raw_column.texts:
            self._codes.write_values(
                start, np.append(self._encode_texts(raw_column.texts), -1).take(raw_column.codes), capacity
            )

    def _encode_texts(self, texts: list[str]) -> Array:
        start, code_by_text = len(self._texts), self._code_by_text
        # Stop deduplicating a column of unique identifiers: indexing them would cost more than reading them.
        if start > _DEDUPLICATION_SAMPLE_SIZE and code_by_text.keys().isdisjoint(texts):
            self._texts += texts
            return np.arange(start, len(self._texts))
        self._texts += [text for text in texts if text not in code_by_text]
        code_by_text.update(zip(self._texts[start:], count(start)))
        return np.array([code_by_text[text] for text in texts])

    def unescape_formulas(self) -> None:
        if "'" in "".join(self._texts):
            self._texts = [unescape_formula(text).strip() for text in self._texts]

    def _concatenate_source_text(self, row_count: int) -> Any:
        import pyarrow as pa

        chunks, end = [], 0
        for start, chunk in self._source_chunks.items():
            chunks += [pa.nulls(start - end, pa.string()), chunk]
            end = start + len(chunk)
        return pa.chunked_array([*chunks, pa.nulls(row_count - end, pa.string())])

    def to_raw_column(self, row_count: int) -> RawColumn:
        source_text = self._concatenate_source_text(row_count) if self._source_chunks else None
        return RawColumn(
            self._numbers.to_array(row_count),
            self._codes.to_array(row_count),
            self._texts,
            self._are_dates,
            source_text,
        )


@dataclass
class RawTable:
    """Column names and raw cells, before row filtering and type inference."""

    names: list[str]
    # The 1-based number of the first row below the header.
    first_row_number: int = 1
    notes: list[str] = field(default_factory=list)
    # The types and roles declared by a self-describing format, by column index.
    column_types: dict[int, ColumnType] = field(default_factory=dict)
    roles: dict[int, Role] = field(default_factory=dict)
    label_orders: dict[int, tuple[str, ...]] = field(default_factory=dict)
    # Whether the format rules out totals and footnotes.
    has_only_data_rows: bool = False
    row_count: int = 0
    expected_row_count: int = 0
    # The cell count of each row that does not match the header, by row index; 0 for an empty line.
    ragged_rows: dict[int, int] = field(default_factory=dict)
    _columns: list[_ColumnBuilder] = field(default_factory=list)

    def add_columns(self, columns: Sequence[RawColumn]) -> None:
        start, self.row_count = self.row_count, self.row_count + len(columns[0].codes)
        check_size(self.row_count, len(self.names))
        self._columns = self._columns or [_ColumnBuilder() for _ in self.names]
        for builder, raw_column in zip(self._columns, columns, strict=True):
            builder.write_cells(start, raw_column, self.expected_row_count)

    def add_rows(self, rows: Sequence[Row]) -> None:
        column_count, min_length = len(self.names), get_trimmed_length(self.names) or len(self.names)
        check_size(self.row_count + len(rows), column_count)
        padded_rows = list(rows)
        for index, row in enumerate(rows):
            if len(row) != column_count:
                trimmed_length = get_trimmed_length(row)
                if len(row) < min_length or trimmed_length > column_count:
                    self.ragged_rows[self.row_count + index] = len(row) if trimmed_length else 0
                padded_rows[index] = [*row[:column_count], *[""] * (column_count - len(row))]
        if padded_rows:
            self.add_columns([RawColumn.from_cells(column) for column in zip(*padded_rows, strict=True)])

    def unescape_formulas(self) -> None:
        """Remove the apostrophes of `escape_formula` from names and cells. Call it after the last row."""
        self.names = [unescape_formula(name) for name in self.names]
        for builder in self._columns:
            builder.unescape_formulas()

    def pop_columns(self) -> list[RawColumn]:
        """Return the columns and remove all rows from this table."""
        columns = [column.to_raw_column(self.row_count) for column in self._columns]
        self._columns, self.row_count = [], 0
        return columns
