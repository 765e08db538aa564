"""Evaluation plots of a run's out-of-fold predictions."""

import numpy as np

from neurosim.analysis import scores
from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Color
from neurosim.presentation import metric_tables
from neurosim.presentation.metric_tables.common import get_column_heading

_CURVE_POINTS = 600
_PREDICTOR_STYLES: dict[Predictor, tuple[Color, str]] = {
    Predictor.MODEL: (0, "solid"),
    Predictor.LINEAR: (1, "dashed"),
    Predictor.NAIVE: ("muted", "dotted"),
}


def build_confusion_figure(evaluation: Evaluation, max_annotated_class_count: int = 14) -> Figure:
    """Plot the confusion matrix, with counts if it has at most `max_annotated_class_count` classes."""
    matrix = metric_tables.compute_confusion_matrix(evaluation)
    fractions = matrix.counts / np.maximum(matrix.counts.sum(axis=1, keepdims=True), 1)
    row_count, column_count = fractions.shape
    font_scale = 1.7 if row_count <= 3 else 1.3 if row_count <= 5 else 1
    font_scale = min(font_scale, 1.3) if matrix.counts.max() >= 1000 else font_scale
    is_misclassified = ~np.eye(row_count, column_count, dtype=bool)
    is_misclassified[len(metric_tables.get_class_labels(evaluation)) :] = True

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Predicted", "Actual", matrix.predicted_labels, matrix.actual_labels, grid=False)
        opacity = np.where(fractions > 0, 0.05 + 0.5 * np.sqrt(fractions), 0)
        canvas.draw_image(
            canvas.colors.make_rgba_image([0, "bad"], is_misclassified.astype(int), opacity),
            (-0.5, column_count - 0.5),
            (-0.5, row_count - 0.5),
        )
        if max(row_count, column_count) <= max_annotated_class_count:
            for (row, column), cell_count in np.ndenumerate(matrix.counts):
                canvas.draw_text(
                    column, row, f"{cell_count:,}", "text" if cell_count else "faint", scale=font_scale
                )

    def build_table() -> Table:
        labeled_counts = zip(matrix.predicted_labels, matrix.counts.T.astype(float), strict=True)
        counts = (Column(f"Predicted {label}", ColumnType.NUMBER, values) for label, values in labeled_counts)
        return Table((make_column("Actual", matrix.actual_labels), *counts))

    return Figure("Confusion matrix", draw_figure, build_table)


def build_predictions_figure(evaluation: Evaluation, target: int, as_residuals: bool) -> Figure:
    """Plot predicted against actual values, or residuals. Point ids index the held-out predictions."""
    name, row_indices = evaluation.run.model.target.names[target], evaluation.out_of_fold.rows
    actual, predicted = evaluation.run.test_targets[:, target], evaluation.out_of_fold.predictions[:, target]
    x, y = (predicted, actual - predicted) if as_residuals else (actual, predicted)
    titles = (
        (f"Predicted {name}", "Actual − predicted")
        if as_residuals
        else (f"Actual {name}", f"Predicted {name}")
    )

    def format_tooltip(index: int) -> str:
        return (
            f"Row {row_indices[index] + 1}: {format_number(actual[index], 5)}, predicted "
            f"{format_number(predicted[index], 5)}"
        )

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(*titles)
        x_range = [x.min(), x.max()]
        canvas.draw_line(
            x_range, [0, 0] if as_residuals else x_range, color="muted", style="dotted", width=1.5
        )
        canvas.draw_points(x, y, size=6, opacity=0.6, ids=np.arange(len(x)), get_tooltip=format_tooltip)

    return Figure("Residuals" if as_residuals else "Predicted against actual", draw_figure)


def build_ranking_figure(evaluation: Evaluation, class_index: int, as_lift: bool) -> Figure:
    curves = metric_tables.compute_ranking_curves(
        evaluation, class_index, scores.compute_lift_curve if as_lift else scores.compute_roc_curve
    )
    if as_lift:
        kind, titles, y_scale = (
            "Lift",
            ("Rows taken, likeliest first (%)", "Times as many cases as by chance"),
            1,
        )
    else:
        kind, titles, y_scale = "ROC", ("False positive rate (%)", "True positive rate (%)"), 100

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(*titles)
        for predictor, (x, y) in curves.items():
            if len(x) == 1:
                x, y = np.array([0, 1]), np.repeat(y, 2)
            sample_indices = np.unique(np.linspace(0, len(x) - 1, _CURVE_POINTS).round().astype(int))
            canvas.draw_line(
                100 * x[sample_indices],
                y_scale * y[sample_indices],
                get_column_heading(evaluation, predictor),
                *_PREDICTOR_STYLES[predictor],
            )

    return Figure(f'{kind} of "{metric_tables.get_class_labels(evaluation)[class_index]}"', draw_figure)


def build_calibration_figure(evaluation: Evaluation, class_index: int) -> Figure:
    curves = metric_tables.compute_calibration_curves(evaluation, class_index)

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("How sure the model was (%)", "How often it was this class (%)")
        canvas.draw_line([0, 100], [0, 100], "Perfect", *_PREDICTOR_STYLES[Predictor.NAIVE])
        for predictor, bins in curves.items():
            points = 100 * np.array(
                [(confidence, score.value, score.low, score.high) for confidence, score, _ in bins]
            ).reshape(-1, 4)
            color, style = _PREDICTOR_STYLES[predictor]
            canvas.draw_line(
                points[:, 0], points[:, 1], get_column_heading(evaluation, predictor), color, style
            )
            canvas.draw_points(points[:, 0], points[:, 1], color=color)
            if predictor is Predictor.MODEL:
                canvas.draw_error_bars(points[:, 0], points[:, 2], points[:, 3], color)

    return Figure(f'Calibration of "{metric_tables.get_class_labels(evaluation)[class_index]}"', draw_figure)
