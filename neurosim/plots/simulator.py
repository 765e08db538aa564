"""Charts of the simulator view: a neuron's response, the error surface and the size of the weights."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_number, format_percent
from neurosim.data.table import Table, make_table
from neurosim.inspection.response_surface import ResponseSurface
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Colors
from neurosim.plots.response_surface import draw_plotted_rows, get_axis_scale
from neurosim.simulator.error_surface import ErrorSurface

_BAND_COUNT, _PIXEL_COUNT = 12, 200
_BIN_COUNT = 31
_MAX_RESPONSE_OPACITY = 0.85


def render_responses(
    colors: Colors, normalized_responses: Array, opacity: float = _MAX_RESPONSE_OPACITY
) -> Array:
    """Return RGBA pixels for values in [-1, 1]: blue above 0, orange below it, and transparent at 0."""
    return colors.make_rgba_image(
        ("validation", "training"),
        (normalized_responses > 0).astype(np.uint8),
        opacity * np.abs(normalized_responses),
    )


def build_neuron_figure(title: str, surface: ResponseSurface, response: Array, normalized: Array) -> Figure:
    """Plot one neuron's `response` (y, x), and `normalized` to [-1, 1], over the axes of `surface`."""
    x_axis, y_axis = surface.x_axis, surface.y_axis
    x = x_axis.build_grid(response.shape[1])

    def draw_figure(canvas: Canvas) -> None:
        x_limits = x_axis.low, x_axis.high
        if y_axis is None:
            canvas.set_axes(x_axis.name, "Activation", get_axis_scale(x_axis))
            canvas.set_limits(x_limits)
            canvas.draw_reference_line(y=0)
            (canvas.draw_points if x_axis.labels else canvas.draw_line)(x, response[0], "", "training")
            return
        canvas.set_axes(x_axis.name, y_axis.name, get_axis_scale(x_axis), get_axis_scale(y_axis), grid=False)
        canvas.set_limits(x_limits, (y_axis.low, y_axis.high))
        for name, index in (("Lowest", response.argmin()), ("Highest", response.argmax())):
            value = float(normalized.flat[index])
            canvas.add_legend_entry(
                f"{name}: {format_number(float(response.flat[index]), 2)}",
                "training" if value > 0 else "validation",
                opacity=0.1 + 0.5 * abs(value),
            )
        draw_plotted_rows(canvas, surface)
        pixels = render_responses(canvas.colors, normalized, 0.6)
        canvas.draw_image(
            pixels, x_limits, (y_axis.low, y_axis.high), smooth=not (x_axis.labels or y_axis.labels)
        )

    def build_table() -> Table:
        axes = [axis for axis in (x_axis, y_axis) if axis is not None]
        grid = np.meshgrid(
            *(axis.build_grid(size) for axis, size in zip(axes, response.shape[::-1], strict=False))
        )
        columns = (axis.build_column(values.ravel()) for axis, values in zip(axes, grid, strict=True))
        return Table(
            (*columns, *make_table({f"Activation of {title}": response.ravel().astype(float)}).columns)
        )

    return Figure(title, draw_figure, build_table)


def build_error_surface_figure(
    surface: ErrorSurface, position: Array, weight_names: Sequence[str] = ()
) -> Figure:
    """Plot `surface` in contour bands, with the training path and the current `position` (x, y)."""
    fractions = surface.plane.variance_fractions
    x_name, y_name = (
        weight_names
        if fractions is None
        else (
            f"Direction {index + 1} ({format_percent(fraction)})" for index, fraction in enumerate(fractions)
        )
    )
    finite_errors = surface.errors[np.isfinite(surface.errors)]
    low, high = (finite_errors.min(), finite_errors.max()) if len(finite_errors) else (0.0, 1.0)
    bands = _compute_contour_bands(np.nan_to_num(surface.errors, nan=high, posinf=high), low, high)
    is_edge = (np.diff(bands, axis=0, prepend=bands[:1]) != 0) | (
        np.diff(bands, axis=1, prepend=bands[:, :1]) != 0
    )
    opacity = 0.03 + 0.6 * bands / _BAND_COUNT + 0.12 * is_edge
    x_limits, y_limits = (surface.x[0], surface.x[-1]), (surface.y[0], surface.y[-1])

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(x_name, y_name, grid=False)
        canvas.set_limits(x_limits, y_limits)
        canvas.draw_image(canvas.colors.make_rgba_image([4], 0, opacity), x_limits, y_limits, smooth=True)
        canvas.add_legend_entry(f"Error {format_number(low, 2)}", 4, opacity=0.1)
        canvas.add_legend_entry(format_number(high, 2), 4, opacity=0.65)
        if len(surface.path):
            canvas.draw_line(surface.path[:, 0], surface.path[:, 1], "Path", "text", width=1.5)
            canvas.draw_points(surface.path[0, 0], surface.path[0, 1], "", "text", opacity=1, hollow=True)
        canvas.draw_points(position[0], position[1], "Now", "validation", size=11, opacity=1)

    x, y = np.meshgrid(surface.x, surface.y)
    columns = {x_name: x.ravel(), y_name: y.ravel(), surface.loss_label: surface.errors.ravel()}
    return Figure(f"Error surface: {surface.loss_label}", draw_figure, lambda: make_table(columns))


def _compute_contour_bands(errors: Array, low: float, high: float) -> Array:
    """Interpolate `errors` to pixels and return band indices, which are narrower near the minimum."""
    heights = np.log1p(50 * (errors - low) / (high - low or 1)) / np.log1p(50)
    positions = np.linspace(0, len(errors) - 1, _PIXEL_COUNT)
    weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(len(errors))))
    return np.minimum(weights @ heights @ weights.T * _BAND_COUNT, _BAND_COUNT - 1).astype(int)


def build_weight_histogram_figure(weights: Array, half_width: float) -> Figure:
    """Plot the distribution of `weights` from -`half_width` to `half_width`, or to the largest weight."""
    weights = weights[np.isfinite(weights)]
    half_width = max(half_width, float(np.abs(weights).max(initial=0))) or 1.0
    counts, edges = np.histogram(weights, _BIN_COUNT, (-half_width, half_width))
    centers = (edges[:-1] + edges[1:]) / 2

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Weight", "Number of weights", y_scale="whole")
        canvas.set_limits((-half_width, half_width), (0, 1.05 * max(1, int(counts.max()))))
        canvas.draw_bars(centers, counts, thickness=0.9 * (edges[1] - edges[0]))

    return Figure("Weight histogram", draw_figure)


def build_weight_norm_figure(epochs: Array, squared_sums: Array, epoch: float, squared_sum: float) -> Figure:
    """Plot Σw² at `epochs`, and mark the current `squared_sum` at `epoch`."""

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Epoch", "Sum of squares")
        canvas.set_limits(y=(0, 1.08 * float(squared_sums.max(initial=squared_sum)) or 1))
        canvas.draw_line(epochs, squared_sums, "All weights", "training")
        canvas.draw_points(epoch, squared_sum, "Now", "validation", size=11, opacity=1)

    return Figure("Σw² during training", draw_figure)
