"""Base class of pages: content, empty state, stale-run banner and settings column."""

from pathlib import Path
from typing import ClassVar

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from neurosim.core.formatting import format_count
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.job import Job
from neurosim.gui.page_registry import PAGES, PageKey
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.banner import Actions, Banner, EmptyState
from neurosim.gui.widgets.layout import (
    STRETCH,
    AutoFitScrollArea,
    make_frame,
    make_hbox,
    make_scroll_area,
    make_vbox,
)
from neurosim.project.project import Project
from neurosim.project.run import Run

_SETTINGS_WIDTH = 268
_MAX_LISTED_CHANGES = 2


class Page(QWidget):
    """Subclasses add widgets to `body` and `settings_layout` and update them in `refresh_content`."""

    key: ClassVar[PageKey]
    # Whether the page shows results of the current run, which may be out of date.
    shows_run = False

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.context, self.document = context, context.document
        self.body, self.settings_layout = make_vbox(), make_vbox(gap=14)
        self.stale_banner, self.empty_state = Banner(), EmptyState(PAGES[self.key].icon)
        self.content = make_frame(self.body)
        self.lesson_layout = make_vbox()
        column = make_vbox(self.lesson_layout, self.settings_layout, STRETCH, gap=8, margins=(14, 6, 12, 14))
        self.settings_column = make_frame(make_vbox(make_scroll_area(column)), "settingsColumn")
        self._update_settings_width()
        get_theme().changed.connect(self._update_settings_width)
        # The tabs, then the window's banners. Both are above the scrolled content, so no banner moves a tab.
        self._tab_layout, self.banner_layout = make_vbox(), make_vbox()
        self._tab_frame = make_frame(self._tab_layout)
        self._tab_frame.hide()
        self.scroll_area = AutoFitScrollArea(
            make_vbox(self.stale_banner, (self.content, 1), (self.empty_state, 1), margins=(14, 10, 14, 12))
        )
        main_column = make_vbox(self._tab_frame, self.banner_layout, (self.scroll_area, 1), gap=0)
        self.setLayout(make_hbox((main_column, 1), self.settings_column, gap=0))
        self.empty_state.hide()
        self._is_settings_requested, self._is_empty, self._needs_refresh = True, False, True
        context.document.project_replaced.connect(self.reset_state)
        context.document.changed.connect(self.update_page)
        context.jobs.changed.connect(self.update_page)
        context.jobs.job_progressed.connect(self._forward_job_progress)

    def refresh_content(self, project: Project) -> None:
        """Display `project`. Called only while the page is visible, after each edit and each job."""
        raise NotImplementedError

    def on_job_progress(self, job: Job) -> None:
        """Handle a change of `job.progress`. Called at up to 10 Hz while the page is visible."""

    def reset_state(self) -> None:
        """Discard the previous project's state. Called when a project opens, even on a hidden page."""

    def handle_dropped_source(self, source: Path | str) -> bool:
        """Return True if the page consumes a dropped file or pasted text.

        Otherwise `source` is opened as a new project.
        """
        return False

    def set_tabs(self, tabs: QWidget, *side_controls: QWidget) -> QWidget:
        """Place `tabs` at the top left of the page, and `side_controls` to their right. Return their row."""
        row = make_frame(make_hbox(tabs, STRETCH, *side_controls, margins=(14, 10, 14, 0)))
        self._tab_layout.addWidget(row)
        return row

    def show_empty_state(self, text: str, actions: Actions | None = None, detail: str = "") -> None:
        """Replace `body` with the empty state. Call this from `refresh_content`."""
        self._is_empty = True
        self.empty_state.set_message(text, actions, detail)
        self._update_view_visibility()

    def require_run(self, purpose: str) -> Run | None:
        """Return the current run, or show "Train a network <purpose>." and return None."""
        if self.document.run is None and self.context.jobs.is_training:
            self.show_empty_state("Training…", detail="This page fills in when training has finished.")
        elif self.document.run is None:
            self.show_empty_state(
                f"Train a network {purpose}.", {"Train & test": self.context.training.start_training}
            )
        return self.document.run

    def set_settings_visible(self, is_visible: bool) -> None:
        self._is_settings_requested = is_visible
        self.settings_column.setVisible(is_visible and self.has_settings)

    @property
    def has_settings(self) -> bool:
        return self.settings_layout.count() > 0 and self.document.project is not None

    @property
    def content_width(self) -> int:
        """Width without the settings column. Valid after a resize, before the layout is updated."""
        return self.width() - (0 if self.settings_column.isHidden() else self.settings_column.maximumWidth())

    def update_page(self) -> None:
        """Refresh the page if it is visible, otherwise defer the refresh until it is shown."""
        self._needs_refresh = not self.isVisible()
        if self._needs_refresh:
            return
        self._is_empty = False
        self.set_settings_visible(self._is_settings_requested)
        if (project := self.document.project) is None:
            self.refresh_without_project()
        else:
            self.refresh_content(project)
        self._update_view_visibility()
        self._update_stale_banner()

    def refresh_without_project(self) -> None:
        actions = {
            "Open data": self.context.files.show_open_dialog,
            "Try a sample": lambda: self.context.navigation.navigate_to(PageKey.START),
        }
        self.show_empty_state(
            "Open a table to begin.", actions, "You can also drop a file here, or paste cells."
        )

    def showEvent(self, event: QShowEvent) -> None:
        if self._needs_refresh:
            self.update_page()
        for job in self.context.jobs.foreground_jobs:
            self._forward_job_progress(job)

    def _update_settings_width(self) -> None:
        self.settings_column.setFixedWidth(round(_SETTINGS_WIDTH * get_theme().text_scale))

    def _update_view_visibility(self) -> None:
        self._tab_frame.setVisible(not self._is_empty)
        (self.content if self._is_empty else self.empty_state).hide()
        (self.empty_state if self._is_empty else self.content).show()

    def _forward_job_progress(self, job: Job) -> None:
        if self.isVisible() and self.document.project is not None:
            self.on_job_progress(job)

    def _update_stale_banner(self) -> None:
        document = self.document
        changes = document.project.list_changes() if self.shows_run and document.project else ()
        if not changes or document.run is None:
            self.stale_banner.set_message("")
            return
        unlisted_count = len(changes) - _MAX_LISTED_CHANGES
        overflow_text = [f"And {format_count(unlisted_count, 'more change')}."] if unlisted_count > 0 else []
        text = " ".join([f"From run {document.run.number}.", *changes[:_MAX_LISTED_CHANGES], *overflow_text])
        actions: Actions = {
            "Train again": self.context.training.start_training,
            "Revert": document.restore_run,
        }
        self.stale_banner.set_message(text, "warning", {} if self.context.jobs.is_training else actions)
