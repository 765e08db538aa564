"""The formulas of one row of the Batch sheet, derived from those of the Predict and Calculation sheets.

Each of their cells becomes a column, except for the hidden layers, which become nested matrix products.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name, xl_range_abs

from neurosim.exports.models.expressions import render_expression
from neurosim.exports.models.graph import ComputationGraph, DenseNode, ElementwiseNode, Node, SoftmaxNode
from neurosim.exports.models.xlsx_layout import (
    PREDICT_SHEET_NAME,
    SPREADSHEET_TEMPLATES,
    Formula,
    WorkbookLayout,
)

# Stands for the row number in a formula. Formulas never contain user text, so it cannot occur otherwise.
ROW_PLACEHOLDER = "\0"
_CELL_PATTERN = r"\$?[A-Z]{1,3}\$?\d+"
_REFERENCE_PATTERN = re.compile(rf"(?<![\w.$])(?:(\w+)!)?({_CELL_PATTERN})(?::({_CELL_PATTERN}))?(?![\w(])")
# MIN and MAX would reduce an array to one number.
_ARRAY_TEMPLATES = SPREADSHEET_TEMPLATES | {
    np.minimum: "((({0})+({1})-ABS(({0})-({1})))/2)",
    np.maximum: "((({0})+({1})+ABS(({0})-({1})))/2)",
}
# An activation may repeat its argument, so nesting grows exponentially. A longer one gets its own cells.
_MAX_NESTED_LENGTH, _MAX_NESTED_LAYER_COUNT = 700, 6

# (sheet name, row, column)
CellKey = tuple[str, int, int]


@dataclass(frozen=True)
class RowFormula:
    column: int
    text: str
    # The number of columns that an array formula fills, or 0 for a plain formula.
    array_width: int = 0


class BatchRow:
    """Columns: the inputs, the outputs, the warnings, and from `first_hidden_column` the calculation."""

    def __init__(
        self,
        graph: ComputationGraph,
        layout: WorkbookLayout,
        input_cells: Sequence[CellKey],
        computed_cells: Mapping[CellKey, Formula],
        outputs: Sequence[Formula],
        warnings: Sequence[tuple[CellKey, Formula]],
    ) -> None:
        """The arguments describe the Predict sheet. Each of `warnings` has the cell of its input's name."""
        self._layout, self.formulas = layout, list[RowFormula]()
        self.first_hidden_column = len(input_cells) + len(outputs) + 1
        self.column_count = self.first_hidden_column + 1
        # Empty rows compute nothing.
        self._is_filled = _format_range(self.first_hidden_column)
        self.formulas.append(
            RowFormula(self.first_hidden_column, f"COUNTA({_format_range(0, len(input_cells))})>0")
        )
        dense_indices = [index for index, node in enumerate(graph.nodes) if isinstance(node, DenseNode)]
        network = graph.nodes[dense_indices[0] : dense_indices[-1] + 1]
        hidden_rows = {row for node in network[:-1] for row in layout.get_node_rows(node)}
        output_rows, sheet_name = layout.get_node_rows(network[-1]), layout.calculation.name
        # In column-major order, so that the values of one member of a node are adjacent.
        cells = dict(
            sorted(
                (
                    ((sheet_name, index, column), cell)
                    for index, row in enumerate(layout.calculation.rows)
                    for column, cell in enumerate(row.cells)
                    if isinstance(cell, Formula) and index not in hidden_rows
                ),
                key=lambda item: item[0][::-1],
            )
        ) | dict(computed_cells)
        self._columns = {key: column for column, key in enumerate(input_cells)}
        self._columns |= {key: self._allocate_columns(1) for key in cells}
        for (name, row, column), formula in cells.items():
            target_column = self._columns[name, row, column]
            if name != sheet_name or row not in output_rows:
                self._add_formula(
                    target_column, self._translate_formula(formula.text, name), formula.is_array
                )
            elif row == output_rows[0]:
                self._add_formula(target_column, self._render_network(network, column - 1), len(output_rows))
        for column, formula in enumerate(outputs, len(input_cells)):
            self._add_formula(column, self._translate_formula(formula.text, PREDICT_SHEET_NAME))
        self._add_formula(self.first_hidden_column - 1, f"TRIM({self._add_warnings(warnings)})")
        self.formulas.sort(key=lambda formula: formula.column)

    def _allocate_columns(self, count: int) -> int:
        self.column_count += count
        return self.column_count - count

    def _add_formula(self, column: int, text: str, array_width: int = 0) -> None:
        self.formulas.append(RowFormula(column, f'IF({self._is_filled},{text},"")', int(array_width)))

    def _append_cells(self, text: str, array_width: int = 0) -> str:
        """Put the formula `text` in new hidden columns, and return their reference."""
        width = max(array_width, 1)
        column = self._allocate_columns(width)
        self._add_formula(column, text, array_width)
        return _format_range(column, width)

    def _translate_formula(self, text: str, sheet_name: str) -> str:
        """Point the references in `text`, a formula on `sheet_name`, to this row. Constants stay shared."""

        def translate_reference(match: re.Match[str]) -> str:
            name = match[1] or sheet_name
            if name not in (PREDICT_SHEET_NAME, self._layout.calculation.name):
                return match[0]
            (top, left), (bottom, right) = map(xl_cell_to_rowcol, (match[2], match[3] or match[2]))
            columns = [
                self._columns[name, row, column]
                for column in range(left, right + 1)
                for row in range(top, bottom + 1)
            ]
            if columns[-1] - columns[0] < len(columns):
                return _format_range(columns[0], len(columns))
            # Only AVERAGE reads a range across members, and it accepts a list.
            return ",".join(map(_format_range, columns))

        return _REFERENCE_PATTERN.sub(translate_reference, text)

    def _render_network(self, network: Sequence[Node], member: int) -> str:
        """Return an array formula for the last of `network`, which starts and ends with a `DenseNode`."""
        layout, nested_count = self._layout, 0
        assert isinstance(network[0], DenseNode)
        text = self._translate_formula(layout.format_node_range(network[0].source), layout.calculation.name)
        for node in network:
            unit_count = len(node.value_names)
            if isinstance(node, DenseNode):
                row, name = layout.bias_rows[node, member], layout.weights.name
                weights = xl_range_abs(row + 1, 1, row + len(node.source.value_names), unit_count)
                text = f"(MMULT({text},{name}!{weights})+{name}!{xl_range_abs(row, 1, row, unit_count)})"
                nested_count += 1
            elif isinstance(node, SoftmaxNode):
                logits = self._append_cells(text, unit_count)
                text = f"(EXP({logits}-MAX({logits}))/SUM(EXP({logits}-MAX({logits}))))"
            else:
                assert isinstance(node, ElementwiseNode)
                text = render_expression(node.expression, _ARRAY_TEMPLATES, lambda _, text=text: text)  # type: ignore[misc]
            is_too_long = len(text) > _MAX_NESTED_LENGTH or nested_count >= _MAX_NESTED_LAYER_COUNT
            if is_too_long and node not in network[-2:]:
                text, nested_count = self._append_cells(text, unit_count), 0
        return text

    def _add_warnings(self, warnings: Sequence[tuple[CellKey, Formula]]) -> str:
        """Return a reference to the inputs' `warnings`, joined one cell at a time to keep formulas short."""
        joined = '""'
        for (name, row, column), formula in warnings:
            warning = self._append_cells(self._translate_formula(formula.text, name))
            input_name = f"{name}!{xl_range_abs(row, column, row, column)}"
            joined = self._append_cells(f'{joined}&IF({warning}="","",{input_name}&": "&{warning}&" ")')
        return joined


def _format_range(column: int, width: int = 1) -> str:
    first, last = (f"${xl_col_to_name(index)}{ROW_PLACEHOLDER}" for index in (column, column + width - 1))
    return first if width == 1 else f"{first}:{last}"
