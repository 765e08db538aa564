"""Creation of a `RawTable` from the first rows of a file: its column names, and notes on skipped rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, quote_text
from neurosim.data.dataset import Dataset, Role
from neurosim.data.limits import check_size
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.cells import Row, format_raw_cell, get_trimmed_length
from neurosim.data.reading.header_detection import HeaderDetector
from neurosim.data.reading.orange import apply_name_prefixes, read_orange_table
from neurosim.data.reading.raw_table import RawTable


def _get_positional_names(column_count: int, reference_dataset: Dataset | None) -> list[str]:
    if reference_dataset is not None:
        non_target_names = [
            name
            for name in reference_dataset.table.names
            if reference_dataset.get_role(name) is not Role.TARGET
        ]
        for names in (
            list(reference_dataset.table.names),
            non_target_names,
            [column.name for column in reference_dataset.inputs],
        ):
            if len(names) == column_count:
                return names
    return [""] * column_count


def _extract_column_names(detector: HeaderDetector, header: int) -> list[str]:
    names = [" ".join(text.split("\n")).replace("\r", "") for text in detector.texts[header]]
    names[0] = names[0].removeprefix("# ")
    data_rows = [row for row in detector.texts[header + 1 :] if len(row) == detector.row_length]
    if data_rows and detector.row_length == len(names) + 1 and all(row[-1] for row in data_rows[:1]):
        first_cells = [row[0] for row in data_rows]
        if (
            len(set(first_cells)) == len(first_cells) > 1
            and len(data_rows) == len(detector.texts) - header - 1
        ):
            return ["", *names]  # R omits the row-name column from the header
    return names


def _count_known_names(names: Sequence[str], reference_dataset: Dataset | None) -> int:
    return sum(bool(reference_dataset.table.find_column(name)) for name in names) if reference_dataset else 0


def _describe_skipped_rows(rows: Sequence[Row], row_indices: Sequence[int], location: str) -> list[str]:
    if not row_indices:
        return []
    first_row_text = " ".join(filter(None, map(format_raw_cell, rows[row_indices[0]])))
    return [
        f"Skipped {format_count(len(row_indices), 'row')} {location}, from row {row_indices[0] + 1}: "
        f"{quote_text(first_row_text)}."
    ]


def create_raw_table(
    rows: Sequence[Row], options: ReadOptions, reference_dataset: Dataset | None
) -> tuple[RawTable, ReadOptions]:
    """Detect the header in `rows`, the first rows of a file.

    Return a `RawTable` of the data rows, and `options` with `header_row` resolved.
    """
    check_size(0, max(map(len, rows), default=0))
    detector = HeaderDetector(rows) if any(map(get_trimmed_length, rows)) else None
    if detector is None or not detector.texts:
        raise UserError("There is no table here: it is empty.")
    if options.header_row is None and (orange_table := read_orange_table(rows)):
        return orange_table, replace(options, header_row=1)
    if options.header_row is None:
        header = (
            detector.find_header_by_reference(reference_dataset)
            if reference_dataset
            else detector.find_header()
        )
    elif options.header_row == 0:
        header = None
    elif options.header_row - 1 in detector.source_indices:
        header = detector.source_indices.index(options.header_row - 1)
    else:
        raise UserError(f"Row {options.header_row} is empty or too far down to hold the column names.")
    if header is None:
        comment_count = (
            0
            if options.keep_all_rows or reference_dataset
            else next(filterfalse(detector.is_comment, range(len(detector.texts))), 0)
        )
        start = detector.source_indices[comment_count]
        raw_table = RawTable(_get_positional_names(detector.row_length, reference_dataset), start + 1)
        raw_table.notes += _describe_skipped_rows(
            rows, detector.source_indices[:comment_count], "above the table"
        )
        naming_text = (
            "are taken in the order of the training table" if any(raw_table.names) else "were numbered"
        )
        raw_table.notes.append(f"No row of column names was found, so the columns {naming_text}.")
    else:
        names, last_header = _extract_column_names(detector, header), header
        two_row_header = detector.find_two_row_header(header) if options.header_row is None else None
        if two_row_header and _count_known_names(two_row_header[1], reference_dataset) >= _count_known_names(
            names, reference_dataset
        ):
            (header, names), last_header = two_row_header, two_row_header[0] + 1
        unit_rows = (
            []
            if options.keep_all_rows
            else [
                detector.source_indices[row]
                for row in detector.find_unit_rows(last_header, reference_dataset)
            ]
        )
        start = max([detector.source_indices[last_header], *unit_rows]) + 1
        raw_table = RawTable(names, start + 1)
        apply_name_prefixes(raw_table, reference_dataset)
        if last_header > header:
            row_number = detector.source_indices[header] + 1
            raw_table.notes.append(
                f"The column names were combined from rows {row_number} and {row_number + 1}."
            )
        raw_table.notes += _describe_skipped_rows(
            rows, detector.source_indices[:header], "above the column names"
        )
        raw_table.notes += _describe_skipped_rows(
            rows, unit_rows, "of units or remarks under the column names"
        )
        if detector.is_data(header) and options.header_row is None and reference_dataset is None:
            raw_table.notes.append(
                f"The numbers in row {detector.source_indices[header] + 1} were taken for column names."
            )
    raw_table.add_rows(rows[start:])
    return raw_table, replace(
        options, header_row=0 if header is None else detector.source_indices[header] + 1
    )
