"""The LipSDP-Neuron upper bound for a whole ensemble, solved layer by layer.

A quadratic form Q in (a layer's change, a test vector t) bounds 2 t · (the output change). It is propagated
from the outputs to the inputs, where the members' forms are averaged; the largest eigenvalue is the bound.
Each neuron has a multiplier. Every value of the variables gives a valid bound, so the optimization may stop
at any step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from neurosim.analysis.lipschitz.batched_lbfgs import minimize_batched
from neurosim.analysis.lipschitz.network import (
    compute_spectral_norms,
    get_activation,
    get_signed_output_scale,
)
from neurosim.analysis.lipschitz.results import ROUNDING_SAFETY_FACTOR
from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS, Activation
from neurosim.engine.ensemble import Ensemble

# The largest eigenvalue is smoothed with a p-norm. A schedule lists (p, step count) stages.
Schedule = tuple[tuple[int, int], ...]
FULL_SCHEDULE: Schedule = ((16, 30), (128, 40), (1024, 50))
MEDIUM_SCHEDULE: Schedule = ((16, 15), (256, 25))
FAST_SCHEDULE: Schedule = ((32, 12),)

_VARIABLE_LIMIT = 12.0
_EPSILON = 1e-60


@dataclass(frozen=True, eq=False)
class LayerChain:
    """Weight matrices separated by activations. Members are averaged; problems are independent."""

    weights: tuple[Array, ...]  # (problems, members, inputs, units)
    activations: tuple[Activation, ...]

    @property
    def cost(self) -> float:
        """The approximate operation count of one optimization step."""
        problem_count, member_count, input_count, _ = self.weights[0].shape
        output_count = self.weights[-1].shape[-1]
        hidden_cost = sum(float(weights.shape[-1] + output_count) ** 3 for weights in self.weights[:-1])
        return problem_count * (member_count * hidden_cost + float(input_count + output_count) ** 3)


def build_output_chain(network: Ensemble) -> LayerChain:
    """Build a single problem for the signed outputs of a canonical `network`."""
    activations = [get_activation(layer) for layer in network.layers]
    last = np.tile(
        get_signed_output_scale(activations[-1]) * np.eye(network.layer_sizes[-1]),
        (1, network.member_count, 1, 1),
    )
    return _build_reduced_chain([*(layer.weights[None] for layer in network.layers), last], activations)


def build_logit_chain(network: Ensemble, directions: Array) -> LayerChain:
    """Build one problem, c · logits, for each member and each row c of `directions`."""
    weights = [np.repeat(layer.weights, len(directions), axis=0)[:, None] for layer in network.layers]
    last = np.tile(directions, (network.member_count, 1))[:, None, :, None]
    activations = [get_activation(layer) for layer in network.layers[:-1]]
    return _build_reduced_chain([*weights, last], [*activations, ACTIVATIONS["linear"]])


def _build_reduced_chain(weights: list[Array], activations: list[Activation]) -> LayerChain:
    """Merge linear layers, and drop the input directions in the first layer's null space."""
    merged, nonlinearities = [weights[0]], []
    for activation, next_weights in zip(activations, weights[1:], strict=True):
        low, high = activation.derivative_range
        if low == high:
            merged[-1] = high * merged[-1] @ next_weights
            continue
        nonlinearities.append(activation)
        # Softmax outputs have a constant sum, so a common shift of their outgoing weights has no effect.
        merged.append(
            next_weights - next_weights.mean(axis=2, keepdims=True)
            if activation.is_layerwise
            else next_weights
        )
    problem_count, member_count, input_count, unit_count = merged[0].shape
    if input_count > member_count * unit_count:
        concatenated = merged[0].swapaxes(1, 2).reshape(problem_count, input_count, -1)
        merged[0] = (
            np.asarray(np.linalg.qr(concatenated, mode="r"))
            .reshape(problem_count, -1, member_count, unit_count)
            .swapaxes(1, 2)
        )
    return LayerChain(tuple(merged), tuple(nonlinearities))


def iter_sdp_bounds(chain: LayerChain, schedule: Schedule = FULL_SCHEDULE) -> Iterator[Array]:
    """Yield each problem's best upper bound after every optimization step."""
    if not chain.activations:
        yield ROUNDING_SAFETY_FACTOR * compute_spectral_norms(chain.weights[0].mean(axis=1))
        return
    program = _SdpObjective(chain)
    point = program.initial_point
    for power, step_count in schedule:
        for iterate in islice(
            minimize_batched(partial(program.compute_value_and_gradient, power), point, _VARIABLE_LIMIT),
            step_count,
        ):
            point = iterate
            yield program.best_bounds


@dataclass(frozen=True, eq=False)
class _LayerCache:
    """Values saved for the gradient while the form is propagated through one activation."""

    multipliers: Array
    worst_case_map: Array  # maps (activations, t) to the worst-case deviation from the midpoint derivative
    # Log-derivatives of the multipliers' common factor with respect to the form, direction and slack.
    norm_gradient: Array | float = 0.0
    direction_gradient: Array | float = 0.0
    slack_gradient: Array | float = 0.0


class _SdpObjective:
    """The LipSDP objective. Per member and layer, the variables are log directions, then log slack."""

    def __init__(self, chain: LayerChain) -> None:
        self._output_count = chain.weights[-1].shape[-1]
        self._activations = chain.activations
        self._augmented_weights = [
            _append_identity_block(weights, self._output_count) for weights in chain.weights[:-1]
        ]
        last = chain.weights[-1]
        unit_count = last.shape[-2]
        self._output_form = np.zeros(
            (*last.shape[:2], unit_count + self._output_count, unit_count + self._output_count)
        )
        self._output_form[..., :unit_count, unit_count:], self._output_form[..., unit_count:, :unit_count] = (
            last,
            last.mT,
        )
        self._directions = _initialize_directions(chain)
        self._variable_offsets = np.cumsum([shape.shape[-1] + 1 for shape in self._directions])
        self.initial_point = np.zeros((len(last), last.shape[1] * self._variable_offsets[-1]))
        self.best_bounds = np.full(len(last), np.inf)
        self._balance_multipliers()

    def _balance_multipliers(self) -> None:
        """Scale each member's multipliers to balance the input and output blocks of its form."""
        form, split = self._propagate_form(16, self.initial_point)[0], -self._output_count
        input_norms, output_norms = (
            compute_spectral_norms(form[..., :split, :split]),
            compute_spectral_norms(form[..., split:, split:]),
        )
        self._directions[-1] = (
            self._directions[-1] * np.sqrt((output_norms + _EPSILON) / (input_norms + _EPSILON))[..., None]
        )

    def compute_value_and_gradient(self, power: int, point: Array) -> tuple[Array, Array]:
        """Return the log of the smoothed bound and its gradient at `point`."""
        form, layer_caches = self._propagate_form(power, point)
        eigenvalues, eigenvectors = np.linalg.eigh(form.mean(axis=1))
        self.best_bounds = np.minimum(
            self.best_bounds, ROUNDING_SAFETY_FACTOR * np.maximum(eigenvalues[:, -1], 0)
        )
        norm, norm_gradient = _compute_smooth_max_eigenvalue(eigenvalues, eigenvectors, power)
        adjoint = (norm_gradient / norm[..., None] / form.shape[1])[:, None]
        gradients = []
        for augmented, activation, layer_cache in zip(
            self._augmented_weights, self._activations, layer_caches, strict=True
        ):
            gradient, adjoint = _backpropagate_layer(
                augmented.mT @ adjoint @ augmented, activation, layer_cache
            )
            gradients.append(gradient)
        return np.log(norm[:, 0]), np.concatenate(gradients, axis=-1).reshape(point.shape)

    def _propagate_form(self, power: int, point: Array) -> tuple[Array, list[_LayerCache]]:
        variables = np.split(
            point.reshape(*self._output_form.shape[:2], -1), self._variable_offsets[:-1], axis=-1
        )
        form = self._output_form
        layer_caches: list[_LayerCache] = []
        for index in reversed(range(len(variables))):
            direction, unit_count = (
                self._directions[index] * np.exp(variables[index][..., :-1]),
                self._directions[index].shape[-1],
            )
            if self._activations[index].is_layerwise:
                direction = np.broadcast_to(direction[..., :1], direction.shape)
            if layer_caches:
                layer_cache = _compute_feasible_multipliers(
                    form, direction, np.exp(variables[index][..., -1:]), power
                )
            else:
                # The output form has no quadratic term in the activations, so any positive multipliers are
                # feasible.
                layer_cache = _LayerCache(direction, form[..., :unit_count, :] / direction[..., None])
            midpoint_scale, squared_radius = _get_sector_terms(
                self._activations[index], unit_count, form.shape[-1]
            )
            form = midpoint_scale * (form + form[..., :unit_count] @ layer_cache.worst_case_map)
            _get_diagonal_view(form)[..., :unit_count] += squared_radius * layer_cache.multipliers
            form = self._augmented_weights[index] @ form @ self._augmented_weights[index].mT
            layer_caches.insert(0, layer_cache)
        return form, layer_caches


def _compute_feasible_multipliers(form: Array, direction: Array, slack: Array, power: int) -> _LayerCache:
    """Scale `direction` until, as a diagonal matrix, it dominates the activation block of `form`."""
    unit_count, inverse_sqrt = direction.shape[-1], direction[..., None] ** -0.5
    eigenvalues, eigenvectors = np.linalg.eigh(
        inverse_sqrt * form[..., :unit_count, :unit_count] * inverse_sqrt.mT
    )
    norm, norm_gradient = _compute_smooth_max_eigenvalue(eigenvalues, eigenvectors, power)
    factor, basis = norm * (1 + slack), inverse_sqrt * eigenvectors
    worst_case_map = (basis / (factor - eigenvalues)[..., None, :]) @ (basis.mT @ form[..., :unit_count, :])
    norm_gradient = inverse_sqrt * norm_gradient * inverse_sqrt.mT / norm[..., None]
    direction_gradient = -np.vecdot(norm_gradient, form[..., :unit_count, :unit_count])
    return _LayerCache(
        factor * direction, worst_case_map, norm_gradient, direction_gradient, slack / (1 + slack)
    )


def _backpropagate_layer(
    adjoint: Array, activation: Activation, layer_cache: _LayerCache
) -> tuple[Array, Array]:
    """Return the gradients for a layer's variables and its output-side form, given `adjoint`.

    `adjoint` is the gradient with respect to the form on the activation's input side.
    """
    worst_case_map, unit_count = layer_cache.worst_case_map, layer_cache.multipliers.shape[-1]
    midpoint_scale, squared_radius = _get_sector_terms(activation, unit_count, adjoint.shape[-1])
    next_adjoint = midpoint_scale * adjoint
    mapped_adjoint = worst_case_map @ next_adjoint
    multiplier_gradient = layer_cache.multipliers * (
        squared_radius * _get_diagonal_view(adjoint)[..., :unit_count]
        - np.vecdot(mapped_adjoint, worst_case_map)
    )
    factor_gradient = multiplier_gradient.sum(axis=-1, keepdims=True)
    direction_gradient = multiplier_gradient + factor_gradient * layer_cache.direction_gradient
    if activation.is_layerwise:
        direction_gradient = direction_gradient.sum(axis=-1, keepdims=True) * (np.arange(unit_count) == 0)
    next_adjoint[..., :unit_count, :] += mapped_adjoint
    next_adjoint[..., :unit_count] += next_adjoint @ worst_case_map.mT
    next_adjoint[..., :unit_count, :unit_count] += factor_gradient[..., None] * layer_cache.norm_gradient
    return np.concatenate(
        [direction_gradient, factor_gradient * layer_cache.slack_gradient], axis=-1
    ), next_adjoint


def _get_sector_terms(activation: Activation, unit_count: int, size: int) -> tuple[Array, float]:
    """Return the form's scaling by the midpoint derivative, and the squared derivative radius."""
    low, high = activation.derivative_range
    midpoints = np.where(np.arange(size) < unit_count, (low + high) / 2, 1.0)
    return np.outer(midpoints, midpoints), ((high - low) / 2) ** 2


def _compute_smooth_max_eigenvalue(
    eigenvalues: Array, eigenvectors: Array, power: int
) -> tuple[Array, Array]:
    """Return the p-norm of the positive eigenvalues, a bound on the largest, and its gradient."""
    max_eigenvalue = np.maximum(eigenvalues[..., -1:], _EPSILON)
    # Clamp negligible ratios, whose powers would be slow subnormal numbers.
    floor = 1e-30 ** (1 / power)
    norm = max_eigenvalue * np.sum(
        np.maximum(eigenvalues / max_eigenvalue, floor) ** power, axis=-1, keepdims=True
    ) ** (1 / power)
    norm = np.maximum(norm, max_eigenvalue)
    eigenvalue_weights = np.maximum(eigenvalues / norm, floor) ** (power - 1)
    return norm, (eigenvectors * eigenvalue_weights[..., None, :]) @ eigenvectors.mT


def _initialize_directions(chain: LayerChain) -> list[Array]:
    """Initialize each multiplier as the neuron's gain to the outputs over its gain from the inputs."""
    forward = [np.sum(chain.weights[0] ** 2, axis=-2)]
    for weights in chain.weights[1:-1]:
        forward.append(np.sum(_normalize_by_max(forward[-1])[..., None] * weights**2, axis=-2))
    backward = [np.sum(chain.weights[-1] ** 2, axis=-1)]
    for weights in reversed(chain.weights[1:-1]):
        backward.insert(0, np.sum(_normalize_by_max(backward[0])[..., None, :] * weights**2, axis=-1))
    return [
        np.sqrt(_normalize_by_max(output_gain) / _normalize_by_max(input_gain))
        for input_gain, output_gain in zip(forward, backward, strict=True)
    ]


def _normalize_by_max(squares: Array) -> Array:
    return squares / (squares.max(axis=-1, keepdims=True) + _EPSILON) + 1e-8


def _append_identity_block(weights: Array, size: int) -> Array:
    *batch, input_count, unit_count = weights.shape
    augmented = np.zeros((*batch, input_count + size, unit_count + size))
    augmented[..., :input_count, :unit_count], augmented[..., input_count:, unit_count:] = (
        weights,
        np.eye(size),
    )
    return augmented


def _get_diagonal_view(matrices: Array) -> Array:
    """Return a writable view of the diagonals of `matrices`."""
    return np.einsum("...ii->...i", matrices)
