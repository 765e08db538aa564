"""Column type inference and conversion. Ambiguous cells raise `AmbiguousFormatError`.

A format index is 0 for a decimal point or month-first dates, and 1 for a decimal comma or day-first dates.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count, format_list, format_number, quote_text
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.dataset import Dataset, Role
from neurosim.data.read_options import AmbiguousFormatError, ReadAlternative, ReadOptions
from neurosim.data.reading.cells import RawColumn, format_raw_cell
from neurosim.data.reading.dates import SERIAL_DATE_RANGE, has_time_zone
from neurosim.data.reading.labels import (
    build_label_column,
    match_reference_labels,
    merge_label_variants,
    replace_labels,
)
from neurosim.data.reading.number_formats import NUMBER_FORMAT_DESCRIPTIONS, detect_number_format
from neurosim.data.reading.numbers import parse_number
from neurosim.data.reading.type_inference import (
    ParsedColumn,
    infer_parsed_column,
    is_overflow_mark,
    parse_date_column,
    parse_number_column,
)
from neurosim.data.table import Column, ColumnType, NumberFormat, normalize_name

_DATE_NAME_PATTERN = re.compile(r"(?:.*[\W_])?(?:date|datum|fecha|дата)(?:[\W_].*)?", re.IGNORECASE)
_PERIOD_NAME_PATTERN = re.compile(r"day|month|period|year_?month|yyyymm(?:dd)?", re.IGNORECASE)
# (name pattern, value range) pairs for numbers that are dates: serial day numbers, 202401 or 20240131.
_NUMERIC_DATE_RULES = [
    (_DATE_NAME_PATTERN, SERIAL_DATE_RANGE),
    *product((_DATE_NAME_PATTERN, _PERIOD_NAME_PATTERN), ((1900_01, 2100_12), (1900_01_01, 2100_12_31))),
]


def mask_missing_code(column: Column, code: str) -> Column:
    """Return `column` with the values equal to `code` set to missing."""
    if column.is_labeled:
        key = normalize_name(code)
        return replace_labels(
            column, [None if normalize_name(label) == key else label for label in column.labels]
        )
    point_value, comma_value = parse_number(code.strip())
    is_code = column.values == (comma_value if np.isnan(point_value) else point_value)
    return replace(column, values=np.where(is_code, np.nan, column.values))


def _find_dominant_format(votes: Array) -> int | None:
    """Return the format index with over 90% of `votes`, or None."""
    return int(votes.argmax()) if votes.max() > 9 * votes.min() else None


def _get_format_index(options: ReadOptions, column_type: ColumnType) -> int | None:
    if column_type is ColumnType.NUMBER:
        return None if options.decimal is None else int(options.decimal == ",")
    return None if options.day_first is None else int(options.day_first)


def _with_format_index(options: ReadOptions, column_type: ColumnType, format_index: int) -> ReadOptions:
    return (
        replace(options, decimal=".,"[format_index])
        if column_type is ColumnType.NUMBER
        else replace(options, day_first=format_index == 1)
    )


@dataclass
class ColumnReader:
    """Converts the columns of one table together, because they share a decimal mark and a date order."""

    options: ReadOptions
    # The options resolved so far; the decimal mark and date order are added once they are inferred.
    resolved_options: ReadOptions
    reference_dataset: Dataset | None = None
    # Each row's number in the source file, for messages.
    row_numbers: Indices | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # New rows must use the time convention of the training table.
        if self.reference_dataset is not None:
            self.resolved_options = replace(
                self.resolved_options, convert_to_utc=self.reference_dataset.resolved_options.convert_to_utc
            )

    def parse_columns(
        self, raw_columns: Mapping[str, RawColumn], declared_types: Mapping[str, ColumnType]
    ) -> ProgressGenerator[dict[str, ParsedColumn | None]]:
        """Parse each column as numbers or dates; a column of labels maps to None."""
        parsed_columns: dict[str, ParsedColumn | None] = {}
        for index, name in enumerate(raw_columns):
            steps = self._parse_column(name, raw_columns[name], declared_types.get(name))
            parsed_columns[name] = yield from scale_progress(
                steps, index / len(raw_columns), (index + 1) / len(raw_columns)
            )
        for column_type in (ColumnType.NUMBER, ColumnType.DATE):
            self._resolve_table_format(
                column_type,
                [
                    parsed
                    for parsed in parsed_columns.values()
                    if parsed and parsed.column_type is column_type
                ],
            )
        return parsed_columns

    def read_columns(
        self, raw_columns: dict[str, RawColumn], declared_types: Mapping[str, ColumnType]
    ) -> ProgressGenerator[tuple[Column, ...]]:
        """Convert `raw_columns` to typed columns, removing each from the dict to limit peak memory."""
        parsed_columns = yield from self.parse_columns(raw_columns, declared_types)
        columns = []
        for name in list(raw_columns):
            raw_column, parsed = raw_columns.pop(name), parsed_columns.pop(name)
            column = self._build_value_column(name, parsed) if parsed else None
            column = column or self._build_label_column(name, raw_column, declared_types.get(name))
            if self.reference_dataset and (reference_column := self._find_reference_column(name)):
                codes = (
                    code.text
                    for code in self.reference_dataset.missing_codes
                    if code.column == reference_column.name
                )
                column = reduce(mask_missing_code, codes, column)
            columns.append(column)
            yield Progress("Reading cells", 1.0)
        return tuple(columns)

    def _find_reference_column(self, name: str) -> Column | None:
        return self.reference_dataset.table.find_column(name) if self.reference_dataset else None

    def _is_passthrough(self, name: str) -> bool:
        """Return whether the column is only copied to the prediction output, and so never raises an error."""
        if self.reference_dataset is None:
            return False
        return self._find_reference_column(name) is None or self.reference_dataset.get_role(name) not in (
            Role.INPUT,
            Role.TARGET,
        )

    def _parse_column(
        self, name: str, raw_column: RawColumn, declared_type: ColumnType | None
    ) -> ProgressGenerator[ParsedColumn | None]:
        reference_column = self._find_reference_column(name)
        to_utc = self.resolved_options.convert_to_utc
        column_type = reference_column.column_type if reference_column else declared_type
        if column_type is ColumnType.DATE:
            return (yield from parse_date_column(raw_column, to_utc))
        if column_type is ColumnType.NUMBER:
            number_format = (
                reference_column.number_format
                if reference_column
                else detect_number_format(name, raw_column.texts)
            )
            # A workbook's plain number among times is not in seconds, unlike a Python caller's.
            if number_format.is_time and self.row_numbers is not None:
                raw_column = raw_column.as_texts()
            unit = reference_column.unit if reference_column else ""
            return (yield from parse_number_column(raw_column, unit, number_format))
        if column_type is not None or normalize_name(name) in map(normalize_name, self.options.text_columns):
            return None
        parsed = yield from infer_parsed_column(name, raw_column, to_utc)
        if parsed and parsed.has_alphanumeric_codes:
            self.notes.append(f"{quote_text(name)} was read as codes, because some have letters.")
            return None
        if parsed and any(
            pattern.fullmatch(name) and parsed.is_in_range(*bounds) for pattern, bounds in _NUMERIC_DATE_RULES
        ):
            dates = yield from parse_date_column(raw_column, to_utc)
            if not dates.unreadable_rows.any():
                self.notes.append(f"The numbers in {quote_text(name)} were read as dates.")
                return dates
        return parsed

    def _resolve_table_format(self, column_type: ColumnType, parsed_columns: Sequence[ParsedColumn]) -> None:
        format_index = _get_format_index(self.options, column_type)
        votes = sum((parsed.format_votes for parsed in parsed_columns), np.zeros(2))
        if format_index is None:
            format_index = _get_format_index(self.resolved_options, column_type)
        if format_index is None and votes.any():
            format_index = _find_dominant_format(votes)
        elif format_index is None and self.reference_dataset:
            format_index = _get_format_index(self.reference_dataset.resolved_options, column_type)
        if format_index is not None:
            self.resolved_options = _with_format_index(self.resolved_options, column_type, format_index)

    def _resolve_column_format(self, parsed: ParsedColumn) -> int | None:
        column_format = _find_dominant_format(parsed.format_votes)
        candidates = [
            _get_format_index(self.options, parsed.column_type),
            column_format,
            _get_format_index(self.resolved_options, parsed.column_type),
        ]
        if not parsed.ambiguous.any():
            return 0
        if column_format is None and parsed.format_votes.any():
            return candidates[0]
        # In a comma-separated file, a point is not a thousands separator.
        if parsed.column_type is ColumnType.NUMBER and self.resolved_options.separator == ",":
            has_comma = any(
                "," in parsed.raw_column.texts[index] for index in np.flatnonzero(parsed.ambiguous)
            )
            candidates.append(None if has_comma else 0)
        return next((format_index for format_index in candidates if format_index is not None), None)

    def _build_value_column(self, name: str, parsed: ParsedColumn) -> Column | None:
        format_index, invalid_rows = (
            self._resolve_column_format(parsed),
            np.flatnonzero(parsed.unreadable_rows),
        )
        if self._is_passthrough(name) and (
            format_index is None or len(invalid_rows) or parsed.has_affixes or parsed.has_digit_codes
        ):
            return None
        # In prediction inputs, a target value such as "pending" only means that it is unknown.
        is_target = (
            self.reference_dataset is not None
            and not self._is_passthrough(name)
            and self.reference_dataset.get_role(name) is Role.TARGET
        )
        if len(invalid_rows) and not (self.options.unreadable_as_missing or is_target):
            raise self._build_unreadable_error(name, parsed, invalid_rows)
        if format_index is None:
            raise self._build_ambiguity_error(name, parsed)
        if len(invalid_rows):
            self.notes.append(
                f"{format_count(len(invalid_rows), 'unreadable cell')} in {quote_text(name)} counted as "
                f"missing."
            )
        if any(
            is_overflow_mark(parsed.raw_column.texts[index]) for index in np.flatnonzero(~parsed.readable)
        ):
            self.notes.append(
                f"Cells of ##### in {quote_text(name)} are missing. Widen that column and copy it again."
            )
        if any(text.endswith("%") for text in parsed.raw_column.texts[:100]):
            self.notes.append(f"Percentages in {quote_text(name)} were read as fractions: 26% is 0.26.")
        if parsed.column_type is ColumnType.DATE and any(map(has_time_zone, parsed.raw_column.texts[:100])):
            self.notes.append(
                f"The times in {quote_text(name)} were converted to UTC."
                if self.resolved_options.convert_to_utc
                else f"The times in {quote_text(name)} keep their local clock time, without the time zone."
            )
        if parsed.ambiguous.any() and _get_format_index(self.resolved_options, parsed.column_type) is None:
            self.resolved_options = _with_format_index(
                self.resolved_options, parsed.column_type, format_index
            )
        if parsed.unit and self.reference_dataset is None:
            self.notes.append(
                f"{quote_text(name)} was read as numbers, without the unit {quote_text(parsed.unit)}."
            )
        if parsed.number_format is not NumberFormat.PLAIN and self.reference_dataset is None:
            description = NUMBER_FORMAT_DESCRIPTIONS[parsed.number_format]
            self.notes.append(f"{quote_text(name)} was read as {description}.")
        reference_column = self._find_reference_column(name)
        number_literals = (
            reference_column.number_literals if reference_column else parsed.get_number_literals(format_index)
        )
        return Column(
            name,
            parsed.column_type,
            parsed.get_values(format_index),
            unit=parsed.unit,
            number_literals=number_literals,
            number_format=parsed.number_format,
        )

    def _build_label_column(
        self, name: str, raw_column: RawColumn, declared_type: ColumnType | None
    ) -> Column:
        reference_column = self._find_reference_column(name)
        column = build_label_column(name, raw_column, reference_column.labels if reference_column else ())
        if self.reference_dataset is not None:
            if reference_column is None or not reference_column.is_labeled:
                return column
            if self._is_passthrough(name):
                return replace(column, column_type=reference_column.column_type)
            return match_reference_labels(column, reference_column, self.resolved_options)
        if declared_type is not None:
            return replace(column, column_type=declared_type)
        if column.column_type is ColumnType.TEXT or not self.options.merge_labels:
            return column
        merged = merge_label_variants(column)
        if removed_labels := sorted(set(column.labels) - set(merged.labels)):
            self.notes.append(
                f"In {quote_text(name)}, labels that differ only in case or spacing count as one: "
                f"{format_list([quote_text(label) for label in removed_labels], 3)} took the commoner "
                f"spelling."
            )
        return merged

    def _describe_cell(self, name: str, raw_column: RawColumn, row_index: int) -> str:
        row_number = row_index + 1 if self.row_numbers is None else self.row_numbers[row_index]
        return (
            f"Row {row_number:,} has {quote_text(format_raw_cell(raw_column.get_cell(row_index)))} in "
            f"column {quote_text(name)}"
        )

    def _build_unreadable_error(
        self, name: str, parsed: ParsedColumn, row_indices: Indices
    ) -> AmbiguousFormatError:
        count_suffix = (
            f" ({format_count(len(row_indices), 'such cell')} in all)" if len(row_indices) > 1 else ""
        )
        flags = "--unreadable-as-missing"
        alternatives = [
            ReadAlternative("Treat such cells as missing", replace(self.options, unreadable_as_missing=True))
        ]
        if self.reference_dataset is None and normalize_name(name) not in map(
            normalize_name, self.options.text_columns
        ):
            text_options = replace(self.options, text_columns=(*self.options.text_columns, name))
            alternatives.append(ReadAlternative("Read the column as categories or text", text_options))
            flags += f' or --text-column "{name}"'
        return AmbiguousFormatError(
            f"{self._describe_cell(name, parsed.raw_column, row_indices[0])}, which otherwise holds "
            f"{'time' if parsed.number_format.is_time else parsed.column_type}s{count_suffix}.",
            "Correct the file, or say how to read it.",
            flags,
            *alternatives,
        )

    def _build_ambiguity_error(self, name: str, parsed: ParsedColumn) -> AmbiguousFormatError:
        row_index = int(parsed.to_row_mask(parsed.ambiguous).argmax())
        interpretations = Column(
            name, parsed.column_type, parsed.candidates[parsed.raw_column.codes[row_index]]
        )
        if parsed.column_type is ColumnType.NUMBER:
            request, flags = "Is the decimal mark a point or a comma?", "--decimal point or --decimal comma"
            marks = zip(("point", "comma"), interpretations.values, strict=True)
            labels = [
                f"Decimal {mark}: it means {format_number(value, 12).replace(',', '')}"
                for mark, value in marks
            ]
        else:
            request, flags = (
                "Does the month or the day come first?",
                "--dates month-first or --dates day-first",
            )
            labels = [
                f"{first} first: it means {interpretations.format_cell(index)}"
                for index, first in enumerate(("Month", "Day"))
            ]
        return AmbiguousFormatError(
            f"{self._describe_cell(name, parsed.raw_column, row_index)}, which can be read in two ways.",
            request,
            flags,
            *(
                ReadAlternative(label, _with_format_index(self.options, parsed.column_type, format_index))
                for format_index, label in enumerate(labels)
            ),
        )
