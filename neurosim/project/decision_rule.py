"""The rule that turns class probabilities into decisions, and the settings that define it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.project.experiment import Experiment
from neurosim.settings.costs import Cost, match_class_label, parse_costs

DECISION_SETTINGS = ("costs", "positive_class", "decision_threshold", "capacity", "capacity_batch_size")


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """With a `threshold`: the positive class if its probability is higher, else the cheapest other class.

    Without one: the class of least expected cost.
    """

    # (classes + 1, classes + 1), by actual and predicted class. The last are an unseen class and no answer.
    costs: Array
    positive_index: int
    threshold: float | None
    # False if no cost, threshold or capacity is set. The interpreter then selects the class.
    is_active: bool

    @property
    def effective_threshold(self) -> float | None:
        """`threshold`, or with two classes the one at which both have the same expected cost."""
        if self.threshold is not None or len(self.costs) != 3 or not self.is_active:
            return self.threshold
        positive, negative = self.positive_index, 1 - self.positive_index
        false_positive_regret = self.costs[negative, positive] - self.costs[negative, negative]
        false_negative_regret = self.costs[positive, negative] - self.costs[positive, positive]
        if min(false_positive_regret, false_negative_regret) <= 0:
            return None
        return float(false_positive_regret / (false_positive_regret + false_negative_regret))

    def select_classes(self, probabilities: Array) -> Indices:
        if self.threshold is None:
            return (probabilities @ self.costs[:-1, :-1]).argmin(axis=1)
        is_positive = probabilities[:, self.positive_index] > self.threshold
        return np.where(is_positive, self.positive_index, self.select_negative_classes(probabilities))

    def select_negative_classes(self, probabilities: Array) -> Indices:
        """Return the class of least expected cost other than the positive class."""
        expected_costs = probabilities @ self.costs[:-1, :-1]
        expected_costs[:, self.positive_index] = np.inf
        return expected_costs.argmin(axis=1)


def build_decision_rule(
    experiment: Experiment, labels: Sequence[str], get_probabilities: Callable[[], Array]
) -> DecisionRule:
    """Return the rule of `experiment`. A capacity becomes a threshold on `get_probabilities()`."""
    settings = experiment.settings
    costs = build_cost_matrix(settings.costs, labels)
    positive_index, threshold = _select_positive_class(experiment, labels, costs), settings.decision_threshold
    if threshold is None and settings.capacity is not None:
        values = get_probabilities()[:, positive_index]
        positive_count = round(len(values) * settings.capacity / get_batch_size(experiment))
        threshold = compute_capacity_threshold(values, positive_count)
    has_costs = any(cost.actual in labels and cost.predicted in labels for cost in settings.costs)
    return DecisionRule(costs, positive_index, threshold, has_costs or threshold is not None)


def build_cost_matrix(costs: Sequence[Cost], labels: Sequence[str]) -> Array:
    """Return `DecisionRule.costs`. An error costs 1 and a correct class 0, unless `costs` lists it."""
    matrix = 1 - np.diag([*np.ones(len(labels)), 0])
    for cost in costs:
        if cost.actual in labels and cost.predicted in labels:
            matrix[labels.index(cost.actual), labels.index(cost.predicted)] = cost.amount
    return matrix


def get_batch_size(experiment: Experiment) -> int:
    """Return the number of rows out of which `Settings.capacity` can be acted on."""
    return experiment.settings.capacity_batch_size or len(experiment.dataset.usable_rows)


def compute_capacity_threshold(probabilities: Array, row_count: int) -> float:
    """Return a threshold that the `row_count` highest `probabilities` exceed; fewer if there is a tie."""
    values = probabilities[~np.isnan(probabilities)]
    if not 0 < row_count < len(values):
        return float(row_count <= 0)
    below, above = np.partition(values, [-row_count - 1, -row_count])[[-row_count - 1, -row_count]]
    return float(below + above) / 2


def format_threshold(threshold: float) -> str:
    return f"{100 * threshold:.3g}%"


def parse_decision_settings(experiment: Experiment, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `changes` with validated costs and labels. A new way to decide replaces the previous one."""
    given = {name: changes[name] for name in DECISION_SETTINGS if changes.get(name) is not None}
    if "costs" in given and not given["costs"]:
        return {**parse_decision_settings(experiment, {**changes, "costs": None}), "costs": ()}
    if not given:
        return dict(changes)
    if not experiment.is_classification or changes.get("forecast", experiment.settings.forecast):
        raise UserError("Costs, a decision threshold and a capacity apply only when predicting classes.")
    if "decision_threshold" in given and "capacity" in given:
        raise UserError("Give a decision threshold or a capacity, not both.")
    if "costs" in given:
        given["costs"] = parse_costs(given["costs"], experiment.labels)
    if "positive_class" in given:
        given["positive_class"] = match_class_label(given["positive_class"], experiment.labels)
    replaces_rule = given.keys() & {"costs", "decision_threshold", "capacity"}
    return {**dict.fromkeys(("decision_threshold", "capacity") if replaces_rule else ()), **changes, **given}


def _select_positive_class(experiment: Experiment, labels: Sequence[str], costs: Array) -> int:
    """Return the chosen class, else the one that is costliest to miss, else the rarest, else the last."""
    if (label := experiment.settings.positive_class) is not None and label in labels:
        return labels.index(label)
    class_indices = experiment.class_indices[experiment.dataset.usable_rows]
    counts = dict(zip(experiment.labels, np.bincount(class_indices).tolist(), strict=False))
    regrets = (costs[:-1, :-1].max(axis=1) - costs.diagonal()[:-1]).tolist()
    return max(range(len(labels)), key=lambda index: (regrets[index], -counts.get(labels[index], 0), index))
