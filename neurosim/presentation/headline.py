"""The test score of a run and its baselines, as tiles and as text."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Metric, Outcomes
from neurosim.analysis.scores import Score
from neurosim.core.formatting import (
    format_count,
    format_list,
    format_percent_interval,
    truncate_text,
)
from neurosim.data.splits import SplitMethod
from neurosim.model_selection.evaluation import Evaluation, Predictor, evaluate_run
from neurosim.presentation.diagnostics import ActionKind, Diagnostic, DiagnosticCode, SuggestedAction
from neurosim.project.run import Run

_MAX_LISTED_TARGETS = 3
_SEASONAL_NAIVE_LABEL = "Seasonal naive"
# What the naive baseline predicts, for each metric.
_NAIVE_PREDICTIONS: dict[Metric, str] = {
    metrics.ACCURACY: "most common class",
    metrics.BALANCED_ACCURACY: "most common class",
    metrics.AUC: "chance",
    metrics.LOG_LOSS: "class frequencies",
    metrics.COST: "cheapest class",
    metrics.RMSE: "mean",
    metrics.MAE: "median",
    metrics.MAPE: "weighted median",
}
_METHOD_NAMES = {
    SplitMethod.HOLDOUT: "hold-out",
    SplitMethod.REPEATED_HOLDOUT: "hold-out repeated {fold_count} times",
    SplitMethod.KFOLD: "{fold_count}-fold cross-validation",
    SplitMethod.LEAVE_ONE_OUT: "leave-one-out",
    SplitMethod.TEST_FILE: "a separate file",
}


@dataclass(frozen=True)
class ScoreTile:
    name: str
    value: str
    note: str
    is_test_score: bool = True


def get_predictor_label(evaluation: Evaluation, predictor: Predictor) -> str:
    is_linear = evaluation.run.model.is_linear
    match predictor:
        case Predictor.MODEL:
            return "Linear model" if is_linear else "Network"
        case Predictor.LINEAR:
            return "Linear baseline" if is_linear else "Linear model"
    return f"Baseline ({'last value' if evaluation.run.series else _NAIVE_PREDICTIONS[evaluation.metric]})"


def format_score_interval(metric: Metric, error: Score) -> tuple[str, ...]:
    """Format the score whose error is `error`, and the bounds of its interval."""
    score = metric.convert_to_score(error)
    values = score.value, score.low, score.high
    if metric.is_percentage and metric.is_complement:
        return format_percent_interval(*values)
    return tuple(map(metric.format_value, values))


def build_score_tiles(evaluation: Evaluation, target_index: int = 0) -> tuple[ScoreTile, ...]:
    """Return the score of the model, of each baseline, and of the model on its training rows."""
    metric, names = evaluation.metric, evaluation.run.model.target.names
    score_name = (
        f"{metric.label} of {truncate_text(names[target_index], 30)}" if len(names) > 1 else metric.label
    )
    tiles = []
    for predictor in evaluation.outcomes:
        value, low, high = format_score_interval(metric, evaluation.estimate_error(predictor, target_index))
        name = (
            f"{score_name} {_describe_test_rows(evaluation.run)}"
            if predictor is Predictor.MODEL
            else get_predictor_label(evaluation, predictor)
        )
        tiles.append(ScoreTile(name, value, f"95% interval {low} to {high}"))
    if seasonal_error := _estimate_seasonal_error(evaluation):
        value, low, high = format_score_interval(metric, seasonal_error)
        tiles.append(ScoreTile(_SEASONAL_NAIVE_LABEL, value, f"95% interval {low} to {high}"))
    if evaluation.run.out_of_fold_backtest:
        return tuple(tiles)  # The training error is one step ahead, so it is not comparable.
    training_score = metric.format_error(evaluation.compute_training_error(target_index))
    return (
        *tiles,
        ScoreTile("On training rows", training_score, "The rows that it learned from", is_test_score=False),
    )


def format_short_score(run: Run, metric: Metric | None = None, omits_name: bool = False) -> str:
    """Format the test score, such as "RMSE 4.3". `omits_name` omits the name of `metric` only."""
    if (evaluation := evaluate_run(run.at_horizon, metric)) is None:
        return "not tested"
    score_texts = [
        evaluation.metric.format_error(evaluation.estimate_error(Predictor.MODEL, index).value)
        for index in range(len(run.model.target.names))
    ]
    text = format_list(score_texts, _MAX_LISTED_TARGETS)
    return text if omits_name and evaluation.metric is metric else f"{evaluation.metric.label} {text}"


def describe_provisional_score(run: Run) -> str:
    """Describe the score of a `run` whose other folds are still training."""
    fold_count = 0 if run.out_of_fold is None else len(np.unique(run.out_of_fold.folds))
    folds_text = f"{fold_count:,} of {run.split.fold_count:,} folds"
    return f"Provisional score, from {folds_text}: {format_short_score(run)}."


def describe_test_method(evaluation: Evaluation) -> str:
    """Return sentences such as "Tested by 10-fold cross-validation, on 303 rows."."""
    run, rows_text = evaluation.run, format_count(len(np.unique(evaluation.out_of_fold.rows)), "row")
    method = _METHOD_NAMES[run.split.method].format(fold_count=run.split.fold_count)
    sentences = [
        f"Tested by {method} in time order, on {rows_text}."
        if run.split.is_time_ordered
        else f"Tested by {method}, on {rows_text}."
    ]
    if run.at_horizon is not run and not run.out_of_fold_backtest:
        sentences.append("The plots and tables of the test are one step ahead.")
    if run.pruning_provenance:
        sentences.append("The test rows took no part in the pruning.")
    elif run.search_result:
        sentences.append("The test rows took no part in the search.")
    return " ".join(sentences)


def build_headline(run: Run) -> Diagnostic:
    """Build the diagnostic that states the test score, its interval and both baselines in words."""
    if (evaluation := evaluate_run(run.at_horizon)) is None:
        metric = run.effective_experiment.default_metric
        return Diagnostic(
            DiagnosticCode.UNTESTED,
            f"Not tested. Its {metric.noun} on training rows is {metric.format_error(run.training_error)}, "
            "which says little about new rows.",
            "A network can overfit its training rows, so only test rows measure its generalization error.",
            suggested_action=SuggestedAction(
                "Train & test", ActionKind.TRAIN, {"test": "auto"} if run.is_complete else {}
            ),
        )
    metric, target_count = evaluation.metric, len(run.model.target.names)
    sentences = [
        _describe_scores(evaluation, index) for index in range(min(target_count, _MAX_LISTED_TARGETS))
    ]
    if target_count > _MAX_LISTED_TARGETS:
        sentences.append(f"And {format_count(target_count - _MAX_LISTED_TARGETS, 'more target')}.")
    if seasonal_error := _estimate_seasonal_error(evaluation):
        sentences.append(f"{_SEASONAL_NAIVE_LABEL}: {metric.format_error(seasonal_error.value)}.")
    backtest = evaluation.run.out_of_fold_backtest
    if backtest and backtest.horizon < (run.effective_experiment.settings.horizon or 0):
        sentences.append(f"The test does not reach {run.horizon:,} steps ahead.")
    explanations = [f"{metric.label} = {metric.formula}.", describe_test_method(evaluation)]
    if not run.split.tests_final_model:
        explanations.append("The final model was then trained on all rows; this is its generalization error.")
    return Diagnostic(DiagnosticCode.SCORE, " ".join(sentences), " ".join(explanations))


def _describe_scores(evaluation: Evaluation, target_index: int) -> str:
    metric, names = evaluation.metric, evaluation.run.model.target.names
    errors = {
        predictor: evaluation.estimate_error(predictor, target_index) for predictor in evaluation.outcomes
    }
    value, low, high = format_score_interval(metric, errors.pop(Predictor.MODEL))
    model_sentence = (
        f"{metric.label} on test rows: {value} (95% interval {low} to {high})."
        if metric.is_classification
        else f"{metric.label} of {truncate_text(names[target_index], 60)} "
        f"{_describe_test_rows(evaluation.run)}: {value} (95% interval {low} to {high})."
    )
    baseline_sentences = (
        f"{get_predictor_label(evaluation, predictor)}: {metric.format_error(error.value)}."
        for predictor, error in errors.items()
    )
    return " ".join([model_sentence, *baseline_sentences])


def _describe_test_rows(run: Run) -> str:
    """Return "on test rows" or, for a series, how far ahead the forecasts of `run.out_of_fold` reach."""
    if backtest := run.out_of_fold_backtest:
        return f"up to {format_count(backtest.horizon, 'step')} ahead"
    return "one step ahead" if run.series else "on test rows"


def _estimate_seasonal_error(evaluation: Evaluation) -> Score | None:
    """Return the seasonal naive error; None unless a seasonal series is tested at a horizon."""
    run = evaluation.run
    if not (run.series and run.series.season > 1 and (backtest := run.out_of_fold_backtest)):
        return None
    outcomes = Outcomes(run.test_targets, backtest.seasonal_naive_predictions[:, None])
    return evaluation.metric.estimate_error(outcomes, evaluation.clusters, backtest.folds)
