"""Parsing of a file or pasted text into a `Dataset`. docs/reading.md describes the rules."""

from dataclasses import fields, replace
from io import StringIO
from pathlib import Path

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.data.dataset import Dataset, PredictionDataset, Role
from neurosim.data.limits import MAX_FILE_BYTES, check_limit
from neurosim.data.read_options import AmbiguousFormatError, ReadAlternative, ReadOptions
from neurosim.data.reading.body import find_body, without_sum_row
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.charset import build_encoding_error, open_text
from neurosim.data.reading.columns import ColumnReader
from neurosim.data.reading.delimited import read_delimited_table
from neurosim.data.reading.labels import with_label_order
from neurosim.data.reading.parquet import is_parquet, read_parquet_table
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.reading.single_column import split_single_column
from neurosim.data.reading.statistical_formats import find_statistical_format, read_statistical_table
from neurosim.data.reading.workbook import is_workbook, read_workbook_table
from neurosim.data.roles import build_dataset_with_roles
from neurosim.data.table import Column, ColumnType, Table, VerbatimColumn

__all__ = ["SUFFIXES", "AmbiguousFormatError", "ReadAlternative", "ReadOptions", "read_file", "read_text"]

# For file dialogs only; the reader detects the format from the content.
SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".tab", ".data", ".dat", ".arff"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    *(".parquet", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"),
)
_SIGNATURE_BYTES = 64
_DEFAULT_OPTIONS = ReadOptions()
_TOKENIZE_PROGRESS_FRACTION = 0.85
_MAX_STORED_PASTE_LENGTH = 1_000_000


def read_file(
    path: Path, options: ReadOptions = _DEFAULT_OPTIONS, reference_dataset: Dataset | None = None
) -> ProgressGenerator[Dataset]:
    """Read the table at `path`.

    For prediction or test rows, `reference_dataset` is the training dataset and supplies the column types.
    """
    sheets: tuple[str, ...] = ()
    resolved_options = options
    try:
        size = path.stat().st_size
        # The start of the file is read more than once, which would lose the first rows of a pipe.
        if not path.is_file():
            raise UserError(f"{path} is a folder or a pipe. Name a file that holds the table.")
        check_limit(size, MAX_FILE_BYTES, "bytes in a file", "Use fewer rows or columns.")
        with path.open("rb") as binary_file:
            head = binary_file.read(_SIGNATURE_BYTES)
        if is_parquet(head):
            to_utc = (reference_dataset.resolved_options if reference_dataset else options).convert_to_utc
            raw_table = yield from scale_progress(
                read_parquet_table(path, to_utc), 0, _TOKENIZE_PROGRESS_FRACTION
            )
        elif file_format := find_statistical_format(head):
            raw_table = yield from scale_progress(
                read_statistical_table(path, file_format, reference_dataset), 0, _TOKENIZE_PROGRESS_FRACTION
            )
        elif is_workbook(head):
            raw_table, resolved_options, sheets = yield from scale_progress(
                read_workbook_table(path, options, reference_dataset), 0, _TOKENIZE_PROGRESS_FRACTION
            )
        else:
            with open_text(path, options) as file:
                raw_table, resolved_options = yield from scale_progress(
                    read_delimited_table(file, size, options, reference_dataset),
                    0,
                    _TOKENIZE_PROGRESS_FRACTION,
                )
                resolved_options = replace(resolved_options, encoding=file.encoding.replace("_", "-"))
    except OSError as error:
        raise UserError(f"Could not read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise build_encoding_error(path, options) from error
    dataset = yield from scale_progress(
        _parse_dataset(raw_table, options, resolved_options, reference_dataset),
        _TOKENIZE_PROGRESS_FRACTION,
        1,
    )
    return replace(dataset, name=path.name, source=str(path.absolute()), sheets=sheets)


def read_text(
    text: str, options: ReadOptions = _DEFAULT_OPTIONS, reference_dataset: Dataset | None = None
) -> ProgressGenerator[Dataset]:
    """Read `text`: cells pasted from a spreadsheet, or the content of a CSV file."""
    steps = read_delimited_table(StringIO(text, newline=""), len(text), options, reference_dataset)
    raw_table, resolved_options = yield from scale_progress(steps, 0, _TOKENIZE_PROGRESS_FRACTION)
    dataset = yield from scale_progress(
        _parse_dataset(raw_table, options, resolved_options, reference_dataset),
        _TOKENIZE_PROGRESS_FRACTION,
        1,
    )
    return replace(
        dataset, name="pasted cells", pasted_text=text if len(text) <= _MAX_STORED_PASTE_LENGTH else ""
    )


def _parse_dataset(
    raw_table: RawTable,
    options: ReadOptions,
    resolved_options: ReadOptions,
    reference_dataset: Dataset | None,
) -> ProgressGenerator[Dataset]:
    raw_table = yield from split_single_column(raw_table, options, reference_dataset)
    body = yield from find_body(raw_table, options, reference_dataset)
    column_types = {
        name: raw_table.column_types[index]
        for name, index in body.column_indices.items()
        if index in raw_table.column_types
    }
    roles = {
        name: raw_table.roles[index]
        for name, index in body.column_indices.items()
        if index in raw_table.roles
    }
    reader = ColumnReader(options, resolved_options, reference_dataset, body.row_numbers, raw_table.notes)
    raw_columns = dict(body.columns) if reference_dataset else {}
    columns = yield from reader.read_columns(body.columns, column_types)
    label_orders = (raw_table.label_orders.get(index) for index in body.column_indices.values())
    table = Table(
        tuple(
            with_label_order(column, labels)
            if labels and column.column_type is ColumnType.CATEGORY
            else column
            for column, labels in zip(columns, label_orders, strict=True)
        )
    )
    if (
        reference_dataset is None
        and not (options.keep_all_rows or raw_table.has_only_data_rows)
        and (trimmed_table := without_sum_row(table)) is not table
    ):
        table = trimmed_table
        reader.notes.append(f"Skipped row {body.row_numbers[-1]:,}, which holds the sums of the rows above.")
    first_column = table.columns[0]
    if any(raw_table.names) and not raw_table.names[body.column_indices[first_column.name]]:
        roles.setdefault(first_column.name, Role.ID)  # row names, as R and pandas write them
    dataset = build_dataset_with_roles(table, roles, reference_dataset, options)
    dataset = replace(
        dataset,
        read_options=options,
        resolved_options=reader.resolved_options,
        read_notes=(*reader.notes, *dataset.read_notes),
        excluded_rows=body.excluded_rows,
    )
    if reference_dataset is None:
        return dataset
    verbatim_columns = tuple(
        filter(None, (_build_verbatim_column(column, raw_columns[column.name]) for column in table.columns))
    )
    return PredictionDataset(
        **{field.name: getattr(dataset, field.name) for field in fields(dataset)},
        verbatim_columns=verbatim_columns,
    )


def _build_verbatim_column(column: Column, raw_column: RawColumn) -> VerbatimColumn | None:
    """Return the source text of `column`, or None if the source stores numbers and not text."""
    raw_column = raw_column.as_texts() if column.is_labeled else raw_column
    if raw_column.source_text is None and not np.isnan(raw_column.numbers).all():
        return None
    return VerbatimColumn(
        column.name,
        ColumnType.TEXT,
        raw_column.codes,
        tuple(raw_column.texts),
        source_text=raw_column.source_text,
    )
