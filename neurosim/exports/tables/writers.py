"""Table writers for CSV, xlsx and clipboard TSV, with protection against formula injection."""

import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import IO, Any

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.files import write_atomically
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.formula_escaping import escape_formula
from neurosim.data.table import (
    SECONDS_PER_DAY,
    Column,
    ColumnType,
    Table,
    VerbatimColumn,
    format_exact_number,
)
from neurosim.exports.tables import xlsx_parts
from neurosim.exports.xlsx_limits import (
    MAX_CELL_LENGTH,
    MAX_SHEET_COLUMNS,
    MAX_SHEET_ROWS,
    MIN_SERIAL_DATE,
    to_serial_date,
)

_CHUNK_CELL_COUNT = 200_000
_CANONICAL_NUMBER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,14}|-?(?:0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]")
_XML_ESCAPE_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True, eq=False)
class _ColumnFormatter:
    """Formats a column's cells as `texts[code]`, or as a number between `prefix` and `suffix`."""

    values: Array
    texts: Sequence[str] | None = None
    missing_text: str = ""
    prefix: str = ""
    suffix: str = ""
    arrow_text: Any = None  # The unescaped Arrow strings of a `VerbatimColumn`.
    decimal_mark: str = "."

    def format_cells(self, row_slice: slice) -> list[str]:
        values = self.values[row_slice].tolist()
        if self.texts is not None:
            return [self.texts[code] if code >= 0 else self.missing_text for code in values]
        return [
            f"{self.prefix}{format_exact_number(v).replace('.', self.decimal_mark)}{self.suffix}"
            if v == v
            else self.missing_text
            for v in values
        ]


def _make_label_formatter(
    column: Column, format_label: Callable[[str], str], missing_text: str = ""
) -> _ColumnFormatter:
    if column.column_type is ColumnType.DATE:
        seconds, codes = np.unique(np.nan_to_num(column.values).round(), return_inverse=True)
        timestamps = np.datetime_as_string(
            seconds.astype("datetime64[s]"), "s" if (seconds % SECONDS_PER_DAY).any() else "D"
        )
        labels = tuple(timestamp.replace("T", " ") for timestamp in timestamps.tolist())
        column = Column(column.name, ColumnType.TEXT, np.where(column.missing, -1, codes), labels)
    column, arrow_text = (
        column.as_category(),
        column.source_text if isinstance(column, VerbatimColumn) else None,
    )
    return _ColumnFormatter(
        column.values, [format_label(label) for label in column.labels], missing_text, arrow_text=arrow_text
    )


def _format_rows(
    columns: Sequence[_ColumnFormatter], row_slice: slice, separator: str, terminator: str
) -> str:
    cells = zip(*(column.format_cells(row_slice) for column in columns), strict=True)
    return "".join(separator.join(row) + terminator for row in cells)


def _make_arrow_row_formatter(
    columns: Sequence[_ColumnFormatter], separator: str, terminator: str
) -> Callable[[slice], bytes]:
    """Return a pyarrow equivalent of `_format_rows`.

    It is several times faster, but only large tables amortize the cost of importing pyarrow.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    join = pc.binary_join_element_wise
    texts = [None if c.texts is None else pa.array(c.texts, pa.string()) for c in columns]

    def format_chunk(row_slice: slice) -> bytes:
        formatted_columns = []
        for column, labels in zip(columns, texts, strict=True):
            values = column.values[row_slice]
            if labels is not None:
                cells = labels.take(pa.array(values, mask=values < 0))
                if column.arrow_text is not None:
                    cells = pc.coalesce(cells, column.arrow_text[row_slice].combine_chunks())
            else:
                cells = pa.array(values + 0.0, mask=np.isnan(values)).cast(pa.string())
                if column.decimal_mark != ".":
                    cells = pc.replace_substring(cells, ".", column.decimal_mark)
                cells = join(column.prefix, cells, column.suffix, "") if column.prefix else cells
            formatted_columns.append(cells.fill_null(column.missing_text))
        terminated_lines = join(join(*formatted_columns, separator), terminator, "")
        return terminated_lines.buffers()[2][
            : pc.sum(pc.binary_length(terminated_lines)).as_py()
        ].to_pybytes()

    return format_chunk


def _write_rows(
    file: IO[bytes], columns: Sequence[_ColumnFormatter], separator: str, terminator: str
) -> ProgressGenerator[None]:
    row_count, chunk_row_count = len(columns[0].values), _CHUNK_CELL_COUNT // len(columns) + 1
    is_large = row_count > chunk_row_count or any(column.arrow_text is not None for column in columns)
    format_chunk = _make_arrow_row_formatter(columns, separator, terminator) if is_large else None
    for start in range(0, row_count, chunk_row_count):
        yield Progress("Writing rows", start / row_count)
        row_slice = slice(start, start + chunk_row_count)
        file.write(
            format_chunk(row_slice)
            if format_chunk
            else _format_rows(columns, row_slice, separator, terminator).encode()
        )


def _prepare_delimited_output(
    table: Table, separator: str, decimal_mark: str
) -> tuple[str, list[_ColumnFormatter]]:
    """Return the header line and the column formatters for text delimited by `separator`."""
    # Semicolons and tabs are also quoted: a spreadsheet may split at them, which could start a formula.
    quoting_pattern = re.compile(rf'["\r\n\t;{separator}]')

    def escape_cell(text: str) -> str:
        text = escape_formula(text)
        return '"' + text.replace('"', '""') + '"' if quoting_pattern.search(text) else text

    def format_label(label: str) -> str:
        is_number = _CANONICAL_NUMBER_PATTERN.fullmatch(label)
        return label.replace(".", decimal_mark) if is_number else escape_cell(label)

    missing_text = '""' if len(table.columns) == 1 else ""
    return separator.join(map(escape_cell, table.names)), [
        _ColumnFormatter(c.values, missing_text=missing_text, decimal_mark=decimal_mark)
        if c.column_type is ColumnType.NUMBER and not c.number_format.is_time
        else _make_label_formatter(c, format_label, missing_text)
        for c in table.columns
    ]


def format_tsv(table: Table, decimal_mark: str = ".") -> str:
    header, columns = _prepare_delimited_output(table, "\t", decimal_mark)
    return header + "\n" + _format_rows(columns, slice(None), "\t", "\n")


def _write_csv(table: Table, temporary_path: Path, decimal_mark: str) -> ProgressGenerator[None]:
    # Spreadsheets with a decimal comma split CSV files at semicolons.
    separator = ";" if decimal_mark == "," else ","
    header, columns = _prepare_delimited_output(table, separator, decimal_mark)
    with temporary_path.open("wb") as file:
        # Without the byte-order mark, Excel decodes UTF-8 with the system code page.
        file.write(f"{header}\r\n".encode("utf-8-sig"))
        yield from _write_rows(file, columns, separator, "\r\n")


def _format_inline_string_cell(text: str, style: str = "") -> str:
    if len(text) > MAX_CELL_LENGTH:
        raise UserError(
            f"A workbook cell holds at most {MAX_CELL_LENGTH:,} characters. Export to .csv instead."
        )
    escaped_text = _XML_ESCAPE_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(text, quote=False))
    return f'<c{style} t="inlineStr"><is><t xml:space="preserve">{escaped_text}</t></is></c>'


def _make_xlsx_formatter(column: Column) -> _ColumnFormatter:
    numeric_formatter = _ColumnFormatter(column.values, None, "<c/>", "<c><v>", "</v></c>")
    if column.column_type is ColumnType.NUMBER and not np.isinf(column.values).any():
        if not column.number_format.is_time:
            return numeric_formatter
        if not (column.values < 0).any():  # Excel cannot display a negative time
            prefix = f"<c{xlsx_parts.DURATION_STYLE}><v>"
            return replace(numeric_formatter, values=column.values / SECONDS_PER_DAY, prefix=prefix)
    if column.column_type is ColumnType.DATE:
        serial_dates = to_serial_date(column.values)
        style = (
            xlsx_parts.TIME_STYLE if (column.values % SECONDS_PER_DAY > 0).any() else xlsx_parts.DATE_STYLE
        )
        if not (serial_dates < MIN_SERIAL_DATE).any():
            return replace(numeric_formatter, values=serial_dates, prefix=f"<c{style}><v>")

    def format_label(label: str) -> str:
        if label in ("TRUE", "FALSE"):
            return f'<c t="b"><v>{int(label == "TRUE")}</v></c>'
        return (
            f"<c><v>{label}</v></c>"
            if _CANONICAL_NUMBER_PATTERN.fullmatch(label)
            else _format_inline_string_cell(label)
        )

    return _make_label_formatter(column, format_label, numeric_formatter.missing_text)


def _iter_column_widths(table: Table) -> Iterator[int]:
    for column in table.columns:
        max_length = max(
            len(text) for text in (column.name, *map(column.format_cell, range(min(50, table.row_count))))
        )
        yield min(60, max(19 if column.column_type is ColumnType.DATE else 8, max_length) + 2)


def _write_xlsx(table: Table, temporary_path: Path, _decimal_mark: str) -> ProgressGenerator[None]:
    """Stream the sheet XML directly, because xlsx libraries take minutes for a million rows."""
    if table.row_count >= MAX_SHEET_ROWS or len(table.columns) > MAX_SHEET_COLUMNS:
        raise UserError(
            f"A workbook holds at most {MAX_SHEET_ROWS - 1:,} rows and {MAX_SHEET_COLUMNS:,} columns. "
            "Export to .csv instead."
        )
    columns = [_make_xlsx_formatter(column) for column in table.columns]
    row_numbers = _ColumnFormatter(np.arange(2.0, table.row_count + 2), prefix='<row r="', suffix='">')
    header = "".join(_format_inline_string_cell(name, xlsx_parts.HEADER_STYLE) for name in table.names)
    needs_zip64 = table.row_count * len(columns) > 10_000_000
    with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in xlsx_parts.STATIC_PARTS.items():
            archive.writestr(name, content)
        with archive.open(xlsx_parts.SHEET_PATH, "w", force_zip64=needs_zip64) as sheet:
            sheet.write(
                f"{xlsx_parts.build_sheet_prolog(_iter_column_widths(table))}<row "
                f'r="1">{header}</row>'.encode()
            )
            yield from _write_rows(sheet, [row_numbers, *columns], "", "</row>")
            sheet.write(xlsx_parts.SHEET_EPILOG.encode())


_WRITERS = {".csv": ("CSV", _write_csv), ".xlsx": ("Excel workbook", _write_xlsx)}
TABLE_FORMATS = {suffix: label for suffix, (label, _) in _WRITERS.items()}


def check_table_path(path: Path) -> None:
    """Raise `UserError` if the suffix of `path` is unsupported. Call it early to fail fast."""
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"Cannot write a table to {path.name}. End the name with {' or '.join(_WRITERS)}.")


def write_table(table: Table, path: Path, decimal_mark: str = ".") -> ProgressGenerator[None]:
    """Write `table` atomically to `path`, in the format selected by the suffix of `path`."""
    check_table_path(path)
    _, write = _WRITERS[path.suffix.lower()]
    with write_atomically(path) as temporary_path:
        yield from write(table, temporary_path, decimal_mark)
