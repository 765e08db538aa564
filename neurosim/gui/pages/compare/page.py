"""The Compare page: the table of all runs, and the scores, learning curves and fits of the selected ones."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QTableView

from neurosim.analysis.metrics import BALANCED_ACCURACY, Metric, list_metrics
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.table import Table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.controllers.navigation import MAX_COMPARED_RUN_COUNT
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.rename_dialog import open_rename_dialog
from neurosim.gui.widgets.controls import ComboBox, make_button
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.layout import GAP, make_hbox
from neurosim.gui.widgets.table_view import TableCard
from neurosim.inspection.fit_comparison import compute_run_surfaces
from neurosim.model_selection.comparison import have_same_targets
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.plots.figure import Figure
from neurosim.plots.fit_comparison import build_fit_comparison_figure
from neurosim.plots.learning_curves import build_curve_comparison_figure
from neurosim.plots.score_comparison import ScoreBar, build_error_comparison_figure
from neurosim.presentation.comparison import build_ranking_diagnostics
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.presentation.run_table import build_run_table
from neurosim.project.project import Project
from neurosim.project.run import Run

_MIN_WIDTH_FOR_SCORES = 1000


@dataclass(frozen=True)
class _Comparison:
    diagnostics: tuple[Diagnostic, ...]
    curves: Figure
    fits: Figure | None
    scores: Figure | None


def _compute_comparison(runs: list[Run], metric: Metric) -> ProgressGenerator[_Comparison]:
    yield Progress("Comparing")
    diagnostics, names = build_ranking_diagnostics(runs, metric), [f"Run {run.number}" for run in runs]
    evaluations = [
        evaluate_run(run.at_horizon, metric) if have_same_targets(runs[0], run) else None for run in runs
    ]
    bars = [
        ScoreBar(name, evaluation.error, color)
        for color, (name, evaluation) in enumerate(zip(names, evaluations, strict=True))
        if evaluation
    ]
    scores = next(
        (build_error_comparison_figure("On test rows", bars, x.metric) for x in evaluations if x), None
    )
    surfaces = yield from compute_run_surfaces(runs)
    fits = build_fit_comparison_figure(surfaces, names) if surfaces else None
    return _Comparison(diagnostics, build_curve_comparison_figure(runs), fits, scores)


class ComparePage(Page):
    key = PageKey.COMPARE

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._comparison_loader = LatestResultLoader(context.jobs, JobKind.RUN_COMPARISON)
        self._table_loader = LatestResultLoader(context.jobs, JobKind.RUN_TABLE)
        # The run number of each row of the table.
        self._listed_numbers: list[int] = []
        self._is_selecting_rows = False
        self.diagnostic_banner = DiagnosticBanner(context)
        self.curves, self.fits, self.errors = (
            PlotCard("Learning curves"),
            PlotCard("Fits"),
            PlotCard("On test rows"),
        )
        self.run_table = TableCard(f"All runs: select up to {MAX_COMPARED_RUN_COUNT} with Ctrl+click")
        self.score_selector = ComboBox("Score")
        self.score_selector.setMinimumWidth(
            self.fontMetrics().horizontalAdvance(BALANCED_ACCURACY.label) + 48
        )
        self.rename_button = make_button(
            "Rename…", self._rename_current_run, "link", help="Renames the run clicked last."
        )
        self.run_table.header.insertWidget(1, self.score_selector)
        self.run_table.header.insertWidget(2, self.rename_button)
        self.body.addWidget(self.diagnostic_banner)
        self.body.addLayout(make_hbox((self.curves, 4), (self.fits, 4), (self.errors, 3), gap=GAP), 5)
        self.body.addWidget(self.run_table, 3)
        view = self.run_table.view
        view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        view.selectionModel().selectionChanged.connect(self._on_selection_changed)
        view.horizontalHeader().sortIndicatorChanged.connect(self._select_compared_rows)
        view.doubleClicked.connect(self._rename_current_run)
        self.score_selector.value_selected.connect(lambda key: self.document.update_settings(score=key))
        context.navigation.page_requested.connect(self.update_page)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.errors.setVisible(self.width() >= _MIN_WIDTH_FOR_SCORES)

    def refresh_content(self, project: Project) -> None:
        if (current_run := self.require_run("to compare it with others")) is None:
            return
        metric = current_run.effective_experiment.metric
        self.score_selector.set_choices({x.key: x.label for x in list_metrics(metric.is_classification)})
        self.score_selector.set_value(metric.key)
        self._table_loader.request_result(
            (project.runs, metric),
            partial(build_run_table, project.runs, metric),
            partial(self._show_table, project.runs),
        )
        self._select_compared_rows()
        compared_numbers = self.context.navigation.compared_run_numbers
        runs = [run for run in project.runs if run.number in compared_numbers] or [current_run]
        self._comparison_loader.request_result(
            (*runs, metric), partial(_compute_comparison, runs, metric), self._show_comparison
        )

    def _show_table(self, runs: tuple[Run, ...], table: Table) -> None:
        self._listed_numbers = [run.number for run in runs]
        self.run_table.view.set_table(table, "Runs", digits=3)
        self._select_compared_rows()

    def _show_comparison(self, comparison: _Comparison) -> None:
        self.diagnostic_banner.set_diagnostic(comparison.diagnostics[0], comparison.diagnostics[1:])
        self.curves.set_figure(comparison.curves)
        for plot, figure, message in (
            (self.fits, comparison.fits, "These runs have no target and input in common."),
            (self.errors, comparison.scores, "These runs have no test in common."),
        ):
            if figure is None:
                plot.set_message(message)
            else:
                plot.set_figure(figure)

    def _select_compared_rows(self) -> None:
        view, selection = self.run_table.view, QItemSelection()
        for view_row, table_row in enumerate(view.get_displayed_rows().tolist()):
            if self._listed_numbers[table_row] in self.context.navigation.compared_run_numbers:
                selection.select(view.table_model.index(view_row, 0), view.table_model.index(view_row, 0))
        flags = QItemSelectionModel.SelectionFlag
        self._is_selecting_rows = True
        try:
            view.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        finally:
            self._is_selecting_rows = False

    def _on_selection_changed(self) -> None:
        # Sorting clears the selection, which `_select_compared_rows` then restores.
        if not self._is_selecting_rows and len(rows := self.run_table.view.get_selected_rows()):
            self.context.navigation.compare_runs([self._listed_numbers[row] for row in rows])

    def _rename_current_run(self) -> None:
        view, project = self.run_table.view, self.document.project
        if project is None or project.current_number is None:
            return
        index = view.currentIndex()
        number = (
            self._listed_numbers[view.table_model.map_to_table_row(index.row())] if index.isValid() else None
        )
        is_listed = any(run.number == number for run in project.runs)
        open_rename_dialog(self.document, number if number and is_listed else project.current_number, self)
