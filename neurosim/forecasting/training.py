"""Training and search for time series: windows in time order on the shared cross-validation drivers.

Each window fits everything on its own past. The earliest may be a calibration fold, which is not a test: it
lets the first test fold choose its weights from errors that precede its test rows.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurosim.analysis.seasonality import MIN_CYCLE_COUNT
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import (
    Progress,
    ProgressGenerator,
    StopRequested,
    run_to_completion,
    scale_progress,
)
from neurosim.data.dataset import Role
from neurosim.data.splits import TRAINING_ONLY, UNUSED, Split, SplitMethod, Splitter, make_split
from neurosim.data.table import Table
from neurosim.forecasting.backtesting import SeriesBacktest, SeriesEvaluator
from neurosim.forecasting.combination import MAX_EVIDENCE_LEAD_TIME, Evidence, calibrate_models
from neurosim.forecasting.known_inputs import adjust_series
from neurosim.forecasting.series_layout import MIN_SERIES_LENGTH
from neurosim.forecasting.series_preparation import PreparedSeries, prepare_series
from neurosim.forecasting.windows import TrainingWindow, build_window
from neurosim.model_selection.cross_validation import MAX_STORED_FOLD_MODELS, subsample_rows, train_on_split
from neurosim.model_selection.fitting import TrainingSubset, Trial, estimate_fit_seconds
from neurosim.model_selection.nested_search import estimate_search_seconds, search_on_split
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.project import SearchOutcome
from neurosim.project.results.forecasting import Backtest, SeriesFit, SeriesModel, compute_default_horizon
from neurosim.project.run import OutOfFoldPredictions, Run
from neurosim.project.validation import get_unsupported_choice_reason
from neurosim.settings.search import SearchConfig, get_searched_values
from neurosim.settings.settings import Settings

LAST_VALUE_BASELINE = "repeating the last value"
# Each window has its own lag table, so their total row count is limited.
_MAX_WINDOW_ROWS = 3_000_000
_MIN_STEPS_FOR_CALIBRATION, _MIN_POOLED_STEPS_FOR_CALIBRATION, _CALIBRATION_FRACTION = 32, 12, 0.25
_MIN_FOLD_LENGTH, _MIN_FOLD_FRACTION = 4, 0.05
# The backtest's origins and lead times are shared among the series, down to these minimums.
_MAX_ORIGIN_COUNT, _MIN_ORIGIN_COUNT, _TOTAL_ORIGIN_COUNT = 40, 10, 400
_TOTAL_LEAD_TIME_COUNT = 400
# Preparing and testing one series in one window.
_SECONDS_PER_SERIES = 0.1


@dataclass(frozen=True, eq=False)
class _TimeSeriesValidation:
    """The series of `requested`, and the training windows of its folds."""

    requested: Experiment
    prepared: PreparedSeries

    @cached_property
    def row_steps(self) -> Indices:
        return self.prepared.merge_arrays(self.prepared.steps)

    @cached_property
    def is_observed(self) -> Array:
        target = self.prepared.layout.target
        return self.prepared.merge_arrays([~series.table[target].missing for series in self.prepared.series])

    @property
    def step_count(self) -> int:
        return int(self.row_steps[-1]) + 1

    @cached_property
    def method(self) -> SplitMethod:
        settings = self.requested.settings
        return SplitMethod.HOLDOUT if settings.test == "auto" else SplitMethod(settings.test)

    @cached_property
    def test_starts(self) -> list[int]:
        """The first step of each test fold. Adjacent folds are merged if there are too many to refit."""
        settings, steps = self.requested.settings, np.unique(self.row_steps[self.is_observed])
        splitter = Splitter(self.step_count, steps, is_time_ordered=True)
        split = make_split(splitter, self.method, 0, settings.folds, test_fraction=settings.test_share)
        max_count = int(np.clip(_MAX_WINDOW_ROWS // len(self.row_steps), 2, MAX_STORED_FOLD_MODELS - 1))
        folds = np.unique(np.arange(max_count) * split.fold_count // max_count)[: split.fold_count]
        starts = [int(split.get_test_rows(fold)[0]) for fold in folds.tolist()]
        if settings.test == "auto" and settings.test_share == Settings.test_share:
            return [
                self._postpone_for_seasons(max(starts[0], int(steps[MIN_SERIES_LENGTH - 1])), self.step_count)
            ]
        return starts

    def _postpone_for_seasons(self, start: int, end: int) -> int:
        """Return `start` of a fold that ends at `end`, postponed so that its window shows the same seasons.

        A window that is too short for a season that the next one has would test a different model.
        """
        min_fold_length = max(_MIN_FOLD_LENGTH, _MIN_FOLD_FRACTION * end)
        lengths = (
            math.ceil(MIN_CYCLE_COUNT * period) for period in self.prepared.layout.spacing.cycle_lengths
        )
        return max([start, *(length for length in lengths if length <= end - min_fold_length)])

    def build_windows(self) -> ProgressGenerator[list[TrainingWindow]]:
        """Return the windows in time order: the calibration fold if any, the test folds, the final model."""
        suffixes = {start: f" in test {fold}" for fold, start in enumerate(self.test_starts, 1)}
        suffixes[self.step_count] = ""
        windows, fractions = [], np.linspace(0, 1, len(suffixes) + 2)
        for index, (end, suffix) in reversed(list(enumerate(suffixes.items()))):
            steps = build_window(self.requested, self.prepared, end, suffix)
            windows.append((yield from scale_progress(steps, *(1 - fractions[[index + 2, index + 1]]))))
        first_end = windows[-1].end
        is_pooled = len(self.prepared.series) > 1
        if first_end >= (_MIN_POOLED_STEPS_FOR_CALIBRATION if is_pooled else _MIN_STEPS_FOR_CALIBRATION):
            end = self._postpone_for_seasons(round(first_end * (1 - _CALIBRATION_FRACTION)), first_end)
            if self.is_observed[(end <= self.row_steps) & (self.row_steps < first_end)].any():
                steps = build_window(self.requested, self.prepared, end, " in calibration")
                # With too little history to calibrate on, the prior weights apply.
                with suppress(UserError):
                    windows.append((yield from scale_progress(steps, 1 - fractions[1], 1)))
        return windows[::-1]

    def build_split(self, windows: Sequence[TrainingWindow], method: SplitMethod) -> Split:
        """Return the split whose folds are the rows after each of `windows` but the last."""
        fold_windows = windows[:-1]
        assignment = np.full(len(self.row_steps), UNUSED, dtype=np.int32)
        for window in windows:
            assignment[window.experiment.dataset.usable_rows] = TRAINING_ONLY
        for fold, window in enumerate(fold_windows):
            pairs = zip(window.models, self.prepared.steps, strict=True)
            has_model = self.prepared.merge_arrays(
                [np.full(len(steps), bool(model)) for model, steps in pairs]
            )
            assignment[self.is_observed & has_model & (self.row_steps >= window.end)] = fold
        return Split(method, assignment[None], len(fold_windows), is_time_ordered=True)


def _start_validation(requested: Experiment) -> _TimeSeriesValidation:
    if reason := get_unsupported_choice_reason(requested, "test", requested.settings.test):
        raise UserError(reason)
    return _TimeSeriesValidation(requested, prepare_series(requested))


def _build_subsets(windows: Sequence[TrainingWindow]) -> list[TrainingSubset]:
    """Return the final window's subset, then the folds', as the shared drivers take them."""
    return [
        TrainingSubset(window.experiment, window.experiment.dataset.usable_rows.copy, (), number)
        for number, window in enumerate([windows[-1], *windows[:-1]])
    ]


def _merge_window_columns(windows: Sequence[TrainingWindow]) -> Experiment:
    """Return the final experiment with the columns of all `windows`, so that every model can use it."""
    experiment = windows[-1].experiment
    # A feature's name determines its definition, so equally named columns differ only in fitted values.
    added = {column.name: column for window in windows for column in window.experiment.dataset.table.columns}
    dataset = experiment.dataset
    columns = tuple(column for name, column in added.items() if name not in dataset.table.names)
    table, roles = Table(dataset.table.columns + columns), dataset.roles + (Role.IGNORED,) * len(columns)
    return replace(experiment, dataset=replace(dataset, table=table, roles=roles))


def _build_evaluator(
    prepared: PreparedSeries, index: int, model: SeriesModel, window: TrainingWindow, network: Model
) -> SeriesEvaluator:
    series, steps = (
        adjust_series(prepared.series[index], prepared.layout.target, model.effects),
        prepared.steps[index],
    )
    table, start = window.experiment.dataset.table, int(np.searchsorted(steps, window.end))
    return SeriesEvaluator(series, model, network, table, prepared.table_rows[index], steps, start)


def _backtest_folds(
    validation: _TimeSeriesValidation,
    windows: Sequence[TrainingWindow],
    networks: Sequence[Model],
    evidence: Sequence[list[Evidence]],
    results: list[dict[int, SeriesBacktest]],
) -> ProgressGenerator[None]:
    """Backtest the folds in time order. Append each series' `evidence`, and each test fold's `results`."""
    prepared, series_count = validation.prepared, len(validation.prepared.series)
    season = SeriesFit(prepared.layout, tuple(filter(None, windows[-1].models))).season
    test_horizon = max(
        validation.requested.settings.horizon or compute_default_horizon(season, validation.step_count),
        _TOTAL_LEAD_TIME_COUNT // series_count,
        MAX_EVIDENCE_LEAD_TIME,
    )
    origin_count = int(np.clip(_TOTAL_ORIGIN_COUNT // series_count, _MIN_ORIGIN_COUNT, _MAX_ORIGIN_COUNT))
    for index, network in enumerate(networks):
        window, fold_results = windows[index], {}
        is_test = window.end in validation.test_starts
        horizon = test_horizon if is_test else MAX_EVIDENCE_LEAD_TIME
        count = -(-origin_count // len(validation.test_starts)) if is_test else origin_count
        for series_index, model in enumerate(calibrate_models(window.models, evidence, window.end)):
            if model is None:
                continue
            evaluator = _build_evaluator(prepared, series_index, model, window, network)
            end = int(np.searchsorted(prepared.steps[series_index], windows[index + 1].end))
            fractions = (index + np.array([series_index, series_index + 1]) / series_count) / len(networks)
            steps = evaluator.run_backtest(len(results), series_index, end, horizon, count, season)
            if result := (
                yield from scale_progress(steps, fractions[0], fractions[1], "Testing on later steps")
            ):
                fold_results[series_index] = result
                evidence[series_index].append(result.evidence)
        if is_test:
            results.append(fold_results)


def _compute_training_error(
    prepared: PreparedSeries,
    models: Sequence[SeriesModel],
    window: TrainingWindow,
    network: Model,
    rows: Indices,
) -> ProgressGenerator[float]:
    """Return the one-step RMSE of the final combination on a sample of the lag table's `rows`."""
    is_sampled, errors = np.zeros(window.experiment.dataset.table.row_count, dtype=bool), []
    is_sampled[subsample_rows(rows)] = True
    for index, model in enumerate(models):
        if len(steps := np.flatnonzero(is_sampled[prepared.table_rows[index]])):
            evaluator = _build_evaluator(prepared, index, model, window, network)
            predictions = yield from evaluator.predict_one_step((yield from evaluator.smooth_series()), steps)
            errors.append(predictions - evaluator.series.actual[steps])
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.square(np.concatenate(errors)).mean()))


def _collect_test_results(
    results: Sequence[dict[int, SeriesBacktest]], networks: tuple[Model, ...], diverged_count: int
) -> tuple[OutOfFoldPredictions | None, Backtest | None]:
    """Return the one-step predictions in row order, and the rolling-origin forecasts of all lead times."""
    entries = [(fold, result) for fold, by_series in enumerate(results) for result in by_series.values()]
    if not entries:
        return None, None
    rows = np.concatenate([result.test_rows for _, result in entries])
    folds, order = np.concatenate([np.full(len(x.test_rows), fold) for fold, x in entries]), np.argsort(rows)
    predictions, last_values, linear = (
        np.concatenate([getattr(result, name) for _, result in entries])[order, None]
        for name in ("predictions", "last_value_predictions", "linear_predictions")
    )
    out_of_fold = OutOfFoldPredictions(
        rows[order],
        folds[order],
        predictions,
        last_values,
        linear,
        networks,
        diverged_count,
        LAST_VALUE_BASELINE,
    )
    arrays = (
        np.concatenate([getattr(x.backtest, name) for _, x in entries])
        for name in Backtest.__dataclass_fields__
    )
    return out_of_fold, Backtest(*arrays)


def _finalize_run(
    validation: _TimeSeriesValidation, windows: Sequence[TrainingWindow], run: Run
) -> ProgressGenerator[Run]:
    """Convert `run`, which holds the networks of `windows`, to the run of the combined forecasts."""
    prepared, final_window, is_complete = validation.prepared, windows[-1], run.is_complete
    networks = run.out_of_fold.models if run.out_of_fold and is_complete else ()
    evidence: list[list[Evidence]] = [[] for _ in prepared.series]
    results: list[dict[int, SeriesBacktest]] = []
    try:
        yield from _backtest_folds(validation, windows, networks, evidence, results)
    except StopRequested:
        is_complete = False
    first_test = len(windows) - 1 - len(validation.test_starts)
    out_of_fold, backtest = _collect_test_results(
        results,
        networks[first_test : first_test + len(results)],
        run.out_of_fold.diverged_fold_count if run.out_of_fold else 0,
    )
    models = tuple(
        replace(model, backtest_errors=results[0][index].network_errors)
        if results and index in results[0]
        else model
        for index, model in enumerate(calibrate_models(final_window.models, evidence, final_window.end))
        if model is not None
    )
    # Residuals scale with the level of a series, so training and test errors are compared on the same steps.
    rows = out_of_fold.rows if out_of_fold else final_window.experiment.dataset.usable_rows
    training_error = run.training_error
    if is_complete:
        try:
            steps = _compute_training_error(prepared, models, final_window, run.model, rows)
            training_error = yield from scale_progress(steps, 1, 1)
        except StopRequested:
            is_complete = False
    requested, experiment = validation.requested, _merge_window_columns(windows[first_test:])
    if run.search_result:
        searched_values = get_searched_values(run.effective_experiment.settings)
        requested, experiment = (
            x.with_settings(replace(x.settings, **searched_values)) for x in (requested, experiment)
        )
    return replace(
        run,
        requested_experiment=requested,
        effective_experiment=experiment,
        split=validation.build_split(windows[first_test:], validation.method),
        training_error=training_error,
        out_of_fold=out_of_fold,
        is_complete=is_complete,
        validation_pairs=None,
        validation_rows=None,
        series=SeriesFit(prepared.layout, models, prepared.notes, backtest),
    )


def build_final_experiment(requested: Experiment) -> Experiment:
    """Return the lagged experiment on which the final model would be trained."""
    validation = _start_validation(requested)
    return run_to_completion(build_window(requested, validation.prepared, validation.step_count)).experiment


def train_series(requested: Experiment) -> ProgressGenerator[Run]:
    """Train and test a forecasting model. If stopped, keep the best weights and the completed folds."""
    yield Progress("Preparing", 0.0)
    start_time, validation = time.perf_counter(), _start_validation(requested)
    share = 0.05 if len(validation.prepared.series) == 1 else 0.3
    windows = yield from scale_progress(validation.build_windows(), 0, share)
    split = validation.build_split(windows, SplitMethod.KFOLD if windows[1:] else SplitMethod.NONE)
    steps = train_on_split(_merge_window_columns(windows), split, _build_subsets(windows))
    run = yield from scale_progress(steps, share, 1 - share)
    run = yield from scale_progress(_finalize_run(validation, windows, run), 1 - share, 1)
    return replace(run, seconds=time.perf_counter() - start_time)


def search_series(requested: Experiment, search: SearchConfig) -> ProgressGenerator[SearchOutcome]:
    """Run a nested search: it is repeated on each fold's past, so test rows never affect selection."""
    yield Progress("Preparing", 0.0)
    start_time, validation = time.perf_counter(), _start_validation(requested)
    windows = yield from scale_progress(validation.build_windows(), 0, 0.02)
    split = validation.build_split(windows, SplitMethod.KFOLD if windows[1:] else SplitMethod.NONE)
    experiment = _merge_window_columns(windows)
    steps = search_on_split(experiment, experiment, split, search, _build_subsets(windows))
    outcome, runs = (yield from scale_progress(steps, 0.02, 0.95)), []
    for run in filter(None, (outcome.best, outcome.simplest)):
        run = yield from scale_progress(_finalize_run(validation, windows, run), 0.95, 1)
        runs.append(replace(run, seconds=time.perf_counter() - start_time))
    return SearchOutcome(requested, outcome.search_result, *runs)


def estimate_series_seconds(requested: Experiment, search: SearchConfig | None) -> float:
    """Estimate the duration from the longest series alone, and raise the errors of the table's layout."""
    validation = _start_validation(requested)
    prepared, window_count = validation.prepared, 2 + len(validation.test_starts)
    longest = max(prepared.series, key=lambda series: series.table.row_count)
    sample = replace(prepared, labels=("",), series=(longest,), keys=Table(()))
    try:
        experiment = run_to_completion(build_window(requested, sample, longest.table.row_count)).experiment
    except UserError:
        if len(prepared.series) == 1:
            raise
        return 0.0
    seconds = _SECONDS_PER_SERIES * len(prepared.series) * window_count
    if search is not None:
        untested = experiment.with_settings(replace(experiment.settings, test=SplitMethod.NONE))
        return min(seconds + estimate_search_seconds(untested, search) * window_count, search.time_limit)
    rows = np.resize(
        experiment.dataset.usable_rows, len(experiment.dataset.usable_rows) * len(prepared.series)
    )
    return seconds + estimate_fit_seconds(
        Trial(TrainingSubset(experiment, lambda: rows, ()), experiment), window_count
    )
