"""The validation error of a pruned candidate, with one scorer per task."""

from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import compute_row_losses
from neurosim.project.experiment import Experiment
from neurosim.project.targets import ClassificationTarget, Target


class ClassificationScorer:
    error_scale = 1.0

    def __init__(
        self, target: ClassificationTarget, actual: Array, validation: slice, is_balanced: bool
    ) -> None:
        self._target, self._actual = target, actual[validation]
        self._weights = 1 / np.bincount(self._actual)[self._actual] if is_balanced else None
        majority_error_scale = float(min(1, 2 - 2 * np.bincount(actual).max() / len(actual)))
        self.tolerance_scale = 1.0 if is_balanced else majority_error_scale

    def compute_errors(
        self, predictions: Array, outputs: Array, encoded_targets: Array, objective: Objective
    ) -> tuple[float, float]:
        """Return the misclassification rate of `predictions`, and the relative MSE of all rows' `outputs`."""
        error = np.average(self._target.compute_row_errors(predictions, self._actual), weights=self._weights)
        squared_errors = compute_row_losses(
            replace(objective, loss_key="mse"), "linear", outputs, encoded_targets
        )
        min_code_distance = np.sort(self._target.interpreter.compute_target_distances()[0])[1]
        return float(error), float(squared_errors.mean() / min_code_distance**2)


class RegressionScorer:
    tolerance_scale = 1.0

    def __init__(self, actual: Array, validation: slice) -> None:
        self._actual = actual[validation]
        self._stds = np.where(np.ptp(actual, axis=0) > 0, actual.std(axis=0), 1.0)
        self.error_scale = float(self._stds[0]) if len(self._stds) == 1 else 1.0

    def compute_errors(
        self, predictions: Array, outputs: Array, encoded_targets: Array, objective: Objective
    ) -> tuple[float]:
        """Return the RMSE of `predictions`, in standard deviations of each target."""
        with np.errstate(all="ignore"):
            error = np.sqrt(np.square((predictions - self._actual) / self._stds).mean())
        return (float(np.nan_to_num(error, nan=np.inf, posinf=np.inf)),)


def build_validation_scorer(
    experiment: Experiment, target: Target, actual: Array, validation: slice
) -> ClassificationScorer | RegressionScorer:
    """Build the scorer of the `validation` rows of `actual`, which also holds the training rows."""
    if isinstance(target, ClassificationTarget):
        return ClassificationScorer(target, actual, validation, experiment.settings.balance_classes)
    return RegressionScorer(actual, validation)
