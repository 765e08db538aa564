"""The accuracy-coverage curve of a classifier, and the distribution of a regressor's residuals."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.settings.settings import Settings


def build_accuracy_coverage_figure(coverage: Array, accuracy: Array) -> Figure:
    """Plot `accuracy` against `coverage` by rising threshold. The last element is the current threshold."""

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Rows predicted (%)", "Accuracy on them (%)")
        canvas.draw_line(100 * coverage[:-1], 100 * accuracy[:-1], "As the threshold rises")
        canvas.draw_points(100 * coverage[-1], 100 * accuracy[-1], "Your threshold", 1, size=13, opacity=1)

    return Figure("Accuracy against rows predicted", draw_figure)


def build_residual_cdf_figure(absolute_residuals: Array, target_name: str, settings: Settings) -> Figure:
    """Plot the empirical CDF of `absolute_residuals`, with the coverage and tolerance of `settings`."""
    quantile_levels = np.linspace(0, 1, 201)
    quantiles = np.quantile(absolute_residuals, quantile_levels)

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(f"Absolute error, in the units of {target_name}", "Test rows within it (%)")
        canvas.draw_line(quantiles, 100 * quantile_levels, "Test rows")
        canvas.draw_reference_line(y=100 * settings.coverage, name="Coverage", color=1, style="dashed")
        if settings.tolerance:
            canvas.draw_reference_line(x=settings.tolerance, name="Tolerance")

    return Figure("Distribution of the error", draw_figure)
