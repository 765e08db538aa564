"""Scans of workbook XML for content that python-calamine would crash on or silently ignore."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.limits import MAX_SHEET_CELLS, check_limit
from neurosim.data.read_options import AmbiguousFormatError, ReadAlternative, ReadOptions
from neurosim.data.reading.merged_cells import CellRange

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_ODS_CONTENT = "content.xml"
_NON_EMPTY_CELL = re.compile(rb' r="([A-Z]{1,7})([0-9]{1,10})"[^>/]*>')
_FORMULA = re.compile(rb'<c r="(\w+)"([^>/]*)>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v>([^<]*))?')
_HIDDEN_ROW = re.compile(rb'<row(?=[^>]* hidden="(?:1|true)")[^>]* r="([0-9]{1,10})"[^>/]*>')
_CHUNK_BYTES = 1 << 20


@dataclass
class SheetScan:
    formula_error: UserError | None = None
    # The 1-based numbers of the rows that are hidden, by hand or by a filter.
    hidden_rows: list[range] = field(default_factory=list)
    # Only for ODS, whose merged ranges python-calamine does not report.
    merged_ranges: list[CellRange] | None = None


def _check_extent(sheet: str, row_count: int, column_count: int) -> None:
    hint = f'Delete stray cells far from the table on sheet "{sheet}", or save it as CSV.'
    check_limit(row_count * column_count, MAX_SHEET_CELLS, "cells on a sheet", hint)


def scan_ods(archive: zipfile.ZipFile) -> ProgressGenerator[dict[str, SheetScan]]:
    """Scan each ODS sheet. Raise `UserError` if any is too large, because opening the file loads all."""
    scans: dict[str, SheetScan] = {}
    scan, merged_ranges = SheetScan(), list[CellRange]()
    sheet, row, column, max_column = "", 0, 0, 0

    def on_start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, row, column, max_column, scan, merged_ranges
        if tag == "table:table":
            sheet, row, max_column = attributes.get("table:name", ""), 0, 0
            merged_ranges = []
            scan = scans[sheet] = SheetScan(merged_ranges=merged_ranges)
        elif tag == "table:table-row":
            row_numbers = range(row + 1, row + 1 + int(attributes.get("table:number-rows-repeated", 1)))
            row, column = row_numbers.stop - 1, 0
            if attributes.get("table:visibility") in ("collapse", "filter"):
                scan.hidden_rows.append(row_numbers)
        elif tag.endswith("table-cell"):
            height, width = (
                int(attributes.get(f"table:number-{axis}-spanned", 1)) for axis in ("rows", "columns")
            )
            if height * width > 1:
                merged_ranges.append(((row - 1, column), (row + height - 2, column + width - 1)))
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                max_column = max(max_column, column)
                _check_extent(sheet, row, max_column)

    if _ODS_CONTENT not in archive.namelist():
        return scans
    parser = expat.ParserCreate()
    parser.StartElementHandler = on_start_element
    with archive.open(_ODS_CONTENT) as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield Progress("Opening the workbook")
            try:
                parser.Parse(chunk)
            except (expat.ExpatError, ValueError) as error:
                raise zipfile.BadZipFile from error
    return scans


def _find_sheet_part(archive: zipfile.ZipFile, name: str) -> str | None:
    parts = set(archive.namelist())
    if not {_WORKBOOK, _RELATIONS} <= parts:
        return None
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    relation_ids = [
        value
        for sheet in sheets
        if sheet.get("name") == name
        for key, value in sheet.items()
        if key.endswith("}id")
    ]
    targets = [
        relation.get("Target", "")
        for relation in ElementTree.fromstring(archive.read(_RELATIONS))
        if relation.get("Id") in relation_ids
    ]
    return next(
        (part for target in targets for part in (target.lstrip("/"), f"xl/{target}") if part in parts), None
    )


def _iter_chunks(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """Yield the XML of `part` in chunks that end at cell boundaries."""
    with archive.open(part) as file:
        remainder = b""
        while chunk := file.read(_CHUNK_BYTES):
            chunk = remainder + chunk
            split_offset = chunk.rfind(b"<c ")
            chunk, remainder = (
                (chunk[:split_offset], chunk[split_offset:]) if split_offset > 0 else (chunk, b"")
            )
            yield chunk
        yield remainder


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))


def _build_formula_error(cell: str, is_empty: bool, options: ReadOptions) -> UserError | None:
    cause = f"The formula in cell {cell} has no saved result."
    request = "Open the workbook in a spreadsheet program, recalculate it and save it."
    if not is_empty:
        return UserError(f"{cause} {request}")
    alternative = ReadAlternative("Treat such cells as missing", replace(options, unreadable_as_missing=True))
    return (
        None
        if options.unreadable_as_missing
        else AmbiguousFormatError(cause, request, "--unreadable-as-missing", alternative)
    )


def scan_xlsx_sheet(path: Path, name: str, options: ReadOptions) -> ProgressGenerator[SheetScan]:
    """Find the uncomputed formulas and hidden rows of sheet `name`. Raise `UserError` if it is too large."""
    scan = SheetScan()
    if not zipfile.is_zipfile(path):
        return scan
    row_count = column_count = 0
    # The first formula cell with no result, with a zero result, and with any other result.
    first_cell_by_result: dict[bytes, bytes] = {}
    with zipfile.ZipFile(path) as archive:
        if (part := _find_sheet_part(archive, name)) is None:
            return scan
        for chunk in _iter_chunks(archive, part):
            yield Progress("Opening the workbook")
            if cells := _NON_EMPTY_CELL.findall(chunk):
                letters, numbers = map(set, zip(*cells, strict=True))
                row_count, column_count = (
                    max(row_count, *map(int, numbers)),
                    max(column_count, *map(_parse_column_number, letters)),
                )
            _check_extent(name, row_count, column_count)
            for number in (
                _HIDDEN_ROW.findall(chunk) if b' hidden="1' in chunk or b' hidden="t' in chunk else ()
            ):
                scan.hidden_rows.append(range(int(number), int(number) + 1))
            for cell, attributes, result in _FORMULA.findall(chunk) if b"<f" in chunk else ():
                is_text = b't="str"' in attributes
                first_cell_by_result.setdefault(
                    result if result in (b"", b"0") and not is_text else b"other", cell
                )
        # Writers that do not evaluate formulas store zeros and request a recalculation on load.
        is_uncomputed = (
            b'fullCalcOnLoad="1"' in archive.read(_WORKBOOK) and b"other" not in first_cell_by_result
        )
    if b"0" in first_cell_by_result and is_uncomputed:
        scan.formula_error = _build_formula_error(first_cell_by_result[b"0"].decode(), False, options)
    elif b"" in first_cell_by_result:
        scan.formula_error = _build_formula_error(first_cell_by_result[b""].decode(), True, options)
    return scan
