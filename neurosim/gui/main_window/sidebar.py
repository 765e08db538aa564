"""Sidebar with the page list and the run list."""

from weakref import WeakKeyDictionary

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFrame, QListWidget

from neurosim.analysis.metrics import Metric
from neurosim.core.formatting import format_count
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.gui.context import WindowContext
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.main_window.page_list import PageList
from neurosim.gui.page_registry import PageKey
from neurosim.gui.rename_dialog import open_rename_dialog
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import make_tool_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import ElidedLabel, Label
from neurosim.presentation.headline import format_short_score
from neurosim.presentation.run_names import name_runs
from neurosim.project.model import Model
from neurosim.project.project import Project
from neurosim.project.run import OutOfFoldPredictions, Run
from neurosim.settings.settings import Settings

_NARROW_WIDTH, _NORMAL_WIDTH = 140, 178
# Of the sidebar's height, the run list keeps this fraction, and at least this many lines of text.
_RUN_LIST_FRACTION, _MIN_RUN_LIST_LINE_COUNT = 0.36, 7
_ScoreCacheKey = OutOfFoldPredictions | Model
# The settings and the metric that a score was computed with, and its text.
_CachedScore = tuple[Settings, Metric | None, str]


class Sidebar(QFrame):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.page_list = PageList(context)
        self.run_list = RunList(context)
        header = make_hbox(
            Label("Runs", "heading"), STRETCH, *self.run_list.tool_buttons, gap=0, margins=(9, 0, 0, 0)
        )
        self.setLayout(
            make_vbox(
                self.page_list,
                header,
                self.run_list.score_label,
                (self.run_list, 1),
                gap=4,
                margins=(8, 8, 8, 4),
            )
        )

    def set_narrow(self, is_narrow: bool) -> None:
        self.setFixedWidth(round((_NARROW_WIDTH if is_narrow else _NORMAL_WIDTH) * get_theme().text_scale))
        self.page_list.set_narrow(is_narrow)

    def resizeEvent(self, _: object) -> None:
        min_run_list_height = _MIN_RUN_LIST_LINE_COUNT * self.fontMetrics().height()
        run_list_height = max(min_run_list_height, round(_RUN_LIST_FRACTION * self.height()))
        self.page_list.fit_to_height(self.height() - run_list_height)


class RunList(QListWidget):
    """Runs, newest first. Selecting one restores it; selecting several compares them."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        set_accessible_text(self, "Runs")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.setMinimumHeight(40)
        self._context = context
        self._runs: list[Run] = []
        self._names: dict[int, str] = {}
        self._metric: Metric | None = None
        self._score_cache: WeakKeyDictionary[_ScoreCacheKey, _CachedScore] = WeakKeyDictionary()
        self._is_handling_selection = False
        self.compare_button = make_tool_button(
            "compare", "Compare runs (or Ctrl+click several)", self.compare_with_adjacent_run
        )
        self.delete_button = make_tool_button("delete", "Delete the selected run", self.delete_selected_runs)
        # Names the score of the items, which have no room for it.
        self.score_label = ElidedLabel(role="caption")
        self.score_label.setContentsMargins(9, 0, 0, 0)
        self.tool_buttons = (self.compare_button, self.delete_button)
        self.addAction("Compare", self.compare_with_adjacent_run)
        rename_action = self.addAction("Rename…", self.rename_current_run)
        rename_action.setShortcut(QKeySequence("F2"))
        rename_action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        delete_action = self.addAction("Delete", self.delete_selected_runs)
        delete_action.setShortcut(QKeySequence.StandardKey.Delete)
        delete_action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._hint = Label("Each network that you train is kept here.", "caption", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.viewport().setLayout(make_vbox(self._hint, margins=(9, 0, 4, 0)))
        self.itemSelectionChanged.connect(self._on_selection_changed)
        self.itemClicked.connect(self._on_selection_changed)
        context.document.changed.connect(self._refresh_list)
        context.navigation.page_requested.connect(self._refresh_list)
        self._refresh_list()

    def get_selected_run_numbers(self) -> list[int]:
        return sorted(self._runs[self.row(item)].number for item in self.selectedItems())

    def compare_with_adjacent_run(self) -> None:
        """Compare the current run with the adjacent run in the list."""
        if len(self._runs) > 1:
            index = (
                self._runs.index(self._context.document.run)
                if self._context.document.run in self._runs
                else 0
            )
            self._context.navigation.compare_runs(
                [run.number for run in self._runs[min(index, len(self._runs) - 2) :][:2]]
            )

    def rename_current_run(self) -> None:
        if self.currentRow() >= 0:
            open_rename_dialog(self._context.document, self._runs[self.currentRow()].number, self)

    def delete_selected_runs(self) -> None:
        run_numbers = self.get_selected_run_numbers()

        def remove_runs(project: Project) -> Project:
            for number in run_numbers:
                project = project.without_run(number)
            return project

        if run_numbers:
            description = (
                f"run {run_numbers[0]}" if len(run_numbers) == 1 else format_count(len(run_numbers), "run")
            )
            self._context.document.edit_project(f"Delete {description}", remove_runs)
            self._context.messages.show_status(f"Deleted {description}. Undo brings it back.")

    def _on_selection_changed(self) -> None:
        run_numbers = self.get_selected_run_numbers()
        self._is_handling_selection = True
        try:
            if len(run_numbers) > 1:
                self._context.navigation.compare_runs(run_numbers)
            elif len(run_numbers) == 1:
                self._context.document.restore_run(run_numbers[0])
                if self._context.navigation.page_key in (PageKey.COMPARE, PageKey.START):
                    self._context.navigation.navigate_to(self._context.navigation.result_page_key)
        finally:
            self._is_handling_selection = False

    def _refresh_list(self) -> None:
        context = self._context
        runs = list(reversed(context.document.project.runs)) if context.document.project else []
        self.compare_button.setEnabled(len(runs) > 1)
        self.delete_button.setEnabled(bool(runs))
        self._hint.setVisible(not runs)
        self.score_label.setVisible(bool(runs))
        if context.document.run:
            self.score_label.setText(context.document.run.effective_experiment.metric.label)
        if self._is_handling_selection:
            return
        with QSignalBlocker(self):
            self._populate_items(runs)
            current = [context.document.run.number] if context.document.run else []
            selected_numbers = (
                context.navigation.compared_run_numbers
                if context.navigation.page_key == PageKey.COMPARE
                else current
            )
            self.setCurrentRow(runs.index(context.document.run) if context.document.run else -1)
            for index, run in enumerate(runs):
                self.item(index).setSelected(run.number in selected_numbers)

    def _populate_items(self, runs: list[Run]) -> None:
        # All runs show the score that the current run goes by.
        current_run = self._context.document.run
        metric = current_run.effective_experiment.metric if current_run else None
        if runs == self._runs and metric is self._metric:
            return
        self._runs, self._metric = runs, metric
        self.clear()
        self._names = name_runs(runs[::-1])
        # Qt creates the items: with items made in Python, PySide6's `clear` can use a freed wrapper.
        self.addItems([""] * len(runs))
        for index, run in enumerate(runs):
            tooltip = (
                f"Run {run.number}: {self._names[run.number]}\nClick to go back to its data and settings."
            )
            self.item(index).setToolTip(escape_tooltip(tooltip))
        self._update_item_labels({})
        # Scoring a large test set would block the GUI thread.
        if unscored := [
            run
            for run in runs
            if self._get_cached_score(run)[:2] != (run.effective_experiment.settings, metric)
        ]:
            self._context.jobs.start_silent_job(
                JobKind.RUN_SCORES, _compute_score_labels(unscored, metric), self._update_item_labels
            )

    def _get_cached_score(self, run: Run) -> tuple[Settings | None, Metric | None, str]:
        return self._score_cache.get(_get_score_cache_key(run), (None, None, ""))

    def _update_item_labels(self, scores: dict[_ScoreCacheKey, _CachedScore]) -> None:
        self._score_cache.update(scores)
        for index, run in enumerate(self._runs):
            notes = ", ".join(
                filter(None, [self._names[run.number], "" if run.is_complete else "incomplete"])
            )
            self.item(index).setText(f"#{run.number}  {self._get_cached_score(run)[2]}\n{notes}".strip())


def _get_score_cache_key(run: Run) -> _ScoreCacheKey:
    """Return the object that determines the score; unlike `run`, it survives a threshold change."""
    return run.out_of_fold or run.model


def _compute_score_labels(
    runs: list[Run], metric: Metric | None
) -> ProgressGenerator[dict[_ScoreCacheKey, _CachedScore]]:
    scores = {}
    for run in runs:
        yield Progress("Scoring")
        scores[_get_score_cache_key(run)] = (
            run.effective_experiment.settings,
            metric,
            format_short_score(run, metric, omits_name=True),
        )
    return scores
