"""Plots that set scores side by side: of models, of folds and of the segments of a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.analysis.scores import Score
from neurosim.data.table import make_table
from neurosim.model_selection.error_breakdown import compute_error_breakdown
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Color
from neurosim.presentation import metric_tables
from neurosim.presentation.metric_tables.common import get_column_heading

_MAX_FOLD_BAR_COUNT = 40


@dataclass(frozen=True)
class ScoreBar:
    name: str
    error: Score
    color: Color = "faint"


def build_error_comparison_figure(title: str, bars: Sequence[ScoreBar], metric: Metric) -> Figure:
    """Plot the scores of `bars` horizontally, with their 95% intervals."""
    errors = np.array([(bar.error.value, bar.error.low, bar.error.high) for bar in bars])
    value, *bounds = metric.convert_to_axis(errors).T
    low, high = np.minimum(*bounds), np.maximum(*bounds)
    thickness = min(0.4, 0.14 * len(bars))
    names = [bar.name for bar in bars]
    # One wide interval must not squeeze the bars.
    finite_values = np.append(value[np.isfinite(value)], 0)
    right = min(np.fmax.reduce(high, initial=finite_values.max()), 3 * finite_values.max()) * 1.04
    right = metric.convert_to_axis(0.0) if metric.is_complement else right
    left = min(0, np.fmin.reduce(low, initial=0)) if finite_values.min() < 0 else 0

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(metric.axis_title, "", y_scale=names)
        for index in np.flatnonzero(np.isfinite(value)).tolist():
            canvas.draw_bars(
                [index], [value[index]], color=bars[index].color, horizontal=True, thickness=thickness
            )
            # Above the bar's end, where the interval's line does not cross it.
            anchor = (float(value[index] > (left + right) / 2), 1.0)
            label = metric.format_error(bars[index].error.value)
            canvas.draw_text(value[index], index - thickness / 2, label, anchor=anchor)
        positions = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        canvas.draw_error_bars(positions, low[positions], np.minimum(high[positions], right), horizontal=True)
        canvas.set_limits(x=(left, right))

    columns: dict[str, Any] = {"Name": names, metric.axis_title: value}
    return Figure(title, draw_figure, lambda: make_table(columns | {"From": low, "To": high}))


def build_baselines_figure(evaluation: Evaluation) -> Figure:
    bars = [
        ScoreBar(
            get_column_heading(evaluation, predictor),
            evaluation.estimate_error(predictor),
            0 if predictor is Predictor.MODEL else "faint",
        )
        for predictor in evaluation.outcomes
    ]
    return build_error_comparison_figure("Beside the baselines", bars, evaluation.metric)


def build_breakdown_figure(evaluation: Evaluation, column_name: str, target_index: int = 0) -> Figure:
    segments = compute_error_breakdown(evaluation, column_name, target_index)
    bars = [ScoreBar("All test rows", evaluation.estimate_error(Predictor.MODEL, target_index))]
    bars += [ScoreBar(segment.label, segment.error, 0) for segment in segments]
    return build_error_comparison_figure(
        f"{evaluation.metric.label} by {column_name}", bars, evaluation.metric
    )


def build_folds_figure(evaluation: Evaluation, target_index: int = 0) -> Figure:
    """Plot the score of each fold, and the mean of those scores."""
    metric, errors = evaluation.metric, evaluation.compute_fold_errors(target_index=target_index)
    numbers, values = np.unique(evaluation.out_of_fold.folds) + 1, metric.convert_to_axis(errors)
    is_defined, mean_error = np.isfinite(errors), metric_tables.compute_mean_fold_error(errors)

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Fold", metric.axis_title, x_scale="whole")
        if len(errors) <= _MAX_FOLD_BAR_COUNT:
            canvas.draw_bars(numbers[is_defined], values[is_defined], color=0, thickness=0.6)
        else:
            canvas.draw_points(numbers[is_defined], values[is_defined], size=5)
        if is_defined.any():
            name = f"Mean of the folds: {metric.format_error(mean_error)}"
            canvas.draw_reference_line(
                y=metric.convert_to_axis(mean_error), name=name, color="text", style="dashed"
            )

    return Figure(f"{metric.label} of each fold", draw_figure)
