"""Evaluation of a regression model, in target units."""

import numpy as np

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Outcomes
from neurosim.core.arrays import Array
from neurosim.model_selection.evaluation.base import Evaluation


class RegressionEvaluation(Evaluation):
    @property
    def has_large_generalization_gap(self) -> bool:
        error, naive_error = self.by_default_metric.error, self.by_default_metric.naive_error
        # The interval is not used: an overfitted model's few huge errors make it reach down to almost 0.
        return self.run.training_error < min(0.6 * error.value, error.value - 0.15 * naive_error.value)

    def _build_model_outcomes(self) -> Outcomes:
        return Outcomes(self.run.test_targets, self.out_of_fold.predictions)

    def _build_naive_outcomes(self, model_outcomes: Outcomes) -> Outcomes:
        run, actual = self.run, model_outcomes.actual
        if self.metric is metrics.RMSE or run.series is not None:
            return Outcomes(actual, self.out_of_fold.naive_predictions)
        values = run.model.target.get_actual(run.effective_experiment.dataset.table, run.split.final_rows)
        medians = [_compute_best_constant(column, self.metric is metrics.MAPE) for column in values.T]
        return Outcomes(actual, np.broadcast_to(medians, actual.shape))

    def _build_linear_outcomes(self, predictions: Array) -> Outcomes:
        return Outcomes(self.run.test_targets, predictions)

    def _normalize_outcomes(self, outcomes: Outcomes) -> Outcomes:
        """Divide each target by its mean absolute deviation, so that units do not matter."""
        actual = outcomes.actual
        scale = np.where(np.ptp(actual, axis=0) > 0, np.abs(actual - actual.mean(axis=0)).mean(axis=0), 1.0)
        with np.errstate(all="ignore"):
            return Outcomes(actual / scale, outcomes.predicted / scale)


def _compute_best_constant(values: Array, is_relative: bool) -> float:
    """Return the median of `values`, weighted by 1 / |value| if the error `is_relative`."""
    if not (is_relative and values.any()):
        return float(np.median(values))
    values = values[values != 0]
    return float(np.quantile(values, 0.5, weights=1 / np.abs(values), method="inverted_cdf"))
