"""Shapley values: each column's additive contribution to the prediction for one row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neurosim.analysis import shapley
from neurosim.analysis.incremental_predictor import estimate_multiplication_count
from neurosim.analysis.scores import Z_95
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, throttle_progress
from neurosim.data.table import ColumnType, Table
from neurosim.inference.prediction import get_model_columns
from neurosim.inspection.output_scores import (
    build_incremental_predictor,
    find_offset_index,
)
from neurosim.model_selection.cross_validation import subsample_rows
from neurosim.project.model import Model
from neurosim.project.run import Run

MAX_EXACT_COLUMN_COUNT = 10
_MULTIPLICATION_BUDGET = 6e9
_MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS = 8, 100
_MIN_PERMUTATION_COUNT, _MAX_PERMUTATION_COUNT = 2, 16


@dataclass(frozen=True, eq=False)
class ShapleyValues:
    """For each output, `base_value` plus the sum of `contributions` equals `prediction`."""

    columns: tuple[str, ...]
    cells: tuple[str, ...]  # The row's values, as text.
    base_value: Array  # (outputs,): the mean prediction over the background rows
    contributions: Array  # (columns, outputs)
    prediction: Array  # (outputs,)
    # (columns, outputs): half-widths of the 95% sampling intervals; None if `contributions` are exact.
    half_widths: Array | None
    background_row_count: int


def compute_shapley_values(run: Run, row: Table) -> ProgressGenerator[ShapleyValues]:
    """Compute Shapley values for `row`, a one-row table with the column types and labels of `run`.

    They are exact for up to `MAX_EXACT_COLUMN_COUNT` columns, and otherwise estimated by permutation
    sampling.
    """
    yield Progress("Preparing", 0.0)
    model, columns = run.model, get_model_columns(run)
    is_exact = len(columns) <= MAX_EXACT_COLUMN_COUNT
    affordable_row_count = (
        _MULTIPLICATION_BUDGET
        / estimate_multiplication_count(model.ensemble)
        / (1 << len(columns) if is_exact else 4 * len(columns))
    )
    background = yield from select_background_rows(
        run, int(np.clip(affordable_row_count, _MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS))
    )
    permutation_count = (
        None
        if is_exact
        else int(
            np.clip(
                2 * affordable_row_count / len(background), _MIN_PERMUTATION_COUNT, _MAX_PERMUTATION_COUNT
            )
        )
    )
    table = _prepend_row(row, run.effective_experiment.dataset.table.take(background), columns)
    values = model.target.compute_scores(model.predict(table))
    if not np.isfinite(values).all():
        raise UserError("No number can be computed for this row. Fill in its blanks, or choose another row.")
    means, variances = np.zeros((2, len(columns), values.shape[1]))

    def accumulate_estimates() -> Iterator[int]:
        for completed_count, estimates in enumerate(_iter_shapley_estimates(model, table, permutation_count)):
            means[:] += estimates.mean(axis=0) / len(background)
            variances[:] += estimates.var(axis=0, ddof=1) / permutation_count if permutation_count else 0
            yield completed_count

    yield from throttle_progress(
        accumulate_estimates(),
        lambda completed_count: Progress("Sharing out the answer", completed_count / len(background)),
    )
    base_value, prediction = values[1:].mean(axis=0), values[0]
    half_widths = None if is_exact else Z_95 * np.sqrt(variances) / len(background)
    cells = tuple(
        f"{c.values[0]:.8g}" if c.column_type is ColumnType.NUMBER and c.format_cell(0) else c.format_cell(0)
        for c in table.columns
    )
    return ShapleyValues(
        columns,
        cells,
        base_value,
        shapley.correct_rounding_error(means, prediction - base_value),
        prediction,
        half_widths,
        len(background),
    )


def select_background_rows(run: Run, max_row_count: int) -> ProgressGenerator[Indices]:
    """Return up to `max_row_count` training rows, at evenly spaced quantiles of their predictions."""
    rows = subsample_rows(run.split.final_rows)
    if len(rows) <= max_row_count:
        return rows
    predictions = yield from run.model.predict_in_chunks(run.effective_experiment.dataset.table, rows)
    order = run.model.target.sort_by_scores(run.model.target.compute_scores(predictions))
    return rows[order[((np.arange(max_row_count) + 0.5) * len(rows) / max_row_count).astype(int)]]


def _prepend_row(row: Table, background: Table, columns: tuple[str, ...]) -> Table:
    row_columns, background_columns = (
        {column.name: column for column in table.columns} for table in (row, background)
    )
    return Table(
        tuple(
            replace(
                row_columns[name],
                values=np.append(row_columns[name].values, background_columns[name].values),
            )
            for name in columns
        )
    )


def _iter_shapley_estimates(model: Model, table: Table, permutation_count: int | None) -> Iterator[Array]:
    """Yield an array (estimates, columns, outputs) for row 0 of `table` against each other row."""
    predictor, offset_index = (
        build_incremental_predictor(model, table.names),
        find_offset_index(model, table.names),
    )
    features, rng = model.encoder.encode(table, dtype=np.float32), np.random.default_rng(0)

    def compute_payoff(background_index: int, outputs: Array, uses_row_offset: Array) -> Array:
        return model.target.compute_scores(
            model.target.decode(outputs, table, np.where(uses_row_offset, 0, background_index))
        )

    for background_index in range(1, table.row_count):
        game = shapley.ShapleyGame(
            predictor,
            features[0],
            features[background_index],
            partial(compute_payoff, background_index),
            offset_index or 0,
        )
        yield np.array(
            [game.compute_exact_values()]
            if permutation_count is None
            else [game.sample_values(rng) for _ in range(permutation_count)]
        )
