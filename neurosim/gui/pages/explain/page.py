"""The Explain page: permutation importance, effects, what-if analysis, Shapley values and pruning."""

from neurosim.data.table import Table
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.explain.best_inputs import BestInputsView
from neurosim.gui.pages.explain.effects import EffectsView
from neurosim.gui.pages.explain.importance import ImportanceView
from neurosim.gui.pages.explain.scenarios import ScenariosView
from neurosim.gui.pages.explain.shapley import ShapleyView
from neurosim.gui.pages.explain.simplify import SimplifyView
from neurosim.gui.pages.explain.view import ExplainView
from neurosim.gui.pages.explain.what_if import WhatIfView
from neurosim.gui.widgets.controls import SegmentedControl
from neurosim.project.model import Model
from neurosim.project.project import Project

_TITLES = {
    "importance": "Importance",
    "effects": "Effects",
    "what if": "What if",
    "one row": "One row",
    "simplify": "Simplify",
}
_WHAT_IF_TITLES = {"explore": "Explore", "best inputs": "Best inputs", "scenarios": "Scenarios"}


class ExplainPage(Page):
    key = PageKey.EXPLAIN
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.importance, self.what_if = ImportanceView(context), WhatIfView(context)
        self.shapley, self.simplify = ShapleyView(context), SimplifyView(context)
        self.effects = EffectsView(context)
        views = (self.importance, self.effects, self.what_if, self.shapley, self.simplify)
        self._views: dict[str | None, ExplainView] = dict(zip(_TITLES, views, strict=True))
        self.view_selector = SegmentedControl("Question", _TITLES)
        self.best_inputs, self.scenarios = BestInputsView(context, self.what_if), ScenariosView(context)
        self._what_if_views: dict[str | None, ExplainView] = dict(
            zip(_WHAT_IF_TITLES, (self.what_if, self.best_inputs, self.scenarios), strict=True)
        )
        self._all_views = (*views, self.best_inputs, self.scenarios)
        self.what_if_selector = SegmentedControl("What if", _WHAT_IF_TITLES)
        self.what_if_selector.value_selected.connect(self.update_page)
        self.best_inputs.row_opened.connect(self._open_row)
        self.scenarios.row_opened.connect(self._open_row)
        self.set_tabs(self.view_selector, self.what_if_selector)
        for view in self._all_views:
            self.body.addWidget(view, 1)
            view.hide()
            self.settings_layout.addWidget(view.settings)
            view.changed.connect(self.update_page)
        self.view_selector.value_selected.connect(self.update_page)
        self.what_if.explanation_requested.connect(self._explain_row)
        self._model: Model | None = None

    def refresh_content(self, project: Project) -> None:
        run = self.require_run("to see which inputs matter")
        if run is not None and run.model is not self._model:
            self._model = run.model
            if run.pruning_provenance is not None:
                self.view_selector.set_value("simplify")
        active_view = self._views[self.view_selector.value]
        has_what_if_views = active_view is self.what_if and run is not None and run.series is None
        self.what_if_selector.setVisible(has_what_if_views)
        if run is not None and has_what_if_views:
            active_view = self._what_if_views[self.what_if_selector.value]
            if active_view is not self.what_if:
                # The other two views read and set its row.
                self.what_if.show_run(run)
        for view in self._all_views:
            view.setVisible(view is active_view)
            view.settings.setVisible(view is active_view)
        if run is not None:
            active_view.show_run(run)

    @property
    def has_settings(self) -> bool:
        run = self.document.run
        return run is not None and (
            run.series is None or self.view_selector.value in ("effects", "what if", "one row")
        )

    def on_job_progress(self, job: Job) -> None:
        if job.kind == JobKind.PRUNE and self.simplify.isVisible():
            self.update_page()

    def reset_state(self) -> None:
        self._model = None
        self.view_selector.set_value("importance")
        self.what_if_selector.set_value("explore")
        for view in self._all_views:
            view.reset_state()

    def _open_row(self, row: Table) -> None:
        self.what_if.show_row(row)
        self.what_if_selector.set_value("explore")
        self.update_page()

    def _explain_row(self, row: Table, output_index: int) -> None:
        self.shapley.set_pending_row(row, output_index)
        self.view_selector.set_value("one row")
        self.update_page()
