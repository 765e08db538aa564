"""Out-of-sample forecasts of a run's series with prediction intervals, and their total."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.table import Column, Table
from neurosim.forecasting.forecaster import (
    SeriesForecaster,
    extend_series,
    get_series_fit,
    prepare_training_series,
)
from neurosim.forecasting.planning import Plan, PlannedCells, read_plan
from neurosim.forecasting.series_preparation import PreparedSeries
from neurosim.project.run import Run
from neurosim.settings.settings import MAX_HORIZON

MAX_FORECAST_ROWS = 1_000_000
TOTAL_LABEL = "Total"


@dataclass(frozen=True, eq=False)
class Forecast:
    """A forecast of one series with its history and test predictions.

    Times are numbers or seconds since 1970.
    """

    target: str
    # The label of the series; empty if the table holds only one.
    label: str
    coverage: float
    time: Column
    values: Array  # NaN where missing.
    # One-step-ahead test predictions and their indices into `time`; empty without a test.
    test_indices: Indices
    test_predictions: Array
    future_time: Column
    point_forecast: Array
    low: Array
    high: Array
    # The known inputs as they were used at each future step, and for each a mask of the assumed values.
    future_inputs: Table = Table(())  # noqa: RUF009
    assumed_masks: tuple[Mask, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.target}: {self.label}" if self.label else self.target


@dataclass(frozen=True, eq=False)
class RunForecast:
    series: tuple[Forecast, ...]
    # The series columns, with one row per series.
    keys: Table
    # The sum of the series that reach the table's last step; None if there is only one series.
    total: Forecast | None
    # Messages on planned values that were not used, and on series that the total omits.
    notes: tuple[str, ...]

    @property
    def main_forecast(self) -> Forecast:
        return self.total or self.series[0]


def get_max_horizon(run: Run) -> int:
    return min(MAX_HORIZON, MAX_FORECAST_ROWS // len(get_series_fit(run).models))


def compute_forecast(
    run: Run, horizon: int, plan_table: Table | None = None, planned_cells: Sequence[PlannedCells] = ()
) -> ProgressGenerator[RunForecast]:
    """Forecast `horizon` steps past the end of each series of `run`.

    `plan_table` holds future values of the known inputs, under the training names, and
    `planned_cells` override it.
    """
    series_count, max_horizon = len(get_series_fit(run).models), get_max_horizon(run)
    if not 1 <= horizon <= max_horizon:
        raise UserError(f"A forecast can go from 1 to {max_horizon:,} steps ahead, not {horizon:,}.")
    yield Progress("Forecasting", 0.0)
    prepared, forecasts = prepare_training_series(run), []
    plan = read_plan(run, prepared, plan_table, planned_cells, horizon)
    for index in range(series_count):
        steps = _forecast_series(run, prepared, index, horizon, plan)
        forecasts.append((yield from scale_progress(steps, index / series_count, (index + 1) / series_count)))
    if series_count == 1:
        return RunForecast(tuple(forecasts), prepared.keys, None, plan.notes)
    last_time = max(forecast.time.values[-1] for forecast in forecasts)
    current = [forecast for forecast in forecasts if forecast.time.values[-1] == last_time]
    omitted_count = series_count - len(current)
    notes = [f"The total leaves out {omitted_count:,} series with no value at the last step."] * bool(
        omitted_count
    )
    return RunForecast(tuple(forecasts), prepared.keys, _sum_forecasts(run, current), (*plan.notes, *notes))


def _forecast_series(
    run: Run, prepared: PreparedSeries, index: int, horizon: int, plan: Plan
) -> ProgressGenerator[Forecast]:
    layout, series, out_of_fold = prepared.layout, prepared.series[index], run.out_of_fold
    end, times = series.table.row_count, layout.spacing.generate_future_times(series.time.values, horizon)
    extended = plan.apply_to(extend_series(series, times), index, end)
    forecaster = SeriesForecaster(run, prepared, index, extended, end)
    point_forecast, low, high = yield from forecaster.forecast_ahead(horizon)
    test_indices, test_predictions = np.empty(0, int), np.empty(0)
    if out_of_fold is not None:
        _, indices, test_indices = np.intersect1d(out_of_fold.rows, prepared.table_rows[index], True, True)
        test_predictions = out_of_fold.predictions[indices, 0]
    return Forecast(
        layout.target,
        prepared.labels[index],
        run.effective_experiment.settings.coverage,
        series.time,
        series.table[layout.target].values,
        test_indices,
        test_predictions,
        replace(series.time, values=times),
        point_forecast,
        low,
        high,
        Table(tuple(forecaster.series.table[name].take(slice(end, None)) for name in layout.known_inputs)),
        tuple(plan.find_unplanned_steps(index, name, horizon) for name in layout.known_inputs),
    )


def _sum_forecasts(run: Run, forecasts: Sequence[Forecast]) -> Forecast:
    """Return the total of `forecasts`, which end at the same time."""
    times = np.unique(np.concatenate([forecast.time.values for forecast in forecasts]))
    values, test_predictions = np.zeros((2, len(times)))
    for forecast in forecasts:
        indices, predictions = (
            np.searchsorted(times, forecast.time.values),
            np.full(len(forecast.values), np.nan),
        )
        predictions[forecast.test_indices] = forecast.test_predictions
        values[indices] += forecast.values
        test_predictions[indices] += predictions
    point_forecast, correlation = (
        np.sum([x.point_forecast for x in forecasts], axis=0),
        _estimate_error_correlation(run),
    )

    def sum_half_widths(half_widths: Array) -> Array:
        # The standard deviation of a sum of equicorrelated errors.
        independent = np.hypot.reduce(half_widths, axis=0)
        return np.hypot(correlation**0.5 * half_widths.sum(axis=0), (1 - correlation) ** 0.5 * independent)

    test_indices = np.flatnonzero(~np.isnan(test_predictions))
    return Forecast(
        forecasts[0].target,
        TOTAL_LABEL,
        forecasts[0].coverage,
        replace(forecasts[0].time, values=times),
        values,
        test_indices,
        test_predictions[test_indices],
        forecasts[0].future_time,
        point_forecast,
        point_forecast - sum_half_widths(np.array([x.point_forecast - x.low for x in forecasts])),
        point_forecast + sum_half_widths(np.array([x.high - x.point_forecast for x in forecasts])),
    )


def _estimate_error_correlation(run: Run) -> float:
    """Return the mean correlation of the series' backtest errors at equal times; 1 without a test."""
    if (backtest := get_series_fit(run).backtest) is None:
        return 1.0
    table = run.effective_experiment.dataset.table
    actual = run.model.target.get_actual(table, backtest.rows)[:, 0]
    with np.errstate(all="ignore"):
        errors = np.nan_to_num((actual - backtest.predictions) / backtest.standard_deviations).clip(-5, 5)
    groups = backtest.group_by_forecast_time(table.columns[0].values)
    sums, squares = np.bincount(groups, errors), np.bincount(groups, np.square(errors))
    max_cross_products = ((np.bincount(groups) - 1) * squares).sum()
    return (
        float(np.clip((np.square(sums) - squares).sum() / max_cross_products, 0, 1))
        if max_cross_products
        else 1.0
    )
