"""Lag features: converts a time series to a supervised table that predicts the next value."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from neurosim.analysis.autoregression import TransformKind
from neurosim.analysis.autoregression_search import fit_autoregressive_model, has_trend
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import ProgressGenerator
from neurosim.data import limits
from neurosim.data.encoding import is_constant_range
from neurosim.data.series import fill_forward
from neurosim.data.table import Column, ColumnType, Table
from neurosim.forecasting.known_inputs import AdjustedSeries
from neurosim.project.results.forecasting import ExogenousFeature, LagFeatureSpec, SeriesLayout
from neurosim.settings.settings import Settings

DEFAULT_LAG_COUNT = 12
MIN_TRAINING_ROWS = 4
# An exogenous feature is used at lag 1, plus up to this many lags that correlate significantly with the
# residuals.
_MAX_EXOGENOUS_LAGS, _CORRELATION_Z_THRESHOLD = 4, 3.0
# On a short series, each additional input reduces the network's ability to detect a real pattern.
_MIN_NETWORK_LAGS, _ROWS_PER_LAG = 3, 60
_MAX_SCREENED_LAGS, _INTERACTION_Z_THRESHOLD = 60, 3.5
_TRANSFORM_PREFIXES = {
    TransformKind.IDENTITY: "",
    TransformKind.SQRT: "square root of ",
    TransformKind.LOG: "logarithm of ",
}


def get_log_constraint(settings: Settings) -> bool | None:
    """Return True if `settings` require the logarithmic scale, False if they forbid it, else None."""
    # A tolerance in target units cannot be applied to the log-transformed target.
    return settings.log_target if settings.log_target or settings.measure == "tolerance" else None


def fit_lag_spec(
    series: AdjustedSeries, layout: SeriesLayout, settings: Settings, pooled_lag_count: int | None = None
) -> ProgressGenerator[LagFeatureSpec]:
    """Select the lags and fit the linear model. Pass training steps only.

    With `pooled_lag_count`, several series share the network, so its features are fixed and scale-free.
    """
    _validate_training_values(series.actual, layout.target, settings)
    values, has_additive_effects = series.adjusted, layout.known_inputs and not series.is_multiplicative
    use_log = False if has_additive_effects else get_log_constraint(settings)
    linear_model = yield from fit_autoregressive_model(
        values, layout.spacing.seasonal_periods, settings.lags, use_log
    )
    lag_count = (
        pooled_lag_count
        or settings.lags
        or min(DEFAULT_LAG_COUNT, max(1, int(np.isfinite(values).sum()) // 8))
    )
    lag_spec = LagFeatureSpec(layout.target, lag_count, linear_model)
    padding, scaled = lag_spec.lookback, linear_model.variance_transform.transform(values)
    imputed = linear_model.impute_series(scaled, padding)
    residuals = scaled - linear_model.forecast_one_step(imputed, padding)
    residuals[: lag_spec.required_history] = np.nan
    if np.isnan(residuals).all():
        raise UserError(
            f'"{layout.target}" has no value after its first {lag_spec.required_history} steps. Add rows.'
        )
    known = tuple(ExogenousFeature(name, (0, 1)) for name in layout.known_inputs)
    past = tuple(
        _fit_exogenous_feature(series.table[name], residuals, lag_count) for name in layout.past_inputs
    )
    if pooled_lag_count:
        return replace(
            lag_spec,
            network_lags=tuple(range(1, lag_count + 1)),
            exogenous_features=(*(_build_pooled_feature(series.table[x.name], x) for x in past), *known),
            # The floor keeps the features of a series with an exact linear model finite.
            residual_scale=max(
                float(np.sqrt(np.nanmean(np.square(residuals)))), 0.01 * float(np.nanstd(scaled))
            )
            or 1.0,
        )
    lag_source = np.diff(imputed)[padding - 1 :] if linear_model.is_integrated else imputed[padding:]
    network_lags = _select_network_lags(lag_source, residuals, lag_count)
    return replace(lag_spec, network_lags=network_lags, exogenous_features=(*past, *known))


def _build_pooled_feature(column: Column, feature: ExogenousFeature) -> ExogenousFeature:
    """Return `feature` undifferenced and at lag 1 only, as all series must define it alike."""
    if feature.is_differenced:
        return ExogenousFeature(column.name, (1,), mean=float(np.nanmean(column.values)), persistence=1.0)
    return replace(feature, lags=(1,))


def _select_network_lags(values: Array, residuals: Array, lag_count: int) -> tuple[int, ...]:
    """Return the recent lags that the row count supports, plus lags with significant interactions.

    An interaction is significant if the product of two lags correlates with `residuals`.
    """
    rows = np.flatnonzero(~np.isnan(residuals))
    recent_lag_count = min(lag_count, max(_MIN_NETWORK_LAGS, len(rows) // _ROWS_PER_LAG))
    selected_lags = set(range(1, recent_lag_count + 1))
    if recent_lag_count < lag_count:
        lag_matrix = _normalize_centered(values)[
            rows[:, None] - np.arange(1, min(lag_count, _MAX_SCREENED_LAGS) + 1)
        ]
        standardized_residuals = _normalize_centered(residuals[rows])
        for lag, column in enumerate(lag_matrix.T, 1):
            products = lag_matrix[:, :lag] * column[:, None]
            terms = (products - products.mean(axis=0)) * standardized_residuals[:, None]
            interacting_lags = np.flatnonzero(
                np.abs(terms.sum(axis=0)) > _INTERACTION_Z_THRESHOLD * np.linalg.norm(terms, axis=0)
            )
            selected_lags |= {lag, *(interacting_lags + 1).tolist()} if len(interacting_lags) else set()
    return tuple(sorted(selected_lags))


def _validate_training_values(values: Array, name: str, settings: Settings) -> None:
    lag_count, is_observed = settings.lags or 1, ~np.isnan(values)
    if is_observed[lag_count + 1 :].sum() < MIN_TRAINING_ROWS:
        remedy = "Use fewer past values, add rows" if settings.lags else "Add rows"
        raise UserError(
            f"{format_count(int(is_observed.sum()), 'value')} to train on are too few for "
            f"{format_count(lag_count, 'past value')}. "
            f"{remedy}, or test on fewer of them."
        )
    limits.check_limit(
        len(values) * lag_count, limits.MAX_CELLS, "cells of past values", "Use fewer past values."
    )
    if settings.log_target and values[is_observed].min() <= 0:
        raise UserError(f'"{name}" has values of zero or less, which have no logarithm.')
    if is_constant_range(values[is_observed].min(), values[is_observed].max()):
        raise UserError(f'"{name}" is the same at every step to train on: there is nothing to learn.')


def _fit_exogenous_feature(column: Column, residuals: Array, lag_count: int) -> ExogenousFeature:
    observed_values = column.values[~column.missing]
    if column.is_labeled or len(observed_values) < 3:
        return ExogenousFeature(column.name, (1,))
    feature = ExogenousFeature(column.name, (1,), has_trend(observed_values))
    values = compute_exogenous_values(feature, column)
    mean = float(np.nanmean(values))
    centered, residuals = _normalize_centered(values), _normalize_centered(residuals)
    z_scores = (
        np.abs([centered[:-lag] @ residuals[lag:] for lag in range(1, lag_count + 1)]) * len(values) ** 0.5
    )
    significant_lags = [
        int(k) + 1
        for k in np.argsort(-z_scores)[:_MAX_EXOGENOUS_LAGS]
        if z_scores[k] > _CORRELATION_Z_THRESHOLD
    ]
    persistence = float(centered[:-1] @ centered[1:])
    return replace(feature, lags=tuple(sorted({1, *significant_lags})), mean=mean, persistence=persistence)


def _normalize_centered(values: Array) -> Array:
    """Centre `values` and scale them to unit norm, so dot products are correlations. NaN becomes 0."""
    centered = np.nan_to_num(values - np.nanmean(values))
    centered /= np.abs(centered).max() or 1.0
    return centered / (np.linalg.norm(centered) or 1.0)


def compute_exogenous_values(feature: ExogenousFeature, column: Column) -> Array:
    """Return the forward-filled values of `column`, differenced if `feature.is_differenced`."""
    if feature.is_known:
        return column.values
    values = fill_forward(column).values
    return np.diff(values, prepend=np.nan) if feature.is_differenced else values


def format_offset_name(lag_spec: LagFeatureSpec) -> str:
    return f"linear forecast of {lag_spec.target}"


def build_lag_columns(
    lag_spec: LagFeatureSpec,
    sources: Table,
    get_target_lag: Callable[[int], Array],
    exogenous_getters: Mapping[str, Callable[[int], Array]],
    linear_forecasts: Array,
) -> list[Column]:
    """Return the network's input columns.

    `get_target_lag` and each of `exogenous_getters` map a lag to the values at that lag.
    `linear_forecasts` are on the transformed scale.
    """
    scale, transform_kind = lag_spec.residual_scale, lag_spec.linear_model.variance_transform.kind
    is_differenced = lag_spec.linear_model.is_integrated or scale is not None
    prefix = (
        "scaled change in " if scale else "change in " * is_differenced + _TRANSFORM_PREFIXES[transform_kind]
    )
    columns = [
        Column(
            f"{lag} back: {prefix}{lag_spec.target}",
            ColumnType.NUMBER,
            (get_target_lag(lag) - get_target_lag(lag + 1)) / (scale or 1.0)
            if is_differenced
            else get_target_lag(lag),
        )
        for lag in lag_spec.network_lags
    ]
    if scale:
        # Changes hide the level, which the linear forecast of a mean-reverting series reveals.
        changes = (linear_forecasts - get_target_lag(1)) / scale
        columns.append(Column(f"expected {prefix}{lag_spec.target}", ColumnType.NUMBER, changes))
    for feature in lag_spec.exogenous_features:
        source, name = sources[feature.name], "change in " * feature.is_differenced + feature.name
        columns += [
            replace(
                source, name=f"{k} back: {name}" if k else name, values=exogenous_getters[feature.name](k)
            )
            for k in feature.lags
        ]
    return columns


def pad_with_missing(values: Array, padding: int) -> Array:
    """Return `values` with `padding` missing values prepended."""
    return np.concatenate(
        [np.full(padding, np.nan if values.dtype.kind == "f" else -1, values.dtype), values]
    )


def compute_offsets(
    lag_spec: LagFeatureSpec, series: AdjustedSeries, linear_forecasts: Array, steps: Indices | slice
) -> tuple[Array, Array]:
    """Convert the transformed `linear_forecasts` of `steps` to target units.

    Also return each one's error scale.
    """
    transform, scale = lag_spec.linear_model.variance_transform, lag_spec.residual_scale or 1.0
    offsets = series.restore_effects(transform.invert_transform(linear_forecasts), steps)
    lower = np.maximum(linear_forecasts, 0) if transform.kind is TransformKind.SQRT else linear_forecasts
    low, high = (series.restore_effects(transform.invert_transform(x), steps) for x in (lower, lower + scale))
    return offsets, np.maximum(high - low, np.finfo(float).tiny)


def build_lag_table(series: AdjustedSeries, lag_spec: LagFeatureSpec, name_suffix: str = "") -> Table:
    """Return one row per step: time, lag features, linear forecast, its error scale and target."""
    linear_model, padding = lag_spec.linear_model, lag_spec.lookback
    imputed = linear_model.impute_series(linear_model.variance_transform.transform(series.adjusted), padding)

    def make_lag_getter(values: Array) -> Callable[[int], Array]:
        return lambda lag: values[padding - lag : len(values) - lag]

    exogenous = {
        e.name: make_lag_getter(pad_with_missing(compute_exogenous_values(e, series.table[e.name]), padding))
        for e in lag_spec.exogenous_features
    }
    linear_forecasts = linear_model.forecast_one_step(imputed, padding)
    offsets, scales = compute_offsets(lag_spec, series, linear_forecasts, slice(None))
    return Table(
        (
            series.time,
            *build_lag_columns(lag_spec, series.table, make_lag_getter(imputed), exogenous, linear_forecasts),
            Column(format_offset_name(lag_spec) + name_suffix, ColumnType.NUMBER, offsets),
            Column(f"error scale of {lag_spec.target}{name_suffix}", ColumnType.NUMBER, scales),
            series.table[lag_spec.target],
        )
    )
