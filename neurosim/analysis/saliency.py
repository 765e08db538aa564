"""Pruning saliency: the first-order change in squared error when a weight or input is changed."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis.tracing import backpropagate_activation, trace_forward_pass
from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class LayerSaliency:
    """The inputs, weights and loss gradients of one layer of a single network."""

    inputs: Array  # (rows, inputs)
    weights: Array  # (inputs, units)
    pre_activation_gradients: Array  # (rows, units): gradient of each row's loss

    def compute_weight_saliency(self, new_weights: Array | float = 0.0) -> Array:
        """Return (inputs, units): the saliency of setting each weight to its value in `new_weights`."""
        return (
            np.abs(self.inputs).T
            @ np.abs(self.pre_activation_gradients)
            / len(self.inputs)
            * np.abs(self.weights - new_weights)
        )

    def compute_input_saliency(self, group_starts: Array | None = None) -> Array:
        """Return the saliency of replacing each input, or each group at `group_starts`, by its mean."""
        loss_changes = (self.pre_activation_gradients @ self.weights.T) * (
            self.inputs - self.inputs.mean(axis=0)
        )
        return np.abs(
            loss_changes if group_starts is None else np.add.reduceat(loss_changes, group_starts, axis=1)
        ).mean(axis=0)


def compute_layer_saliencies(
    network: Ensemble, inputs: Array, targets: Array, skip_zero_targets: bool = False
) -> list[LayerSaliency]:
    """Backpropagate the squared error and return one `LayerSaliency` per layer, first layer first."""
    pre_activations, activations = zip(
        *(
            (pre_activation[0], activation[0])
            for pre_activation, activation in trace_forward_pass(network, inputs)
        ),
        strict=True,
    )
    is_unsigned = ACTIVATIONS[network.layers[-1].activation].is_unsigned
    gradient = 4 * (2 * activations[-1] - 1 - targets) if is_unsigned else 2 * (activations[-1] - targets)
    if skip_zero_targets:
        gradient *= targets != 0
    saliencies = []
    for layer_index, layer in reversed(list(enumerate(network.layers))):
        gradient = layer.gain * backpropagate_activation(
            layer, pre_activations[layer_index], activations[layer_index], gradient
        )
        saliencies.append(
            LayerSaliency(activations[layer_index - 1] if layer_index else inputs, layer.weights[0], gradient)
        )
        gradient = gradient @ layer.weights[0].T
    return saliencies[::-1]
