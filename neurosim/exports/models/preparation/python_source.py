"""Renders a `PreparationNode` as Python statements. User text enters them only through repr()."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from neurosim.data.formulas.syntax import Function
from neurosim.exports.models.graph import CategoricalField, InputField, Node, PreparationNode
from neurosim.exports.models.preparation.tracing import PRIMITIVES, FormulaTracer, TracedValue


def render_python_statements(
    node: PreparationNode, source_fields: Sequence[InputField], variable_names: Mapping[Node, str]
) -> list[str]:
    """Return the statements that append the computed fields of `node` to the list `inputs`."""
    tracer = _PythonTracer()
    for name, source in node.sources.items():
        field, variable = source.field, f"{variable_names[source]}[0]"
        if isinstance(field, CategoricalField):
            cell = f"cells[{source_fields.index(field)}]"
            tracer.values[name] = tracer.assign_variable(
                f"_get_cell_text(INPUTS[{name!r}], {variable}, {cell})"
            )
        else:
            tracer.read_number(field, variable)
    for operation in node.operations:
        tracer.trace_operation(operation)
    tracer.statements += [f"notes.pop({field.name!r}, None)" for field in node.source_only_fields]
    for field in node.computed_fields:
        check = "_find_computed_label" if isinstance(field, CategoricalField) else "_check_computed_number"
        name, value = repr(field.name), _format_operand(tracer.get_result(field))
        tracer.statements.append(f"inputs.append({check}({name}, COMPUTED_INPUTS[{name}], {value}, notes))")
    return tracer.statements


def _format_operand(value: Any) -> str:
    if isinstance(value, TracedValue):
        return value.name
    if isinstance(value, str | bool):
        return repr(value)
    return repr(float(value)) if math.isfinite(value) else f'float("{float(value)}")'


class _PythonTracer(FormulaTracer):
    def __init__(self) -> None:
        super().__init__()
        self.statements: list[str] = []
        self._variable_names: dict[str, str] = {}

    def assign_variable(self, expression: str) -> TracedValue:
        if expression not in self._variable_names:
            self._variable_names[expression] = f"value{len(self._variable_names) + 1}"
            self.statements.append(f"{self._variable_names[expression]} = {expression}")
        return TracedValue(self, self._variable_names[expression])

    def emit_primitive(self, function: Callable[..., Any], operands: list[Any]) -> str:
        return self.assign_variable(PRIMITIVES[function][0].format(*map(_format_operand, operands))).name

    def apply_text_function(self, function: Function, arguments: list[Any]) -> TracedValue:
        assert isinstance(function.compute, FunctionType)
        return self.assign_variable(
            f"{function.compute.__name__}({', '.join(map(_format_operand, arguments))})"
        )

    def merge_labels(self, text: Any, replacements: Mapping[str, str]) -> TracedValue:
        return self.assign_variable(f"merge_label({text.name}, {dict(replacements)!r})")
