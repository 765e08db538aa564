"""Renders a computation graph as a float64 ONNX model with one input per column."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import batched, count
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.table import normalize_name
from neurosim.exports.models import fields
from neurosim.exports.models import graph as primitive
from neurosim.exports.models.expressions import OPERATIONS, Expression, UfuncCall
from neurosim.exports.models.graph import (
    CategoricalField,
    ComputationGraph,
    GraphOutput,
    InputField,
    Node,
    ValueRef,
)
from neurosim.exports.models.onnx_patterns import build_label_pattern
from neurosim.exports.models.preparation.onnx_tensors import render_onnx_fields

# The oldest opset with RegexFullMatch, which is used to match labels regardless of case and whitespace.
_OPSETS = {"": 20, "ai.onnx.ml": 2}
_FLOAT32_ZERO_THRESHOLD = 1e-30
# Keeps each compiled pattern within RE2's memory budget.
_MAX_LABELS_PER_PATTERN = 500
_USAGE_TEXT = (
    "Each input is one column, of shape [rows]. Numbers are float64, with NaN for a blank; dates are "
    "seconds since 1970-01-01; labels are strings, with an empty one for a blank."
)


def write_file(computation_graph: ComputationGraph, temporary_path: Path) -> ProgressGenerator[None]:
    builder = _OnnxGraphBuilder(field.name for field in computation_graph.fields)
    for node_index, node in enumerate(computation_graph.nodes):
        yield Progress("Building the graph", node_index / len(computation_graph.nodes))
        builder.add_node(node)
    inputs = [
        _make_column_value_info(field.name, isinstance(field, CategoricalField), _describe_field(field))
        for field in computation_graph.fields
    ]
    outputs = [
        _make_column_value_info(builder.add_output(o), bool(o.labels), o.caption)
        for o in computation_graph.outputs
    ]
    model = helper.make_model_gen_version(
        helper.make_graph(builder.nodes, computation_graph.title, inputs, outputs, builder.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="neurosim",
        doc_string=" ".join((*computation_graph.description, _USAGE_TEXT)),
    )
    labels = {
        field.name: field.labels for field in computation_graph.fields if isinstance(field, CategoricalField)
    }
    labels |= {
        value_info.name: o.labels
        for value_info, o in zip(outputs, computation_graph.outputs, strict=True)
        if o.labels
    }
    metadata = {
        "inputs": {value_info.name: value_info.doc_string for value_info in inputs},
        "outputs": {value_info.name: value_info.doc_string for value_info in outputs},
        "labels": labels,
    }
    helper.set_model_props(model, {k: json.dumps(v, ensure_ascii=False) for k, v in metadata.items()})
    temporary_path.write_bytes(model.SerializeToString())


def _make_column_value_info(name: str, is_text: bool, description: str) -> Any:
    element_type = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, element_type, ["rows"], description)


def _describe_field(field: InputField) -> str:
    if isinstance(field, CategoricalField):
        return f"A label: {fields.format_training_domain(field)}"
    if field.number_format.is_time:
        return f"A time in seconds; trained on {fields.format_training_domain(field)}"
    return (
        f"{'Seconds since 1970' if field.is_date else 'A number'}; trained on "
        f"{fields.format_training_domain(field)}"
    )


def _iter_label_bit_patterns(labels: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield (pattern, value) pairs. The values of a text's matching patterns sum to its label's index + 1.

    Each pattern matches the labels that have one bit of that number set, so a column needs far fewer
    patterns than labels. Of labels that match the same texts, the first is used.
    """
    first_indices: dict[str, int] = {}
    for index, label in enumerate(labels):
        first_indices.setdefault(re.sub(r"^(-?[0-9]+)\.0*$", r"\1", normalize_name(label)), index)
    if not labels:
        yield "", 0
    for bit in range(len(labels).bit_length()):
        matching_labels = (labels[index] for index in first_indices.values() if (index + 1) >> bit & 1)
        for batch in batched(matching_labels, _MAX_LABELS_PER_PATTERN, strict=False):
            yield build_label_pattern(batch), 1 << bit


class _OnnxGraphBuilder:
    """Accumulates ONNX nodes. Tensors are [rows, values], or [members, rows, values] in the network."""

    def __init__(self, reserved_names: Iterable[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._reserved_names = set(reserved_names)
        self._unique_names = (name for index in count() if (name := f"t{index}") not in self._reserved_names)
        self._tensors: dict[Node, str] = {}
        self._scalars: dict[str, str] = {}
        # A copy of each computed field that is named after its tensor, as a graph input is.
        self._tensor_fields: dict[InputField, Any] = {}

    def emit_operator(self, op_type: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """Append an ONNX node and return its output name. Each operand is a tensor name or a constant."""
        name = name or next(self._unique_names)
        inputs = [
            operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands
        ]
        self.nodes.append(helper.make_node(op_type, inputs, [name], name=name, **attributes))
        return name

    def add_node(self, node: Node) -> None:
        if isinstance(node, primitive.PreparationNode):
            self._tensor_fields = render_onnx_fields(node, self, self._tensors)
        elif isinstance(node, primitive.NumericInputNode | primitive.CategoricalInputNode):
            field = self._tensor_fields.get(node.field, node.field)
            self._tensors[node] = self._render_node(replace(node, field=field))
        else:
            self._tensors[node] = self._render_node(node)

    def add_output(self, output: GraphOutput) -> str:
        name = output.name
        while name in self._reserved_names:
            name += "_"
        self._reserved_names.add(name)
        values = self.emit_operator("Gather", self._tensors[output.value.node], output.value.index, axis=1)
        if not output.labels:
            return self.emit_operator("Identity", values, name=name)
        indices = self.emit_operator("Cast", values, to=TensorProto.INT64)
        return self.emit_operator("Gather", np.array(output.labels, dtype=object), indices, name=name)

    def _add_constant(self, value: Any) -> str:
        key = "" if isinstance(value, np.ndarray) else repr(value)
        if not key or key not in self._scalars:
            self._scalars[key] = next(self._unique_names)
            self.constants.append(numpy_helper.from_array(np.asarray(value), self._scalars[key]))
        return self._scalars[key]

    def _cast_to_double(self, tensor: str) -> str:
        return self.emit_operator("Cast", tensor, to=TensorProto.DOUBLE)

    def _render_expression(
        self, expression: Expression | float, tensor_cache: dict[Expression, str], variable: str = ""
    ) -> str | float:
        if not isinstance(expression, Expression):
            return expression
        if expression not in tensor_cache:
            if isinstance(expression, UfuncCall):
                tensor_cache[expression] = self._render_ufunc(
                    expression.function,
                    [self._render_expression(x, tensor_cache, variable) for x in expression.operands],
                )
            elif isinstance(expression, ValueRef):
                tensor_cache[expression] = self.emit_operator(
                    "Gather", self._tensors[expression.node], [expression.index], axis=1
                )
            else:
                tensor_cache[expression] = variable
        return tensor_cache[expression]

    def _render_ufunc(self, function: np.ufunc, operands: list[str | float]) -> str:
        first, last = operands[0], operands[-1]
        if (
            function in (np.add, np.subtract)
            and isinstance(last, float)
            and abs(last) < _FLOAT32_ZERO_THRESHOLD
        ):
            # onnxruntime eliminates an Add or Sub whose constant underflows to zero in float32.
            return self.emit_operator("Sum", first, float(function(0.0, last)))
        result = self.emit_operator(OPERATIONS[function].onnx, *operands)
        return self._cast_to_double(result) if function is np.less else result

    def _render_node(self, node: Node) -> str:
        source = self._tensors[node.source] if isinstance(node, primitive.UnaryNode) else ""
        match node:
            case primitive.NumericInputNode():
                return self._render_numeric_input(node)
            case primitive.CategoricalInputNode():
                return self.emit_operator(
                    "Gather", node.codes.astype(float), self.render_label_index(node.field)
                )
            case primitive.ExpressionNode():
                tensor_cache: dict[Expression, str] = {}
                return self.emit_operator(
                    "Concat",
                    *[self._render_expression(expression, tensor_cache) for expression in node.expressions],
                    axis=1,
                )
            case primitive.DenseNode():
                return self.emit_operator(
                    "Add", self.emit_operator("MatMul", source, node.weights), node.biases[:, None]
                )
            case primitive.ElementwiseNode():
                return str(self._render_expression(node.expression, {}, source))
            case primitive.SoftmaxNode():
                return self.emit_operator("Softmax", source, axis=-1)
            case primitive.EnsembleMeanNode():
                mean = self.emit_operator("ReduceMean", source, [0], keepdims=0)
                return self._cast_to_double(self.emit_operator("Cast", mean, to=TensorProto.FLOAT))
            case primitive.ArgmaxNode():
                return self._render_argmax(source)
            case primitive.DecisionRuleNode():
                return self._render_decision_rules(node, source)
        raise NotImplementedError(type(node))

    def _render_numeric_input(self, node: primitive.NumericInputNode) -> str:
        input_tensor = self.emit_operator("Unsqueeze", node.field.name, [1])
        tests = [
            self.emit_operator("IsNaN", input_tensor),
            *(self.emit_operator("Equal", input_tensor, v) for v in node.field.missing_codes),
        ]
        is_missing = reduce(lambda first, second: self.emit_operator("Or", first, second), tests)
        return self.emit_operator(
            "Concat",
            self.emit_operator("Where", is_missing, node.fill_value, input_tensor),
            self._cast_to_double(is_missing),
            axis=1,
        )

    def render_label_index(self, field: CategoricalField) -> str:
        """Return a tensor of each row's index into [*labels, unknown, missing]."""
        input_tensor, labels = self.emit_operator("Unsqueeze", field.name, [1]), field.labels
        patterns, bit_values = zip(*_iter_label_bit_patterns(labels), strict=True)
        matches = [
            self.emit_operator("RegexFullMatch", input_tensor, pattern=pattern) for pattern in patterns
        ]
        bits = self._cast_to_double(self.emit_operator("Concat", *matches, axis=1))
        label_number = self.emit_operator(
            "Cast", self.emit_operator("MatMul", bits, np.array(bit_values, float)), to=TensorProto.INT64
        )
        is_missing = self.emit_operator(
            "RegexFullMatch", field.name, pattern=build_label_pattern(["", *sorted(field.missing_tokens)])
        )
        normalized_index = self.emit_operator(
            "Where",
            self.emit_operator("Greater", label_number, 0),
            self.emit_operator("Sub", self.emit_operator("Min", label_number, len(labels)), 1),
            self.emit_operator("Where", is_missing, len(labels) + 1, len(labels)),
        )
        exact_index = self.emit_operator(
            "LabelEncoder",
            field.name,
            domain="ai.onnx.ml",
            keys_strings=[*labels, ""],
            values_int64s=[*range(len(labels)), len(labels) + 1],
            default_int64=-1,
        )
        return self.emit_operator(
            "Where", self.emit_operator("Less", exact_index, 0), normalized_index, exact_index
        )

    def _render_first_match(self, indicators: str, keepdims: int = 0) -> str:
        """Return a tensor of the index of each row's first 1 in `indicators`, or the column count if none."""
        return self.emit_operator(
            "ArgMax", self.emit_operator("Pad", indicators, [0, 0, 0, 1], 1.0), axis=1, keepdims=keepdims
        )

    def _render_argmax(self, source: str) -> str:
        top, indices = next(self._unique_names), next(self._unique_names)
        self.nodes.append(
            helper.make_node("TopK", [source, self._add_constant([2])], [top, indices], name=top, axis=1)
        )
        margin = self.emit_operator("MatMul", top, [[1.0], [-1.0]])
        return self.emit_operator(
            "Concat", self._cast_to_double(self.emit_operator("ArgMax", source, axis=1)), margin, axis=1
        )

    def _render_decision_rules(self, node: primitive.DecisionRuleNode, source: str) -> str:
        values = self.emit_operator("Pad", source, [0, 0, 0, 1])
        left, right = (
            self.emit_operator("Gather", values, indices, axis=1)
            for indices in (node.left_indices, node.right_indices)
        )
        tied = self.emit_operator("And", self.emit_operator("Equal", left, right), node.is_inclusive)
        is_satisfied = self._cast_to_double(
            self.emit_operator("Or", self.emit_operator("Greater", left, right), tied)
        )
        class_index = self._render_first_match(
            self.emit_operator("ReduceMin", is_satisfied, [2], keepdims=0), keepdims=1
        )
        margins = self.emit_operator("ReduceMin", self.emit_operator("Sub", left, right), [2], keepdims=0)
        margin = self.emit_operator("Max", self.emit_operator("ReduceMax", margins, [1]), 0.0)
        return self.emit_operator("Concat", self._cast_to_double(class_index), margin, axis=1)
