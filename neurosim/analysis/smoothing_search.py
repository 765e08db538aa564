"""Fits a `SmoothingModel` by likelihood over a parameter grid. Pass training steps only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from neurosim.analysis.seasonality import fit_seasonal_profiles, interpolate_missing
from neurosim.analysis.smoothing import (
    MIN_RELATIVE_LEVEL,
    SeasonalAdjustment,
    SeasonalForm,
    SmoothingMember,
    SmoothingModel,
    filter_series,
    run_smoothing_filter,
)
from neurosim.core.arrays import Array
from neurosim.core.progress import Progress, ProgressGenerator

# Seasonal profiles use the most recent steps or cycles, whichever is more; smoothing parameters the steps.
_MAX_STEP_COUNT, _MAX_CYCLE_COUNT = 1000, 8
_ALPHAS, _GAMMAS = (0.01, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0), (0.0, 0.15)
# Deviance added to parameter sets that update the seasonal state.
_GAMMA_PENALTY = 3.0
# Akaike weights are tempered, because one-step likelihood is weak evidence about longer horizons.
_WEIGHT_TEMPERATURE = 4.0
_MIN_MEMBER_WEIGHT = 0.02
# With fewer values, only the level is estimated.
_MIN_VALUES_FOR_TREND = 5
_MIN_INTERMITTENT_ZERO_FRACTION, _DEMAND_SAMPLE_SIZE = 0.3, 400
# Deviance added to the variance powers 0, 1/2 and 1. Errors of positive quantities usually grow with the
# level.
_VARIANCE_POWER_PENALTIES = {0.0: 4.0, 0.5: 1.0, 1.0: 0.0}
# A short series has not shown its breaks yet, so its noise is raised by this over its length.
_SHORT_SERIES_INFLATION = 2.5


@dataclass(frozen=True)
class _TrendModel:
    """A member's parameter grid. `drift_fraction` multiplies the least-squares slope."""

    penalty: float
    drift_fraction: float = 0.0
    beta_fractions: tuple[float, ...] = (0.0,)
    phis: tuple[float, ...] = (0.0,)
    alphas: tuple[float, ...] = _ALPHAS


_LEVEL, _THETA, _DRIFT = _TrendModel(0.0), _TrendModel(1.0, 0.5), _TrendModel(2.0, 1.0)
_DAMPED = _TrendModel(4.0, 0.0, (0.02, 0.1, 0.25, 0.5), (0.8, 0.9, 0.97))
# Undamped exponential growth needs strong evidence.
_GROWTH = _TrendModel(14.0, 1.0)
_INTERMITTENT = _TrendModel(0.0, alphas=(0.01, 0.03, 0.06, 0.1, 0.2))


def is_intermittent(values: Array) -> bool:
    """Return whether `values` are non-negative with many scattered zeros."""
    observed = values[~np.isnan(values)][-_DEMAND_SAMPLE_SIZE:]
    is_zero = observed == 0
    if observed.min() < 0 or not _MIN_INTERMITTENT_ZERO_FRACTION <= is_zero.mean() < 1:
        return False
    # Independent zeros switch state at a rate of 2p(1 - p). Long runs of zeros switch far less often.
    return bool((is_zero[1:] != is_zero[:-1]).mean() > 1.2 * is_zero.var())


def fit_smoothing_model(values: Array, periods: Sequence[float]) -> ProgressGenerator[SmoothingModel]:
    """Fit the combination to `values`, whose first element must not be NaN.

    `periods` are candidate seasons.
    """
    yield Progress("Looking for trend and season")
    known_indices = np.flatnonzero(~np.isnan(values))
    has_demand_gaps = is_intermittent(values)
    is_multiplicative = values[known_indices].min() >= 0 < values[known_indices].max() and not has_demand_gaps
    adjustment = _fit_adjustment(values, periods, is_multiplicative)
    first_step = int(known_indices[-_MAX_STEP_COUNT:][0])
    values = values[first_step : known_indices[-1] + 1]
    observed = values[~np.isnan(values)]
    state_period = next(
        (int(period) for period in adjustment.periods if not period % 1 and period <= _MAX_STEP_COUNT / 3), 1
    )
    trend_models = [_LEVEL, _THETA, _DRIFT, _DAMPED] if len(observed) >= _MIN_VALUES_FOR_TREND else [_LEVEL]
    forms = [SeasonalForm.MULTIPLICATIVE] * bool(is_multiplicative and adjustment.periods)
    candidates = list(
        product([SeasonalForm.ADDITIVE, *forms], [_INTERMITTENT] if has_demand_gaps else trend_models)
    )
    if is_multiplicative and not adjustment.shift and _THETA in trend_models:
        candidates += [
            (SeasonalForm.LOGARITHMIC, _THETA),
            (SeasonalForm.LOGARITHMIC, _DAMPED),
            (SeasonalForm.LOGARITHMIC, _GROWTH),
        ]
    members = _fit_members(values, first_step, adjustment, state_period, candidates, is_multiplicative)
    demand_sample = observed[-_DEMAND_SAMPLE_SIZE:] if has_demand_gaps else None
    model = SmoothingModel(adjustment, members, state_period, 0.0, 0.0, len(observed), demand_sample)
    states = yield from filter_series(model, values, first_step)
    fitted, _ = states.forecast_values(np.arange(len(values)), np.array(1))
    return _fit_noise(model, values, fitted, is_multiplicative)


def _fit_adjustment(values: Array, periods: Sequence[float], is_multiplicative: bool) -> SeasonalAdjustment:
    step_count = int(max(_MAX_STEP_COUNT, _MAX_CYCLE_COUNT * max(periods, default=0)))
    steps = np.arange(np.flatnonzero(~np.isnan(values))[-step_count:][0], len(values))
    magnitude = float(np.nanmean(np.abs(values[steps]))) or 1.0
    scaled = values[steps] / magnitude
    shift = 0.0 if np.nanmin(values) > 0 else 0.1
    return SeasonalAdjustment(
        tuple(fit_seasonal_profiles(scaled, steps, periods)),
        tuple(fit_seasonal_profiles(np.log(scaled + shift), steps, periods)) if is_multiplicative else (),
        shift,
        magnitude,
    )


@cache
def _build_grid(trend_model: _TrendModel, has_season: bool) -> Array:
    """Return (alpha, beta, phi, gamma, drift fraction) with shape (5, parameter sets)."""
    alpha, beta_fraction, phi, gamma = np.array(
        list(
            product(
                trend_model.alphas, trend_model.beta_fractions, trend_model.phis, _GAMMAS[: 1 + has_season]
            )
        )
    ).T
    drift_fraction = np.full_like(alpha, trend_model.drift_fraction)
    return np.array([alpha, beta_fraction * alpha, phi, gamma * (1 - alpha / 2), drift_fraction])


def _fit_members(
    values: Array,
    first_step: int,
    adjustment: SeasonalAdjustment,
    state_period: int,
    candidates: Sequence[tuple[SeasonalForm, _TrendModel]],
    is_multiplicative: bool,
) -> tuple[SmoothingMember, ...]:
    """Fit all `candidates` in one vectorized pass. Each member takes its posterior mean parameters."""
    steps, is_known = first_step + np.arange(len(values)), ~np.isnan(values)
    adjusted = np.column_stack([adjustment.remove_seasons(form, values, steps) for form, _ in candidates])
    centered_steps = steps[is_known] - steps[is_known].mean()
    slopes = centered_steps @ adjusted[is_known] / (centered_steps @ centered_steps or 1.0)
    grids = [_build_grid(trend_model, state_period > 1) for _, trend_model in candidates]
    owners = np.repeat(np.arange(len(grids)), [grid.shape[1] for grid in grids])
    parameters = np.hstack(grids)
    parameters[4] *= slopes[owners]
    error_weights = np.column_stack(
        [_compute_error_weights(values, steps, adjustment, form, is_multiplicative) for form, _ in candidates]
    )
    errors = _compute_one_step_errors(adjusted[:, owners], parameters, slopes[owners], state_period)
    squared_errors = np.square(errors * error_weights[:, owners])[is_known].mean(axis=0)
    deviances = is_known.sum() * np.log(squared_errors + 1e-24) + _GAMMA_PENALTY * (parameters[3] > 0)
    parameters = np.column_stack(
        [
            parameters[:, owners == i] @ _compute_akaike_weights(deviances[owners == i])
            for i in range(len(grids))
        ]
    )
    criteria = np.array(
        [deviances[owners == i].min() + model.penalty for i, (_, model) in enumerate(candidates)]
    )
    weights = _compute_akaike_weights(criteria / _WEIGHT_TEMPERATURE)
    weights[weights < _MIN_MEMBER_WEIGHT] = 0
    levels, trends = _backcast_initial_states(adjusted, parameters, slopes)
    columns = np.vstack([weights / weights.sum(), parameters, levels - adjusted[0], trends]).T.tolist()
    return tuple(
        SmoothingMember(form, *column)
        for (form, _), column in zip(candidates, columns, strict=True)
        if column[0]
    )


def _compute_error_weights(
    values: Array, steps: Array, adjustment: SeasonalAdjustment, form: SeasonalForm, is_multiplicative: bool
) -> Array:
    """Return the factors that convert errors of `form` to one scale, the square root of the local level."""
    if not is_multiplicative:
        return np.ones(len(values))
    adjusted = interpolate_missing(adjustment.remove_seasons(SeasonalForm.MULTIPLICATIVE, values, steps))
    levels = np.convolve(np.pad(adjusted, 2, "edge"), np.full(5, 0.2), "valid")
    factors = adjustment.restore_seasons(SeasonalForm.MULTIPLICATIVE, np.ones(len(values)), steps)
    factors = factors / adjustment.magnitude + adjustment.shift
    derivatives = {SeasonalForm.MULTIPLICATIVE: factors, SeasonalForm.LOGARITHMIC: factors * levels}
    return derivatives.get(form, 1.0) / np.sqrt(np.maximum(factors * levels, MIN_RELATIVE_LEVEL))


def _backcast_initial_states(adjusted: Array, parameters: Array, slopes: Array) -> tuple[Array, Array]:
    """Return the level and trend before the first step, by filtering `adjusted` in reverse."""
    alpha, beta, phi, _, drift = parameters
    earlier = adjusted[-2::-1]
    levels, trends, _ = run_smoothing_filter(
        list(earlier),
        (~np.isnan(earlier[:, 0])).tolist(),
        (alpha, beta, phi, 0.0, -drift),
        adjusted[-1],
        -slopes,
        1,
    )
    return levels[-1] + phi * trends[-1] - drift, -trends[-1]


def _compute_one_step_errors(adjusted: Array, parameters: Array, slopes: Array, state_period: int) -> Array:
    level, trend = _backcast_initial_states(adjusted, parameters, slopes)
    is_known, (_, _, phi, _, drift) = (~np.isnan(adjusted[:, 0])).tolist(), parameters
    levels, trends, seasonals = (
        np.array(states[: len(adjusted)])
        for states in run_smoothing_filter(list(adjusted), is_known, parameters, level, trend, state_period)
    )
    return adjusted - levels - phi * trends - drift - seasonals


def _compute_akaike_weights(criteria: Array) -> Array:
    weights = np.exp((criteria.min() - criteria) / 2)
    return weights / weights.sum()


def _fit_noise(
    model: SmoothingModel, values: Array, fitted: Array, is_multiplicative: bool
) -> SmoothingModel:
    """Return `model` with the variance power and noise scale of its one-step errors."""
    is_known, magnitude = ~np.isnan(values), model.adjustment.magnitude
    errors = (values - fitted)[is_known] / magnitude
    levels, count = np.maximum(fitted[is_known] / magnitude, MIN_RELATIVE_LEVEL), len(errors)

    def compute_deviance(power: float) -> float:
        variance = np.square(errors / levels**power).mean() + 1e-24
        return count * np.log(variance) + 2 * power * np.log(levels).sum() + _VARIANCE_POWER_PENALTIES[power]

    power = min(_VARIANCE_POWER_PENALTIES, key=compute_deviance) if is_multiplicative else 0.0
    variance = np.average(np.square(errors / levels**power), weights=np.arange(1, count + 1))
    # In-sample errors are optimistic, by the final prediction error factor of the fitted parameters.
    parameter_count = min(3 + min(sum(model.adjustment.periods), 24) / 2, count / 2)
    variance *= (count + parameter_count) / (count - parameter_count)
    variance *= (1 + _SHORT_SERIES_INFLATION / count) ** 2
    # A single value says nothing about the noise, so it is assumed to be as large as that value.
    noise_scale = float(np.sqrt(variance)) if count > 1 else 1.0
    return replace(model, noise_scale=noise_scale, variance_power=power)
