"""The canonical form of an ensemble that the bounds operate on, and its exact Jacobians."""

import numpy as np

from neurosim.analysis.tracing import backpropagate_activation, trace_forward_pass
from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS, Activation
from neurosim.engine.ensemble import Ensemble, Layer

_BLOCK_ELEMENT_COUNT = 1 << 18


def to_canonical_network(ensemble: Ensemble) -> Ensemble:
    """Return an equivalent float64 ensemble with each layer's gain folded into its weights.

    Softmax is shift-invariant, so its weights are centered, which tightens every bound.
    """
    layers = []
    for layer in ensemble.layers:
        weights, biases = layer.gain * layer.weights.astype(float), layer.gain * layer.biases.astype(float)
        if get_activation(layer).is_layerwise:
            weights -= weights.mean(axis=-1, keepdims=True)
        layers.append(Layer(weights, biases, layer.activation))
    return Ensemble(tuple(layers))


def has_safe_weight_norms(ensemble: Ensemble) -> bool:
    """Return whether the weights, and the fourth power of the product of their norms, are finite."""
    weight_norms = [
        layer.gain * np.linalg.norm(layer.weights.astype(float), axis=(1, 2)).max()
        for layer in ensemble.layers
    ]
    return bool(np.log10(np.maximum(weight_norms, 1)).sum() < 70)


def get_activation(layer: Layer) -> Activation:
    return ACTIVATIONS[layer.activation]


def get_max_derivative(activation: Activation) -> float:
    return max(abs(derivative) for derivative in activation.derivative_range)


def get_signed_output_scale(output_activation: Activation) -> float:
    return 2.0 if output_activation.is_unsigned else 1.0


def compute_norms_from_grams(grams: Array) -> Array:
    """Return the spectral norm of each matrix M, given its Gram matrix M Mᵀ."""
    max_eigenvalues = np.linalg.eigvalsh(grams)[..., -1].clip(min=0)
    return np.sqrt(max_eigenvalues)


def compute_spectral_norms(matrices: Array) -> Array:
    wide = matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.mT
    return compute_norms_from_grams(wide @ wide.mT)


def apply_weights(matrices: Array, weights: Array) -> Array:
    """Multiply (members, points, k, a) by (members, a, b) as one matrix product per member."""
    flat = matrices.reshape(len(matrices), -1, matrices.shape[-1]) @ weights
    return flat.reshape(*matrices.shape[:-1], weights.shape[-1])


def split_into_blocks(network: Ensemble, point_count: int, values_per_neuron: int) -> list[slice]:
    """Split `point_count` points into slices that fit the CPU cache at `values_per_neuron`."""
    block_size = max(
        1, _BLOCK_ELEMENT_COUNT // (network.member_count * max(network.layer_sizes) * values_per_neuron)
    )
    return [slice(start, start + block_size) for start in range(0, point_count, block_size)]


def compute_jacobians(network: Ensemble, points: Array) -> Array:
    """Return a canonical `network`'s (points, outputs, inputs) Jacobians at (points, inputs)."""
    result = get_signed_output_scale(get_activation(network.layers[-1])) * np.eye(network.layer_sizes[-1])
    for layer, (pre_activations, activations) in zip(
        network.layers[::-1], trace_forward_pass(network, points)[::-1], strict=True
    ):
        result = backpropagate_activation(layer, pre_activations[:, :, None], activations[:, :, None], result)
        result = apply_weights(result, layer.weights.mT)
    return result.mean(axis=0)
