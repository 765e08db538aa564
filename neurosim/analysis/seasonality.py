"""Classical seasonal decomposition with several periods and Wiener shrinkage of each harmonic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices

# The number of cycles that a period needs before its profile is estimated.
MIN_CYCLE_COUNT = 1.9
# Weights decay by this factor per cycle, or per `_MIN_DECAY_STEPS` steps if the cycle is shorter.
_CYCLE_DECAY, _MIN_DECAY_STEPS = 0.8, 12
# A profile is kept if its power exceeds that of noise by this many standard errors.
_Z_THRESHOLD = 1.5


@dataclass(frozen=True, eq=False)
class SeasonalProfile:
    """One cycle of additive seasonal effects. `period` may be fractional, such as 52.18 weeks."""

    period: float
    effects: Array  # (round(period),), starting at step 0

    def get_effects(self, steps: Indices) -> Array:
        phases = np.arange(len(self.effects)) * (self.period / len(self.effects))
        return np.interp(steps, phases, self.effects, period=self.period)


def _get_phases(steps: Indices, period: float) -> Indices:
    phase_count = round(period)
    return np.round(steps * (phase_count / period)).astype(int) % phase_count


def sum_seasonal_effects(profiles: Sequence[SeasonalProfile], steps: Indices) -> Array:
    return sum((profile.get_effects(steps) for profile in profiles), np.zeros(steps.shape))


def fit_seasonal_profiles(values: Array, steps: Indices, periods: Sequence[float]) -> list[SeasonalProfile]:
    """Return a profile for each of `periods` that is significant in `values`, which may contain NaN.

    `steps` holds the consecutive step indices of `values`. Shorter periods are removed first.
    """
    profiles = []
    for period in sorted(periods):
        if len(values) < MIN_CYCLE_COUNT * period:
            continue
        detrended = values - _estimate_trend(values, round(period))
        # A table may count whole periods, such as 52 weeks in every year.
        candidates = (
            _fit_profile(detrended, steps, length) for length in dict.fromkeys([period, float(round(period))])
        )
        residuals = {x: np.nanvar(detrended - x.get_effects(steps)) for x in candidates if x}
        if residuals:
            profiles.append(min(residuals, key=residuals.__getitem__))
            values = values - profiles[-1].get_effects(steps)
    return profiles


def interpolate_missing(values: Array) -> Array:
    indices, is_known = np.arange(len(values)), ~np.isnan(values)
    return np.interp(indices, indices[is_known], values[is_known])


def _estimate_trend(values: Array, window: int) -> Array:
    """Return the centered moving average of `values`, extrapolated linearly to both ends."""
    kernel = np.convolve(np.ones(window), np.ones(2 - window % 2))
    trend = np.convolve(interpolate_missing(values), kernel / kernel.sum(), "valid")
    span, offsets = min(window, len(trend) - 1), np.arange(1, len(kernel) // 2 + 1)
    first_slope, last_slope = (trend[span] - trend[0]) / span, (trend[-1] - trend[-1 - span]) / span
    return np.concatenate([trend[0] - first_slope * offsets[::-1], trend, trend[-1] + last_slope * offsets])


def _fit_profile(detrended: Array, steps: Indices, period: float) -> SeasonalProfile | None:
    phase_count, phases = round(period), _get_phases(steps, period)
    is_known, detrended = ~np.isnan(detrended), np.nan_to_num(detrended)
    decay = _CYCLE_DECAY ** (1 / max(period, _MIN_DECAY_STEPS))
    weights = is_known * (decay ** (steps[-1] - steps) + 1e-3)
    totals = np.maximum(np.bincount(phases, weights, phase_count), 1e-300)
    means = np.bincount(phases, weights * detrended, phase_count) / totals
    residuals = is_known * (detrended - means[phases])
    # The variance of a weighted mean, as a fraction of the variance of one value.
    variance_ratio = min(float(np.mean(np.bincount(phases, weights**2, phase_count) / totals / totals)), 0.6)
    spectrum = np.fft.rfft(means - means.mean())
    noise_power = _estimate_noise_power(residuals * np.sqrt(weights / weights.mean()), phase_count)
    noise_power *= variance_ratio / (1 - variance_ratio)
    ratios = np.square(np.abs(spectrum[1:])) / np.maximum(
        noise_power, 1e-20 * np.abs(spectrum).max() ** 2 + 1e-300
    )
    # Noise gives ratios with mean 1. A smooth cycle shows in the first harmonics, a spike in all of them.
    counts = np.arange(1, len(ratios) + 1)
    if ((np.cumsum(ratios) - counts) / np.sqrt(counts)).max() < _Z_THRESHOLD + np.log(len(ratios)) / 2:
        return None
    spectrum[1:] *= 1 - 1 / np.maximum(_smooth_spectrum(ratios), 1)
    return SeasonalProfile(period, np.fft.irfft(spectrum, phase_count))


def _estimate_noise_power(residuals: Array, phase_count: int) -> Array:
    """Return the expected squared Fourier coefficient of one cycle of `residuals`, for harmonics from 1."""
    cycle_count = -(-len(residuals) // phase_count)
    periodogram = np.square(np.abs(np.fft.rfft(residuals, cycle_count * phase_count)))
    harmonics = (
        np.round(np.arange(len(periodogram)) / cycle_count + 1e-9).astype(int).clip(max=phase_count // 2)
    )
    power = (np.bincount(harmonics, periodogram) / np.bincount(harmonics))[1:] * phase_count / len(residuals)
    return _smooth_spectrum(power)


def _smooth_spectrum(power: Array) -> Array:
    """Average each harmonic with its neighbors, over a band that widens with the frequency."""
    indices, totals = np.arange(len(power)), np.append(0, np.cumsum(power))
    half_widths = (indices + 2) // 3
    starts, ends = np.maximum(indices - half_widths, 0), np.minimum(indices + half_widths + 1, len(power))
    return (totals[ends] - totals[starts]) / (ends - starts)
