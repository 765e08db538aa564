"""Header detection among the title, comment and unit rows at the top of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise

from neurosim.data.dataset import Dataset
from neurosim.data.reading.cells import Cell, Row, format_raw_cell, get_trimmed_length
from neurosim.data.reading.dates import is_date
from neurosim.data.reading.numbers import MISSING_TOKENS, is_abbreviated_number, is_number, parse_number
from neurosim.data.reading.times import is_time
from neurosim.data.reading.two_row_header import combine_header_rows, has_survey_subheadings
from neurosim.data.table import normalize_name

_MAX_SAMPLE_ROW_COUNT = 120
_MAX_UNIT_ROW_COUNT = 2
_SURVEY_ID = '{"ImportId":'
_YEAR = re.compile(r"(?:19|20)\d\d")


class _CellType(Enum):
    MISSING = auto()
    VALUE = auto()
    TEXT = auto()


def _classify_cell(cell: Cell) -> _CellType:
    text = format_raw_cell(cell)
    if not text or text.casefold() in MISSING_TOKENS:
        return _CellType.MISSING
    # Without a fraction, a text such as 5K or 3M is more likely a column name.
    is_value = is_abbreviated_number(text) if "." in text else is_number(text)
    return _CellType.VALUE if is_value or is_date(text) or is_time(text) else _CellType.TEXT


class HeaderDetector:
    """Heuristics on the first non-empty rows. A `row` argument is an index into those rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        max_row_count = max(
            12, min(_MAX_SAMPLE_ROW_COUNT, 20_000 // max(1, *map(len, rows[:_MAX_SAMPLE_ROW_COUNT])))
        )
        self.source_indices = [
            index for index, row in enumerate(rows[: 20 * max_row_count]) if get_trimmed_length(row)
        ][:max_row_count]
        self.texts = [[format_raw_cell(cell) for cell in rows[index]] for index in self.source_indices]
        self.cell_types = [[_classify_cell(text) for text in row] for row in self.texts]
        self.non_empty_counts = [sum(map(bool, row)) for row in self.texts]
        lower_half = range(len(self.texts) // 2, len(self.texts))
        self.row_length = (
            Counter(len(self.texts[index]) for index in lower_half).most_common(1)[0][0] if lower_half else 0
        )
        self.median_non_empty_count = (
            sorted(self.non_empty_counts[index] for index in lower_half)[len(lower_half) // 2]
            if lower_half
            else 0
        )
        type_counts = Counter(key for index in lower_half for key in enumerate(self.cell_types[index]))
        self.value_columns = {
            index
            for index in range(self.row_length)
            if type_counts[index, _CellType.VALUE] > type_counts[index, _CellType.TEXT]
        }

    @cached_property
    def _occurrences(self) -> Counter[tuple[int, str]]:
        return Counter((index, text) for row in self.texts for index, text in enumerate(row) if text)

    def count_in_value_columns(self, row: int, cell_type: _CellType) -> int:
        """Count the cells of `cell_type` that `row` has in number and date columns."""
        return sum(
            actual_type is cell_type
            for index, actual_type in enumerate(self.cell_types[row])
            if index in self.value_columns
        )

    def count_repeated_labels(self, row: int) -> int:
        """Count the texts of `row` that repeat in their columns, as categories do and column names do not."""
        cells = enumerate(self.texts[row])
        return sum(
            self._occurrences[index, text] > 1
            for index, text in cells
            if index not in self.value_columns and text != "-"
        )

    def is_mostly_text(self, row: int) -> bool:
        return self.count_in_value_columns(row, _CellType.TEXT) > self.count_in_value_columns(
            row, _CellType.VALUE
        )

    def is_comment(self, row: int) -> bool:
        """Return whether `row` is a title or comment: much sparser than the table, or prefixed as one."""
        has_comment_prefix = (
            self.texts[row][0].startswith(("#", "//", "%")) and len(self.texts[row]) != self.row_length
        )
        is_sparse = (
            self.non_empty_counts[row] <= self.median_non_empty_count / 2
            or len(self.texts[row]) < self.row_length - 1
        )
        return has_comment_prefix or (
            is_sparse and _CellType.TEXT in self.cell_types[row] and not self.count_repeated_labels(row)
        )

    def is_data(self, row: int) -> bool:
        return (
            not self.is_comment(row)
            and not self.is_mostly_text(row)
            and self.count_in_value_columns(row, _CellType.VALUE) > 0
        )

    def is_arithmetic_sequence(self, row: int) -> bool:
        """Return whether the numbers in `row` increase in equal steps, like years or column numbers."""
        cells = (
            text
            for text, cell_type in zip(self.texts[row], self.cell_types[row], strict=True)
            if cell_type is _CellType.VALUE
        )
        values = [parse_number(text)[0] for text in cells]
        steps = {round(b - a, 6) for a, b in pairwise(values)}
        is_unlikely = len(values) > 5 or (len(values) > 2 and (values[0] == 0 or values[0] > 1000))
        return is_unlikely and len(steps) == 1 and steps.pop() > 0

    def is_numeric_header(self, row: int) -> bool:
        """Return whether `row` is a header although it contains numbers."""
        later_rows = range(row + 1, len(self.texts))
        if (
            self.is_arithmetic_sequence(row)
            and later_rows
            and not any(map(self.is_arithmetic_sequence, later_rows[:5]))
        ):
            return True
        if self.count_repeated_labels(row) or len(later_rows) < 3:
            return False
        text_indices = [
            index for index, cell_type in enumerate(self.cell_types[row]) if cell_type is _CellType.TEXT
        ]
        distinct_counts = Counter(index for index, _ in self._occurrences)
        return any(
            index in self.value_columns or distinct_counts[index] <= len(later_rows) / 8
            for index in text_indices
        )

    def find_header(self) -> int | None:
        """Return the index of the header row, or None if there is none."""
        if self.find_survey_id_row() is not None:
            return 0
        rows = range(len(self.texts))
        first_row = next((row for row in rows if not self.is_comment(row)), 0)
        if not self.value_columns:
            return (
                None
                if self.count_repeated_labels(first_row) > self.non_empty_counts[first_row] / 2
                and len(rows) > 2
                else first_row
            )
        first_data_row = next(
            (row for row in rows if self.is_data(row) and not self._is_preamble(row)), len(rows)
        )
        rows_above = [
            row for row in range(first_data_row) if self.is_mostly_text(row) or not self.is_comment(row)
        ]
        candidates = [row for row in rows_above if not self.is_comment(row)]
        if candidates:
            # Group labels above the header and units below it have fewer distinct texts than the header.
            return max(candidates[-1 - _MAX_UNIT_ROW_COUNT :], key=self._score_header)
        if first_data_row < len(rows) and self.is_numeric_header(first_data_row):
            return first_data_row
        return rows_above[-1] if rows_above and self.non_empty_counts[rows_above[-1]] > 1 else None

    def _score_header(self, row: int) -> tuple[bool, int, int]:
        followed_by_gap = self.source_indices[row + 1 : row + 2] != [self.source_indices[row] + 1]
        names = set(self.texts[row]) - {""}
        is_complete = len(self.texts[row]) >= self.row_length - 1 and not self.texts[row][0].startswith("# ")
        return is_complete, len(names) - followed_by_gap, -row if self.row_length > 1 else row

    def _is_preamble(self, row: int) -> bool:
        """Return whether `row` is metadata before the header, such as "Exported, 2024-01-31"."""
        if (
            self.non_empty_counts[row] > 2
            or self.cell_types[row][0] is not _CellType.TEXT
            or self.count_repeated_labels(row)
        ):
            return False
        if any(
            self.is_mostly_text(index) and not self.is_comment(index) and self.non_empty_counts[index] > 2
            for index in range(row)
        ):
            return False
        later_rows = range(row + 1, min(row + 8, len(self.texts) // 2))
        return any(
            self.is_mostly_text(index) and self.non_empty_counts[index] >= max(2, self.median_non_empty_count)
            for index in later_rows
        )

    def find_header_by_reference(self, reference_dataset: Dataset) -> int | None:
        reference_keys = set(map(normalize_name, reference_dataset.table.names))
        match_counts = [len(reference_keys.intersection(map(normalize_name, row))) for row in self.texts]
        if max(match_counts):
            return match_counts.index(max(match_counts))
        labels = {label for column in reference_dataset.inputs for label in column.labels}
        return None if labels.intersection(self.texts[0]) else self.find_header()

    def find_survey_id_row(self) -> int | None:
        """Return the last of the heading rows of a Qualtrics export, which holds its question IDs."""
        return next((row for row, texts in enumerate(self.texts[:3]) if row and _SURVEY_ID in texts[0]), None)

    def find_two_row_header(self, header: int) -> tuple[int, list[str]] | None:
        """Return the upper row and the combined names if `header` is one row of a two-row header."""
        for upper in range(max(0, header - 1), min(header + 1, len(self.texts) - 2)):
            upper_texts, lower_texts = self.texts[upper : upper + 2]
            values = [
                text
                for text, cell_type in zip(lower_texts, self.cell_types[upper + 1], strict=True)
                if cell_type is _CellType.VALUE
            ]
            are_repeated_years = len(values) >= 2 * len(set(values)) > 2 and all(map(_YEAR.fullmatch, values))
            is_heading = (
                has_survey_subheadings(lower_texts)
                or are_repeated_years
                or (self.is_mostly_text(upper + 1) and (not values or upper < header))
            )
            names = [text for text in lower_texts if text]
            # Group labels add nothing to names that are already complete and distinct.
            is_sufficient = (
                upper < header
                and len(set(names)) == len(names)
                and all(
                    lower or not upper_text
                    for upper_text, lower in zip(upper_texts, lower_texts, strict=False)
                )
            )
            if (
                is_heading
                and not is_sufficient
                and self.source_indices[upper] + 1 == self.source_indices[upper + 1]
                and (combined_names := combine_header_rows(upper_texts, lower_texts))
            ):
                return upper, combined_names
        return None

    def find_unit_rows(self, header: int, reference_dataset: Dataset | None) -> list[int]:
        if (survey_id_row := self.find_survey_id_row()) is not None:
            return list(range(header + 1, survey_id_row + 1))
        labels = (
            {label for column in reference_dataset.inputs for label in column.labels}
            if reference_dataset
            else set()
        )
        unit_rows = []
        for row in range(header + 1, min(header + 1 + _MAX_UNIT_ROW_COUNT, len(self.texts) - 1)):
            texts = set(self.texts[row])
            text_count = self.count_in_value_columns(row, _CellType.TEXT)
            # "12 kg" is a malformed value, whereas "kg" is a unit.
            has_units = text_count > 2 * sum(text[:1].isdigit() for text in texts) or texts <= {"", "-"}
            label_texts = [
                text for index, text in enumerate(self.texts[row]) if text and index not in self.value_columns
            ]
            if text_count == 1 and label_texts and not any(text.startswith(("(", "[")) for text in texts):
                break  # equally likely a data row with one unparsable number
            if (
                not has_units
                or _CellType.VALUE in self.cell_types[row]
                or self.count_repeated_labels(row)
                or texts & labels
            ):
                break
            unit_rows.append(row)
        return unit_rows
