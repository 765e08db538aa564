"""Text for a run's `Diagnosis`: its fit, its standing against the baselines, and class imbalance."""

import numpy as np

from neurosim.analysis import metrics, scores
from neurosim.analysis.paired_test import Comparison
from neurosim.core.formatting import format_count, format_list, quote_text
from neurosim.engine.fit_request import StopReason
from neurosim.model_selection.diagnosis import Diagnosis, Fit
from neurosim.model_selection.evaluation import Evaluation
from neurosim.presentation.diagnostics import (
    SEARCH_SIZE_ACTION,
    ActionKind,
    Diagnostic,
    DiagnosticCode,
    Severity,
    SuggestedAction,
)
from neurosim.presentation.training_diagnostics import build_continue_action
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget
from neurosim.settings.settings import PRESETS

_PAIRED_TEST_EXPLANATION = (
    "Models are compared row by row on the same test rows (a paired permutation test at 95%)."
)
_CHECK_DATA_ACTION = SuggestedAction("Check the data", ActionKind.SHOW_DATA)
_LINEAR_ACTION = SuggestedAction(
    "Use the linear model", ActionKind.TRAIN, PRESETS["linear"].changes | {"interpreter": "wta"}
)
_RECOMMENDED_ACTION = SuggestedAction(
    "Try the recommended network", ActionKind.TRAIN, PRESETS["recommended"].changes
)
_BALANCE_ACTION = SuggestedAction("Balance classes", ActionKind.TRAIN, {"balance_classes": True})
_UNSURE_MESSAGE = "Its error is lower than the baseline's, but there are too few rows to be sure."


def describe_fit(diagnosis: Diagnosis) -> Diagnostic | None:
    """Return the diagnostic of `diagnosis.fit`; None if it is adequate or training diverged."""
    match diagnosis.fit:
        case Fit.OVERFITTING:
            return _describe_overfitting(diagnosis)
        case Fit.UNDERFITTING:
            return _describe_underfitting(diagnosis)
        case Fit.NO_SIGNAL:
            return _describe_no_signal(diagnosis)
    return None


def _describe_overfitting(diagnosis: Diagnosis) -> Diagnostic:
    if diagnosis.lacks_early_stopping:
        action = SuggestedAction("Turn on early stopping", ActionKind.TRAIN, {"early_stopping": "best"})
    else:
        action = SEARCH_SIZE_ACTION
    return Diagnostic(
        DiagnosticCode.OVERFITTING,
        "Overfitting: it does far better on its training rows than on test rows."
        if diagnosis.has_signal
        else "Overfitting: it fits its training rows, but is not clearly better than the baseline on test "
        "rows.",
        "The training error is far below the test error, and the model is not well ahead of a linear one: it "
        "has learned noise. Fewer neurons, weight decay or early stopping help.",
        Severity.WARNING,
        action,
    )


def _describe_underfitting(diagnosis: Diagnosis) -> Diagnostic:
    run = diagnosis.evaluation.run
    message = "Underfitting: even on its training rows it does worse than a linear model on test rows."
    explanation = "The model has too few neurons, too much weight decay or too little training."
    if diagnosis.has_strong_weight_decay:
        decay = min((run.requested_experiment.settings.weight_decay or 0) / 100, 0.001)
        message = "Underfitting: weight decay keeps it from fitting even its training rows."
        explanation = (
            "A strong weight decay flattens the model, so this run cannot show what the inputs hold."
        )
        action = SuggestedAction("Use less weight decay", ActionKind.TRAIN, {"weight_decay": decay})
    elif run.stop_reason is StopReason.UNFINISHED:
        action = build_continue_action(run)
    else:
        action = _LINEAR_ACTION if _uses_recommended_network(run) else _RECOMMENDED_ACTION
    return Diagnostic(DiagnosticCode.UNDERFITTING, message, explanation, Severity.WARNING, action)


def _describe_no_signal(diagnosis: Diagnosis) -> Diagnostic:
    run = diagnosis.evaluation.run
    cause = "The inputs may say little about the target, or there may be too few rows to show it."
    action = _CHECK_DATA_ACTION
    if not (_uses_recommended_network(run) or run.search_result or run.pruning_provenance):
        cause = "The inputs may say little about the target, or this model may be too small to use them."
        action = _RECOMMENDED_ACTION
    if diagnosis.versus_naive > Comparison.SIMILAR and diagnosis.is_matched_by_expanding_mean:
        message = "No better than the mean of the earlier values."
    elif diagnosis.has_linear_signal:
        message, cause, action = (
            "Not clearly better than the baseline, although a linear model is.",
            "",
            _LINEAR_ACTION,
        )
    elif diagnosis.versus_naive is Comparison.POSSIBLY_BETTER:
        message = _UNSURE_MESSAGE
    else:
        message = "No better than the baseline."
    explanation = f"{_PAIRED_TEST_EXPLANATION} {cause}".strip()
    return Diagnostic(DiagnosticCode.NO_SIGNAL, message, explanation, Severity.WARNING, action)


def _uses_recommended_network(run: Run) -> bool:
    return PRESETS["recommended"].matches(run.requested_experiment.settings)


def compare_to_baselines(diagnosis: Diagnosis) -> Diagnostic | None:
    """Return how a model with signal stands against the baselines; None if it has none."""
    if not diagnosis.has_signal:
        return None
    if diagnosis.versus_naive is Comparison.POSSIBLY_BETTER:
        explanation = f"{_PAIRED_TEST_EXPLANATION} The gap is large, and could still be chance."
        return Diagnostic(DiagnosticCode.POSSIBLE_GAIN, _UNSURE_MESSAGE, explanation)
    if diagnosis.versus_naive is not Comparison.BETTER:
        return Diagnostic(
            DiagnosticCode.POSSIBLE_GAIN,
            f"Its {diagnosis.evaluation.metric.noun} is no better than the baseline's, but it ranks the rows "
            "better than chance.",
            "With imbalanced classes, always predicting the most common one is hard to beat. The AUC, which "
            "ignores the imbalance, is significantly above 0.5.",
            suggested_action=SuggestedAction("Score by AUC", ActionKind.APPLY, {"score": metrics.AUC.key}),
        )
    match diagnosis.versus_linear:
        case None | Comparison.BETTER:
            return Diagnostic(
                DiagnosticCode.USEFUL,
                "Clearly better than the baseline."
                if diagnosis.versus_linear is None
                else "Clearly better than the baseline and a linear model.",
                _PAIRED_TEST_EXPLANATION,
                Severity.GOOD,
                SuggestedAction("Predict new rows", ActionKind.SHOW_PREDICT),
            )
        case Comparison.POSSIBLY_BETTER:
            return Diagnostic(
                DiagnosticCode.POSSIBLE_GAIN,
                "Clearly better than the baseline. Its error is also lower than a linear model's, but there "
                "are too few rows to be sure.",
                f"{_PAIRED_TEST_EXPLANATION} The gap is large enough to matter, and could still be chance.",
            )
        case Comparison.SIMILAR:
            message = "Clearly better than the baseline, but a linear model does about as well."
        case Comparison.POSSIBLY_WORSE:
            message = "Clearly better than the baseline, but a linear model may do better still."
        case Comparison.WORSE:
            message = "Clearly better than the baseline, but a linear model does better still."
    return Diagnostic(
        DiagnosticCode.NO_GAIN,
        message,
        f"{_PAIRED_TEST_EXPLANATION} A linear model has no hidden layer, and is easier to explain.",
        suggested_action=_LINEAR_ACTION,
    )


def detect_class_imbalance(evaluation: Evaluation) -> Diagnostic | None:
    run, target = evaluation.run, evaluation.run.model.target
    if not isinstance(target, ClassificationTarget):
        return None
    _, first_indices = np.unique(evaluation.out_of_fold.rows, return_index=True)
    counts = scores.compute_confusion_matrix(
        run.test_targets[first_indices], run.test_class_predictions.classes[first_indices], len(target.labels)
    )
    class_counts, true_positives = counts.sum(axis=1)[:-1], np.diag(counts)[:-1]
    low_recall_classes = np.flatnonzero(
        (3 * class_counts <= class_counts.max()) & (2 * true_positives < class_counts)
    )
    if not len(low_recall_classes):
        return None
    worst_class = low_recall_classes[(class_counts - true_positives)[low_recall_classes].argmax()]
    return Diagnostic(
        DiagnosticCode.CLASS_IMBALANCE,
        f"Class imbalance: it finds only {true_positives[worst_class]:,} of {class_counts[worst_class]:,} "
        f"{quote_text(target.labels[worst_class])} cases.",
        "This class has at most a third of the commonest one's rows, and recall under 50%.",
        Severity.WARNING,
        _CHECK_DATA_ACTION if run.effective_experiment.settings.balance_classes else _BALANCE_ACTION,
    )


def detect_unseen_classes(run: Run) -> Diagnostic | None:
    if not (row_counts := run.unseen_class_counts):
        return None
    rows_text, labels_text = (
        format_count(sum(row_counts.values()), "test row"),
        format_list(list(map(quote_text, row_counts)), 3),
    )
    return Diagnostic(
        DiagnosticCode.UNSEEN_CLASSES,
        f"Training never saw the class {labels_text}, so the model is wrong on its {rows_text}."
        if len(row_counts) == 1
        else f"Training never saw the classes {labels_text}, so the model is wrong on their {rows_text}.",
        "A model predicts only the classes of its training rows. Add rows of the class, or check its "
        "spelling.",
        Severity.WARNING,
        _CHECK_DATA_ACTION,
    )
