"""The accumulated local effect of one input: a curve, or a bar for each category."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.formatting import quote_text
from neurosim.data.table import ColumnType
from neurosim.inspection.effects import InputEffect
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.importance import MAX_BAR_COUNT
from neurosim.presentation.effects import EffectScale, build_effect_table, get_display_order


def build_effect_figure(
    effect: InputEffect,
    scale: EffectScale,
    compared_effects: Sequence[InputEffect] = (),
    max_bar_count: int = MAX_BAR_COUNT,
    is_compact: bool = False,
) -> Figure:
    """Plot `effect` on an axis that also covers `compared_effects`, so that their sizes can be compared.

    If `is_compact`, the axis titles are short, for a small plot with its own title and caption.
    """
    all_values = np.concatenate([scale.get_values(other) for other in (effect, *compared_effects)])
    margin = 0.08 * np.ptp(all_values) or 1.0
    limits = all_values.min() - margin, all_values.max() + margin
    grid, values, order = effect.grid, scale.get_values(effect), get_display_order(effect, scale)
    title = f"Effect of {quote_text(effect.name)}"
    axis_title = scale.short_axis_title if is_compact else scale.axis_title
    if grid.is_labeled and len(order) > max_bar_count:
        half_count = max_bar_count // 2
        title += f": {2 * half_count} of {len(order)} categories"
        order = np.concatenate([order[:half_count], order[-half_count:]])

    def draw_bars(canvas: Canvas) -> None:
        canvas.set_axes(axis_title, y_scale=[grid.format_cell(index) for index in order])
        canvas.set_limits(x=limits)
        canvas.draw_bars(np.arange(len(order)), values[order], "", "training", True, thickness=0.55)
        canvas.draw_reference_line(x=0, style="solid", color="faint")

    def draw_curve(canvas: Canvas) -> None:
        x_scale = "linear" if (grid.values % 1).any() else "whole"
        unit = "seconds" if grid.number_format.is_time else grid.unit
        canvas.set_axes(
            unit if is_compact else f"{effect.name} ({unit})" if unit else effect.name,
            axis_title,
            "date" if grid.column_type is ColumnType.DATE else x_scale,
        )
        canvas.set_limits(y=limits)
        canvas.draw_reference_line(y=0, style="solid", color="faint")
        canvas.draw_line(grid.values, values, color="training")
        canvas.draw_points(grid.values, values, color="training", size=4, opacity=1)

    return Figure(
        title, draw_bars if grid.is_labeled else draw_curve, lambda: build_effect_table(effect, scale)
    )
