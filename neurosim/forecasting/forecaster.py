"""Forecasts and prediction intervals of one series of a trained run."""

from dataclasses import replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from neurosim.analysis.smoothing import SmoothingStates, filter_series
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator
from neurosim.data.series import ResampledSeries
from neurosim.data.table import Table
from neurosim.forecasting.combination import combine_forecasts, compute_network_weights
from neurosim.forecasting.known_inputs import AdjustedSeries, adjust_series
from neurosim.forecasting.lag_features import build_lag_table, format_offset_name
from neurosim.forecasting.series_preparation import PreparedSeries, append_missing, prepare_series
from neurosim.forecasting.simulation import (
    DEFAULT_PATH_COUNT,
    ForecastSimulator,
    SimulationSummary,
    compute_residual_rms,
)
from neurosim.inference.conformal import compute_conformal_quantile
from neurosim.project.results.forecasting import LagFeatureSpec, SeriesFit
from neurosim.project.run import Run

# With fewer held-out residuals, the linear model's training residuals are added to the calibration set.
_MIN_CALIBRATION_RESIDUALS = 30
_POOLED_PATH_COUNT = 32
# In a combination, the network's interval counts up to this multiple of the smoothing interval.
_MAX_WIDTH_RATIO = 3.0


def get_series_fit(run: Run) -> SeriesFit:
    if run.series is None:
        raise UserError(
            f"{run.name} is not a forecast. Turn forecasting on (--forecast, or --lags N) and train again."
        )
    return run.series


def prepare_training_series(run: Run) -> PreparedSeries:
    return prepare_series(run.requested_experiment, get_series_fit(run).layout)


def extend_series(series: ResampledSeries, times: Array) -> ResampledSeries:
    """Return `series` followed by one step without values for each of `times`."""
    return replace(
        series,
        time=replace(series.time, values=np.append(series.time.values, times)),
        table=Table(tuple(append_missing(column, len(times)) for column in series.table.columns)),
    )


class NetworkIntervals:
    """Conformal intervals of the network's forecasts of one series, on the variance-stabilized scale."""

    def __init__(
        self,
        run: Run,
        lag_spec: LagFeatureSpec,
        series: AdjustedSeries,
        table_rows: Indices,
        errors: Array | None,
    ) -> None:
        """`table_rows` maps the steps of `series` to the run's lag table.

        `errors` are its backtest errors.
        """
        self.run, self.lag_spec, self.series, self.table_rows = run, lag_spec, series, table_rows
        self.transform = lag_spec.linear_model.variance_transform
        self.coverage = run.effective_experiment.settings.coverage
        self.transformed_target = self.transform.transform(series.adjusted)
        is_observed = ~np.isnan(series.actual[lag_spec.required_history :])
        self.training_steps = lag_spec.required_history + np.flatnonzero(is_observed)
        # The backtest errors at lead times of 2 or more, divided by the simulated standard deviation.
        self.multi_step_errors = np.empty(0) if errors is None else errors[:, 1:][~np.isnan(errors[:, 1:])]

    def _compute_residuals(self, predictions: Array, steps: Indices) -> Array:
        return self.transformed_target[steps] - self.transform.transform(
            self.series.remove_effects(predictions, steps)
        )

    @cached_property
    def residuals(self) -> Array:
        """One-step-ahead residuals. In-sample residuals of the linear model are inflated for optimism."""
        run, steps, parameter_count = (
            self.run,
            self.training_steps,
            self.lag_spec.linear_model.parameter_count + 1,
        )
        optimism_correction = ((len(steps) + parameter_count) / max(len(steps) - parameter_count, 1)) ** 0.5
        residuals = np.empty(0)
        if run.out_of_fold is not None:
            _, indices, test_steps = np.intersect1d(run.out_of_fold.rows, self.table_rows, True, True)
            residuals = self._compute_residuals(run.out_of_fold.predictions[indices, 0], test_steps)
        elif run.validation_pairs is not None:
            residuals = (
                optimism_correction * np.diff(self.transform.transform(run.validation_pairs[:, :, 0]))[:, 0]
            )
        if len(residuals) >= _MIN_CALIBRATION_RESIDUALS:
            return residuals
        offsets = run.effective_experiment.dataset.table[format_offset_name(self.lag_spec)].values
        return np.append(
            residuals if run.out_of_fold else [],
            optimism_correction * self._compute_residuals(offsets[self.table_rows[steps]], steps),
        )

    @cached_property
    def residual_rms(self) -> float:
        return compute_residual_rms(self.residuals, self.transformed_target)

    @cached_property
    def one_step_multiplier(self) -> float:
        """The one-step-ahead half-width, in units of `residual_rms`."""
        scaled_residuals = np.abs(self.residuals) / self.residual_rms
        quantile = compute_conformal_quantile(scaled_residuals, self.coverage)
        if quantile is None:
            return max(
                float(scaled_residuals.max()),
                NormalDist().inv_cdf(0.5 + self.coverage / 2) * (1 + 2 / len(scaled_residuals)),
            )
        return quantile

    @cached_property
    def multi_step_multiplier(self) -> float:
        """The multiplier for lead times of 2 or more: `one_step_multiplier`, widened if it undercovered."""
        return max(
            self.one_step_multiplier,
            float(np.quantile(self.multi_step_errors, self.coverage)) if len(self.multi_step_errors) else 0.0,
        )

    def simulate_forecast(
        self, series: AdjustedSeries, origin: int, horizon: int
    ) -> ProgressGenerator[SimulationSummary]:
        """Simulate `horizon` steps of `series` from `origin`."""
        path_count = DEFAULT_PATH_COUNT if self.lag_spec.residual_scale is None else _POOLED_PATH_COUNT
        return ForecastSimulator(series, self.lag_spec, self.run.model, origin).simulate_paths(
            np.array([origin]), horizon, self.residual_rms, len(self.training_steps), path_count
        )

    def compute_half_widths(self, simulation: SimulationSummary) -> Array:
        """Return the interval half-width at each lead time of `simulation`."""
        return np.append(
            self.one_step_multiplier * self.residual_rms, self.multi_step_multiplier * simulation.std[0, 1:]
        )

    def compute_bounds(self, centers: Array, half_widths: Array) -> Array:
        """Return (forecast, low, high) of the adjusted series, with shape (3, rows)."""
        return self.transform.invert_transform(
            np.stack([centers, centers - half_widths, centers + half_widths])
        )


class SeriesForecaster:
    """Forecasts `series`, a stretch of series `index` of `run` whose steps from `end` on have no target."""

    def __init__(
        self,
        run: Run,
        prepared: PreparedSeries,
        index: int,
        series: ResampledSeries,
        end: int,
        first_step: int | None = 0,
    ) -> None:
        """`first_step` is the stretch's offset in the training series; None if it is unknown."""
        fit = get_series_fit(run)
        model = fit.models[index]
        if first_step is None and model.lag_spec and model.smoothing and model.smoothing.adjustment.periods:
            model = replace(model, network_weight=1.0)  # The phase of the seasons is unknown.
        self.run, self.model, self.end, self.first_step = run, model, end, first_step or 0
        self.series, self.training_series = (
            adjust_series(x, fit.layout.target, model.effects) for x in (series, prepared.series[index])
        )
        self.intervals: NetworkIntervals | None = None
        if model.lag_spec and model.network_weight:
            rows = prepared.table_rows[index]
            self.intervals = NetworkIntervals(
                run, model.lag_spec, self.training_series, rows, model.backtest_errors
            )
        self._states: SmoothingStates | None = None

    def forecast_ahead(self, horizon: int) -> ProgressGenerator[Array]:
        """Return (forecast, low, high) for the `horizon` steps from `end`, with shape (3, horizon)."""
        network = None
        if self.intervals:
            simulation = yield from self.intervals.simulate_forecast(self.series, self.end, horizon)
            network = self.intervals.compute_bounds(
                simulation.mean[0], self.intervals.compute_half_widths(simulation)
            )
        return (
            yield from self._combine_bounds(network, self.end + np.arange(horizon), np.arange(1, horizon + 1))
        )

    def predict_steps(self, steps: Indices, lead_times: Indices) -> ProgressGenerator[Array]:
        """Return (forecast, low, high) for `steps` before `end`, at `lead_times`."""
        network = None
        if intervals := self.intervals:
            training = self.training_series
            simulation = yield from intervals.simulate_forecast(
                training, len(training.actual), int(lead_times.max())
            )
            table = build_lag_table(self.series, intervals.lag_spec)
            predictions = (yield from self.run.model.predict_in_chunks(table, steps))[:, 0]
            centers = intervals.transform.transform(self.series.remove_effects(predictions, steps))
            network = intervals.compute_bounds(
                centers, intervals.compute_half_widths(simulation)[lead_times - 1]
            )
        return (yield from self._combine_bounds(network, steps, lead_times))

    def _combine_bounds(
        self, network: Array | None, steps: Indices, lead_times: Indices
    ) -> ProgressGenerator[Array]:
        """Average the `network` bounds with those of smoothing, and restore the input effects."""
        model, weights, smoothed = self.model, np.ones(len(steps)), network
        if model.smoothing and model.network_weight < 1:
            if self._states is None:
                self._states = yield from filter_series(
                    model.smoothing, self.series.adjusted[: self.end], self.first_step
                )
            centers, deviations = self._states.forecast_values(steps + 1 - lead_times, lead_times)
            coverage = self.run.effective_experiment.settings.coverage
            low, high = model.smoothing.compute_bounds(centers, model.interval_scale * deviations, coverage)
            smoothed = np.stack([centers, low, high])
            network = smoothed if network is None else network
            weights = compute_network_weights(model, network[0], centers, deviations)
            max_width = _MAX_WIDTH_RATIO * (high - low) / 2
            network = network.clip(network[0] - max_width, network[0] + max_width)
        assert network is not None and smoothed is not None
        network, smoothed = (self.series.restore_effects(x, steps) for x in (network, smoothed))
        bounds = combine_forecasts(replace(model, is_non_negative=False), weights, network, smoothed)
        if not model.is_non_negative:
            return bounds
        # A forecast that is raised to 0 keeps its uncertainty above 0.
        return np.maximum(bounds - np.minimum(bounds[0], 0), 0)
