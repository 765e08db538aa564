"""Vectorized fitting of many models, each with its own training rows and preprocessing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress
from neurosim.data.encoding import TableEncoder, get_numeric_values
from neurosim.data.target_encoding import (
    CROSS_FIT_FOLD_COUNT,
    LabelEffectFitter,
    build_effect_fitter,
    build_effect_targets,
    get_target_encoders,
)
from neurosim.engine.estimates import estimate_training_seconds
from neurosim.engine.fit_request import (
    EarlyStoppingMode,
    FitRequest,
    FitResult,
    Objective,
    Samples,
    StopReason,
    TrainingHistory,
    TrainingPosition,
    TrainingProgress,
)
from neurosim.engine.training import train_ensembles
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.run import Run
from neurosim.project.targets import Target, fit_target
from neurosim.settings.automatic_values import uses_automatic_bins
from neurosim.settings.context import FitContext

# Trials are fitted and released in batches of this many parameters, to bound memory over many folds.
_MAX_BATCH_PARAMETERS = 12_000_000
_MIN_ROWS_FOR_VALIDATION = 16
_MIN_VALIDATION_FOLDS, _MAX_VALIDATION_FOLDS, _MIN_VALIDATION_FOLD_SIZE = 6, 10, 50


class TrainingSubset:
    """The training rows of one fold or final model, with the preprocessing fitted on them."""

    def __init__(
        self,
        experiment: Experiment,
        get_rows: Callable[[], Indices],
        labels: tuple[str, ...],
        subset_number: int = 0,
        shared_validation: bool = False,
    ) -> None:
        """`get_rows` is lazy because thousands of folds cannot all keep their row indices in memory."""
        self.experiment, self.get_rows, self.labels = experiment, get_rows, labels
        self.row_count, self._subset_number = len(get_rows()), subset_number
        self._variant: TrainingSubset | None = None
        self.shared_validation = shared_validation
        self.seed = int(
            np.random.SeedSequence([experiment.settings.seed, subset_number]).generate_state(1)[0]
        )
        # Bind the method once: the engine detects requests that share samples by the loader's identity.
        self.load_samples = self._build_samples

    def build_trial(self, experiment: Experiment, is_monitored: bool = False) -> Trial:
        """Return a trial of a search candidate, which gets its own encoder if its automatic bins differ."""
        if uses_automatic_bins(experiment) == uses_automatic_bins(self.experiment):
            return Trial(self, experiment, is_monitored)
        self._variant = self._variant or TrainingSubset(
            experiment, self.get_rows, self.labels, self._subset_number, self.shared_validation
        )
        return Trial(self._variant, experiment, is_monitored)

    @cached_property
    def encoder(self) -> TableEncoder:
        encoder = self.experiment.fit_encoder(self.get_rows())
        return self._build_effect_fitter(encoder).fit_encoder() if get_target_encoders(encoder) else encoder

    @cached_property
    def target(self) -> Target:
        return fit_target(self.experiment, self.get_rows(), self.labels)

    @property
    def output_count(self) -> int:
        # Regression targets are not fitted for this, because that reads every training row.
        return self.target.output_count if self.experiment.is_classification else self.experiment.output_count

    @property
    def tolerance(self) -> tuple[float, ...]:
        """The tolerance of each output in scaled target units; empty unless the loss uses it."""
        if self.experiment.measure != "tolerance":
            return ()
        if interpreter := self.target.interpreter:
            return self.experiment.resolve_class_tolerance(interpreter)
        return tuple(self.experiment.settings.tolerance / scale for scale in self.target.scales)

    def select_validation_indices(self) -> tuple[Indices, ...]:
        """Return each member's validation rows for early stopping, as indices into `get_rows()`."""
        settings = self.experiment.settings
        splitter = replace(self.experiment.splitter, row_indices=self.get_rows())
        fraction, member_count, unit_count = (
            settings.validation_share,
            self.experiment.member_count,
            splitter.unit_count,
        )
        needs_validation = (
            settings.early_stopping != EarlyStoppingMode.OFF and unit_count >= _MIN_ROWS_FOR_VALIDATION
        )
        if unit_count < 2 or not (needs_validation or fraction or self.shared_validation):
            return (np.empty(0, dtype=int),) * member_count
        rng = np.random.default_rng(self.seed)
        if self.shared_validation:
            return (np.flatnonzero(splitter.sample_holdout(fraction or 0.25, rng)),) * member_count
        if fraction:
            return tuple(np.flatnonzero(splitter.sample_holdout(fraction, rng)) for _ in range(member_count))
        fold_count = min(max(member_count, _MIN_VALIDATION_FOLDS), unit_count)
        if self.experiment.training_config.is_adaptive and member_count < _MIN_VALIDATION_FOLDS:
            # So few members cannot make up for each other's validation rows, so they set fewer aside.
            fold_count = max(fold_count, min(_MAX_VALIDATION_FOLDS, unit_count // _MIN_VALIDATION_FOLD_SIZE))
        fold_indices = splitter.assign_folds(fold_count, rng)
        # Folds are assigned from the end, so that a single network validates on the latest rows of a series.
        return tuple(
            np.flatnonzero(fold_indices == fold_count - 1 - member % fold_count)
            for member in range(member_count)
        )

    def encode_training_rows(self) -> Array:
        """Return the float32 features of `get_rows()`, with cross-fitted target encoding."""
        experiment, rows = self.experiment, self.get_rows()
        features = self.encoder.encode(experiment.dataset.table, rows, np.float32)
        if get_target_encoders(self.encoder):
            fold_indices = replace(experiment.splitter, row_indices=rows).assign_folds(
                CROSS_FIT_FOLD_COUNT, np.random.default_rng([self.seed, 1])
            )
            self._build_effect_fitter(self.encoder).write_cross_fitted_effects(features, fold_indices)
        return features

    def _build_effect_fitter(self, encoder: TableEncoder) -> LabelEffectFitter:
        experiment, rows = self.experiment, self.get_rows()
        table = experiment.dataset.table
        values = experiment.class_indices[rows] if self.labels else self.target.encode(table, rows)
        targets = build_effect_targets(values, len(experiment.labels))
        return build_effect_fitter(encoder, table, rows, targets, compute_sample_weights(experiment, rows))

    def _build_samples(self) -> Samples:
        table, rows = self.experiment.dataset.table, self.get_rows()
        targets = self.target.encode(table, rows).astype(np.float32, copy=False)
        inputs = self.encode_training_rows()
        return Samples(
            inputs,
            targets,
            self.select_validation_indices(),
            compute_sample_weights(self.experiment, rows),
            self.encoder.bin_mask,
        )


def compute_sample_weights(experiment: Experiment, rows: Indices) -> Array | None:
    """Return the sample weights of `rows`, normalized to mean 1, or None if they are uniform."""
    settings = experiment.settings
    balances_classes = settings.balance_classes and experiment.is_classification
    if not (balances_classes or settings.weight_column):
        return None
    weights = np.ones(len(rows))
    if settings.weight_column:
        weights = get_numeric_values(experiment.dataset.table[settings.weight_column], rows)
        if not weights.any():
            raise UserError("Too many row weights are zero: a fold has no weighted row left to train on.")
    if balances_classes:
        classes = experiment.class_indices[rows]
        weights = weights / np.bincount(classes)[classes]
    return weights / weights.mean()


@dataclass(frozen=True, eq=False)
class Trial:
    """One model to fit. `experiment` may differ from the subset's in `SEARCHED_SETTINGS` only."""

    subset: TrainingSubset
    experiment: Experiment
    is_monitored: bool = False

    def build_requests(self) -> list[FitRequest]:
        """Return one `FitRequest` per restart. Only the first can be monitored."""
        subset, experiment = self.subset, self.experiment
        first_request = FitRequest(
            subset.load_samples,
            subset.row_count,
            subset.experiment.feature_count,
            subset.output_count,
            experiment.resolve_architecture(subset.row_count, subset.output_count),
            subset.seed,
            experiment.resolve_setting("weight_decay", FitContext(subset.row_count)),
            is_monitored=self.is_monitored,
            is_decay_automatic=experiment.settings.weight_decay is None,
        )
        restart_indices = range(1, experiment.settings.restarts)
        return [
            first_request,
            *(
                replace(first_request, seed=subset.seed + restart, is_monitored=False)
                for restart in restart_indices
            ),
        ]


@dataclass(frozen=True, eq=False)
class TrialResult:
    """A fitted model; also `Progress.partial` while a monitored trial trains."""

    model: Model
    history: TrainingHistory
    stop_reason: StopReason
    subset: TrainingSubset
    position: TrainingPosition | None = None
    # Only in `Progress.partial`: the finished model with its first folds, while the other folds train.
    provisional_run: Run | None = None


def fit_trials(
    trials: Sequence[Trial], on_result: Callable[[int, TrialResult], None], selection: slice = slice(None)
) -> ProgressGenerator[bool]:
    """Fit `trials[selection]` and call `on_result(index, result)` for each. Return False if stopped.

    After a stop request, only finished trials and the monitored trial are reported.
    """
    indices = range(len(trials))[selection]
    done_count = indices.start
    for batch in _iter_batches(trials[selection]):

        def convert_progress(
            progress: Progress, batch: list[Trial] = batch, done_count: int = done_count
        ) -> Progress:
            return _build_progress(progress, batch, done_count, indices, len(trials))

        restart_count = batch[0].experiment.settings.restarts
        requests = [request for trial in batch for request in trial.build_requests()]
        try:
            fits = yield from map_progress(
                train_ensembles(requests, _build_objective(batch[0]), batch[0].experiment.training_config),
                convert_progress,
            )
        except StopRequested:
            return False
        for index, trial in enumerate(batch):
            started_fits = [
                fit for fit in fits[index * restart_count : (index + 1) * restart_count] if fit is not None
            ]
            if started_fits and (
                trial.is_monitored
                or _is_all_finished(fits[index * restart_count : (index + 1) * restart_count])
            ):
                on_result(
                    done_count + index, _build_trial_result(trial, _select_best_restart(trial, started_fits))
                )
        if not _is_all_finished(fits):
            return False
        done_count += len(batch)
    return True


def estimate_fit_seconds(trial: Trial, trial_count: int) -> float:
    """Estimate the seconds needed to fit `trial_count` trials like `trial`."""
    experiment, sample_count = trial.experiment, min(trial_count, 200)
    objective = experiment.build_objective(experiment.interpreter)
    return (
        estimate_training_seconds(
            trial.build_requests() * sample_count, objective, experiment.training_config
        )
        * trial_count
        / sample_count
    )


def _build_objective(trial: Trial) -> Objective:
    return trial.experiment.build_objective(trial.subset.target.interpreter, trial.subset.tolerance)


def _iter_batches(trials: Sequence[Trial]) -> Iterator[list[Trial]]:
    """Yield batches of consecutive trials that share an objective, limited by `_MAX_BATCH_PARAMETERS`."""
    batch: list[Trial] = []
    parameter_count = 0
    for trial in trials:
        # Each fold scales its targets differently, so a tolerance in target units changes the objective.
        if batch and (
            parameter_count > _MAX_BATCH_PARAMETERS or trial.subset.tolerance != batch[0].subset.tolerance
        ):
            yield batch
            batch, parameter_count = [], 0
        batch.append(trial)
        experiment = trial.experiment
        parameter_count += (
            max(experiment.parameter_count, 500) * experiment.member_count * experiment.settings.restarts
        )
    if batch:
        yield batch


def _is_all_finished(fits: Iterable[FitResult | None]) -> bool:
    return all(fit is not None and fit.stop_reason is not StopReason.STOPPED for fit in fits)


def _select_best_restart(trial: Trial, fits: list[FitResult]) -> FitResult:
    """Return the restart with the lowest validation loss or, without validation rows, training MSE."""
    if len(fits) == 1:
        return fits[0]
    errors = [float(np.fmin.reduce(fit.history.validation_losses, initial=np.inf)) for fit in fits]
    if np.isinf(errors).all():
        samples = trial.subset.load_samples()
        errors = [
            np.square(fit.ensemble.compute_outputs(samples.inputs) - samples.targets).mean() for fit in fits
        ]
    return fits[int(np.nan_to_num(errors, nan=np.inf).argmin())]


def _build_trial_result(trial: Trial, fit: FitResult) -> TrialResult:
    return TrialResult(
        Model(trial.subset.encoder, fit.ensemble, trial.subset.target),
        fit.history,
        fit.stop_reason,
        trial.subset,
        fit.position,
    )


def _build_progress(
    progress: Progress, batch: list[Trial], done_count: int, indices: range, total_count: int
) -> Progress:
    training = (
        progress.partial if isinstance(progress.partial, TrainingProgress) else TrainingProgress(None, 0)
    )
    finished_count = done_count + training.finished_request_count // batch[0].experiment.settings.restarts
    monitored_trial = next((trial for trial in batch if trial.is_monitored), None)
    return Progress(
        f"Training: {finished_count:,} of {total_count:,} models done"
        if finished_count
        else f"Training {format_count(total_count, 'model')}",
        (done_count - indices.start + len(batch) * (progress.fraction or 0)) / len(indices),
        _build_trial_result(monitored_trial, training.live_result)
        if monitored_trial and training.live_result
        else None,
    )
