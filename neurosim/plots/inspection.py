"""What-if response curves and surfaces, and pruning error by network size."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.prediction import with_unique_names
from neurosim.inspection.output_scores import format_score_title
from neurosim.inspection.what_if import FeatureDomain, WhatIfAnalysis
from neurosim.plots.canvas import Canvas, Scale
from neurosim.plots.figure import Figure
from neurosim.presentation.inspection import (
    build_pruning_table,
    format_candidate_size,
    get_pruning_error_unit,
)
from neurosim.project.results.inspection import PruningResult
from neurosim.project.targets import ClassificationTarget

_MAX_CLASS_CURVES = 6
_SURFACE_PIXELS, _SURFACE_BANDS = 160, 6


def get_axis_positions(domain: FeatureDomain, grid: Array, values: Array | float) -> Array:
    """Return the positions of `values` on the axis of `grid`; NaN for missing values."""
    if not domain.column.is_labeled:
        return np.asarray(values, float)
    matches = np.asarray(values)[..., None] == grid
    return np.where(matches.any(axis=-1), matches.argmax(axis=-1), np.nan)


def _get_axis_scale(domain: FeatureDomain, grid: Array) -> Scale:
    if domain.column.is_labeled:
        return [domain.format_value(value) or "(blank)" for value in grid]
    return "date" if domain.column.column_type is ColumnType.DATE else "linear"


def _pad_range(low: float, high: float) -> tuple[float, float]:
    margin = 0.03 * (high - low) or 1
    return low - margin, high + margin


def _build_prediction_table(
    what_if: WhatIfAnalysis, input_columns: tuple[Column, ...], values: Array
) -> Table:
    titles = (format_score_title(what_if.model, output_index) for output_index in range(values.shape[1]))
    prediction_columns = [
        Column(title, ColumnType.NUMBER, output_values)
        for title, output_values in zip(titles, values.T, strict=True)
    ]
    return Table((*input_columns, *with_unique_names(prediction_columns, Table(input_columns))))


def build_response_figure(what_if: WhatIfAnalysis, feature_index: int, output_index: int) -> Figure:
    """Plot the response to one feature.

    Up to `_MAX_CLASS_CURVES` classes share the plot; otherwise only `output_index` is drawn, since regression
    targets differ in units.
    """
    domain, model, value = what_if.domains[feature_index], what_if.model, what_if.values[feature_index]
    (grid, values), current_predictions, names = (
        what_if.compute_curve(feature_index),
        what_if.get_scores(),
        model.target.score_names,
    )
    x, current_position = (
        get_axis_positions(domain, grid, grid),
        float(get_axis_positions(domain, grid, value)),
    )
    plot_all_classes = 0 < len(model.target.labels) <= _MAX_CLASS_CURVES
    output_indices = list(range(len(names))) if plot_all_classes else [output_index]
    plotted_values = np.vstack([what_if.score_range, values, current_predictions])[:, output_indices]
    low, high = np.fmin.reduce(plotted_values, axis=None), np.fmax.reduce(plotted_values, axis=None)

    def draw_figure(canvas: Canvas) -> None:
        y_title = "Probability of each class" if plot_all_classes else format_score_title(model, output_index)
        canvas.set_axes(domain.column.name, y_title, _get_axis_scale(domain, grid))
        canvas.set_limits(y=_pad_range(low, high))
        if not domain.column.is_labeled:
            canvas.set_limits(x=_pad_range(x[0], x[-1]))
            for left, right in ((x[0], domain.low), (domain.high, x[-1])):
                if left < right:
                    canvas.draw_x_span(left, right, "Outside the training data", "warning")
        for class_index in output_indices:
            name, color = (names[class_index], class_index) if plot_all_classes else ("", 0)
            if domain.column.is_labeled:
                canvas.draw_points(x, values[:, class_index], name, color, 11, 1)
            else:
                canvas.draw_line(
                    x, values[:, class_index], name, color, ("solid", "dashed", "dotted")[color % 3], 2.5
                )
        canvas.draw_reference_line(x=current_position)
        canvas.draw_points(
            [current_position] * len(output_indices),
            current_predictions[output_indices],
            "",
            "text",
            15 if domain.column.is_labeled else 9,
            hollow=True,
        )

    return Figure(
        f"Response to {domain.column.name}",
        draw_figure,
        lambda: _build_prediction_table(what_if, (domain.make_column(grid),), values),
    )


def build_surface_figure(
    what_if: WhatIfAnalysis, x_feature_index: int, y_feature_index: int, output_index: int
) -> Figure:
    """Plot decision regions, or contour bands of a regression output, over two features."""
    (x, y, values), model = what_if.compute_surface(x_feature_index, y_feature_index), what_if.model
    axes = [
        (what_if.domains[feature_index], grid)
        for feature_index, grid in ((x_feature_index, x), (y_feature_index, y))
    ]
    current_position = [
        get_axis_positions(*axis, what_if.values[feature_index])
        for axis, feature_index in zip(axes, (x_feature_index, y_feature_index), strict=True)
    ]
    spans = [
        (-0.5, len(axis_grid) - 0.5) if domain.column.is_labeled else (axis_grid[0], axis_grid[-1])
        for domain, axis_grid in axes
    ]
    is_classification = isinstance(model.target, ClassificationTarget)
    output_indices = np.unique(values.argmax(axis=2)) if is_classification else np.array([output_index])
    upsampled = (
        _build_interpolation_matrix(*axes[1])
        @ np.nan_to_num(values[..., output_indices]).transpose(2, 0, 1)
        @ _build_interpolation_matrix(*axes[0]).T
    )

    def draw_figure(canvas: Canvas) -> None:
        names, scales = [domain.column.name for domain, _ in axes], [_get_axis_scale(*axis) for axis in axes]
        canvas.set_axes(names[0], names[1], scales[0], scales[1], grid=False)
        canvas.set_limits(spans[0], spans[1])
        pixels = (
            _render_class_regions(canvas, upsampled, output_indices, model.target.labels)
            if is_classification
            else _render_contour_bands(canvas, upsampled[0])
        )
        canvas.draw_image(pixels, spans[0], spans[1])
        canvas.draw_points(current_position[0], current_position[1], "This row", "text", 11, 1)

    def build_table() -> Table:
        input_columns = (
            axes[0][0].make_column(np.tile(x, len(y))),
            axes[1][0].make_column(np.repeat(y, len(x))),
        )
        return _build_prediction_table(what_if, input_columns, values.reshape(-1, values.shape[2]))

    return Figure(
        f"Predicted {model.target.names[model.target.get_target_index(output_index)]}",
        draw_figure,
        build_table,
    )


def _build_interpolation_matrix(domain: FeatureDomain, grid: Array) -> Array:
    """Return linear interpolation weights of shape (pixels, grid); the identity for categories."""
    if domain.column.is_labeled:
        return np.eye(len(grid))
    positions = np.linspace(0, len(grid) - 1, _SURFACE_PIXELS)
    return np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(len(grid))))


def _render_class_regions(canvas: Canvas, scores: Array, classes: Array, labels: tuple[str, ...]) -> Array:
    """Return RGBA pixels whose opacity grows with confidence and is 0 without a prediction."""
    for class_index in classes.tolist():
        canvas.add_legend_entry(labels[class_index], class_index, opacity=0.6)
    max_scores = scores.max(axis=0)
    return canvas.colors.make_rgba_image(
        classes.tolist(), scores.argmax(axis=0), (0.1 + 0.5 * max_scores.clip(0, 1) ** 2) * (max_scores >= 0)
    )


def _render_contour_bands(canvas: Canvas, values: Array) -> Array:
    edges = np.linspace(values.min(), values.max(), _SURFACE_BANDS + 1)
    digits = (
        next((n for n in range(2, 12) if len({format_number(edge, n) for edge in edges}) == len(edges)), 2)
        + 1
    )
    opacities = np.linspace(0.06, 0.9, _SURFACE_BANDS)
    for band, opacity in enumerate(opacities if edges[0] < edges[-1] else opacities[:1]):
        canvas.add_legend_entry(
            f"{format_number(edges[band], digits)} to {format_number(edges[band + 1], digits)}",
            0,
            opacity=opacity,
        )
    return canvas.colors.make_rgba_image([0], 0, opacities[np.searchsorted(edges[1:-1], values)])


def build_pruning_figure(pruning_result: PruningResult, selected_index: int | None) -> Figure:
    """Plot validation error by weight count. Point ids are candidate indices."""
    (title, factor), candidates = get_pruning_error_unit(pruning_result), pruning_result.candidates
    sizes, errors = np.array(
        [(candidate.parameter_count, factor * candidate.error) for candidate in candidates]
    ).T
    is_linear = np.array([not candidate.neuron_count for candidate in candidates])

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Weights", title, x_scale="log")
        for color, (name, mask) in enumerate((("With a hidden layer", ~is_linear), ("Linear", is_linear))):
            if mask.any():
                canvas.draw_line(sizes[mask], errors[mask], color=color, width=1.2, opacity=0.6)
                ids = np.flatnonzero(mask)
                canvas.draw_points(
                    sizes[mask],
                    errors[mask],
                    name,
                    color,
                    ids=ids,
                    get_tooltip=lambda index: format_candidate_size(candidates[index]),
                )
        canvas.draw_reference_line(
            y=factor * pruning_result.error_limit, name="Your tolerance", color="good", style="dashed"
        )
        if selected_index is not None:
            canvas.draw_points(
                sizes[selected_index], errors[selected_index], "Chosen", "text", 18, 1, hollow=True
            )

    return Figure("Validation error against size", draw_figure, lambda: build_pruning_table(pruning_result))
