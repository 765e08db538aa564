"""Names of neurons and weights, and the formulas of a followed row with their actual numbers."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_number, quote_text, truncate_text
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.losses import LOSSES
from neurosim.interpreters.base import NO_CLASS
from neurosim.project.model import Model
from neurosim.project.targets import ClassificationTarget
from neurosim.simulator.editable_network import ParameterRef
from neurosim.simulator.followed_row import FollowedRow, ParameterUpdate
from neurosim.simulator.neurons import (
    DEAD_OUTPUT,
    SATURATED_ROW_FRACTION,
    SATURATED_SLOPE_FRACTION,
    NeuronState,
)
from neurosim.simulator.sample import SimulatorSample

_MAX_TERM_COUNT, _MAX_OUTPUT_COUNT = 4, 5
NEURON_STATE_DESCRIPTIONS = {
    NeuronState.DEAD: f"Dead: its output is below {DEAD_OUTPUT} on every row, so it passes nothing on.",
    NeuronState.SATURATED: (
        f"Saturated: on {SATURATED_ROW_FRACTION:.0%} of the rows its slope is under "
        f"{SATURATED_SLOPE_FRACTION:.0%} of the steepest, so it learns slowly."
    ),
    NeuronState.SILENCED: "Silenced: its outgoing weights are removed.",
}


def format_value(value: float, digits: int = 3) -> str:
    """Format `value` for a formula, with a true minus sign."""
    return format_number(float(value) + 0.0, digits).replace("-", "−")


def format_neuron_name(model: Model, layer_index: int, unit_index: int) -> str:
    """Return the name of a neuron of `Ensemble.layers[layer_index]`; -1 is the layer of input features."""
    prefix = (
        "" if layer_index < 0 else "Output " if layer_index == len(model.ensemble.layers) - 1 else "Neuron "
    )
    return prefix + _format_unit_label(model, layer_index, unit_index)


def format_parameter_name(model: Model, parameter: ParameterRef) -> str:
    """Return a name that fits an axis, such as "x → 1.3" or "bias → 2.1"."""
    layer_index, source_index = parameter.layer_index, parameter.source_index
    source = "bias" if source_index is None else _format_unit_label(model, layer_index - 1, source_index)
    return f"{source} → {_format_unit_label(model, layer_index, parameter.unit_index)}"


def _format_unit_label(model: Model, layer_index: int, unit_index: int) -> str:
    if layer_index < 0:
        return model.encoder.feature_names[unit_index]
    if layer_index == len(model.ensemble.layers) - 1:
        return model.target.output_names[unit_index]
    return f"{layer_index + 1}.{unit_index + 1}"


def format_forward_formula(model: Model, row: FollowedRow, neuron: ParameterRef) -> str:
    """Return a formula such as "tanh(0.82·0.4 − 1.31·0.95 + 0.1) = tanh(−0.816) = −0.673"."""
    layer, trace = model.ensemble.layers[neuron.layer_index], row.trace.layers[neuron.layer_index]
    unit_index, activation = neuron.unit_index, ACTIVATIONS[layer.activation]
    terms = _format_products(layer.weights[neuron.member_index, :, unit_index], trace.inputs)
    weighted_sum = _join_terms([*terms, format_value(layer.biases[neuron.member_index, unit_index])])
    name = activation.label.lower() if activation.label.istitle() else activation.label
    sum_text = format_value(trace.weighted_sums[unit_index])
    argument = sum_text if layer.gain == 1 else f"{format_value(layer.gain)}·{_parenthesize(sum_text)}"
    if activation.is_layerwise:
        argument += ", the other outputs' sums"
    output = format_value(trace.activations[unit_index])
    return f"s = {weighted_sum} = {sum_text};  a = {name}({argument}) = {output}"


def format_backward_formula(model: Model, row: FollowedRow, neuron: ParameterRef) -> str:
    """Return how the δ = ∂E/∂s of `neuron` follows from the loss or from the next layer's δ."""
    layers, unit_index = model.ensemble.layers, neuron.unit_index
    layer, trace = layers[neuron.layer_index], row.trace.layers[neuron.layer_index]
    delta, derivative = format_value(trace.deltas[unit_index]), ACTIVATIONS[layer.activation].derivative
    if neuron.layer_index == len(layers) - 1:
        output, target = (format_value(values[unit_index]) for values in (row.trace.outputs, row.targets))
        return f"signed output {output}, target {target};  δ = ∂E/∂s = {delta}"
    if derivative is None:
        return f"δ = ∂E/∂s = {delta}"
    slope = layer.gain * derivative(layer.gain * trace.weighted_sums[unit_index : unit_index + 1])[0]
    terms = _format_products(
        layers[neuron.layer_index + 1].weights[neuron.member_index, unit_index],
        row.trace.layers[neuron.layer_index + 1].deltas,
    )
    return f"δ = slope·Σw·δ = {format_value(slope)}·({_join_terms(terms)}) = {delta}"


def format_update(update: ParameterUpdate) -> str:
    """Return the gradient of one weight and its gradient descent step."""
    value, gradient = format_value(update.value, 4), format_value(update.gradient)
    step = _parenthesize(gradient)
    if update.weight_decay:
        step = f"({gradient} + 2·{format_value(update.weight_decay)}·{_parenthesize(value)})"
    product = f"{format_value(update.delta)}·{_parenthesize(format_value(update.input_value))}"
    return (
        f"∂E/∂w = δ·input = {product} = {gradient};  a step on this row alone: "
        f"w ← {value} − {format_value(update.learning_rate)}·{step} = {format_value(update.new_value, 4)}"
    )


def describe_row_loss(row: FollowedRow, sample: SimulatorSample) -> str:
    note = " Training skips this validation row." if row.is_validation_row else ""
    return f"{LOSSES[sample.objective.loss_key].label} of this row: E = {format_value(row.trace.loss)}.{note}"


def describe_prediction(model: Model, row: FollowedRow, sample: SimulatorSample) -> str:
    """Return how the interpreter reads the outputs of the whole ensemble, and the row's actual target."""
    target, member_count = model.target, model.ensemble.member_count
    if not isinstance(target, ClassificationTarget):
        subject = "Scaled back:" if member_count == 1 else f"Mean of {member_count} members, scaled back:"
        pairs = list(zip(target.names, row.predictions[0], row.actual[0], strict=True))[:2]
        results = (
            f"{truncate_text(name, 30)} = {format_value(predicted, 4)} (actual {format_value(actual, 4)})"
            for name, predicted, actual in pairs
        )
        return f"{subject} {', '.join(results)}."
    interpreter = target.interpreter
    reading = interpreter.decode_outputs(row.predictions, sample.experiment.resolve_epsilon(interpreter))
    outputs = [format_value(output, 2) for output in row.predictions[0, :_MAX_OUTPUT_COUNT]]
    outputs += ["…"] * (row.predictions.shape[1] > _MAX_OUTPUT_COUNT)
    class_index = int(reading.classes[0])
    label = "no answer" if class_index == NO_CLASS else quote_text(target.labels[class_index])
    subject = "the signed outputs" if member_count == 1 else f"the mean of {member_count} members"
    return (
        f"{interpreter.label} reads {subject} ({', '.join(outputs)}) as {label}, margin "
        f"{format_value(reading.margins[0], 2)}. Actual: {quote_text(target.labels[int(row.actual[0])])}."
    )


def _format_products(weights: Array, values: Array) -> list[str]:
    """Return the terms weight·value. Beyond `_MAX_TERM_COUNT`, the smallest are added into one term."""
    products, indices = weights * values, np.arange(len(weights))
    if len(indices) > _MAX_TERM_COUNT:
        indices = np.sort(np.argsort(-np.abs(products))[: _MAX_TERM_COUNT - 1])
    terms = [f"{format_value(weights[i])}·{_parenthesize(format_value(values[i]))}" for i in indices]
    if other_count := len(weights) - len(indices):
        other_sum = format_value(np.delete(products, indices).sum())
        terms.append(f"{other_sum} [{format_count(other_count, 'other term')}]")
    return terms


def _parenthesize(text: str) -> str:
    return f"({text})" if text.startswith("−") else text


def _join_terms(terms: list[str]) -> str:
    return terms[0] + "".join(
        f" − {term[1:]}" if term.startswith("−") else f" + {term}" for term in terms[1:]
    )
