"""Writes the Batch sheet, on which each row of inputs gets its own predictions."""

from collections.abc import Sequence

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.exports.models.graph import ComputationGraph
from neurosim.exports.models.xlsx_batch import ROW_PLACEHOLDER, BatchRow
from neurosim.exports.models.xlsx_writer import WorkbookWriter
from neurosim.exports.xlsx_limits import MAX_SHEET_COLUMNS

_HEADER_ROW = 2
# The sheet has the most rows that fit in the budget, and otherwise the fewest.
_ROW_COUNTS, _CELL_BUDGET = (10, 20, 50, 100, 200, 500, 1000), 100_000
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH, _WARNINGS_WIDTH = 14, 32, 70


def write_batch_sheet(
    writer: WorkbookWriter, graph: ComputationGraph, batch_row: BatchRow, number_formats: Sequence[str]
) -> ProgressGenerator[tuple[str, ...]]:
    """Write the sheet, and return notes for the user. `number_formats` covers the inputs and the outputs."""
    if batch_row.column_count > MAX_SHEET_COLUMNS:
        return (
            "The workbook has no Batch sheet: one row of this network needs more columns than a sheet has.",
        )
    row_count = max(
        (x for x in _ROW_COUNTS if x * batch_row.column_count <= _CELL_BUDGET), default=_ROW_COUNTS[0]
    )
    sheet, input_count = writer.workbook.add_worksheet("Batch"), len(graph.fields)
    titles = [*(field.name for field in graph.fields), *(output.name for output in graph.outputs)]
    for column, title in enumerate(titles):
        sheet.set_column(column, column, min(max(len(title) + 4, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH))
    sheet.set_column(len(titles), len(titles), _WARNINGS_WIDTH)
    sheet.set_column(batch_row.first_hidden_column, batch_row.column_count - 1, None, None, {"hidden": True})
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.set_selection(_HEADER_ROW + 1, 0, _HEADER_ROW + 1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    instructions = (
        f"Paste up to {row_count:,} rows into the yellow cells, with the columns in this order.",
        "For more rows, first select the whole last yellow row by its number, copy it, and paste it below.",
    )
    for row, text in enumerate(instructions):
        writer.write_cell(sheet, row, 0, text, writer.get_style("plain"))
    for column, title in enumerate([*titles, "warnings"]):
        writer.write_cell(sheet, _HEADER_ROW, column, title, writer.get_style("heading"))
    styles = {
        column: writer.get_style("given" if column < input_count else "computed", number_format)
        for column, number_format in enumerate(number_formats)
    }
    for index in range(row_count):
        if index % 10 == 0:
            yield Progress("Writing the Batch sheet", index / row_count)
        row = _HEADER_ROW + 1 + index
        for column in range(input_count):
            sheet.write_blank(row, column, None, styles[column])
        for formula in batch_row.formulas:
            text, column = formula.text.replace(ROW_PLACEHOLDER, str(row + 1)), formula.column
            # The cached value is that of an empty row.
            if formula.array_width:
                sheet.write_array_formula(
                    row, column, row, column + formula.array_width - 1, f"{{={text}}}", None, ""
                )
            else:
                sheet.write_formula(row, column, f"={text}", styles.get(column), "")
    return ()
