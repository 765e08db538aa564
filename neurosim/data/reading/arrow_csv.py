"""Fast path that parses all but the first block of a large CSV file with pyarrow.

pyarrow infers nothing: it receives bytes and explicit types, and converts only plain numbers and ISO dates,
with the same results as `parse_number` and `parse_date`. All other cells stay text.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from neurosim.core.arrays import Array, Mask
from neurosim.core.progress import ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.body import deduplicate_names
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.columns import ColumnReader
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.reading.separator import get_delimiter
from neurosim.data.table import ColumnType

_PLAIN_NUMBER_PATTERN = r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$"
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
_THOUSANDS_SEPARATORS = {".": ",", ",": "."}
# Translates the file's decimal mark to a point, and any ambiguous mark to an invalid character.
_DECIMAL_TRANSLATIONS = {",": bytes.maketrans(b",.", b".x"), None: bytes.maketrans(b",.", b"xx")}


def _parse_text_column(strings: Any) -> RawColumn:
    encoded = strings if strings.type == _DICTIONARY_TYPE else strings.dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    codes: Array = np.from_dlpack(encoded.indices)
    if not (is_non_empty := np.from_dlpack(pc.binary_length(texts)) > 0).all():
        codes = np.where(is_non_empty, np.cumsum(is_non_empty) - 1, -1).astype(np.int32)[codes]
        texts = texts.filter(pc.binary_length(texts).cast(pa.bool_()))
    return RawColumn(np.broadcast_to(np.nan, codes.shape), codes, texts.to_pylist())


def _mask_strings(strings: Any, data: Any, mask: Mask) -> Any:
    """Return a string array with the offsets of `strings` over `data`, null where `mask` is false."""
    validity_bitmap = None if mask.all() else pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.string(), len(strings), [validity_bitmap, strings.buffers()[1], data])


def _get_offsets(strings: Any) -> Array:
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1)


def _merge_unparsed_text(numbers: Array, strings: Any, is_unparsed: Mask) -> RawColumn:
    if not is_unparsed.any():
        return RawColumn.from_numbers(numbers)
    text_column = _parse_text_column(_mask_strings(strings, strings.buffers()[2], is_unparsed).drop_null())
    codes = np.full(len(strings), -1, dtype=np.int32)
    codes[is_unparsed] = text_column.codes
    return RawColumn(numbers, codes, text_column.texts)


def _parse_number_column(strings: Any, decimal: str | None) -> RawColumn:
    data, offsets = strings.buffers()[2], _get_offsets(strings)
    lengths = np.diff(offsets)
    if decimal != ".":
        data = pa.py_buffer(data.to_pybytes().translate(_DECIMAL_TRANSLATIONS[decimal]))
    characters = np.frombuffer(data, np.uint8)
    first, second, last = (
        characters.take(index, mode="clip") for index in (offsets[:-1], offsets[:-1] + 1, offsets[1:] - 1)
    )
    has_leading_zero = (first == ord("0")) & (lengths > 1) & (second != ord("."))
    is_plain = (lengths > 0) & (last >= ord("0")) & (last <= ord("9")) & ~has_leading_zero
    try:
        converted = _mask_strings(strings, data, is_plain).cast(pa.float64())
    except pa.ArrowInvalid:
        matches = pc.match_substring_regex(_mask_strings(strings, data, lengths >= 0), _PLAIN_NUMBER_PATTERN)
        is_plain &= np.from_dlpack(matches.cast(pa.uint8())) > 0
        converted = _mask_strings(strings, data, is_plain).cast(pa.float64())
    numbers = _to_float_array(converted)
    if (is_long := np.abs(numbers) >= 1e15).any():  # long digit strings may be identifiers
        is_plain &= ~is_long
        numbers = np.where(is_long, np.nan, numbers)
    return _merge_unparsed_text(numbers, strings, ~is_plain & (lengths > 0))


def _parse_utc_offsets(data: Any, end_offsets: Array) -> Array:
    """Return the UTC offset, in seconds, of each ISO timestamp that ends in Z, ±HH, ±HHMM or ±HH:MM."""
    characters = np.frombuffer(data, np.uint8)

    def get_characters(distance: int) -> Array:
        return characters.take(end_offsets - distance, mode="clip").astype(np.int32)

    def parse_two_digits(distance: int) -> Array:
        return 10 * get_characters(distance) + get_characters(distance - 1) - 11 * ord("0")

    seconds = np.zeros(len(end_offsets))
    for length in (6, 5, 3):
        sign_characters = get_characters(length)
        signs = (sign_characters == ord("+")).astype(np.int32) - (sign_characters == ord("-"))
        if signs.any():
            seconds += signs * (3600 * parse_two_digits(length - 1) + 60 * parse_two_digits(2) * (length > 3))
    return seconds


def _parse_date_column(strings: Any, to_utc: bool) -> RawColumn:
    data, offsets = strings.buffers()[2], _get_offsets(strings)
    lengths = np.diff(offsets)
    is_iso = (lengths >= 10) & (np.frombuffer(data, np.uint8).take(offsets[:-1] + 4, mode="clip") == ord("-"))
    for zone in (None, "UTC") if is_iso.any() else ():
        with suppress(pa.ArrowInvalid):
            timestamps = _mask_strings(strings, data, is_iso).cast(pa.timestamp("us", zone)).view(pa.int64())
            seconds = _to_float_array(timestamps.cast(pa.float64(), safe=False)) / 1e6
            if zone and not to_utc:
                seconds += _parse_utc_offsets(data, offsets[1:])
            return replace(_merge_unparsed_text(seconds, strings, ~is_iso & (lengths > 0)), are_dates=True)
    return _parse_text_column(strings)


def _strip_thousands_separators(strings: Any, decimal: str) -> Any:
    separator = _THOUSANDS_SEPARATORS[decimal]
    pattern = rf"^-?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}}){{1,4}}([{decimal}][0-9]+)?$"
    stripped = pc.replace_substring(strings, separator, "")
    return pc.if_else(pc.match_substring_regex(strings, pattern), stripped, strings)


def _to_float_array(array: Any) -> Array:
    numbers = np.frombuffer(array.buffers()[1], np.float64, len(array))
    if not array.null_count:
        return numbers
    valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), count=len(array), bitorder="little")
    return np.where(valid, numbers, np.nan)


@dataclass
class ArrowCsvReader:
    separator: str
    decimal: str | None
    # One type per table column; the file's rows may have extra, empty trailing cells.
    column_types: Sequence[ColumnType]
    cells_per_row: int
    # Columns that pyarrow converts directly to float64. They hold fractions, so no cell is a code like 007.
    float_columns: set[int]
    # Columns whose first rows have both a decimal mark and a thousands separator.
    thousands_columns: set[int]
    keeps_source_text: bool
    convert_to_utc: bool

    def _read_arrays(self, data: bytes, has_quotes: bool) -> list[Any] | None:
        float_columns = self.float_columns  # another thread may replace it concurrently
        types = {str(index): _DICTIONARY_TYPE for index in range(self.cells_per_row)}
        for index, column_type in enumerate(self.column_types):
            if column_type is not ColumnType.TEXT:
                types[str(index)] = pa.float64() if index in float_columns else pa.string()
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(data),
                pa.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                pa.csv.ConvertOptions(
                    column_types=types,
                    check_utf8=False,
                    null_values=["", "NA", "?"],
                    decimal_point=self.decimal or ".",
                ),
            )
        except pa.ArrowInvalid:
            if not float_columns:
                return None
            self.float_columns = set()
            return self._read_arrays(data, has_quotes)
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]

    def _to_raw_column(self, index: int, array: Any, is_padded: bool) -> RawColumn:
        if array.type == pa.float64():
            return RawColumn.from_numbers(_to_float_array(array))
        strings = pc.ascii_trim_whitespace(array) if is_padded and array.type != _DICTIONARY_TYPE else array
        if strings.type == _DICTIONARY_TYPE or not _get_offsets(strings)[-1]:
            return _parse_text_column(strings)
        if index in self.thousands_columns:
            strings = _strip_thousands_separators(strings, self.decimal or ".")
        raw_column = (
            _parse_date_column(strings, self.convert_to_utc)
            if self.column_types[index] is ColumnType.DATE
            else _parse_number_column(strings, self.decimal)
        )
        return replace(raw_column, source_text=strings) if self.keeps_source_text else raw_column

    def parse_block(self, block: str) -> list[RawColumn] | None:
        """Parse `block`, or return None if it is irregular and needs the `csv` module fallback."""
        has_quotes = '"' in block
        if has_quotes and (block.count('"') % 2 or f'{self.separator} "' in block or self.separator == " "):
            return None
        if self.separator == " ":
            block = "".join(" ".join(line.split()) + "\n" for line in block.splitlines())
        is_padded, column_count = " " in block, len(self.column_types)
        arrays = self._read_arrays(block.encode(), has_quotes) or []
        columns = [self._to_raw_column(index, array, is_padded) for index, array in enumerate(arrays)]
        return (
            columns[:column_count]
            if columns and all(extra.missing.all() for extra in columns[column_count:])
            else None
        )


def create_arrow_reader(
    raw_table: RawTable, cells_per_row: int, resolved_options: ReadOptions, reference_dataset: Dataset | None
) -> ProgressGenerator[tuple[ArrowCsvReader, ReadOptions]]:
    """Return a reader configured from the rows in `raw_table`, and the options with their decimal mark."""
    reader = ColumnReader(resolved_options, resolved_options, reference_dataset)
    head_columns = dict(zip(deduplicate_names(raw_table.names), raw_table.pop_columns(), strict=True))
    declared_types = {
        name: raw_table.column_types[index]
        for index, name in enumerate(head_columns)
        if index in raw_table.column_types
    }
    parsed_columns = list((yield from reader.parse_columns(head_columns, declared_types)).values())
    # Times stay text, so that a plain number among them is not taken for seconds.
    parsed_columns = [
        None if parsed and parsed.number_format.is_time else parsed for parsed in parsed_columns
    ]
    decimal = reader.resolved_options.decimal or ("." if resolved_options.separator == "," else None)
    columns, float_columns, thousands_columns = list(head_columns.values()), set(), set()
    for index, parsed in enumerate(parsed_columns):
        if not parsed or parsed.column_type is not ColumnType.NUMBER or decimal is None:
            continue
        format_index = int(decimal == ",")
        has_thousands_separator = any(
            _THOUSANDS_SEPARATORS[decimal] in text for text in parsed.raw_column.texts
        )
        if (
            has_thousands_separator
            and reader.resolved_options.decimal
            and not parsed.format_votes[1 - format_index]
        ):
            thousands_columns.add(index)
        if reference_dataset or index in thousands_columns or parsed.get_number_literals(format_index):
            continue
        if not (
            parsed.unreadable.any()
            or parsed.has_affixes
            or parsed.has_digit_codes
            or parsed.format_votes[1 - format_index]
        ):
            # Stored as numbers, the column needs no array of text codes for the whole file.
            columns[index] = RawColumn.from_numbers(parsed.get_values(format_index))
            if (columns[index].numbers % 1 > 0).any():
                float_columns.add(index)
    raw_table.add_columns(columns)
    arrow_reader = ArrowCsvReader(
        get_delimiter(resolved_options.separator or ","),
        decimal,
        [parsed.column_type if parsed else ColumnType.TEXT for parsed in parsed_columns],
        max(len(columns), cells_per_row),
        float_columns,
        thousands_columns,
        keeps_source_text=reference_dataset is not None,
        convert_to_utc=reader.resolved_options.convert_to_utc,
    )
    return arrow_reader, replace(resolved_options, decimal=reader.resolved_options.decimal)
