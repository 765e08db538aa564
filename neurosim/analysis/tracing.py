"""A forward pass that records every layer's values, and backpropagation through one activation."""

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble, Layer


def trace_forward_pass(network: Ensemble, inputs: Array) -> list[tuple[Array, Array]]:
    """Return each layer's pre-activations (including gain) and activations: (members, rows, units)."""
    layer_values, activations = [], inputs
    for layer in network.layers:
        pre_activations = activations @ layer.weights + layer.biases[:, None]
        pre_activations = pre_activations if layer.gain == 1 else layer.gain * pre_activations
        activations = ACTIVATIONS[layer.activation].compute_activations(pre_activations)
        layer_values.append((pre_activations, activations))
    return layer_values


def backpropagate_activation(
    layer: Layer, pre_activations: Array, activations: Array, output_gradient: Array
) -> Array:
    """Convert `output_gradient`, with respect to `activations`, to one for `pre_activations`."""
    if (derivative := ACTIVATIONS[layer.activation].derivative) is not None:
        return output_gradient * derivative(pre_activations)
    return activations * (output_gradient - (output_gradient * activations).sum(axis=-1, keepdims=True))
