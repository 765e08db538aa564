"""Reader for SPSS, Stata and SAS files. pyreadstat converts their declared missing values to NaN."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.limits import check_size
from neurosim.data.reading.cells import Cell, RawColumn, as_cell, format_raw_cell
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.table import ColumnType

_BATCH_CELL_COUNT = 1_000_000
# Stata counts these periods from 1960, and pyreadstat leaves them as numbers.
_MONTHS_PER_STATA_PERIOD = {"%tm": 1, "%tq": 3, "%th": 6}


@dataclass(frozen=True)
class StatisticalFormat:
    name: str
    signature: bytes  # a regular expression for the start of the file
    reader_name: str  # a function of pyreadstat


_FORMATS = (
    StatisticalFormat("SPSS", rb"\$FL[23]", "read_sav"),
    StatisticalFormat("SPSS", rb"(?s).{40}ASCII SPSS PORT FILE", "read_por"),
    StatisticalFormat("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    StatisticalFormat("SAS", rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    StatisticalFormat("SAS", rb"HEADER RECORD\*{7}LIB", "read_xport"),
)


def find_statistical_format(head: bytes) -> StatisticalFormat | None:
    return next((file_format for file_format in _FORMATS if re.match(file_format.signature, head)), None)


def _convert_values(values: Sequence[Any], display_format: str) -> RawColumn:
    if not isinstance(next((value for value in values if value is not None), 0), int | float):
        return RawColumn.from_cells(list(map(as_cell, values)))
    numbers = np.array(values, dtype=float)
    if month_count := _MONTHS_PER_STATA_PERIOD.get(display_format[:3]):
        months = np.datetime64("1960-01") + (numbers * month_count).astype("timedelta64[M]")
        return RawColumn.from_cells(np.where(np.isnan(numbers), "", months.astype(str)).tolist())
    return RawColumn.from_numbers(numbers)


def _read_value_labels(path: Path, metadata: Any) -> dict[str, Mapping[Any, str]]:
    """Return the labels of each variable by code. SAS stores them in a catalog next to the data file."""
    import pyreadstat

    label_sets = metadata.value_labels
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    if not label_sets and (catalog := next(filter(Path.is_file, catalogs), None)):
        label_sets = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels
    return {name: label_sets[key] for name, key in metadata.variable_to_label.items() if key in label_sets}


def _apply_value_labels(
    raw_table: RawTable,
    value_labels: Mapping[str, Mapping[Any, str]],
    measures: Mapping[str, str],
    reference_dataset: Dataset | None,
) -> None:
    """Replace codes by labels, except in a numeric scale that labels only some of its values."""
    columns, labeled_names = raw_table.pop_columns(), []
    for index, name in enumerate(raw_table.names):
        if name not in value_labels:
            continue
        labels: dict[Cell, str] = {as_cell(code): label for code, label in value_labels[name].items()}
        column = columns[index]
        codes: Sequence[Cell]
        if column.texts:
            codes, indices = [*column.texts, ""], column.codes
        else:
            numbers, indices = np.unique(column.numbers, return_inverse=True)
            codes = numbers.tolist()
        present_codes = [code for code in codes if format_raw_cell(code)]
        reference_column = reference_dataset.table.find_column(name) if reference_dataset else None
        is_categorical = all(code in labels for code in present_codes) or (
            measures.get(name) == "nominal" and any(code in labels for code in present_codes)
        )
        if reference_column.is_labeled if reference_column else is_categorical:
            texts = [labels.get(code) or format_raw_cell(code) for code in codes]
            columns[index] = RawColumn.from_codes(texts, indices)
            raw_table.column_types[index] = ColumnType.CATEGORY
            raw_table.label_orders[index] = tuple(labels.values() if column.texts else filter(None, texts))
            labeled_names.append(quote_text(name))
    raw_table.add_columns(columns)
    if labeled_names:
        raw_table.notes.append(f"Value labels replace the codes in {format_list(labeled_names, 3)}.")


def read_statistical_table(
    path: Path, file_format: StatisticalFormat, reference_dataset: Dataset | None
) -> ProgressGenerator[RawTable]:
    import pyreadstat

    read = getattr(pyreadstat, file_format.reader_name)
    try:
        _, metadata = read(path, metadataonly=True, output_format="dict")
        names, row_count = metadata.column_names, max(0, metadata.number_rows or 0)
        check_size(row_count, len(names))
        raw_table = RawTable(list(names), expected_row_count=row_count, has_only_data_rows=True)
        raw_table.notes.append(f"Values that the {file_format.name} file declares as missing are missing.")
        batch_size = 1 + _BATCH_CELL_COUNT // max(1, len(names))
        # pyreadstat holds the interpreter lock, so batches keep the window responsive.
        while names and raw_table.row_count % batch_size == 0:
            yield Progress("Reading rows", raw_table.row_count / max(row_count, raw_table.row_count + 1))
            batch, _ = read(path, row_offset=raw_table.row_count, row_limit=batch_size, output_format="dict")
            if not len(batch[names[0]]):
                break
            raw_table.add_columns(
                [_convert_values(batch[name], metadata.original_variable_types[name] or "") for name in names]
            )
        if raw_table.row_count:
            value_labels = _read_value_labels(path, metadata)
            _apply_value_labels(raw_table, value_labels, metadata.variable_measure, reference_dataset)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError) as error:
        raise UserError(f"Could not read the {file_format.name} file {path.name}: {error}") from error
    return raw_table
