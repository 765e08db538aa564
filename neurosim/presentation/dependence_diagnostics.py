"""Diagnostics of what a test assumes about new rows: their entities, their dates and their inputs."""

from neurosim.core.formatting import format_list, quote_text
from neurosim.data.splits import SplitMethod
from neurosim.presentation.diagnostics import (
    ActionKind,
    Diagnostic,
    DiagnosticCode,
    Severity,
    SuggestedAction,
)
from neurosim.project.run import Run


def describe_repeated_measurements(run: Run) -> Diagnostic | None:
    experiment = run.effective_experiment
    if experiment.is_time_ordered or experiment.settings.group_column:
        return None
    row_groups = experiment.dataset.row_groups
    if row_groups is None or not row_groups.are_entities:
        return None
    groups_text = row_groups.describe_groups(run.split.row_indices)
    explanation = (
        "Repeated measurements: a network can recognise a case that it was trained on, so a test on other "
        "rows of that case says nothing about new cases."
    )
    if run.split.preserves_groups(row_groups.groups):
        return Diagnostic(
            DiagnosticCode.REPEATED_MEASUREMENTS,
            f"The score is for new cases: the test kept together the {groups_text}.",
            explanation,
            alternative_action=None
            if run.split.method == SplitMethod.TEST_FILE
            else SuggestedAction(
                "New rows come from the same ones", ActionKind.TRAIN, {"same_entities": True}
            ),
        )
    return Diagnostic(
        DiagnosticCode.SAME_ENTITIES,
        f"The score holds only for cases seen in training: the test split up the {groups_text}.",
        explanation,
        Severity.NEUTRAL if experiment.settings.same_entities else Severity.WARNING,
        alternative_action=None
        if run.split.method == SplitMethod.TEST_FILE
        else SuggestedAction("Test on new cases", ActionKind.TRAIN, {"same_entities": False}),
    )


def describe_drift(run: Run) -> Diagnostic | None:
    experiment = run.effective_experiment
    if experiment.is_time_ordered or run.split.method == SplitMethod.TEST_FILE:
        return None
    explanation = (
        "Drift: rows that are close in time are alike, so predicting between training dates is easier than "
        "predicting later dates."
    )
    if run.split.is_time_ordered and (column := experiment.time_order_column):
        return Diagnostic(
            DiagnosticCode.DRIFT,
            f"The score is for later dates: each test row comes after its training rows in "
            f"{quote_text(column.name)}.",
            f"{explanation} The 95% interval is that of the error in one later period, a tenth as "
            "long as the tested one. The error may grow later, so train again as new rows arrive.",
            alternative_action=SuggestedAction(
                "New rows come from the same period", ActionKind.TRAIN, {"test_order": "random"}
            ),
        )
    if (column := experiment.dataset.drift_column) is None:
        return None
    return Diagnostic(
        DiagnosticCode.TEMPORAL_INTERPOLATION,
        f"The target drifts along {quote_text(column.name)} and the test rows lie between training "
        "dates, so this says little about the future.",
        explanation,
        Severity.NEUTRAL if experiment.settings.test_order == "random" else Severity.WARNING,
        alternative_action=SuggestedAction(
            "Test on later dates", ActionKind.TRAIN, {"test_order": "auto", "test": "auto"}
        ),
    )


def detect_leaking_inputs(run: Run) -> Diagnostic | None:
    experiment, dataset = run.effective_experiment, run.effective_experiment.dataset
    if experiment.is_time_ordered:
        return None
    names = [column.name for column in dataset.leaking_inputs if column in experiment.inputs]
    if not names:
        return None
    subject = format_list([quote_text(name) for name in names], 4)
    return Diagnostic(
        DiagnosticCode.TARGET_LEAKAGE,
        f"{subject} all but gives the target away: the score holds only if it is known beforehand."
        if len(names) == 1
        else f"{subject} each all but give the target away: the score holds only if they are known "
        "beforehand.",
        "Target leakage: an input that is recorded after the target, or computed from it, is not available "
        "for new rows.",
        Severity.NEUTRAL if set(names) <= set(dataset.confirmed_inputs) else Severity.WARNING,
    )
