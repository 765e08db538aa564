"""Future values of the known inputs, from the training table's last rows or from a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_list
from neurosim.data.encoding import find_label_indices, get_numeric_values
from neurosim.data.preparation import build_plan
from neurosim.data.series import ResampledSeries
from neurosim.data.step_plan import StepPlan
from neurosim.data.table import Column, Table, normalize_name
from neurosim.forecasting.series_layout import build_time_axis, label_series
from neurosim.forecasting.series_preparation import PreparedSeries, drop_filtered_rows
from neurosim.project.results.forecasting import SeriesLayout
from neurosim.project.run import Run


@dataclass(frozen=True, eq=False)
class PlannedCells:
    """The values of one input at `lead_times`. A missing label is a value too: it means no event."""

    # The label of the series; None for every series.
    label: str | None
    lead_times: Indices
    column: Column


@dataclass(frozen=True, eq=False)
class Plan:
    # By (series index, input name). Later entries override earlier ones.
    values: dict[tuple[int, str], list[PlannedCells]]
    # Messages on the planned values that have no effect.
    notes: tuple[str, ...]

    def apply_to(self, series: ResampledSeries, index: int, end: int) -> ResampledSeries:
        """Return `series`, whose future starts at step `end`, with the planned values of series `index`."""
        columns = []
        for column in series.table.columns:
            values = column.values.copy()
            for planned in self.values.get((index, column.name), []):
                values[end + planned.lead_times - 1] = planned.column.values
            columns.append(replace(column, values=values))
        return replace(series, table=Table(tuple(columns)))

    def find_unplanned_steps(self, index: int, name: str, horizon: int) -> Mask:
        lead_times = [planned.lead_times for planned in self.values.get((index, name), [])]
        return ~np.isin(np.arange(1, horizon + 1), np.concatenate([[], *lead_times]))


def find_series_indices(table: Table, prepared: PreparedSeries) -> Indices:
    """Return the index in `prepared` of the series of each row of `table`; -1 if it is not there."""
    indices, labels = label_series(table, prepared.layout.series_columns)
    index_by_label = {label: index for index, label in enumerate(prepared.labels)}
    index_by_key = {normalize_name(label): index for label, index in index_by_label.items()}
    matches = [index_by_label.get(label, index_by_key.get(normalize_name(label), -1)) for label in labels]
    return np.array(matches, dtype=int)[indices]


def read_plan(
    run: Run, prepared: PreparedSeries, plan_table: Table | None, cells: Sequence[PlannedCells], horizon: int
) -> Plan:
    """Return the plan for `horizon` steps: the training table's, then `plan_table`, then `cells`."""
    layout, dataset, notes = (
        prepared.layout,
        drop_filtered_rows(run.requested_experiment.dataset),
        list[str](),
    )
    is_future = dataset.table[layout.target].missing
    is_future[list(dataset.excluded_rows)] = False
    if layout.time_column is None:
        is_future[: int(prepared.series[0].time.values[-1])] = False
    steps = build_plan(run.requested_experiment.dataset).select_columns(layout.known_inputs)
    all_cells = _compute_time_formulas(prepared, steps, horizon)
    if is_future.any() and layout.known_inputs:
        all_cells += _extract_cells(prepared, dataset.table.take(np.flatnonzero(is_future)), horizon)[0]
    if plan_table is not None:
        plan_table = _apply_steps(steps, plan_table, layout)
        table_cells, is_used = _extract_cells(prepared, plan_table, horizon)
        all_cells, notes = (
            all_cells + table_cells,
            _describe_unused_values(layout, plan_table, is_used, horizon),
        )
    values: dict[tuple[int, str], list[PlannedCells]] = {}
    index_by_label = {label: index for index, label in enumerate(prepared.labels)}
    for planned in (*all_cells, *cells):
        reference = dataset.table[planned.column.name]
        column = _convert_column(planned.column, reference)
        if (is_unseen := column.missing & ~planned.column.missing).any():
            notes.append(
                f'{column.name} "{planned.column.format_cell(int(is_unseen.argmax()))}" is new, so it has '
                "no effect."
            )
        is_given = (planned.lead_times <= horizon) & (column.is_labeled | ~column.missing)
        planned = PlannedCells(
            planned.label, planned.lead_times[is_given], column.take(np.flatnonzero(is_given))
        )
        for label in prepared.labels if planned.label is None else {planned.label} & index_by_label.keys():
            values.setdefault((index_by_label[label], column.name), []).append(
                _average_repeated_steps(planned)
            )
    return Plan(values, tuple(dict.fromkeys(notes)))


def _compute_time_formulas(prepared: PreparedSeries, steps: StepPlan, horizon: int) -> list[PlannedCells]:
    """Return the future values of the known inputs that are formulas of the time, such as its weekday."""
    layout, cells = prepared.layout, []
    names = [
        name
        for name in steps.find_computable_names([layout.time_column or ""])
        if name in layout.known_inputs
    ]
    for label, series in zip(prepared.labels, prepared.series, strict=True) if names else ():
        time = replace(series.time, values=layout.spacing.generate_future_times(series.time.values, horizon))
        table, _ = steps.select_columns(names).apply_to_table(Table((time,)))
        cells += [PlannedCells(label, np.arange(1, horizon + 1), table[name]) for name in names]
    return cells


def _apply_steps(steps: StepPlan, table: Table, layout: SeriesLayout) -> Table:
    """Replace the source columns in `table` by the known inputs that are computed from them."""
    names = steps.find_computable_names(filter(table.find_column, steps.input_names))
    steps = steps.select_columns(set(names).intersection(layout.known_inputs))
    table, _ = steps.apply_to_table(table)
    kept_names = {*layout.known_inputs, *layout.time_source_columns, *layout.series_columns}
    consumed_columns = [table[name] for name in {*steps.input_names, *steps.formula_names} - kept_names]
    return Table(tuple(column for column in table.columns if column not in consumed_columns))


def _describe_unused_values(layout: SeriesLayout, table: Table, is_used: Mask, horizon: int) -> list[str]:
    """Return messages on the rows and columns of `table` without effect. Raise `UserError` if all are."""
    if not layout.known_inputs:
        raise UserError(
            "This run has no known input, so planned values cannot act. Mark one as known in advance "
            "(--known-input COLUMN) and train again."
        )
    if not any(map(table.find_column, layout.known_inputs)):
        expected = format_list([f'"{name}"' for name in layout.known_inputs], 10)
        raise UserError(f"The planned values have no column of a known input. Expected: {expected}.")
    notes = []
    if not is_used.all():
        notes.append(
            f"Not used: {format_count(int((~is_used).sum()), 'planned row')}, such as row "
            f"{is_used.argmin() + 1}, "
            f"outside the {format_count(horizon, 'step')} or the series that are forecast."
        )
    structural_names = (layout.time_column, *layout.time_source_columns, *layout.series_columns)
    used_columns = {table.find_column(name) for name in (*structural_names, *layout.known_inputs) if name}
    if unused := [f'"{x.name}"' for x in table.columns if x not in used_columns and not x.missing.all()]:
        notes.append(f"Not used, as they are not known inputs: the planned values of {format_list(unused)}.")
    return notes


def _extract_cells(prepared: PreparedSeries, table: Table, horizon: int) -> tuple[list[PlannedCells], Mask]:
    """Return the known inputs of `table` by series and lead time, and a mask of the rows that were used.

    Without the series columns a row applies to every series, and without the time to the next step.
    """
    layout, cells, is_used = prepared.layout, [], np.zeros(table.row_count, dtype=bool)
    has_time, has_series = (
        bool(names) and all(map(table.find_column, names))
        for names in (layout.time_source_columns, layout.series_columns)
    )
    times = get_numeric_values(build_time_axis(table, layout)) if has_time else np.zeros(table.row_count)
    series_indices = find_series_indices(table, prepared) if has_series else None
    for index, series in enumerate(prepared.series):
        is_own = ~np.isnan(times) & (True if series_indices is None else series_indices == index)
        rows, last_time = np.flatnonzero(is_own), series.time.values[-1]
        if not has_time:
            lead_times = np.arange(1, len(rows) + 1)
        elif layout.spacing.is_regular:
            lead_times = layout.spacing.count_steps_after(last_time, times[rows])
            lead_times[layout.spacing.is_closed(times[rows])] = 0
        else:
            lead_times = np.searchsorted(
                np.unique(times[rows][times[rows] > last_time]), times[rows], "right"
            )
        is_in_range = (lead_times >= 1) & (lead_times <= horizon)
        is_used[rows[is_in_range]] = True
        cells += [
            PlannedCells(
                prepared.labels[index],
                lead_times[is_in_range],
                replace(table[name].take(rows[is_in_range]), name=name),
            )
            for name in filter(table.find_column, layout.known_inputs)
        ]
    return cells, is_used


def _convert_column(column: Column, reference: Column) -> Column:
    """Return `column` with the type and labels of `reference`. An unseen label becomes missing."""
    if not reference.is_labeled:
        return replace(reference, values=get_numeric_values(column))
    codes = find_label_indices(column, reference.labels)
    return replace(reference, values=np.where(codes < len(reference.labels), codes, -1))


def _average_repeated_steps(planned: PlannedCells) -> PlannedCells:
    """Average the numbers that share a step, as in training. Of several labels, the last one applies."""
    if planned.column.is_labeled:
        return planned
    lead_times, indices, counts = np.unique(planned.lead_times, return_inverse=True, return_counts=True)
    return PlannedCells(
        planned.label,
        lead_times,
        replace(planned.column, values=np.bincount(indices, planned.column.values) / counts),
    )
