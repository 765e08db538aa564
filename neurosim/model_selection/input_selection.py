"""Nested input selection: each test fold chooses the inputs to leave out from its own training rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from neurosim.analysis.importance import iter_permuted_outputs, sample_derangements
from neurosim.analysis.incremental_predictor import IncrementalPredictor
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import ProgressGenerator, StopRequested, scale_progress
from neurosim.data.splits import Split, SplitMethod, make_split
from neurosim.model_selection.fitting import TrainingSubset, Trial, TrialResult, fit_trials
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model

_INNER_FOLD_COUNT = 3
_MAX_MEMBER_COUNT = 2
_PREDICTION_COUNT = 1000


def select_fold_inputs(
    experiment: Experiment, split: Split, labels: tuple[str, ...]
) -> ProgressGenerator[list[Experiment]]:
    """Return one experiment per fold of `split`, with as many inputs as `experiment`.

    The candidates include the deselected inputs. They are ranked by permutation importance in an inner
    cross-validation of the fold's training rows.
    """
    settings = experiment.settings
    candidates = experiment.with_settings(
        replace(settings, members=min(experiment.member_count, _MAX_MEMBER_COUNT))
    ).with_inputs([*experiment.inputs, *experiment.deselected_inputs])
    trials: list[Trial] = []
    validation_sets = []
    for fold in range(split.fold_count):
        splitter = replace(experiment.splitter, row_indices=split.get_training_rows(fold))
        inner_split = make_split(splitter, SplitMethod.KFOLD, settings.split_seed, _INNER_FOLD_COUNT)
        for inner_fold in range(inner_split.fold_count):
            get_rows = partial(inner_split.get_training_rows, inner_fold)
            trials.append(Trial(TrainingSubset(candidates, get_rows, labels, len(trials) + 1), candidates))
            validation_sets.append((fold, partial(inner_split.get_test_rows, inner_fold)))
    # (folds, inputs, targets)
    losses = np.zeros((split.fold_count, len(candidates.inputs), len(experiment.dataset.targets)))

    def on_result(index: int, trial_result: TrialResult) -> None:
        fold, get_validation_rows = validation_sets[index]
        losses[fold] += _compute_permuted_losses(trial_result.model, candidates, get_validation_rows())

    if not (yield from scale_progress(fit_trials(trials, on_result), 0, 1, "Choosing inputs in each fold")):
        raise StopRequested
    # Normalize per target, so that the ranking is independent of the targets' units.
    increases = np.nan_to_num(losses - losses.min(axis=1, keepdims=True))
    importances = (increases / np.maximum(increases.max(axis=1, keepdims=True), np.finfo(float).tiny)).max(
        axis=2
    )
    rankings = np.argsort(-importances, kind="stable")[:, : len(experiment.inputs)]
    return [experiment.with_inputs([candidates.inputs[index] for index in ranking]) for ranking in rankings]


def _compute_permuted_losses(model: Model, experiment: Experiment, rows: Indices) -> Array:
    """Return the (inputs, targets) mean losses of `model` on `rows`, with each input permuted in turn."""
    table, rng = experiment.dataset.table, np.random.default_rng(experiment.settings.seed)
    rows = rng.permutation(rows)[:_PREDICTION_COUNT]
    permuted_indices = sample_derangements(len(rows), min(_PREDICTION_COUNT // len(rows), 10), rng).ravel()
    indices = np.resize(np.arange(len(rows)), len(permuted_indices))
    predictor = IncrementalPredictor(model.ensemble, list(model.encoder.get_feature_slices().values()))
    features, actual = model.encoder.encode(table, rows, np.float32), model.target.get_actual(table, rows)
    losses = np.zeros((len(experiment.inputs), len(model.target.names)))
    for block, column, outputs in iter_permuted_outputs(predictor, features, indices, permuted_indices):
        if column is not None:
            predictions = model.target.decode(outputs, table, rows[indices[block]])
            losses[column] += model.target.compute_target_errors(predictions, actual[indices[block]]).sum(
                axis=0
            )
    return losses / len(indices)
