"""How a run does on the rows that an update added, and which of its inputs have shifted."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.distribution_shift import InputShift, find_input_shifts
from neurosim.data.preparation import get_source_table
from neurosim.data.row_matching import match_rows
from neurosim.data.table import Table
from neurosim.data.updating import TableUpdate
from neurosim.inference.prediction import (
    Predictions,
    get_required_columns,
    get_target_source_columns,
    match_columns,
)
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.project.run import Run

_MIN_ROWS_FOR_COMPARISON = 10


@dataclass(frozen=True, eq=False)
class RunCheck:
    run: Run
    # The number of usable new rows that are not in the run's own table.
    row_count: int = 0
    # The score as text, or why there is none.
    notes: tuple[str, ...] = ()
    # The misclassification rate or RMSE on the new rows, and in the run's test; None for a time series.
    error: float | None = None
    test_error: float | None = None
    # Whether the 95% intervals of the two errors are disjoint, with the new one above.
    is_degraded: bool = False
    shifts: tuple[InputShift, ...] = ()


def check_run(
    run: Run, update: TableUpdate, predict_table: Callable[[Run, Table], ProgressGenerator[Predictions]]
) -> ProgressGenerator[RunCheck]:
    """Score `run` on the new rows of `update`. A failure is reported in the notes, and never raised."""
    try:
        yield Progress("Finding the new rows")
        rows = _select_unseen_rows(run, update)
        if not rows.row_count:
            return RunCheck(run)
        predictions, table = (yield from predict_table(run, rows)), match_columns(run, rows, {})
        yield Progress("Comparing the inputs")
        experiment = run.requested_experiment
        inputs = [c.take(experiment.dataset.usable_rows) for c in experiment.inputs if c.name in table.names]
        check = RunCheck(run, rows.row_count, predictions.notes[1:])
        if run.series is not None:
            return check
        return _with_errors(
            replace(check, shifts=tuple(find_input_shifts(inputs, table))), table, predictions.values
        )
    except UserError as error:
        return RunCheck(run, notes=(f"{run.name} could not be checked on the new rows. {error}",))


def _select_unseen_rows(run: Run, update: TableUpdate) -> Table:
    """Return the usable added rows, except those that differ from a row of `run` only in unused columns."""
    table, run_table = get_source_table(update.dataset), get_source_table(run.requested_experiment.dataset)
    names = dict.fromkeys((*get_required_columns(run), *get_target_source_columns(run)))
    table = Table(tuple(table[name] for name in names))
    unseen_rows = np.flatnonzero(match_rows([run_table[name] for name in names], table) < 0)
    return table.take(
        np.intersect1d(np.intersect1d(unseen_rows, update.added_rows), update.dataset.usable_rows)
    )


def _with_errors(check: RunCheck, table: Table, predictions: Array) -> RunCheck:
    target, evaluation = check.run.model.target, evaluate_run(check.run)
    actual = target.get_actual(table)
    is_scored = target.find_known_rows(actual) & ~np.isnan(predictions[:, 0])
    if not is_scored.any():
        return check
    errors = target.compute_row_errors(predictions[is_scored], actual[is_scored])
    check = replace(check, error=target.aggregate_errors(errors))
    if evaluation is None:
        return check
    with np.errstate(all="ignore"):
        low_mean = max(0.0, errors.mean() - 1.96 * errors.std() / len(errors) ** 0.5)
    is_degraded = target.aggregate_errors(np.array([low_mean])) > evaluation.error.high
    return replace(
        check,
        test_error=evaluation.error.value,
        is_degraded=is_degraded and len(errors) >= _MIN_ROWS_FOR_COMPARISON,
    )
