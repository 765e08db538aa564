"""The test error within each value, or range of values, of one column."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis.scores import Score
from neurosim.core.arrays import Indices
from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.project.run import Run

_MAX_SEGMENT_COUNT, _RANGE_COUNT = 12, 5
_MAX_NUMBER_LENGTH = 7


@dataclass(frozen=True)
class Segment:
    """The test rows that share a value or a range of values."""

    label: str
    row_count: int
    error: Score
    naive_error: float


def get_breakdown_column(run: Run) -> str | None:
    """Return the column of the setting `breakdown_column`, if the table that `run` was tested on has it."""
    name = run.requested_experiment.settings.breakdown_column
    column = run.effective_experiment.dataset.table.find_column(name) if name else None
    return column.name if column else None


def compute_error_breakdown(evaluation: Evaluation, column_name: str, target_index: int = 0) -> list[Segment]:
    """Return the error of each segment of column `column_name`. Every test row is in one segment."""
    rows, metric, clusters = evaluation.out_of_fold.rows, evaluation.metric, evaluation.clusters
    segment_indices, labels = _assign_segments(
        evaluation.run.effective_experiment.dataset.table[column_name].take(rows)
    )
    outcomes, naive_outcomes = (
        evaluation.outcomes[predictor].select_target(target_index)
        for predictor in (Predictor.MODEL, Predictor.NAIVE)
    )
    segments = []
    for segment_index, label in enumerate(labels):
        if len(indices := np.flatnonzero(segment_indices == segment_index)):
            error = metric.estimate_error(
                outcomes.take(indices), None if clusters is None else clusters[indices]
            )
            naive_error = metric.compute_error(naive_outcomes.take(indices))
            segments.append(Segment(label, len(np.unique(rows[indices])), error, naive_error))
    return segments


def _assign_segments(column: Column) -> tuple[Indices, list[str]]:
    """Return each cell's segment index and the segments' labels, which end with other and missing cells."""
    present_rows = np.flatnonzero(~column.missing)
    values, first_indices, value_indices, counts = np.unique(
        column.values[present_rows], return_index=True, return_inverse=True, return_counts=True
    )

    def format_value(value_index: int | np.integer) -> str:
        text = column.format_cell(int(present_rows[first_indices[value_index]]))
        is_long_number = column.column_type is ColumnType.NUMBER and len(text) > _MAX_NUMBER_LENGTH
        return format_number(float(values[value_index]), 4) if is_long_number else text

    if column.is_labeled or len(values) <= _MAX_SEGMENT_COUNT:
        listed = np.sort(np.argsort(-counts, kind="stable")[:_MAX_SEGMENT_COUNT])
        labels = list(map(format_value, listed))
        segment_by_value = np.full(len(values), len(listed))
        segment_by_value[listed] = np.arange(len(listed))
    else:
        quantiles = (np.cumsum(counts) - counts / 2) * _RANGE_COUNT // len(present_rows)
        _, starts, segment_by_value = np.unique(quantiles, return_index=True, return_inverse=True)
        labels = [
            format_value(start) if start == end else f"{format_value(start)} to {format_value(end)}"
            for start, end in zip(starts, np.append(starts[1:], len(values)) - 1, strict=True)
        ]
    segment_indices = np.full(len(column.values), len(labels) + 1)
    segment_indices[present_rows] = segment_by_value[value_indices]
    return segment_indices, [*labels, "(other values)", "(blank)"]
