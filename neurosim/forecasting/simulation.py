"""Recursive Monte Carlo forecasting: each simulated value becomes the next step's lag-1 input."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.core.threads import limit_blas_threads
from neurosim.data.series import find_last_known_indices
from neurosim.data.table import Column, ColumnType, Table
from neurosim.forecasting.known_inputs import AdjustedSeries
from neurosim.forecasting.lag_features import (
    build_lag_columns,
    compute_exogenous_values,
    compute_offsets,
    pad_with_missing,
)
from neurosim.project.model import Model
from neurosim.project.results.forecasting import ExogenousFeature, LagFeatureSpec

DEFAULT_PATH_COUNT = 256


@dataclass(frozen=True, eq=False)
class SimulationSummary:
    """Statistics of simulated paths on the variance-stabilized scale, each (origins, horizon)."""

    mean: Array
    # The standard deviation over the paths, made non-decreasing in the lead time.
    std: Array


class ForecastSimulator:
    """Simulates future paths from forecast origins, using only the steps before each origin."""

    def __init__(self, series: AdjustedSeries, lag_spec: LagFeatureSpec, network: Model, end: int) -> None:
        """`end` is the last origin. `series` may continue past it with values of the inputs."""
        self.series, self.lag_spec, self.network = series, lag_spec, network
        linear_model = lag_spec.linear_model
        transformed_target = linear_model.variance_transform.transform(series.adjusted[:end])
        self.imputed_target = linear_model.impute_series(transformed_target, lag_spec.lookback)
        self.exogenous_values = {
            e: pad_with_missing(compute_exogenous_values(e, series.table[e.name]), lag_spec.lookback)
            for e in lag_spec.exogenous_features
        }
        self.known_future_counts = {
            e: max(0, int(find_last_known_indices(~series.table[e.name].missing)[-1]) + 1 - end)
            for e in lag_spec.exogenous_features
        }

    def simulate_paths(
        self, origins: Indices, horizon: int, residual_rms: float, training_row_count: int, path_count: int
    ) -> ProgressGenerator[SimulationSummary]:
        """Simulate `path_count` paths of `horizon` steps from each of `origins`.

        `residual_rms` is the one-step noise scale, and `training_row_count` the model's sample size.
        """
        path_origins, rng = np.repeat(origins, path_count), np.random.default_rng(0)
        window = self.imputed_target[path_origins[:, None] + np.arange(self.lag_spec.lookback)]
        mean, std = np.empty((2, len(origins), horizon))
        # The estimation error of the fitted trend is drawn once per path and added at every step.
        drift_error = (
            _sample_antithetic_noise(rng, len(origins), path_count) * residual_rms / training_row_count**0.5
        )
        for step in range(horizon):
            yield Progress("Forecasting", step / horizon)
            with limit_blas_threads():
                expected = self._predict_next_step(window, path_origins, step)
            by_origin = expected.reshape(len(origins), path_count)
            mean[:, step] = by_origin.mean(axis=1)
            std[:, step] = np.sqrt(1 + (by_origin / residual_rms).var(axis=1)) * residual_rms
            latest = (
                expected
                + drift_error
                + _sample_antithetic_noise(rng, len(origins), path_count) * residual_rms
            )
            window = np.column_stack([window[:, 1:], latest])
        return SimulationSummary(mean, np.maximum.accumulate(std, axis=1))

    def _predict_next_step(self, window: Array, path_origins: Indices, step: int) -> Array:
        lag_spec, linear_model, target = self.lag_spec, self.lag_spec.linear_model, self.network.target
        exogenous_getters = {
            feature.name: partial(self._get_exogenous_lag, feature, path_origins, step)
            for feature in lag_spec.exogenous_features
        }
        steps = np.minimum(path_origins + step, self.series.table.row_count - 1)
        linear = linear_model.intercept + window[:, -len(linear_model.weights) :] @ linear_model.weights[::-1]
        columns = build_lag_columns(
            lag_spec, self.series.table, lambda lag: window[:, -lag], exogenous_getters, linear
        )
        names, offsets = (
            (target.offset_column, target.scale_column),
            compute_offsets(lag_spec, self.series, linear, steps),
        )
        columns += [
            Column(name, ColumnType.NUMBER, x) for name, x in zip(names, offsets, strict=True) if name
        ]
        predictions = self.network.predict(Table(tuple(columns)))[:, 0]
        return linear_model.variance_transform.transform(self.series.remove_effects(predictions, steps))

    def _get_exogenous_lag(
        self, feature: ExogenousFeature, path_origins: Indices, step: int, lag: int
    ) -> Array:
        values, known_future_count = self.exogenous_values[feature], self.known_future_counts[feature]
        if feature.is_known:
            return values[np.minimum(path_origins + self.lag_spec.lookback + step - lag, len(values) - 1)]
        extrapolated_step_count = step - lag + 1 - known_future_count
        latest = values[
            path_origins + self.lag_spec.lookback - 1 + known_future_count + min(extrapolated_step_count, 0)
        ]
        if extrapolated_step_count <= 0:
            return latest
        if values.dtype.kind != "f":
            return np.full_like(latest, -1)
        return feature.mean + feature.persistence**extrapolated_step_count * (latest - feature.mean)


def compute_residual_rms(residuals: Array, transformed_target: Array) -> float:
    """Return the RMS of `residuals`, floored at the rounding error of `transformed_target`."""
    unit = float(np.nanmax(np.abs(transformed_target))) or 1.0
    return unit * max(float(np.sqrt(np.square(residuals / unit).mean())), 1e-14)


def _sample_antithetic_noise(rng: np.random.Generator, origin_count: int, path_count: int) -> Array:
    """Return unit-variance noise in antithetic pairs, which leaves a linear forecast's mean unchanged."""
    half = rng.standard_normal((origin_count, path_count // 2))
    half /= np.sqrt(np.square(half).mean(axis=1, keepdims=True))
    return np.hstack([half, -half]).ravel()
