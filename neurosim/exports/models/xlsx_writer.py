"""Writes the cells and styles of an exported model's workbook."""

import re
from math import isfinite
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.exports.models.xlsx_layout import Formula, Sheet
from neurosim.exports.xlsx_limits import (
    MAX_CELL_LENGTH,
    MAX_SHEET_COLUMNS,
)
from neurosim.plots.palette import LIGHT

_CELLS_PER_PROGRESS_UPDATE = 5_000
OTHER_FORMAT_HINT = "Export it in another format"

_BODY_STYLE = {"font_color": LIGHT.text, "valign": "vcenter", "indent": 1}
_BORDERED_STYLE = _BODY_STYLE | {"bottom": 1, "bottom_color": LIGHT.border, "text_wrap": True}
_PANEL_STYLE = _BODY_STYLE | {"bg_color": LIGHT.accent_soft, "align": "left"}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"font_size": 20, "bold": True, "font_color": LIGHT.text, "valign": "vcenter"},
    "remark": {"font_color": LIGHT.muted, "valign": "top", "text_wrap": True},
    "heading": _BODY_STYLE | {"bold": True, "font_color": "#ffffff", "bg_color": LIGHT.text},
    "name": _BORDERED_STYLE,
    "hint": _BORDERED_STYLE | {"font_color": LIGHT.muted},
    "computed": _BORDERED_STYLE | {"align": "left"},
    "note": _BORDERED_STYLE | {"font_color": LIGHT.warning},
    "given": _BODY_STYLE | {"bg_color": "#fffbe6", "border": 1, "border_color": "#c9cfd9", "align": "left"},
    "panel": _PANEL_STYLE | {"text_wrap": True},
    "answer": _PANEL_STYLE | {"font_size": 18, "bold": True, "font_color": LIGHT.accent},
    "alert": _PANEL_STYLE | {"bold": True, "font_color": LIGHT.warning},
    "plain": {},
}


class WorkbookWriter:
    """Wraps XlsxWriter in constant-memory mode, which requires writing each sheet in row order."""

    def __init__(self, path: Path, temporary_directory: str) -> None:
        self.workbook = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": temporary_directory})
        self._styles: dict[tuple[str, str], Any] = {}

    def close(self) -> None:
        try:
            self.workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None

    def get_style(self, name: str, number_format: str = "General") -> Any:
        if (name, number_format) not in self._styles:
            properties = _STYLES[name] | {"num_format": number_format}
            self._styles[name, number_format] = self.workbook.add_format(properties)
        return self._styles[name, number_format]

    def write_cell(
        self, sheet: Any, row: int, column: int, content: Formula | str | float, style: Any
    ) -> None:
        if isinstance(content, Formula):
            value = content.value
            if isinstance(value, str):
                value = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", value)
            else:
                value = float(value) if isfinite(value) else "#N/A"
            text = f"{{={content.text}}}" if content.is_array else f"={content.text}"
            sheet.write_formula(row, column, text, style, value)
        elif not isinstance(content, str):
            sheet.write_number(row, column, content, style)
        elif len(content) > MAX_CELL_LENGTH:
            raise UserError(
                f"A workbook cell holds at most {MAX_CELL_LENGTH:,} characters. {OTHER_FORMAT_HINT}."
            )
        elif content.startswith("<r>"):
            # XlsxWriter would copy a string with this prefix into the file as unescaped XML.
            sheet.write_rich_string(row, column, *content.partition("r"), style)
        elif content:
            sheet.write_string(row, column, content, style)
        else:
            sheet.write_blank(row, column, None, style)

    def write_sheet(self, content: Sheet, first_width: int) -> ProgressGenerator[None]:
        sheet, cell_count = self.workbook.add_worksheet(content.name), 0
        sheet.set_column(0, 0, first_width)
        sheet.set_column(1, MAX_SHEET_COLUMNS - 1, 14)
        sheet.freeze_panes(0, 1)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576", "formula_differs": "A1:XFD1048576"})
        for index, row in enumerate(content.rows):
            style = self.get_style("heading" if row.is_heading else "plain")
            for column, cell in enumerate(row.cells):
                self.write_cell(sheet, index, column, cell, style)
            if (cell_count := cell_count + len(row.cells)) > _CELLS_PER_PROGRESS_UPDATE:
                cell_count = 0
                yield Progress("Writing the workbook", index / len(content.rows))
