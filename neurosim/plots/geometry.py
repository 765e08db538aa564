"""Coordinate mapping and point decimation, shared by the `Canvas` backends."""

import numpy as np
from numpy.typing import ArrayLike

from neurosim.core.arrays import Array, Indices
from neurosim.plots.canvas import Scale

DECIMATION_THRESHOLD = 2000


def to_view_coordinates(scale: Scale, values: ArrayLike | None) -> Array:
    """Map `values` to linear coordinates on an axis with `scale`; NaN where they cannot be represented."""
    view_coordinates = np.asarray(values, dtype=float)
    if scale == "log":
        view_coordinates = np.log10(np.where(view_coordinates > 0, view_coordinates, np.nan))
    return np.where(np.abs(view_coordinates) < 1e150, view_coordinates, np.nan)


def get_category_range(scale: Scale) -> Array | None:
    """Return the (low, high) range of a categorical axis, or None for a continuous one."""
    return None if isinstance(scale, str) else np.array([-0.5, max(len(scale), 1) - 0.5])


def compute_error_bar_vertices(
    scales: tuple[Scale, Scale], positions: ArrayLike, low: ArrayLike, high: ArrayLike, horizontal: bool
) -> Array:
    """Return the view coordinates of the finite error bars, with shape (bars, 2 ends, 2 axes)."""
    repeated_positions = np.repeat(positions, 2)
    ends = np.column_stack([np.ravel(low), np.ravel(high)]).ravel()
    coordinates = (ends, repeated_positions) if horizontal else (repeated_positions, ends)
    vertices = np.column_stack(list(map(to_view_coordinates, scales, coordinates, strict=True))).reshape(
        -1, 2, 2
    )
    return vertices[np.isfinite(vertices).all(axis=(1, 2))]


def decimate_points(x: Array, y: Array) -> Indices:
    """Return the indices of the points to draw.

    Above `DECIMATION_THRESHOLD` points, keep one per grid cell, which preserves outliers.
    """
    visible_indices = np.flatnonzero(np.isfinite(x + y))
    if len(visible_indices) <= DECIMATION_THRESHOLD:
        return visible_indices
    cell_x, cell_y = (
        (120 * (v - v.min()) / (np.ptp(v) or 1)).astype(np.int32)
        for v in (x[visible_indices], y[visible_indices])
    )
    cells = np.full((121, 121), -1)
    cells[cell_x, cell_y] = visible_indices
    return cells[cells >= 0]
