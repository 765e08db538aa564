"""Ensembles of trained networks. A single network is an ensemble with one member."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS

_CHUNK_VALUE_COUNT = 1 << 16


@dataclass(frozen=True, eq=False)
class Layer:
    weights: Array  # (members, inputs, units)
    biases: Array  # (members, units)
    activation: str
    steepness: float = 1.0

    @property
    def gain(self) -> float:
        return ACTIVATIONS[self.activation].compute_gain(self.steepness)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Multilayer perceptrons of one architecture whose outputs are averaged.

    Outputs are signed: those of a logistic or softmax output layer are mapped by 2y - 1. Targets, losses,
    interpreters and Lipschitz constants all use this scale.
    """

    layers: tuple[Layer, ...]

    @property
    def member_count(self) -> int:
        return self.layers[0].weights.shape[0]

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        """The input count, the width of each hidden layer, and the output count."""
        return (self.layers[0].weights.shape[1], *(layer.weights.shape[2] for layer in self.layers))

    def get_member(self, index: int) -> Ensemble:
        member_slice = slice(index, index + 1)
        return Ensemble(
            tuple(
                replace(layer, weights=layer.weights[member_slice], biases=layer.biases[member_slice])
                for layer in self.layers
            )
        )

    def flatten_parameters(self) -> Array:
        """Return all weights and biases as one flat array, in the order that `with_parameters` expects."""
        return np.concatenate(
            [array.ravel() for layer in self.layers for array in (layer.weights, layer.biases)]
        )

    def with_parameters(self, flat_parameters: Array) -> Ensemble:
        layers = []
        for layer in self.layers:
            weights, biases, flat_parameters = np.split(
                flat_parameters, np.cumsum([layer.weights.size, layer.biases.size])
            )
            weights, biases = weights.reshape(layer.weights.shape), biases.reshape(layer.biases.shape)
            layers.append(replace(layer, weights=weights, biases=biases))
        return Ensemble(tuple(layers))

    def compute_outputs(self, inputs: Array) -> Array:
        """Return the mean outputs (rows, outputs) for `inputs` (rows, inputs), in the dtype of `inputs`."""
        outputs = np.empty((len(inputs), self.layer_sizes[-1]), dtype=inputs.dtype)
        # Cache-sized chunks bound memory use and are faster than a single pass.
        chunk_size = max(64, _CHUNK_VALUE_COUNT // (self.member_count * max(self.layer_sizes)))
        for start in range(0, len(inputs), chunk_size):
            outputs[start : start + chunk_size] = self.compute_member_outputs(
                inputs[start : start + chunk_size]
            ).mean(axis=0)
        return outputs

    def compute_member_outputs(self, inputs: Array) -> Array:
        """Return the outputs (members, rows, outputs) for `inputs` (rows, inputs)."""
        activations = inputs
        for layer in self.layers:
            pre_activations = activations @ layer.weights.astype(inputs.dtype, copy=False)
            pre_activations += layer.biases[:, None, :]
            activations = ACTIVATIONS[layer.activation].compute_activations(
                pre_activations if layer.gain == 1 else pre_activations * layer.gain
            )
        return 2 * activations - 1 if ACTIVATIONS[self.layers[-1].activation].is_unsigned else activations
