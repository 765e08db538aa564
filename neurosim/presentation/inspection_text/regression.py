"""Text for the importance, predictions and pruning of a regression model."""

from collections.abc import Sequence
from math import isfinite

from neurosim.analysis.metrics import Metric
from neurosim.core.arrays import Array
from neurosim.core.formatting import (
    format_list,
    format_number,
    format_percent,
)
from neurosim.data.table import Column, NumberFormat, Table, format_time
from neurosim.inference.conformal import fit_run_intervals
from neurosim.inference.prediction import Predictions
from neurosim.project.results.inspection import PruningResult
from neurosim.project.run import Run


def _format_target_value(value: float, target: Column | None) -> str:
    if target is None or not target.number_format.is_time or not isfinite(value):
        return format_number(value, 4)
    step = 60 if target.number_format is NumberFormat.HOURS_MINUTES else 1 if abs(value) >= 100 else 0.01
    return format_time(round(value / step) * step, target.number_format)


class RegressionInspectionText:
    error_name = "RMSE"

    def format_error(self, error: float) -> str:
        return format_number(error)

    def format_score(self, score: float) -> str:
        return format_number(score, 4)

    def format_metric_name(self, metric: Metric, target_name: str) -> str:
        return f"{metric.noun} of {target_name}"

    def describe_scores(self, run: Run, predictions: Predictions, score_indices: Sequence[int]) -> str:
        return self.describe_prediction(run, predictions.values[:1], predictions.matched_table.take(slice(1)))

    def describe_prediction(self, run: Run, predictions: Array, row: Table) -> str:
        coverage, prediction_texts = format_percent(run.effective_experiment.settings.coverage), []
        for name, values, interval in zip(
            run.model.target.names, predictions.T, fit_run_intervals(run), strict=True
        ):
            target = run.requested_experiment.dataset.table.find_column(name)
            text = f"{name} = {_format_target_value(values[0], target)}"
            # A forecast's intervals depend on its horizon, and are on the Forecast page.
            if interval and run.series is None:
                low, high = (
                    _format_target_value(bound[0], target) for bound in interval.compute_bounds(values, row)
                )
                text += f" ({coverage} range: {low} to {high})"
            prediction_texts.append(text)
        return f"The model predicts {format_list(prediction_texts, 4)}."

    def get_pruning_error_unit(self, result: PruningResult) -> tuple[str, float]:
        return (
            ("RMSE", result.error_scale) if len(result.target.names) == 1 else ("RMSE (% of spread)", 100.0)
        )

    def format_pruning_error(self, result: PruningResult, error: float) -> str:
        if len(result.target.names) > 1:
            return f"RMSE {format_percent(error)} of the spread"
        return f"RMSE {format_number(error * result.error_scale)}"

    def describe_tolerance(self, tolerance_percent: str, result: PruningResult | None) -> str:
        sentence = f"Accept an RMSE that is higher by up to {tolerance_percent}% of the target's spread."
        if not result or len(result.target.names) > 1:
            return sentence
        return f"{sentence} Here: {format_number(result.allowed_error_increase * result.error_scale)}."
