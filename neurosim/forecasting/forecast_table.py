"""Converts a forecast to a prediction table with one row per series and step."""

from dataclasses import replace
from functools import partial

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_list, format_number, format_percent
from neurosim.core.progress import ProgressGenerator
from neurosim.data.table import Column, Table, make_column
from neurosim.data.time_parts import TimePartKind, split_time_parts
from neurosim.forecasting.forecast import TOTAL_LABEL, RunForecast, compute_forecast
from neurosim.forecasting.forecaster import get_series_fit
from neurosim.inference.prediction import Predictions, build_interval_columns, with_unique_names
from neurosim.inference.row_warnings import RowWarnings
from neurosim.project.run import Run


def compute_forecast_table(
    run: Run, horizon: int, plan_table: Table | None = None, includes_total: bool = False
) -> ProgressGenerator[Predictions]:
    run_forecast = yield from compute_forecast(run, horizon, plan_table)
    return (yield from convert_forecast_to_predictions(run, run_forecast, includes_total))


def convert_forecast_to_predictions(
    run: Run, run_forecast: RunForecast, includes_total: bool = False
) -> ProgressGenerator[Predictions]:
    """Return the rows of each series in turn, then those of the total if `includes_total`."""
    fit, main = get_series_fit(run), run_forecast.main_forecast
    forecasts = [*run_forecast.series, *filter(None, [run_forecast.total if includes_total else None])]
    horizon, total_count = len(main.point_forecast), len(forecasts) - len(run_forecast.series)
    lead_times, warnings = (
        np.tile(np.arange(1, horizon + 1), len(forecasts)),
        RowWarnings(horizon * len(forecasts)),
    )

    def concatenate_with_total(arrays: list[Array], total_value: float) -> Array:
        return np.concatenate([*arrays, np.full(horizon * total_count, total_value, arrays[0].dtype)])

    inputs = []
    for index, column in enumerate(run_forecast.series[0].future_inputs.columns):
        values = [forecast.future_inputs.columns[index].values for forecast in run_forecast.series]
        inputs.append(
            replace(column, values=concatenate_with_total(values, -1 if column.is_labeled else np.nan))
        )
        warnings.add_warning(
            concatenate_with_total(
                [forecast.assumed_masks[index] for forecast in run_forecast.series], False
            ),
            partial(_describe_assumed_value, inputs[-1]),
        )
    time = replace(
        main.future_time, values=np.concatenate([forecast.future_time.values for forecast in forecasts])
    )
    keys = [_build_key_column(column, horizon, total_count) for column in run_forecast.keys.columns]
    input_table = Table((*_build_time_columns(run, time), *keys, *inputs))
    is_series_row = np.arange(len(lead_times)) < horizon * len(run_forecast.series)
    yield from warnings.check_inputs(run, Table(tuple(x for x in inputs if not x.is_labeled)), is_series_row)
    errors = fit.models[0].backtest_errors
    if tested_horizon := fit.backtest.horizon if fit.backtest else 0 if errors is None else errors.shape[1]:
        warnings.add_warning(
            lead_times > tested_horizon, f"The range was checked only up to {tested_horizon} steps ahead."
        )
    else:
        is_far = lead_times > np.repeat([len(forecast.values) // 2 for forecast in forecasts], horizon)
        warnings.add_warning(is_far, "Far ahead for so short a series; do not rely on it.")
    if fit.layout.past_inputs and any(model.network_weight for model in fit.models):
        names = format_list(fit.layout.past_inputs, 3)
        warnings.add_warning(lead_times > 1, f"Later values of {names} are not known, and were estimated.")
    point_forecast, low, high = np.hstack([np.array([x.point_forecast, x.low, x.high]) for x in forecasts])
    added_columns = [
        *build_interval_columns(main.target, point_forecast, low, high),
        (yield from warnings.build_column()),
    ]
    subject = f"{main.target} of {len(run_forecast.series):,} series" if run_forecast.total else main.target
    note = (
        f"Run {run.number} forecasts {subject} {format_count(horizon, 'step')} ahead: "
        f"{'in total ' * bool(run_forecast.total)}{format_number(main.point_forecast[-1])} at "
        f"{main.future_time.name} "
        f"{main.future_time.format_cell(-1)} ({format_percent(main.coverage)} range "
        f"{format_number(main.low[-1])} to "
        f"{format_number(main.high[-1])})."
    )
    return Predictions(
        input_table,
        with_unique_names(added_columns, input_table),
        point_forecast[:, None],
        (note, *run_forecast.notes),
    )


def _describe_assumed_value(column: Column, row: int) -> str:
    return f"No planned {column.name}: {column.format_cell(row) or 'none'} was assumed."


def _build_time_columns(run: Run, time: Column) -> list[Column]:
    """Return `time` and, if the training table spreads its time over several columns, those columns."""
    parts = get_series_fit(run).layout.time_parts
    columns = split_time_parts(parts, run.requested_experiment.dataset.table, time.values) if parts else []
    return columns if parts and parts[0].kind is TimePartKind.DATE else [time, *columns]


def _build_key_column(column: Column, horizon: int, total_count: int) -> Column:
    """Repeat each series' value of `column` for `horizon` rows, and label the rows of the total."""
    if total_count:
        column = make_column(column.name, [*map(column.format_cell, range(len(column.values))), TOTAL_LABEL])
    return column.take(np.arange(len(column.values)).repeat(horizon))
