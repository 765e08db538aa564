"""The autoregressive (AR) model that captures the trend and seasonality of a time series."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.series import find_last_known_indices

_MAX_EXPONENT = 700.0


class TransformKind(StrEnum):
    IDENTITY = "plain"
    SQRT = "square root"
    LOG = "logarithm"


@dataclass(frozen=True)
class VarianceTransform:
    """A variance-stabilizing transform: identity, square root or logarithm."""

    kind: TransformKind = TransformKind.IDENTITY
    # Replaces non-positive values before the logarithm is taken.
    floor: float = 1.0

    def transform(self, values: Array) -> Array:
        if self.kind is TransformKind.LOG:
            return np.log(np.where(values <= 0, self.floor, values))
        return np.sqrt(np.maximum(values, 0)) if self.kind is TransformKind.SQRT else values

    def invert_transform(self, transformed: Array) -> Array:
        if self.kind is TransformKind.LOG:
            return np.exp(np.clip(transformed, -_MAX_EXPONENT, _MAX_EXPONENT))
        return np.square(np.maximum(transformed, 0)) if self.kind is TransformKind.SQRT else transformed


@dataclass(frozen=True, eq=False)
class AutoregressiveModel:
    """Predicts the next transformed value as `intercept + weights @ lags`, with lag 1 first."""

    variance_transform: VarianceTransform
    weights: Array
    intercept: float
    season: int  # Seasonal period; 1 if non-seasonal.
    # True if forecasts track the current level (unit root); False if they revert to a fixed mean.
    is_integrated: bool
    # Trend per step, used to extrapolate the series backwards.
    trend_slope: float
    # Number of fitted parameters.
    parameter_count: int

    def impute_series(self, transformed: Array, padding_length: int) -> Array:
        """Prepend `padding_length` extrapolated steps and replace each NaN with its forecast."""
        is_known = ~np.isnan(transformed)
        values = pad_series_start(
            transformed[np.maximum(find_last_known_indices(is_known), 0)],
            padding_length,
            self.season,
            self.trend_slope,
        )
        lookback, reversed_weights = len(self.weights), self.weights[::-1].copy()
        for step in (np.flatnonzero(~is_known[self.season :]) + self.season + padding_length).tolist():
            values[step] = self.intercept + values[step - lookback : step] @ reversed_weights
        return values

    def forecast_one_step(self, imputed: Array, padding_length: int) -> Array:
        """Return the one-step-ahead forecast for each step of `imputed` after the padding."""
        return self.intercept + np.convolve(
            imputed[padding_length - len(self.weights) : -1], self.weights, "valid"
        )


def pad_series_start(values: Array, padding_length: int, season: int, trend_slope: float) -> Array:
    """Prepend `padding_length` steps that repeat the first season, shifted along the trend."""
    steps = np.arange(-padding_length, 0)
    source_indices = np.minimum(steps % season, len(values) - 1)
    return np.concatenate([values[source_indices] - trend_slope * (source_indices - steps), values])
