"""The Test page: evaluation of the current run on held-out rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtGui import QResizeEvent

from neurosim.core.arrays import Indices
from neurosim.core.formatting import format_count
from neurosim.data.dataset import Dataset
from neurosim.data.preparation import build_source_reference
from neurosim.data.splits import SplitMethod
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.dialogs import ask_open_path
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.test.views import (
    CURVE_LABELS,
    VIEW_LABELS,
    View,
    ViewModel,
    ViewRequest,
    build_view_model,
)
from neurosim.gui.widgets.controls import ComboBox, SegmentedControl, make_button
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.duration_label import DurationEstimateLabel
from neurosim.gui.widgets.layout import GAP, make_hbox
from neurosim.gui.widgets.score_tiles import ScoreTiles
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.model_selection.error_breakdown import get_breakdown_column
from neurosim.model_selection.evaluation import Evaluation
from neurosim.presentation import metric_tables
from neurosim.presentation.headline import describe_test_method
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget

_MIN_HEIGHT_FOR_NOTES = 520
_WIDTH_AROUND_MATRIX, _WIDTH_PER_CLASS = 620, 90


class TestPage(Page):
    key = PageKey.TEST
    __test__ = False  # Prevents pytest from collecting this class.
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._view_model: ViewModel | None = None
        self._output_names: tuple[str, ...] = ()
        self._view_model_loader = LatestResultLoader(context.jobs, JobKind.TEST_RESULTS)
        self.diagnostic_banner, self.tiles = DiagnosticBanner(context), ScoreTiles()
        self.column_selector = ComboBox("Break down by")
        self.column_selector.setMinimumWidth(120)
        self.view_selector, self.output_selector = (
            SegmentedControl("View", VIEW_LABELS),
            ComboBox("Class or target"),
        )
        self.output_selector.setMinimumWidth(90)
        self.plots, self.table = (PlotCard(), PlotCard()), TableCard("Scores")
        self.curve = SegmentedControl("Curve", CURVE_LABELS)
        self.plots[0].header.insertWidget(1, self.curve)
        self.hint = ElidedLabel(role="caption")
        self._selector_bar = self.set_tabs(self.view_selector, self.column_selector, self.output_selector)
        for widget in (self.diagnostic_banner, self.tiles):
            self.body.addWidget(widget)
        self.body.addLayout(make_hbox(*((plot, 2) for plot in self.plots), (self.table, 3), gap=GAP), 1)
        self.body.addWidget(self.hint)
        self._build_settings()
        self._show_view_model(ViewModel())
        for control in (self.view_selector, self.output_selector, self.curve):
            control.value_selected.connect(self.update_page)
        self.column_selector.value_selected.connect(
            lambda name: self.document.update_settings(breakdown_column=name)
        )
        self.plots[0].clicked.connect(self._show_confusion_cell_rows)
        for plot in self.plots:
            plot.point_picked.connect(self._show_point_row)

    def _build_settings(self) -> None:
        self.settings = SettingsPanel(self.document, "test", excluded_names=["breakdown_column"])
        self.cost = DurationEstimateLabel(self.context, is_search=False)
        self.test_file = make_button("Choose test file…", self._select_test_file, icon="open")
        self.reshuffle_button = make_button(
            "New splits", self._increment_split_seed, icon="refresh", help="Deals the rows out afresh."
        )
        for widget in (self.test_file, self.cost, self.reshuffle_button):
            self.settings.basic_layout.addWidget(widget)
        self.settings_layout.addWidget(self.settings)

    def refresh_content(self, project: Project) -> None:
        self._refresh_settings(project)
        if (run := self.require_run("to see its score on test rows")) is None:
            return
        target = run.model.target
        is_classification = isinstance(target, ClassificationTarget)
        output_names = target.score_names
        for class_view in (View.CLASSES, View.CURVES):
            self.view_selector.buttons[class_view].setVisible(is_classification)
            if self.view_selector.value == class_view and not is_classification:
                self.view_selector.set_value(View.OVERVIEW)
        if output_names != self._output_names:
            self._output_names = output_names
            self.output_selector.set_choices({name: name for name in output_names})
            # In binary classification, the second class (1, yes, true) is usually the positive one.
            self.output_selector.set_value(output_names[is_classification and len(output_names) == 2])
        view = View(self.view_selector.value or View.OVERVIEW)
        self.output_selector.setVisible(view is View.CURVES if is_classification else len(output_names) > 1)
        self.column_selector.setVisible(view is View.BREAKDOWN)
        request = ViewRequest(
            view,
            max(self.output_selector.currentIndex(), 0),
            self.curve.value,
            self._refresh_column_selector(run),
            includes_baselines=self.width() >= _WIDTH_AROUND_MATRIX + _WIDTH_PER_CLASS * len(target.labels),
        )
        cache_key = (run.model, run.out_of_fold, run.effective_experiment.settings, request)
        self._view_model_loader.request_result(
            cache_key, partial(build_view_model, run, request), self._show_view_model
        )

    def _refresh_column_selector(self, run: Run) -> str:
        """List the columns of `run`, and return the selected one."""
        experiment = run.effective_experiment
        names = experiment.dataset.table.names
        self.column_selector.set_choices({name: name for name in names})
        self.column_selector.set_value(get_breakdown_column(run) or experiment.inputs[0].name)
        return str(self.column_selector.value)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for label in (self.hint, *(card.note for card in self.tiles.cards)):
            label.setVisible(self.height() >= _MIN_HEIGHT_FOR_NOTES)
        self.update_page()

    def reset_state(self) -> None:
        self.view_selector.set_value(View.OVERVIEW)
        self._show_view_model(ViewModel())

    def _refresh_settings(self, project: Project) -> None:
        method, test_table = project.experiment.split_method, project.experiment.test_table
        self.reshuffle_button.setVisible(
            method in (SplitMethod.HOLDOUT, SplitMethod.REPEATED_HOLDOUT, SplitMethod.KFOLD)
            and not project.settings.forecast
        )
        self.test_file.setVisible(method == SplitMethod.TEST_FILE)
        self.test_file.setText(
            f"Test file: {format_count(test_table.row_count, 'row')}…" if test_table else "Choose test file…"
        )
        self.cost.update_estimate(project)

    def _show_view_model(self, view_model: ViewModel) -> None:
        self._view_model = view_model
        self.diagnostic_banner.set_diagnostic(
            next(iter(view_model.diagnostics), None), view_model.diagnostics[1:]
        )
        self.tiles.set_tiles(view_model.tiles)
        self._selector_bar.setVisible(view_model.evaluation is not None)
        self._show_plots(view_model)
        self.table.setVisible(view_model.table is not None)
        if view_model.table is not None:
            self.table.set_title(view_model.table[0])
            self.table.view.set_table(view_model.table[1], view_model.table[0], digits=None)
        self.hint.setText("")
        if view_model.evaluation is not None:
            element_name = (
                "cell" if view_model.evaluation.run.effective_experiment.is_classification else "point"
            )
            click_hint = (
                f" Click a {element_name} to see its rows."
                if self.view_selector.value == View.OVERVIEW
                else ""
            )
            self.hint.setText(describe_test_method(view_model.evaluation) + click_hint)

    def _show_plots(self, view_model: ViewModel) -> None:
        first, second = self.plots
        first.setVisible(bool(view_model.figures) or view_model.table is None)
        self.curve.setVisible(bool(view_model.figures) and self.view_selector.value == View.CURVES)
        second.setVisible(len(view_model.figures) == 2)
        for plot, figure in zip(self.plots, view_model.figures, strict=False):
            plot.set_figure(figure)
        if view_model.evaluation is None:
            first.set_title("On test rows")
            untested_message = "This run has no test to show. Train shows how it fits its training rows."
            first.set_message(untested_message if view_model.diagnostics else "Scoring…")

    def _show_confusion_cell_rows(self, x: float, y: float) -> None:
        evaluation = self._view_model.evaluation if self._view_model else None
        if (
            evaluation is None
            or not evaluation.run.effective_experiment.is_classification
            or self.view_selector.value != View.OVERVIEW
        ):
            return
        matrix = metric_tables.compute_confusion_matrix(evaluation)
        actual, predicted = np.clip([round(y), round(x)], 0, np.array(matrix.counts.shape) - 1).tolist()
        title = f'Actually "{matrix.actual_labels[actual]}", predicted "{matrix.predicted_labels[predicted]}"'
        self._show_rows(
            evaluation, metric_tables.find_predictions_in_cell(evaluation, actual, predicted), title
        )

    def _show_point_row(self, prediction_index: int) -> None:
        if self._view_model and self._view_model.evaluation and self.view_selector.value == View.OVERVIEW:
            self._show_rows(self._view_model.evaluation, np.array([prediction_index]), "The chosen point")

    def _show_rows(self, evaluation: Evaluation, prediction_indices: Indices, title: str) -> None:
        self.context.navigation.show_rows(
            *metric_tables.build_prediction_table(evaluation, prediction_indices), title
        )

    def _increment_split_seed(self) -> None:
        if project := self.document.project:
            self.document.update_settings(split_seed=project.settings.split_seed + 1)

    def _select_test_file(self) -> None:
        def on_result(dataset: Dataset) -> None:
            self.document.edit_project(
                "Choose a test file",
                lambda p: replace(p, experiment=replace(p.experiment, test_table=dataset.table)),
            )

        if (project := self.document.project) and (path := ask_open_path(self, "Choose the test file")):
            self.context.files.read_dataset(
                path, on_result, reference_dataset=build_source_reference(project.dataset)
            )
