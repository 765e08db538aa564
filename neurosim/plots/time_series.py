"""Time series plots: history, test predictions, and the forecast with its prediction interval."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_percent
from neurosim.data.table import Column, ColumnType
from neurosim.forecasting.forecast import Forecast
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure

_MAX_POINT_COUNT = 4000


def build_history_figure(time: Column, target: Column, label: str = "") -> Figure:
    history = _decimate_series(time.values, target.values)

    def draw_figure(canvas: Canvas) -> None:
        _draw_history(canvas, time, target.name, history)

    return Figure(f"{target.name} of {label} over time" if label else f"{target.name} over time", draw_figure)


def build_forecast_figure(forecast: Forecast, history_length: int | None = None) -> Figure:
    """Plot `forecast` after the last `history_length` observations (default: all)."""
    first_index = max(0, len(forecast.values) - (history_length or len(forecast.values)))
    history = _decimate_series(forecast.time.values[first_index:], forecast.values[first_index:])
    test_predictions = np.full(len(forecast.values), np.nan)
    test_predictions[forecast.test_indices] = forecast.test_predictions
    test_start_index = max(first_index, int(forecast.test_indices.min(initial=len(test_predictions))))
    test_series = _decimate_series(
        forecast.time.values[test_start_index:], test_predictions[test_start_index:]
    )
    future = forecast.future_time.values

    def draw_figure(canvas: Canvas) -> None:
        _draw_history(canvas, forecast.time, forecast.target, history)
        if len(test_series[0]):
            _draw_test_predictions(canvas, *test_series)
        if len(future) > 1:
            canvas.draw_line(future, forecast.point_forecast, "Forecast", 0)
            canvas.draw_band(
                future, forecast.low, forecast.high, f"{format_percent(forecast.coverage)} range", 0
            )
        else:
            canvas.draw_points(future, forecast.point_forecast, "Forecast", 0)
            canvas.draw_error_bars(future, forecast.low, forecast.high, 0)
        canvas.draw_reference_line(x=float(forecast.time.values[-1]))

    return Figure(f"{forecast.title}, {format_count(len(future), 'step')} ahead", draw_figure)


def build_backtest_figure(forecast: Forecast, max_step_count: int) -> Figure:
    """Plot the last `max_step_count` one-step test predictions over the observed values."""
    indices, predictions = (
        forecast.test_indices[-max_step_count:],
        forecast.test_predictions[-max_step_count:],
    )
    times = forecast.time.values
    history = _decimate_series(times[indices[0] :], forecast.values[indices[0] :])

    def draw_figure(canvas: Canvas) -> None:
        _draw_history(canvas, forecast.time, forecast.target, history)
        _draw_test_predictions(canvas, times[indices], predictions)

    is_truncated = len(indices) < len(forecast.test_indices)
    return Figure(
        f"The last {len(indices)} tested steps" if is_truncated else "The tested steps", draw_figure
    )


def _draw_test_predictions(canvas: Canvas, times: Array, predictions: Array) -> None:
    canvas.draw_line(times, predictions, "Tested, one step ahead", "validation", "dashed", 1.5)


def _draw_history(canvas: Canvas, time: Column, name: str, history: tuple[Array, Array]) -> None:
    is_integer = not (history[0] % 1).any()
    canvas.set_axes(
        time.name,
        name,
        "date" if time.column_type is ColumnType.DATE else "whole" if is_integer else "linear",
    )
    canvas.draw_line(*history, "History", "muted", width=1.5)
    # A line does not show a value between two missing values.
    is_known = np.pad(~np.isnan(history[1]), 1)
    if (is_isolated := is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]).any():
        canvas.draw_points(history[0][is_isolated], history[1][is_isolated], color="muted", size=4)


def _decimate_series(times: Array, values: Array) -> tuple[Array, Array]:
    """Reduce a long series to the minimum and maximum of each block (min-max decimation)."""
    if len(values) <= _MAX_POINT_COUNT:
        return times, values
    block_size = -(-2 * len(values) // _MAX_POINT_COUNT)
    blocks = np.append(values, np.full(-len(values) % block_size, np.nan)).reshape(-1, block_size)
    extreme_offsets = [np.nan_to_num(sign * blocks, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    indices = np.unique(np.arange(len(blocks)) * block_size + np.array(extreme_offsets))
    return times[indices], values[indices]
