"""Cross-validation and hold-out testing of the final model, with naive and linear baselines."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress, scale_progress
from neurosim.data.splits import Split
from neurosim.data.target_encoding import get_target_encoders
from neurosim.engine.estimates import estimate_request_seconds
from neurosim.engine.fit_request import StopReason
from neurosim.model_selection.calibration import with_calibration
from neurosim.model_selection.fitting import (
    TrainingSubset,
    Trial,
    TrialResult,
    estimate_fit_seconds,
    fit_trials,
)
from neurosim.model_selection.input_selection import select_fold_inputs
from neurosim.model_selection.splitting import select_split
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.run import OutOfFoldPredictions, Run
from neurosim.project.targets import RegressionTargets
from neurosim.project.validation import validate_experiment
from neurosim.settings.settings import PRESETS

MAX_STORED_FOLD_MODELS = 20
# Enough rows to estimate a training error or a conformal interval, and few enough to predict in one step.
_MAX_SAMPLE_ROWS = 3000
_STOP_TIMEOUT_SECONDS = 0.25
# The folds that train together with the final model, and give its provisional score.
_PROVISIONAL_FOLD_FRACTION, _MAX_PROVISIONAL_FOLD_COUNT = 0.3, 30
# Training in two stages makes a job this short up to a fifth slower.
_MIN_SECONDS_FOR_PROVISIONAL_SCORE = 1.5


def train_and_test(requested: Experiment, previous_runs: Iterable[Run] = ()) -> ProgressGenerator[Run]:
    """Fit and cross-validate `requested`. If stopped, keep the best weights and the finished folds."""
    yield Progress("Preparing", 0.0)
    validate_experiment(requested)
    experiment, split = select_split(requested, previous_runs)
    return replace((yield from train_on_split(experiment, split)), requested_experiment=requested)


def train_on_split(
    experiment: Experiment, split: Split, own_subsets: Sequence[TrainingSubset] = ()
) -> ProgressGenerator[Run]:
    """Fit the final model and one model per fold of `split`, and return the `Run`.

    `own_subsets` replaces `build_training_subsets`, for folds whose features are fitted on their own rows.
    """
    start_time = time.perf_counter()
    fold_experiments: list[Experiment] = []
    start_fraction = 0.0
    if experiment.deselected_inputs and split.fold_count:
        start_fraction = 0.35
        steps = select_fold_inputs(experiment, split, get_training_labels(experiment, split))
        fold_experiments = yield from scale_progress(steps, 0, start_fraction)
    final_subset, *subsets = own_subsets or build_training_subsets(experiment, split, fold_experiments)
    trials = [
        Trial(final_subset, final_subset.experiment, is_monitored=True),
        *(Trial(subset, subset.experiment) for subset in subsets),
    ]
    final_results: list[TrialResult] = []
    collector = FoldCollector(experiment, split, fold_experiments)

    def on_result(index: int, trial_result: TrialResult) -> None:
        if index == 0:
            final_results.append(trial_result)
        if index > 0 or (split.fold_count and not subsets):
            collector.add_fold(max(index - 1, 0), trial_result)

    # The folds of a series are scored one step ahead here, which is not the score that the run will report.
    first_count = len(trials) if own_subsets or split.is_time_ordered else _count_first_trials(trials)
    end_fraction = 0.94 if split.fold_count else 1
    middle_fraction = start_fraction + (end_fraction - start_fraction) * first_count / len(trials)
    is_complete = yield from scale_progress(
        fit_trials(trials, on_result, slice(first_count)), start_fraction, middle_fraction
    )
    if is_complete and first_count < len(trials):
        remaining_steps = _fit_remaining_trials(trials, first_count, on_result, final_results[0], collector)
        is_complete = yield from scale_progress(remaining_steps, middle_fraction, end_fraction)
    if not final_results:
        raise StopRequested
    run = yield from scale_progress(
        build_run(final_subset, final_results[0], collector, is_complete), 0.94, 1
    )
    return replace(run, seconds=time.perf_counter() - start_time)


def _count_first_trials(trials: Sequence[Trial]) -> int:
    """Return how many of `trials` train before the provisional score: all, if they are quick."""
    config = trials[0].experiment.training_config
    seconds = len(trials) * sum(
        estimate_request_seconds(request, config) for request in trials[0].build_requests()
    )
    if seconds < _MIN_SECONDS_FOR_PROVISIONAL_SCORE:
        return len(trials)
    return min(
        len(trials),
        1 + min(math.ceil(_PROVISIONAL_FOLD_FRACTION * (len(trials) - 1)), _MAX_PROVISIONAL_FOLD_COUNT),
    )


def _fit_remaining_trials(
    trials: Sequence[Trial],
    first_count: int,
    on_result: Callable[[int, TrialResult], None],
    final_result: TrialResult,
    collector: FoldCollector,
) -> ProgressGenerator[bool]:
    """Fit `trials[first_count:]`, reporting the final model and its provisional run. False if stopped."""
    try:
        yield from map_progress(
            collector.predict_test_rows(), lambda _: Progress("Testing", 0.0, final_result)
        )
    except StopRequested:
        return False
    experiment, split, model = collector.experiment, collector.split, final_result.model
    run = Run(
        experiment,
        experiment,
        split,
        model,
        final_result.history,
        final_result.stop_reason,
        math.nan,
        _build_out_of_fold_predictions(collector, model, None),
        False,
    )
    provisional_result = replace(final_result, provisional_run=run)
    return (
        yield from map_progress(
            fit_trials(trials, on_result, slice(first_count, None)),
            partial(replace, partial=provisional_result),
        )
    )


def estimate_test_seconds(experiment: Experiment) -> float:
    validate_experiment(experiment)
    experiment, split = select_split(experiment)
    subset = TrainingSubset(experiment, lambda: split.final_rows, experiment.labels)
    seconds = estimate_fit_seconds(
        Trial(subset, experiment), split.fold_count + (not split.tests_final_model)
    )
    if not split.fold_count:
        return seconds
    linear_experiment = _build_linear_experiment(experiment)
    linear_subset = TrainingSubset(linear_experiment, lambda: split.final_rows, experiment.labels)
    return seconds + estimate_fit_seconds(Trial(linear_subset, linear_experiment), split.fold_count)


def build_training_subsets(
    experiment: Experiment, split: Split, fold_experiments: Sequence[Experiment] = ()
) -> list[TrainingSubset]:
    """Return the final model's subset, then each fold's unless the final model is the tested one.

    With `fold_experiments`, each fold has its own inputs, so the final model is never the tested one.
    """
    labels = get_training_labels(experiment, split)
    fold_experiments = fold_experiments or [experiment] * (0 if split.tests_final_model else split.fold_count)
    final_subset = TrainingSubset(experiment, lambda: split.final_rows, labels)
    return [
        final_subset,
        *(
            TrainingSubset(fold_experiment, partial(split.get_training_rows, fold), labels, fold + 1)
            for fold, fold_experiment in enumerate(fold_experiments)
        ),
    ]


def get_training_labels(experiment: Experiment, split: Split) -> tuple[str, ...]:
    """Return the labels in the final model's training rows, so that test-only classes do not leak."""
    if not experiment.is_classification:
        return ()
    labels = tuple(
        experiment.labels[index] for index in np.unique(experiment.class_indices[split.final_rows])
    )
    if len(labels) < 2:
        raise UserError(f'Every training row has the class "{labels[0]}". Add rows of the other classes.')
    return labels


class FoldCollector:
    """Collects each fold model's predictions for its test rows."""

    def __init__(
        self, experiment: Experiment, split: Split, fold_experiments: Sequence[Experiment] = ()
    ) -> None:
        """`fold_experiments` holds each fold's own selection of inputs, if it has one."""
        self.experiment, self.split, self.fold_experiments = experiment, split, fold_experiments
        self.models: dict[int, Model] = {}
        self.predictions: dict[int, Array] = {}
        self.diverged_count = 0

    @property
    def finished_folds(self) -> list[int]:
        return sorted(self.predictions)

    def add_fold(self, fold: int, trial_result: TrialResult) -> None:
        self.diverged_count += trial_result.stop_reason is StopReason.DIVERGED
        if self.split.fold_count <= MAX_STORED_FOLD_MODELS:
            self.models[fold] = trial_result.model
        else:
            self.predictions[fold] = trial_result.model.predict(
                self.experiment.dataset.table, self.split.get_test_rows(fold)
            )

    def predict_test_rows(self) -> ProgressGenerator[None]:
        for fold, model in self.models.items():
            if fold not in self.predictions:
                rows = self.split.get_test_rows(fold)
                self.predictions[fold] = yield from model.predict_in_chunks(
                    self.experiment.dataset.table, rows
                )


def build_run(
    subset: TrainingSubset, final_result: TrialResult, collector: FoldCollector, is_complete: bool
) -> ProgressGenerator[Run]:
    """Predict the test rows, fit the baselines, and build the `Run`."""
    experiment, split, model = collector.experiment, collector.split, final_result.model
    linear_predictions = None
    if is_complete:
        try:
            yield from scale_progress(collector.predict_test_rows(), 0, 0.5, "Testing")
            linear_predictions = yield from scale_progress(
                _predict_linear_baseline(collector), 0.5, 1, "Fitting the linear baseline"
            )
        except StopRequested:
            pass
        is_complete = linear_predictions is not None or not split.fold_count or experiment.is_time_ordered
    if not is_complete:
        _run_with_timeout(collector.predict_test_rows())
        linear_predictions = _run_with_timeout(_predict_linear_baseline(collector))
    out_of_fold = (
        _build_out_of_fold_predictions(collector, model, linear_predictions)
        if collector.finished_folds
        else None
    )
    validation_rows = validation_pairs = None
    validation = None if out_of_fold else _predict_validation_rows(subset, model)
    if validation and isinstance(model.target, RegressionTargets):
        validation_rows, predictions = validation
        actual = model.target.get_actual(experiment.dataset.table, validation_rows)
        validation_pairs = np.stack([predictions, actual], axis=1)
    run = Run(
        experiment,
        experiment,
        split,
        model,
        final_result.history,
        final_result.stop_reason,
        compute_model_error(model, experiment, subsample_rows(split.final_rows)),
        out_of_fold,
        is_complete,
        validation_pairs,
        validation_rows=validation_rows,
    )
    return with_calibration(run, validation)


def subsample_rows(rows: Indices) -> Indices:
    if len(rows) <= _MAX_SAMPLE_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MAX_SAMPLE_ROWS, replace=False))


def compute_model_error(model: Model, experiment: Experiment, rows: Indices) -> float:
    """Return the misclassification rate or RMSE of `model` on `rows`."""
    table, target = experiment.dataset.table, model.target
    row_errors = target.compute_row_errors(model.predict(table, rows), target.get_actual(table, rows))
    return target.aggregate_errors(row_errors)


def _run_with_timeout[T](steps: ProgressGenerator[T]) -> T | None:
    """Return the result of `steps` if it finishes within `_STOP_TIMEOUT_SECONDS`, else None."""
    deadline = time.perf_counter() + _STOP_TIMEOUT_SECONDS
    with closing(steps), suppress(StopRequested):
        try:
            while time.perf_counter() < deadline:
                next(steps)
        except StopIteration as stop_iteration:
            return stop_iteration.value
    return None


def _build_out_of_fold_predictions(
    collector: FoldCollector, final_model: Model, linear_predictions: Array | None
) -> OutOfFoldPredictions:
    finished_folds = collector.finished_folds
    rows = [collector.split.get_test_rows(fold) for fold in finished_folds]
    fold_sizes = [len(fold_rows) for fold_rows in rows]
    naive_predictions = final_model.target.predict_naive_baseline(
        collector.experiment.dataset.table, collector.split, finished_folds
    )
    return OutOfFoldPredictions(
        np.concatenate(rows),
        np.repeat(finished_folds, fold_sizes),
        np.concatenate([collector.predictions[fold] for fold in finished_folds]),
        np.repeat(naive_predictions, fold_sizes, axis=0),
        linear_predictions,
        # Analyses require fold models with the final model's inputs.
        ()
        if collector.fold_experiments
        else tuple(collector.models[fold] for fold in finished_folds if fold in collector.models),
        collector.diverged_count,
    )


def _build_linear_experiment(experiment: Experiment) -> Experiment:
    settings = replace(experiment.settings, interpreter="wta", validation_share=None, recodings=())
    return experiment.with_settings(PRESETS["linear"].apply_to(settings))


def _predict_linear_baseline(network_folds: FoldCollector) -> ProgressGenerator[Array | None]:
    """Fit the "linear" preset on the finished folds and return its out-of-fold predictions."""
    # A time series has its own baselines.
    if not (finished_folds := network_folds.finished_folds) or network_folds.experiment.is_time_ordered:
        return None
    experiment = _build_linear_experiment(network_folds.experiment)
    fold_experiments = network_folds.fold_experiments
    labels, linear_folds = (
        get_training_labels(experiment, network_folds.split),
        FoldCollector(experiment, network_folds.split),
    )
    subsets = [
        TrainingSubset(
            experiment.with_inputs(fold_experiments[fold].inputs) if fold_experiments else experiment,
            partial(network_folds.split.get_training_rows, fold),
            labels,
            fold + 1,
        )
        for fold in finished_folds
    ]
    trials = [Trial(subset, subset.experiment) for subset in subsets]
    if not (
        yield from fit_trials(
            trials, lambda index, trial_result: linear_folds.add_fold(finished_folds[index], trial_result)
        )
    ):
        raise StopRequested
    yield from linear_folds.predict_test_rows()
    return np.concatenate([linear_folds.predictions[fold] for fold in finished_folds])


def _predict_validation_rows(subset: TrainingSubset, model: Model) -> tuple[Indices, Array] | None:
    """Return each member's validation rows and its predictions for them; None without validation rows."""
    table, rows = subset.experiment.dataset.table, subset.get_rows()
    member_indices = [subsample_rows(indices) for indices in subset.select_validation_indices()]
    if not len(member_indices[0]):
        return None
    # Target encoding by the fitted encoder would reveal each validation row's own target.
    is_cross_fitted = model.encoder is subset.encoder and get_target_encoders(model.encoder)
    features = subset.encode_training_rows() if is_cross_fitted else None
    predictions = [
        replace(model, ensemble=model.ensemble.get_member(member)).predict_from_features(
            model.encoder.encode(table, rows[indices]) if features is None else features[indices],
            table,
            rows[indices],
        )
        for member, indices in enumerate(member_indices)
    ]
    return rows[np.concatenate(member_indices)], np.concatenate(predictions)
