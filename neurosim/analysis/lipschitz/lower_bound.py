"""Lower bound: the largest Jacobian norm that a search of the data's bounding box finds."""

from collections.abc import Iterator

import numpy as np

from neurosim.analysis.lipschitz.network import compute_jacobians, compute_spectral_norms, split_into_blocks
from neurosim.core.arrays import Array, Indices
from neurosim.engine.ensemble import Ensemble

_MAX_ROW_COUNT = 20_000
# Multiplication budgets for the scan and for one hill-climbing step; they limit only large networks.
_SCAN_BUDGET, _STEP_BUDGET = 5e10, 5e8


def compute_jacobian_norms(network: Ensemble, points: Array) -> Array:
    """Return the spectral norm of a canonical `network`'s Jacobian at each of `points`."""
    block_slices = split_into_blocks(network, len(points), network.layer_sizes[-1])
    return np.concatenate(
        [compute_spectral_norms(compute_jacobians(network, points[block])) for block in block_slices]
    )


def sample_starting_points(inputs: Array, steep_pairs: Indices, fraction: float = 1.0) -> Array:
    """Sample points along `steep_pairs`, between random rows, in the bounding box and at rows.

    A `fraction` below 1 returns that fraction of a reduced set, for a fast search.
    """
    rng = np.random.default_rng(0)
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    endpoint_indices = [np.repeat(steep_pairs, round(10 * fraction), axis=0)]
    endpoint_indices.append(rng.integers(len(inputs), size=(round(1000 * fraction), 2)))
    first, second = inputs[np.concatenate(endpoint_indices).T]
    interpolated = first + rng.random((len(first), 1)) * (second - first)
    rows = inputs[rng.permutation(len(inputs))[: _MAX_ROW_COUNT if fraction == 1 else round(500 * fraction)]]
    points = np.vstack([interpolated, rng.uniform(low, high, (round(500 * fraction), len(low))), rows])
    # Exactly at a ReLU kink, the computed Jacobian may match no adjacent linear region.
    return points + 1e-12 * (rng.uniform(low, high, points.shape) - points)


def iter_lower_bounds(
    network: Ensemble, points: Array, low: Array, high: Array, step_count: int
) -> Iterator[float]:
    """Yield the running maximum Jacobian norm while scanning `points`, then hill-climbing."""
    points = points[:: 1 + int(len(points) * _estimate_jacobian_cost(network) / _SCAN_BUDGET)]
    jacobian_norms = np.zeros(len(points))
    for block in split_into_blocks(network, len(points), network.layer_sizes[-1]):
        jacobian_norms[block] = compute_jacobian_norms(network, points[block])
        yield float(jacobian_norms.max())
    top_indices = np.argsort(-jacobian_norms)[
        : int(np.clip(_STEP_BUDGET / 6 / _estimate_jacobian_cost(network), 1, 2 * step_count))
    ]
    yield from _maximize_jacobian_norm(
        network, points[top_indices], jacobian_norms[top_indices], (low, high), step_count
    )


def _estimate_jacobian_cost(network: Ensemble) -> int:
    return network.layer_sizes[-1] * sum(layer.weights.size for layer in network.layers)


def _maximize_jacobian_norm(
    network: Ensemble, points: Array, jacobian_norms: Array, box: tuple[Array, Array], step_count: int
) -> Iterator[float]:
    rng, (low, high) = np.random.default_rng(0), box
    # Each point tries four move types, each with a step size that grows while that type succeeds.
    step_sizes = np.full((4, len(points), 1), 0.02 * np.linalg.norm(high - low))
    for step in range(1, step_count + 1):
        if step % 8 == 0 and len(points) > 16:
            top_indices = np.argsort(-jacobian_norms)[: len(points) // 2]
            points, jacobian_norms, step_sizes = (
                points[top_indices],
                jacobian_norms[top_indices],
                step_sizes[:, top_indices],
            )
        moves = np.stack(
            [
                *_compute_ascent_directions(network, points, low, high),
                rng.normal(size=points.shape) * (high - low),
            ]
        )
        moves = step_sizes[:3] * moves / np.maximum(np.linalg.norm(moves, axis=-1, keepdims=True), 1e-300)
        sparse_move = step_sizes[3] * rng.normal(size=points.shape) * (rng.random(points.shape) < 0.3)
        trial_points = np.clip(points + np.stack([*moves, sparse_move]), low, high)
        trial_norms = compute_jacobian_norms(network, trial_points.reshape(-1, len(low))).reshape(
            len(trial_points), -1
        )
        is_improved = trial_norms > jacobian_norms
        best_move = trial_norms.argmax(axis=0)
        points = np.where(
            is_improved.max(axis=0)[:, None], trial_points[best_move, np.arange(len(points))], points
        )
        jacobian_norms = np.maximum(jacobian_norms, trial_norms.max(axis=0))
        step_sizes[:2] *= np.where(is_improved[:2], 1.6, 0.5)[..., None]
        step_sizes[2:] *= np.where(is_improved[2:], 1.5, 0.9)[..., None]
        yield float(jacobian_norms.max())


def _compute_ascent_directions(
    network: Ensemble, points: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Return the Jacobian norm's gradient, split into components across and along its ridge.

    A sharp step in the outputs forms the ridge. With J's top singular vectors u and v, the gradient is the
    derivative of Jᵀu along v, and v is normal to the ridge.
    """
    point_jacobians = compute_jacobians(network, points)
    left, _, right = np.linalg.svd(point_jacobians, full_matrices=False)
    jacobian_change = compute_jacobians(network, points + 1e-6 * right[:, 0]) - point_jacobians
    gradient = np.einsum("po,poi->pi", left[:, :, 0], jacobian_change)
    # Components that point out of the bounding box would waste the step length.
    is_feasible = ~(((points <= low) & (gradient < 0)) | ((points >= high) & (gradient > 0)))
    gradient, normal = gradient * is_feasible, right[:, 0] * is_feasible
    normal_component = (
        normal * (np.vecdot(gradient, normal) / np.maximum(np.vecdot(normal, normal), 1e-12))[:, None]
    )
    return normal_component, gradient - normal_component
