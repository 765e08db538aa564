"""Diagnostics of how training ended: early stopping, divergence, non-convergence and pruning."""

import numpy as np

from neurosim.core.formatting import (
    format_count,
)
from neurosim.engine.fit_request import EarlyStoppingMode, StopReason
from neurosim.presentation.diagnostics import (
    SEARCH_SIZE_ACTION,
    ActionKind,
    Diagnostic,
    DiagnosticCode,
    Severity,
    SuggestedAction,
)
from neurosim.presentation.epochs import format_epoch
from neurosim.project.run import Run

# A fraction of the initial loss.
_CONVERGENCE_THRESHOLD = 0.02


def diagnose_training(run: Run) -> Diagnostic:
    """Return the diagnostic that describes how training ended."""
    if (
        problem := describe_pruning(run)
        or detect_divergence(run)
        or describe_edit(run)
        or detect_non_convergence(run)
    ):
        return problem
    history = run.history
    last_epoch_text = f"epoch {format_epoch(history.epochs[-1])}" if len(history.epochs) else "the start"
    is_stopped = run.stop_reason is StopReason.STOPPED
    is_off = run.effective_experiment.settings.early_stopping == EarlyStoppingMode.OFF
    if is_off or np.isnan(history.validation_losses).all():
        return Diagnostic(
            DiagnosticCode.LAST_WEIGHTS,
            f"Stopped at {last_epoch_text}. The last weights were kept, with no early stopping."
            if is_stopped
            else f"Trained to {last_epoch_text}. The last weights were kept, with no early stopping.",
            "Early stopping is off, or there are too few rows to set any aside for validation.",
        )
    sentences = [f"Stopped at {last_epoch_text}."] if is_stopped else []
    if history.restored_epoch != 0:
        sentences.append(
            f"Validation error was lowest at epoch {format_epoch(history.restored_epoch)}; those weights "
            "were kept."
        )
    elif run.series:
        sentences.append("Training did not improve on the linear forecast, so it was undone.")
    else:
        sentences.append("Training did not improve on the starting weights, so it was undone.")
    return Diagnostic(
        DiagnosticCode.EARLY_STOPPING,
        " ".join(sentences),
        "Early stopping: some training rows are set aside, and the weights best on them are restored.",
        Severity.NEUTRAL if history.restored_epoch == 0 else Severity.GOOD,
    )


def describe_pruning(run: Run) -> Diagnostic | None:
    if (provenance := run.pruning_provenance) is None:
        return None
    message = (
        f"Simplified from Run {provenance.parent_run_number} to "
        f"{format_count(provenance.parameter_count, 'weight')}; training again gives the full network, not "
        "this one."
    )
    if provenance.is_user_selected:
        message += " You chose its size on the same rows, so the score may be a little optimistic."
    return Diagnostic(
        DiagnosticCode.PRUNED,
        message,
        "Pruning. The test used only rows that neither the pruning nor the network it learned from had seen.",
        suggested_action=SuggestedAction("Read the formula", ActionKind.SHOW_EXPLAIN),
    )


def describe_edit(run: Run) -> Diagnostic | None:
    if (provenance := run.edit_provenance) is None:
        return None
    if len(run.history.epochs):
        epoch = format_epoch(run.history.restored_epoch)
        origin = f"Continued from run {provenance.parent_run_number}, keeping epoch {epoch}"
    elif provenance.parent_run_number is None:
        origin = "Built by hand"
    else:
        origin = f"Edited from run {provenance.parent_run_number}"
    return Diagnostic(
        DiagnosticCode.EDITED,
        f"{origin}. It has no test score.",
        "A test score belongs to the weights that training produced. Train & test starts from new weights.",
    )


def detect_incomplete_run(run: Run) -> Diagnostic | None:
    if run.is_complete:
        return None
    finished_fold_count = 0 if run.out_of_fold is None else len(np.unique(run.out_of_fold.folds))
    message = (
        f"Stopped after {finished_fold_count:,} of {format_count(run.split.fold_count, 'fold')}; this result "
        "is incomplete."
        if run.split.fold_count > 1
        else "Stopped; this result is incomplete."
    )
    return Diagnostic(
        DiagnosticCode.INCOMPLETE,
        message,
        "The best weights so far and the folds that had finished were kept.",
        Severity.WARNING,
        SEARCH_SIZE_ACTION if run.search_result else SuggestedAction("Train again", ActionKind.TRAIN),
    )


def detect_divergence(run: Run) -> Diagnostic | None:
    if run.stop_reason is not StopReason.DIVERGED and not (
        run.out_of_fold and run.out_of_fold.diverged_fold_count
    ):
        return None
    settings = run.effective_experiment.settings
    is_decay_suspected = settings.learning_rate is None and (settings.weight_decay or 0) > 0
    cause = "weight decay" if is_decay_suspected else "learning rate"
    rate = settings.learning_rate
    changes = {"learning_rate": max(min(rate / 10, 0.01), 1e-9) if rate else 1e-3}
    return Diagnostic(
        DiagnosticCode.DIVERGED,
        f"Training became unstable, probably because the {cause} is too large. The best weights were kept.",
        "Divergence: each step overshot, until the error was no longer a usable number.",
        Severity.WARNING,
        SuggestedAction("Retry with smaller steps", ActionKind.TRAIN, changes),
    )


def _is_converged(run: Run) -> bool:
    """Return whether the late improvement is only the small effect of automatic learning rate decay."""
    history, settings = run.history, run.effective_experiment.settings
    if settings.epochs is not None or settings.learning_rate is not None:
        return False
    errors = (
        history.training_losses if np.isnan(history.validation_losses).all() else history.validation_losses
    )
    earlier_minimum = errors[history.epochs <= 0.75 * history.epochs[-1]].min()
    return bool(earlier_minimum - errors[-1] < _CONVERGENCE_THRESHOLD * errors[0])


def detect_non_convergence(run: Run) -> Diagnostic | None:
    if (
        run.stop_reason is not StopReason.UNFINISHED
        or run.pruning_provenance
        or run.edit_provenance
        or _is_converged(run)
    ):
        return None
    return Diagnostic(
        DiagnosticCode.NOT_CONVERGED,
        "Still improving at the epoch limit.",
        "The error was still falling clearly at the end. Continue trains for three times as many epochs.",
        suggested_action=build_continue_action(run),
    )


def build_continue_action(run: Run) -> SuggestedAction:
    epochs = min(int(np.ceil(3 * run.history.epochs[-1])), 10_000_000)
    return SuggestedAction("Continue", ActionKind.TRAIN, {"epochs": epochs})
