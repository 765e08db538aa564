"""The fitted curves or decision boundaries of several runs, overlaid."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array
from neurosim.inspection.response_surface import ResponseSurface
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.response_surface import draw_plotted_rows, get_axis_scale

# The y axis extends at most this many ranges of the target beyond the rows.
_MAX_OVERSHOOT = 0.5


def build_fit_comparison_figure(surfaces: Sequence[ResponseSurface], names: Sequence[str]) -> Figure:
    """Plot each of `surfaces` in the color of its index, over the rows of the first."""
    first = surfaces[0]
    build_figure = _build_boundaries_figure if first.target_axis.labels else _build_curves_figure
    return build_figure(surfaces, names, " (a slice)" if first.fixed_input_count else "")


def _build_boundaries_figure(
    surfaces: Sequence[ResponseSurface], names: Sequence[str], title_suffix: str
) -> Figure:
    first, boundaries = surfaces[0], [_find_boundary(surface) for surface in surfaces]
    y_axis = first.y_axis or first.target_axis

    def draw_figure(canvas: Canvas) -> None:
        _draw_axes_and_rows(canvas, first, (y_axis.low, y_axis.high))
        for color, ((x, y), name) in enumerate(zip(boundaries, names, strict=True)):
            canvas.add_legend_entry(name, color)
            canvas.draw_points(x, y, "", color, size=3, opacity=1, symbol="o")

    return Figure(f"Decision boundaries{title_suffix}", draw_figure)


def _build_curves_figure(
    surfaces: Sequence[ResponseSurface], names: Sequence[str], title_suffix: str
) -> Figure:
    first, curves = surfaces[0], [_get_curve(surface) for surface in surfaces]
    y_axis = first.y_axis or first.target_axis
    y_range, values = y_axis.high - y_axis.low, np.concatenate([y for _, y in curves])
    y_limits = (
        max(np.fmin.reduce(values, initial=y_axis.low), y_axis.low - _MAX_OVERSHOOT * y_range)
        - 0.04 * y_range,
        min(np.fmax.reduce(values, initial=y_axis.high), y_axis.high + _MAX_OVERSHOOT * y_range)
        + 0.04 * y_range,
    )

    def draw_figure(canvas: Canvas) -> None:
        _draw_axes_and_rows(canvas, first, y_limits)
        for color, ((x, y), name) in enumerate(zip(curves, names, strict=True)):
            if first.x_axis.labels:
                canvas.draw_points(x, y, name, color, size=12, opacity=0.9)
            else:
                canvas.draw_line(x, y, name, color, width=2.5)

    return Figure(f"Fitted curves{title_suffix}", draw_figure)


def _draw_axes_and_rows(canvas: Canvas, surface: ResponseSurface, y_limits: tuple[float, float]) -> None:
    x_axis, y_axis = surface.x_axis, surface.y_axis or surface.target_axis
    canvas.set_axes(x_axis.name, y_axis.name, get_axis_scale(x_axis), get_axis_scale(y_axis))
    canvas.set_limits((x_axis.low, x_axis.high), y_limits)
    draw_plotted_rows(canvas, surface)


def _get_curve(surface: ResponseSurface) -> tuple[Array, Array]:
    predictions = surface.predictions.ravel()
    return surface.x_axis.build_grid(len(predictions)), predictions


def _find_boundary(surface: ResponseSurface) -> tuple[Array, Array]:
    """Return the coordinates of the pixels whose class differs from that of the previous row or column."""
    classes, x_axis, y_axis = surface.predictions, surface.x_axis, surface.y_axis or surface.target_axis
    if surface.y_axis is None:
        # With one input, a boundary is a vertical line.
        classes = classes[:1].repeat(classes.shape[1], axis=0)
    is_boundary = np.diff(classes, axis=0, prepend=classes[:1]) != 0
    is_boundary |= np.diff(classes, axis=1, prepend=classes[:, :1]) != 0
    y_indices, x_indices = np.nonzero(is_boundary)
    return (
        x_axis.low + (x_axis.high - x_axis.low) * x_indices / classes.shape[1],
        y_axis.low + (y_axis.high - y_axis.low) * y_indices / classes.shape[0],
    )
