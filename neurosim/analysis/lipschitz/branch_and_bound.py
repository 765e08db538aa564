"""Branch and bound: an upper bound on the data's bounding box that tightens by subdivision."""

from collections.abc import Iterator

import numpy as np

from neurosim.analysis.lipschitz.intervals import bound_activation, bound_jacobian
from neurosim.analysis.lipschitz.lower_bound import compute_jacobian_norms
from neurosim.analysis.lipschitz.network import (
    apply_weights,
    compute_spectral_norms,
    get_activation,
    get_signed_output_scale,
    split_into_blocks,
)
from neurosim.analysis.lipschitz.results import ROUNDING_SAFETY_FACTOR
from neurosim.core.arrays import Array
from neurosim.engine.ensemble import Ensemble

MAX_INPUT_COUNT = 4
_CONVERGENCE_RATIO = 1.005
# Boxes times neurons. A work budget, unlike a timeout, makes the result deterministic.
_WORK_BUDGET = 2e7
_MAX_BOX_COUNT = 200_000


def iter_box_bounds(
    network: Ensemble, low: Array, high: Array, lower_bound: float
) -> Iterator[tuple[float, float, float]]:
    """Yield (fraction of the budget used, lower bound, upper bound) for a canonical `network`."""
    budget = min(_MAX_BOX_COUNT, _WORK_BUDGET / (network.member_count * sum(network.layer_sizes)))
    input_norms = np.linalg.norm(network.layers[0].weights, axis=(0, 2))
    centers, half_widths = (high + low)[None] / 2, (high - low)[None] / 2
    bounds, box_count = _bound_jacobian_norms(network, centers, half_widths), 1
    while True:
        upper_bound = float(bounds.max())
        yield min(1, box_count / budget), lower_bound, upper_bound
        if (
            upper_bound <= _CONVERGENCE_RATIO * lower_bound
            or box_count >= budget
            or not np.any(half_widths * input_norms)
        ):
            return
        split_count = min(
            int(np.clip(box_count // 8, 16, 1024)),
            int(np.count_nonzero(bounds > _CONVERGENCE_RATIO * lower_bound)),
        )
        split_indices = np.argpartition(-bounds, split_count - 1)[:split_count]
        shift = (
            half_widths[split_indices]
            / 2
            * np.eye(len(low))[(half_widths[split_indices] * input_norms).argmax(axis=1)]
        )
        new_centers = np.vstack([centers[split_indices] - shift, centers[split_indices] + shift])
        new_half_widths, new_bounds = (
            np.tile(half_widths[split_indices] - shift, (2, 1)),
            np.tile(bounds[split_indices], 2),
        )
        for block in split_into_blocks(network, 2 * split_count, _count_values_per_neuron(network)):
            block_bounds = _bound_jacobian_norms(network, new_centers[block], new_half_widths[block])
            new_bounds[block] = np.minimum(new_bounds[block], block_bounds)
            yield min(1, box_count / budget), lower_bound, upper_bound
        top_indices = np.argsort(-new_bounds)[:16]
        # Evaluate off-center, because bisection tends to land exactly on ReLU kinks.
        lower_bound = max(
            lower_bound,
            float(
                compute_jacobian_norms(network, (new_centers + new_half_widths / np.pi)[top_indices]).max()
            ),
        )
        centers = np.vstack([np.delete(centers, split_indices, axis=0), new_centers])
        half_widths = np.vstack([np.delete(half_widths, split_indices, axis=0), new_half_widths])
        bounds, box_count = (
            np.concatenate([np.delete(bounds, split_indices), new_bounds]),
            box_count + 2 * split_count,
        )


def _count_values_per_neuron(network: Ensemble) -> int:
    softmax_widths = [
        layer.weights.shape[-1] for layer in network.layers if get_activation(layer).is_layerwise
    ]
    return 4 * max(network.layer_sizes[0], network.layer_sizes[-1], *softmax_widths)


def _bound_jacobian_norms(network: Ensemble, centers: Array, half_widths: Array) -> Array:
    """Return an upper bound on the Jacobian's spectral norm in each box.

    The Jacobian differs from the midpoint Jacobian (every derivative at its interval's midpoint) by one term
    per layer: the true upstream Jacobian, times the layer's derivative deviation, times the downstream
    midpoint Jacobian.
    """
    layer_terms, midpoint = _propagate_jacobian_intervals(network, centers, half_widths)
    scale = get_signed_output_scale(get_activation(network.layers[-1]))
    downstream_jacobian = np.broadcast_to(
        np.eye(network.layer_sizes[-1]), (*midpoint.shape[:2], *[network.layer_sizes[-1]] * 2)
    )
    error = np.zeros_like(midpoint)
    for layer, (derivatives, deviation) in zip(reversed(network.layers), reversed(layer_terms), strict=True):
        error += deviation @ np.abs(downstream_jacobian).mT
        downstream_jacobian = apply_weights(
            _apply_derivatives(downstream_jacobian, derivatives), layer.weights.mT
        )
    midpoint, error = midpoint.mean(axis=0), error.mean(axis=0)
    triangle_bound = compute_spectral_norms(midpoint) + compute_spectral_norms(error)
    return (
        ROUNDING_SAFETY_FACTOR
        * scale
        * np.minimum(triangle_bound, compute_spectral_norms(np.abs(midpoint) + error))
    )


def _propagate_jacobian_intervals(
    network: Ensemble, centers: Array, half_widths: Array
) -> tuple[list[tuple[Array, Array]], Array]:
    """Return each layer's (midpoint derivatives, deviation), and the midpoint Jacobian.

    The Jacobian has shape (members, boxes, inputs, outputs).
    """
    layer_terms: list[tuple[Array, Array]] = []
    activations, value_min, value_max = centers, centers - half_widths, centers + half_widths
    midpoint, error = network.layers[0].weights[:, None], np.zeros(1)
    for layer in network.layers:
        activation, abs_weights, biases = get_activation(layer), np.abs(layer.weights), layer.biases[:, None]
        if layer_terms:
            midpoint, error = apply_weights(midpoint, layer.weights), apply_weights(error, abs_weights)
        abs_bound = np.abs(midpoint) + error
        # Intersect two enclosures of the pre-activations: mean value form and interval arithmetic.
        pre_activations, mean_value_radius = (
            activations @ layer.weights + biases,
            (half_widths[:, None] @ abs_bound)[:, :, 0],
        )
        center, radius = (
            (value_max + value_min) / 2 @ layer.weights + biases,
            (value_max - value_min) / 2 @ abs_weights,
        )
        low, high = (
            np.maximum(pre_activations - mean_value_radius, center - radius),
            np.minimum(pre_activations + mean_value_radius, center + radius),
        )
        activations, (value_min, value_max) = (
            activation.compute_activations(pre_activations),
            bound_activation(activation, low, high),
        )
        derivatives, derivative_radius = bound_jacobian(activation, low, high)
        deviation = _apply_derivatives(abs_bound, derivative_radius)
        midpoint, error = (
            _apply_derivatives(midpoint, derivatives),
            deviation + _apply_derivatives(error, np.abs(derivatives)) if layer_terms else deviation,
        )
        layer_terms.append((derivatives, deviation))
    return layer_terms, midpoint


def _apply_derivatives(matrices: Array, derivatives: Array) -> Array:
    return matrices * derivatives if derivatives.shape[-2] == 1 else matrices @ derivatives
