"""Regression metrics: R², the share within the tolerance, and the error measures."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis import scores
from neurosim.core.arrays import Array
from neurosim.core.formatting import format_number, format_percent
from neurosim.data.table import Column, ColumnType
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.presentation.metric_tables.common import (
    MetricCells,
    format_error_measures,
    format_score,
)
from neurosim.project.targets import RegressionTargets


@dataclass(frozen=True, eq=False)
class RegressionMetrics:
    evaluation: Evaluation
    target: RegressionTargets

    def format_further_scores(self, predictor: Predictor) -> MetricCells:
        """Format the scores that are not among `METRICS`."""
        evaluation, names = self.evaluation.by_default_metric, self.target.names
        outcomes, tolerance = (
            evaluation.outcomes[predictor],
            evaluation.run.effective_experiment.settings.tolerance,
        )
        cells = {}
        for name, actual, predicted in zip(names, outcomes.actual.T, outcomes.predicted.T, strict=True):
            suffix = f" of {name}" if len(names) > 1 else ""
            cells[f"R²{suffix}", "1 − RMSE² / variance of actual"] = format_score(
                scores.compute_r_squared(actual, predicted, evaluation.clusters), "{:.3f}".format
            )
            if tolerance:
                within_tolerance = evaluation.estimate_proportion(np.abs(predicted - actual) <= tolerance)
                key = (
                    f"Within {format_number(tolerance)}{suffix}",
                    "rows with |predicted − actual| ≤ tolerance / rows",
                )
                cells[key] = format_score(within_tolerance, format_percent)
        return cells

    def format_measures(self) -> dict[Predictor, MetricCells]:
        """Format every error measure in target units, for the model and the baselines."""
        evaluation, run = self.evaluation, self.evaluation.run
        tolerance = run.effective_experiment.settings.tolerance
        objective = run.effective_experiment.build_objective(None, (tolerance,) * self.target.output_count)
        return {
            predictor: format_error_measures(
                evaluation, outcomes.predicted, outcomes.actual, objective, "linear", tolerance
            )
            for predictor, outcomes in evaluation.by_default_metric.outcomes.items()
        }

    def build_prediction_columns(self) -> list[Column]:
        """Build each target's column, with one cell per out-of-fold prediction."""
        digits = [
            min(300, 4 - int(np.log10(np.ptp(values) or 1))) for values in self.evaluation.run.test_targets.T
        ]
        predictions = zip(self.target.names, self.evaluation.out_of_fold.predictions.T, digits, strict=True)
        return [
            Column(f"predicted {name}", ColumnType.NUMBER, values.round(digit_count))
            for name, values, digit_count in predictions
        ]

    def compute_error_severities(self) -> Array:
        """Return a sort key that is highest for the largest residuals."""
        return self.evaluation.run.test_errors
