"""Conversion of a model's predictions to the `Outcomes` that a metric scores."""

from collections.abc import Callable
from functools import cache

from neurosim.analysis.metrics import COST, Metric, Outcomes
from neurosim.core.arrays import Array
from neurosim.project.decision_rule import build_cost_matrix, build_decision_rule
from neurosim.project.experiment import Experiment
from neurosim.project.targets import ClassificationTarget, Target


def build_outcomes(
    experiment: Experiment,
    target: Target,
    predictions: Array,
    actual: Array,
    metric: Metric | None = None,
    get_probabilities: Callable[[], Array] | None = None,
) -> Outcomes:
    """Pair `predictions`, as returned by `Model.predict`, with the `actual` values of `target`.

    The cost metric scores the classes of the decision rule, and all others those of the interpreter. `metric`
    defaults to that of `experiment`, and `get_probabilities` to the calibration of `target`.
    """
    if not isinstance(target, ClassificationTarget):
        return Outcomes(actual, predictions)
    get_probabilities = cache(get_probabilities or (lambda: target.compute_scores(predictions)))
    is_cost = (metric or experiment.metric) is COST
    if is_cost and (rule := build_decision_rule(experiment, target.labels, get_probabilities)).is_active:
        classes = rule.select_classes(get_probabilities())
    else:
        classes = target.interpreter.decode_outputs(predictions, 1.0).classes
    return Outcomes(
        actual, classes, get_probabilities, build_cost_matrix(experiment.settings.costs, target.labels)
    )
