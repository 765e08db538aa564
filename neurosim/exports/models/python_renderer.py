"""Renders a computation graph as one Python file that needs only the standard library."""

import ast
import inspect
from collections.abc import Iterator
from math import isnan
from pathlib import Path
from types import ModuleType
from typing import Any

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data import table
from neurosim.data.formulas import text_functions
from neurosim.data.reading import dates, numbers, times
from neurosim.exports.models import fields, python_runtime
from neurosim.exports.models import graph as primitive
from neurosim.exports.models.expressions import OPERATIONS, Expression, render_expression
from neurosim.exports.models.graph import CategoricalField, ComputationGraph, GraphOutput, InputField, Node
from neurosim.exports.models.preparation import python_runtime as formula_runtime
from neurosim.exports.models.preparation.python_source import render_python_statements

_PYTHON_TEMPLATES = {function: operation.python for function, operation in OPERATIONS.items()}

# To prevent code injection, user text enters the file only through repr(), never in a comment or docstring.
_HEADER_TEMPLATE = '''\
"""A trained neural network from neurosim. It needs Python 3.9 or later and nothing else.

    predict(EXAMPLE)            the answer
    predict_details(EXAMPLE)    the answer with its probabilities or range, and warnings

A row is a dict by column name, like EXAMPLE below. A value is a number, or text as csv.DictReader
gives it. None or "" is a blank. Other columns are ignored.
"""

from __future__ import annotations

{imports}

ABOUT = (
{about}
)

EXAMPLE = {{
{example}
}}


def predict(row):
    """The class's label or the number; a dict by name if there are several targets."""
    details = predict_details(row)
    return {prediction}


def predict_details(row):
    """The answer, its confidence and probabilities or the ends of its range, and a list of warnings."""
    cells, notes = _extract_row_cells(row, INPUTS), {{}}
    inputs = [
        (_parse_label_cell if field["kind"] == "category" else _parse_numeric_cell)(name, field, cell, notes)
        for (name, field), cell in zip(INPUTS.items(), cells)
    ]
{steps}
    return {{
{outputs}
        "warnings": [
            name + " " + WARNINGS.get(note, ALL_INPUTS[name]["if_blank"]) for name, note in notes.items()
        ],
    }}
'''


def write_file(graph: ComputationGraph, temporary_path: Path) -> ProgressGenerator[None]:
    builder = _SourceBuilder(graph)
    with temporary_path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(builder.render_code())
        written_count = 0
        for node, name in builder.variable_names.items():
            if isinstance(node, primitive.DenseNode):
                file.write(f"\n{name.upper()} = [\n")
                for weights, biases in zip(node.weights, node.biases, strict=True):
                    file.write("    [\n")
                    for unit, bias in enumerate(biases.tolist()):
                        file.write(f"        {(bias, *weights[:, unit].tolist())!r},\n")
                        written_count += 1 + len(weights)
                        if unit % 64 == 0:
                            yield Progress("Writing the weights", written_count / graph.parameter_count)
                    file.write("    ],\n")
                file.write("]\n")


class _SourceBuilder:
    def __init__(self, graph: ComputationGraph) -> None:
        self._graph = graph
        self.variable_names = {node: f"step{index}" for index, node in enumerate(graph.nodes, 1)}
        self._field_indices = {
            field: index for index, field in enumerate((*graph.fields, *graph.computed_fields))
        }
        token_sets = dict.fromkeys(field.missing_tokens for field in graph.fields)
        self._token_set_names = {tokens: f"BLANK_WORDS_{index}" for index, tokens in enumerate(token_sets, 1)}

    def render_code(self) -> str:
        """Return the module source without the weight definitions."""
        graph, (imports, helpers) = self._graph, self._collect_runtime_source()
        prediction_keys = {output.target: output.name for output in graph.outputs if output.target}
        lookups = [f"details[{name!r}]" for name in prediction_keys.values()]
        by_target = ", ".join(
            f"{target!r}: {lookup}" for target, lookup in zip(prediction_keys, lookups, strict=True)
        )
        header = _HEADER_TEMPLATE.format(
            imports="\n".join(imports),
            about="\n".join(f"    {sentence!r}," for sentence in graph.description),
            example="\n".join(
                f"    {field.name!r}: {_get_example_value(field)!r}," for field in graph.fields
            ),
            prediction=lookups[0] if len(lookups) == 1 else f"{{{by_target}}}",
            steps="\n".join(f"    {statement}" for statement in self._iter_statements()),
            outputs="\n".join(f"        {o.name!r}: {self._render_output(o)}," for o in graph.outputs),
        )
        return "\n\n".join([header, *helpers, "\n".join(self._iter_constant_definitions()) + "\n"])

    def _iter_statements(self) -> Iterator[str]:
        for node, name in self.variable_names.items():
            if isinstance(node, primitive.PreparationNode):
                yield from render_python_statements(node, self._graph.fields, self.variable_names)
            else:
                yield f"{name} = {self._render_node(node)}"

    def _collect_runtime_source(self) -> tuple[list[str], list[str]]:
        """Return the imports and source of the runtime and of neurosim's parsers, so parsing is identical."""
        has_dates = any(getattr(field, "is_date", False) for field in self._graph.fields)
        modules = [
            _split_module_source(module) for module in (python_runtime, numbers, times, *[dates] * has_dates)
        ]
        if self._graph.preparation:
            modules += map(_split_module_source, (formula_runtime, text_functions))
        imports = {"import operator", "import unicodedata"}.union(*(lines for lines, _ in modules))
        bodies = [body for _, body in modules]
        bodies += [inspect.getsource(table.normalize_name), inspect.getsource(table.format_exact_number)]
        return sorted(imports, key=lambda line: (line.startswith("from"), line)), bodies

    def _iter_constant_definitions(self) -> Iterator[str]:
        warnings = {"outside": fields.OUT_OF_RANGE_WARNING, "unknown": fields.UNKNOWN_LABEL_WARNING}
        yield f"WARNINGS = {warnings!r}"
        yield from (
            f"{name} = frozenset({sorted(tokens)!r})" for tokens, name in self._token_set_names.items()
        )
        yield "INPUTS = {"
        for field in self._graph.fields:
            field_spec = self._build_field_spec(field) | {"if_blank": fields.get_missing_warning(field)}
            entries = "".join(f"{key!r}: {value!r}, " for key, value in field_spec.items())
            yield (
                f"    {field.name!r}: {{{entries}'blank_words': "
                f"{self._token_set_names[field.missing_tokens]}}},"
            )
        yield "}"
        computed_specs = {
            field.name: self._build_field_spec(field) | {"if_blank": fields.get_missing_warning(field)}
            for field in self._graph.computed_fields
        }
        yield f"COMPUTED_INPUTS = {computed_specs!r}"
        yield "ALL_INPUTS = {**INPUTS, **COMPUTED_INPUTS}"
        for node, name in self.variable_names.items():
            if isinstance(node, primitive.CategoricalInputNode):
                yield f"{name.upper()} = {node.codes.tolist()!r}"
            elif isinstance(node, primitive.DecisionRuleNode):
                rules = zip(
                    node.left_indices.tolist(),
                    node.right_indices.tolist(),
                    node.is_inclusive.tolist(),
                    strict=True,
                )
                yield f"{name.upper()} = {[list(zip(*rule, strict=True)) for rule in rules]!r}"

    def _build_field_spec(self, field: InputField) -> dict[str, Any]:
        format_options: dict[str, Any] = {"decimal_comma": self._graph.decimal_comma}
        if isinstance(field, CategoricalField):
            return {"kind": "category", "labels": field.labels, **format_options}
        format_options = (
            {"day_first": self._graph.day_first, "to_utc": self._graph.convert_to_utc}
            if field.is_date
            else format_options | {"unit": field.unit, "format": field.number_format.value}
        )
        kind = "date" if field.is_date else "number"
        return {
            "kind": kind,
            "familiar": field.accepted_range,
            "blank_values": field.missing_codes,
            **format_options,
        }

    def _render_expression(self, expression: Expression) -> str:
        return render_expression(
            expression, _PYTHON_TEMPLATES, lambda value: f"{self.variable_names[value.node]}[{value.index}]"
        )

    def _render_output(self, output: GraphOutput) -> str:
        value = self._render_expression(output.value)
        return f"{output.labels!r}[int({value})]" if output.labels else f"float({value})"

    def _render_node(self, node: Node) -> str:
        constants = self.variable_names[node].upper()
        source = self.variable_names[node.source] if isinstance(node, primitive.UnaryNode) else ""
        match node:
            case primitive.NumericInputNode():
                fill_value = "math.nan" if isnan(node.fill_value) else repr(node.fill_value)
                return f"_impute_missing(inputs[{self._field_indices[node.field]}], {fill_value})"
            case primitive.CategoricalInputNode():
                return f"{constants}[inputs[{self._field_indices[node.field]}]]"
            case primitive.ExpressionNode():
                return (
                    "[\n"
                    + "".join(
                        f"        {self._render_expression(expression)},\n" for expression in node.expressions
                    )
                    + "    ]"
                )
            case primitive.DenseNode():
                is_first = isinstance(node.source, primitive.ExpressionNode)
                return f"_apply_dense({f'[{source}]' if is_first else source}, {constants})"
            case primitive.ElementwiseNode():
                formula = render_expression(node.expression, _PYTHON_TEMPLATES, lambda _: "s")
                return f"[[{formula} for s in member] for member in {source}]"
            case primitive.SoftmaxNode(source=primitive.ExpressionNode()):
                return f"_apply_softmax({source})"
            case primitive.SoftmaxNode():
                return f"[_apply_softmax(member) for member in {source}]"
            case primitive.EnsembleMeanNode():
                return f"_average_members({source})"
            case primitive.ArgmaxNode():
                return f"_compute_argmax({source})"
            case primitive.DecisionRuleNode():
                return f"_apply_decision_rules({source}, {constants})"
        raise NotImplementedError(type(node))


def _get_example_value(field: InputField) -> str | float:
    if not isinstance(field, CategoricalField) and field.number_format.is_time:
        return table.format_time(field.default_value, field.number_format)
    if isinstance(field, CategoricalField) or not field.is_date:
        return field.default_value
    return table.format_date(field.default_value)


def _split_module_source(module: ModuleType) -> tuple[set[str], str]:
    """Return the standard-library import lines of `module`, and its source after the last import."""
    source = inspect.getsource(module)
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
    lines = {line for line in map(ast.unparse, imports) if not line.startswith("from neurosim")}
    return lines, "\n".join(source.split("\n")[imports[-1].end_lineno :]).lstrip("\n")
