"""Scores of neurosim's full pipeline: encoder, ensemble and interpreter."""

import time
from typing import Any

import numpy as np

from benchmarks.accuracy.datasets import Task
from benchmarks.accuracy.peers import compute_test_error
from neurosim import api
from neurosim.core.progress import run_to_completion
from neurosim.model_selection.fitting import TrainingSubset, Trial, fit_trials


def build_trials(task: Task, **settings: Any) -> list[Trial]:
    columns = {name: task.inputs[name] for name in task.inputs} | {"the target": task.target}
    task_type = "classes" if task.is_classification else "numbers"
    experiment = api.prepare(
        columns, "the target", task=task_type, inputs=list(task.inputs), **settings
    ).experiment
    subsets = [
        TrainingSubset(experiment, lambda rows=rows: rows, experiment.labels, fold_index)
        for fold_index, (rows, _) in enumerate(task.folds)
    ]
    return [Trial(subset, experiment) for subset in subsets]


def score_neurosim(task: Task, **settings: Any) -> tuple[float, float]:
    """Return the test error and the CPU seconds over all folds."""
    trials, trial_results, predictions = build_trials(task, **settings), {}, []
    start = time.process_time()
    run_to_completion(fit_trials(trials, trial_results.__setitem__))
    for fold, (_, test_indices) in enumerate(task.folds):
        model = trial_results[fold].model
        fold_predictions = model.predict(trials[0].experiment.dataset.table, test_indices)
        if task.is_classification:
            probabilities = np.zeros((len(test_indices), task.target.max() + 1))
            probabilities[:, np.array(model.target.labels, int)] = (fold_predictions + 1) / 2
            fold_predictions = probabilities
        predictions.append(fold_predictions)
    return compute_test_error(task, predictions), time.process_time() - start
