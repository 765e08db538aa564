"""Renders a `PreparationNode` as spreadsheet formulas, one cell per operation. A missing number is #N/A."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from neurosim.data.formulas.evaluation import apply_function, read_literal
from neurosim.data.formulas.numeric_functions import convert_to_serial_days
from neurosim.data.formulas.syntax import Function, Literal, reduce_tree
from neurosim.data.formulas.text_functions import merge_label
from neurosim.data.reading.dates import DAYS_BEFORE_1970
from neurosim.data.step_plan import FormulaOperation
from neurosim.data.table import SECONDS_PER_DAY
from neurosim.exports.models.graph import CategoricalField, InputField, PreparationNode, ValueRef


class Cell(NamedTuple):
    """A cell reference or a constant in formula syntax, with its value for the default row."""

    reference: str
    value: Any


class CellWriter(Protocol):
    def add_cell(self, name: str, formula: str, value: Any, is_array: bool = False) -> Cell: ...

    def ensure_list_range(self, title: str, texts: tuple[str, ...]) -> str: ...

    def format_value_ref(self, value: ValueRef) -> str: ...

    def build_lookup_formula(self, keys: str, text: str, fallback: str) -> str: ...


def write_preparation_cells(
    node: PreparationNode, writer: CellWriter, input_cells: Mapping[InputField, str]
) -> dict[InputField, Cell]:
    """Write the operations of `node`, and return the cell of each computed field."""
    cells = {
        name: _write_source(
            writer, source.field, writer.format_value_ref(source[0]), input_cells[source.field]
        )
        for name, source in node.sources.items()
    }
    for operation in node.operations:
        name = operation.name
        if isinstance(operation, FormulaOperation):
            cells[name] = reduce_tree(
                operation.tree,
                partial(_write_literal, writer),
                lambda column: cells[column.name],
                partial(_write_call, writer, name),
            )
        else:
            cells[name] = _write_merge(writer, name, cells[name], operation.replacements)
    return {field: cells[field.name] for field in node.computed_fields}


def _write_source(writer: CellWriter, field: InputField, parsed_cell: str, input_cell: str) -> Cell:
    if isinstance(field, CategoricalField):
        labels, label_count = writer.ensure_list_range(field.name, field.labels), len(field.labels)
        other_text = f'IF({parsed_cell}={label_count},TRIM({input_cell}&""),"")'
        formula = f"IF({parsed_cell}<{label_count},INDEX({labels},{parsed_cell}+1),{other_text})"
        return writer.add_cell(field.name, formula, field.default_value)
    if not field.is_date:
        return Cell(parsed_cell, np.float64(field.default_value))
    formula = f"{parsed_cell}/{SECONDS_PER_DAY}+{DAYS_BEFORE_1970}"
    return writer.add_cell(field.name, formula, convert_to_serial_days(np.float64(field.default_value)))


def _write_literal(writer: CellWriter, literal: Literal) -> Cell:
    value = read_literal(literal)
    if isinstance(value, str):
        return Cell(writer.ensure_list_range("Text in a formula", (value,)) if value else '""', value)
    return Cell("NA()" if math.isnan(value) else f"({float(value)!r})", value)


def _write_call(writer: CellWriter, column_name: str, function: Function, arguments: list[Cell]) -> Cell:
    with np.errstate(all="ignore"):
        value = apply_function(function, [argument.value for argument in arguments])
    formula = function.spreadsheet_template.format(*(argument.reference for argument in arguments))
    return writer.add_cell(f"{column_name}: {function.name.upper()}", formula, value)


def _write_merge(writer: CellWriter, name: str, text: Cell, replacements: Mapping[str, str]) -> Cell:
    keys = writer.ensure_list_range(f"{name}: before merging", tuple(replacements))
    merged_labels = writer.ensure_list_range(f"{name}: after merging", tuple(replacements.values()))
    position = writer.build_lookup_formula(keys, text.reference, "NA()")
    formula = f"IFERROR(INDEX({merged_labels},{position}),{text.reference})"
    return writer.add_cell(f"{name}, merged", formula, merge_label(text.value, replacements), is_array=True)
