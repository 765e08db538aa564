"""Combines the smoothing forecast with the network's, and chooses their weights from backtest errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.project.results.forecasting import SeriesModel

_WEIGHTS = np.linspace(0, 1, 41)
# A smaller weight is not worth the cost of simulating the network.
_MIN_WEIGHT = 0.1
# The prior network weight rises from 0 to `_PRIOR_WEIGHT` between these two series lengths.
_PRIOR_WEIGHT, _PRIOR_LENGTHS = 0.3, (20, 50)
# Smoothing cannot describe a series that returns to its mean, so there the prior rises on to 1.
_MEAN_REVERTING_PRIOR_LENGTHS = (100, 200)
# The prior is normal, with a flat floor that lets strong evidence move the weight all the way.
_PRIOR_STD, _PRIOR_FLOOR = 0.15, 0.01
# Errors from overlapping origins are correlated, so a step counts as this fraction of an observation.
_EVIDENCE_PER_STEP = 0.5
MAX_EVIDENCE_LEAD_TIME = 18
# The network's odds halve where it differs from smoothing by this many standard deviations.
_MAX_DISAGREEMENT = 3.0
# The interval scale is shrunk towards its prior as if that rested on this many steps.
_PRIOR_SCALE_STEP_COUNT = 30
_SCALE_QUANTILE, _NORMAL_QUANTILE = 0.9, 1.645


def _is_mean_reverting(model: SeriesModel) -> bool:
    """Return whether the autoregression is stationary, and so cannot run away, and there is no season."""
    is_seasonal = bool(model.smoothing and model.smoothing.adjustment.periods)
    return model.lag_spec is not None and not (model.lag_spec.linear_model.is_integrated or is_seasonal)


def _get_prior_weight(model: SeriesModel | None) -> float:
    if model is None or model.smoothing is None:
        return 0.0
    lengths, weights = [*_PRIOR_LENGTHS], [0, _PRIOR_WEIGHT]
    if _is_mean_reverting(model):
        lengths, weights = [*lengths, *_MEAN_REVERTING_PRIOR_LENGTHS], [*weights, _PRIOR_WEIGHT, 1]
    return float(np.interp(model.smoothing.observation_count, lengths, weights))


def compute_network_weights(model: SeriesModel, network: Array, smoothed: Array, deviations: Array) -> Array:
    """Return the weight of each `network` forecast. A trend fades where it leaves the smoothed range."""
    weight = model.network_weight
    if weight in (0.0, 1.0) or _is_mean_reverting(model):
        return np.full(np.shape(smoothed), weight)
    with np.errstate(all="ignore"):
        disagreement = np.square((network - smoothed) / (_MAX_DISAGREEMENT * deviations))
        return np.nan_to_num(weight / (weight + (1 - weight) * (1 + disagreement)))


def combine_forecasts(model: SeriesModel, weights: Array, network: Array, smoothed: Array) -> Array:
    """Return the weighted mean of the two components, floored at 0 for a non-negative series."""
    combined = weights * np.where(weights > 0, network, 0) + (1 - weights) * np.where(
        weights < 1, smoothed, 0
    )
    return np.maximum(combined, 0) if model.is_non_negative else combined


@dataclass(frozen=True, eq=False)
class Evidence:
    """Out-of-sample errors of one series' components, in standard deviations of the smoothing forecast."""

    steps: Indices  # the forecast step, among the times of all series
    lead_times: Indices
    smoothing_errors: Array
    network_errors: Array  # NaN without an autoregression


def _merge_evidence(evidence: Sequence[Evidence], end: int) -> Evidence:
    """Return the entries of `evidence` whose step is before `end`."""
    arrays = [
        np.concatenate([[], *(getattr(x, name) for x in evidence)]) for name in Evidence.__dataclass_fields__
    ]
    steps, lead_times, *errors = (array[arrays[0] < end] for array in arrays)
    return Evidence(steps.astype(int), lead_times.astype(int), *errors)


def _compute_log_likelihoods(evidence: Evidence) -> Array:
    """Return the log-likelihood of each of `_WEIGHTS`, with one error variance per lead time."""
    is_valid = np.isfinite(evidence.network_errors) & np.isfinite(evidence.smoothing_errors)
    if not is_valid.any():
        return np.zeros(len(_WEIGHTS))
    lead_times, first = evidence.lead_times[is_valid], evidence.smoothing_errors[is_valid].clip(-1e9, 1e9)
    second = evidence.network_errors[is_valid].clip(-1e9, 1e9)
    counts = np.bincount(lead_times)
    first_sums, cross_sums, second_sums = (
        np.bincount(lead_times, products)[counts > 0, None]
        for products in (first**2, first * second, second**2)
    )
    squared_sums = (1 - _WEIGHTS) ** 2 * first_sums + 2 * _WEIGHTS * (1 - _WEIGHTS) * cross_sums
    squared_sums += _WEIGHTS**2 * second_sums
    # Longer lead times hold fewer independent errors.
    lead_weights = counts[counts > 0] / np.flatnonzero(counts)
    mean_logs = np.average(np.log(np.maximum(squared_sums, 1e-12)), axis=0, weights=lead_weights)
    return -_EVIDENCE_PER_STEP * len(np.unique(evidence.steps[is_valid])) / 2 * mean_logs


def _select_weight(log_likelihoods: Array, prior_weight: float) -> float:
    """Return the maximum a posteriori weight."""
    prior = np.exp(-np.square((_WEIGHTS - prior_weight) / _PRIOR_STD) / 2) + _PRIOR_FLOOR
    weight = float(_WEIGHTS[(log_likelihoods + np.log(prior)).argmax()].round(3))
    return weight if weight >= _MIN_WEIGHT else 0.0


def _estimate_scale(errors: Array, step_count: float, prior_scale: float) -> float:
    """Return the factor that gives intervals their coverage on `errors`, shrunk towards `prior_scale`."""
    if not len(errors := np.abs(errors[np.isfinite(errors)])):
        return prior_scale
    scale = np.clip(np.quantile(errors, _SCALE_QUANTILE) / _NORMAL_QUANTILE, 0.3, 5)
    fraction = step_count / (step_count + _PRIOR_SCALE_STEP_COUNT)
    return float(fraction * scale + (1 - fraction) * prior_scale)


def calibrate_models(
    models: Sequence[SeriesModel | None], evidence: Sequence[Sequence[Evidence]], end: int
) -> tuple[SeriesModel | None, ...]:
    """Set the network weight and interval scale of each of `models` from its `evidence` before step `end`.

    With several series, the evidence of all of them sets the prior of each.
    """
    merged = [_merge_evidence(entries, end) for entries in evidence]
    log_likelihoods, step_counts = (
        list(map(_compute_log_likelihoods, merged)),
        [len(np.unique(x.steps)) for x in merged],
    )
    prior_weights, prior_scale = np.array(list(map(_get_prior_weight, models))), 1.0
    if len(models) > 1:
        # The series of one table are correlated, so their evidence grows with the root of their number.
        discount = len(models) ** -0.5
        prior_weights[:] = _select_weight(
            discount * np.sum(log_likelihoods, axis=0), float(prior_weights.mean())
        )
        all_errors = np.concatenate([x.smoothing_errors for x in merged])
        prior_scale = _estimate_scale(all_errors, discount * sum(step_counts), 1.0)
    calibrated: list[SeriesModel | None] = []
    for index, model in enumerate(models):
        if model is not None:
            assert model.smoothing is not None
            # An autoregression predicts the median of intermittent demand, which is 0, rather than its mean.
            prior_weight = prior_weights[index] * (model.smoothing.demand_sample is None)
            weight = _select_weight(log_likelihoods[index], prior_weight) if model.lag_spec else 0.0
            scale = _estimate_scale(merged[index].smoothing_errors, step_counts[index], prior_scale)
            model = replace(model, network_weight=weight, interval_scale=scale)
        calibrated.append(model)
    return tuple(calibrated)
