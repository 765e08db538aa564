"""Metric tables and curves for the GUI and the report, with one metrics class per task."""

from neurosim.presentation.metric_tables.classification import (
    ConfusionMatrix,
    build_class_table,
    compute_calibration_curves,
    compute_confusion_matrix,
    compute_ranking_curves,
    estimate_stable_fraction,
    find_predictions_in_cell,
    get_class_labels,
)
from neurosim.presentation.metric_tables.tables import (
    build_breakdown_table,
    build_error_measure_table,
    build_fold_table,
    build_prediction_table,
    build_score_table,
    build_worst_rows_table,
    compute_mean_fold_error,
)

__all__ = [
    "ConfusionMatrix",
    "build_breakdown_table",
    "build_class_table",
    "build_error_measure_table",
    "build_fold_table",
    "build_prediction_table",
    "build_score_table",
    "build_worst_rows_table",
    "compute_calibration_curves",
    "compute_confusion_matrix",
    "compute_mean_fold_error",
    "compute_ranking_curves",
    "estimate_stable_fraction",
    "find_predictions_in_cell",
    "get_class_labels",
]
