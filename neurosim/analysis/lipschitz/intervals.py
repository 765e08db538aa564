"""Interval bounds on activations for pre-activations in [low, high]. The last axis is neurons."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.activations import Activation

_SEGMENT_COUNT = 4


def bound_derivative(activation: Activation, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the minimum and maximum derivative of an elementwise `activation` on [`low`, `high`]."""
    assert activation.derivative is not None
    at_low, at_high = activation.derivative(low), activation.derivative(high)
    minimum, maximum = np.minimum(at_low, at_high), np.maximum(at_low, at_high)
    for inflection_point in activation.derivative_extrema:
        derivative, inside = (
            activation.derivative(np.array([float(inflection_point)])),
            (low < inflection_point) & (inflection_point < high),
        )
        np.minimum(minimum, derivative, out=minimum, where=inside)
        np.maximum(maximum, derivative, out=maximum, where=inside)
    return minimum, maximum


def bound_activation(activation: Activation, low: Array, high: Array) -> tuple[Array, Array]:
    """Return lower and upper bounds on the output of `activation` on [`low`, `high`]."""
    if activation.is_layerwise:
        return _compute_softmax_extreme(low, high), _compute_softmax_extreme(high, low)
    minimum, maximum = activation.compute_activations(low), activation.compute_activations(high)
    if activation.derivative_range[0] < 0:
        max_decrease = np.minimum(bound_derivative(activation, low, high)[0], 0) * (high - low)
        minimum, maximum = (
            np.maximum(minimum + max_decrease, activation.value_range[0]),
            maximum - max_decrease,
        )
    return minimum, maximum


def _compute_softmax_extreme(logits: Array, other_logits: Array) -> Array:
    """Return each neuron's softmax output with its logit at `logits` and the rest at `other_logits`."""
    padding = np.full_like(other_logits[..., :1], -np.inf)
    prefix = np.logaddexp.accumulate(np.concatenate([padding, other_logits[..., :-1]], axis=-1), axis=-1)
    suffix = np.logaddexp.accumulate(np.concatenate([padding, other_logits[..., :0:-1]], axis=-1), axis=-1)
    log_others = np.logaddexp(prefix, suffix[..., ::-1])
    log_total = np.logaddexp(logits, log_others)
    return np.exp(logits - log_total)


def bound_jacobian(activation: Activation, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the derivatives' midpoint and radius: (..., 1, neurons), or square for softmax."""
    if activation.is_layerwise:
        output_min, output_max = (bound[..., None, :] for bound in bound_activation(activation, low, high))
        is_diagonal = np.eye(low.shape[-1], dtype=bool)
        nearest_half = np.clip(0.5, output_min, output_max)
        diagonal_min = np.minimum(output_min * (1 - output_min), output_max * (1 - output_max))
        minimum = np.where(is_diagonal, diagonal_min, -np.minimum(output_max * output_max.mT, 0.25))
        maximum = np.where(is_diagonal, nearest_half * (1 - nearest_half), -output_min * output_min.mT)
    else:
        minimum, maximum = bound_derivative(activation, low[..., None, :], high[..., None, :])
    return (maximum + minimum) / 2, (maximum - minimum) / 2


def compute_linear_relaxation(
    activation: Activation, center: Array, radius: Array
) -> tuple[Array, Array, Array]:
    """Return (slope, value, error): |g(center + d) - value - slope · d| ≤ error for |d| ≤ radius."""
    if activation.is_layerwise:
        minimum, maximum = bound_activation(activation, center - radius, center + radius)
        return np.zeros_like(center), (maximum + minimum) / 2, (maximum - minimum) / 2
    offsets = np.multiply.outer(np.linspace(-1, 1, _SEGMENT_COUNT + 1), radius)
    knots = center + offsets
    values = activation.compute_activations(knots)
    slope = (values[-1] - values[0]) / np.maximum(2 * radius, 1e-9)
    residuals = values - slope * offsets
    # Between knots, a curve deviates from its chord by at most spacing × derivative range / 4.
    min_derivative, max_derivative = bound_derivative(activation, knots[:-1], knots[1:])
    chord_error = (max_derivative - min_derivative) * (radius / (2 * _SEGMENT_COUNT))
    minimum = (np.minimum(residuals[:-1], residuals[1:]) - chord_error).min(axis=0)
    maximum = (np.maximum(residuals[:-1], residuals[1:]) + chord_error).max(axis=0)
    return slope, (maximum + minimum) / 2, (maximum - minimum) / 2
