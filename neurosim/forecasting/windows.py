"""Training windows: the models of each series and the lag table for the steps before one point in time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.autoregression import TransformKind
from neurosim.analysis.smoothing_search import fit_smoothing_model
from neurosim.core.arrays import Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.series import ResampledSeries, fill_forward
from neurosim.data.table import Column, ColumnType, Table
from neurosim.engine.fit_request import EarlyStoppingMode
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.forecasting.known_inputs import adjust_series, fit_input_effects
from neurosim.forecasting.lag_features import (
    DEFAULT_LAG_COUNT,
    build_lag_table,
    fit_lag_spec,
    get_log_constraint,
)
from neurosim.forecasting.series_preparation import PreparedSeries
from neurosim.project.experiment import Experiment
from neurosim.project.results.forecasting import SeriesModel
from neurosim.project.validation import validate_experiment
from neurosim.settings.settings import Settings

# With fewer rows, early stopping cannot separate signal from noise, and recursive forecasting amplifies a
# spurious pattern.
_MIN_ROWS_FOR_RESIDUAL_FIT, _SHORT_SERIES_WEIGHT_DECAY = 30, 1.0
_ROWS_PER_POOLED_LAG = 6
# A shared network learns a small correction from few features, so a small, briefly trained one suffices.
_POOLED_HIDDEN_SIZES, _POOLED_BATCH_SIZE, _POOLED_STEP_COUNT = (24, 24), 64, 1000


@dataclass(frozen=True, eq=False)
class TrainingWindow:
    # The first step, among the times of all series, that the window does not train on.
    end: int
    # One per series; None if it has no value before `end`. The network weights are not calibrated yet.
    models: tuple[SeriesModel | None, ...]
    # The lag table of all steps. Its usable rows are the window's training rows.
    experiment: Experiment


def build_window(
    requested: Experiment, prepared: PreparedSeries, end: int, name_suffix: str = ""
) -> ProgressGenerator[TrainingWindow]:
    """Fit the models of each series on the steps before `end`. `name_suffix` marks the fitted columns."""
    settings, models, errors = requested.settings, list[SeriesModel | None](), list[UserError]()
    lengths = [int(np.searchsorted(steps, end)) for steps in prepared.steps]
    pooled_lag_count = None
    if len(lengths) > 1:
        typical_length = int(np.median([length for length in lengths if length]))
        pooled_lag_count = settings.lags or int(
            np.clip(typical_length // _ROWS_PER_POOLED_LAG, 1, DEFAULT_LAG_COUNT)
        )
    for index, length in enumerate(lengths):
        history, fractions = (
            prepared.series[index].slice_steps(length),
            np.array([index, index + 1]) / len(lengths),
        )
        fit = _fit_series_model(prepared, prepared.labels[index], history, settings, pooled_lag_count, errors)
        models.append((yield from scale_progress(fit, *fractions)) if length else None)
    if not any(model and model.lag_spec for model in models):
        raise errors[0]
    experiment = _build_lagged_experiment(requested, prepared, models, lengths, name_suffix)
    validate_experiment(experiment)
    return TrainingWindow(end, tuple(models), experiment)


def _fit_series_model(
    prepared: PreparedSeries,
    label: str,
    history: ResampledSeries,
    settings: Settings,
    pooled_lag_count: int | None,
    errors: list[UserError],
) -> ProgressGenerator[SeriesModel]:
    """Fit both components. If the autoregression cannot be fitted, append the reason to `errors`."""
    layout = prepared.layout
    periods, use_log = layout.spacing.cycle_lengths, get_log_constraint(settings)
    effects = fit_input_effects(history, layout.target, layout.known_inputs, periods, use_log)
    series, lag_spec = adjust_series(history, layout.target, effects), None
    try:
        lag_spec = yield from fit_lag_spec(series, layout, settings, pooled_lag_count)
    except UserError as error:
        errors.append(error)
    # The autoregression also finds seasons that the calendar does not suggest.
    season = lag_spec.linear_model.season if lag_spec else 1
    if season > 1 and all(abs(period - season) > 0.1 * period and season % period for period in periods):
        periods = (*periods, float(season))
    smoothing = yield from fit_smoothing_model(series.adjusted, periods)
    return SeriesModel(label, lag_spec, smoothing, effects, 0.0, 1.0, bool(np.nanmin(series.actual) >= 0))


def _build_lagged_experiment(
    requested: Experiment,
    prepared: PreparedSeries,
    models: list[SeriesModel | None],
    lengths: list[int],
    name_suffix: str,
) -> Experiment:
    """Return the experiment on the lag table of all series, sorted by time."""
    layout, settings = prepared.layout, requested.settings
    lag_spec = next(model.lag_spec for model in models if model and model.lag_spec)
    tables = [
        build_lag_table(adjust_series(series, layout.target, model.effects), model.lag_spec, name_suffix)
        if model and model.lag_spec
        else None
        for series, model in zip(prepared.series, models, strict=True)
    ]
    template = next(filter(None, tables))
    full_tables = [
        table or _build_placeholder_table(template, x)
        for table, x in zip(tables, prepared.series, strict=True)
    ]
    time, *inputs, offset, scale, target = (
        replace(column, values=prepared.merge_arrays([table.columns[index].values for table in full_tables]))
        for index, column in enumerate(template.columns)
    )
    series_indices = prepared.merge_arrays([np.full(len(x), index) for index, x in enumerate(prepared.steps)])
    is_pooled = lag_spec.residual_scale is not None
    ignored = [offset, *[scale] * is_pooled, *prepared.keys.take(series_indices).columns]
    if (name := settings.weight_column) and not any(x.find_column(name) for x in (template, prepared.keys)):
        weights = [series.table[name].values for series in prepared.series]
        ignored.append(replace(prepared.series[0].table[name], values=prepared.merge_arrays(weights)))
    is_excluded = prepared.merge_arrays(
        [
            ~np.isin(np.arange(len(steps)), _get_training_steps(model, length))
            for steps, model, length in zip(prepared.steps, models, lengths, strict=True)
        ]
    )
    dataset = Dataset(
        Table((time, *inputs, *ignored, target)),
        (Role.ID, *[Role.INPUT] * len(inputs), *[Role.IGNORED] * len(ignored), Role.TARGET),
        Task.REGRESSION,
        requested.dataset.name,
        excluded_rows=tuple(np.flatnonzero(is_excluded).tolist()),
    )
    row_count = len(dataset.usable_rows)
    settings = replace(
        settings,
        lags=lag_spec.lag_count,
        log_target=not is_pooled and lag_spec.linear_model.variance_transform.kind is TransformKind.LOG,
        offset_column=offset.name,
        group_column=None,
        time_column=None,
        series_column=(),
        known_input=(),
        # A search cross-validates within the window, with at most one fold per two rows.
        folds=max(2, min(settings.folds, row_count // 2)),
    )
    is_automatic = settings.weight_decay is None and settings.early_stopping != EarlyStoppingMode.OFF
    if is_automatic and row_count < _MIN_ROWS_FOR_RESIDUAL_FIT:
        settings = replace(settings, weight_decay=_SHORT_SERIES_WEIGHT_DECAY)
    if not is_pooled:
        return Experiment(dataset, settings, is_time_ordered=True)
    return Experiment(
        dataset, _with_pooled_defaults(settings, row_count), is_time_ordered=True, scale_column=scale.name
    )


def _with_pooled_defaults(settings: Settings, row_count: int) -> Settings:
    """Resolve the automatic size and training length of a network that several series share."""
    if settings.hidden is None:
        settings = replace(settings, hidden=_POOLED_HIDDEN_SIZES)
    if OPTIMIZERS[settings.optimizer].is_full_batch or (settings.epochs, settings.batch_size) != (None, None):
        return settings
    epochs = math.ceil(_POOLED_STEP_COUNT / math.ceil(row_count / _POOLED_BATCH_SIZE))
    return replace(settings, batch_size=_POOLED_BATCH_SIZE, epochs=epochs)


def _get_training_steps(model: SeriesModel | None, length: int) -> Indices:
    return np.arange(model.lag_spec.required_history if model and model.lag_spec else length, length)


def _build_placeholder_table(template: Table, series: ResampledSeries) -> Table:
    """Return the lag table of a series without an autoregression: no inputs, and the last value as offset."""
    _, *inputs, offset, scale, target = template.columns
    target, step_count = series.table[target.name], series.table.row_count
    last_values = fill_forward(target).values[np.maximum(np.arange(step_count) - 1, 0)]
    missing = (
        replace(x, values=np.full(step_count, -1 if x.is_labeled else np.nan, x.values.dtype)) for x in inputs
    )
    ones = Column(scale.name, ColumnType.NUMBER, np.ones(step_count))
    return Table((series.time, *missing, replace(offset, values=last_values), ones, target))
