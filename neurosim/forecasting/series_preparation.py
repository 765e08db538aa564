"""Arranges a table as one or more time series with one row per step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.formatting import format_count, format_list
from neurosim.data import limits
from neurosim.data.dataset import Dataset
from neurosim.data.sampling import floor_to_period, get_period_interval
from neurosim.data.series import ResampledSeries, describe_resampling, resample_series
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table
from neurosim.forecasting.series_layout import build_time_axis, infer_layout, label_series
from neurosim.project.experiment import Experiment
from neurosim.project.results.forecasting import SeriesLayout

_MAX_REPAIR_NOTES = 5


@dataclass(frozen=True, eq=False)
class PreparedSeries:
    """The series of a table. Each spans its target's first to last observed value."""

    layout: SeriesLayout
    labels: tuple[str, ...]
    series: tuple[ResampledSeries, ...]
    # The series columns, with one row per series.
    keys: Table
    notes: tuple[str, ...]

    @cached_property
    def steps(self) -> tuple[Indices, ...]:
        """For each series, the index of each of its times among the times of all series."""
        all_times = np.unique(np.concatenate([series.time.values for series in self.series]))
        return tuple(np.searchsorted(all_times, series.time.values) for series in self.series)

    @cached_property
    def row_order(self) -> Indices:
        """The permutation that sorts the concatenated series by time, as the rows of a lag table are."""
        return np.argsort(np.concatenate(self.steps), kind="stable")

    @cached_property
    def table_rows(self) -> list[Indices]:
        """For each series, the lag table's row of each of its steps."""
        return np.split(np.argsort(self.row_order), np.cumsum([len(steps) for steps in self.steps])[:-1])

    def merge_arrays(self, arrays: Sequence[Array]) -> Array:
        """Return the per-series `arrays` as one array in the row order of a lag table."""
        return np.concatenate(arrays)[self.row_order]


def prepare_series(experiment: Experiment, layout: SeriesLayout | None = None) -> PreparedSeries:
    """Arrange the table of `experiment` by `layout`, which is inferred if None, or raise `UserError`."""
    dataset = drop_filtered_rows(experiment.dataset)
    experiment = replace(experiment, dataset=dataset) if experiment.dataset.filtered_rows else experiment
    layout = layout or infer_layout(experiment)
    table, time = dataset.table, build_time_axis(dataset.table, layout)
    is_included = np.ones(table.row_count, dtype=bool)
    is_included[list(dataset.excluded_rows)] = False
    is_partial = _find_partial_periods(table, layout, time)
    is_used = is_included & ~table[layout.target].missing & ~time.missing & ~is_partial
    names = dict.fromkeys([layout.target, *layout.inputs, *filter(None, [experiment.settings.weight_column])])
    columns = [mask_excluded_rows(table[name], is_included) for name in names]
    series_indices, labels = label_series(table, layout.series_columns)
    row_groups = [rows for rows in group_rows(series_indices) if is_used[rows].any()]
    last_time, rows_in_range = time.values[is_used].max(), []
    for rows in row_groups:
        times, used_times = time.values[rows], time.values[rows[is_used[rows]]]
        end = last_time if layout.is_absent_zero else used_times.max()
        rows_in_range.append(rows[(used_times.min() <= times) & (times <= end)])
    if layout.spacing.is_regular:
        first_times = np.array([time.values[rows].min() for rows in rows_in_range])
        step_count = int(-layout.spacing.count_steps_after(last_time, first_times).sum())
        limits.check_limit(step_count, limits.MAX_ROWS, "steps in all series", "Choose a longer period.")
    series = tuple(
        resample_rows(time.take(rows), [column.take(rows) for column in columns], layout, last_time)
        for rows in rows_in_range
    )
    first_rows = np.array([rows[0] for rows in row_groups])
    keys = Table(tuple(table[name].take(first_rows) for name in layout.series_columns))
    prepared = PreparedSeries(layout, tuple(labels[i] for i in series_indices[first_rows]), series, keys, ())
    unused_count = int((~time.missing & ~is_partial).sum()) - sum(map(len, rows_in_range))
    notes = [_describe_time(prepared), *_describe_repairs(prepared)]
    notes += _describe_unused(experiment, time, unused_count, is_partial)
    return replace(prepared, notes=tuple(notes))


def drop_filtered_rows(dataset: Dataset) -> Dataset:
    """Remove the rows that a filter excludes. Unlike rows that the user left out, they leave no gaps."""
    if not dataset.filtered_rows:
        return dataset
    rows = np.setdiff1d(np.arange(dataset.table.row_count), dataset.filtered_rows)
    excluded_rows = tuple(np.flatnonzero(np.isin(rows, dataset.excluded_rows)).tolist())
    return Dataset(
        dataset.table.take(rows),
        dataset.roles,
        dataset.task,
        excluded_rows=excluded_rows,
        steps=dataset.steps,
        original_columns=tuple(column.take(rows) for column in dataset.original_columns),
    )


def group_rows(series_indices: Indices) -> list[Indices]:
    """Return the ascending rows of each series index."""
    return np.split(np.argsort(series_indices, kind="stable"), np.cumsum(np.bincount(series_indices))[:-1])


def resample_rows(
    time: Column,
    columns: Sequence[Column],
    layout: SeriesLayout,
    last_time: float,
    max_gap_steps: float = np.inf,
) -> ResampledSeries:
    """Resample the rows of one series. If absent steps are zero, they are filled in up to `last_time`."""
    row_count, summed_names = len(time.values), [layout.target] * layout.is_summed
    if layout.is_absent_zero and np.isfinite(last_time):
        time = replace(time, values=np.append(time.values, last_time))
        columns = [append_missing(column, 1) for column in columns]
    series = resample_series(time, columns, layout.spacing, max_gap_steps, summed_names)
    series = replace(series, step_indices=series.step_indices[:row_count])
    if not layout.is_absent_zero:
        return series
    target, *others = series.table.columns
    is_absent = ~np.isin(np.arange(len(target.values)), series.step_indices) & (
        series.time.values <= last_time
    )
    return replace(
        series, table=Table((replace(target, values=np.where(is_absent, 0, target.values)), *others))
    )


def append_missing(column: Column, count: int) -> Column:
    missing = np.full(count, -1 if column.is_labeled else np.nan, column.values.dtype)
    return replace(column, values=np.append(column.values, missing))


def mask_excluded_rows(column: Column, is_included: Mask) -> Column:
    """Return `column` with missing values wherever `is_included` is false."""
    return replace(column, values=np.where(is_included, column.values, -1 if column.is_labeled else np.nan))


def _find_partial_periods(table: Table, layout: SeriesLayout, time: Column) -> Mask:
    """Return a mask of the rows in a first or last period that the table covers only in part."""
    is_partial = np.zeros(table.row_count, dtype=bool)
    if layout.period is None or not layout.is_summed:
        return is_partial
    times = build_time_axis(table, replace(layout, period=None)).values[~table[layout.target].missing]
    times = np.unique(times[~np.isnan(times)])
    first, last = floor_to_period(times[[0, -1]], layout.period)
    end = get_period_interval(layout.period).advance_times(np.array([last]), np.ones(1))[0]
    # An edge is partial if it lacks rows for longer than the usual gaps between rows, such as a weekend.
    gaps = np.diff(times)
    max_gap = max(np.quantile(gaps, 0.99, method="higher"), min(gaps.max(), 3 * SECONDS_PER_DAY))
    is_partial |= (time.values == first) & (times[0] - first >= max_gap)
    return is_partial | ((time.values == last) & (end - times[-1] > max_gap))


def _describe_time(prepared: PreparedSeries) -> str:
    layout, time = prepared.layout, prepared.series[0].time
    time = replace(time, values=np.unique(np.concatenate([series.time.values for series in prepared.series])))
    steps, spacing = format_count(len(time.values), "step"), layout.spacing
    if layout.time_column is None:
        return f"There is no time column, so the table's order gives the {steps}, oldest first."
    sources = format_list([f'"{name}"' for name in layout.time_source_columns])
    subject = f"The time from {sources}" if layout.time_parts else sources
    span = f"{subject} runs from {time.format_cell(0)} to {time.format_cell(-1)}"
    if spacing.is_regular:
        sentences = [f"{span} in {steps} of {spacing.text}."]
    else:
        sentences = [
            f"{span} at uneven intervals, so its {steps} are treated as if each were {spacing.text}."
        ]
        if time.column_type is ColumnType.NUMBER:
            sentences.append("If these numbers stand for dates, change the column's type.")
    if layout.series_columns:
        names = format_list([f'"{name}"' for name in layout.series_columns])
        count = format_count(len(prepared.series), "series", "series")
        sentences.append(
            f"It holds {count} by {names}, each forecast separately: {format_list(prepared.labels, 4)}."
        )
    if layout.known_inputs:
        names = format_list([f'"{name}"' for name in layout.known_inputs])
        sentences.append(f"Taken as known in advance, and used at the same step: {names}.")
    return " ".join(sentences)


def _describe_repairs(prepared: PreparedSeries) -> list[str]:
    """Return the resampling notes of all series. A note that only one series has names that series."""
    layout = prepared.layout
    notes_by_series = [
        describe_resampling(series, layout.target, layout.is_summed, layout.is_absent_zero)
        for series in prepared.series
    ]
    counts = Counter(note for notes in notes_by_series for note in notes)
    notes = list(
        dict.fromkeys(
            f"{label}: {note}" if label and counts[note] < len(notes_by_series) else note
            for label, notes in zip(prepared.labels, notes_by_series, strict=True)
            for note in notes
        )
    )
    omitted_count = len(notes) - _MAX_REPAIR_NOTES
    return notes[:_MAX_REPAIR_NOTES] + [f"And {omitted_count:,} more such repairs."] * (omitted_count > 0)


def _describe_unused(
    experiment: Experiment, time: Column, out_of_range_count: int, is_partial: Mask
) -> list[str]:
    notes = []
    if len(missing_time_rows := np.flatnonzero(time.missing)):
        rows = format_list([str(row + 1) for row in missing_time_rows[:1000].tolist()], 3)
        notes.append(f"{format_count(len(missing_time_rows), 'row')} with no time cannot be used: {rows}.")
    if is_partial.any():
        periods = format_list(time.take(np.flatnonzero(is_partial)).as_category().labels)
        notes.append(f"A period that the table covers only in part is left out: {periods}.")
    if out_of_range_count:
        notes.append(
            f"The series leaves out {format_count(out_of_range_count, 'row')} before its first value or "
            f"after its last."
        )
    settings = {
        "Keep together": experiment.settings.group_column,
        "Start from column": experiment.settings.offset_column,
    }
    return notes + [f'"{label}" does not apply to a series.' for label, name in settings.items() if name]
