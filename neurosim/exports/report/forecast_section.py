"""The report's section on a forecast: its plots, its values, and its errors by series and lead time."""

from collections.abc import Iterator

import numpy as np

from neurosim.core.formatting import format_count, format_number, format_percent
from neurosim.exports.report.blocks import (
    Block,
    FigureBlock,
    TextBlock,
    build_table_block,
    convert_table_to_block,
)
from neurosim.forecasting.forecast import Forecast, RunForecast
from neurosim.plots.time_series import build_forecast_figure
from neurosim.presentation.forecasting import build_lead_time_table, build_series_error_table
from neurosim.project.run import Run

_MIN_HISTORY_STEPS = 120
_MAX_PLOTTED_SERIES, _MAX_LISTED_LEAD_TIMES = 6, 12


def build_forecast_summary(run_forecast: RunForecast) -> Iterator[Block]:
    """Yield the description and the plot of the main forecast."""
    main = run_forecast.main_forecast
    subject = (
        f"{main.target}, in total over {len(run_forecast.series):,} series"
        if run_forecast.total
        else main.target
    )
    sentences = [
        f"The next {format_count(len(main.point_forecast), 'step')} of {subject}.",
        f"The true value should fall inside the range about {format_percent(main.coverage)} of the time.",
        *run_forecast.notes,
    ]
    for index, name in enumerate(run_forecast.series[0].future_inputs.names):
        if any(forecast.assumed_masks[index].any() for forecast in run_forecast.series):
            sentences.append(
                f"Where the table plans no value of {name}, its usual or latest value was assumed."
            )
    yield TextBlock(" ".join(sentences))
    yield _build_figure_block(main)


def build_forecast_section(run: Run, run_forecast: RunForecast, has_summary: bool) -> Iterator[Block]:
    if not has_summary:
        yield from build_forecast_summary(run_forecast)
    yield _build_value_block(run_forecast.main_forecast)
    if run_forecast.total:
        largest = sorted(run_forecast.series, key=lambda forecast: -np.abs(forecast.point_forecast).sum())
        if len(largest) > _MAX_PLOTTED_SERIES:
            yield TextBlock(
                f"The {_MAX_PLOTTED_SERIES} largest series follow. The exported forecast has them all."
            )
        yield from map(_build_figure_block, largest[:_MAX_PLOTTED_SERIES])
    if (errors := build_series_error_table(run)) is not None:
        title = "Test error of each series, over all tested steps ahead"
        yield convert_table_to_block(errors, excluded_column="Network weight", title=title)
    if (errors := build_lead_time_table(run)) is not None:
        title = "Test error by steps ahead, from many origins that each knew only their own past"
        rows = np.unique(np.linspace(0, errors.row_count - 1, _MAX_LISTED_LEAD_TIMES).round().astype(int))
        yield convert_table_to_block(errors.take(rows), title=title)


def _build_figure_block(forecast: Forecast) -> FigureBlock:
    history_length = max(_MIN_HISTORY_STEPS, 4 * len(forecast.point_forecast))
    caption = (
        f"{'The end of the' if len(forecast.values) > history_length else 'The'} series and its continuation."
    )
    return FigureBlock(
        f"{forecast.label}. {caption}" if forecast.label else caption,
        build_forecast_figure(forecast, history_length),
    )


def _build_value_block(forecast: Forecast) -> Block:
    # Use enough significant digits to distinguish the bounds of a narrow interval.
    value_to_width_ratio = abs(forecast.point_forecast[0]) / (forecast.high[0] - forecast.low[0] or np.inf)
    digits = 3 + int(np.log10(np.nan_to_num(value_to_width_ratio).clip(10, 1e6)))
    rows = [
        (
            forecast.future_time.format_cell(step),
            *(column.format_cell(step) for column in forecast.future_inputs.columns),
            *(format_number(x[step], digits) for x in (forecast.point_forecast, forecast.low, forecast.high)),
        )
        for step in range(len(forecast.point_forecast))
    ]
    range_title = f"{format_percent(forecast.coverage)} range"
    titles = ("Forecast", f"{range_title}: low", f"{range_title}: high")
    return build_table_block(
        (forecast.future_time.name, *forecast.future_inputs.names, *titles), rows, title="Forecast values"
    )
