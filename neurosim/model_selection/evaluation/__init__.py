"""Test error of a run and of its baselines, with one `Evaluation` class per task."""

from neurosim.analysis.metrics import Metric
from neurosim.model_selection.evaluation.base import Evaluation, Predictor
from neurosim.model_selection.evaluation.classification import ClassificationEvaluation
from neurosim.model_selection.evaluation.regression import RegressionEvaluation
from neurosim.project.run import Run

__all__ = ["Evaluation", "Predictor", "evaluate_run"]


def evaluate_run(run: Run, metric: Metric | None = None) -> Evaluation | None:
    """Return the `Evaluation` of `run`, or None if it has no out-of-fold predictions.

    `metric` defaults to that of the run's settings, which is also used if `metric` is for the other task.
    """
    if run.out_of_fold is None:
        return None
    experiment = run.effective_experiment
    if metric is None or metric.is_classification != experiment.is_classification:
        metric = experiment.metric
    evaluation_class = ClassificationEvaluation if experiment.is_classification else RegressionEvaluation
    return evaluation_class(run, run.out_of_fold, metric)
