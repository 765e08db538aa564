"""Lays out a computation graph in workbook cells. Formulas cache their default-row values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from neurosim.data.reading.dates import DAYS_BEFORE_1970
from neurosim.data.table import SECONDS_PER_DAY
from neurosim.exports.models import graph as primitive
from neurosim.exports.models.expressions import OPERATIONS, Expression, render_expression
from neurosim.exports.models.graph import ComputationGraph, InputField, Node
from neurosim.exports.models.preparation.xlsx_cells import Cell, write_preparation_cells

PREDICT_SHEET_NAME = "Predict"
SPREADSHEET_TEMPLATES = {function: operation.spreadsheet for function, operation in OPERATIONS.items()}


@dataclass(frozen=True)
class Formula:
    """The only cell type written as a formula. User text is never inlined, only referenced by cell."""

    text: str
    value: float | str
    is_array: bool = False


@dataclass(frozen=True)
class Row:
    cells: Sequence[Any]
    is_heading: bool = False


@dataclass
class Sheet:
    name: str
    rows: list[Row] = field(default_factory=list)

    def add_heading(self, *cells: str) -> None:
        self.rows += [Row(())] * bool(self.rows) + [Row(cells, is_heading=True)]

    def add_rows(self, rows: Iterable[Sequence[Any]]) -> int:
        """Append `rows` and return the index of the first."""
        first_row = len(self.rows)
        self.rows += map(Row, rows)
        return first_row

    def format_cell_ref(self, row: int, column: int) -> str:
        return f"{self.name}!{xl_rowcol_to_cell(row, column, True, True)}"

    def format_column_range(self, row: int, column: int, row_count: int) -> str:
        return f"{self.name}!{xl_range_abs(row, column, row + row_count - 1, column)}"


def _build_normalize_formula(text: str) -> str:
    return f'LOWER(TRIM(SUBSTITUTE({text},_xlfn.UNICHAR(160)," ")))'


def _build_match_formula(keys: str, text: str) -> str:
    # MATCH alone would treat * and ? in a label as wildcards.
    return f"MATCH(1,--EXACT({keys},{text}),0)"


class WorkbookLayout:
    """Lays out each node on the Calculation sheet: one row per value, one column per member."""

    def __init__(self, graph: ComputationGraph, input_cells: Mapping[InputField, str]) -> None:
        """`input_cells` maps each field to the cell in which the user enters it."""
        self.calculation, self.weights, self.lists = Sheet("Calculation"), Sheet("Weights"), Sheet("Lists")
        self.node_values = graph.evaluate_default_row()
        # Cell expressions that equal 1 if a field is missing, or holds a label unseen in training.
        self.missing_indicators: dict[InputField, str] = {}
        self.unknown_indicators: dict[InputField, str] = {}
        self.computed_cells: dict[InputField, Cell] = {}
        # Added to each output: an error if a formula's source is text instead of a number, and otherwise 0.
        self.validity_term = ""
        # The row of the Weights sheet with the biases of each (dense node, member). Its weights follow.
        self.bias_rows: dict[tuple[Node, int], int] = {}
        self._input_cells = input_cells
        self._first_rows: dict[Node, int] = {}
        self._list_ranges: dict[tuple[str, ...], str] = {}
        self._current_title = ""

    def ensure_list_range(self, title: str, texts: tuple[str, ...]) -> str:
        """Return the range of the Lists sheet that holds `texts`, adding it on first use."""
        if texts not in self._list_ranges:
            self.lists.add_heading(title)
            first_row = self.lists.add_rows([text] for text in texts or ("",))
            self._list_ranges[texts] = self.lists.format_column_range(first_row, 0, max(1, len(texts)))
        return self._list_ranges[texts]

    def format_value_ref(self, value: primitive.ValueRef) -> str:
        return self.calculation.format_cell_ref(self._first_rows[value.node] + value.index, 1)

    def add_cell(self, name: str, formula: str, value: Any, is_array: bool = False) -> Cell:
        """Append a row with `formula` to the Calculation sheet. `value` is its result for the default row."""
        row = self.calculation.add_rows([[name, Formula(formula, value, is_array)]])
        return Cell(self.calculation.format_cell_ref(row, 1), value)

    def build_lookup_formula(self, keys: str, text: str, fallback: str) -> str:
        """Return an array formula for the position of `text` in range `keys`: exact, or else normalized."""
        normalized_match = _build_match_formula(
            _build_normalize_formula(keys), _build_normalize_formula(text)
        )
        return f"IFERROR({_build_match_formula(keys, text)},IFERROR({normalized_match},{fallback}))"

    def add_node(self, node: Node) -> None:
        values = self.node_values[node]
        if node.title != self._current_title or isinstance(node, primitive.UnaryNode):
            members = [f"Network {index + 1}" for index in range(len(values))]
            self.calculation.add_heading(node.title, *(members if len(members) > 1 else ["Value"]))
        self._current_title = node.title
        texts = self._render_node(node)
        self._first_rows[node] = self.calculation.add_rows(
            [name, *map(Formula, row, column, strict=True)]
            for name, row, column in zip(node.value_names, texts, values.T.tolist(), strict=True)
        )

    def get_node_rows(self, node: Node) -> range:
        return range(self._first_rows[node], self._first_rows[node] + len(node.value_names))

    def _format_node_cell(self, node: Node, index: int, member: int = 0) -> str:
        return xl_rowcol_to_cell(self._first_rows[node] + index, 1 + member)

    def format_node_range(self, node: Node, member: int = 0) -> str:
        member %= len(self.node_values[node])
        last_cell = self._format_node_cell(node, len(node.value_names) - 1, member)
        return f"{self._format_node_cell(node, 0, member)}:{last_cell}"

    def _add_intermediate_row(self, name: str, *formulas: Formula) -> str:
        """Append a row of intermediate `formulas` and return a reference to its first value cell."""
        return xl_rowcol_to_cell(self.calculation.add_rows([[name, *formulas]]), 1)

    def _render_formula(self, expression: Expression, variable: str = "") -> str:
        return render_expression(
            expression,
            SPREADSHEET_TEMPLATES,
            lambda value: variable or self._format_node_cell(value.node, value.index),
        )

    def _render_node(self, node: Node) -> list[list[str]]:
        """Return the formulas of `node`, indexed by [value][member]."""
        value_indices, members = range(len(node.value_names)), range(len(self.node_values[node]))
        match node:
            case primitive.NumericInputNode():
                return self._render_numeric_input(node)
            case primitive.CategoricalInputNode():
                return self._render_categorical_input(node)
            case primitive.PreparationNode():
                self._render_preparation(node)
                return []
            case primitive.ExpressionNode():
                return [[self._render_formula(expression)] for expression in node.expressions]
            case primitive.DenseNode():
                return [
                    list(row) for row in zip(*(self._render_dense(node, m) for m in members), strict=True)
                ]
            case primitive.ElementwiseNode():
                return [
                    [
                        self._render_formula(node.expression, self._format_node_cell(node.source, i, m))
                        for m in members
                    ]
                    for i in value_indices
                ]
            case primitive.SoftmaxNode():
                return [[self._render_softmax(node.source, i, m) for m in members] for i in value_indices]
            case primitive.EnsembleMeanNode():
                return self._render_ensemble_mean(node)
            case primitive.ArgmaxNode():
                values = self.format_node_range(node.source)
                return [[f"MATCH(MAX({values}),{values},0)-1"], [f"MAX({values})-LARGE({values},2)"]]
            case primitive.DecisionRuleNode():
                return self._render_decision_rules(node)
        raise NotImplementedError(type(node))

    def _render_preparation(self, node: primitive.PreparationNode) -> None:
        self.computed_cells = write_preparation_cells(node, self, self._input_cells)
        terms = [
            f"IF({self.format_value_ref(source[1])}=1,0,0*{self.format_value_ref(source[0])})"
            for source in node.sources.values()
            if isinstance(source, primitive.NumericInputNode)
        ]
        if terms:
            self.validity_term = (
                "+" + self.add_cell("0 if the numbers can be read", "+".join(terms), 0.0).reference
            )

    def _build_missing_test(self, field: InputField) -> str:
        input_cell = self._input_cells[field]
        token_range = self.ensure_list_range(
            "Texts that count as a blank", tuple(sorted(field.missing_tokens))
        )
        # A spreadsheet error such as #N/A counts as missing, as it does in neurosim's readers.
        return (
            f'IFERROR(OR({_build_normalize_formula(input_cell)}="",SUMPRODUCT(--EXACT({token_range},'
            f"{_build_normalize_formula(input_cell)}))>0),TRUE)"
        )

    def _render_numeric_input(self, node: primitive.NumericInputNode) -> list[list[str]]:
        field, input_cell = node.field, self._input_cells[node.field]
        value = (
            f"ROUND(({input_cell}-{DAYS_BEFORE_1970})*{SECONDS_PER_DAY},3)" if field.is_date else input_cell
        )
        if field.number_format.is_time:
            value = f"ROUND({input_cell}*{SECONDS_PER_DAY},3)"
        code_tests = ",".join(f"{value}={code!r}" for code in field.missing_codes)
        is_missing = (
            f"IF(IF(ISNUMBER({input_cell}),{f'OR({code_tests})' if code_tests else 'FALSE'},"
            f"{self._build_missing_test(field)}),1,0)"
        )
        indicator_row = len(self.calculation.rows) + 1
        self.missing_indicators[field] = self.calculation.format_cell_ref(indicator_row, 1)
        fill_value = "NA()" if isnan(node.fill_value) else repr(node.fill_value)
        return [
            [
                f"IF({xl_rowcol_to_cell(indicator_row, 1)}=1,{fill_value},IF(ISNUMBER({input_cell}),"
                f"{value},NA()))"
            ],
            [is_missing],
        ]

    def _render_categorical_input(self, node: primitive.CategoricalInputNode) -> list[list[str]]:
        field, input_cell, unknown_position = (
            node.field,
            self._input_cells[node.field],
            len(node.field.labels) + 1,
        )
        labels = self.ensure_list_range(field.name, field.labels)
        lookup_formula = self.build_lookup_formula(labels, input_cell, str(unknown_position))
        default_position = field.default_index + 1
        is_missing = self._add_intermediate_row(
            f"{field.name} is blank",
            Formula(f"IF({self._build_missing_test(field)},1,0)", default_position > unknown_position),
        )
        position_cell = self._add_intermediate_row(
            f"{field.name}: place in its list",
            Formula(f"IF({is_missing}=1,{unknown_position + 1},{lookup_formula})", default_position, True),
        )
        self.missing_indicators[field] = f"{self.calculation.name}!{is_missing}"
        self.unknown_indicators[field] = f"({self.calculation.name}!{position_cell}={unknown_position})"
        self.weights.add_heading(f"Codes of {field.name}", *node.value_names)
        titles = (*field.labels, "any other text", "a blank")
        first_row = self.weights.add_rows(
            [title, *row] for title, row in zip(titles, node.codes.tolist(), strict=True)
        )
        return [
            [f"INDEX({self.weights.format_column_range(first_row, 1 + index, len(titles))},{position_cell})"]
            for index in range(len(node.value_names))
        ]

    def _render_dense(self, node: primitive.DenseNode, member: int) -> list[str]:
        layer, inputs = node.title.partition(":")[0], node.source.value_names
        self.weights.add_heading(f"{layer}, network {member + 1}", *node.value_names)
        table = np.vstack([node.biases[member], node.weights[member]]).tolist()
        first_row = self.weights.add_rows(
            [name, *row] for name, row in zip(("bias", *inputs), table, strict=True)
        )
        self.bias_rows[node, member] = first_row
        source = self.format_node_range(node.source, member)
        format_cell_ref, format_column_range = self.weights.format_cell_ref, self.weights.format_column_range
        return [
            f"{format_cell_ref(first_row, index)}+SUMPRODUCT({source},"
            f"{format_column_range(first_row + 1, index, len(inputs))})"
            for index in range(1, 1 + len(node.value_names))
        ]

    def _render_softmax(self, source: Node, index: int, member: int) -> str:
        values = self.format_node_range(source, member)
        cell = self._format_node_cell(source, index, member)
        return f"EXP({cell}-MAX({values}))/SUMPRODUCT(EXP({values}-MAX({values})))"

    def _render_ensemble_mean(self, node: primitive.EnsembleMeanNode) -> list[list[str]]:
        values, rounded = self.node_values[node.source], []
        for index, name in enumerate(node.value_names):
            last_cell = self._format_node_cell(node.source, index, len(values) - 1)
            members = f"{self._format_node_cell(node.source, index)}:{last_cell}"
            average = Formula(f"AVERAGE({members})", float(values[:, index].mean()))
            mean = self._add_intermediate_row(f"{name}, before rounding to 24 bits", average)
            float32_ulp = f"2^(INT(LOG(ABS({mean}),2))-23)"
            rounded.append([f"IF({mean}=0,0,ROUND({mean}/{float32_ulp},0)*{float32_ulp})"])
        return rounded

    def _render_decision_rules(self, node: primitive.DecisionRuleNode) -> list[list[str]]:
        cells = [
            *(self._format_node_cell(node.source, index) for index in range(len(node.source.value_names))),
            "0",
        ]
        margins, rule_results = (
            node.compute_differences(self.node_values).min(axis=1).tolist(),
            node.evaluate_rules(self.node_values).tolist(),
        )
        first_row, class_count = len(self.calculation.rows), len(margins)
        for class_index in range(class_count):
            rule = list(
                zip(
                    node.left_indices[class_index],
                    node.right_indices[class_index],
                    node.is_inclusive[class_index],
                    strict=True,
                )
            )
            tests = ",".join(
                f"{cells[a]}{'>=' if is_inclusive else '>'}{cells[b]}" for a, b, is_inclusive in rule
            )
            differences = ",".join(f"{cells[a]}-{cells[b]}" for a, b, _ in rule)
            self._add_intermediate_row(
                f"class {class_index}: 1 if it fits; its margin",
                Formula(f"IF(AND({tests}),1,0)", rule_results[class_index]),
                Formula(f"MIN({differences})", margins[class_index]),
            )
        match_range, margin_range = (
            xl_range_abs(first_row, column, first_row + class_count - 1, column) for column in (1, 2)
        )
        return [
            [f"IF(SUM({match_range})=0,{class_count},MATCH(1,{match_range},0)-1)"],
            [f"MAX(0,{margin_range})"],
        ]
