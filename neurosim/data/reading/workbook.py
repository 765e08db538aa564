"""Reader for one sheet of an xlsx, xlsb, xls or ods workbook."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from threading import Thread
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_list
from neurosim.core.progress import YIELD_SECONDS, Progress, ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.limits import MAX_WORKBOOK_BYTES, check_limit, check_size
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.cells import Row, as_cell, format_raw_cell
from neurosim.data.reading.header import create_raw_table
from neurosim.data.reading.merged_cells import fill_merged_cells
from neurosim.data.reading.numbers import is_number
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.reading.workbook_validation import SheetScan, scan_ods, scan_xlsx_sheet
from neurosim.data.table import normalize_name

_ZIP_MAGIC, _OLE_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BATCH_CELL_COUNT = 100_000
_MIN_DATA_NUMBER_COUNT = 50


def is_workbook(head: bytes) -> bool:
    return head.startswith((_ZIP_MAGIC, _OLE_MAGIC))


def _run_in_thread[T](function: Callable[[], T]) -> ProgressGenerator[T]:
    """Run the uninterruptible `function` on a daemon thread, so that a stop request need not wait for it."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(function())
        except BaseException as error:  # a Rust panic is not an Exception
            errors.append(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(YIELD_SECONDS)
        yield Progress("Opening the workbook")
    if errors:
        raise zipfile.BadZipFile from errors[0]
    return results[0]


def _iter_rows(sheet: Any) -> Iterator[Row]:
    return (list(map(as_cell, row)) for row in sheet.iter_rows()) if sheet.height else iter(())


def _score_sheet(sheet: Any, reference_dataset: Dataset | None) -> tuple[float, int]:
    """Return (score, area) of `sheet`. A score of 1 or more means data, not notes; area breaks ties."""
    texts = [format_raw_cell(cell) for row in islice(_iter_rows(sheet), 100) for cell in row[:200]]
    if reference_dataset is None:
        return min(1, sum(map(is_number, texts)) // _MIN_DATA_NUMBER_COUNT), sheet.height * sheet.width
    cell_keys = set(map(normalize_name, texts))
    match_count = sum(normalize_name(column.name) in cell_keys for column in reference_dataset.inputs)
    return match_count / max(1, len(reference_dataset.inputs)), sheet.height * sheet.width


def _load_sheet(
    path: Path, workbook: Any, name: str, options: ReadOptions, ods_scans: Mapping[str, SheetScan]
) -> ProgressGenerator[tuple[Any, SheetScan]]:
    scan = ods_scans.get(name) or (yield from scan_xlsx_sheet(path, name, options))
    sheet = yield from _run_in_thread(
        lambda: workbook.get_sheet_by_name(name, load_merged_cells=scan.merged_ranges is None)
    )
    return sheet, scan


def _choose_sheet(
    path: Path,
    workbook: Any,
    options: ReadOptions,
    reference_dataset: Dataset | None,
    ods_scans: Mapping[str, SheetScan],
) -> ProgressGenerator[tuple[Any, SheetScan, tuple[str, ...]]]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [metadata for metadata in workbook.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet]
    names = tuple(metadata.name for metadata in sheets)
    candidates = [metadata.name for metadata in sheets if metadata.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        candidates = [name for name in names if normalize_name(name) == normalize_name(options.sheet)]
        if not candidates:
            raise UserError(f'There is no sheet "{options.sheet}". The sheets are {format_list(names, 20)}.')
    best_sheet, best_scan, best_score = None, SheetScan(), (-1.0, 0)
    for name in candidates:
        sheet, scan = yield from _load_sheet(path, workbook, name, options, ods_scans)
        if (score := _score_sheet(sheet, reference_dataset)) > best_score:
            best_sheet, best_scan, best_score = sheet, scan, score
        if score[0] >= 1:
            break
    if best_sheet is None or best_scan.formula_error is not None:
        raise best_scan.formula_error or UserError("The workbook has no visible sheet of cells.")
    return best_sheet, best_scan, names


def _open_workbook(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    # Detect the format from the content: exported files often have the wrong extension.
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def read_workbook_table(
    path: Path, options: ReadOptions, reference_dataset: Dataset | None
) -> ProgressGenerator[tuple[RawTable, ReadOptions, tuple[str, ...]]]:
    """Return the raw table of one sheet, the options resolved so far, and all sheet names."""
    ods_scans: dict[str, SheetScan] = {}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                uncompressed_size = sum(part.file_size for part in archive.infolist())
                check_limit(
                    uncompressed_size, MAX_WORKBOOK_BYTES, "bytes in an unpacked workbook", "Save it as CSV."
                )
                ods_scans = yield from scan_ods(archive)
        workbook = yield from _run_in_thread(lambda: _open_workbook(path))
        sheet, scan, names = yield from _choose_sheet(path, workbook, options, reference_dataset, ods_scans)
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError) as error:
        raise UserError(
            f"{path.name} is not a workbook that can be opened: it may be damaged, protected by a password "
            "or another kind of file. Save it again as xlsx or CSV."
        ) from error
    check_size(sheet.height, sheet.width)
    rows, batch_size = _iter_rows(sheet), _BATCH_CELL_COUNT // max(1, sheet.width) + 100
    head_rows = list(islice(rows, batch_size))
    raw_table, resolved_options = create_raw_table(
        head_rows, replace(options, sheet=sheet.name), reference_dataset
    )
    # Merged titles and headers were detected by their empty cells, so only the rows below them are filled.
    start = raw_table.first_row_number - 1
    all_ranges = sheet.merged_cell_ranges if scan.merged_ranges is None else scan.merged_ranges
    if merged_ranges := [cell_range for cell_range in all_ranges if cell_range[0][0] >= start]:
        raw_table.pop_columns()
        rows = fill_merged_cells(chain(head_rows[start:], rows), merged_ranges, start, sheet.start[1])
        raw_table.notes.append(
            f"Filled {format_count(len(merged_ranges), 'merged range')}: the value applies to each cell."
        )
    if hidden_count := sum(
        len(range(max(numbers.start, start + 1), min(numbers.stop, sheet.end[0] + 2)))
        for numbers in scan.hidden_rows
    ):
        raw_table.notes.append(
            f"Read {format_count(hidden_count, 'row')} that the sheet hides or filters out. To use only the "
            "visible rows, copy and paste them, or filter the rows here."
        )
    if len(names) > 1 and options.sheet is None:
        raw_table.notes.insert(0, f'Of the workbook\'s {len(names)} sheets, "{sheet.name}" was read.')
    while batch := list(islice(rows, batch_size)):
        yield Progress("Reading rows", min(1.0, raw_table.row_count / sheet.height))
        raw_table.add_rows(batch)
    return raw_table, resolved_options, names
