"""The cost curve and the cumulative gains curve of a decision rule."""

import numpy as np

from neurosim.core.formatting import quote_text
from neurosim.model_selection.decisions import DecisionAnalysis, DecisionOutcome
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure

_POINT_COUNT = 201


def build_cost_curve_figure(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> Figure:
    """Plot the mean cost against the threshold in percent, and mark `outcome`."""
    thresholds = np.linspace(0, 1, _POINT_COUNT)
    costs, threshold = analysis.compute_cost_curve(thresholds), outcome.rule.effective_threshold
    reference_costs = analysis.act_on_all.mean_cost, analysis.act_on_none.mean_cost
    low, high = min(costs.min(), *reference_costs), max(costs.max(), *reference_costs)
    margin = 0.08 * (high - low) or 1.0

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(
            f"Threshold: probability of {quote_text(analysis.positive_label)} (%)", "Cost per row"
        )
        canvas.draw_line(100 * thresholds, costs, "Model")
        canvas.draw_reference_line(y=reference_costs[0], name="Act on all", style="dashed")
        canvas.draw_reference_line(y=reference_costs[1], name="Act on none")
        if threshold is not None:
            canvas.draw_points(
                [100 * threshold], [outcome.mean_cost], color=1, size=13, opacity=1, symbol="o"
            )
        canvas.set_limits(x=(0, 100), y=(low - margin, high + margin))

    return Figure("Cost by threshold", draw_figure)


def build_gains_figure(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> Figure:
    """Plot the positives found against the rows acted on, most probable first, and mark `outcome`."""
    fractions, recalls = analysis.compute_gains_curve(_POINT_COUNT)
    current_fraction = outcome.predicted_positive_count / outcome.row_count

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Rows acted on (%)", "Found (recall, %)")
        canvas.draw_line(100 * fractions, 100 * recalls, "Model")
        canvas.draw_line([0, 100], [0, 100], "At random", "muted", "dotted")
        canvas.draw_points(
            [100 * current_fraction],
            [100 * np.nan_to_num(outcome.recall)],
            color=1,
            size=13,
            opacity=1,
            symbol="o",
        )
        canvas.set_limits(x=(0, 100), y=(0, 100))

    return Figure("Cumulative gains", draw_figure)
