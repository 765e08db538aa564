"""What each neuron of one network computes: its response over the chosen inputs, and its state."""

from enum import IntEnum

import numpy as np

from neurosim.analysis.tracing import trace_forward_pass
from neurosim.core.arrays import Array, Indices
from neurosim.engine.activations import ACTIVATIONS
from neurosim.simulator.editable_network import EditableNetwork

# A rectifier is dead if its output is below this size on every row.
DEAD_OUTPUT = 0.01
# A bounded neuron is saturated if its slope is below this fraction of the maximum on this fraction of rows.
SATURATED_SLOPE_FRACTION, SATURATED_ROW_FRACTION = 0.05, 0.95


class NeuronState(IntEnum):
    ACTIVE = 0
    DEAD = 1
    SATURATED = 2
    SILENCED = 3


def find_neuron_states(network: EditableNetwork, member_index: int, features: Array) -> list[Indices]:
    """Return the `NeuronState` of each neuron of each layer, given the rows `features`."""
    member = network.ensemble.get_member(member_index)
    states = [np.full(size, NeuronState.ACTIVE) for size in member.layer_sizes[1:]]
    for layer_index, (pre_activations, activations) in enumerate(trace_forward_pass(member, features)[:-1]):
        activation = ACTIVATIONS[member.layers[layer_index].activation]
        if activation.is_bounded and activation.derivative is not None:
            slopes = activation.derivative(pre_activations[0])
            flat_fractions = (slopes < SATURATED_SLOPE_FRACTION * activation.derivative_range[1]).mean(axis=0)
            states[layer_index][flat_fractions >= SATURATED_ROW_FRACTION] = NeuronState.SATURATED
        elif not activation.is_bounded and np.isfinite(activation.value_range[0]):
            states[layer_index][np.abs(activations[0]).max(axis=0) < DEAD_OUTPUT] = NeuronState.DEAD
        states[layer_index][network.find_silenced_units(member_index, layer_index)] = NeuronState.SILENCED
    return states


def compute_neuron_responses(
    network: EditableNetwork, member_index: int, grid_features: Array
) -> list[Array]:
    """Return each layer's activations (units, y, x) on `grid_features` (y, x, features)."""
    member, (y_count, x_count, _) = network.ensemble.get_member(member_index), grid_features.shape
    return [
        activations[0].T.reshape(-1, y_count, x_count)
        for _, activations in trace_forward_pass(member, grid_features.reshape(y_count * x_count, -1))
    ]


def normalize_responses(responses: Array, activation_key: str) -> Array:
    """Map `responses` (units, y, x) to [-1, 1]: a bounded activation by its range, another by its peak.

    A peak below 1 is not stretched, so that a weak neuron looks pale.
    """
    low, high = ACTIVATIONS[activation_key].value_range
    responses = np.nan_to_num(responses)
    if ACTIVATIONS[activation_key].is_bounded:
        return (2 * responses - (low + high)) / (high - low)
    return responses / np.maximum(np.abs(responses).max(axis=(1, 2), keepdims=True), 1)
