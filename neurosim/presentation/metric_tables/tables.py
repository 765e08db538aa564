"""The tables that exist for both tasks."""

from itertools import product

import numpy as np

from neurosim.analysis.metrics import COST, list_metrics
from neurosim.core.arrays import Array, Indices
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.inference.prediction import with_unique_names
from neurosim.model_selection.error_breakdown import compute_error_breakdown
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.presentation.metric_tables.classification import ClassificationMetrics
from neurosim.presentation.metric_tables.common import (
    MetricCells,
    build_comparison_table,
    format_metric_cell,
    get_column_heading,
)
from neurosim.presentation.metric_tables.regression import RegressionMetrics
from neurosim.project.targets import ClassificationTarget


def _select_metrics(evaluation: Evaluation) -> ClassificationMetrics | RegressionMetrics:
    if isinstance(target := evaluation.run.model.target, ClassificationTarget):
        return ClassificationMetrics(evaluation, target)
    return RegressionMetrics(evaluation, target)


def build_score_table(evaluation: Evaluation) -> Table:
    """Build the table of test scores with 95% intervals, starting with `evaluation.metric`."""
    names = evaluation.run.model.target.names
    other_metrics = [m for m in list_metrics(evaluation.metric.is_classification) if m is not COST]
    cells: dict[Predictor, MetricCells] = {predictor: {} for predictor in evaluation.outcomes}
    for metric in dict.fromkeys([evaluation.metric, *other_metrics]):
        scored = evaluation.with_metric(metric)
        for (index, name), predictor in product(enumerate(names), cells):
            key = f"{metric.label} of {name}" if len(names) > 1 else metric.label, metric.formula
            cells[predictor][key] = format_metric_cell(scored, scored.estimate_error(predictor, index))
    for predictor, predictor_cells in cells.items():
        predictor_cells.update(_select_metrics(evaluation).format_further_scores(predictor))
    return build_comparison_table(evaluation, "Score", cells)


def build_error_measure_table(evaluation: Evaluation) -> Table:
    """Build the table of all error measures, in target units or, for classes, on the signed outputs."""
    return build_comparison_table(evaluation, "Measure", _select_metrics(evaluation).format_measures())


def compute_mean_fold_error(fold_errors: Array) -> float:
    """Return the mean of the defined `fold_errors`. AUC is undefined on a fold with one class."""
    defined_errors = fold_errors[~np.isnan(fold_errors)]
    return float(defined_errors.mean()) if len(defined_errors) else np.nan


def build_fold_table(evaluation: Evaluation, target_index: int = 0) -> Table:
    """Build the table of each fold's score, followed by the mean of the folds."""
    folds, row_counts = np.unique(evaluation.out_of_fold.folds, return_counts=True)
    columns = {
        "Fold": [*(f"Fold {fold + 1}" for fold in folds), "Mean"],
        "Test rows": [*(f"{row_count:,}" for row_count in row_counts), ""],
    }
    for predictor in evaluation.outcomes:
        errors = evaluation.compute_fold_errors(predictor, target_index)
        columns[get_column_heading(evaluation, predictor)] = [
            evaluation.metric.format_error(error) for error in (*errors, compute_mean_fold_error(errors))
        ]
    return make_table(columns)


def build_breakdown_table(evaluation: Evaluation, column_name: str, target_index: int = 0) -> Table:
    """Build the table of the model's and the naive baseline's score in each segment of a column."""
    segments = compute_error_breakdown(evaluation, column_name, target_index)
    scores = make_table(
        {
            "Test rows": [f"{segment.row_count:,}" for segment in segments],
            evaluation.metric.label: [format_metric_cell(evaluation, segment.error) for segment in segments],
            get_column_heading(evaluation, Predictor.NAIVE): [
                evaluation.metric.format_error(segment.naive_error) for segment in segments
            ],
        }
    )
    labels = make_table({scores.make_unique_name(column_name): [segment.label for segment in segments]})
    return Table((*labels.columns, *scores.columns))


def build_prediction_table(evaluation: Evaluation, prediction_indices: Indices) -> tuple[Table, Indices]:
    """Return the run's table with the selected predictions beside the target, and their row indices."""
    run, out_of_fold, target = evaluation.run, evaluation.out_of_fold, evaluation.run.model.target
    input_table, rows = run.effective_experiment.dataset.table, out_of_fold.rows[prediction_indices]

    def scatter_column(column: Column) -> Column:
        cells = (
            np.full(input_table.row_count, -1, np.int32)
            if column.labels
            else np.full(input_table.row_count, np.nan)
        )
        # A row that was tested more than once shows its first prediction in `prediction_indices`.
        cells[rows[::-1]] = column.values[prediction_indices[::-1]]
        return Column(column.name, column.column_type, cells, column.labels)

    fold_column = Column("fold", ColumnType.NUMBER, out_of_fold.folds + 1.0)
    added_columns = list(
        map(scatter_column, [*_select_metrics(evaluation).build_prediction_columns(), fold_column])
    )
    targets = [input_table[name] for name in target.names]
    other_columns = [column for column in input_table.columns if column not in targets]
    first_indices = np.sort(np.unique(rows, return_index=True)[1])
    return Table((*targets, *with_unique_names(added_columns, input_table), *other_columns)), rows[
        first_indices
    ]


def build_worst_rows_table(evaluation: Evaluation) -> Table:
    """Build the table of test rows, with the largest residuals or most confident errors first."""
    severity = _select_metrics(evaluation).compute_error_severities()
    table, rows = build_prediction_table(evaluation, np.argsort(-severity, kind="stable"))
    row_number_columns = with_unique_names([Column("row", ColumnType.NUMBER, rows + 1.0)], table)
    return Table((*row_number_columns, *table.take(rows).columns))
