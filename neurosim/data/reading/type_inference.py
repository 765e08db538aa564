"""Type inference for a single column."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.dates import parse_date, parse_date_or_serial
from neurosim.data.reading.number_formats import detect_number_format, detect_unit, sample_texts
from neurosim.data.reading.numbers import (
    DIGIT_CODE_PATTERN,
    MISSING_TOKENS,
    parse_abbreviated_number,
    parse_number,
)
from neurosim.data.reading.times import parse_time
from neurosim.data.table import ColumnType, NumberFormat, format_exact_number

_Parser = Callable[[str], tuple[float, float]]
_WITH_UNIT = re.compile(r"[<>~≈≤≥]? ?-?[0-9][0-9.,]* ?[^\d]{0,12}")
_ALPHANUMERIC_CODE = re.compile(r"[A-Z][A-Za-z0-9./ -]*[0-9]{3,}|[0-9]{4,}[A-Z]{1,2}")
_AFFIX_CHARACTER = re.compile(r"[^-+0-9.,eE]")
_NUMBER_LITERAL = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
_MAX_LITERAL_COUNT = 30
_BATCH_SIZE = 20_000
_MAX_TIME_LABEL_COUNT = 4


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column parsed as numbers or dates.

    `candidates` has shape (texts, 2): the value of each text with a decimal point and a decimal comma, or
    with the month first and the day first. It is NaN where that format is invalid.
    """

    raw_column: RawColumn
    column_type: ColumnType
    candidates: Array
    unit: str = ""
    number_format: NumberFormat = NumberFormat.PLAIN

    @cached_property
    def readable(self) -> Mask:
        return np.asarray(~np.isnan(self.candidates).all(axis=1))

    @cached_property
    def unreadable(self) -> Mask:
        is_unreadable = ~self.readable
        is_unreadable[is_unreadable] = [
            (text := self.raw_column.texts[index]).casefold() not in MISSING_TOKENS
            and not is_overflow_mark(text)
            for index in np.flatnonzero(is_unreadable)
        ]
        return is_unreadable

    @property
    def _matches_stored_type(self) -> bool:
        return self.raw_column.are_dates == (self.column_type is ColumnType.DATE)

    @cached_property
    def unreadable_rows(self) -> Mask:
        is_invalid_number = (
            np.isinf(self.raw_column.numbers)
            if self._matches_stored_type
            else ~np.isnan(self.raw_column.numbers)
        )
        return is_invalid_number | self.to_row_mask(self.unreadable)

    @property
    def ambiguous(self) -> Mask:
        return np.abs(self.candidates[:, 0] - self.candidates[:, 1]) > 0

    @property
    def format_votes(self) -> Array:
        """For each of the two formats, the number of texts that are valid only in that format."""
        return (np.isnan(self.candidates[:, ::-1]) & ~np.isnan(self.candidates)).sum(axis=0)

    @property
    def has_digit_codes(self) -> bool:
        """Whether the cells are labels made of digits, such as 007."""
        is_integer = np.nan_to_num(self.candidates[:, 0]) % 1 == 0
        return (
            self.column_type is ColumnType.NUMBER
            and bool(is_integer.all())
            and any(map(DIGIT_CODE_PATTERN.fullmatch, self.raw_column.texts))
        )

    @property
    def has_alphanumeric_codes(self) -> bool:
        """Whether the cells are codes such as 113803 and PC 17599, of which only some have letters."""
        invalid_texts = [self.raw_column.texts[index] for index in np.flatnonzero(self.unreadable)]
        code_count = sum(bool(_ALPHANUMERIC_CODE.fullmatch(text)) for text in invalid_texts)
        if self.column_type is not ColumnType.NUMBER or code_count < max(2, 0.8 * len(invalid_texts)):
            return False
        values = self.get_values(0)
        values = values[np.isfinite(values)]
        return bool(len(values) and (values % 1 == 0).all() and np.median(values) >= 1000)

    @property
    def is_plausible(self) -> bool:
        """Whether `column_type` is the intended type, even if some cells are invalid."""
        if not self.raw_column.texts:
            return self._matches_stored_type
        invalid_count = np.count_nonzero(self.unreadable_rows)
        valid_count = np.count_nonzero(self.to_row_mask(self.readable))
        valid_count += np.count_nonzero(np.isfinite(self.raw_column.numbers)) * self._matches_stored_type
        if self.column_type is ColumnType.DATE:
            return bool(valid_count > 0 and valid_count >= 3 * invalid_count)
        if valid_count >= invalid_count:
            return not self.has_digit_codes
        invalid_texts = (self.raw_column.texts[index] for index in np.flatnonzero(self.unreadable))
        return bool(self.readable.sum() >= 5 and all(map(_WITH_UNIT.fullmatch, invalid_texts)))

    def is_in_range(self, low: float, high: float) -> bool:
        if self.column_type is not ColumnType.NUMBER or self.unreadable_rows.any():
            return False
        values = self.get_values(0)
        values = values[~np.isnan(values)]
        return bool(len(values) and low <= values.min() and values.max() <= high)

    @property
    def has_affixes(self) -> bool:
        """Whether any number has a unit, percent or currency affix, as in 26% and $5."""
        numbers = (self.raw_column.texts[index] for index in np.flatnonzero(self.readable))
        return self.column_type is ColumnType.NUMBER and bool(
            self.unit or _AFFIX_CHARACTER.search("".join(numbers))
        )

    def get_number_literals(self, format_index: int) -> tuple[str, ...]:
        """Return the number literals that are not in shortest form.

        Empty unless the column has few distinct numbers, each with a single literal.
        """
        if self.column_type is not ColumnType.NUMBER or len(self.raw_column.texts) > _MAX_LITERAL_COUNT:
            return ()
        pairs = zip(self.raw_column.texts, self.candidates[:, format_index].tolist(), strict=True)
        values = {
            text: value for text, value in pairs if _NUMBER_LITERAL.fullmatch(text) and float(text) == value
        }
        is_uniform = len(set(values.values())) == len(values)
        return tuple(
            text for text, value in values.items() if is_uniform and text != format_exact_number(value)
        )

    def to_row_mask(self, text_mask: Mask) -> Mask:
        if not text_mask.any():
            return np.zeros(len(self.raw_column.codes), dtype=bool)
        return np.append(text_mask, False).take(self.raw_column.codes)

    def get_values(self, format_index: int) -> Array:
        """Return each cell's value, using `format_index` for ambiguous cells and NaN for invalid ones."""
        text_values = np.where(
            np.isnan(self.candidates[:, format_index]),
            self.candidates[:, 1 - format_index],
            self.candidates[:, format_index],
        )
        if not self.raw_column.texts and not self.unreadable_rows.any():
            return np.ascontiguousarray(self.raw_column.numbers)
        values = np.where(self.unreadable_rows, np.nan, self.raw_column.numbers)
        text_rows = np.flatnonzero(self.raw_column.codes >= 0)
        values[text_rows] = text_values[self.raw_column.codes[text_rows]]
        return values


def is_overflow_mark(text: str) -> bool:
    """Return whether `text` is the ##### that a spreadsheet shows for a value wider than its column."""
    return len(text) > 2 and not text.strip("#")


def _parse_texts(texts: Sequence[str], parser: _Parser) -> Array:
    return np.fromiter(chain.from_iterable(map(parser, texts)), float, 2 * len(texts)).reshape(-1, 2)


def parse_column(
    raw_column: RawColumn, column_type: ColumnType, parser: _Parser
) -> ProgressGenerator[ParsedColumn]:
    candidates = np.empty((len(raw_column.texts), 2))
    for start in range(0, len(raw_column.texts), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        candidates[batch] = _parse_texts(raw_column.texts[batch], parser)
        yield Progress("Reading cells", start / len(raw_column.texts))
    return ParsedColumn(raw_column, column_type, candidates)


def parse_date_column(raw_column: RawColumn, to_utc: bool) -> ProgressGenerator[ParsedColumn]:
    """Parse a column known to hold dates, in which plain numbers are therefore dates too."""
    return parse_column(
        raw_column if raw_column.are_dates else raw_column.as_texts(),
        ColumnType.DATE,
        partial(parse_date_or_serial, to_utc=to_utc),
    )


def parse_number_column(
    raw_column: RawColumn, unit: str = "", number_format: NumberFormat = NumberFormat.PLAIN
) -> ProgressGenerator[ParsedColumn]:
    def parse_without_unit(text: str) -> tuple[float, float]:
        return parse_number(text.removesuffix(unit).rstrip())

    def parse_seconds(text: str) -> tuple[float, float]:
        seconds = parse_time(text, number_format is NumberFormat.MINUTES_SECONDS)
        return seconds, seconds

    parser: _Parser = parse_without_unit if unit else parse_number
    if number_format is not NumberFormat.PLAIN:
        parser = parse_seconds if number_format.is_time else parse_abbreviated_number
    parsed = yield from parse_column(raw_column, ColumnType.NUMBER, parser)
    return replace(parsed, unit=unit, number_format=number_format)


def infer_parsed_column(
    name: str, raw_column: RawColumn, to_utc: bool
) -> ProgressGenerator[ParsedColumn | None]:
    """Return `raw_column` parsed as numbers or dates, or None if it is neither."""
    sample, has_only_texts = sample_texts(raw_column.texts), bool(np.isnan(raw_column.numbers).all())
    if has_only_texts and len(sample) > 1 and not "".join(sample).strip("*"):
        return None  # a star rating
    number_format = detect_number_format(name, raw_column.texts)
    if number_format.is_time and len(sample) <= min(_MAX_TIME_LABEL_COUNT, len(raw_column.codes) / 4):
        return None  # a few repeated times, such as the starts of shifts, are categories
    if number_format is not NumberFormat.PLAIN:
        cells = raw_column.as_texts() if number_format.is_time else raw_column
        parsed = yield from parse_number_column(cells, number_format=number_format)
        if parsed.is_plausible:
            return parsed
    may_be_text = has_only_texts and not MISSING_TOKENS.issuperset(map(str.casefold, sample))
    parsers: dict[ColumnType, _Parser] = {
        ColumnType.NUMBER: parse_number,
        ColumnType.DATE: partial(parse_date, to_utc=to_utc),
    }
    for column_type in [ColumnType.DATE] if raw_column.are_dates else parsers:
        if may_be_text and np.isnan(_parse_texts(sample, parsers[column_type])).all():
            continue
        parsed = yield from parse_column(raw_column, column_type, parsers[column_type])
        if parsed.is_plausible:
            return parsed
    if unit := detect_unit(sample):
        parsed = yield from parse_number_column(raw_column, unit)
        return parsed if parsed.is_plausible else None
    return None
