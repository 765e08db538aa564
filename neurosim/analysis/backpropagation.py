"""The forward and backward pass of one row through one network, with every intermediate value."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis.tracing import backpropagate_activation, trace_forward_pass
from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import LOSSES


@dataclass(frozen=True, eq=False)
class LayerTrace:
    inputs: Array  # (inputs,)
    weighted_sums: Array  # (units,) s = w·x + b, before the activation gain
    activations: Array  # (units,)
    deltas: Array  # (units,) ∂E/∂s, which is also the gradient of the biases

    @property
    def weight_gradients(self) -> Array:
        """∂E/∂w, with shape (inputs, units)."""
        return np.outer(self.inputs, self.deltas)


@dataclass(frozen=True, eq=False)
class RowTrace:
    layers: tuple[LayerTrace, ...]
    outputs: Array  # (outputs,) signed
    # The row's loss E, without row weight or weight decay.
    loss: float


def trace_row(network: Ensemble, objective: Objective, features: Array, targets: Array) -> RowTrace:
    """Backpropagate the loss of `features` (inputs,) and signed `targets` through a one-member `network`."""
    features = features.astype(float)
    layer_values = [
        (sums[0, 0], values[0, 0]) for sums, values in trace_forward_pass(network, features[None])
    ]
    output_layer = network.layers[-1]
    output_scale = 2 if ACTIVATIONS[output_layer.activation].is_unsigned else 1
    outputs = output_scale * layer_values[-1][1] - (output_scale - 1)
    loss = LOSSES[objective.loss_key](objective, output_layer.activation)
    loss_arguments = outputs[None, :, None], targets.astype(float)[None, :, None]
    gradient = loss.gradient_scale * loss.compute_gradient(*loss_arguments)[0, :, 0]
    if not loss.uses_pre_activation_gradient:
        gradient = backpropagate_activation(output_layer, *layer_values[-1], output_scale * gradient)
    traces: list[LayerTrace] = []
    for index, layer in reversed(list(enumerate(network.layers))):
        pre_activations, activations = layer_values[index]
        if traces:
            gradient = network.layers[index + 1].weights[0] @ traces[-1].deltas
            gradient = backpropagate_activation(layer, pre_activations, activations, gradient)
        inputs = layer_values[index - 1][1] if index else features
        traces.append(LayerTrace(inputs, pre_activations / layer.gain, activations, layer.gain * gradient))
    return RowTrace(tuple(reversed(traces)), outputs, float(loss.compute_losses(*loss_arguments)[0, 0]))
