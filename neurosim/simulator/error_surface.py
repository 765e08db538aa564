"""The training error of one network over a plane in weight space, with the training path projected on it.

The plane of the path is that of its first two principal components (Li et al., 2018).
"""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.losses import LOSSES, compute_row_losses
from neurosim.simulator.editable_network import ParameterRef
from neurosim.simulator.sample import SimulatorSample

_MIN_GRID_SIZE, _MAX_GRID_SIZE, _MAX_ROW_COUNT = 7, 31, 256
_MULTIPLICATION_BUDGET, _CHUNK_MULTIPLICATIONS = 1e9, 1e7
_MARGIN = 0.3
_MIN_WEIGHT_HALF_WIDTH = 2.0


@dataclass(frozen=True, eq=False)
class WeightPlane:
    """The parameter vectors origin + x·directions[0] + y·directions[1] of one member."""

    origin: Array  # (parameters,)
    directions: Array  # (2, parameters), orthonormal
    # The fraction of the path's variance along each direction; None if the directions are single weights.
    variance_fractions: Array | None = None

    def project(self, parameters: Array) -> Array:
        """Return the coordinates (..., 2) of `parameters` (..., parameters)."""
        return (parameters - self.origin) @ self.directions.T


@dataclass(frozen=True, eq=False)
class ErrorSurface:
    plane: WeightPlane
    x: Array
    y: Array
    errors: Array  # (y, x): the loss plus the weight decay penalty
    path: Array  # (snapshots, 2)
    loss_label: str


def select_member_path(ensemble: Ensemble, snapshots: Array, member_index: int) -> Array:
    """Return (snapshots, member parameters): one member's part of the `snapshots` of `ensemble`."""
    flat_indices = ensemble.with_parameters(np.arange(ensemble.flatten_parameters().size))
    member_indices: Indices = flat_indices.get_member(member_index).flatten_parameters()
    return (
        snapshots[:, member_indices].astype(float) if len(snapshots) else np.empty((0, len(member_indices)))
    )


def find_path_plane(member: Ensemble, path: Array) -> WeightPlane | None:
    """Return the plane through `member` that is closest to `path`, or None if the path is too short."""
    origin = member.flatten_parameters().astype(float)
    if len(path) < 3 or not (path != origin).any():
        return None
    _, singular_values, directions = np.linalg.svd(path - origin, full_matrices=False)
    # The sign of a singular vector is arbitrary; fix it so that the path starts at the lower left.
    signs = np.where(directions[:2] @ (path[0] - origin) > 0, -1, 1)
    variances = np.square(singular_values)
    return WeightPlane(origin, signs[:, None] * directions[:2], variances[:2] / variances.sum())


def build_parameter_plane(member: Ensemble, parameters: tuple[ParameterRef, ParameterRef]) -> WeightPlane:
    """Return the plane through `member` whose coordinates are the values of two `parameters`."""
    origin = member.flatten_parameters().astype(float)
    indices = [replace(parameter, member_index=0).get_flat_index(member) for parameter in parameters]
    directions = np.zeros((2, len(origin)))
    directions[[0, 1], indices], origin[indices] = 1, 0
    return WeightPlane(origin, directions)


def compute_error_surface(
    member: Ensemble, member_index: int, sample: SimulatorSample, plane: WeightPlane, path: Array
) -> ProgressGenerator[ErrorSurface]:
    """Evaluate the training objective of `member` on a grid of `plane` that contains it and its `path`."""
    path_points = plane.project(path)
    points = np.vstack([path_points, plane.project(member.flatten_parameters())])
    centers, half_widths = (
        (points.max(axis=0) + points.min(axis=0)) / 2,
        (0.5 + _MARGIN) * np.ptp(points, axis=0),
    )
    min_half_width = _MIN_WEIGHT_HALF_WIDTH if plane.variance_fractions is None else 0.2 * half_widths.max()
    half_widths = np.maximum(half_widths, min_half_width)
    row_indices = np.flatnonzero(~sample.validation_masks[member_index])
    row_indices = row_indices[:: 1 + (len(row_indices) - 1) // _MAX_ROW_COUNT]
    point_cost = len(plane.origin) * len(row_indices)
    grid_size = int(np.clip(np.sqrt(_MULTIPLICATION_BUDGET / point_cost), _MIN_GRID_SIZE, _MAX_GRID_SIZE))
    x, y = centers[:, None] + half_widths[:, None] * np.linspace(-1, 1, grid_size)
    coordinates, errors = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2), []
    chunk_size = max(1, int(_CHUNK_MULTIPLICATIONS / max(point_cost, 2e4)))
    for start in range(0, len(coordinates), chunk_size):
        yield Progress("Computing the error surface", start / len(coordinates))
        parameters = plane.origin + coordinates[start : start + chunk_size] @ plane.directions
        errors.append(_compute_objectives(_stack_networks(member, parameters), sample, row_indices))
    label = LOSSES[sample.objective.loss_key].label + " + weight decay" * bool(sample.weight_decay)
    return ErrorSurface(plane, x, y, np.concatenate(errors).reshape(grid_size, grid_size), path_points, label)


def _stack_networks(member: Ensemble, parameters: Array) -> Ensemble:
    """Return an ensemble with one member, shaped like `member`, for each row of `parameters`."""
    layers = []
    for layer in member.layers:
        weights, biases, parameters = np.split(
            parameters.astype(np.float32), np.cumsum([layer.weights.size, layer.biases.size]), axis=1
        )
        layers.append(replace(layer, weights=weights.reshape(-1, *layer.weights.shape[1:]), biases=biases))
    return Ensemble(tuple(layers))


def _compute_objectives(networks: Ensemble, sample: SimulatorSample, row_indices: Indices) -> Array:
    with np.errstate(all="ignore"):
        outputs = networks.compute_member_outputs(sample.features[row_indices])
        losses = compute_row_losses(
            sample.objective,
            networks.layers[-1].activation,
            outputs.reshape(-1, outputs.shape[2]),
            np.tile(sample.targets[row_indices], (len(outputs), 1)),
        ).reshape(outputs.shape[:2])
        row_weights = sample.row_weights[row_indices]
        squared_sums = sum(np.square(layer.weights).sum(axis=(1, 2)) for layer in networks.layers)
        return losses @ row_weights / row_weights.sum() + sample.weight_decay * squared_sums
