"""Diagnostics of a hyperparameter search."""

from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.presentation.headline import format_short_score
from neurosim.presentation.run_diagnostics import build_verdict
from neurosim.project.project import SearchOutcome
from neurosim.project.run import Run
from neurosim.settings.search import SelectionMethod


def diagnose_search(outcome: SearchOutcome) -> tuple[Diagnostic, ...]:
    """Return the recommendation, followed by the diagnostics of the best run on the outer folds."""
    search_result = outcome.search_result
    best, simplest = search_result.best, search_result.simplest
    sentences = [f"Best of {len(search_result.candidates):,} tried: {best.label}."]
    if simplest != best:
        sentences.append(f"The simplest that does about as well: {simplest.label}.")
    message, metric = (
        " ".join(sentences),
        search_result.get_metric(outcome.requested_experiment.is_classification),
    )
    ranking_sentence = (
        f"Candidates were ranked by their K-fold {metric.noun}."
        if search_result.config.selection == SelectionMethod.KFOLD
        else f"Candidates were ranked by their {metric.noun} on one validation set."
    )
    explanation = (
        f"{ranking_sentence} The simplest is within one standard error of the best. The curve flatters its "
        "own winner, so the score here comes from rows that the search never saw."
    )
    if outcome.best is None:
        stopped_message = (
            f"Incomplete: stopped after {len(search_result.candidates):,} of "
            f"{search_result.planned_count:,} candidates."
        )
        return (
            Diagnostic(
                DiagnosticCode.INCOMPLETE, f"{stopped_message} {message}", explanation, Severity.WARNING
            ),
        )
    # The suggested action here is always to use a candidate, so the run's own actions are dropped.
    diagnostics = build_verdict(outcome.best)
    return Diagnostic(DiagnosticCode.SEARCH, message, explanation), *(
        Diagnostic(v.code, v.message, v.explanation, v.severity) for v in diagnostics
    )


def format_search_run_score(run: Run | None) -> str:
    if run is None:
        return "Not trained yet."
    return (
        "Not tested."
        if run.out_of_fold is None
        else f"{format_short_score(run)} on rows that the search never saw."
    )
