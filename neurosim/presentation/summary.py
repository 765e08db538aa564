"""The JSON-compatible summary of a run, returned by `neurosim.results` and printed by `--json`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from neurosim.analysis.metrics import LOG_LOSS, Metric
from neurosim.model_selection.error_breakdown import compute_error_breakdown, get_breakdown_column
from neurosim.model_selection.evaluation import Evaluation, evaluate_run
from neurosim.presentation import lipschitz_text as lipschitz_words
from neurosim.presentation.comparison import build_ranking_diagnostics
from neurosim.presentation.decision import analyze_decision, summarize_decision
from neurosim.presentation.forecasting import summarize_series
from neurosim.presentation.row_counts import count_run_rows
from neurosim.presentation.run_diagnostics import diagnose_run, format_diagnostics
from neurosim.presentation.run_names import name_runs
from neurosim.presentation.run_table import list_differing_settings
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs


def summarize_run(run: Run) -> dict[str, Any]:
    """Return the metrics of `run`. Errors are misclassification rates or RMSEs; None if untested."""
    evaluation = evaluate_run(run, run.effective_experiment.default_metric)
    linear_error = evaluation.linear_error if evaluation else None
    result: dict[str, Any] = {
        "task": str(run.effective_experiment.dataset.task),
        "targets": list(run.model.target.names),
        "hidden": list(run.model.ensemble.layer_sizes[1:-1]),
        "test": run.split.method.value,
        "test_error": evaluation.error.value if evaluation else None,
        "test_error_interval": [evaluation.error.low, evaluation.error.high] if evaluation else None,
        "guess_error": evaluation.naive_error.value if evaluation else None,
        "linear_error": linear_error.value if linear_error else None,
        "training_error": run.training_error,
        "fold_errors": evaluation.compute_fold_errors().tolist() if evaluation else [],
        "row_counts": asdict(count_run_rows(run)),
        "score": _summarize_score(scored) if (scored := evaluate_run(run.at_horizon)) else None,
        "verdict": format_diagnostics(run),
        "findings": [finding.code.value for finding in diagnose_run(run)],
    }
    if evaluation and (column_name := get_breakdown_column(run)):
        result["breakdown"] = _summarize_breakdown(
            evaluation.with_metric(run.effective_experiment.metric), column_name
        )
    if run.effective_experiment.is_classification:
        analysis = analyze_decision(run)
        result["log_loss"] = evaluation.with_metric(LOG_LOSS).error.value if evaluation else None
        result["expected_cost"] = analysis.outcome.mean_cost if analysis else None
        result["decision"] = summarize_decision(analysis) if analysis else None
    if run.search_result is not None:
        result["search_score"] = run.search_result.get_metric(run.effective_experiment.is_classification).key
        result["best_hidden"] = list(run.search_result.best.hidden)
        result["simplest_hidden"] = list(run.search_result.simplest.hidden)
        result["candidates"] = [
            {
                **candidate.changes,
                "hidden": list(candidate.hidden),
                "error": candidate.error,
                "standard_error": candidate.standard_error,
                "training_error": candidate.training_error,
            }
            for candidate in run.search_result.candidates
        ]
    if run.series is not None:
        result |= summarize_series(run)
    if run.lipschitz is not None:
        result["lipschitz"] = lipschitz_words.summarize_lipschitz_analysis(run.lipschitz, run)
    return result


def _summarize_score(evaluation: Evaluation) -> dict[str, Any]:
    """Return the score that the verdict goes by. Unlike an error, it may be better when higher."""
    metric, linear_error = evaluation.metric, evaluation.linear_error
    score = metric.convert_to_score(evaluation.error)
    return {
        "name": metric.key,
        "value": score.value,
        "interval": [score.low, score.high],
        "baseline": metric.convert_to_score(evaluation.naive_error).value,
        "linear": metric.convert_to_score(linear_error).value if linear_error else None,
    }


def _summarize_breakdown(evaluation: Evaluation, column_name: str) -> list[dict[str, Any]]:
    summaries = []
    for segment in compute_error_breakdown(evaluation, column_name):
        score = evaluation.metric.convert_to_score(segment.error)
        summaries.append(
            {
                "label": segment.label,
                "rows": segment.row_count,
                "value": score.value,
                "interval": [score.low, score.high],
            }
        )
    return summaries


def summarize_comparison(project: Project, compared_runs: Sequence[Run], metric: Metric) -> dict[str, Any]:
    """Return the verdict on `compared_runs`, and the name, score and distinguishing settings of all runs."""
    names, setting_names = name_runs(project.runs), list_differing_settings(project.runs)
    diagnostics, specs = build_ranking_diagnostics(compared_runs, metric), get_setting_specs(Settings)
    return {
        "score": metric.key,
        "verdict": " ".join(diagnostic.message for diagnostic in diagnostics),
        "findings": [diagnostic.code.value for diagnostic in diagnostics],
        "runs": [
            {
                "run": run.number,
                "name": names[run.number],
                "score": _summarize_score(evaluation)
                if (evaluation := evaluate_run(run.at_horizon, metric))
                else None,
                "settings": {
                    name: specs[name].format_value(getattr(run.requested_experiment.settings, name))
                    for name in setting_names
                },
            }
            for run in project.runs
        ],
    }
