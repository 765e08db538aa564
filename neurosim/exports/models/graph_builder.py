"""Builds a run's computation graph by tracing neurosim's inference code."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from neurosim.analysis.conditions import build_condition_table
from neurosim.core.formatting import format_list, format_percent
from neurosim.core.progress import run_to_completion
from neurosim.data.encoding import CategoricalEncoder, fit_encoder
from neurosim.data.preparation import build_plan
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.exports.models import graph as primitive
from neurosim.exports.models.expressions import Expression
from neurosim.exports.models.fields import build_input_field
from neurosim.exports.models.graph import (
    CategoricalField,
    ComputationGraph,
    GraphOutput,
    InputField,
    Node,
    NumericField,
)
from neurosim.exports.models.preparation.nodes import build_graph_inputs
from neurosim.exports.models.probability_nodes import (
    append_decision_nodes,
    append_probability_nodes,
    append_probability_outputs,
)
from neurosim.inference.conformal import PredictionInterval, fit_run_intervals
from neurosim.inference.noise_model import NoiseTerm, SourceKind
from neurosim.inference.prediction import ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL
from neurosim.inference.support import fit_input_support, fit_support
from neurosim.interpreters import Interpreter, compute_memberships
from neurosim.interpreters.winner_takes_all import WinnerTakesAll
from neurosim.model_selection.decisions import get_decision_rule
from neurosim.presentation.decision import describe_decision
from neurosim.presentation.run_diagnostics import build_verdict
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget, RegressionTargets


def build_graph(run: Run) -> ComputationGraph:
    """Return the graph that maps the raw inputs of `run` to its predictions."""
    model, target, read_options = (
        run.model,
        run.model.target,
        run.requested_experiment.dataset.resolved_options,
    )
    inputs = build_graph_inputs(
        run.effective_experiment.dataset, run.split.final_rows, _build_input_fields(run)
    )
    fields = inputs.model_fields
    nodes = list(_iter_feature_nodes(run, fields))
    if isinstance(target, ClassificationTarget):
        nodes += _iter_network_nodes(
            model.ensemble, nodes[-1], target.interpreter.get_output_names(target.labels)
        )
        outputs = _append_classification_nodes(run, target, nodes)
    else:
        nodes += _iter_network_nodes(model.ensemble, nodes[-1], target.names)
        outputs = _append_regression_nodes(run, target, nodes, fields)
    description = (
        f'{run.name}, trained by neurosim on "{run.requested_experiment.dataset.name}".',
        *["Predicted times are in seconds, except in a workbook."] * any(o.is_time for o in outputs),
        *(diagnostic.message for diagnostic in build_verdict(run)),
        *describe_decision(run),
    )
    return ComputationGraph(
        f"Predict {format_list(target.names, 3)}",
        description,
        inputs.source_fields,
        (*inputs.nodes, *nodes),
        tuple(outputs),
        None if read_options.decimal is None else read_options.decimal == ",",
        read_options.day_first,
        read_options.convert_to_utc,
        _rank_source_columns(run),
    )


def _rank_source_columns(run: Run) -> tuple[str, ...]:
    """Rank by permutation importance if the run has it, and otherwise by the outputs' sensitivity."""
    names = run.importance.columns if run.importance else run_to_completion(fit_support(run)).ranked_names
    return build_plan(run.effective_experiment.dataset).find_source_names(names)


def _build_input_fields(run: Run) -> dict[str, InputField]:
    dataset, target = run.effective_experiment.dataset, run.model.target
    supports, offset = dict(run_to_completion(fit_support(run)).inputs), target.offset_column
    if offset and offset not in supports:
        column, rows = dataset.table[offset], run.split.final_rows
        supports[offset] = fit_input_support(fit_encoder([column], rows).inputs[0], column.take(rows))
    return {name: build_input_field(support, dataset, name == offset) for name, support in supports.items()}


def _build_numeric_input_node(field: InputField, fill_value: float) -> Node:
    assert isinstance(field, NumericField)
    return primitive.NumericInputNode(
        "Read the inputs", (field.name, f"{field.name} is blank"), field, fill_value
    )


def _iter_feature_nodes(run: Run, fields: Mapping[str, InputField]) -> Iterator[Node]:
    features: list[Expression] = []
    for column_encoder in run.model.encoder.inputs:
        field = fields[column_encoder.name]
        if isinstance(column_encoder, CategoricalEncoder):
            assert isinstance(field, CategoricalField)
            input_node: Node = primitive.CategoricalInputNode(
                "Read the inputs", column_encoder.feature_names, field, column_encoder.build_code_matrix()
            )
            features += [input_node[index] for index in range(len(input_node.value_names))]
        else:
            input_node = _build_numeric_input_node(field, column_encoder.fill_value)
            features += column_encoder.compute_features(np, input_node[0], input_node[1])
        yield input_node
    yield primitive.ExpressionNode("Scale the inputs", run.model.encoder.feature_names, tuple(features))


def _iter_network_nodes(ensemble: Ensemble, node: Node, output_names: tuple[str, ...]) -> Iterator[Node]:
    variable: Any = Expression()
    for layer_number, layer in enumerate(ensemble.layers, 1):
        is_last, activation = layer_number == len(ensemble.layers), ACTIVATIONS[layer.activation]
        title = "Output layer" if is_last else f"Hidden layer {layer_number}"
        names = output_names if is_last else tuple(f"neuron {n + 1}" for n in range(layer.biases.shape[1]))
        weights, biases = layer.weights.astype(np.float64), layer.biases.astype(np.float64)
        yield (node := primitive.DenseNode(f"{title}: weighted sums", names, node, weights, biases))
        title = f"{title}: {activation.label}"
        expression = variable if layer.gain == 1 else variable * layer.gain
        expression = activation.formula(np, expression) if activation.formula else expression
        if expression is not variable:
            yield (node := primitive.ElementwiseNode(title, names, node, expression))
        if activation.is_layerwise:
            yield (node := primitive.SoftmaxNode(title, names, node))
        if is_last and activation.is_unsigned:
            yield (node := primitive.ElementwiseNode("Outputs from -1 to 1", names, node, 2 * variable - 1))
    yield primitive.EnsembleMeanNode("Average of the networks", output_names, node)


def _append_expression_node(nodes: list[Node], title: str, expressions: Mapping[str, Expression]) -> Node:
    nodes.append(primitive.ExpressionNode(title, tuple(expressions), tuple(expressions.values())))
    return nodes[-1]


def _build_decision_node(interpreter: Interpreter, source: Node) -> Node:
    title, names = f"Interpreter: {interpreter.label}", ("class, counted from 0", "margin")
    # Winner-takes-all conditions are quadratic in the class count, and equivalent to an argmax.
    if type(interpreter).get_conditions is WinnerTakesAll.get_conditions:
        return primitive.ArgmaxNode(title, names, source)
    table = build_condition_table(interpreter, zero_index=interpreter.output_count)
    return primitive.DecisionRuleNode(title, names, source, table[..., 0], table[..., 1], table[..., 2] > 0)


def _append_classification_nodes(
    run: Run, target: ClassificationTarget, nodes: list[Node]
) -> list[GraphOutput]:
    """Append to `nodes` the decoding of network outputs into a class. Return the graph outputs."""
    interpreter, settings, output_node = target.interpreter, run.effective_experiment.settings, nodes[-1]
    nodes.append(_build_decision_node(interpreter, output_node))
    prediction, class_count = nodes[-1][0], interpreter.class_count
    if interpreter.has_memberships:
        clipped = tuple(output_node[index].clip(-1, 1) for index in range(interpreter.output_count))
        nodes.append(
            primitive.ExpressionNode("Outputs held within -1 to 1", output_node.value_names, clipped)
        )
        nodes.append(_build_decision_node(interpreter, nodes[-1]))
    scaled_margin = np.minimum(nodes[-1][1] / interpreter.get_confidence_scale(run.epsilon), 1)
    confidence = _append_expression_node(nodes, "Confidence", {"confidence": scaled_margin})[0]
    probabilities = append_probability_nodes(target, output_node, nodes)
    if (rule := get_decision_rule(run)).is_active:
        prediction = append_decision_nodes(rule, probabilities, nodes)
    probability_outputs = append_probability_outputs(probabilities, prediction, nodes)
    if settings.threshold > 0:
        is_below_threshold = (prediction < class_count) * (confidence < settings.threshold)
        thresholded = {
            "answer, counted from 0": prediction + is_below_threshold * (class_count + 1 - prediction)
        }
        prediction = _append_expression_node(
            nodes, f"Not sure below a confidence of {format_percent(settings.threshold)}", thresholded
        )[0]
    labels = (*target.labels, ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL)
    outputs = [
        GraphOutput(f"predicted_{target.name}", f"Predicted {target.name}", prediction, labels, target.name),
        GraphOutput("confidence", "Confidence", confidence, is_fraction=True),
    ]
    if settings.show_memberships and interpreter.has_memberships:
        expressions: dict[str, Any] = {
            label: compute_memberships(output_node[class_index])
            for class_index, label in enumerate(target.labels)
        }
        membership_node = _append_expression_node(nodes, "Memberships", expressions)
        for class_index, label in enumerate(target.labels):
            outputs.append(
                GraphOutput(
                    f"membership_{label}",
                    f"Membership of {label}",
                    membership_node[class_index],
                    is_fraction=True,
                )
            )
    return outputs + probability_outputs


def _append_regression_nodes(
    run: Run, target: RegressionTargets, nodes: list[Node], fields: Mapping[str, InputField]
) -> list[GraphOutput]:
    """Append to `nodes` the inverse target scaling and the intervals. Return the graph outputs."""
    output_node, intercepts = nodes[-1], list(target.centers)
    if target.offset_column:
        nodes.append(_build_numeric_input_node(fields[target.offset_column], nan))
        offset = np.log(nodes[-1][0]) if target.is_log else nodes[-1][0]
        intercepts = [offset + center for center in intercepts]
    expressions = {
        name: output_node[index] * target.scales[index] + intercepts[index]
        for index, name in enumerate(target.names)
    }
    expressions = {
        name: np.exp(expression) if target.is_log else expression for name, expression in expressions.items()
    }
    expressions |= {name: np.maximum(expressions[name], 0) for name in target.non_negative_names}
    predictions, outputs = _append_expression_node(nodes, "Back to the target's units", expressions), []
    coverage = format_percent(run.effective_experiment.settings.coverage)
    for index, (name, interval) in enumerate(zip(target.names, fit_run_intervals(run), strict=True)):
        column = run.requested_experiment.dataset.table.find_column(name)
        make_output = partial(GraphOutput, is_time=bool(column and column.number_format.is_time))
        outputs.append(make_output(f"predicted_{name}", f"Predicted {name}", predictions[index], target=name))
        if interval is not None:
            bounds_node = _append_interval_nodes(interval, predictions[index], name, nodes)
            suffix = f"_{name}" if len(target.names) > 1 else ""
            outputs.append(make_output(f"low{suffix}", f"{coverage} range: from", bounds_node[0]))
            outputs.append(make_output(f"high{suffix}", f"{coverage} range: to", bounds_node[1]))
    return outputs


def _append_interval_nodes(
    interval: PredictionInterval, prediction: Any, name: str, nodes: list[Node]
) -> Node:
    """Append to `nodes` the terms of the noise model of target `name`, then its bounds. Return the last."""
    title, term_values = f"Noise of {name}", {}
    input_nodes = {
        node.field.name: node
        for node in reversed(nodes)
        if isinstance(node, primitive.NumericInputNode | primitive.CategoricalInputNode)
    }

    def append_term(term: NoiseTerm) -> Any:
        source, function = term.source, term.function
        input_node = input_nodes[source.encoder.name] if source.encoder else None
        value_name = f"log scale, by {input_node.field.name if input_node else 'the prediction'}"
        if isinstance(input_node, primitive.CategoricalInputNode):
            codes = np.append(function.values[:-1], function.values[source.missing_level])[:, None]
            nodes.append(replace(input_node, title=title, value_names=(value_name,), codes=codes))
            return nodes[-1][0]
        variable = input_node[int(source.kind is SourceKind.MISSING)] if input_node else prediction
        return _append_expression_node(nodes, title, {value_name: function.interpolate(variable)})[0]

    for term in (*interval.lower.terms, *interval.upper.terms):
        if term.function not in term_values:
            term_values[term.function] = append_term(term)
    low, high = interval.combine_terms(prediction, lambda term: term_values[term.function])
    return _append_expression_node(nodes, f"Range of {name}", {"low": low, "high": high})
