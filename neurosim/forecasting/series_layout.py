"""Infers how a table holds time series: its time, its series, its repeated and absent steps, its inputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_list, format_percent
from neurosim.data.dataset import Role
from neurosim.data.preparation import build_plan
from neurosim.data.roles import is_constant
from neurosim.data.sampling import (
    Period,
    SamplingInterval,
    TimeUnit,
    floor_to_period,
    get_period_interval,
    infer_sampling_interval,
    to_days,
)
from neurosim.data.series import infer_time_column, is_time_column
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table
from neurosim.data.time_parts import TimePartKind, combine_time_parts, find_time_parts
from neurosim.project.experiment import Experiment
from neurosim.project.results.forecasting import SeriesLayout

# Six values to fit an autoregression, and one to test it.
MIN_SERIES_LENGTH = 7
# The value of the `period` setting that makes each row one step.
ROW_PERIOD = "row"
# Up to this fraction of the rows may repeat a time before a series column is looked for, or rejected.
_MAX_REPEATED_FRACTION = 0.02
_MIN_MEAN_SERIES_LENGTH, _MAX_PAIRED_CANDIDATES = 4, 8
# Absent steps are ambiguous from this fraction of the steps and this number of separate gaps.
_MIN_ABSENT_FRACTION, _MIN_GAP_COUNT = 0.1, 5
_CYCLIC_NAME_PATTERN = re.compile(r"(?i)month|hour|quarter")
_FLOW_NAME_PATTERN = re.compile(r"(?i)sales|sold|revenue|demand|units|qty|quantity|amount|order|spend|umsatz")
_PLANNED_NAME_PATTERN = re.compile(
    r"(?i)promo|holiday|discount|campaign|markdown|coupon|offer|event|planned|scheduled|budget|week_?end"
    r"|week_?day|work(?:ing)?[\W_]?day|day[\W_]?of[\W_]?week|feiertag|aktion|rabatt|акция|праздник|скидка"
)
_PRICE_NAME_PATTERN = re.compile(r"(?i)price|tariff|preis|prix|precio|цена")


class AmbiguousSeriesError(UserError):
    """A question about the table. `choices` maps each answer's label to the settings that it changes."""

    def __init__(self, question: str, flags: str, choices: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(f"{question} On the command line: {flags}.")
        self.question, self.choices = question, choices


def make_step_column(row_count: int, target: str, first_step: int = 1) -> Column:
    """Return consecutive step numbers, as the time axis of a series without a time column."""
    return Column(
        "row" if target.casefold() == "step" else "step",
        ColumnType.NUMBER,
        np.arange(row_count) + float(first_step),
    )


def build_time_axis(table: Table, layout: SeriesLayout) -> Column:
    """Return the time of each row of `table`, floored to `layout.period`."""
    if layout.time_column is None:
        return make_step_column(table.row_count, layout.target)
    time = (
        combine_time_parts(layout.time_parts, table, layout.time_column)
        if layout.time_parts
        else table[layout.time_column]
    )
    return replace(time, values=floor_to_period(time.values, layout.period)) if layout.period else time


def label_series(table: Table, names: Sequence[str]) -> tuple[Indices, tuple[str, ...]]:
    """Return each row's series index, and the label of each series, from the columns `names`."""
    columns = [table[name].as_category() for name in names]
    _, first_rows, indices = np.unique(_combine_codes(columns, table.row_count), True, True)
    labels = (" / ".join(c.format_cell(row) or "(blank)" for c in columns) for row in first_rows.tolist())
    return indices, tuple(labels)


def _combine_codes(columns: Sequence[Column], row_count: int) -> Indices:
    """Return one integer per row that is equal where all `columns` are."""
    codes = np.zeros(row_count, dtype=np.int64)
    for column in columns:
        column_codes = np.unique_inverse(column.values).inverse_indices
        codes = np.unique_inverse(codes * (column_codes.max() + 1) + column_codes).inverse_indices
    return codes


def can_be_exogenous(column: Column, layout: SeriesLayout) -> bool:
    structural_names = (layout.target, *layout.time_source_columns, *layout.series_columns)
    return column.name not in structural_names and not is_time_column(column)


def infer_layout(experiment: Experiment) -> SeriesLayout:
    """Return the layout of the table of `experiment`. Raise `AmbiguousSeriesError` if it needs an answer."""
    dataset, settings = experiment.dataset, experiment.settings
    table, rows = dataset.table.take(dataset.usable_rows), dataset.usable_rows
    layout = _infer_time(
        experiment, SeriesLayout(_get_series_target(experiment).name, None, SamplingInterval())
    )
    time = build_time_axis(dataset.table, layout).take(rows)
    if settings.period == ROW_PERIOD and _compute_repeated_fraction([time]) and not settings.series_column:
        layout = SeriesLayout(layout.target, None, SamplingInterval())
        time = build_time_axis(dataset.table, layout).take(rows)
    table, time = table.take(np.flatnonzero(~time.missing)), time.take(np.flatnonzero(~time.missing))
    _validate_time_count(time, layout)
    layout = replace(layout, series_columns=_resolve_series_columns(experiment, table, time, layout))
    if layout.series_columns and layout.time_column is None:
        raise UserError("Several series need a time column. Choose one (--time-column COLUMN).")
    layout = replace(layout, period=_resolve_period(experiment, time), is_summed=settings.aggregate == "sum")
    if layout.period:
        time = replace(time, values=floor_to_period(time.values, layout.period))
        _validate_time_count(time, layout)
    series_keys = [table[name] for name in layout.series_columns]
    if settings.aggregate is None:
        _validate_repeated_times(time, series_keys, table[layout.target])
    all_times = build_time_axis(dataset.table, layout)
    is_in_range = (time.values.min() <= all_times.values) & (all_times.values <= time.values.max())
    layout = _resolve_spacing(experiment, layout, all_times.take(np.flatnonzero(is_in_range)))
    return _resolve_inputs(experiment, layout, all_times.values > time.values.max())


def _get_series_target(experiment: Experiment) -> Column:
    targets = experiment.dataset.targets
    if len(targets) != 1:
        raise UserError("Choose one target: the column to forecast.")
    if targets[0].column_type is not ColumnType.NUMBER:
        raise UserError(f'Only numbers can be forecast, and "{targets[0].name}" does not hold numbers.')
    return targets[0]


def _validate_time_count(time: Column, layout: SeriesLayout) -> None:
    if (time_count := len(np.unique(time.values))) < MIN_SERIES_LENGTH:
        remedy = f', or check the time column "{time.name}"' * bool(layout.time_column)
        raise UserError(
            f'A forecast needs "{layout.target}" at {MIN_SERIES_LENGTH} different times or more, and this '
            "table "
            f"has {time_count}. Add rows{', or choose a shorter period' if layout.period else remedy}."
        )


def _infer_time(experiment: Experiment, layout: SeriesLayout) -> SeriesLayout:
    """Return `layout` with the configured or inferred time column, or with the parts of the time."""
    dataset, name = experiment.dataset, experiment.settings.time_column
    candidates = [column for column in dataset.table.columns if column not in dataset.targets]
    time = dataset.table[name] if name else infer_time_column(dataset)
    if time in dataset.targets:
        raise UserError(f'"{name}" cannot be both the target and the time column. Change one of them.')
    is_anchor = time is not None and (bool(name) or time.column_type is ColumnType.DATE)
    dates = [column for column in candidates if column.column_type is ColumnType.DATE and time is None]
    for anchor in [time] if is_anchor else [*dates, None]:
        if parts := find_time_parts(candidates, anchor):
            name = dataset.table.make_unique_name(
                "datetime" if parts[-1].kind is TimePartKind.HOUR else "date"
            )
            return replace(layout, time_column=name, time_parts=parts)
    if time is not None and time.is_labeled:
        raise UserError(
            f'The time column "{name}" holds neither dates nor numbers. Change its type, or choose another.'
        )
    if time is None or not (is_anchor or is_time_column(time)):
        time = _find_repeating_time(experiment, [*dates, *candidates], layout) or time
    return replace(layout, time_column=time.name if time else None)


def _find_repeating_time(
    experiment: Experiment, columns: Sequence[Column], layout: SeriesLayout
) -> Column | None:
    """Return a time-like column whose values repeat because of several series or of aggregation."""
    for column in columns:
        if (
            column.is_labeled
            or not is_time_column(column)
            or len(np.unique(column.values)) < MIN_SERIES_LENGTH
        ):
            continue
        if _CYCLIC_NAME_PATTERN.search(column.name) and np.nanmax(column.values) <= 24:
            continue
        candidate = replace(layout, time_column=column.name)
        if experiment.settings.aggregate or _resolve_series_columns(
            experiment, experiment.dataset.table, column, candidate
        ):
            return column
    return None


def _compute_repeated_fraction(columns: Sequence[Column]) -> float:
    """Return the fraction of the rows that repeat an earlier row in all `columns`."""
    row_count = len(columns[0].values)
    return 1 - (int(_combine_codes(columns, row_count).max()) + 1) / row_count if row_count else 0.0


def _resolve_series_columns(
    experiment: Experiment, table: Table, time: Column, layout: SeriesLayout
) -> tuple[str, ...]:
    """Return the configured series columns, or else one or two columns that make `time` unique."""
    settings, reserved_names = experiment.settings, (layout.target, *layout.time_source_columns)
    if settings.series_column is not None:
        names = tuple(dict.fromkeys(table[name].name for name in settings.series_column))
        if conflicts := [name for name in names if name in reserved_names]:
            raise UserError(f'"{conflicts[0]}" is the target or the time, so it cannot be the series column.')
        return names
    # Without a period, aggregating can only mean combining the rows that share a time.
    if (settings.aggregate and not settings.period) or _compute_repeated_fraction(
        [time]
    ) <= _MAX_REPEATED_FRACTION:
        return ()
    time_count, candidates = len(np.unique(time.values)), []
    for column, role in zip(table.columns, experiment.dataset.roles, strict=True):
        is_key = column.is_labeled or (
            column.column_type is ColumnType.NUMBER and not (column.values % 1).any()
        )
        if is_key and column.name not in reserved_names and not is_time_column(column):
            candidates.append(
                (not column.is_labeled, role is Role.IGNORED, len(np.unique(column.values)), column)
            )
    columns = [candidate[-1] for candidate in sorted(candidates, key=lambda candidate: candidate[:-1])]
    for keys in (*combinations(columns, 1), *combinations(columns[:_MAX_PAIRED_CANDIDATES], 2)):
        mean_length = table.row_count / (_combine_codes(keys, table.row_count).max() + 1)
        # A numeric column can separate rows by chance, so its series must cover half of the times.
        min_length = _MIN_MEAN_SERIES_LENGTH if all(key.is_labeled for key in keys) else time_count / 2
        if mean_length >= min_length and _compute_repeated_fraction([time, *keys]) <= _MAX_REPEATED_FRACTION:
            return tuple(key.name for key in keys)
    return ()


def _resolve_period(experiment: Experiment, time: Column) -> Period | None:
    """Return the configured period, or a day for aggregated timestamps that follow no interval."""
    settings = experiment.settings
    if settings.period is not None:
        if settings.period != ROW_PERIOD and time.column_type is not ColumnType.DATE:
            raise UserError(f'The period "{settings.period}" needs dates, and "{time.name}" holds none.')
        return None if settings.period == ROW_PERIOD else Period(settings.period)
    if time.column_type is not ColumnType.DATE or infer_sampling_interval(time).is_regular:
        return None
    day_count = len(np.unique(time.values // SECONDS_PER_DAY))
    if day_count < MIN_SERIES_LENGTH or len(np.unique(time.values)) < 1.5 * day_count:
        return None
    if settings.aggregate is None:
        raise AmbiguousSeriesError(
            f'"{time.name}" has several rows a day at uneven times. Should each day be summed or averaged?',
            f"--aggregate sum or --aggregate mean, with --period for another period; or --period "
            f"{ROW_PERIOD}",
            {
                "Sum each day": {"aggregate": "sum", "period": Period.DAY.value},
                "Average each day": {"aggregate": "mean", "period": Period.DAY.value},
                "Keep each row": {"period": ROW_PERIOD},
            },
        )
    return Period.DAY


def _is_clock_change(times: Array) -> Mask:
    """Return a mask of the `times` at which clocks can be set back: weekend nights of spring and autumn."""
    months = to_days(times).astype("datetime64[M]").astype(int) % 12 + 1
    shifted = times + 3600  # Some zones repeat 23:00 on Saturday.
    is_sunday = shifted // SECONDS_PER_DAY % 7 == 3
    return is_sunday & (shifted % SECONDS_PER_DAY < 5 * 3600) & np.isin(months, (3, 4, 10, 11))


def _validate_repeated_times(time: Column, series_keys: Sequence[Column], target: Column) -> None:
    """Ask how to combine rows that share a time, unless they are a few duplicates or a clock change."""
    codes = _combine_codes([time, *series_keys], len(time.values))
    is_repeated = np.bincount(codes)[codes] > 1
    if time.column_type is ColumnType.DATE and np.ptp(time.values % SECONDS_PER_DAY):
        is_repeated &= ~_is_clock_change(time.values) | (np.bincount(codes)[codes] > 2)
    rows = np.flatnonzero(is_repeated)
    repeated_count = len(np.unique(codes[rows]))
    are_duplicates = (
        len(np.unique(np.column_stack([codes[rows], target.values[rows]]), axis=0)) == repeated_count
    )
    if are_duplicates and repeated_count <= max(1, _MAX_REPEATED_FRACTION * len(codes)):
        return
    raise AmbiguousSeriesError(
        f"Several rows share a time, at {format_count(repeated_count, 'time')} such as "
        f'{time.format_cell(int(rows[0]))}. Should "{target.name}" be summed or averaged?',
        "--aggregate sum or --aggregate mean; or --series-column COLUMN for a forecast of each series",
        {"Sum them": {"aggregate": "sum"}, "Average them": {"aggregate": "mean"}},
    )


def _infer_dense_interval(time: Column, spacing: SamplingInterval) -> SamplingInterval | None:
    """Return the coarsest regular interval that contains all times, or None if there is no natural one."""
    if spacing.is_regular:
        return spacing
    times = np.unique(time.values)
    ticks = np.diff(spacing.to_ticks(times))
    if (ticks % 1).any() or ticks.max() > 2**53:
        return None
    step = float(np.gcd.reduce(ticks.astype(np.int64)))
    if spacing.unit is TimeUnit.SECOND and step == SECONDS_PER_DAY and len(times) >= 20:
        weekdays = SamplingInterval(TimeUnit.WEEKDAY)
        return (
            weekdays if np.is_busday(to_days(times)).all() else replace(spacing, step=step, is_regular=True)
        )
    return (
        None
        if spacing.unit is TimeUnit.SECOND and step % 60
        else replace(spacing, step=step, is_regular=True)
    )


def _resolve_spacing(experiment: Experiment, layout: SeriesLayout, time: Column) -> SeriesLayout:
    """Return `layout` with the sampling interval of `time`, and with the meaning of absent steps."""
    settings, spacing = experiment.settings, infer_sampling_interval(time)
    if layout.period and spacing.unit not in (TimeUnit.WEEKDAY, TimeUnit.SLOT):
        spacing = get_period_interval(layout.period)
    if (dense := _infer_dense_interval(time, spacing)) is None:
        if settings.absent:
            raise UserError(
                f'"{time.name}" follows no interval, so no step is absent. Choose a period (--period).'
            )
        return replace(layout, spacing=spacing)
    if settings.absent or layout.is_summed:
        return replace(layout, spacing=dense, is_absent_zero=settings.absent != "missing")
    if time.column_type is ColumnType.DATE and settings.period != ROW_PERIOD and not settings.aggregate:
        _validate_absent_steps(experiment, layout, dense)
    return replace(layout, spacing=spacing)


def _validate_absent_steps(experiment: Experiment, layout: SeriesLayout, interval: SamplingInterval) -> None:
    """Ask whether absent steps are zero, if the target is a count or a flow that is never 0 in the table."""
    table = experiment.dataset.table
    values = table[layout.target].values[experiment.dataset.usable_rows]
    if values.min() <= 0 or ((values % 1).any() and not _FLOW_NAME_PATTERN.search(layout.target)):
        return
    time, (series_indices, _) = build_time_axis(table, layout), label_series(table, layout.series_columns)
    rows = np.flatnonzero(~time.missing)
    rows = rows[np.lexsort((time.values[rows], series_indices[rows]))]
    gaps = (interval.count_steps_between(time.values[rows]) - 1)[np.diff(series_indices[rows]) == 0]
    absent_fraction = gaps.sum() / (gaps.sum() + len(rows))
    if absent_fraction >= _MIN_ABSENT_FRACTION and np.count_nonzero(gaps) >= _MIN_GAP_COUNT:
        raise AmbiguousSeriesError(
            f"In steps of {interval.text}, {format_percent(absent_fraction)} of the steps have no row. "
            f'Was "{layout.target}" zero there, or not recorded?',
            "--absent zero or --absent missing",
            {"It was zero": {"absent": "zero"}, "Not recorded": {"absent": "missing"}},
        )


def _is_known_in_advance(column: Column, is_future_row: Mask) -> bool:
    """Return whether `column` has values after the target's last one, or is named like a planned quantity."""
    if _PLANNED_NAME_PATTERN.search(column.name) or (is_future_row & ~column.missing).any():
        return True
    # A list price takes few values; a market price, which is not known in advance, differs at every step.
    return bool(_PRICE_NAME_PATTERN.search(column.name)) and 4 * len(np.unique(column.values)) <= len(
        column.values
    )


def _resolve_inputs(experiment: Experiment, layout: SeriesLayout, is_future_row: Mask) -> SeriesLayout:
    table, configured_names = experiment.dataset.table, experiment.settings.known_input
    plan = build_plan(experiment.dataset)
    # A filter such as [shop] = "north" leaves a column that says nothing about the series.
    constant_names = {
        name for name in plan.filter_names if is_constant(table[name].take(experiment.dataset.usable_rows))
    }
    columns = [x for x in experiment.inputs if can_be_exogenous(x, layout) and x.name not in constant_names]
    if configured_names is None:
        time_formulas = plan.find_computable_names(layout.time_source_columns)
        known = [x for x in columns if x.name in time_formulas or _is_known_in_advance(x, is_future_row)]
    else:
        known = list(dict.fromkeys(table[name] for name in configured_names))
    if invalid_names := [f'"{column.name}"' for column in known if not can_be_exogenous(column, layout)]:
        raise UserError(
            f"{format_list(invalid_names)} cannot be a known input: it is the target, a time or a series "
            "column."
        )
    return replace(
        layout,
        past_inputs=tuple(column.name for column in columns if column not in known),
        known_inputs=tuple(column.name for column in known),
    )
