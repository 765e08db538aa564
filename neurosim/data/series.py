"""Resampling of a table to a time series with one row per time step."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count, format_list
from neurosim.data.dataset import Dataset, Role
from neurosim.data.sampling import SamplingInterval, compute_median_interval
from neurosim.data.table import Column, ColumnType, Table

_TIME_NAME_PATTERN = re.compile(
    r"(?i)t|yr|jahr|год|année|año|(?:year|quarter|month|week|day|hour|date|time|timestamp|period|step)s?"
    r"(?:[\W_]?(?:no\.?|nr|number|index))?"
)
_HOUR_NAME_PATTERN = re.compile(r"(?i)time|hour|hr|uhrzeit|heure|hora|время")


def is_time_column(column: Column) -> bool:
    return column.column_type is ColumnType.DATE or bool(_TIME_NAME_PATTERN.fullmatch(column.name.strip()))


def infer_time_column(dataset: Dataset) -> Column | None:
    """Return the best time column: a date, else a number with a time-like name, else a row counter."""

    def score_column(column: Column) -> tuple[int, int]:
        times = column.values[~column.missing]
        distinct_count = len(np.unique(times))
        if distinct_count < 2 or 2 * len(times) < len(column.values):
            return 0, 0
        if column.column_type is ColumnType.DATE:
            # Sorted dates next to an hour column are too coarse; the row order defines the steps instead.
            has_hours = any(
                _HOUR_NAME_PATTERN.fullmatch(name) for name in dataset.table.names if name != column.name
            )
            is_too_coarse = has_hours and distinct_count < 0.8 * len(times) and (np.diff(times) >= 0).all()
            return (0, 0) if is_too_coarse else (3, distinct_count)
        if distinct_count < 0.8 * len(times):
            return 0, 0
        steps = np.diff(times)
        is_counter = steps[0] > 0 and np.isclose(steps, compute_median_interval(steps)).mean() >= 0.9
        return (2 if is_time_column(column) else int(is_counter)), distinct_count

    columns = zip(dataset.table.columns, dataset.roles, strict=True)
    scores = {
        column: score_column(column)
        for column, role in columns
        if not column.is_labeled and role is not Role.TARGET
    }
    return max((column for column in scores if scores[column][0]), key=scores.__getitem__, default=None)


@dataclass(frozen=True, eq=False)
class ResampledSeries:
    """A table with one row per step from the first time to the last. Gap rows hold missing values."""

    time: Column
    table: Table
    # The step index of each source row; -1 if its time is missing.
    step_indices: Indices

    def slice_steps(self, end: int, start: int = 0) -> ResampledSeries:
        steps = slice(start, end)
        return replace(self, time=self.time.take(steps), table=self.table.take(steps))


def resample_series(
    time: Column,
    columns: Sequence[Column],
    interval: SamplingInterval,
    max_gap_steps: float = np.inf,
    summed_names: Collection[str] = (),
) -> ResampledSeries:
    """Sort rows by `time`, aggregate equal times, and fill gaps of up to `max_gap_steps` steps each.

    The columns named in `summed_names` are summed over equal times, and other numbers are averaged.
    """
    row_indices = np.flatnonzero(~time.missing)
    times, inverse = np.unique(time.values[row_indices], return_inverse=True)
    steps = interval.count_steps_between(times) if interval.is_regular else np.ones(max(len(times) - 1, 0))
    spans = np.append(np.minimum(steps, max_gap_steps), 1).astype(int)[: len(times)]
    starts, step_count = np.cumsum(spans) - spans, int(spans.sum())
    all_times, step_offsets = np.repeat(times, spans), np.arange(step_count) - np.repeat(starts, spans)
    all_times[step_offsets > 0] = interval.advance_times(
        all_times[step_offsets > 0], step_offsets[step_offsets > 0]
    )
    step_indices = np.full(len(time.values), -1)
    step_indices[row_indices] = starts[inverse]
    merged = tuple(
        _aggregate_by_step(column, step_indices, step_count, column.name in summed_names)
        for column in columns
    )
    return ResampledSeries(replace(time, values=all_times), Table(merged), step_indices)


def _aggregate_by_step(column: Column, step_indices: Indices, step_count: int, is_summed: bool) -> Column:
    """Aggregate `column` per step: the sum or mean of numbers, or the last label."""
    row_indices = np.flatnonzero((step_indices >= 0) & ~column.missing)
    if column.is_labeled:
        codes = np.full(step_count, -1, dtype=np.int32)
        codes[step_indices[row_indices]] = column.values[row_indices]
        return replace(column, values=codes)
    counts = np.bincount(step_indices[row_indices], minlength=step_count)
    sums = np.bincount(step_indices[row_indices], column.values[row_indices], minlength=step_count)
    return replace(
        column, values=np.where(counts > 0, sums / (1 if is_summed else np.maximum(counts, 1)), np.nan)
    )


def find_last_known_indices(is_known: Array) -> Indices:
    """Return, for each step, the index of the latest known step at or before it; -1 if there is none."""
    return np.maximum.accumulate(np.where(is_known, np.arange(len(is_known)), -1))


def fill_forward(column: Column) -> Column:
    return column.take(np.maximum(find_last_known_indices(~column.missing), 0))


def describe_resampling(
    series: ResampledSeries, target: str, is_summed: bool = False, is_absent_zero: bool = False
) -> list[str]:
    """Return a message for each correction by `resample_series` and for missing `target` values."""
    step_indices = series.step_indices[series.step_indices >= 0]
    counts = np.bincount(step_indices, minlength=series.table.row_count)

    def format_times(steps: Array) -> str:
        time_texts = [series.time.format_cell(step) for step in steps[:3].tolist()]
        return format_list([*time_texts, f"{len(steps) - 3:,} more"] if len(steps) > 3 else time_texts)

    notes = []
    if (np.diff(step_indices) < 0).any():
        notes.append(f'The rows were not in time order, so they were sorted by "{series.time.name}".')
    if len(repeated := np.flatnonzero(counts > 1)):
        action = "summed" if is_summed else "averaged"
        notes.append(f"Rows that share a time were {action}: {format_times(repeated)}.")
    imputation_text = "estimated from earlier values only, and never trained or tested on"
    if len(gaps := np.flatnonzero(counts == 0)):
        notes.append(
            f"Gaps leave {format_count(len(gaps), 'step')} without a row ({format_times(gaps)}): "
            f"{'counted as zero' if is_absent_zero else imputation_text}."
        )
    if len(missing_steps := np.flatnonzero((counts > 0) & series.table[target].missing)):
        notes.append(
            f'"{target}" is blank or left out at {format_count(len(missing_steps), "step")} '
            f"({format_times(missing_steps)}): {imputation_text}."
        )
    return notes
