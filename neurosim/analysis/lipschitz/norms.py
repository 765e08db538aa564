"""Closed-form upper bounds: the architecture bound, the product of norms and ECLipsE-Fast."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from neurosim.analysis.lipschitz.network import (
    compute_norms_from_grams,
    compute_spectral_norms,
    get_activation,
    get_max_derivative,
    get_signed_output_scale,
)
from neurosim.analysis.lipschitz.results import ROUNDING_SAFETY_FACTOR
from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import Architecture


def compute_max_derivatives(activations: tuple[str, ...], steepness: tuple[float, ...]) -> Array:
    """Return each layer's maximum derivative; the last includes the scaling to signed outputs."""
    layer_activations = [ACTIVATIONS[key] for key in activations]
    derivatives = np.array(
        [
            get_max_derivative(activation) * abs(activation.compute_gain(layer_steepness))
            for activation, layer_steepness in zip(layer_activations, steepness, strict=True)
        ]
    )
    derivatives[-1] *= get_signed_output_scale(layer_activations[-1])
    return derivatives


def compute_architecture_bound(
    architecture: Architecture, input_count: int, output_count: int, weight_limit: float | None
) -> float:
    """Return a Lipschitz bound for `architecture` that holds for all weights within `weight_limit`."""
    if weight_limit is None:
        return math.inf
    norms = [
        weight_limit * math.sqrt(fan_in * fan_out)
        for fan_in, fan_out in pairwise((input_count, *architecture.hidden_sizes, output_count))
    ]
    return math.prod(
        [*norms, *compute_max_derivatives(architecture.activations, architecture.steepness).tolist()]
    )


def compute_min_width(
    architecture: Architecture,
    input_count: int,
    output_count: int,
    weight_limit: float | None,
    constant: float,
) -> int | None:
    """Return the smallest uniform hidden width whose architecture bound reaches `constant`, or None."""
    depth = len(architecture.hidden_sizes)
    unit_width_bound = compute_architecture_bound(
        replace(architecture, hidden_sizes=(1,) * depth), input_count, output_count, weight_limit
    )
    if not depth or not unit_width_bound > 0 or not math.isfinite(constant / unit_width_bound):
        return None
    return max(1, math.ceil((constant / unit_width_bound) ** (1 / depth) / ROUNDING_SAFETY_FACTOR))


def compute_layer_norms(ensemble: Ensemble) -> Array:
    """Return the spectral norm of each weight matrix, with shape (members, layers)."""
    return np.column_stack([compute_spectral_norms(layer.weights.astype(float)) for layer in ensemble.layers])


def compute_eclipse_gram(network: Ensemble) -> Array:
    """Return G, (members, outputs, outputs), such that c · logits is √(cᵀGc)-Lipschitz for every c.

    This is ECLipsE-Fast. `network` must be canonical.
    """
    gram = network.layers[0].weights.mT @ network.layers[0].weights
    for layer, next_layer in pairwise(network.layers):
        low, high = get_activation(layer).derivative_range
        if high > low:
            multiplier = 2 * np.linalg.eigvalsh(gram)[:, -1, None, None]
            identity = np.eye(gram.shape[-1])
            # For constant pre-activations the multiplier is zero; any positive value keeps the solve regular.
            slack = np.where(multiplier > 0, multiplier, 1) * identity - gram
            inflated = gram + gram @ np.linalg.solve(slack, gram)
            gram = ((low + high) / 2) ** 2 * inflated + ((high - low) / 2) ** 2 * multiplier * identity
        else:
            gram = high**2 * gram
        gram = next_layer.weights.mT @ gram @ next_layer.weights
    return gram


def compute_logit_bounds(network: Ensemble, gram: Array) -> Array:
    """Return Lipschitz bounds on each member's logits, (members, 1, outputs), from the ECLipsE `gram`.

    Under softmax, bound each logit difference instead: (members, outputs, outputs).
    """
    squares = np.diagonal(gram, axis1=1, axis2=2)[:, None]
    if get_activation(network.layers[-1]).is_layerwise:
        pair_sums = squares + squares.mT
        squares = (pair_sums * (1 + 1e-12) - 2 * gram) * (1 - np.eye(gram.shape[-1]))
    return ROUNDING_SAFETY_FACTOR * np.sqrt(np.maximum(squares, 0))


def compute_softmax_bound(difference_bounds: Array) -> float:
    """Bound signed softmax outputs, which change by at most 1/√2 of the largest logit difference."""
    return float(difference_bounds.max(axis=(1, 2)).mean() / math.sqrt(2))


def compute_closed_form_bound(network: Ensemble, gram: Array) -> float:
    output = get_activation(network.layers[-1])
    if output.is_layerwise:
        return compute_softmax_bound(compute_logit_bounds(network, gram))
    return float(
        ROUNDING_SAFETY_FACTOR
        * get_signed_output_scale(output)
        * get_max_derivative(output)
        * compute_norms_from_grams(gram).mean()
    )
