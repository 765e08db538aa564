"""An immutable table of typed columns."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list

SECONDS_PER_DAY = 86_400  # dates are stored in seconds


class ColumnType(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"


class NumberFormat(StrEnum):
    """The notation of a numeric column. The values of a clock time or duration are in seconds."""

    PLAIN = "plain"
    # With a magnitude suffix, such as 1.5K or 2M.
    ABBREVIATED = "abbreviated"
    HOURS_MINUTES = "h:mm"
    HOURS_MINUTES_SECONDS = "h:mm:ss"
    # Hours are written only if they are not zero.
    MINUTES_SECONDS = "m:ss"

    @property
    def is_time(self) -> bool:
        return self not in (NumberFormat.PLAIN, NumberFormat.ABBREVIATED)


def normalize_name(text: str) -> str:
    """Normalize the case, whitespace and Unicode form of `text`, for matching names and labels."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def format_exact_number(value: float) -> str:
    """Return the shortest text that round-trips to `value`; integers have no decimal point."""
    return repr(float(value) + 0.0).removesuffix(".0")


def format_date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00").replace("T", " ")


def format_time(seconds: float, number_format: str) -> str:
    """Format `seconds`, rounded to milliseconds, in the `NumberFormat` value `number_format`."""
    minutes, milliseconds = divmod(round(abs(seconds) * 1000), 60_000)
    sign, hours_text = "-" if seconds <= -0.0005 else "", f"{minutes // 60}:{minutes % 60:02}"
    seconds_text = f"{milliseconds / 1000:06.3f}".rstrip("0").removesuffix(".")
    if number_format == "h:mm" and not milliseconds:
        return sign + hours_text
    return f"{sign}{minutes if number_format == 'm:ss' and minutes < 60 else hours_text}:{seconds_text}"


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers and dates (seconds since 1970) are float64, NaN where missing.

    Categories and text are int32 indices into `labels`, -1 where missing.
    """

    name: str
    column_type: ColumnType
    values: Array
    labels: tuple[str, ...] = ()
    # The unit suffix of the numbers in the file, such as "kg". It is also accepted in prediction inputs.
    unit: str = ""
    # Source literals of a few distinct numbers, such as "1.0" or "+1". Class labels keep that form.
    number_literals: tuple[str, ...] = ()
    number_format: NumberFormat = NumberFormat.PLAIN
    # Whether `labels` are in a meaningful order, such as low, medium, high. See `with_label_order`.
    is_ordered: bool = False

    @property
    def is_labeled(self) -> bool:
        return self.column_type in (ColumnType.CATEGORY, ColumnType.TEXT)

    @property
    def missing(self) -> Mask:
        return self.values < 0 if self.is_labeled else np.isnan(self.values)

    def format_cell(self, row_index: int) -> str:
        """Return the display text of the cell at `row_index`; empty if it is missing."""
        value = self.values[row_index]
        if self.is_labeled:
            return self.labels[value] if value >= 0 else ""
        if np.isnan(value):
            return ""
        if self.column_type is ColumnType.DATE:
            return format_date(value)
        if self.number_format.is_time and np.isfinite(value):
            return format_time(value, self.number_format)
        return format_exact_number(value)

    def take(self, row_indices: Indices | slice) -> Column:
        return replace(self, values=self.values[row_indices])

    def as_category(self) -> Column:
        """Return a categorical column with one label per distinct value; numbers and dates stay sorted."""
        if self.is_labeled:
            return replace(self, column_type=ColumnType.CATEGORY)
        unique_column = replace(self, values=np.unique(self.values[~self.missing]))
        codes = np.where(self.missing, -1, np.searchsorted(unique_column.values, self.values))
        literal_by_text = {format_exact_number(float(text)): text for text in self.number_literals}
        labels = tuple(
            literal_by_text.get(text, text)
            for text in map(unique_column.format_cell, range(len(unique_column.values)))
        )
        return Column(self.name, ColumnType.CATEGORY, codes.astype(np.int32), labels)


@dataclass(frozen=True, eq=False)
class VerbatimColumn(Column):
    """The source text of a column, used only to write it back unchanged."""

    # pyarrow strings for cells without a label: a large file's numbers and dates, too many for `str` objects.
    source_text: Any = None

    def take(self, row_indices: Indices | slice) -> Column:
        rows = np.arange(len(self.values))[row_indices]
        source_text = None if self.source_text is None else self.source_text.take(rows)
        return replace(self, values=self.values[rows], source_text=source_text)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length with unique names."""

    columns: tuple[Column, ...]

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def _columns_by_name(self) -> dict[str, Column]:
        return {column.name: column for column in reversed(self.columns)}

    @cached_property
    def _columns_by_key(self) -> dict[str, Column | None]:
        columns_by_key: dict[str, Column | None] = {}
        for column in self.columns:
            key = normalize_name(column.name)
            columns_by_key[key] = None if key in columns_by_key else column
        return columns_by_key

    def find_column(self, name: str) -> Column | None:
        """Return the column called `name`, or else the unique match ignoring case and whitespace."""
        return self._columns_by_name.get(name) or self._columns_by_key.get(normalize_name(name))

    def __getitem__(self, name: str) -> Column:
        column = self.find_column(name)
        if column is None:
            raise UserError(f'There is no column "{name}". The columns are {format_list(self.names, 20)}.')
        return column

    def make_unique_name(self, name: str) -> str:
        """Append "#" to `name` until it differs from all column names."""
        return self.make_unique_name(f"{name}#") if name in self._columns_by_name else name

    def take(self, row_indices: Indices | slice) -> Table:
        return Table(tuple(column.take(row_indices) for column in self.columns))


def make_column(name: str, cells: Sequence[Any] | Array) -> Column:
    """Build a column from numbers, dates or strings, without parsing. An empty string is missing."""
    if len(cells) and isinstance(cells[0], str):
        index_by_label = {str(text): index for index, text in enumerate(dict.fromkeys(filter(None, cells)))}
        codes = np.array([index_by_label.get(text, -1) for text in cells], dtype=np.int32)
        return Column(name, ColumnType.TEXT, codes, tuple(index_by_label))
    values = np.asarray(cells)
    if values.dtype.kind == "M":
        return Column(name, ColumnType.DATE, (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return Column(name, ColumnType.NUMBER, values.astype(float))


def make_table(cells: Mapping[str, Sequence[Any] | Array]) -> Table:
    """Build a result table from a mapping of column names to values."""
    return Table(tuple(make_column(name, values) for name, values in cells.items()))
