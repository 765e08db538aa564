"""Separation of data rows from empty, ragged, total and footnote rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import AmbiguousFormatError, ReadAlternative, ReadOptions
from neurosim.data.reading.cells import RawColumn, format_raw_cell
from neurosim.data.reading.dates import is_date
from neurosim.data.reading.labels import replace_labels
from neurosim.data.reading.numbers import MISSING_TOKENS, is_number, parse_number
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.reading.times import is_time
from neurosim.data.table import ColumnType, Table, normalize_name

TOTAL_PATTERN = re.compile(
    r"(?:grand |sub-?|overall )?(?:totals?|totale|totaal|totalt|sum|summe|suma|somme"
    r"|gesamt(?:summe|ergebnis)?"
    r"|insgesamt|razem|celkem|toplam|итого?|всего|сумма|σύνολο|合計|合计|总计"
    r"|average|mean|mittelwert)"
    r"(?: général| general| geral| result| \(.*\))?:?",
    re.IGNORECASE,
)
_NOTES_HEADING = re.compile(
    r"(?:(?:foot)?notes?|sources?|remarks?|comments?|legend|key|anmerkung(?:en)?|hinweise?|quellen?|notas?"
    r"|fuentes?|remarques?|примечани[ея]|источники?)(?: ?:.*)?",
    re.IGNORECASE,
)
_SUBTOTALS = ("subtotal", "sub-total", "zwischensumme", "sous-total")
_MAX_FOOTER_ROW_COUNT = 12
_SUM_WINDOW_SIZE = 50


@dataclass(frozen=True, eq=False)
class TableBody:
    columns: dict[str, RawColumn]
    # Each column's index in the `RawTable`, and each row's 1-based number in the file.
    column_indices: dict[str, int]
    row_numbers: Indices
    excluded_rows: tuple[int, ...]


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Add a unique number to each repeated name, and name unnamed columns by their position."""
    used_keys = set(map(normalize_name, names))
    counters: dict[str, int] = {}
    unique_names = []
    for index, original_name in enumerate(names):
        name = stem = original_name or f"column {index + 1}"
        if original_name in counters or not original_name:
            while normalize_name(name) in used_keys:
                counters[stem] = counters.get(stem, 1) + 1
                name = f"{stem} ({counters[stem]})"
        counters.setdefault(name, 1)
        used_keys.add(normalize_name(name))
        unique_names.append(name)
    return unique_names


def _is_word(text: str) -> bool:
    return (
        bool(text)
        and text.casefold() not in MISSING_TOKENS
        and not (is_number(text) or is_date(text) or is_time(text))
    )


def _is_sum_cell(column: RawColumn, row_index: int) -> bool:
    """Return whether the cell at `row_index` is at least about the sum of the cells just above it."""
    texts = (
        format_raw_cell(column.get_cell(index))
        for index in range(max(0, row_index - _SUM_WINDOW_SIZE), row_index + 1)
    )
    *above, last = np.fmax.reduce([parse_number(text) for text in texts], axis=1)
    return bool(abs(last) >= 0.99 * abs(np.nansum(above)) > np.nanmax(np.abs(above), initial=0))


def _is_footer(columns: Sequence[RawColumn], row_index: int, first_row_index: int, is_ragged: bool) -> bool:
    non_empty_cells = [
        (column, text) for column in columns if (text := format_raw_cell(column.get_cell(row_index)))
    ]
    column, text = non_empty_cells[0]
    if not _is_word(text) or np.count_nonzero(column.codes == column.codes[row_index]) > 1:
        return False
    # "Total sales" may be a footer, and "Total Recall" a film.
    may_be_total = text.casefold().startswith(("total ", "итого ", "summe "))
    if TOTAL_PATTERN.fullmatch(text) or (
        may_be_total and any(_is_sum_cell(other, row_index) for other, _ in non_empty_cells)
    ):
        return not any(_is_word(other) for _, other in non_empty_cells[1:]) or bool(
            TOTAL_PATTERN.fullmatch(text) and is_ragged
        )
    if len(columns) == 1:
        return (
            " " in text
            and not _is_word(format_raw_cell(column.get_cell(first_row_index)))
            and not text[0].isdigit()
        )
    is_free_text = all(_is_word(other) for _, other in non_empty_cells) and " " in text
    follows_empty_row = " " in text and not any(
        format_raw_cell(other.get_cell(row_index - 1)) for other in columns
    )
    if len(non_empty_cells) == 1:
        return (
            is_ragged
            or follows_empty_row
            or not _is_word(format_raw_cell(column.get_cell(first_row_index)))
            or (is_free_text and ":" in text)
        )
    return is_free_text and is_ragged and (follows_empty_row or ":" in text)


def _count_note_rows(columns: Sequence[RawColumn], row_indices: Sequence[int]) -> int:
    """Count the trailing notes in `row_indices`, which run from the last row upwards.

    Notes are sparse rows of unique words, in any column, that start with a heading or after an empty row.
    """
    note_count = 0
    for position, row_index in enumerate(row_indices):
        cells = [
            (column, text) for column in columns if (text := format_raw_cell(column.get_cell(row_index)))
        ]
        if len(cells) > max(1, len(columns) / 2) or not all(
            _is_word(text) and np.count_nonzero(column.codes == column.codes[row_index]) == 1
            for column, text in cells
        ):
            break
        follows_empty_row = not any(format_raw_cell(column.get_cell(row_index - 1)) for column in columns)
        if _NOTES_HEADING.fullmatch(cells[0][1]) or (follows_empty_row and " " in cells[0][1]):
            note_count = position + 1
    return note_count if len(columns) > 1 else 0


def _find_footer_rows(
    columns: Sequence[RawColumn], raw_table: RawTable, is_kept: Mask, reference_dataset: Dataset | None
) -> list[int]:
    row_indices = np.flatnonzero(is_kept)
    # A category such as "average" may occur only once in a small prediction table.
    categories = (
        [column for column in reference_dataset.table.columns if column.column_type is ColumnType.CATEGORY]
        if reference_dataset
        else []
    )
    labels = {normalize_name(label) for column in categories for label in column.labels}
    candidate_rows = row_indices[:1:-1][:_MAX_FOOTER_ROW_COUNT].tolist()
    note_count = _count_note_rows(columns, candidate_rows)
    footer_rows = []
    for position, row_index in enumerate(candidate_rows):
        first_text = next(filter(None, (format_raw_cell(column.get_cell(row_index)) for column in columns)))
        if normalize_name(first_text) in labels or not (
            position < note_count
            or _is_footer(columns, row_index, int(row_indices[0]), row_index in raw_table.ragged_rows)
        ):
            break
        footer_rows.append(row_index)
    return footer_rows[::-1]


def _find_non_data_rows(columns: Sequence[RawColumn], raw_table: RawTable) -> Mask:
    """Return a mask of comment lines, subtotals, and headers repeated by concatenating files."""
    first_column = columns[0]
    is_non_data = np.zeros(len(first_column.codes), dtype=bool)
    for row_index in raw_table.ragged_rows:
        is_non_data[row_index] = format_raw_cell(first_column.get_cell(row_index)).startswith("#")
    if len(columns) > 1 and any(word in first_column.concatenated_text for word in _SUBTOTALS):
        is_subtotal = [text.casefold().removesuffix(":") in _SUBTOTALS for text in first_column.texts]
        is_non_data |= np.array([*is_subtotal, False])[first_column.codes]
    named_columns = [(column, name) for column, name in zip(columns, raw_table.names, strict=True) if name]
    if len(named_columns) > 1 and all(name in column.texts for column, name in reversed(named_columns)):
        is_non_data |= np.all(
            [column.codes == column.texts.index(name) for column, name in named_columns], axis=0
        )
    return is_non_data


def _build_ragged_row_error(
    raw_table: RawTable, row_indices: Sequence[int], options: ReadOptions
) -> AmbiguousFormatError:
    column_count = len(raw_table.names)
    alternatives, flags = (
        [ReadAlternative("Skip these rows", replace(options, uneven_rows="skip"))],
        "--uneven-rows skip",
    )
    if all(raw_table.ragged_rows[row_index] < column_count for row_index in row_indices):
        alternatives.append(
            ReadAlternative("Fill their ends with blanks", replace(options, uneven_rows="pad"))
        )
        flags += " or --uneven-rows pad"
    count_suffix = f" ({format_count(len(row_indices), 'such row')} in all)" if len(row_indices) > 1 else ""
    return AmbiguousFormatError(
        f"Row {raw_table.first_row_number + row_indices[0]:,} has "
        f"{format_count(raw_table.ragged_rows[row_indices[0]], 'cell')}, but the table has "
        f"{format_count(column_count, 'column')}{count_suffix}.",
        "Correct the file, or say what to do with such rows.",
        flags,
        *alternatives,
    )


def _log_skipped_rows(raw_table: RawTable, row_indices: Sequence[int], reason: str) -> None:
    if len(row_indices):
        numbers = format_list([f"{raw_table.first_row_number + row_index}" for row_index in row_indices])
        raw_table.notes.append(f"Skipped {format_count(len(row_indices), 'row')} {reason}: row {numbers}.")


def _resolve_ragged_rows(raw_table: RawTable, is_kept: Mask, options: ReadOptions) -> list[int]:
    row_indices = [row_index for row_index in raw_table.ragged_rows if is_kept[row_index]]
    if options.uneven_rows == "pad":
        long_rows = [
            row_index for row_index in row_indices if raw_table.ragged_rows[row_index] > len(raw_table.names)
        ]
        if len(long_rows) < len(row_indices):
            raw_table.notes.append(
                f"Filled the end of {format_count(len(row_indices) - len(long_rows), 'short row')} with "
                f"blanks."
            )
        row_indices = long_rows
    if row_indices and options.uneven_rows != "skip":
        raise _build_ragged_row_error(raw_table, row_indices, options)
    _log_skipped_rows(raw_table, row_indices, "with the wrong number of cells")
    return row_indices


def _find_interior_empty_rows(
    raw_table: RawTable, is_empty: Mask, is_kept: Mask, is_one_column: bool
) -> Mask:
    """Return a mask of the empty rows that are placeholders before a data row."""
    row_indices = np.flatnonzero(is_kept)
    is_interior = is_empty.copy()
    is_interior[row_indices[-1] :] = False
    if is_one_column:
        is_interior[: row_indices[0]] = False
    else:
        is_interior[
            [row_index for row_index, cell_count in raw_table.ragged_rows.items() if cell_count == 0]
        ] = False
    is_double_spaced = len(row_indices) > 2 and bool((np.diff(row_indices) > 1).all())
    return is_interior & (not is_double_spaced)


def find_body(
    raw_table: RawTable, options: ReadOptions, reference_dataset: Dataset | None
) -> ProgressGenerator[TableBody]:
    """Extract the data rows of `raw_table`.

    With `reference_dataset`, an unusable row is kept as an empty row, so that later rows keep their indices.
    """
    preserve_row_indices = reference_dataset is not None
    is_empty = np.ones(raw_table.row_count, dtype=bool)
    columns = raw_table.pop_columns()
    for column in columns:
        if is_empty.any():
            is_empty &= column.missing
        yield Progress("Reading rows")
    is_kept = ~is_empty
    if is_kept.any() and not (options.keep_all_rows or raw_table.has_only_data_rows):
        is_non_data = _find_non_data_rows(columns, raw_table) & is_kept
        _log_skipped_rows(
            raw_table, np.flatnonzero(is_non_data).tolist(), "of comments, subtotals or repeated column names"
        )
        is_kept &= ~is_non_data
        for row_index in _find_footer_rows(columns, raw_table, is_kept, reference_dataset):
            text = " ".join(filter(None, (format_raw_cell(column.get_cell(row_index)) for column in columns)))
            raw_table.notes.append(
                f"Skipped row {raw_table.first_row_number + row_index:,}, a total or footnote: "
                f"{quote_text(text)}."
            )
            is_kept[row_index] = False
    ragged_rows = _resolve_ragged_rows(raw_table, is_kept, options)
    is_skipped = np.zeros_like(is_kept)
    is_skipped[ragged_rows] = True
    if not (is_kept & ~is_skipped).any():
        raise UserError("There are column names but no rows of data under them.")
    is_interior_empty = _find_interior_empty_rows(raw_table, is_empty, is_kept, len(columns) == 1)
    if preserve_row_indices or len(columns) == 1:
        is_kept |= is_interior_empty
    else:
        _log_skipped_rows(
            raw_table,
            np.flatnonzero(is_interior_empty).tolist(),
            "with nothing in it" if is_interior_empty.sum() == 1 else "left blank",
        )
    return _build_body(
        raw_table, columns, is_kept if preserve_row_indices else is_kept & ~is_skipped, is_skipped
    )


def _build_body(raw_table: RawTable, columns: list[RawColumn], is_kept: Mask, is_cleared: Mask) -> TableBody:
    row_indices, is_cleared = np.flatnonzero(is_kept), is_cleared[is_kept]
    for index, column in enumerate(columns):
        if is_cleared.any():
            numbers, codes = np.array(column.numbers), np.array(column.codes)
            numbers[row_indices[is_cleared]], codes[row_indices[is_cleared]] = np.nan, -1
            column = replace(column, numbers=numbers, codes=codes)
        columns[index] = column if is_kept.all() and not is_cleared.any() else column.take(row_indices)
    used_indices = [
        index for index, name in enumerate(raw_table.names) if name or not columns[index].missing.all()
    ]
    if dropped_count := len(columns) - len(used_indices):
        raw_table.notes.append(f"Dropped {format_count(dropped_count, 'empty column')} without a name.")
    names = deduplicate_names([raw_table.names[index] for index in used_indices])
    renamed = [
        quote_text(name)
        for name, index in zip(names, used_indices, strict=True)
        if raw_table.names[index] not in ("", name)
    ]
    if renamed:
        raw_table.notes.append(f"Repeated column names were numbered: {format_list(renamed, 3)}.")
    return TableBody(
        {name: columns[index] for name, index in zip(names, used_indices, strict=True)},
        dict(zip(names, used_indices, strict=True)),
        row_indices + raw_table.first_row_number,
        tuple(np.flatnonzero(is_cleared).tolist()),
    )


def without_sum_row(table: Table) -> Table:
    """Drop the last row if it holds the column sums, regardless of its label."""

    def has_trailing_sum(values: Array) -> bool:
        if (np.abs(values[:-1][:_SUM_WINDOW_SIZE]) > abs(values[-1])).any():
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            total = values[:-1].sum(where=~np.isnan(values[:-1]))
        is_close = bool(np.isclose(values[-1], total, rtol=1e-6, atol=0))
        return is_close and abs(total) > np.nanmax(np.abs(values[:-1]), initial=0)

    numbers = [
        column.values
        for column in table.columns
        if column.column_type is ColumnType.NUMBER and not np.isnan(column.values[-1])
    ]
    sum_count = sum(map(has_trailing_sum, numbers))
    # A single short column can match its sum by chance.
    if table.row_count < 4 or sum_count <= len(numbers) / 2 or sum_count * table.row_count < 8:
        return table
    trimmed_columns = table.take(slice(-1)).columns
    return Table(
        tuple(
            replace_labels(column, column.labels) if column.is_labeled else column
            for column in trimmed_columns
        )
    )
