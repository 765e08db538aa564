"""Raw cells, before column type inference."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.table import format_date, format_exact_number

# A float is a cell that the source stores as a number, so no decimal mark applies to it.
Cell = str | float
Row = Sequence[Cell]


def as_cell(value: object) -> Cell:
    """Convert a workbook or Python `value` to a `Cell`."""
    if isinstance(value, str | float):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Real) and abs(float(value)) < 1e15:
        return float(value)
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def format_raw_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return "" if cell != cell else format_exact_number(cell)


def get_trimmed_length(row: Row) -> int:
    """Return the length of `row` without its trailing empty cells."""
    return next((index for index in range(len(row), 0, -1) if format_raw_cell(row[index - 1])), 0)


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A dictionary-encoded column. A cell is `texts[code]`, or its value in `numbers` if the code is -1.

    NaN in `numbers` marks an empty cell. A repeated text is usually stored, and later parsed, only once.
    """

    numbers: Array
    codes: Array
    texts: list[str] = field(default_factory=list)
    # Whether `numbers` are seconds since 1970.
    are_dates: bool = False
    # For a large prediction file: the source text of `numbers`, as pyarrow strings.
    source_text: Any = None

    @staticmethod
    def from_numbers(numbers: Array) -> RawColumn:
        return RawColumn(numbers, np.broadcast_to(np.int32(-1), numbers.shape))

    @staticmethod
    def from_codes(unique_cells: Row, indices: Indices) -> RawColumn:
        texts: dict[str, int] = {}
        codes = [
            texts.setdefault(text, len(texts)) if isinstance(cell, str) and (text := cell.strip()) else -1
            for cell in unique_cells
        ]
        numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in unique_cells], dtype=float)
        stored_numbers = (
            np.broadcast_to(np.nan, indices.shape) if np.isnan(numbers).all() else numbers[indices]
        )
        return RawColumn(stored_numbers, np.array(codes, dtype=np.int32)[indices], list(texts))

    @staticmethod
    def from_cells(cells: Row) -> RawColumn:
        index_by_cell = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        return RawColumn.from_codes(
            list(index_by_cell), np.fromiter(map(index_by_cell.get, cells), np.intp, len(cells))
        )

    @property
    def missing(self) -> Mask:
        return (self.codes < 0) & np.isnan(self.numbers) if self.texts else np.isnan(self.numbers)

    @cached_property
    def concatenated_text(self) -> str:
        """All texts joined and casefolded; one substring search can avoid a loop over a million IDs."""
        return "".join(self.texts).casefold()

    def as_texts(self) -> RawColumn:
        """Return the column with its numeric cells converted to text."""
        is_numeric = ~np.isnan(self.numbers)
        if not is_numeric.any():
            return self
        if self.source_text is None:
            numbers, indices = np.unique(self.numbers[is_numeric], return_inverse=True)
            texts = list(map(format_date if self.are_dates else format_exact_number, numbers))
        else:
            encoded = self.source_text.filter(is_numeric).combine_chunks().dictionary_encode()
            texts, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        codes = np.array(self.codes)
        codes[is_numeric] = len(self.texts) + indices
        return RawColumn(np.broadcast_to(np.nan, codes.shape), codes, [*self.texts, *texts])

    def get_cell(self, row_index: int) -> Cell:
        if self.codes[row_index] >= 0:
            return self.texts[self.codes[row_index]]
        value = float(self.numbers[row_index])
        return format_date(value) if self.are_dates and not np.isnan(value) else value

    def take(self, row_indices: Indices) -> RawColumn:
        source_text = None if self.source_text is None else self.source_text.take(row_indices)
        subset = replace(
            RawColumn.from_numbers(self.numbers[row_indices]),
            are_dates=self.are_dates,
            source_text=source_text,
        )
        if not self.texts:
            return subset
        codes = self.codes[row_indices]
        is_used = np.zeros(len(self.texts) + 1, dtype=bool)
        is_used[codes] = True
        code_map = np.append(np.cumsum(is_used[:-1]) - 1, -1).astype(np.int32)
        return replace(subset, codes=code_map[codes], texts=list(compress(self.texts, is_used.tolist())))
