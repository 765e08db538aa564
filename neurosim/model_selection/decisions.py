"""A run's decisions on new rows, and their outcome on the test rows at any threshold."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.metrics import Outcomes, estimate_design_effect
from neurosim.core.arrays import Array, Indices
from neurosim.interpreters import ClassPredictions
from neurosim.model_selection.calibration import get_test_probabilities
from neurosim.model_selection.cross_validation import subsample_rows
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.project.decision_rule import DecisionRule, build_decision_rule
from neurosim.project.model_cache import ModelCache
from neurosim.project.run import Run

_TRAINING_PROBABILITIES = ModelCache[Array]()


def get_decision_rule(run: Run) -> DecisionRule:
    """Return the rule of a classification `run`. The first call with a capacity is slow."""

    def get_probabilities() -> Array:
        if run.out_of_fold is not None:
            return get_test_probabilities(run)
        if (cached := _TRAINING_PROBABILITIES.get_value(run)) is not None:
            return cached
        predictions = run.model.predict(
            run.effective_experiment.dataset.table, subsample_rows(run.split.final_rows)
        )
        return _TRAINING_PROBABILITIES.set_value(run, run.model.target.compute_scores(predictions))

    return build_decision_rule(run.effective_experiment, run.model.target.labels, get_probabilities)


def get_default_score_index(run: Run) -> int:
    """Return the column of the target's `compute_scores` for the positive class, or for the first target."""
    return get_decision_rule(run).positive_index if run.effective_experiment.is_classification else 0


def decide_classes(run: Run, predictions: Array) -> ClassPredictions:
    """Like `Run.decode_classes`, but with the classes of the decision rule if one is set."""
    decoded, rule = run.decode_classes(predictions), get_decision_rule(run)
    if not rule.is_active:
        return decoded
    classes = rule.select_classes(run.model.target.compute_scores(predictions))
    return replace(decoded, classes=classes, nearest_classes=classes)


@dataclass(frozen=True, eq=False)
class DecisionOutcome:
    """The result of one set of decisions on the test rows."""

    rule: DecisionRule
    counts: Array  # the confusion matrix, indexed like `rule.costs`

    @property
    def row_count(self) -> int:
        return int(self.counts.sum())

    @property
    def mean_cost(self) -> float:
        return float((self.counts * self.rule.costs).sum()) / self.row_count

    @property
    def predicted_positive_count(self) -> int:
        return int(self.counts[:, self.rule.positive_index].sum())

    @property
    def actual_positive_count(self) -> int:
        return int(self.counts[self.rule.positive_index].sum())

    @property
    def true_positive_count(self) -> int:
        return int(self.counts[self.rule.positive_index, self.rule.positive_index])

    @property
    def precision(self) -> float:
        return self.true_positive_count / (self.predicted_positive_count or np.nan)

    @property
    def recall(self) -> float:
        return self.true_positive_count / (self.actual_positive_count or np.nan)


class DecisionAnalysis:
    """The test rows in descending probability of the positive class, so that a threshold applies at once.

    The probabilities are cross-fitted, and neither costs nor a capacity look at the test classes to set
    the threshold, so `outcome` is not optimistic.
    """

    def __init__(self, run: Run) -> None:
        self.labels, self.rule = run.model.target.labels, get_decision_rule(run)
        probabilities, rule = get_test_probabilities(run), self.rule
        classes = rule.select_classes(probabilities) if rule.is_active else run.test_class_predictions.classes
        evaluation = evaluate_run(run)
        assert evaluation is not None
        self._design_effect = estimate_design_effect(Outcomes(run.test_targets, classes), evaluation.clusters)
        self.outcome = DecisionOutcome(rule, self._count_outcomes(run.test_targets, classes))
        least_cost_rule = replace(rule, threshold=None, is_active=True)
        self.least_cost_outcome = DecisionOutcome(
            least_cost_rule,
            self._count_outcomes(run.test_targets, least_cost_rule.select_classes(probabilities)),
        )
        order = np.argsort(-probabilities[:, rule.positive_index], kind="stable")
        self._sort_keys = -probabilities[order, rule.positive_index]
        self._actual, self._negative_classes = (
            run.test_targets[order],
            rule.select_negative_classes(probabilities)[order],
        )
        self.act_on_all, self.act_on_none = self.apply_threshold(-1.0), self.apply_threshold(1.0)
        cost_changes = (
            rule.costs[self._actual, rule.positive_index] - rule.costs[self._actual, self._negative_classes]
        )
        self._mean_costs = self.act_on_none.mean_cost + np.cumulative_sum(
            cost_changes, include_initial=True
        ) / len(order)
        self._found_counts = np.cumulative_sum(self._actual == rule.positive_index, include_initial=True)

    @property
    def positive_label(self) -> str:
        return self.labels[self.rule.positive_index]

    def apply_threshold(self, threshold: float) -> DecisionOutcome:
        classes = self._negative_classes.copy()
        classes[: np.searchsorted(self._sort_keys, -threshold)] = self.rule.positive_index
        rule = replace(self.rule, threshold=threshold, is_active=True)
        return DecisionOutcome(rule, self._count_outcomes(self._actual, classes))

    def estimate_cost_margin(self, outcome: DecisionOutcome) -> float:
        """Return the half-width of the 95% confidence interval of the mean cost of `outcome`."""
        variance = (
            outcome.counts * np.square(outcome.rule.costs - outcome.mean_cost)
        ).sum() / outcome.row_count
        return scores.Z_95 * float(np.sqrt(variance * self._design_effect / outcome.row_count))

    def compute_cost_curve(self, thresholds: Array) -> Array:
        """Return the mean cost at each of `thresholds`."""
        return self._mean_costs[np.searchsorted(self._sort_keys, -thresholds)]

    def compute_gains_curve(self, point_count: int) -> tuple[Array, Array]:
        """Return fractions of the rows, most probable first, and the fraction of positives among them."""
        counts = np.unique(np.linspace(0, len(self._actual), point_count).round().astype(int))
        return counts / len(self._actual), self._found_counts[counts] / max(self._found_counts[-1], 1)

    def _count_outcomes(self, actual: Indices, classes: Indices) -> Array:
        return scores.compute_confusion_matrix(actual, classes, len(self.labels))
