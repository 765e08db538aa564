"""The content of each view of the Test page, computed in a job."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.table import Table
from neurosim.model_selection.evaluation import Evaluation, evaluate_run
from neurosim.plots import evaluation as evaluation_plots
from neurosim.plots import score_comparison
from neurosim.plots.figure import Figure
from neurosim.presentation import metric_tables
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.presentation.headline import ScoreTile, build_score_tiles
from neurosim.presentation.run_diagnostics import build_conclusions
from neurosim.project.run import Run


class View(StrEnum):
    OVERVIEW = auto()
    SCORES = auto()
    FOLDS = auto()
    BREAKDOWN = auto()
    CLASSES = auto()
    CURVES = auto()
    MEASURES = auto()
    ROWS = auto()


VIEW_LABELS: dict[str, str] = {view: view.capitalize() for view in View} | {View.BREAKDOWN: "By column"}
CURVE_LABELS = {"roc": "ROC", "lift": "Lift", "calibration": "Calibration"}


@dataclass(frozen=True)
class ViewRequest:
    view: View
    # Index of the displayed class or target.
    output_index: int
    curve: str | None
    breakdown_column: str
    # Whether the baselines fit in the overview.
    includes_baselines: bool


@dataclass(frozen=True)
class ViewModel:
    diagnostics: tuple[Diagnostic, ...] = ()
    evaluation: Evaluation | None = None
    tiles: tuple[ScoreTile, ...] = ()
    figures: tuple[Figure, ...] = ()
    table: tuple[str, Table] | None = None


def build_view_model(run: Run, request: ViewRequest) -> ProgressGenerator[ViewModel]:
    yield Progress("Scoring")
    view_model = ViewModel(build_conclusions(run), evaluation := evaluate_run(run))
    if evaluation is None:
        return view_model
    yield Progress("Scoring")
    target_index = evaluation.run.model.target.get_target_index(request.output_index)
    # The verdict of a forecast describes its horizon, so its tiles do too.
    run = evaluation.run
    horizon_evaluation = evaluate_run(run.at_horizon, evaluation.metric) if run.series else None
    return replace(
        view_model,
        tiles=build_score_tiles(horizon_evaluation or evaluation, target_index),
        figures=_build_figures(evaluation, request, target_index),
        table=_build_table(evaluation, request, target_index),
    )


def _build_table(evaluation: Evaluation, request: ViewRequest, target_index: int) -> tuple[str, Table] | None:
    match request.view:
        case View.SCORES:
            return "Scores on test rows, with 95% intervals", metric_tables.build_score_table(evaluation)
        case View.FOLDS:
            return "Folds", metric_tables.build_fold_table(evaluation, target_index)
        case View.BREAKDOWN:
            table = metric_tables.build_breakdown_table(evaluation, request.breakdown_column, target_index)
            return "With 95% intervals", table
        case View.CLASSES:
            return "Scores for each class, with 95% intervals", metric_tables.build_class_table(evaluation)
        case View.MEASURES:
            title = "Error measures on test rows (y is the output, d the target, e = y − d)"
            return title, metric_tables.build_error_measure_table(evaluation)
        case View.ROWS:
            return "Test rows, the worst predictions first", metric_tables.build_worst_rows_table(evaluation)
    return None


def _build_figures(evaluation: Evaluation, request: ViewRequest, target_index: int) -> tuple[Figure, ...]:
    match request.view:
        case View.FOLDS:
            return (score_comparison.build_folds_figure(evaluation, target_index),)
        case View.BREAKDOWN:
            return (
                score_comparison.build_breakdown_figure(evaluation, request.breakdown_column, target_index),
            )
        case View.CURVES if request.curve == "calibration":
            return (evaluation_plots.build_calibration_figure(evaluation, request.output_index),)
        case View.CURVES:
            return (
                evaluation_plots.build_ranking_figure(
                    evaluation, request.output_index, request.curve == "lift"
                ),
            )
        case View.OVERVIEW if evaluation.metric.is_classification:
            matrix = evaluation_plots.build_confusion_figure(evaluation)
            return (
                (matrix, score_comparison.build_baselines_figure(evaluation))
                if request.includes_baselines
                else (matrix,)
            )
        case View.OVERVIEW:
            return tuple(
                evaluation_plots.build_predictions_figure(evaluation, target_index, as_residuals)
                for as_residuals in (False, True)
            )
    return ()
