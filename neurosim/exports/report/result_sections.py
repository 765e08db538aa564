"""Report sections for a run's results: the search, the training, the test and the forecast."""

from collections.abc import Iterator, Sequence

from neurosim.core.formatting import format_count, quote_text
from neurosim.data.splits import SplitMethod
from neurosim.exports.report.blocks import (
    Block,
    FigureBlock,
    TextBlock,
    build_diagnostic_block,
    convert_table_to_block,
)
from neurosim.forecasting.forecast import Forecast
from neurosim.model_selection.decisions import get_decision_rule
from neurosim.model_selection.error_breakdown import get_breakdown_column
from neurosim.model_selection.evaluation import Evaluation, evaluate_run
from neurosim.plots.evaluation import build_confusion_figure, build_predictions_figure
from neurosim.plots.learning_curves import build_learning_curve_figure
from neurosim.plots.score_comparison import build_folds_figure
from neurosim.plots.search import build_search_figure
from neurosim.plots.time_series import build_backtest_figure
from neurosim.presentation import metric_tables
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.presentation.headline import describe_test_method
from neurosim.presentation.row_counts import count_run_rows, describe_row_counts
from neurosim.presentation.training_diagnostics import diagnose_training
from neurosim.project.run import Run

_MAX_PLOTTED_TARGETS = 6
_MAX_PLOTTED_CLASSES = 20
_MAX_BACKTEST_STEPS = 400

_TEST_METHOD_DESCRIPTIONS = {
    SplitMethod.HOLDOUT: "Some rows were set aside before training, and predicted only afterwards.",
    SplitMethod.REPEATED_HOLDOUT: (
        "Each time, other rows were set aside before training and predicted only afterwards."
    ),
    SplitMethod.KFOLD: (
        "The rows were cut into parts, and each part was predicted by a model trained on the others."
    ),
    SplitMethod.LEAVE_ONE_OUT: "Each row was predicted by a model trained on all the others.",
    SplitMethod.TEST_FILE: "The test rows come from a second file, which took no part in training.",
}
_FORWARD_TEST_DESCRIPTION = (
    "The latest rows were predicted by networks that were trained on earlier rows only."
)
_TIME_SERIES_TEST_DESCRIPTION = (
    "The scores here are one step ahead, each forecast by a model trained only on earlier steps."
)


def build_search_section(run: Run) -> Iterator[Block]:
    if (search_result := run.search_result) is None:
        return
    yield TextBlock(
        f"A search tried {format_count(len(search_result.candidates), 'candidate')}. The best had "
        f"{search_result.best.label}; "
        f"the simplest within one standard error of it had {search_result.simplest.label}. "
        "These errors chose the winner, so they flatter it."
    )
    yield FigureBlock(
        "Each candidate's score in the search, with bars of one standard error.",
        build_search_figure(search_result, run.effective_experiment.is_classification),
        3.1,
    )


def build_training_section(run: Run) -> Iterator[Block]:
    if len(run.history.epochs):
        yield build_diagnostic_block(diagnose_training(run))
        yield FigureBlock(
            "The error while the network learned, measured on its scaled outputs.",
            build_learning_curve_figure(run.history, run.effective_experiment.settings),
        )


def build_test_section(
    run: Run, findings: Sequence[Diagnostic], forecast_result: Forecast | None
) -> Iterator[Block]:
    yield from map(build_diagnostic_block, findings)
    if (evaluation := evaluate_run(run)) is None:
        yield TextBlock(describe_row_counts(count_run_rows(run), run.split))
        return
    yield TextBlock(_describe_test_method(evaluation))
    if run.effective_experiment.is_classification and get_decision_rule(run).is_active:
        yield TextBlock("Accuracy, precision and recall in this section are without the decision rule.")
    if run.effective_experiment.is_classification:
        if (class_count := len(run.effective_experiment.labels)) <= _MAX_PLOTTED_CLASSES:
            yield FigureBlock(
                "Test rows by their actual and predicted class. Those on the diagonal are correct.",
                build_confusion_figure(evaluation, max_annotated_class_count=2 * _MAX_PLOTTED_CLASSES),
                1.5 + 0.2 * class_count,
            )
    elif forecast_result is not None:
        figure = build_backtest_figure(forecast_result, _MAX_BACKTEST_STEPS)
        yield FigureBlock(f"{figure.title}, each forecast from the values before it.", figure)
    else:
        for target_index in range(min(len(run.model.target.names), _MAX_PLOTTED_TARGETS)):
            yield FigureBlock(
                "Each point is a test row. The nearer to the dotted line, the better the prediction.",
                build_predictions_figure(evaluation, target_index, as_residuals=False),
                3.1,
            )
    yield convert_table_to_block(
        metric_tables.build_score_table(evaluation), "Formula", title="Scores, with 95% intervals in brackets"
    )
    if run.effective_experiment.is_classification:
        class_table = metric_tables.build_class_table(evaluation, includes_baselines=False)
        yield convert_table_to_block(class_table, excluded_column="Model", title="Scores by class")
    if column_name := get_breakdown_column(run):
        title = f"{evaluation.metric.label} on test rows, by {quote_text(column_name)}"
        yield convert_table_to_block(
            metric_tables.build_breakdown_table(evaluation, column_name), title=title
        )
    if run.split.fold_count > 1:
        figure = build_folds_figure(evaluation)
        yield FigureBlock(f"{figure.title}.", figure, 2.0)


def _describe_test_method(evaluation: Evaluation) -> str:
    split, group_column = evaluation.run.split, evaluation.run.requested_experiment.settings.group_column
    return " ".join(
        [
            describe_test_method(evaluation),
            describe_row_counts(count_run_rows(evaluation.run), split),
            _TIME_SERIES_TEST_DESCRIPTION
            if evaluation.run.series is not None
            else _FORWARD_TEST_DESCRIPTION
            if split.is_time_ordered
            else _TEST_METHOD_DESCRIPTIONS[split.method],
            *[f'Rows with the same "{group_column}" stayed together.'] * bool(group_column),
            *["Each fold chose its inputs from its own training rows."]
            * evaluation.run.has_nested_input_selection,
            "Scaling and the filling of blanks were learned from training rows only.",
            "The baselines were scored on the same rows.",
        ]
    )
