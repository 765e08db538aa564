"""The fitted curve or decision regions, overlaid with the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_number
from neurosim.data.table import Table, make_table
from neurosim.inspection.response_surface import ResponseSurface, SliceAxis
from neurosim.plots.canvas import VALIDATION_SYMBOL, Canvas, Scale
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Color

_MAX_CLASS_COUNT = 30
_TABLE_POINTS = 25
# A regression target's range is divided into five bands, lowest first. Blue is high, as in a neuron.
_BAND_COLORS = ("validation", "validation", "faint", "training", "training")
_BAND_OPACITIES = np.array([1, 0.45, 0.6, 0.45, 1])
_BAND_SYMBOLS = ("t", "d", "o", "s", "t1")


@dataclass(frozen=True, eq=False)
class _PointGroup:
    """Rows that are drawn in the same style."""

    row_mask: Mask
    name: str
    color: Color
    opacity: float = 0.95
    symbol: str = ""


@dataclass(frozen=True, eq=False)
class _Regions:
    colors: Sequence[Color]
    # Per-pixel index into `colors`, and per-pixel opacity.
    color_indices: Array
    opacity: Array


def build_response_surface_figure(surface: ResponseSurface) -> Figure:
    """Plot `surface`. Takes tens of milliseconds and creates no widget."""
    x_axis, y_axis = surface.x_axis, surface.y_axis or surface.target_axis
    if surface.target_axis.labels:
        title, (regions, groups) = "Decision regions", _build_class_regions(surface)
    elif surface.y_axis:
        title, (regions, groups) = f"Predicted {surface.target_axis.name}", _build_contour_bands(surface)
    else:
        title, regions, groups = (
            "Fitted curve",
            None,
            [_PointGroup(np.isfinite(y_axis.positions), "Training rows", "muted", 0.55)],
        )

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(
            x_axis.name, y_axis.name, get_axis_scale(x_axis), get_axis_scale(y_axis), grid=regions is None
        )
        canvas.set_limits((x_axis.low, x_axis.high), None if regions is None else (y_axis.low, y_axis.high))
        _draw_groups(canvas, surface, groups)
        if regions is not None:
            pixels = canvas.colors.make_rgba_image(regions.colors, regions.color_indices, regions.opacity)
            if surface.target_axis.labels and (regions.color_indices < 0).any():
                canvas.add_legend_entry("Blank: no answer", "surface")
            canvas.draw_image(pixels, (x_axis.low, x_axis.high), (y_axis.low, y_axis.high), smooth=True)
        elif x_axis.labels:
            canvas.draw_points(
                x_axis.build_grid(0),
                surface.predictions,
                "Prediction",
                "training",
                size=14,
                opacity=1,
                symbol="d",
            )
        else:
            canvas.draw_line(
                x_axis.build_grid(len(surface.predictions)),
                surface.predictions,
                "Prediction",
                "training",
                width=2.5,
            )

    return Figure(title, draw_figure, lambda: _build_prediction_table(surface))


def draw_plotted_rows(canvas: Canvas, surface: ResponseSurface) -> None:
    """Draw the rows of `surface` as small neutral points, without a legend entry."""
    x, y = _get_row_positions(surface)
    canvas.draw_points(
        x, y, "", "text", size=4, opacity=0.5, ids=surface.rows, get_tooltip=_format_row_tooltip
    )


def highlight_row(figure: Figure, surface: ResponseSurface, row_index: int) -> Figure:
    """Return `figure` with a ring around table row `row_index`, if `surface` plots that row."""
    x, y = (positions[surface.rows == row_index] for positions in _get_row_positions(surface))

    def draw_figure(canvas: Canvas) -> None:
        figure.draw(canvas)
        canvas.draw_points(x, y, "", "text", size=17, hollow=True)

    return replace(figure, draw=draw_figure)


def _get_row_positions(surface: ResponseSurface) -> tuple[Array, Array]:
    return _add_jitter(surface.x_axis, 0), _add_jitter(surface.y_axis or surface.target_axis, 1)


def _draw_groups(canvas: Canvas, surface: ResponseSurface, groups: Sequence[_PointGroup]) -> None:
    """Draw each group's training rows with its symbol, and its validation rows as crosses."""
    x, y = _get_row_positions(surface)
    is_validation = np.zeros(len(x), bool) if surface.validation_mask is None else surface.validation_mask
    for group in groups:
        options: dict[str, Any] = {"color": group.color, "get_tooltip": _format_row_tooltip}
        mask = group.row_mask & ~is_validation
        canvas.draw_points(
            x[mask],
            y[mask],
            group.name,
            opacity=group.opacity,
            symbol=group.symbol,
            ids=surface.rows[mask],
            **options,
        )
        if (mask := group.row_mask & is_validation).any():
            canvas.draw_points(
                x[mask],
                y[mask],
                size=9,
                opacity=1,
                symbol=VALIDATION_SYMBOL,
                ids=surface.rows[mask],
                **options,
            )
    if is_validation.any():
        canvas.draw_points([], [], "Validation", "muted", symbol=VALIDATION_SYMBOL)


def _format_row_tooltip(row: int) -> str:
    return f"Row {row + 1:,}"


def _build_class_regions(surface: ResponseSurface) -> tuple[_Regions | None, list[_PointGroup]]:
    assert surface.confidences is not None
    labels, actual = surface.target_axis.labels, surface.target_axis.positions
    groups = [
        _PointGroup(actual == class_index, label, class_index)
        for class_index, label in enumerate(labels[:_MAX_CLASS_COUNT])
    ]
    if len(labels) > _MAX_CLASS_COUNT:
        groups.append(_PointGroup(actual >= _MAX_CLASS_COUNT, "Other classes", "faint"))
    opacity = _highlight_boundaries(surface.predictions, 0.08 + 0.2 * surface.confidences) * (
        surface.predictions >= 0
    )
    return _Regions(range(len(labels)), surface.predictions, opacity), groups


def _build_contour_bands(surface: ResponseSurface) -> tuple[_Regions | None, list[_PointGroup]]:
    low, high = np.quantile(surface.target_axis.positions, [0.02, 0.98])
    edges = np.linspace(low, high, len(_BAND_COLORS) + 1)[1:-1]
    bands, actual = (
        np.searchsorted(edges, surface.predictions),
        np.searchsorted(edges, surface.target_axis.positions),
    )
    styles = zip(
        _format_band_names(edges), _BAND_COLORS, 0.3 + 0.7 * _BAND_OPACITIES, _BAND_SYMBOLS, strict=True
    )
    groups = [_PointGroup(actual == band, *style) for band, style in enumerate(styles)]
    return _Regions(_BAND_COLORS, bands, _highlight_boundaries(bands, 0.28 * _BAND_OPACITIES[bands])), groups


def _format_band_names(edges: Array) -> list[str]:
    digits = next(
        (n for n in range(3, 12) if len({format_number(edge, n) for edge in edges}) == len(edges)), 3
    )
    texts = [format_number(edge, digits) for edge in edges]
    return [*(f"≤ {text}" for text in texts), f"> {texts[-1]}"]


def _highlight_boundaries(regions: Array, opacity: Array) -> Array:
    """Return `opacity`, increased at the boundaries between `regions`."""
    padded = np.pad(regions, 1, mode="edge")
    row_count, column_count = regions.shape
    differing_neighbor_counts = sum(
        padded[i : i + row_count, j : j + column_count] != regions for i in range(3) for j in range(3)
    )
    return opacity + 0.09 * differing_neighbor_counts


def get_axis_scale(slice_axis: SliceAxis) -> Scale:
    return slice_axis.labels or ("date" if slice_axis.is_date else "linear")


def _add_jitter(slice_axis: SliceAxis, seed: int) -> Array:
    """Return the rows' positions, jittered on a categorical axis to reduce overplotting."""
    half_width = 0.3 * bool(slice_axis.labels)
    return slice_axis.positions + np.random.default_rng(seed).uniform(
        -half_width, half_width, len(slice_axis.positions)
    )


def _build_prediction_table(surface: ResponseSurface) -> Table:
    """Return the predictions on an evenly spaced grid."""
    predictions = np.atleast_2d(surface.predictions)
    slice_axes = [slice_axis for slice_axis in (surface.x_axis, surface.y_axis) if slice_axis is not None]
    counts = [len(slice_axis.labels) or _TABLE_POINTS for slice_axis in slice_axes]
    grid = np.meshgrid(*(np.linspace(0.5 / n, 1 - 0.5 / n, n) for n in counts))
    columns, grid_indices = [], [0, 0]
    for axis, slice_axis, fractions in zip((1, 0), slice_axes, grid, strict=False):
        size = predictions.shape[axis]
        grid_indices[axis] = (fractions.ravel() * size).astype(int)
        if surface.predictions.ndim == 1:
            positions = slice_axis.build_grid(size)[grid_indices[axis]]
        else:
            positions = (
                slice_axis.low + (slice_axis.high - slice_axis.low) * (grid_indices[axis] + 0.5) / size
            )
        columns.append(slice_axis.build_column(np.round(positions) if slice_axis.labels else positions))
    sampled_predictions = predictions[grid_indices[0], grid_indices[1]]
    prediction_values = (
        np.array([*surface.target_axis.labels, "No answer"])[sampled_predictions]
        if surface.target_axis.labels
        else sampled_predictions
    )
    return Table(
        (*columns, *make_table({f"Predicted {surface.target_axis.name}": prediction_values}).columns)
    )
