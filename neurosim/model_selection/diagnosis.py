"""The one diagnosis of a run's fit, from which every page and the report derive their text."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Outcomes
from neurosim.analysis.paired_test import Comparison, compare_errors
from neurosim.engine.fit_request import EarlyStoppingMode, StopReason
from neurosim.model_selection.evaluation import Evaluation, Predictor, evaluate_run

# The smallest relevant difference from the linear baseline, as a fraction of the naive baseline's error.
_MIN_RELEVANT_GAP = 0.05
# An error below this fraction of the naive baseline's is never diagnosed as no signal.
_MAX_SIGNAL_ERROR_RATIO = 0.6
_MIN_OVERFITTED_LOSS_RATIO = 2.0
# The weight decays from which a network, or a linear model, can stay flat on data that has signal.
_MIN_STRONG_DECAY, _MIN_STRONG_LINEAR_DECAY = 0.01, 1.0


class Fit(Enum):
    DIVERGED = auto()
    OVERFITTING = auto()
    UNDERFITTING = auto()
    NO_SIGNAL = auto()
    ADEQUATE = auto()


@dataclass(frozen=True, eq=False)
class Diagnosis:
    evaluation: Evaluation

    @cached_property
    def fit(self) -> Fit:
        run = self.evaluation.run
        if run.stop_reason is StopReason.DIVERGED:
            return Fit.DIVERGED
        # A pruned network is small by design, and no project setting describes its size.
        if not run.pruning_provenance:
            if self._is_overfitted:
                return Fit.OVERFITTING
            if self._is_underfitted:
                return Fit.UNDERFITTING
        return Fit.ADEQUATE if self.has_signal else Fit.NO_SIGNAL

    @cached_property
    def _horizon_evaluation(self) -> Evaluation:
        """The evaluation that meets the naive baselines: for a series, that up to its horizon."""
        run = self.evaluation.run
        view = evaluate_run(run.at_horizon, self.evaluation.metric) if run.series else None
        return view or self.evaluation

    @cached_property
    def versus_naive(self) -> Comparison:
        evaluation, predictors = self._horizon_evaluation, (Predictor.MODEL, Predictor.NAIVE)
        comparison = evaluation.compare_predictors(*predictors)
        if (
            evaluation.needs_one_step_confirmation
            and self.evaluation.compare_predictors(*predictors) != comparison
        ):
            return compare_errors(evaluation.metric, evaluation.error.value, evaluation.naive_error.value)
        return comparison

    @cached_property
    def versus_linear(self) -> Comparison | None:
        """None if there is no linear baseline, or the model is itself linear."""
        evaluation = self.evaluation
        if evaluation.linear_error is None or evaluation.run.model.is_linear:
            return None
        comparison = evaluation.compare_predictors(Predictor.MODEL, Predictor.LINEAR)
        if comparison is Comparison.SIMILAR and abs(gap := self._gap_to_linear) > _MIN_RELEVANT_GAP:
            return Comparison.POSSIBLY_WORSE if gap > 0 else Comparison.POSSIBLY_BETTER
        return comparison

    @cached_property
    def has_signal(self) -> bool:
        """Whether the model's predictions hold information on the target."""
        evaluation = self._horizon_evaluation
        is_far_ahead = (
            self.versus_naive is Comparison.POSSIBLY_BETTER
            and evaluation.error.value <= _MAX_SIGNAL_ERROR_RATIO * evaluation.naive_error.value
        )
        if self.versus_naive is Comparison.BETTER or is_far_ahead:
            return not self.is_matched_by_expanding_mean
        return self.ranks_rare_classes

    @cached_property
    def is_matched_by_expanding_mean(self) -> bool:
        """Whether a series is forecast no better than by the mean of its earlier values.

        On white noise the last value is a weak baseline, which that mean beats.
        """
        evaluation, run = self._horizon_evaluation, self._horizon_evaluation.run
        if run.series is None:
            return False
        if backtest := run.out_of_fold_backtest:
            means = backtest.mean_predictions[:, None]
        else:
            values = run.model.target.get_actual(run.effective_experiment.dataset.table)
            rows = evaluation.out_of_fold.rows - 1
            means = np.nancumsum(values, axis=0)[rows] / np.cumsum(~np.isnan(values), axis=0)[rows]
        reference = Outcomes(run.test_targets, means)
        return (
            evaluation.compare_outcomes(evaluation.outcomes[Predictor.MODEL], reference) <= Comparison.SIMILAR
        )

    @cached_property
    def ranks_rare_classes(self) -> bool:
        """Whether the classes are imbalanced and the AUC is significantly above chance."""
        evaluation = self.evaluation
        if not evaluation.metric.is_classification:
            return False
        class_counts = np.unique(evaluation.run.test_targets, return_counts=True)[1]
        return bool(class_counts.max() > 2 * class_counts.min()) and (
            evaluation.with_metric(metrics.AUC).compare_predictors(Predictor.MODEL, Predictor.NAIVE)
            is Comparison.BETTER
        )

    @cached_property
    def has_linear_signal(self) -> bool:
        """Whether the linear baseline is significantly better than the naive one."""
        evaluation = self.evaluation
        return (
            evaluation.linear_error is not None
            and evaluation.run.series is None
            and evaluation.compare_predictors(Predictor.LINEAR, Predictor.NAIVE) is Comparison.BETTER
        )

    @property
    def has_strong_weight_decay(self) -> bool:
        run = self.evaluation.run
        threshold = _MIN_STRONG_LINEAR_DECAY if run.model.is_linear else _MIN_STRONG_DECAY
        return (run.requested_experiment.settings.weight_decay or 0) >= threshold

    @property
    def lacks_early_stopping(self) -> bool:
        run = self.evaluation.run
        return (
            run.effective_experiment.settings.early_stopping == EarlyStoppingMode.OFF
            and not run.model.is_linear
        )

    @property
    def _gap_to_linear(self) -> float:
        """The model's error minus the linear baseline's, as a fraction of the naive baseline's."""
        evaluation = self.evaluation
        assert evaluation.linear_error is not None
        return (evaluation.error.value - evaluation.linear_error.value) / (
            abs(evaluation.naive_error.value) or 1
        )

    @property
    def _has_rising_validation_loss(self) -> bool:
        """Whether the validation loss ended far above its minimum while the training loss fell.

        `Run.training_error` includes the validation rows, whose large errors can hide such overfitting.
        """
        history = self.evaluation.run.history
        if np.isnan(history.validation_losses).all():
            return False
        best_index = np.nanargmin(history.validation_losses)
        return bool(
            history.validation_losses[-1] > _MIN_OVERFITTED_LOSS_RATIO * history.validation_losses[best_index]
            and history.training_losses[-1] < history.training_losses[best_index]
        )

    @property
    def _is_overfitted(self) -> bool:
        evaluation = self.evaluation.by_default_metric
        # A generalization gap is harmless while the test error is far below the linear baseline's.
        if evaluation.linear_error and evaluation.error.value < 0.8 * evaluation.linear_error.value:
            return False
        if self.lacks_early_stopping and self._has_rising_validation_loss:
            return True
        # A regularized model that fits only noise is not at fault: there is nothing else to fit.
        return evaluation.has_large_generalization_gap and (
            self.has_signal or self.has_linear_signal or self.lacks_early_stopping
        )

    @property
    def _is_underfitted(self) -> bool:
        evaluation = self.evaluation
        if not self.has_signal and self.has_strong_weight_decay:
            return evaluation.run.training_error > 0.8 * evaluation.by_default_metric.naive_error.value
        if evaluation.linear_error is None or self._gap_to_linear < _MIN_RELEVANT_GAP:
            return False
        is_behind = evaluation.compare_predictors(Predictor.MODEL, Predictor.LINEAR) is Comparison.WORSE or (
            self.has_linear_signal and not self.has_signal
        )
        return is_behind and evaluation.compute_training_error() > evaluation.linear_error.value
