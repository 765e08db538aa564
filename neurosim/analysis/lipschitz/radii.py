"""Certified robustness radii: how far a row's inputs can move without changing its class.

An interpreter's prediction holds while certain outputs stay above others, or above zero. For a trial radius,
each member's logits are bounded, the bounds are propagated through the output activation, and the members'
minimum margins are averaged. The radius is found by bisection.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurosim.analysis.conditions import build_condition_table
from neurosim.analysis.lipschitz.intervals import bound_activation, compute_linear_relaxation
from neurosim.analysis.lipschitz.network import (
    apply_weights,
    get_activation,
    split_into_blocks,
    to_canonical_network,
)
from neurosim.analysis.lipschitz.results import CertifiedRadii, LipschitzBounds
from neurosim.analysis.tracing import trace_forward_pass
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, throttle_progress
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.interpreters import NO_CLASS, Interpreter

# Minimum margin for a condition to hold, which covers rounding error.
_MARGIN = 1e-9
_MAX_ITERATION_COUNT = 16
_CONVERGENCE_RATIO = 1.04
_MAX_RADIUS = 1e6
# Index of the constant zero that is appended to the outputs.
_ZERO_INDEX = -1


def compute_certified_radii(
    ensemble: Ensemble,
    bounds: LipschitzBounds,
    interpreter: Interpreter,
    inputs: Array,
    max_refined_count: int | None = None,
    previous_radii: CertifiedRadii | None = None,
) -> ProgressGenerator[CertifiedRadii]:
    """Return a certified radius for each row of `inputs`.

    Rows are refined in random order, so the refined rows are a representative sample if stopped. Rows refined
    in `previous_radii` count towards `max_refined_count` and are not recomputed.
    """
    network, conditions = _project_network(ensemble), build_condition_table(interpreter, _ZERO_INDEX)[..., :2]
    radii = CertifiedRadii(
        np.full(len(inputs), NO_CLASS), np.zeros(len(inputs)), np.zeros(len(inputs), dtype=bool)
    )

    def compute_global_radii() -> Iterator[float]:
        for block in split_into_blocks(ensemble, len(inputs), 1):
            outputs = ensemble.compute_outputs(inputs[block])
            predicted_classes = radii.predicted_classes[block] = interpreter.decode_outputs(
                outputs, 1
            ).classes
            radii.values[block] = _compute_radii_from_constant(
                outputs, conditions[predicted_classes], bounds.global_bound
            )
            yield 0.0

    def refine_radii() -> Iterator[float]:
        classified_rows = np.flatnonzero(radii.predicted_classes != NO_CLASS)
        selected_rows = np.random.default_rng(0).permutation(classified_rows)[:max_refined_count]
        if previous_radii is not None:
            radii.values[previous_radii.is_refined], radii.is_refined[:] = (
                previous_radii.values[previous_radii.is_refined],
                previous_radii.is_refined,
            )
            selected_rows = selected_rows[~previous_radii.is_refined[selected_rows]]
        for block in split_into_blocks(
            network.ensemble, len(selected_rows), max(network.ensemble.layer_sizes[1:]) // 2 + 1
        ):
            rows = selected_rows[block]
            certifier = _BallCertifier(
                network, bounds.logit_bounds, inputs[rows], conditions[radii.predicted_classes[rows]]
            )
            radii.values[rows], radii.is_refined[rows] = certifier.maximize_radii(radii.values[rows]), True
            yield block.start / len(selected_rows)

    make_progress = partial(Progress, "Finding how far each row can move")
    yield from throttle_progress(compute_global_radii(), make_progress)
    with suppress(StopRequested):
        yield from throttle_progress(refine_radii(), make_progress)
    return radii


def _compute_min_margins(conditions: Indices, minimum: Array, maximum: Array) -> Array:
    """Return the minimum margins, (..., rows, conditions), from bounds of shape (..., rows, outputs)."""
    rows, zero = np.arange(len(conditions))[:, None], np.zeros_like(minimum[..., :1])
    above = np.concatenate([minimum, zero], axis=-1)[..., rows, conditions[..., 0]]
    return above - np.concatenate([maximum, zero], axis=-1)[..., rows, conditions[..., 1]]


def _compute_radii_from_constant(outputs: Array, conditions: Indices, constant: float) -> Array:
    """Return margin / `constant`. An abstained row violates a condition of every class, so gets 0."""
    margins = (_compute_min_margins(conditions, outputs, outputs) - _MARGIN) / np.sqrt(
        (conditions != _ZERO_INDEX).sum(axis=-1)
    )
    min_margin = np.maximum(margins.min(axis=1), 0)
    return min_margin / constant if constant > 0 else np.where(min_margin > 0, np.inf, 0)


@dataclass(frozen=True, eq=False)
class _ProjectedNetwork:
    """A canonical network with each member's inputs projected onto the span of its first layer."""

    bases: Array  # (members, inputs, directions), orthonormal
    ensemble: Ensemble


def _project_network(ensemble: Ensemble) -> _ProjectedNetwork:
    first, *rest = to_canonical_network(ensemble).layers
    bases, weights = np.linalg.qr(first.weights)
    return _ProjectedNetwork(bases, Ensemble((Layer(weights, first.biases, first.activation), *rest)))


class _BallCertifier:
    """Certifies Euclidean balls around a block of rows. Arrays have shape (members, rows, ...)."""

    def __init__(
        self, network: _ProjectedNetwork, logit_bounds: Array, inputs: Array, conditions: Indices
    ) -> None:
        self._layers, self._conditions = network.ensemble.layers, conditions
        self._centers = inputs @ network.bases
        self._output_activation = get_activation(self._layers[-1])
        pre_activations, activations = trace_forward_pass(network.ensemble, self._centers)[-1]
        # Bound the logits or, under softmax, their differences from the logit of the row's top class.
        self._logits, self._logit_bounds = pre_activations, logit_bounds
        self._coefficients = self._layers[-1].weights.mT[:, None]
        self._offsets = self._layers[-1].biases[:, None]
        if self._output_activation.is_layerwise:
            top_class = activations.mean(axis=0).argmax(axis=1)
            self._logit_bounds = logit_bounds[:, top_class]
            self._logits = pre_activations - pre_activations[:, np.arange(len(inputs)), top_class, None]
            self._coefficients = self._coefficients - self._coefficients[:, 0, top_class, None]
            self._offsets = self._offsets - self._offsets[:, 0, top_class, None]

    def maximize_radii(self, certified: Array) -> Array:
        """Enlarge the `certified` radii by bisection on a logarithmic scale."""
        uncertified = np.full_like(certified, np.inf)
        trial = np.clip(8 * certified, 1e-6, _MAX_RADIUS)
        for _ in range(_MAX_ITERATION_COUNT):
            is_certified = self._bound_margins(trial).min(axis=1) > _MARGIN
            certified, uncertified = (
                np.where(is_certified, np.maximum(certified, trial), certified),
                np.where(is_certified, uncertified, trial),
            )
            if np.all(uncertified <= _CONVERGENCE_RATIO * certified):
                break
            geometric_mean = np.sqrt(
                np.clip(certified, 1e-12, _MAX_RADIUS) * np.minimum(uncertified, _MAX_RADIUS)
            )
            trial = np.where(np.isinf(uncertified), np.minimum(8 * trial, _MAX_RADIUS), geometric_mean)
        return certified

    def _bound_margins(self, radii: Array) -> Array:
        """Return (rows, conditions): a lower bound on each condition's margin within each ball."""
        center, half_width = self._bound_logits(radii[:, None])
        global_half_width = radii[:, None] * self._logit_bounds
        low = np.maximum(center - half_width, self._logits - global_half_width)
        high = np.minimum(center + half_width, self._logits + global_half_width)
        minimum, maximum = bound_activation(self._output_activation, low, high)
        if self._output_activation.is_unsigned:
            minimum, maximum = 2 * minimum - 1, 2 * maximum - 1
        bound = _compute_min_margins(self._conditions, minimum, maximum)
        if self._output_activation.is_layerwise:
            bound = np.maximum(bound, self._bound_softmax_margins(low, high))
        return bound.mean(axis=0)

    def _bound_softmax_margins(self, low: Array, high: Array) -> Array:
        """Bound softmax margins as a difference of exponentials over a shared sum, preserving the sign."""
        max_logit = high.max(axis=-1, keepdims=True)
        minimum, maximum = np.exp(low - max_logit), np.exp(high - max_logit)
        margins = 2 * _compute_min_margins(self._conditions, minimum, maximum)
        totals = np.where(
            margins >= 0, maximum.sum(axis=-1, keepdims=True), minimum.sum(axis=-1, keepdims=True)
        )
        is_applicable = (self._conditions != _ZERO_INDEX).all(axis=-1) & (totals > 1e-200)
        return np.divide(margins, totals, out=np.full_like(margins, -np.inf), where=is_applicable)

    def _bound_logits(self, radii: Array) -> tuple[Array, Array]:
        """Return the logits' center and half-width, using a linear relaxation of each activation."""
        relaxations: list[tuple[Layer, Array, Array]] = []
        activations = self._centers
        for layer in self._layers[:-1]:
            pre_activations = activations @ layer.weights + layer.biases[:, None]
            half_width = _compute_half_width(layer.weights.mT[:, None], relaxations, radii)
            slopes, activations, errors = compute_linear_relaxation(
                get_activation(layer), pre_activations, half_width
            )
            relaxations.append((layer, slopes, errors))
        center = np.vecdot(self._coefficients, activations[:, :, None]) + self._offsets
        return center, _compute_half_width(self._coefficients, relaxations, radii)


def _compute_half_width(
    coefficients: Array, relaxations: list[tuple[Layer, Array, Array]], radii: Array
) -> Array:
    """Bound the variation of linear functions of the last relaxed layer's activations.

    `coefficients` has shape (members, rows or 1, functions, neurons).
    """
    half_width = np.zeros(1)
    for layer, slopes, errors in reversed(relaxations):
        half_width = half_width + (np.abs(coefficients) @ errors[..., None])[..., 0]
        coefficients = apply_weights(coefficients * slopes[:, :, None], layer.weights.mT)
    return half_width + radii * np.sqrt(np.vecdot(coefficients, coefficients))
