"""Rolling-origin evaluation of one series with the models of one training window."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis.smoothing import SmoothingStates, filter_series
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import ProgressGenerator
from neurosim.data.series import fill_forward
from neurosim.data.table import Table
from neurosim.forecasting.combination import (
    MAX_EVIDENCE_LEAD_TIME,
    Evidence,
    combine_forecasts,
    compute_network_weights,
)
from neurosim.forecasting.known_inputs import AdjustedSeries
from neurosim.forecasting.linear_baseline import predict_linear_baseline
from neurosim.forecasting.simulation import ForecastSimulator, compute_residual_rms
from neurosim.project.model import Model
from neurosim.project.results.forecasting import Backtest, SeriesModel

_PATH_COUNT, _POOLED_PATH_COUNT = 8, 4
_RESIDUAL_SAMPLE_SIZE = 500
# The network's interval is calibrated on these lead times, or on two seasons of up to this length.
_CALIBRATION_HORIZON = 24


@dataclass(frozen=True, eq=False)
class SeriesBacktest:
    """The results of one series in one fold. `test_rows` and the one-step arrays have equal lengths."""

    test_rows: Indices
    predictions: Array
    last_value_predictions: Array
    linear_predictions: Array
    backtest: Backtest
    evidence: Evidence
    # As `SeriesModel.backtest_errors`.
    network_errors: Array | None


@dataclass(frozen=True, eq=False)
class SeriesEvaluator:
    """Forecasts steps of `series` from earlier steps only. `model` and `network` saw none after `start`."""

    series: AdjustedSeries
    model: SeriesModel
    network: Model
    lag_table: Table
    # For each step of `series`: its row in `lag_table`, and its index among the times of all series.
    table_rows: Indices
    global_steps: Indices
    start: int

    def smooth_series(self) -> ProgressGenerator[SmoothingStates]:
        assert self.model.smoothing is not None
        return filter_series(self.model.smoothing, self.series.adjusted)

    def predict_one_step(self, states: SmoothingStates, steps: Indices) -> ProgressGenerator[Array]:
        """Return the combined forecast of each of `steps`, made from the step before it."""
        smoothed, deviations = states.forecast_values(steps, np.array(1))
        network = self.series.remove_effects((yield from self._predict_network(steps)), steps)
        weights = compute_network_weights(self.model, network, smoothed, deviations)
        network, smoothed = (self.series.restore_effects(x, steps) for x in (network, smoothed))
        return combine_forecasts(self.model, weights, network, smoothed)

    def run_backtest(
        self, fold: int, series_index: int, end: int, horizon: int, origin_count: int, season: int
    ) -> ProgressGenerator[SeriesBacktest | None]:
        """Forecast `horizon` steps from up to `origin_count` origins before `end`.

        `season` is that of the seasonal naive baseline. Return None if no step is observed.
        """
        series, model, actual = self.series, self.model, self.series.actual
        test_steps = self.start + np.flatnonzero(~np.isnan(actual[self.start : end]))
        if not len(test_steps):
            return None
        states, horizon = (yield from self.smooth_series()), min(horizon, len(actual) - self.start)
        origins = np.unique(np.linspace(self.start, test_steps[-1], origin_count).round().astype(int))
        lead_times = np.arange(1, horizon + 1)
        unclipped_steps = origins[:, None] + lead_times - 1
        steps = np.minimum(unclipped_steps, len(actual) - 1)
        targets = np.where(unclipped_steps < len(actual), series.adjusted[steps], np.nan)
        smoothed, deviations = states.forecast_values(origins[:, None], lead_times)
        network, network_deviations, network_errors = yield from self._simulate_network(
            origins, targets, test_steps
        )
        weights = compute_network_weights(model, network, smoothed, deviations)
        predictions = combine_forecasts(
            model, weights, *(series.restore_effects(x, steps) for x in (network, smoothed))
        )
        spread = combine_forecasts(model, weights, network_deviations, model.interval_scale * deviations)
        spread = series.restore_effects(spread, steps) - series.restore_effects(0 * spread, steps)
        is_scored, (last_values, seasonal_values, means) = (
            ~np.isnan(targets),
            self._predict_baselines(origins, lead_times, season),
        )
        arrays = (self.table_rows[steps], fold, series_index, lead_times, predictions, spread)
        backtest = Backtest(
            *(
                np.broadcast_to(x, steps.shape)[is_scored]
                for x in (*arrays, last_values, seasonal_values, means)
            )
        )
        with np.errstate(all="ignore"):
            errors = [(targets - forecasts) / deviations for forecasts in (smoothed, network)]
        is_evidence = is_scored & (lead_times <= MAX_EVIDENCE_LEAD_TIME)
        evidence = Evidence(
            *(
                np.broadcast_to(x, steps.shape)[is_evidence]
                for x in (self.global_steps[steps], lead_times, *errors)
            )
        )
        last_values = fill_forward(series.table[series.target]).values[test_steps - 1]
        return SeriesBacktest(
            self.table_rows[test_steps],
            (yield from self.predict_one_step(states, test_steps)),
            last_values,
            predict_linear_baseline(series.table, model.lag_spec, test_steps)
            if model.lag_spec
            else last_values,
            backtest,
            evidence,
            network_errors,
        )

    def _predict_network(self, steps: Indices) -> ProgressGenerator[Array]:
        return (yield from self.network.predict_in_chunks(self.lag_table, self.table_rows[steps]))[:, 0]

    def _measure_residual_rms(self, steps: Indices) -> ProgressGenerator[float]:
        """Return the RMS of the network's one-step errors at `steps`, on the variance-stabilized scale."""
        assert self.model.lag_spec is not None
        transform, steps = (
            self.model.lag_spec.linear_model.variance_transform.transform,
            steps[-_RESIDUAL_SAMPLE_SIZE:],
        )
        actual = transform(self.series.adjusted[steps])
        predictions = transform(self.series.remove_effects((yield from self._predict_network(steps)), steps))
        return compute_residual_rms(actual - predictions, actual)

    def _simulate_network(
        self, origins: Indices, targets: Array, test_steps: Indices
    ) -> ProgressGenerator[tuple[Array, Array, Array | None]]:
        """Return the network's adjusted forecasts of `targets`, their deviations and its backtest errors."""
        if (lag_spec := self.model.lag_spec) is None:
            return np.full(targets.shape, np.nan), np.full(targets.shape, np.nan), None
        transform, is_observed = (
            lag_spec.linear_model.variance_transform,
            ~np.isnan(self.series.actual[: self.start]),
        )
        training_steps = lag_spec.required_history + np.flatnonzero(is_observed[lag_spec.required_history :])
        training_rms = yield from self._measure_residual_rms(training_steps)
        simulator = ForecastSimulator(self.series, lag_spec, self.network, len(self.series.actual))
        path_count = _PATH_COUNT if lag_spec.residual_scale is None else _POOLED_PATH_COUNT
        simulation = yield from simulator.simulate_paths(
            origins, targets.shape[1], training_rms, len(training_steps), path_count
        )
        std = np.sqrt(np.square(simulation.std / training_rms).mean(axis=0)) * training_rms
        forecasts, low, high = (
            transform.invert_transform(simulation.mean + sign * std) for sign in (0, -1, 1)
        )
        season = min(lag_spec.linear_model.season, _CALIBRATION_HORIZON)
        horizon = min(max(_CALIBRATION_HORIZON, 2 * season), len(test_steps) // 2)
        # A forecast's simulation starts from the test RMS, so the errors are scaled to that.
        std = std * (yield from self._measure_residual_rms(test_steps)) / training_rms
        errors = np.abs(transform.transform(targets) - simulation.mean) / std
        return forecasts, high / 2 - low / 2, errors[:, :horizon] if horizon >= 2 else None

    def _predict_baselines(
        self, origins: Indices, lead_times: Indices, season: int
    ) -> tuple[Array, Array, Array]:
        """Return the last value, seasonal naive and expanding mean forecasts from `origins`."""
        actual, last_steps = self.series.actual, origins[:, None] - 1
        filled = fill_forward(self.series.table[self.series.target]).values
        seasonal_steps = np.maximum(last_steps + 1 - season + (lead_times - 1) % season, 0)
        means = np.nancumsum(actual) / np.cumsum(~np.isnan(actual))
        return filled[last_steps], filled[seasonal_steps], means[last_steps]
