"""The named scores by which models are evaluated, ranked and compared.

Each is computed as an error, so that lower is better: for accuracy, balanced accuracy and AUC, 1 - score.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.scores import Score
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.formatting import format_number, format_percent

_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One model's predictions for a set of rows, with their actual values."""

    # Class indices (rows,), or target values (rows, targets).
    actual: Array
    predicted: Array
    # Classification only: the probabilities (rows, classes), computed on demand.
    get_probabilities: Callable[[], Array] | None = None
    # Classification only: (classes + 1, classes + 1), indexed like `scores.compute_confusion_matrix`.
    costs: Array | None = None

    def take(self, indices: Indices | Mask) -> Outcomes:
        get_all = self.get_probabilities
        return replace(
            self,
            actual=self.actual[indices],
            predicted=self.predicted[indices],
            get_probabilities=get_all and (lambda: get_all()[indices]),
        )

    def select_target(self, index: int | None) -> Outcomes:
        """Return the outcomes of regression target `index`, or of all targets if it is None."""
        if index is None or self.actual.ndim == 1:
            return self
        return Outcomes(self.actual[:, [index]], self.predicted[:, [index]])

    @property
    def probabilities(self) -> Array:
        assert self.get_probabilities is not None
        return self.get_probabilities()


class Metric(ABC):
    key: str
    # The name at the start of a sentence, and inside one.
    label: str
    noun: str
    formula: str
    is_classification = True
    # Whether the displayed score is 1 - error.
    is_complement = False
    is_percentage = False
    # The largest difference in error that is too small to mention unless it is significant.
    negligible_difference = 0.0

    @abstractmethod
    def compute_losses(self, outcomes: Outcomes) -> Array:
        """Return one loss per row. `convert_mean_loss` of their mean is the error."""

    def convert_mean_loss(self, mean_loss: float) -> float:
        return mean_loss

    def compute_error(self, outcomes: Outcomes) -> float:
        return self.convert_mean_loss(float(self.compute_losses(outcomes).mean()))

    def estimate_error(
        self, outcomes: Outcomes, clusters: Indices | None = None, folds: Indices | None = None
    ) -> Score:
        """Return the error with its 95% interval. `clusters` and `folds` have one index per row."""
        mean = scores.estimate_positive_mean(self.compute_losses(outcomes), clusters)
        return Score(*map(self.convert_mean_loss, (mean.value, mean.low, mean.high)))

    def aggregate_folds(self, fold_losses: Sequence[Array]) -> tuple[float, float]:
        """Return the mean of the folds' errors, and its standard error: over rows if there is one fold."""
        samples = np.array([x.mean() for x in fold_losses]) if len(fold_losses) > 1 else fold_losses[0]
        samples = samples[~np.isnan(samples)]
        if not len(samples):
            return np.nan, np.nan
        return float(samples.mean()), float(samples.std() / np.sqrt(max(len(samples) - 1, 1)))

    def convert_to_score(self, error: Score) -> Score:
        return Score(1 - error.value, 1 - error.high, 1 - error.low) if self.is_complement else error

    def convert_to_axis[T: (float, Array)](self, error: T) -> T:
        """Convert `error` to the unit of `axis_title`."""
        return (1 - error if self.is_complement else error) * (100 if self.is_percentage else 1)

    @property
    def axis_title(self) -> str:
        return f"{self.label} (%)" if self.is_percentage else self.label

    def format_value(self, score: float) -> str:
        return format_percent(score) if self.is_percentage else format_number(score)

    def format_error(self, error: float) -> str:
        """Format the score whose error is `error`."""
        return self.format_value(1 - error if self.is_complement else error)


class _Accuracy(Metric):
    key, label, noun = "accuracy", "Accuracy", "accuracy"
    formula = "correct predictions / rows"
    is_complement = is_percentage = True
    negligible_difference = 0.02

    def compute_losses(self, outcomes: Outcomes) -> Array:
        return (outcomes.predicted != outcomes.actual).astype(float)

    def estimate_error(
        self, outcomes: Outcomes, clusters: Indices | None = None, folds: Indices | None = None
    ) -> Score:
        losses = self.compute_losses(outcomes)
        return scores.estimate_error_rate(
            losses, np.zeros(len(losses), int) if folds is None else folds, clusters
        )


class _BalancedAccuracy(_Accuracy):
    key, label, noun = "balanced_accuracy", "Balanced accuracy", "balanced accuracy"
    formula = "mean over classes of (correct predictions / rows of the class)"

    def compute_losses(self, outcomes: Outcomes) -> Array:
        return super().compute_losses(outcomes) * _compute_class_weights(outcomes.actual)

    def estimate_error(
        self, outcomes: Outcomes, clusters: Indices | None = None, folds: Indices | None = None
    ) -> Score:
        weights = _compute_class_weights(outcomes.actual)
        # Kish's effective sample size of the class weights.
        row_count = weights.sum() ** 2 / (weights @ weights) / estimate_design_effect(outcomes, clusters)
        return scores.compute_wilson_interval(min(1.0, self.compute_error(outcomes)), row_count)


class _AreaUnderCurve(Metric):
    key, label, noun = "auc", "AUC", "AUC"
    formula = "P(a row of the class outranks a row of another), averaged over classes"
    is_complement = True
    negligible_difference = 0.02

    def compute_losses(self, outcomes: Outcomes) -> Array:
        """Return DeLong's pseudo-values, whose mean is 1 - AUC and whose variance bounds that of the AUC."""
        losses = [_compute_delong_losses(*problem) for problem in _list_one_versus_rest(outcomes)]
        return np.mean(losses, axis=0) if losses else np.full(len(outcomes.actual), np.nan)

    def estimate_error(
        self, outcomes: Outcomes, clusters: Indices | None = None, folds: Indices | None = None
    ) -> Score:
        design_effect = estimate_design_effect(outcomes, clusters)
        areas = [
            scores.compute_roc_auc(*problem, design_effect) for problem in _list_one_versus_rest(outcomes)
        ]
        if not areas:
            return scores.UNDEFINED
        return Score(*(1 - np.mean([(area.value, area.high, area.low) for area in areas], axis=0)).tolist())

    def format_value(self, score: float) -> str:
        return format_number(score) if np.isnan(score) else f"{score:.3f}"


class _LogLoss(Metric):
    key, label, noun = "log_loss", "Log loss", "log loss"
    formula = "mean of −ln(probability of the actual class)"
    negligible_difference = 0.02

    def compute_losses(self, outcomes: Outcomes) -> Array:
        # The added column is the probability of a class that training never saw.
        probabilities = np.pad(outcomes.probabilities, ((0, 0), (0, 1)))
        return -np.log(probabilities[np.arange(len(probabilities)), outcomes.actual].clip(_MIN_PROBABILITY))


class _Cost(Metric):
    key, label, noun = "cost", "Cost per row", "cost per row"
    formula = "mean of cost(actual class, predicted class)"

    def compute_losses(self, outcomes: Outcomes) -> Array:
        assert outcomes.costs is not None
        return outcomes.costs[outcomes.actual, outcomes.predicted]

    def estimate_error(
        self, outcomes: Outcomes, clusters: Indices | None = None, folds: Indices | None = None
    ) -> Score:
        # A gain is a negative cost, which has no logarithm.
        if (losses := self.compute_losses(outcomes)).min() < 0:
            return scores.estimate_mean(losses, clusters)
        return super().estimate_error(outcomes, clusters)


class _RootMeanSquaredError(Metric):
    key, label, noun = "rmse", "RMSE", "RMSE"
    formula = "√(mean of (predicted − actual)²)"
    is_classification = False

    def compute_losses(self, outcomes: Outcomes) -> Array:
        with np.errstate(over="ignore"):
            return np.square(outcomes.predicted - outcomes.actual).sum(axis=1)

    def convert_mean_loss(self, mean_loss: float) -> float:
        return float(np.sqrt(max(mean_loss, 0)))

    def aggregate_folds(self, fold_losses: Sequence[Array]) -> tuple[float, float]:
        """Return the RMSE pooled over the rows of all folds, and its standard error by the delta method."""
        rmse = self.convert_mean_loss(np.concatenate(fold_losses).mean())
        return rmse, super().aggregate_folds(fold_losses)[1] / (2 * rmse) if rmse > 0 else 0.0


class _MeanAbsoluteError(Metric):
    key, label, noun = "mae", "MAE", "MAE"
    formula = "mean of |predicted − actual|"
    is_classification = False

    def compute_losses(self, outcomes: Outcomes) -> Array:
        return np.abs(outcomes.predicted - outcomes.actual).sum(axis=1)


class _MeanAbsolutePercentageError(Metric):
    key, label, noun = "mape", "Percentage error", "percentage error"
    formula = "mean of |predicted − actual| / |actual|, over rows where actual ≠ 0"
    is_classification = False
    is_percentage = True

    def compute_losses(self, outcomes: Outcomes) -> Array:
        is_nonzero = outcomes.actual != 0
        with np.errstate(all="ignore"):
            ratios = np.where(is_nonzero, np.abs(outcomes.predicted / outcomes.actual - 1), 0)
            return (ratios / is_nonzero.mean(axis=0)).mean(axis=1)


ACCURACY, BALANCED_ACCURACY, AUC = _Accuracy(), _BalancedAccuracy(), _AreaUnderCurve()
LOG_LOSS, COST = _LogLoss(), _Cost()
RMSE, MAE, MAPE = _RootMeanSquaredError(), _MeanAbsoluteError(), _MeanAbsolutePercentageError()
METRICS = {
    metric.key: metric for metric in (ACCURACY, BALANCED_ACCURACY, AUC, LOG_LOSS, COST, RMSE, MAE, MAPE)
}


def list_metrics(is_classification: bool) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.is_classification == is_classification]


def get_default_metric(is_classification: bool) -> Metric:
    """Return the metric of `Run.training_error` and of the JSON key `test_error`."""
    return ACCURACY if is_classification else RMSE


def estimate_design_effect(outcomes: Outcomes, clusters: Indices | None) -> float:
    """Return the number of class predictions per independent observation."""
    is_error = ACCURACY.compute_losses(outcomes)
    return len(is_error) / scores.compute_effective_sample_size(is_error, clusters)


def _compute_class_weights(actual: Indices) -> Array:
    """Return row weights with mean 1 that give each class in `actual` the same total."""
    class_counts = np.bincount(actual)
    return len(actual) / np.count_nonzero(class_counts) / class_counts[actual]


def _list_one_versus_rest(outcomes: Outcomes) -> list[tuple[Mask, Array]]:
    """Return (is positive, probabilities) for each class that has both positive and negative rows."""
    problems = (
        (outcomes.actual == class_index, column)
        for class_index, column in enumerate(outcomes.probabilities.T)
    )
    return [(is_positive, column) for is_positive, column in problems if 0 < is_positive.mean() < 1]


def _compute_delong_losses(is_positive: Mask, probabilities: Array) -> Array:
    def compute_fraction_below(values: Array, reference: Array) -> Array:
        reference = np.sort(reference)
        ranks = np.searchsorted(reference, values, "left") + np.searchsorted(reference, values, "right")
        return ranks / (2 * len(reference))

    positives, negatives = probabilities[is_positive], probabilities[~is_positive]
    # For each row, the fraction of its pairs with the other class that are in the wrong order.
    discordances = np.empty(len(is_positive))
    discordances[is_positive] = 1 - compute_fraction_below(positives, negatives)
    discordances[~is_positive] = compute_fraction_below(negatives, positives)
    is_rare = is_positive if is_positive.mean() <= 0.5 else ~is_positive
    # The terms of the rarer class are not centered, which keeps a test valid when it has very few rows.
    centered = discordances - discordances[is_rare].mean()
    return np.where(is_rare, discordances / is_rare.mean(), centered / (1 - is_rare.mean()))
