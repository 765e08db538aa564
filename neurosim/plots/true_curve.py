"""The true curve and the test rows of a generated table, drawn over a fitted curve."""

from dataclasses import replace

import numpy as np

from neurosim.inspection.response_surface import ResponseSurface, sample_plotted_rows
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.project.lessons import TrueCurve
from neurosim.project.run import Run

_GRID_POINT_COUNT = 120


def overlay_true_curve(
    figure: Figure, surface: ResponseSurface, curve: TrueCurve | None, run: Run | None = None
) -> Figure:
    """Return `figure` with `curve`, and with the test rows of `run` if its final model never saw them.

    Return `figure` unchanged unless `surface` plots the curve's target over its input.
    """
    axis_names = surface.x_axis.name, surface.target_axis.name
    is_curve = surface.y_axis is None and not (surface.x_axis.labels or surface.target_axis.labels)
    if curve is None or not is_curve or axis_names != (curve.input_name, curve.target_name):
        return figure
    grid = surface.x_axis.build_grid(_GRID_POINT_COUNT)
    # The axis ignores the overshoot of an overfitted curve, which would flatten the rest.
    low, high = surface.target_axis.low, surface.target_axis.high
    margin = 0.2 * (high - low)

    def draw_figure(canvas: Canvas) -> None:
        figure.draw(canvas)
        canvas.set_limits((surface.x_axis.low, surface.x_axis.high), (low - margin, high + margin))
        canvas.draw_line(grid, curve.compute_targets(grid), "True curve", "good", "dashed", width=1.5)
        if run is not None and run.split.tests_final_model:
            table, rows = (
                run.effective_experiment.dataset.table,
                sample_plotted_rows(run.split.get_test_rows(0)),
            )
            if set(axis_names) <= set(table.names):
                x, y = (np.asarray(table[name].values)[rows] for name in axis_names)
                canvas.draw_points(x, y, "Test rows", "validation", size=5, opacity=0.45, symbol="d")

    return replace(figure, draw=draw_figure)
