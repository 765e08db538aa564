"""Comparison of all interpreters on the same cross-validation folds."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from neurosim.analysis.paired_test import Comparison
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.splits import SplitMethod
from neurosim.data.table import Table, make_table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.widgets.layout import GAP, make_hbox
from neurosim.gui.widgets.table_view import TableCard
from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.comparison import RunComparison, compare_runs
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.model_selection.interpreter_comparison import compare_interpreters, find_runs_by_interpreter
from neurosim.plots.figure import Figure
from neurosim.plots.score_comparison import ScoreBar, build_error_comparison_figure
from neurosim.project.project import Project
from neurosim.project.run import Run

_MIN_WIDTH_FOR_PLOT = 800
_STANDINGS = {Comparison.BETTER: "Worse", Comparison.POSSIBLY_BETTER: "Worse, but too few rows to be sure"}


def _rank_interpreters(project: Project) -> ProgressGenerator[tuple[Table, Figure | None]]:
    yield Progress("Scoring")
    runs_by_key, metric = find_runs_by_interpreter(project), project.experiment.metric
    evaluations = {
        key: run_evaluation
        for key, run in runs_by_key.items()
        if isinstance(run, Run) and (run_evaluation := evaluate_run(run, metric))
    }
    best = min(evaluations.values(), key=lambda evaluation: evaluation.error.value, default=None)
    table_rows = []
    for key, interpreter_class in INTERPRETERS.items():
        if best is None or key not in evaluations:
            reason = runs_by_key.get(key)
            table_rows.append(
                (interpreter_class.label, "", "", reason if isinstance(reason, str) else "Not tested yet")
            )
            continue
        run = evaluations[key].run
        result = compare_runs(best.run, run, metric)
        rank_label = (
            _STANDINGS.get(result.comparison, "Too close to call")
            if isinstance(result, RunComparison)
            else "Not comparable"
        )
        rank_label = "Best" if run is best.run else rank_label
        table_rows.append(
            (
                interpreter_class.label,
                str(run.model.ensemble.layer_sizes[-1]),
                metric.format_error(evaluations[key].error.value),
                rank_label,
            )
        )
    table = make_table(
        dict(
            zip(
                ("Interpreter", "Outputs", metric.label, "Standing"),
                zip(*table_rows, strict=True),
                strict=True,
            )
        )
    )
    bars = [
        ScoreBar(
            INTERPRETERS[key].label, evaluation.error, 0 if key == project.settings.interpreter else "faint"
        )
        for key, evaluation in evaluations.items()
    ]
    return table, build_error_comparison_figure("On the same test rows", bars, metric) if bars else None


class InterpreterComparisonView(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context, self._ranking_loader = (
            context,
            LatestResultLoader(context.jobs, JobKind.INTERPRETER_RANKING),
        )
        self.plot, self.table = PlotCard("On the same test rows"), TableCard("The interpreters")
        self.setLayout(make_hbox((self.plot, 1), (self.table, 1), gap=GAP))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.plot.setVisible(self.width() >= _MIN_WIDTH_FOR_PLOT)

    def show_project(self, project: Project) -> None:
        self._ranking_loader.request_result(
            (project.experiment, project.runs), partial(_rank_interpreters, project), self._show_ranking
        )

    def start_comparison(self) -> None:
        context = self._context
        if (
            context.document.project is not None
            and context.document.project.settings.test == SplitMethod.NONE
        ):
            context.document.update_settings(test="auto")
        if context.document.project is not None:
            context.jobs.start_job(
                "Comparing interpreters",
                compare_interpreters(context.document.project),
                self._on_runs_ready,
                JobKind.TRAIN,
            )

    def _on_runs_ready(self, runs: list[Run]) -> None:
        def add_runs(project: Project) -> Project:
            for run in runs:
                project = project.with_run(run)
            selected_run = find_runs_by_interpreter(project).get(project.settings.interpreter)
            return (
                replace(project, current_number=selected_run.number)
                if isinstance(selected_run, Run)
                else project
            )

        self._context.document.edit_project("Compare interpreters", add_runs)

    def _show_ranking(self, ranking: tuple[Table, Figure | None]) -> None:
        self.table.view.set_table(ranking[0])
        if ranking[1] is None:
            self.plot.set_message('"Compare all" tests each of them on the same folds.')
        else:
            self.plot.set_figure(ranking[1])
