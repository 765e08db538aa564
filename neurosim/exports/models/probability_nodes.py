"""Graph nodes for a classifier's calibrated probabilities and its decision rule."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np

from neurosim.analysis.calibration import MAX_INVERTED_OUTPUT
from neurosim.exports.models.graph import ArgmaxNode, ExpressionNode, GraphOutput, Node, SoftmaxNode
from neurosim.inference.prediction import MAX_LISTED_CLASS_COUNT
from neurosim.project.decision_rule import DecisionRule
from neurosim.project.targets import ClassificationTarget
from neurosim.settings.costs import MAX_COST

# Keeps a sum within the nesting limit of Python's parser and the formula length limit of Excel.
_MAX_SUMMAND_COUNT = 32


def append_probability_nodes(target: ClassificationTarget, output_node: Node, nodes: list[Node]) -> Node:
    """Append to `nodes` the calibration of `output_node`. Return the node with one probability per class."""
    calibration, code = target.calibration, target.probability_code.matrix
    if (inverse := target.probability_code.inverse) is not None:
        sums = (
            sum((output_node[i] * x for i, x in enumerate(row[:-1])), row[-1]) for row in inverse.tolist()
        )
        clipped = tuple(total.clip(-MAX_INVERTED_OUTPUT, MAX_INVERTED_OUTPUT) for total in sums)
        nodes.append(output_node := ExpressionNode("One output per class", target.labels, clipped))
    transformed = tuple(
        calibration.transform_outputs(output_node[i]) for i in range(len(output_node.value_names))
    )
    nodes.append(source := ExpressionNode("Calibrated outputs", output_node.value_names, transformed))
    logits = [
        source[index]
        if code is None
        else append_sum([source[i] * code[index, i] for i in np.flatnonzero(code[index]).tolist()], nodes)
        for index in range(len(target.labels))
    ]
    if calibration.biases:
        logits = [logit + bias for logit, bias in zip(logits, calibration.biases, strict=True)]
    nodes.append(ExpressionNode("Logits", target.labels, tuple(logits)))
    nodes.append(SoftmaxNode("Probabilities", target.labels, nodes[-1]))
    return nodes[-1]


def append_probability_outputs(
    probabilities: Node, predicted_class: Any, nodes: list[Node]
) -> list[GraphOutput]:
    """Return an output per class or, with many classes, one for `predicted_class`.

    If `predicted_class` is the class count, which means no answer, the most probable class is used.
    """
    labels = probabilities.value_names
    if len(labels) <= MAX_LISTED_CLASS_COUNT:
        return [
            GraphOutput(
                f"probability_{label}", f"Probability of {label}", probabilities[index], is_fraction=True
            )
            for index, label in enumerate(labels)
        ]
    nodes.append(ArgmaxNode("Most probable class", ("class, counted from 0", "margin"), probabilities))
    index = predicted_class + np.less(len(labels) - 0.5, predicted_class) * (nodes[-1][0] - predicted_class)
    nodes.append(
        index_node := ExpressionNode("Class of the probability", ("class, counted from 0",), (index,))
    )
    total = append_sum([(abs(index_node[0] - i) < 0.5) * probabilities[i] for i in range(len(labels))], nodes)
    nodes.append(ExpressionNode("Probability", ("of the predicted class",), (total,)))
    return [GraphOutput("probability", "Probability", nodes[-1][0], is_fraction=True)]


def append_sum(summands: Sequence[Any], nodes: list[Node]) -> Any:
    """Return the sum of the expressions `summands`, appending partial sums to `nodes` if there are many."""
    if len(summands) <= _MAX_SUMMAND_COUNT:
        return sum(summands[1:], summands[0])
    parts = tuple(append_sum(batch, nodes) for batch in batched(summands, _MAX_SUMMAND_COUNT, strict=False))
    nodes.append(
        node := ExpressionNode("Partial sums", tuple(f"part {i + 1}" for i in range(len(parts))), parts)
    )
    return append_sum([node[index] for index in range(len(parts))], nodes)


def append_decision_nodes(rule: DecisionRule, probabilities: Node, nodes: list[Node]) -> Any:
    """Append to `nodes` the equivalent of `DecisionRule.select_classes`, and return the class index."""
    labels = probabilities.value_names
    # The probabilities sum to 1, so only the entries that differ from a cost of 1 need a term.
    savings = 1 - rule.costs[:-1, :-1]
    candidates = [
        append_sum([probabilities[i] * column[i] for i in np.flatnonzero(column).tolist() or [0]], nodes)
        for column in savings.T
    ]
    if rule.threshold is not None:
        candidates[rule.positive_index] = probabilities[rule.positive_index] * 0 - 4 * MAX_COST
    nodes.append(ExpressionNode("1 minus the expected cost", labels, tuple(candidates)))
    nodes.append(ArgmaxNode("Class of least expected cost", ("class, counted from 0", "margin"), nodes[-1]))
    if rule.threshold is not None:
        is_positive = np.less(rule.threshold, probabilities[rule.positive_index])
        index = nodes[-1][0] + is_positive * (rule.positive_index - nodes[-1][0])
        nodes.append(ExpressionNode("Decision threshold", ("class, counted from 0",), (index,)))
    return nodes[-1][0]
