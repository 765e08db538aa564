"""Computation graph of a standalone model.

Each node's `compute_values` is the reference implementation for all renderers, and returns an array of shape
(members, values). Only nodes between `DenseNode` and `EnsembleMeanNode` have several members.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.step_plan import ColumnOperation
from neurosim.data.table import NumberFormat
from neurosim.engine.activations import ACTIVATIONS
from neurosim.exports.models.expressions import Expression, evaluate_expression


@dataclass(frozen=True, eq=False)
class NumericField:
    """A numeric model input. Dates are in seconds since 1970."""

    name: str
    is_date: bool
    default_value: float
    training_range: tuple[float, float]
    # A value outside this range triggers a warning.
    accepted_range: tuple[float, float]
    # Strings (normalized for matching) and numbers that denote a missing value.
    missing_tokens: frozenset[str]
    missing_codes: tuple[float, ...]
    # Whether a missing value prevents a prediction.
    is_required: bool
    # Unit suffix of the numbers in the training table, such as "kg".
    unit: str
    number_format: NumberFormat = NumberFormat.PLAIN


@dataclass(frozen=True, eq=False)
class CategoricalField:
    name: str
    labels: tuple[str, ...]
    default_value: str
    missing_tokens: frozenset[str]

    @property
    def default_index(self) -> int:
        """The index of `default_value` in [*labels, unknown, missing]."""
        if self.default_value in self.labels:
            return self.labels.index(self.default_value)
        return len(self.labels) + (not self.default_value)


InputField = NumericField | CategoricalField
NodeValues = Mapping["Node", Array]


@dataclass(frozen=True, eq=False)
class Node(ABC):
    title: str
    value_names: tuple[str, ...]

    def __getitem__(self, index: int) -> Any:
        """Return a symbolic reference to the value at `index`, for use in expressions."""
        return ValueRef(self, index)

    @abstractmethod
    def compute_values(self, node_values: NodeValues) -> Array:
        """Return this node's values for the default row, given the `node_values` of earlier nodes."""


@dataclass(frozen=True, eq=False)
class ValueRef(Expression):
    node: Node
    index: int


@dataclass(frozen=True, eq=False)
class NumericInputNode(Node):
    """Outputs the number (or `fill_value` if it is missing), then a 0/1 missing indicator."""

    field: NumericField
    fill_value: float

    def compute_values(self, node_values: NodeValues) -> Array:
        value = self.field.default_value
        return np.array([[self.fill_value, 1.0] if np.isnan(value) else [value, 0.0]])


@dataclass(frozen=True, eq=False)
class CategoricalInputNode(Node):
    field: CategoricalField
    codes: Array  # One row per label, then one for unknown labels, then one for missing values.

    def compute_values(self, node_values: NodeValues) -> Array:
        return self.codes[[self.field.default_index]]


@dataclass(frozen=True, eq=False)
class PreparationNode(Node):
    """Computes `computed_fields`, which later input nodes read. It has no values of its own."""

    # The node that reads each source column: its number (NaN if missing), or its label index.
    sources: Mapping[str, NumericInputNode | CategoricalInputNode]
    operations: tuple[ColumnOperation, ...]
    computed_fields: tuple[InputField, ...]
    # The supplied fields that only `operations` read. The computed fields get the warnings instead.
    source_only_fields: tuple[InputField, ...]

    def compute_values(self, node_values: NodeValues) -> Array:
        return np.empty((1, 0))


@dataclass(frozen=True, eq=False)
class ExpressionNode(Node):
    expressions: tuple[Expression, ...]

    def compute_values(self, node_values: NodeValues) -> Array:
        return np.array(
            [
                [
                    evaluate_expression(expression, lambda v: node_values[v.node][0, v.index])
                    for expression in self.expressions
                ]
            ]
        )


@dataclass(frozen=True, eq=False)
class UnaryNode(Node, ABC):
    """A node that consumes all the values of its `source` node."""

    source: Node


@dataclass(frozen=True, eq=False)
class DenseNode(UnaryNode):
    weights: Array  # (members, inputs, units)
    biases: Array  # (members, units)

    def compute_values(self, node_values: NodeValues) -> Array:
        return (node_values[self.source][:, None] @ self.weights)[:, 0] + self.biases


@dataclass(frozen=True, eq=False)
class ElementwiseNode(UnaryNode):
    """Applies a single-variable `expression` to every value."""

    expression: Expression

    def compute_values(self, node_values: NodeValues) -> Array:
        return evaluate_expression(self.expression, lambda _: node_values[self.source])


class SoftmaxNode(UnaryNode):
    def compute_values(self, node_values: NodeValues) -> Array:
        return ACTIVATIONS["softmax"].compute_activations(node_values[self.source])


class EnsembleMeanNode(UnaryNode):
    """Mean over the members, rounded to float32 as in inference so that ties break identically."""

    def compute_values(self, node_values: NodeValues) -> Array:
        return node_values[self.source].mean(axis=0, keepdims=True).astype(np.float32).astype(np.float64)


class ArgmaxNode(UnaryNode):
    """Outputs the zero-based index of the first maximum, then its margin over the second largest."""

    def compute_values(self, node_values: NodeValues) -> Array:
        second_largest, largest = np.sort(node_values[self.source][0])[-2:]
        return np.array([[node_values[self.source].argmax(), largest - second_largest]])


@dataclass(frozen=True, eq=False)
class DecisionRuleNode(UnaryNode):
    """Outputs the first class whose conditions all hold (else the class count), then its margin (else 0).

    Each condition is left > right, or left >= right where `is_inclusive`. The arrays have shape (classes,
    conditions). The index one past the source's last value denotes the constant zero.
    """

    left_indices: Indices
    right_indices: Indices
    is_inclusive: Mask

    def compute_differences(self, node_values: NodeValues) -> Array:
        values = np.append(node_values[self.source], 0.0)
        return values[self.left_indices] - values[self.right_indices]

    def evaluate_rules(self, node_values: NodeValues) -> Array:
        differences = self.compute_differences(node_values)
        return np.where(self.is_inclusive, differences >= 0, differences > 0).min(axis=1)

    def compute_values(self, node_values: NodeValues) -> Array:
        margin = max(0.0, self.compute_differences(node_values).min(axis=1).max())
        return np.array([[np.append(self.evaluate_rules(node_values), True).argmax(), margin]])


@dataclass(frozen=True, eq=False)
class GraphOutput:
    name: str  # The column name in neurosim's prediction table.
    caption: str
    value: ValueRef
    # For a class prediction, `value` is an index into `labels`.
    labels: tuple[str, ...] = ()
    # Name of the predicted target column; empty for a confidence or an interval bound.
    target: str = ""
    is_fraction: bool = False
    # Whether `value` is a clock time or duration, in seconds.
    is_time: bool = False


@dataclass(frozen=True, eq=False)
class ComputationGraph:
    title: str
    # Sentences that identify the run and summarize its test performance.
    description: tuple[str, ...]
    fields: tuple[InputField, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[GraphOutput, ...]
    # Number and date formats of the training table; None where undetermined.
    decimal_comma: bool | None
    day_first: bool | None
    convert_to_utc: bool
    # The names of `fields`, in descending importance.
    ranked_names: tuple[str, ...]

    @property
    def ranked_fields(self) -> list[InputField]:
        ranks = {name: rank for rank, name in enumerate(self.ranked_names)}
        return sorted(self.fields, key=lambda field: ranks.get(field.name, len(ranks)))

    @property
    def preparation(self) -> PreparationNode | None:
        return next((node for node in self.nodes if isinstance(node, PreparationNode)), None)

    @property
    def computed_fields(self) -> tuple[InputField, ...]:
        return self.preparation.computed_fields if self.preparation else ()

    @property
    def parameter_count(self) -> int:
        return sum(node.weights.size + node.biases.size for node in self.nodes if isinstance(node, DenseNode))

    def evaluate_default_row(self) -> NodeValues:
        node_values: dict[Node, Array] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                node_values[node] = node.compute_values(node_values)
        return node_values
