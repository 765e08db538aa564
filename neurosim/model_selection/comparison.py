"""The paired comparison of two runs."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.analysis.paired_test import Comparison, Dependence, compare_errors, compare_losses
from neurosim.core.arrays import Array, Indices
from neurosim.model_selection.evaluation import Evaluation, Predictor, evaluate_run
from neurosim.project.changes import is_same_column
from neurosim.project.run import Run


class Incomparability(Enum):
    UNTESTED = auto()
    DIFFERENT_TARGETS = auto()
    DIFFERENT_ROWS = auto()
    DIFFERENT_HORIZONS = auto()


@dataclass(frozen=True, eq=False)
class RunComparison:
    """The result of the paired test on the test rows that two runs share."""

    # The first run relative to the second.
    comparison: Comparison
    metric: Metric
    # The error of each run on the shared rows.
    errors: tuple[float, float]
    row_count: int
    has_same_folds: bool


def compare_runs(first: Run, second: Run, metric: Metric | None = None) -> RunComparison | Incomparability:
    """Compare `first` and `second` on their common test rows, or return why that is impossible.

    `metric` defaults to that of `first`.
    """
    if first.out_of_fold is None or second.out_of_fold is None:
        return Incomparability.UNTESTED
    if not have_same_targets(first, second):
        return Incomparability.DIFFERENT_TARGETS
    if first.series and second.series and first.horizon != second.horizon:
        return Incomparability.DIFFERENT_HORIZONS
    evaluation = evaluate_run(first.at_horizon, metric)
    assert evaluation is not None
    result = _compare_shared_rows(evaluation, second.at_horizon)
    if isinstance(result, RunComparison) and evaluation.needs_one_step_confirmation:
        one_step = _compare_shared_rows(replace(evaluation, run=first, out_of_fold=first.out_of_fold), second)
        if not isinstance(one_step, RunComparison) or one_step.comparison != result.comparison:
            return replace(result, comparison=compare_errors(result.metric, *result.errors))
    return result


def _compare_shared_rows(first_evaluation: Evaluation, second: Run) -> RunComparison | Incomparability:
    first, metric = first_evaluation.run, first_evaluation.metric
    second_evaluation = evaluate_run(second, metric)
    assert second_evaluation is not None
    evaluations = first_evaluation, second_evaluation
    rows, *all_indices = np.intersect1d(
        first_evaluation.out_of_fold.rows, second_evaluation.out_of_fold.rows, return_indices=True
    )
    if len(rows) < 2:
        return Incomparability.DIFFERENT_ROWS
    (first_losses, first_error), (second_losses, second_error) = (_score_rows(x, rows) for x in evaluations)
    first_dependence, second_dependence = (
        x.dependence.take(indices) for x, indices in zip(evaluations, all_indices, strict=True)
    )
    dependence = Dependence(
        second_dependence.clusters if first_dependence.clusters is None else first_dependence.clusters,
        second_dependence.times if first_dependence.times is None else first_dependence.times,
    )
    comparison = compare_losses(metric, first_losses, second_losses, dependence)
    has_same_folds = np.array_equal(first.split.assignment, second.split.assignment)
    return RunComparison(comparison, metric, (first_error, second_error), len(rows), has_same_folds)


def have_same_targets(first: Run, second: Run) -> bool:
    first_dataset, second_dataset = first.effective_experiment.dataset, second.effective_experiment.dataset
    return (
        first_dataset.task is second_dataset.task
        and len(first_dataset.targets) == len(second_dataset.targets)
        and all(map(is_same_column, first_dataset.targets, second_dataset.targets, strict=True))
    )


def _score_rows(evaluation: Evaluation, rows: Indices) -> tuple[Array, float]:
    """Return the mean loss of each of the sorted `rows`, and the error on them."""
    out_of_fold, metric = evaluation.out_of_fold, evaluation.metric
    is_shared = np.isin(out_of_fold.rows, rows)
    outcomes = evaluation.outcomes[Predictor.MODEL].take(is_shared)
    indices = np.searchsorted(rows, out_of_fold.rows[is_shared])
    error = metric.estimate_error(outcomes, folds=out_of_fold.folds[is_shared]).value
    return np.bincount(indices, metric.compute_losses(outcomes)) / np.bincount(indices), error
