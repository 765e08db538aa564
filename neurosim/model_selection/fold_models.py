"""Provides fold models with held-out rows for any run, refitting them if none were stored."""

from dataclasses import replace
from functools import partial

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator, StopRequested, scale_progress
from neurosim.data.splits import Split, SplitMethod, make_split
from neurosim.model_selection.cross_validation import get_training_labels
from neurosim.model_selection.fitting import TrainingSubset, Trial, TrialResult, fit_trials
from neurosim.project.model import Model
from neurosim.project.run import Run
from neurosim.settings.automatic_values import MAX_ROWS_FOR_KFOLD

_MIN_SPLIT_UNITS = 10


def get_stored_fold_models(run: Run) -> list[Model]:
    """Return the stored models of the first folds of `run`, which may be none."""
    if run.split.tests_final_model:
        return [run.model]
    models = [model for model, _ in run.get_fold_models()]
    # An interrupted cross-validation may have completed its folds out of order.
    return models if run.out_of_fold and run.out_of_fold.folds.max() == len(models) - 1 else []


def make_refit_split(run: Run) -> Split:
    """Return a 5-fold split of the training rows of `run`, or a 3-fold split for large data."""
    splitter = replace(run.effective_experiment.splitter, row_indices=run.split.final_rows)
    if splitter.unit_count < _MIN_SPLIT_UNITS:
        noun = "rows" if splitter.groups is None else "groups"
        raise UserError(
            f"This needs at least {_MIN_SPLIT_UNITS} {noun}, so that some can be held out. Add {noun}."
        )
    fold_count = 3 if len(splitter.row_indices) > MAX_ROWS_FOR_KFOLD else 5
    return make_split(splitter, SplitMethod.KFOLD, run.effective_experiment.settings.split_seed, fold_count)


def build_fold_subsets(run: Run, split: Split) -> list[TrainingSubset]:
    labels = get_training_labels(run.effective_experiment, split)
    return [
        TrainingSubset(run.effective_experiment, partial(split.get_training_rows, fold), labels, fold + 1)
        for fold in range(split.fold_count)
    ]


def refit_fold_models(run: Run, subsets: list[TrainingSubset]) -> ProgressGenerator[list[Model]]:
    """Fit one model on each of `subsets`, with the settings of `run`."""
    if run.edit_provenance is not None:
        raise UserError(
            "This needs test rows, and an edited network has none: it cannot be rebuilt without some rows. "
            "Choose a run that was trained and tested."
        )
    trial_results: dict[int, TrialResult] = {}
    progress_generator = fit_trials(
        [Trial(subset, run.effective_experiment) for subset in subsets], trial_results.__setitem__
    )
    if not (yield from scale_progress(progress_generator, 0, 1, "Training networks with rows held out")):
        raise StopRequested
    return [trial_results[index].model for index in range(len(subsets))]
