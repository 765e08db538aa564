"""Prediction for many rows that differ in a few columns, reusing first-layer pre-activations."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.kernels import KERNELS, Kernel, allocate_aligned_zeros

_BLOCK_ELEMENT_COUNT = 1 << 16


class IncrementalPredictor:
    """Predicts from all members' first-layer pre-activations: float32, shape (neurons, rows)."""

    def __init__(self, ensemble: Ensemble, spans: Sequence[slice]) -> None:
        """`spans` holds each column's slice of the encoded features; a slice may be empty."""
        self.spans, self._member_count = spans, ensemble.member_count
        self._layers = [
            (
                np.ascontiguousarray(layer.gain * layer.weights.mT, np.float32),
                (layer.gain * layer.biases[:, :, None]).astype(np.float32),
                KERNELS[layer.activation],
            )
            for layer in ensemble.layers
        ]
        weights, biases, _ = self._layers[0]
        self._weights, self._biases = weights.reshape(biases.size, -1), biases.reshape(-1, 1)
        self._is_unsigned = ACTIVATIONS[ensemble.layers[-1].activation].is_unsigned
        # Blocks of this many rows fit in the CPU cache.
        self.block_size = max(
            32, _BLOCK_ELEMENT_COUNT // (ensemble.member_count * max(ensemble.layer_sizes[1:]))
        )
        self._get_buffers = lru_cache(maxsize=8)(self._allocate_buffers)

    def compute_pre_activations(self, features: Array) -> Array:
        """Return the first-layer pre-activations for `features` of shape (rows, features)."""
        return self._weights @ features.T + self._biases

    def compute_column_delta(self, column: int, feature_deltas: Array) -> Array:
        """Return the pre-activation change due to `feature_deltas`, (rows, features of `column`)."""
        return np.dot(self._weights[:, self.spans[column]], feature_deltas.T)

    def compute_column_deltas(self, feature_delta: Array) -> Array:
        """Return (neurons, columns): each column's pre-activation change for one row's `feature_delta`."""
        cumulative = np.zeros((len(self._weights), 1 + len(feature_delta)))
        np.cumsum(self._weights * feature_delta, axis=1, dtype=float, out=cumulative[:, 1:])
        starts, stops = zip(*((span.start, span.stop) for span in self.spans), strict=True)
        return (cumulative[:, stops] - cumulative[:, starts]).astype(np.float32)

    def compute_outputs(self, pre_activations: Array, deltas: Array | None = None) -> Array:
        """Return the ensemble's (rows, outputs) for `pre_activations` plus `deltas` of the same shape."""
        outputs = np.empty((pre_activations.shape[1], self._layers[-1][0].shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(outputs), self.block_size):
                block = slice(start, start + self.block_size)
                outputs[block] = self._forward_block(
                    pre_activations[:, block], 0 if deltas is None else deltas[:, block]
                ).T
        outputs /= self._member_count
        return 2 * outputs - 1 if self._is_unsigned else outputs

    def _forward_block(self, pre_activations: Array, deltas: Array | int) -> Array:
        (activations, kernel), *later_buffers = self._get_buffers(pre_activations.shape[1])
        np.add(pre_activations, deltas, out=activations.reshape(pre_activations.shape))
        kernel.forward()
        for (weights, biases, _), (next_activations, kernel) in zip(
            self._layers[1:], later_buffers, strict=True
        ):
            activations = np.matmul(weights, activations, out=next_activations)
            activations += biases
            kernel.forward()
        return np.add.reduce(activations)

    def _allocate_buffers(self, row_count: int) -> list[tuple[Array, Kernel]]:
        arrays = [
            allocate_aligned_zeros((*weights.shape[:2], row_count), np.float32)
            for weights, _, _ in self._layers
        ]
        return [
            (array, kernel_class(array))
            for array, (_, _, kernel_class) in zip(arrays, self._layers, strict=True)
        ]


def estimate_multiplication_count(ensemble: Ensemble) -> int:
    """Estimate the multiplications per incremental prediction, counting an activation as 30."""
    later_weight_count = sum(layer.weights.size for layer in ensemble.layers[1:])
    return 1000 + later_weight_count + 30 * ensemble.member_count * sum(ensemble.layer_sizes[1:])
