"""Prediction for new rows of time series, each from the values that precede it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_list
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data import limits
from neurosim.data.encoding import get_numeric_values
from neurosim.data.sampling import infer_sampling_interval
from neurosim.data.series import ResampledSeries, find_last_known_indices
from neurosim.data.table import Column, Table
from neurosim.forecasting.forecaster import SeriesForecaster, get_series_fit, prepare_training_series
from neurosim.forecasting.lag_features import DEFAULT_LAG_COUNT, build_lag_table
from neurosim.forecasting.planning import find_series_indices
from neurosim.forecasting.series_layout import build_time_axis, make_step_column
from neurosim.forecasting.series_preparation import (
    PreparedSeries,
    append_missing,
    group_rows,
    mask_excluded_rows,
    resample_rows,
)
from neurosim.inference.prediction import build_interval_columns
from neurosim.inference.row_warnings import RowWarnings
from neurosim.inference.table_prediction import RowPredictions
from neurosim.project.run import Run
from neurosim.settings.settings import MAX_HORIZON

# This many consecutive equal values identify rows without timestamps as part of the training series.
_MIN_OVERLAP_LENGTH = 6


@dataclass(frozen=True, eq=False)
class _RowResults:
    """The predictions of all input rows, which each series fills in for its own rows."""

    bounds: Array  # (3, rows): forecast, low and high; NaN where unavailable
    # The number of steps since the last observed value.
    lead_times: Indices
    required_history: Indices
    # The number of missing values among the `required_history` preceding steps.
    imputed_counts: Indices
    is_repeated: Mask
    is_training_row: Mask
    # The lag-1 features of the rows that were predicted directly from observed values, by name.
    lag_one_columns: dict[str, Column]
    has_lag_features: Mask


def predict_series_rows(
    run: Run, table: Table, is_included: Mask, warnings: RowWarnings
) -> ProgressGenerator[RowPredictions]:
    """Predict each row from the preceding values. Rows of the training series are not scored."""
    prepared, row_count = prepare_training_series(run), table.row_count
    layout, series_indices = prepared.layout, find_series_indices(table, prepared)
    times = get_numeric_values(build_time_axis(table, layout))
    is_closed = layout.spacing.is_closed(times)
    warnings.add_warning(is_included & np.isnan(times), f"No answer: {layout.time_column} is blank.")
    warnings.add_warning(
        is_included & is_closed, "No answer: the training table never has this weekday or hour."
    )
    unknown_text = f"No answer: this {format_list(layout.series_columns)} was not seen in training."
    warnings.add_warning(is_included & (series_indices < 0), unknown_text)
    is_valid = is_included & ~np.isnan(times) & ~is_closed & (series_indices >= 0)
    results = _RowResults(
        bounds=np.full((3, row_count), np.nan),
        lead_times=np.zeros(row_count, dtype=int),
        required_history=np.zeros(row_count, dtype=int),
        imputed_counts=np.zeros(row_count, dtype=int),
        is_repeated=np.zeros(row_count, dtype=bool),
        is_training_row=np.zeros(row_count, dtype=bool),
        lag_one_columns={},
        has_lag_features=np.zeros(row_count, dtype=bool),
    )
    row_groups = group_rows(series_indices + 1)[1:]
    for index, rows in enumerate(row_groups):
        if is_valid[rows].any():
            predictor = _SeriesPredictor(run, prepared, index, table.take(rows), times[rows], is_valid[rows])
            steps = predictor.predict_rows(results, rows)
            yield from scale_progress(steps, index / len(row_groups), (index + 1) / len(row_groups))
    yield from _add_warnings(run, table, results, is_valid, warnings)
    # A row that is only a part of its step's sum cannot be compared with the forecast of that sum.
    is_scorable = is_included & ~results.is_training_row & ~(results.is_repeated & layout.is_summed)
    return results.bounds[0][:, None], build_interval_columns(layout.target, *results.bounds), is_scorable


def _add_warnings(
    run: Run, table: Table, results: _RowResults, is_valid: Mask, warnings: RowWarnings
) -> ProgressGenerator[None]:
    layout, has_prediction, lead_times = (
        get_series_fit(run).layout,
        ~np.isnan(results.bounds[0]),
        results.lead_times,
    )

    def format_history(row: int) -> str:
        return f"the {format_count(results.required_history[row], 'step')} before this one"

    warnings.add_warning(
        is_valid & ~has_prediction,
        lambda row: f"Not enough history: an answer needs {layout.target} at {format_history(row)}.",
    )
    warnings.add_warning(
        has_prediction & (lead_times > 1), lambda row: f"{lead_times[row]} steps after the last known value."
    )
    warnings.add_warning(
        has_prediction & (lead_times == 1) & (results.imputed_counts > 0),
        lambda row: (
            f"{layout.target} was estimated at {results.imputed_counts[row]} of {format_history(row)}."
        ),
    )
    warnings.add_warning(
        has_prediction & results.is_repeated,
        "Another row has the same time; the prediction is for their sum."
        if layout.is_summed
        else "Another row has the same time; their values were averaged.",
    )
    target = table.find_column(layout.target)
    is_future = has_prediction & (True if target is None else target.missing)
    for name in layout.past_inputs:
        if column := table.find_column(name):
            message = f"{name} is not a known input, so its value here does not affect this row."
            warnings.add_warning(is_future & ~column.missing, message)
        else:
            warnings.add_warning(has_prediction & ~is_future, f"{name} is absent; its last value was used.")
    # A blank label is a value: it means that there is no event.
    for column in (table[name] for name in layout.known_inputs):
        yield from warnings.check_inputs(
            run, Table((column,)), has_prediction & ~(column.is_labeled & column.missing)
        )
    lag_one_table = Table(tuple(results.lag_one_columns.values()))
    yield from warnings.check_inputs(run, lag_one_table, has_prediction & results.has_lag_features)


class _SeriesPredictor:
    """Predicts the rows of `table`, which belong to series `index` and have the training names.

    Rows where `is_included` is false get no prediction and supply no history.
    """

    def __init__(
        self, run: Run, prepared: PreparedSeries, index: int, table: Table, times: Array, is_included: Mask
    ) -> None:
        self.run, self.prepared, self.index, self.layout = run, prepared, index, prepared.layout
        self.model, self.training_series = get_series_fit(run).models[index], prepared.series[index]
        self.required_history = self.model.lag_spec.required_history if self.model.lag_spec else 1
        self.series, self.step_indices, self.uses_history = self._merge_with_training_series(
            table, times, is_included
        )
        step_count = self.series.table.row_count
        self.is_observed = ~self.series.table[self.layout.target].missing
        self.row_counts = np.bincount(self.step_indices[self.step_indices >= 0], minlength=step_count)
        self.lead_times = (
            np.arange(step_count) - np.append(-1, find_last_known_indices(self.is_observed))[:step_count]
        )

    def _merge_with_training_series(
        self, table: Table, times: Array, is_included: Mask
    ) -> tuple[ResampledSeries, Indices, bool]:
        """Return the merged series, each row's step index, and whether it has the training history."""
        layout, training_series = self.layout, self.training_series
        training_columns = [training_series.table[name] for name in (layout.target, *layout.inputs)]
        input_columns = [
            mask_excluded_rows(
                table.find_column(column.name) or append_missing(column.take(slice(0)), table.row_count),
                is_included,
            )
            for column in training_columns
        ]
        values = get_numeric_values(input_columns[0])
        if layout.time_column:
            times = np.where(is_included, times, np.nan)
            uses_history = self._can_use_training_history(times, ~np.isnan(values))
        else:
            overlap_start = _find_overlap_start(training_columns[0].values, values)
            times = make_step_column(table.row_count, layout.target, 1 + (overlap_start or 0)).values
            uses_history = overlap_start is not None
        history_indices = np.flatnonzero(
            uses_history & ~np.isin(training_series.time.values, times[~np.isnan(values)])
        )
        time = replace(
            training_series.time, values=np.append(training_series.time.values[history_indices], times)
        )
        if layout.spacing.is_regular:
            gaps = layout.spacing.count_steps_between(np.unique(time.values[~time.missing]))
            length = int(np.minimum(gaps, MAX_HORIZON + 1).sum())
            limits.check_limit(
                length, limits.MAX_ROWS, "steps in a series", f'Check "{time.name}" for wrong times.'
            )
        columns = [
            _concatenate_columns(training_column.take(history_indices), column)
            for training_column, column in zip(training_columns, input_columns, strict=True)
        ]
        last_time = time.values[~columns[0].missing].max(initial=-np.inf)
        series = resample_rows(time, columns, layout, last_time, MAX_HORIZON + 1)
        return series, series.step_indices[len(history_indices) :], uses_history

    def _can_use_training_history(self, times: Array, has_value: Mask) -> bool:
        """Return whether the training series may supply history. Raise `UserError` if spacings differ."""
        spacing, training_times = self.layout.spacing, self.training_series.time.values
        unique_times = np.unique(times[~np.isnan(times)])
        if not spacing.is_regular:
            return bool(
                len(unique_times)
                and unique_times[0] - training_times[-1] <= 2 * np.diff(training_times).max(initial=0)
            )
        spacing_ratio = (
            np.median(np.diff(spacing.to_ticks(unique_times))) / spacing.step
            if len(unique_times) > 3
            else 1.0
        )
        if spacing_ratio < 0.75 or (
            spacing_ratio > 1.5 and has_value.any() and not self.layout.is_absent_zero
        ):
            actual_spacing = infer_sampling_interval(
                replace(self.training_series.time, values=unique_times)
            ).text
            raise UserError(
                f"The series was learned in steps of {spacing.text}, but "
                f'"{self.training_series.time.name}" in the new '
                f"rows goes in steps of {actual_spacing}. Give rows that are spaced like the training rows."
            )
        return True

    def _iter_segments(self) -> Iterator[tuple[int, int, int]]:
        """Yield (start, end, next_start) for each run of observed values without a long gap."""
        observed_indices, training_times = np.flatnonzero(self.is_observed), self.training_series.time.values
        is_break = np.diff(observed_indices) > max(self.required_history, DEFAULT_LAG_COUNT)
        if self.model.smoothing and self.uses_history:
            # The model was fitted across the gaps of the training series.
            times = self.series.time.values[observed_indices]
            is_break &= (times[:-1] < training_times[0]) | (times[1:] > training_times[-1])
        if len(observed_indices):
            starts = observed_indices[np.append(True, is_break)].tolist()
            ends = (observed_indices[np.append(is_break, True)] + 1).tolist()
            yield from zip(starts, ends, [*starts[1:], len(self.is_observed)], strict=True)

    def _find_first_step(self, start: int) -> int | None:
        """Return the offset of step `start` in the training series, or None if it is unknown."""
        spacing, first_time = self.layout.spacing, self.training_series.time.values[0]
        if not self.uses_history:
            return None
        if spacing.is_regular:
            return int(spacing.count_steps_after(first_time, self.series.time.values[start : start + 1])[0])
        return start - int(np.searchsorted(self.series.time.values, first_time))

    def predict_rows(self, results: _RowResults, rows: Indices) -> ProgressGenerator[None]:
        """Fill in `results` at `rows`, the indices of this series' rows in the whole input."""
        step_count, has_step = len(self.is_observed), self.step_indices >= 0
        rows, steps, bounds = rows[has_step], self.step_indices[has_step], np.full((3, step_count), np.nan)
        for start, end, next_start in self._iter_segments():
            if end - start < self.required_history:
                continue
            yield Progress("Answering rows", start / step_count)
            segment = self.series.slice_steps(min(next_start, end + MAX_HORIZON), start)
            forecaster = SeriesForecaster(
                self.run, self.prepared, self.index, segment, end - start, self._find_first_step(start)
            )
            requested = np.flatnonzero(self.row_counts[start : start + segment.table.row_count])
            if len(past := requested[(requested >= self.required_history) & (requested < end - start)]):
                bounds[:, start + past] = yield from forecaster.predict_steps(
                    past, self.lead_times[start + past]
                )
                is_one_step = np.isin(steps, start + past) & (self.lead_times[steps] == 1)
                self._collect_lag_features(forecaster, results, rows[is_one_step], steps[is_one_step] - start)
            if len(future := requested[requested >= end - start] - (end - start)):
                bounds[:, end + future] = (yield from forecaster.forecast_ahead(int(future[-1]) + 1))[
                    :, future
                ]
        missing_counts = np.append(0, np.cumsum(~self.is_observed))
        results.bounds[:, rows], results.lead_times[rows] = bounds[:, steps], self.lead_times[steps]
        results.required_history[rows], results.is_repeated[rows] = (
            self.required_history,
            self.row_counts[steps] > 1,
        )
        results.imputed_counts[rows] = (
            missing_counts[steps] - missing_counts[np.maximum(steps - self.required_history, 0)]
        )
        results.is_training_row[rows] = self._find_training_steps()[steps]

    def _collect_lag_features(
        self, forecaster: SeriesForecaster, results: _RowResults, rows: Indices, steps: Indices
    ) -> None:
        if self.model.lag_spec is None:
            return
        results.has_lag_features[rows] = True
        for column in build_lag_table(forecaster.series, self.model.lag_spec).columns:
            if (
                column.name.startswith("1 back: ")
                and column.name.removeprefix("1 back: ") not in self.layout.known_inputs
            ):
                if column.name not in results.lag_one_columns:
                    missing = append_missing(column.take(slice(0)), len(results.lead_times))
                    results.lag_one_columns[column.name] = missing
                results.lag_one_columns[column.name].values[rows] = column.values[steps]

    def _find_training_steps(self) -> Mask:
        """Return a mask of the steps whose time and target value both match the training series."""
        training_series, name = self.training_series, self.layout.target
        indices = np.searchsorted(training_series.time.values, self.series.time.values).clip(
            max=training_series.table.row_count - 1
        )
        return (training_series.time.values[indices] == self.series.time.values) & (
            training_series.table[name].values[indices] == self.series.table[name].values
        )


def _concatenate_columns(first: Column, second: Column) -> Column:
    if not first.is_labeled:
        return replace(first, values=np.append(first.values, get_numeric_values(second)))
    second = second.as_category()
    codes = np.where(second.missing, -1, second.values + len(first.labels))
    return replace(first, values=np.append(first.values, codes), labels=first.labels + second.labels)


def _find_overlap_start(training_values: Array, input_values: Array) -> int | None:
    """Return the index of `training_values` at which `input_values` starts, or None.

    The arrays must be equal over their whole overlap.
    """
    if min(len(training_values), len(input_values)) < _MIN_OVERLAP_LENGTH:
        return None
    head = input_values[:_MIN_OVERLAP_LENGTH]
    windows = sliding_window_view(training_values, _MIN_OVERLAP_LENGTH)
    is_match = ((windows == head) | (np.isnan(windows) & np.isnan(head))).all(axis=1)
    for start in np.flatnonzero(is_match)[:100].tolist():
        overlap_length = min(len(training_values) - start, len(input_values))
        if np.array_equal(
            training_values[start : start + overlap_length], input_values[:overlap_length], equal_nan=True
        ):
            return start
    return None
