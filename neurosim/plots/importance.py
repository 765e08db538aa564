"""Bar charts of permutation importance and Shapley values."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_number
from neurosim.inspection.shapley import ShapleyValues
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.presentation.inspection import (
    build_importance_table,
    build_shapley_table,
    format_feature_value,
    get_importance_unit,
)
from neurosim.project.results.inspection import PermutationImportance

MAX_BAR_COUNT, _MAX_SHAPLEY_BAR_COUNT = 15, 10


def _get_decimal_count(values: Array) -> int:
    """Return the decimal count that gives the largest of `values` three significant digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    return 2 - int(np.floor(np.log10(largest)))


def build_importance_figure(
    importance: PermutationImportance, target: int = 0, max_bar_count: int = MAX_BAR_COUNT
) -> Figure:
    order, (title, factor) = (
        np.argsort(-importance.error_increases[target], kind="stable")[:max_bar_count],
        get_importance_unit(importance, target),
    )
    error_increase, low, high = (
        factor * values[target, order]
        for values in (importance.error_increases, importance.low, importance.high)
    )
    positions, is_significant = np.arange(len(order)), importance.is_significant[target, order]
    left, right = np.fmin.reduce(low, initial=0), np.fmax.reduce(high, initial=0) or 1

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(title, y_scale=[importance.columns[index] for index in order])
        canvas.set_limits((left - 0.02 * (right - left), right + 0.12 * (right - left)))
        for name, color, mask in (
            ("Matters", "training", is_significant),
            ("No clear effect", "faint", ~is_significant),
        ):
            if mask.any():
                canvas.draw_bars(
                    positions[mask], error_increase[mask], name, color, horizontal=True, thickness=0.6
                )
        canvas.draw_reference_line(x=0, style="solid", color="faint")
        canvas.draw_error_bars(positions, low, high, horizontal=True)
        for index in positions.tolist():
            canvas.draw_text(
                max(high[index], 0),
                index,
                format_number(round(error_increase[index], _get_decimal_count(error_increase)) + 0.0).replace(
                    "-", "−"
                ),
                "muted",
                (0, 0.5),
            )

    subject = (
        "each input"
        if len(order) == len(importance.columns)
        else f"the top {len(order)} of {len(importance.columns):,} inputs"
    )
    return Figure(
        f"Error added by shuffling {subject}", draw_figure, lambda: build_importance_table(importance, target)
    )


def build_shapley_figure(
    shapley: ShapleyValues, output_index: int, quantity: str, max_bar_count: int = MAX_BAR_COUNT
) -> Figure:
    """Plot a waterfall chart from the base value to the row's prediction."""
    order = np.argsort(-np.abs(shapley.contributions[:, output_index]), kind="stable")
    max_feature_count = min(_MAX_SHAPLEY_BAR_COUNT, max_bar_count - 1)
    top_indices, other_indices = np.split(
        order, [max_feature_count if len(order) > max_feature_count + 1 else len(order)]
    )
    names, contributions = (
        [format_feature_value(shapley, index) for index in top_indices],
        shapley.contributions[top_indices, output_index],
    )
    if len(other_indices):
        names.append(format_count(len(other_indices), "other input"))
        contributions = np.append(contributions, shapley.contributions[other_indices, output_index].sum())
    levels, positions = (
        np.cumsum(np.append(shapley.base_value[output_index], contributions)),
        np.arange(len(contributions)),
    )
    starts, ends, value_range = levels[:-1], levels[1:], np.ptp(levels) or 1
    decimals = _get_decimal_count(contributions)

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(quantity, y_scale=names)
        canvas.set_limits((levels.min() - 0.04 * value_range, levels.max() + 0.24 * value_range))
        for name, color, mask in (
            ("Raises it", "training", contributions >= 0),
            ("Lowers it", "validation", contributions < 0),
        ):
            if mask.any():
                canvas.draw_bars(positions[mask], ends[mask], name, color, True, 0.6, starts[mask])
        canvas.draw_reference_line(x=levels[0], name="Average")
        canvas.draw_reference_line(x=levels[-1], name="This row", color="text", style="dashed")
        if shapley.half_widths is not None:
            top_ends, half_widths = ends[: len(top_indices)], shapley.half_widths[top_indices, output_index]
            canvas.draw_error_bars(
                positions[: len(top_indices)], top_ends - half_widths, top_ends + half_widths, horizontal=True
            )
        for index, contribution in enumerate(contributions.tolist()):
            label = f"{'+' if contribution >= 0 else '−'}{format_number(round(abs(contribution), decimals))}"
            canvas.draw_text(max(starts[index], ends[index]), index, label, "muted", (0, 0.5))

    return Figure("Shapley values", draw_figure, lambda: build_shapley_table(shapley, output_index))
