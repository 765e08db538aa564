"""Diagnostics of the validity of a test: interpolation, rare classes, duplicates and selection bias."""

import numpy as np

from neurosim.core.formatting import (
    format_count,
    format_list,
)
from neurosim.data.splits import SplitMethod
from neurosim.data.table import ColumnType
from neurosim.presentation.diagnostics import (
    ActionKind,
    Diagnostic,
    DiagnosticCode,
    Severity,
    SuggestedAction,
)
from neurosim.project.run import Run


def detect_temporal_interpolation(run: Run) -> Diagnostic | None:
    experiment, targets = run.effective_experiment, run.effective_experiment.dataset.targets
    is_series = (
        len(targets) == 1
        and not experiment.is_classification
        and [c.column_type for c in experiment.inputs] == [ColumnType.DATE]
    )
    if not is_series or experiment.is_time_ordered or run.split.method == SplitMethod.TEST_FILE:
        return None
    action = SuggestedAction("Forecast instead", ActionKind.TRAIN, {"forecast": True, "test": "auto"})
    if run.split.is_time_ordered:
        return Diagnostic(
            DiagnosticCode.DATE_ONLY,
            "The date is the only input, so a forecast from the earlier values will probably do better.",
            "A forecast starts from the latest values of the series; this network knows only the calendar.",
            Severity.WARNING,
            action,
        )
    return Diagnostic(
        DiagnosticCode.TEMPORAL_INTERPOLATION,
        "The test rows lie between training dates, so this says little about the future.",
        "Interpolation: filling gaps is easier than forecasting, which is tested on the latest rows only.",
        Severity.WARNING,
        action,
    )


def detect_rare_classes(run: Run) -> Diagnostic | None:
    if not run.effective_experiment.is_classification or run.split.method != SplitMethod.KFOLD:
        return None
    class_counts = np.bincount(run.effective_experiment.class_indices[run.split.row_indices])
    rare = [
        f'"{run.effective_experiment.labels[index]}"'
        for index in np.flatnonzero(class_counts < run.split.fold_count)
    ]
    if not rare:
        return None
    return Diagnostic(
        DiagnosticCode.RARE_CLASSES,
        f"{rare[0]} has fewer rows than there are folds."
        if len(rare) == 1
        else f"{format_list(rare)} have fewer rows than there are folds.",
        "Some folds cannot contain such a class, so its scores rest on very few rows.",
    )


def detect_duplicate_test_rows(run: Run) -> Diagnostic | None:
    if run.split.method != SplitMethod.TEST_FILE or not (
        duplicate_count := len(run.effective_experiment.dataset.usable_rows) - len(run.split.row_indices)
    ):
        return None
    return Diagnostic(
        DiagnosticCode.DUPLICATE_TEST_ROWS,
        f"Not tested on {format_count(duplicate_count, 'row')} of the test file that the training table "
        f"has too.",
        "A row that the network was trained on is no test row, whichever file it is in.",
    )


def detect_selection_bias(run: Run) -> Diagnostic | None:
    has_fixed_selection = run.requested_experiment.deselected_inputs and not run.has_nested_input_selection
    if not (run.has_selection_bias or has_fixed_selection):
        return None
    return Diagnostic(
        DiagnosticCode.SELECTION_BIAS,
        "Its size or inputs were chosen on these same rows, so this score may be a little optimistic.",
        "Selection bias: the best of several noisy scores flatters. A search's own runs are free of it.",
    )
