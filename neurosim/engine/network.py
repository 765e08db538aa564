"""Vectorized forward pass and backpropagation for many networks of one architecture.

Parameters are one array (networks, parameters). A layer is a view of it, (networks, units, 1 + inputs), whose
first column holds the biases. Activations are (networks, 1 + units, rows), with a first row of ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.kernels import KERNELS, ONE, TWO, allocate_aligned_zeros


@dataclass(frozen=True)
class ParameterLayout:
    """An architecture and the arrangement of its layers in a flat parameter vector."""

    layer_sizes: tuple[int, ...]  # input count, hidden layer widths, output count
    activations: tuple[str, ...]
    steepness: tuple[float, ...]

    @property
    def parameter_count(self) -> int:
        return sum((1 + input_count) * unit_count for input_count, unit_count in pairwise(self.layer_sizes))

    def get_layer_views(self, flat_parameters: Array) -> list[Array]:
        """Return a view (networks, units, 1 + inputs) of `flat_parameters` for each layer."""
        views, start = [], 0
        for input_count, unit_count in pairwise(self.layer_sizes):
            end = start + (1 + input_count) * unit_count
            views.append(
                flat_parameters[:, start:end]
                .reshape(len(flat_parameters), 1 + input_count, unit_count, copy=False)
                .mT
            )
            start = end
        return views

    def get_weight_views(self, flat_parameters: Array) -> list[Array]:
        """Return a view (networks, inputs, units) of each layer's weights, contiguous for each network."""
        return [layer.mT[:, 1:] for layer in self.get_layer_views(flat_parameters)]

    def build_weight_mask(self) -> Array:
        """Return a mask (1, parameters) that is True for weights and False for biases."""
        mask = np.ones((1, self.parameter_count), bool)
        for layer in self.get_layer_views(mask):
            layer[:, :, 0] = False
        return mask


class _LayerBuffers:
    def __init__(
        self, weights: Array, activation: str, steepness: float, row_count: int, is_hidden: bool
    ) -> None:
        network_count, unit_count, _ = weights.shape
        self.weights, self.transposed_weights = weights, weights[:, :, 1:].mT
        self.gain = ACTIVATIONS[activation].compute_gain(steepness)
        self.augmented_activations, padded_delta = (
            allocate_aligned_zeros((network_count, is_hidden + unit_count, row_count), weights.dtype)
            for _ in "ab"
        )
        self.activations, self.delta = self.augmented_activations[:, is_hidden:], padded_delta[:, is_hidden:]
        self.bias_row = self.augmented_activations[:, :is_hidden]
        # Contiguous arrays are faster than slices, so the bias row passes through the activation and is then
        # reset.
        is_elementwise = KERNELS[activation].is_elementwise
        self.kernel = KERNELS[activation](self.augmented_activations if is_elementwise else self.activations)
        self.kernel_delta = padded_delta if is_elementwise else self.delta
        self.backpropagate_delta = (
            _make_outer_product(self.transposed_weights, row_count) if unit_count == 1 else np.matmul
        )


def _make_outer_product(left: Array, row_count: int) -> Callable[[Array, Array, Array], Array]:
    """Return a replacement for `matmul` with inner dimension 1.

    `matmul` and broadcasting are both slow in that case, so large operands are zero-padded to inner dimension
    2.
    """
    network_count, unit_count, _ = left.shape
    if network_count * unit_count * row_count < 4096:
        return np.multiply
    padded_columns, padded_rows = (
        np.zeros((network_count, 2, unit_count), left.dtype).mT,
        np.zeros((network_count, 2, row_count), left.dtype),
    )

    def compute_product(column: Array, row: Array, out: Array) -> Array:
        padded_columns[:, :, :1], padded_rows[:, :1] = column, row
        return np.matmul(padded_columns, padded_rows, out)

    return compute_product


class PropagationBuffers:
    """Buffers for a fixed `row_count`, bound to `parameters` that the caller updates in place."""

    def __init__(self, layout: ParameterLayout, parameters: Array, row_count: int) -> None:
        layer_specs = zip(
            layout.get_layer_views(parameters), layout.activations, layout.steepness, strict=True
        )
        self._layers = [
            _LayerBuffers(*layer, row_count, is_hidden=index < len(layout.activations) - 1)
            for index, layer in enumerate(layer_specs)
        ]
        self._is_unsigned = ACTIVATIONS[layout.activations[-1]].is_unsigned
        self._reversed_layer_pairs = list(pairwise(reversed(self._layers)))

    def forward(self, inputs: Array) -> Array:
        """Map `inputs` (networks, 1 + inputs, rows) to signed outputs (networks, outputs, rows)."""
        for layer in self._layers:
            np.matmul(layer.weights, inputs, layer.activations)
            if layer.gain != 1:
                layer.activations *= layer.gain
            layer.kernel.forward()
            layer.bias_row.fill(1)
            inputs = layer.augmented_activations
        return TWO * inputs - ONE if self._is_unsigned else inputs

    def backward(
        self, inputs: Array, delta: Array, is_pre_activation_gradient: bool = False
    ) -> Iterator[tuple[Array, Array]]:
        """Backpropagate the output gradient `delta`, from the last layer to the first.

        Yield each layer's pre-activation gradient and its inputs. Buffers are reused, so consume each pair
        before requesting the next.
        """
        layer = self._layers[-1]
        if not is_pre_activation_gradient:
            layer.kernel.backward(delta)
            if self._is_unsigned:
                delta *= TWO
        if layer.gain != 1:
            delta *= layer.gain
        for next_layer, layer in self._reversed_layer_pairs:
            yield delta, layer.augmented_activations
            delta = next_layer.backpropagate_delta(next_layer.transposed_weights, delta, layer.delta)
            layer.kernel.backward(layer.kernel_delta)
            if layer.gain != 1:
                delta *= layer.gain
        yield delta, inputs
