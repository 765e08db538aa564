"""Renders a computation graph as an Excel workbook with live formulas and no macros."""

from math import ceil, floor, isfinite, log10
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter.utility import xl_rowcol_to_cell

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.table import SECONDS_PER_DAY
from neurosim.exports.models import fields
from neurosim.exports.models.graph import (
    CategoricalField,
    ComputationGraph,
    GraphOutput,
    InputField,
    NumericField,
)
from neurosim.exports.models.xlsx_batch import BatchRow, CellKey
from neurosim.exports.models.xlsx_batch_sheet import write_batch_sheet
from neurosim.exports.models.xlsx_layout import PREDICT_SHEET_NAME, Formula, Sheet, WorkbookLayout
from neurosim.exports.models.xlsx_writer import OTHER_FORMAT_HINT, WorkbookWriter
from neurosim.exports.xlsx_limits import (
    MAX_SHEET_ROWS,
    MIN_SERIAL_DATE,
    to_serial_date,
)

_NAME_COLUMN, _VALUE_COLUMN, _HINT_COLUMN, _WARNING_COLUMN = 1, 2, 3, 4
_COLUMN_WIDTHS = {0: 2, _NAME_COLUMN: 32, _VALUE_COLUMN: 24, _HINT_COLUMN: 34, _WARNING_COLUMN: 52}
_FIRST_OUTPUT_ROW = 3
_DURATION_FORMAT = "[h]:mm:ss"
_INVALID_INPUT_TEXT = "Check the inputs"


def write_file(graph: ComputationGraph, temporary_path: Path) -> ProgressGenerator[tuple[str, ...]]:
    _check_dates(graph)
    first_input_row = _FIRST_OUTPUT_ROW + len(graph.outputs) + 2
    all_fields = (*graph.ranked_fields, *graph.computed_fields)
    input_rows = {field: first_input_row + index for index, field in enumerate(all_fields)}
    layout = WorkbookLayout(
        graph,
        {f: Sheet(PREDICT_SHEET_NAME).format_cell_ref(row, _VALUE_COLUMN) for f, row in input_rows.items()},
    )
    for node in graph.nodes:
        yield Progress("Writing the formulas", 0.0)
        layout.add_node(node)
        if max(len(layout.weights.rows), len(layout.calculation.rows)) > MAX_SHEET_ROWS:
            raise UserError(f"This network needs more rows than a sheet has. {OTHER_FORMAT_HINT}.")
    with TemporaryDirectory() as temporary_directory:
        writer = WorkbookWriter(temporary_path, temporary_directory)
        try:
            predict_sheet = _PredictSheetWriter(writer, graph, layout, input_rows)
            predict_sheet.write_sheet()
            notes = yield from scale_progress(predict_sheet.write_batch_sheet(), 0.0, 0.5)
            yield from scale_progress(writer.write_sheet(layout.calculation, 44), 0.5, 0.6)
            yield from scale_progress(writer.write_sheet(layout.weights, 34), 0.6, 0.95)
            yield from scale_progress(writer.write_sheet(layout.lists, 34), 0.95, 1.0)
        finally:
            writer.close()
    return notes


def _check_dates(graph: ComputationGraph) -> None:
    for field in graph.fields:
        if (
            isinstance(field, NumericField)
            and field.is_date
            and to_serial_date(field.training_range[0]) < MIN_SERIAL_DATE
        ):
            raise UserError(
                f'"{field.name}" has dates before March 1900, which Excel cannot hold. {OTHER_FORMAT_HINT}.'
            )


class _PredictSheetWriter:
    """Writes the first sheet: predictions in a frozen pane above the input cells."""

    def __init__(
        self,
        writer: WorkbookWriter,
        graph: ComputationGraph,
        layout: WorkbookLayout,
        input_rows: dict[InputField, int],
    ) -> None:
        self._writer, self._graph, self._layout, self._input_rows = writer, graph, layout, input_rows
        self._sheet = writer.workbook.add_worksheet(PREDICT_SHEET_NAME)
        # What was written to each (row, column), from which the Batch sheet is derived.
        self._formulas: dict[tuple[int, int], Formula] = {}
        self._number_formats: dict[tuple[int, int], str] = {}

    def write_sheet(self) -> None:
        sheet, graph = self._sheet, self._graph
        first_row, last_row = min(self._input_rows.values()), max(self._input_rows.values())
        self._writer.workbook.set_properties({"title": " ".join(graph.title.split())[:250]})
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        for column, width in _COLUMN_WIDTHS.items():
            sheet.set_column(column, column, width)
        if len(graph.outputs) <= 6:
            sheet.freeze_panes(first_row, 0)
        sheet.set_selection(first_row, _VALUE_COLUMN, first_row, _VALUE_COLUMN)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.set_row(0, 38)
        self._write_cell(0, _NAME_COLUMN, graph.title, "title")
        self._write_note(1, "Type over the typical values in the yellow cells; the answer follows at once.")
        sheet.set_row(2, 6)
        notes = Sheet(PREDICT_SHEET_NAME).format_column_range(
            first_row, _WARNING_COLUMN, last_row - first_row + 1
        )
        alert = Formula(f'IF(SUMPRODUCT(--(LEN({notes})>0))>0,"See the warnings below.","")', "")
        for row, output in enumerate(graph.outputs, _FIRST_OUTPUT_ROW):
            self._write_output_row(row, output, alert if row == _FIRST_OUTPUT_ROW else "")
        sheet.set_row(first_row - 1, 22)
        for column, title in enumerate(("Input", "Value", "Seen in training", "Warning"), _NAME_COLUMN):
            self._write_cell(first_row - 1, column, title, "heading")
        for field, row in self._input_rows.items():
            self._write_input_row(row, field)
        for row, sentence in enumerate(graph.description, last_row + 2):
            self._write_note(row, sentence)

    def write_batch_sheet(self) -> ProgressGenerator[tuple[str, ...]]:
        """Write the sheet that repeats this one for many rows. Call it after `write_sheet`."""
        graph, formulas = self._graph, self._formulas
        input_rows = [self._input_rows[field] for field in graph.fields]
        output_rows = range(_FIRST_OUTPUT_ROW, _FIRST_OUTPUT_ROW + len(graph.outputs))
        computed_rows = [self._input_rows[field] for field in graph.computed_fields]
        batch_row = BatchRow(
            graph,
            self._layout,
            [_get_cell_key(row, _VALUE_COLUMN) for row in input_rows],
            {_get_cell_key(row, _VALUE_COLUMN): formulas[row, _VALUE_COLUMN] for row in computed_rows},
            [formulas[row, _VALUE_COLUMN] for row in output_rows],
            [
                (_get_cell_key(row, _NAME_COLUMN), formulas[row, _WARNING_COLUMN])
                for row in self._input_rows.values()
            ],
        )
        number_formats = [self._number_formats[row, _VALUE_COLUMN] for row in (*input_rows, *output_rows)]
        return write_batch_sheet(self._writer, graph, batch_row, number_formats)

    def _write_cell(
        self,
        row: int,
        column: int,
        content: Formula | str | float,
        style: str,
        number_format: str = "General",
    ) -> None:
        self._writer.write_cell(
            self._sheet, row, column, content, self._writer.get_style(style, number_format)
        )
        self._number_formats[row, column] = number_format
        if isinstance(content, Formula):
            self._formulas[row, column] = content

    def _write_note(self, row: int, text: str) -> None:
        self._sheet.set_row(row, 2 + 15 * ceil(len(text) / 140))
        self._sheet.merge_range(row, _NAME_COLUMN, row, _WARNING_COLUMN, "", self._writer.get_style("remark"))
        self._write_cell(row, _NAME_COLUMN, text, "remark")

    def _fit_row_height(self, row: int, min_height: int, texts: dict[int, str]) -> None:
        line_count = max(ceil(len(text) / (_COLUMN_WIDTHS[column] - 2)) for column, text in texts.items())
        self._sheet.set_row(row, min(400, max(min_height, 6 + 15 * line_count)))

    def _write_output_row(self, row: int, output: GraphOutput, alert: Formula | str) -> None:
        cell, node_values = self._layout.format_value_ref(output.value), self._layout.node_values
        cell += self._layout.validity_term
        value: float | str = float(node_values[output.value.node][0, output.value.index])
        if output.labels:
            cell = f"INDEX({self._layout.ensure_list_range(output.caption, output.labels)},{cell}+1)"
            value, number_format = output.labels[int(value)], "General"
        elif output.is_time:
            cell, value, number_format = (
                f"({cell})/{SECONDS_PER_DAY}",
                float(value) / SECONDS_PER_DAY,
                _DURATION_FORMAT,
            )
        else:
            number_format = (
                "0%"
                if output.is_fraction
                else _choose_number_format(float(abs(node_values[output.value.node]).max()))
            )
        self._fit_row_height(row, 36 if output.target else 21, {_NAME_COLUMN: output.caption})
        self._write_cell(row, _NAME_COLUMN, output.caption, "panel")
        style = ("answer" if output.target else "panel", number_format)
        self._sheet.merge_range(row, _VALUE_COLUMN, row, _HINT_COLUMN, "", self._writer.get_style(*style))
        error_text = _INVALID_INPUT_TEXT if output.target else ""
        self._write_cell(row, _VALUE_COLUMN, Formula(f'IFERROR({cell},"{error_text}")', value), *style)
        self._write_cell(row, _WARNING_COLUMN, alert, "alert")

    def _write_input_row(self, row: int, field: InputField) -> None:
        hint, input_cell = fields.format_training_domain(field), xl_rowcol_to_cell(row, _VALUE_COLUMN)
        self._fit_row_height(row, 21, {_NAME_COLUMN: field.name, _HINT_COLUMN: hint})
        computed_cell, preparation = self._layout.computed_cells.get(field), self._graph.preparation
        is_source_only = preparation is not None and field in preparation.source_only_fields
        self._write_cell(row, _NAME_COLUMN, field.name + " (computed)" * bool(computed_cell), "name")
        if isinstance(field, CategoricalField):
            # Text format, so that a label such as 1-5 or =1+1 is not converted to a date or a formula.
            default_value: str | float = field.default_value
            number_format = "General" if computed_cell else "@"
            choices = self._layout.ensure_list_range(field.name, field.labels)
            rule: dict[str, Any] = {"validate": "list", "source": f"={choices}", "show_error": False}
            warning = f'IF({self._layout.unknown_indicators[field]},"This {fields.UNKNOWN_LABEL_WARNING}","")'
            warning = '""' if is_source_only else warning
        else:
            low, high = map(to_serial_date, field.accepted_range) if field.is_date else field.accepted_range
            has_time = any(
                seconds % SECONDS_PER_DAY for seconds in (field.default_value, *field.training_range)
            )
            number_format = ("yyyy-mm-dd" + " hh:mm:ss" * has_time) if field.is_date else "General"
            default_value = to_serial_date(field.default_value) if field.is_date else field.default_value
            validation_message = f"Type a {'date' if field.is_date else 'number'}, or leave the cell empty."
            if field.number_format.is_time:
                low, high, default_value = (
                    seconds / SECONDS_PER_DAY for seconds in (low, high, field.default_value)
                )
                number_format, validation_message = _DURATION_FORMAT, "Type a time, or leave the cell empty."
            rule = {
                "validate": "decimal",
                "criteria": ">",
                "value": -1e307,
                "error_message": validation_message,
            }
            range_warning = (
                f'IF(OR({input_cell}<{low!r},{input_cell}>{high!r}),"This {fields.OUT_OF_RANGE_WARNING}","")'
            )
            range_warning = '""' if is_source_only else range_warning
            warning = f'IF(ISNUMBER({input_cell}),{range_warning},"{validation_message}")'
        if computed_cell:
            is_missing = not isinstance(default_value, str) and not isfinite(default_value)
            formula = Formula(f'IFERROR({computed_cell.reference},"")', "" if is_missing else default_value)
            self._write_cell(row, _VALUE_COLUMN, formula, "computed", number_format)
        else:
            self._write_cell(row, _VALUE_COLUMN, default_value, "given", number_format)
            self._sheet.data_validation(row, _VALUE_COLUMN, row, _VALUE_COLUMN, rule)
        self._write_cell(row, _HINT_COLUMN, hint, "hint")
        missing_warning = "" if is_source_only else f"This {fields.get_missing_warning(field)}"
        note = f'IF({self._layout.missing_indicators[field]}=1,"{missing_warning}",{warning})'
        self._write_cell(row, _WARNING_COLUMN, Formula(note, ""), "note")


def _get_cell_key(row: int, column: int) -> CellKey:
    return PREDICT_SHEET_NAME, row, column


def _choose_number_format(magnitude: float) -> str:
    """Return a number format with about four significant digits for values of `magnitude`."""
    decimals = 3 - floor(log10(magnitude)) if 0 < magnitude < 1e12 else 99
    return "General" if decimals > 8 else "#,##0" + f".{'0' * decimals}" * (decimals > 0)
