"""A linear skip connection that keeps the default network competitive with linear regression.

SiLU and ReLU satisfy g(s) - g(-s) = s, so a pair of neurons per layer can implement the identity. These pairs
are inactive during training. Afterwards they propagate a ridge regression, which is blended with the
network's output at the weight that minimizes the validation loss.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.data_loaders import get_training_indices, sample_evenly
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import FitRequest, Objective, Samples
from neurosim.engine.network import ParameterLayout

_RIDGE_PENALTIES = 10 ** np.arange(-4, 4.1, 0.5)
_BLEND_WEIGHTS = np.linspace(0, 1, 21)
# The approximate blend weight that an uninformative linear model gets by chance.
_NULL_BLEND_WEIGHT = 0.15
# These limits keep the ridge fit under a second.
_MAX_ROW_COUNT, _MAX_SYSTEM_SIZE = 6000, 600


def supports_skip_connection(request: FitRequest, layout: ParameterLayout, objective: Objective) -> bool:
    """Return whether `request` is a default regression, and the skip units are a small part of each layer."""
    *hidden_activations, output_activation = layout.activations
    return (
        request.is_decay_automatic
        and (objective.loss_key, output_activation) == ("mse", "linear")
        and set(hidden_activations) <= {"silu", "relu"}
        and not objective.skip_zero_targets
        and min(layout.layer_sizes[1:-1]) >= max(16, 8 * layout.layer_sizes[-1])
        and min(request.row_count, layout.layer_sizes[0]) <= _MAX_SYSTEM_SIZE
    )


def reserve_skip_units(layers: list[Array]) -> None:
    """Disconnect the last units of each hidden layer. Their activations and gradients then stay 0."""
    reserved_count = 2 * layers[-1].shape[1]
    for layer, next_layer in pairwise(layers):
        layer[:, -reserved_count:] = next_layer[:, :, -reserved_count:] = 0


def add_linear_skip_connection(ensemble: Ensemble, samples: Samples) -> Ensemble:
    """Return `ensemble` blended with a ridge regression per member, tuned on the validation rows."""
    weights = (
        np.ones(len(samples.inputs)) if samples.weights is None else samples.weights / samples.weights.mean()
    )
    coefficients, member_ridge_residuals, member_network_residuals = [], [], []
    is_unbinned = ~samples.get_bin_mask()
    unbinned_inputs = samples.inputs[:, is_unbinned]
    for member_index, validation_indices in enumerate(samples.validation_indices):
        training_indices, validation_indices = (
            sample_evenly(get_training_indices(samples, member_index), _MAX_ROW_COUNT),
            sample_evenly(validation_indices, _MAX_ROW_COUNT),
        )
        coefficients.append(
            _fit_ridge_path(
                unbinned_inputs[training_indices],
                samples.targets[training_indices],
                weights[training_indices],
            )
        )
        inputs, targets, sqrt_weights = (
            samples.inputs[validation_indices],
            samples.targets[validation_indices],
            np.sqrt(weights[validation_indices, None]),
        )
        member_ridge_residuals.append(
            (inputs[:, is_unbinned] @ coefficients[-1][:, 1:] + coefficients[-1][:, :1] - targets)
            * sqrt_weights
        )
        member_network_residuals.append(
            (ensemble.get_member(member_index).compute_outputs(inputs) - targets) * sqrt_weights
        )
    ridge_residuals, network_residuals = (
        np.concatenate(member_ridge_residuals, axis=1),
        np.concatenate(member_network_residuals),
    )
    best_penalty_index = _compute_pseudo_huber(ridge_residuals).sum(axis=(1, 2)).argmin()
    difference = network_residuals - ridge_residuals[best_penalty_index]
    losses = _compute_pseudo_huber(network_residuals - _BLEND_WEIGHTS[:, None, None] * difference).sum(axis=1)
    blend_weights = (_BLEND_WEIGHTS[losses.argmin(axis=0)] - _NULL_BLEND_WEIGHT) / (1 - _NULL_BLEND_WEIGHT)
    if not (blend_weights > 0).any():
        return ensemble
    all_coefficients = np.zeros((len(coefficients), 1 + len(is_unbinned), len(blend_weights)))
    all_coefficients[:, np.append(True, is_unbinned)] = np.array(coefficients)[:, best_penalty_index]
    return _insert_skip_weights(ensemble, all_coefficients, blend_weights.clip(0))


def _compute_pseudo_huber(residuals: Array) -> Array:
    """Return the pseudo-Huber loss with δ = 0.5, which keeps a few outliers from deciding a choice."""
    squares = np.square(residuals)
    return squares / (0.5 + np.sqrt(0.25 + squares))


def _fit_ridge_path(inputs: Array, targets: Array, weights: Array) -> Array:
    """Return ridge coefficients (penalties, 1 + inputs, outputs), with the intercept first."""
    normalized_weights, sqrt_weights = weights / (weights.sum() or 1), np.sqrt(weights, dtype=float)[:, None]
    input_mean, target_mean = normalized_weights @ inputs, normalized_weights @ targets
    x, y = (inputs - input_mean) * sqrt_weights, (targets - target_mean) * sqrt_weights
    if x.shape[1] <= len(x):
        eigenvalues, basis = np.linalg.eigh(x.T @ x)
        projected = basis.T @ (x.T @ y)
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(x @ x.T)
        basis, projected = x.T @ eigenvectors, eigenvectors.T @ y
    coefficients = basis @ (projected / (np.maximum(eigenvalues, 0) + _RIDGE_PENALTIES[:, None])[:, :, None])
    return np.concatenate([(target_mean - input_mean @ coefficients)[:, None], coefficients], axis=1)


def _insert_skip_weights(ensemble: Ensemble, coefficients: Array, blend_weights: Array) -> Ensemble:
    """Return `ensemble` with the linear model written into its skip units.

    `coefficients` is (members, 1 + inputs, outputs); `blend_weights` is the linear model's weight per output.
    """
    first_layer, *middle_layers, output_layer = layers = [
        replace(layer, weights=layer.weights.copy(), biases=layer.biases.copy()) for layer in ensemble.layers
    ]
    signs = np.kron([[1], [-1]], np.eye(len(blend_weights)))  # (skip units, outputs)
    skip_units = slice(-len(signs), None)
    skip_weights = coefficients * blend_weights @ signs.T
    first_layer.biases[:, skip_units], first_layer.weights[:, :, skip_units] = (
        skip_weights[:, 0],
        skip_weights[:, 1:],
    )
    for layer in middle_layers:
        layer.weights[:, skip_units, skip_units] = signs @ signs.T
    output_layer.weights[:] *= 1 - blend_weights
    output_layer.biases[:] *= 1 - blend_weights
    output_layer.weights[:, skip_units] = signs
    return Ensemble(tuple(layers))
