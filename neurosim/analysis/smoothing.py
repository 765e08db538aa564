"""A weighted combination of exponential smoothing and Theta models of a seasonally adjusted series."""

from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist
from typing import Any

import numpy as np

from neurosim.analysis.seasonality import SeasonalProfile, sum_seasonal_effects
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator

_MAX_EXPONENT = 300.0
# Nearly a weighted median, so that one member that runs away cannot move the forecast.
_TRIMMED_FRACTION = 0.45
# Before a logarithm or a power is taken, values are floored at this fraction of the series' magnitude.
_RELATIVE_FLOOR = 1e-6
# Heteroscedastic errors stop shrinking below this fraction of the series' magnitude.
MIN_RELATIVE_LEVEL = 0.03
# Factors of the variance that the estimated trend adds, and that a change of trend adds on a short series.
_TREND_VARIANCE_FACTOR, _TREND_CHANGE_FACTOR = 5.0, 8.0


class SeasonalForm(StrEnum):
    ADDITIVE = "additive"
    MULTIPLICATIVE = "multiplicative"
    # Multiplicative seasons, with the level and trend on the logarithmic scale.
    LOGARITHMIC = "logarithmic"


@dataclass(frozen=True, eq=False)
class SeasonalAdjustment:
    """Removes and restores seasons. Multiplicative profiles describe log(value + `shift`)."""

    additive_profiles: tuple[SeasonalProfile, ...]
    multiplicative_profiles: tuple[SeasonalProfile, ...]
    shift: float
    # The mean absolute value of the series. Adjusted values are in this unit, so that squares cannot
    # overflow.
    magnitude: float

    @property
    def periods(self) -> tuple[float, ...]:
        profiles = (*self.additive_profiles, *self.multiplicative_profiles)
        return tuple(sorted({round(x.period): x.period for x in profiles}.values()))

    def remove_seasons(self, form: SeasonalForm, values: Array, steps: Indices) -> Array:
        values = values / self.magnitude
        if form is SeasonalForm.ADDITIVE:
            return values - sum_seasonal_effects(self.additive_profiles, steps)
        adjusted = (values + self.shift) / np.exp(sum_seasonal_effects(self.multiplicative_profiles, steps))
        return np.log(np.maximum(adjusted, _RELATIVE_FLOOR)) if form is SeasonalForm.LOGARITHMIC else adjusted

    def restore_seasons(self, form: SeasonalForm, adjusted: Array, steps: Indices) -> Array:
        if form is SeasonalForm.ADDITIVE:
            return (adjusted + sum_seasonal_effects(self.additive_profiles, steps)) * self.magnitude
        if form is SeasonalForm.LOGARITHMIC:
            adjusted = np.exp(np.minimum(adjusted, _MAX_EXPONENT))
        factors = np.exp(sum_seasonal_effects(self.multiplicative_profiles, steps))
        return (adjusted * factors - self.shift) * self.magnitude


@dataclass(frozen=True)
class SmoothingMember:
    """An innovations state space model: ETS(A,Ad,A) with an optional constant drift."""

    form: SeasonalForm
    weight: float
    alpha: float
    beta: float
    phi: float
    gamma: float
    drift: float
    # The level before the first value, relative to that value.
    initial_level_offset: float
    initial_trend: float


@dataclass(frozen=True, eq=False)
class SmoothingModel:
    adjustment: SeasonalAdjustment
    members: tuple[SmoothingMember, ...]
    # The period of the members' seasonal state; 1 if they have none.
    state_period: int
    # The one-step error has standard deviation `noise_scale` * level ** `variance_power`, in units of
    # magnitude.
    noise_scale: float
    variance_power: float
    observation_count: int
    # For intermittent demand, the recent values, whose quantiles are the interval; otherwise None.
    demand_sample: Array | None = None

    def compute_bounds(self, forecasts: Array, deviations: Array, coverage: float) -> tuple[Array, Array]:
        """Return the prediction interval of `forecasts` with standard deviations `deviations`."""
        if self.demand_sample is not None:
            high = np.quantile(self.demand_sample, coverage, method="higher")
            return np.zeros_like(forecasts), np.maximum(forecasts, high)
        z = NormalDist().inv_cdf(0.5 + coverage / 2)
        # The Cornish-Fisher expansion of Student's t quantile.
        half_widths = (z + (z**3 + z) / (4 * max(self.observation_count - 2, 1))) * deviations
        return forecasts - half_widths, forecasts + half_widths

    def compute_variance_ratios(self, horizon: int) -> Array:
        """Return the error variance at lead times 1 to `horizon`, in units of the one-step variance."""
        lags, ratios = np.arange(1, horizon + 1), np.zeros(horizon)
        for member in self.members:
            responses = member.alpha + member.beta * np.cumsum(member.phi**lags)
            responses += member.gamma * (lags % self.state_period == 0)
            trend_variance = np.square(member.alpha * lags) / self.observation_count
            trend_variance *= _TREND_VARIANCE_FACTOR + _TREND_CHANGE_FACTOR * lags / self.observation_count
            ratios += member.weight * (np.cumsum(np.append(1, np.square(responses[:-1]))) + trend_variance)
        return ratios


def run_smoothing_filter(
    values: list[Any], is_known: list[bool], parameters: Any, level: Any, trend: Any, period: int
) -> tuple[list[Any], list[Any], list[Any]]:
    """Return the levels and trends before each step and after the last, and each step's seasonal state.

    `parameters` is (alpha, beta, phi, gamma, drift). Each of them, and each of `values`, is either a float or
    an array with one element per parameter set. The seasonal states extend `period` steps past `values`.
    """
    alpha, beta, phi, gamma, drift = parameters
    levels, trends, seasonals = [level], [trend], [0.0 * level] * period
    for step, value in enumerate(values):
        trend = phi * trend
        level, seasonal = level + trend + drift, seasonals[step]
        if is_known[step]:
            error = value - level - seasonal
            level, trend, seasonal = level + alpha * error, trend + beta * error, seasonal + gamma * error
        levels.append(level)
        trends.append(trend)
        seasonals.append(seasonal)
    return levels, trends, seasonals


@dataclass(frozen=True, eq=False)
class SmoothingStates:
    """The states of `model` along a series whose first value is at `first_step` of the training series."""

    model: SmoothingModel
    first_step: int
    # For each member: levels, trends and seasonal states, as returned by `run_smoothing_filter`.
    member_states: tuple[tuple[Array, Array, Array], ...]

    def forecast_values(self, origins: Indices, lead_times: Indices) -> tuple[Array, Array]:
        """Return the forecasts and their standard deviations. The arguments are broadcast together.

        An origin is the number of known steps, so lead time 1 is the step with that index.
        """
        model, (origins, lead_times) = self.model, np.broadcast_arrays(origins, lead_times)
        magnitude, horizon = model.adjustment.magnitude, int(lead_times.max(initial=1))
        steps, forecasts = self.first_step + origins + lead_times - 1, []
        latest_level: Array = np.zeros(steps.shape)
        for member, (levels, trends, seasonals) in zip(model.members, self.member_states, strict=True):
            damped_sums = np.cumsum(member.phi ** np.arange(1, horizon + 1))[lead_times - 1]
            changes = damped_sums * trends[origins]
            if member.form is SeasonalForm.LOGARITHMIC:
                # A recent growth rate is continued without compounding.
                changes = np.minimum(changes, np.log1p(np.abs(changes)))
            adjusted = levels[origins] + changes + lead_times * member.drift
            adjusted += seasonals[origins + (lead_times - 1) % model.state_period]
            forecasts.append(model.adjustment.restore_seasons(member.form, adjusted, steps) / magnitude)
            latest_level += member.weight * model.adjustment.restore_seasons(
                member.form, levels[origins], steps
            )
        pairs = list(zip(model.members, forecasts, strict=True))
        mean = _compute_trimmed_mean(
            np.array(forecasts), np.array([member.weight for member in model.members])
        )
        level = np.maximum(np.maximum(mean, latest_level / magnitude), MIN_RELATIVE_LEVEL)
        variance = np.square(model.noise_scale * level**model.variance_power)
        variance = variance * model.compute_variance_ratios(horizon)[lead_times - 1]
        variance += sum(member.weight * np.square(forecast - mean) for member, forecast in pairs)
        return mean * magnitude, np.sqrt(variance) * magnitude


def _compute_trimmed_mean(forecasts: Array, weights: Array) -> Array:
    """Return the weighted mean over the first axis, without `_TRIMMED_FRACTION` of the weight at each end."""
    order = np.argsort(forecasts, axis=0)
    cumulative = np.cumsum(weights[order], axis=0).clip(_TRIMMED_FRACTION, 1 - _TRIMMED_FRACTION)
    kept_weights = np.diff(cumulative, axis=0, prepend=_TRIMMED_FRACTION) / (1 - 2 * _TRIMMED_FRACTION)
    return (kept_weights * np.take_along_axis(forecasts, order, axis=0)).sum(axis=0)


def filter_series(
    model: SmoothingModel, values: Array, first_step: int = 0
) -> ProgressGenerator[SmoothingStates]:
    """Run each member of `model` over `values`, whose first element must not be NaN."""
    steps, is_known, member_states = first_step + np.arange(len(values)), (~np.isnan(values)).tolist(), []
    for member in model.members:
        yield Progress("Smoothing the series")
        adjusted = model.adjustment.remove_seasons(member.form, values, steps).tolist()
        levels, trends, seasonals = run_smoothing_filter(
            adjusted,
            is_known,
            (member.alpha, member.beta, member.phi, member.gamma, member.drift),
            adjusted[0] + member.initial_level_offset,
            member.initial_trend,
            model.state_period,
        )
        member_states.append((np.array(levels), np.array(trends), np.array(seasonals)))
    return SmoothingStates(model, first_step, tuple(member_states))
