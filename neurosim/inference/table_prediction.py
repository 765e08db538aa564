"""Prediction on a table of new rows, with warnings and scores."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_count
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.core.threads import limit_blas_threads
from neurosim.data.dataset import Dataset, PredictionDataset
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.prediction import (
    Predictions,
    match_columns,
    with_time_formats,
    with_unique_names,
)
from neurosim.inference.prediction_columns import select_prediction_columns
from neurosim.inference.row_warnings import RowWarnings
from neurosim.model_selection.splitting import find_training_duplicates
from neurosim.project.run import Run
from neurosim.project.targets import RegressionTargets

# The predictions, their output columns, and a mask of the rows that may be scored.
RowPredictions = tuple[Array, list[Column], Mask]
# Takes the run, the matched table, a mask of the rows to predict, and the warnings to add to.
RowPredictor = Callable[[Run, Table, Mask, RowWarnings], ProgressGenerator[RowPredictions]]


def build_predictions(
    run: Run,
    data: Dataset | Table,
    predict_rows: RowPredictor,
    mapping: Mapping[str, str],
    raw: bool,
    is_held_out: bool = False,
) -> ProgressGenerator[Predictions]:
    """Apply `predict_rows` to `data`, and add the warnings and scores.

    Excluded rows stay in the output, without a prediction. `is_held_out` states that `predict_rows` scores
    no row with a model that was trained on it.
    """
    input_table = data.table if isinstance(data, Dataset) else data
    table, warnings, target = (
        match_columns(run, input_table, mapping),
        RowWarnings(input_table.row_count),
        run.model.target,
    )
    is_included = np.ones(input_table.row_count, dtype=bool)
    is_included[list(data.excluded_rows) if isinstance(data, Dataset) else []] = False
    warnings.add_warning(~is_included, "No answer: this row was left out when the table was read.")
    with limit_blas_threads():
        predictions, added_columns, is_unseen = yield from scale_progress(
            predict_rows(run, table, is_included, warnings), 0, 0.8
        )
        if raw:
            added_columns += yield from scale_progress(
                _build_raw_output_columns(run, table, is_included), 0.8, 0.85
            )
    has_target = all(table.find_column(name) for name in target.names)
    score_notes = (
        _score_rows(run, table, predictions, is_unseen, added_columns, warnings) if has_target else []
    )
    added_columns.append((yield from scale_progress(warnings.build_column(), 0.85, 1)))
    predicted_count, warning_count = (
        int((~added_columns[0].missing).sum()),
        int((~added_columns[-1].missing).sum()),
    )
    note = (
        f"Run {run.number} predicted "
        f"{f'{predicted_count:,} of ' * (predicted_count < input_table.row_count)}"
        f"{format_count(input_table.row_count, 'row')}"
    )
    note += (
        f"; {warning_count:,} {'has' if warning_count == 1 else 'have'} warnings." if warning_count else "."
    )
    if (
        score_notes
        and run.series is None
        and not is_held_out
        and (
            is_training_duplicate := find_training_duplicates(
                run.effective_experiment, run.split.final_rows, table
            )
        ).any()
    ):
        score_notes.append(
            f"It was trained on {is_training_duplicate.sum():,} of them, so this flatters it; its test is "
            f"the fair score."
        )
    if run.series is not None and (is_included & ~is_unseen).any():
        score_notes.append(
            f"{format_count(int((is_included & ~is_unseen).sum()), 'row')} of the training series"
            f"{' or of a summed step' * run.series.layout.is_summed}: not scored."
        )
    prediction_columns = select_prediction_columns(run)
    columns = with_unique_names(
        [*with_time_formats(added_columns, run), *prediction_columns.build_probability_columns(predictions)],
        input_table,
    )
    return Predictions(
        input_table,
        columns[: len(added_columns)],
        predictions,
        (note, *score_notes, *prediction_columns.build_notes(predictions)),
        _get_verbatim_columns(data),
        table,
        columns[len(added_columns) :],
    )


def predict_tabular_rows(
    run: Run, table: Table, is_included: Mask, warnings: RowWarnings
) -> ProgressGenerator[RowPredictions]:
    """Predict each row from its own inputs."""
    predictions = yield from scale_progress(run.model.predict_in_chunks(table), 0, 0.95)
    return (
        yield from scale_progress(
            complete_tabular_rows(run, table, predictions, is_included, warnings), 0.95, 1
        )
    )


def complete_tabular_rows(
    run: Run, table: Table, predictions: Array, is_included: Mask, warnings: RowWarnings
) -> ProgressGenerator[RowPredictions]:
    """Add the warnings and build the columns for `predictions`, which are changed in place."""
    yield from warnings.check_inputs(run, table, is_included)
    is_predicted = is_included & np.isfinite(predictions).all(axis=1)
    warnings.add_warning(is_included & ~is_predicted, "No number could be computed for this row.")
    predictions[~is_predicted] = np.nan
    columns = select_prediction_columns(run).build_columns(table, predictions, is_predicted, warnings)
    return predictions, columns, is_included


def _get_verbatim_columns(data: Dataset | Table) -> tuple[Column, ...]:
    if not isinstance(data, PredictionDataset):
        return ()
    # Predictions are written with decimal points, and one file must not mix decimal separators.
    has_decimal_comma = data.resolved_options.decimal == ","
    return tuple(
        c
        for c in data.verbatim_columns
        if not (has_decimal_comma and data.table[c.name].column_type is ColumnType.NUMBER)
    )


def _build_raw_output_columns(run: Run, table: Table, is_included: Mask) -> ProgressGenerator[list[Column]]:
    names = select_prediction_columns(run).raw_output_names
    identity = RegressionTargets(names, (0.0,) * len(names), (1.0,) * len(names))
    outputs = yield from replace(run.model, target=identity).predict_in_chunks(table)
    values = np.where(is_included, outputs.T.round(6), np.nan)
    return [Column(f"output_{x}", ColumnType.NUMBER, y) for x, y in zip(names, values, strict=True)]


def _score_rows(
    run: Run,
    table: Table,
    predictions: Array,
    row_mask: Mask,
    added_columns: list[Column],
    warnings: RowWarnings,
) -> list[str]:
    target = run.model.target
    is_scorable = row_mask & target.find_known_rows(target.get_actual(table)) & ~np.isnan(predictions[:, 0])
    if not is_scorable.any():
        return []
    return [
        select_prediction_columns(run).score_rows(table, predictions, is_scorable, added_columns, warnings)
    ]
