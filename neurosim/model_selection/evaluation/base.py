"""The task-independent part of an evaluation: the test error of a run and of its baselines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.metrics import Metric, Outcomes, get_default_metric
from neurosim.analysis.paired_test import Comparison, Dependence, compare_losses
from neurosim.analysis.scores import Score
from neurosim.core.arrays import Array, Indices
from neurosim.model_selection.cross_validation import subsample_rows
from neurosim.model_selection.outcomes import build_outcomes
from neurosim.project.run import OutOfFoldPredictions, Run

# The tested time span is divided into this many periods, given enough dates.
_PERIOD_COUNT, _MIN_PERIOD_COUNT = 10, 3
_MIN_TESTED_PERIOD_COUNT = 8
_MIN_TESTED_HORIZON_COUNT = 12


class Predictor(Enum):
    """The source of a set of out-of-fold predictions."""

    MODEL = auto()
    NAIVE = auto()
    LINEAR = auto()


@dataclass(frozen=True, eq=False)
class Evaluation(ABC):
    """The out-of-fold errors of a run and its baselines, all measured by `metric`."""

    run: Run
    out_of_fold: OutOfFoldPredictions
    metric: Metric

    @cached_property
    def periods(self) -> Indices | None:
        """Each prediction's period of time, if a table with drift was tested forward in time; else None."""
        times = self._times
        if times is None or self.run.effective_experiment.is_time_ordered:
            return None
        if len(np.unique(times)) < _MIN_PERIOD_COUNT:
            return None
        return np.searchsorted(np.sort(times), times) * _PERIOD_COUNT // len(times)

    @cached_property
    def clusters(self) -> Indices | None:
        """Cluster ID of each prediction: its group, period or retested row. None if all are independent."""
        rows, groups = self.out_of_fold.rows, self.run.groups
        if backtest := self.run.out_of_fold_backtest:
            return backtest.assign_time_blocks(self.run.effective_experiment.dataset.table.columns[0].values)
        if groups is not None:
            return groups[rows]
        return rows if self.run.split.method.retests_rows else self.periods

    @cached_property
    def dependence(self) -> Dependence:
        """What the paired test must know of the dependence between predictions."""
        clusters = self.clusters
        # A test on so few periods could never be significant, so blocks of adjacent rows replace them.
        if (
            clusters is not None
            and clusters is self.periods
            and len(np.unique(clusters)) < _MIN_TESTED_PERIOD_COUNT
        ):
            clusters = None
        return Dependence(clusters, self._times)

    @property
    def needs_one_step_confirmation(self) -> bool:
        """Whether these are multi-step forecasts that overlap too much to show significance on their own."""
        if (backtest := self.run.out_of_fold_backtest) is None or backtest.horizon == 1:
            return False
        times = self.run.effective_experiment.dataset.table.columns[0].values[backtest.rows]
        return len(np.unique(times)) < _MIN_TESTED_HORIZON_COUNT * backtest.horizon

    @cached_property
    def _times(self) -> Array | None:
        """The position in time of each prediction, or None if the test is not in time order."""
        if not self.run.split.is_time_ordered:
            return None
        times, rows = self.run.effective_experiment.splitter.times, self.out_of_fold.rows
        return rows if times is None else times[rows]

    @cached_property
    def outcomes(self) -> dict[Predictor, Outcomes]:
        """The outcomes of the model and of each baseline that was fitted."""
        model_outcomes, linear_predictions = self._build_model_outcomes(), self.out_of_fold.linear_predictions
        outcomes = {
            Predictor.MODEL: model_outcomes,
            Predictor.NAIVE: self._build_naive_outcomes(model_outcomes),
        }
        if linear_predictions is not None:
            outcomes[Predictor.LINEAR] = self._build_linear_outcomes(linear_predictions)
        return outcomes

    @cached_property
    def error(self) -> Score:
        return self.estimate_error(Predictor.MODEL)

    @cached_property
    def naive_error(self) -> Score:
        return self.estimate_error(Predictor.NAIVE)

    @cached_property
    def linear_error(self) -> Score | None:
        return self.estimate_error(Predictor.LINEAR) if Predictor.LINEAR in self.outcomes else None

    @cached_property
    def by_default_metric(self) -> Self:
        """This evaluation by the misclassification rate or RMSE, like `Run.training_error`."""
        return self.with_metric(get_default_metric(self.metric.is_classification))

    def with_metric(self, metric: Metric) -> Self:
        return self if metric is self.metric else replace(self, metric=metric)

    def estimate_error(self, predictor: Predictor, target_index: int | None = None) -> Score:
        """Return the error of `predictor` with its 95% interval, on one target or on all."""
        outcomes = self.outcomes[predictor].select_target(target_index)
        metric = self.metric
        error = metric.estimate_error(outcomes, self.clusters, self.out_of_fold.folds)
        if self.periods is None:
            return error
        next_period = scores.predict_period_mean(
            metric.compute_losses(outcomes), self.periods, is_log_scale=not metric.is_classification
        )
        bounds = np.array(
            [metric.convert_mean_loss(next_period.low), metric.convert_mean_loss(next_period.high)]
        )
        return scores.widen_interval(
            error, *bounds.clip(min(0, error.low), 1 if metric.is_complement else None)
        )

    def compute_training_error(self, target_index: int | None = None) -> float:
        """Return the final model's error on its training rows."""
        run, target = self.run, self.run.model.target
        if self.by_default_metric is self and (target_index is None or len(target.names) == 1):
            return run.training_error
        # The residuals of a series scale with its level, so it is scored on the tested steps.
        rows = subsample_rows(self.out_of_fold.rows if run.series else run.split.final_rows)
        table = run.effective_experiment.dataset.table
        outcomes = build_outcomes(
            run.effective_experiment,
            target,
            run.model.predict(table, rows),
            target.get_actual(table, rows),
            self.metric,
        )
        return self.metric.compute_error(outcomes.select_target(target_index))

    def compute_fold_errors(
        self, predictor: Predictor = Predictor.MODEL, target_index: int | None = None
    ) -> Array:
        """Return the error on each finished fold, in order."""
        outcomes, folds = self.outcomes[predictor].select_target(target_index), self.out_of_fold.folds
        order = np.argsort(folds, kind="stable")
        fold_indices = np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)
        return np.array([self.metric.compute_error(outcomes.take(indices)) for indices in fold_indices])

    def compare_outcomes(self, outcomes: Outcomes, reference: Outcomes) -> Comparison:
        """Compare two sets of predictions for the test rows by the paired test."""
        losses, reference_losses = (
            self.metric.compute_losses(self._normalize_outcomes(x)) for x in (outcomes, reference)
        )
        return compare_losses(self.metric, losses, reference_losses, self.dependence)

    def compare_predictors(self, predictor: Predictor, reference: Predictor) -> Comparison:
        return self.compare_outcomes(self.outcomes[predictor], self.outcomes[reference])

    def estimate_proportion(self, indicator: Array) -> Score:
        """Estimate the mean of `indicator`, which has one boolean per out-of-fold prediction."""
        return scores.compute_wilson_interval(
            indicator.mean(), scores.compute_effective_sample_size(indicator.astype(float), self.clusters)
        )

    @property
    @abstractmethod
    def has_large_generalization_gap(self) -> bool:
        """Whether the test error exceeds the training error by enough to suggest overfitting."""

    @abstractmethod
    def _build_model_outcomes(self) -> Outcomes: ...

    @abstractmethod
    def _build_naive_outcomes(self, model_outcomes: Outcomes) -> Outcomes:
        """Return the outcomes of the prediction that is best for `metric` without reading any input."""

    @abstractmethod
    def _build_linear_outcomes(self, predictions: Array) -> Outcomes: ...

    def _normalize_outcomes(self, outcomes: Outcomes) -> Outcomes:
        return outcomes
