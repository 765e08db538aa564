"""Diagnostics that compare runs."""

import math
from collections.abc import Sequence

from neurosim.analysis.metrics import Metric
from neurosim.analysis.paired_test import Comparison
from neurosim.core.formatting import format_count
from neurosim.model_selection.comparison import Incomparability, compare_runs, have_same_targets
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.project.run import Run


def build_ranking_diagnostics(runs: Sequence[Run], metric: Metric) -> tuple[Diagnostic, ...]:
    """Compare the run with the lowest error to each of the others, the closest rival first."""
    if len(runs) < 2:
        message = f"Run {runs[0].number} has no other run to be compared with."
        return (Diagnostic(DiagnosticCode.NOT_COMPARABLE, message, ""),)

    def get_rank_key(run: Run) -> tuple[bool, float]:
        evaluation = evaluate_run(run.at_horizon, metric)
        error = evaluation.error.value if evaluation else math.inf
        return not have_same_targets(runs[-1], run), math.inf if math.isnan(error) else error

    best, *others = sorted(runs, key=get_rank_key)
    return tuple(build_comparison_diagnostic(best, other, metric) for other in others)


def build_comparison_diagnostic(first: Run, second: Run, metric: Metric | None = None) -> Diagnostic:
    """Report whether `first` or `second` is significantly better on their common test rows."""
    result = compare_runs(first, second, metric)
    if isinstance(result, Incomparability):
        return _describe_incomparability(result, first, second)
    first_score, second_score = map(result.metric.format_error, result.errors)
    rows_text = format_count(result.row_count, "test row")
    explanation = (
        f"{result.metric.label} on the {rows_text} that they share: {first_score} for run {first.number} and "
        f"{second_score} for run {second.number}, compared by a paired permutation test at 95%."
    )
    if not result.has_same_folds:
        explanation += " Their folds differ."
    leader, other = (first, second) if result.comparison >= Comparison.SIMILAR else (second, first)
    match result.comparison:
        case Comparison.BETTER | Comparison.WORSE:
            message = f"Run {leader.number} is clearly better than run {other.number}."
            return Diagnostic(DiagnosticCode.BETTER, message, explanation, Severity.GOOD)
        case Comparison.SIMILAR:
            message = (
                f"Runs {min(first.number, second.number)} and {max(first.number, second.number)} are "
                "too close to call."
            )
            return Diagnostic(DiagnosticCode.TIE, message, explanation)
    message = (
        f"Run {leader.number} has a lower error than run {other.number}, but there are too few rows "
        "to be sure."
    )
    return Diagnostic(DiagnosticCode.POSSIBLE_GAIN, message, explanation)


def _describe_incomparability(reason: Incomparability, first: Run, second: Run) -> Diagnostic:
    match reason:
        case Incomparability.UNTESTED:
            untested_run = first if first.out_of_fold is None else second
            message = f"Run {untested_run.number} was not tested, so it cannot be compared."
        case Incomparability.DIFFERENT_TARGETS:
            message = (
                f"Runs {first.number} and {second.number} predict different targets or rows, so their errors "
                "cannot be compared."
            )
        case Incomparability.DIFFERENT_HORIZONS:
            message = f"Runs {first.number} and {second.number} are scored at different horizons."
        case Incomparability.DIFFERENT_ROWS:
            message = f"Runs {first.number} and {second.number} were tested on different rows."
    return Diagnostic(
        DiagnosticCode.NOT_COMPARABLE, message, "Errors can only be compared row by row, on the same target."
    )
