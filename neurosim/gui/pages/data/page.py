"""The Data page: the loaded table, column types and roles, and data quality issues."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QSizePolicy, QSplitter, QStackedWidget, QWidget

from neurosim.core.formatting import format_count, format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator, wrap_blocking_call
from neurosim.data.dataset import Dataset, Task
from neurosim.data.issues import DataIssue, find_data_issues
from neurosim.data.summaries import ColumnSummary, summarize_column
from neurosim.data.table import Column, Table
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.data.column_list import ColumnList
from neurosim.gui.pages.data.column_panel import ColumnPanel
from neurosim.gui.pages.data.issue_list import IssueList
from neurosim.gui.pages.data.read_options_panel import ReadOptionsPanel
from neurosim.gui.pages.data.row_preview import RowPreview
from neurosim.gui.pages.data.steps.panel import StepsPanel
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import SegmentedControl, make_button
from neurosim.gui.widgets.layout import GAP
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.update_menu import UpdateMenu
from neurosim.presentation.row_usage import RowUsage, compute_row_usage
from neurosim.project.project import Project

if TYPE_CHECKING:
    from neurosim.gui.pages.data.explore_views import CorrelationView, DistributionView
    from neurosim.gui.pages.data.scatter_view import ScatterView
    from neurosim.gui.pages.data.sketch import SketchView

_VIEWS = {
    "columns": "Columns",
    "rows": "Rows",
    "distribution": "Distribution",
    "correlations": "Correlation",
    "scatter": "Scatter plot",
    "draw": "Draw",
}
_MIN_WIDTH_FOR_BOTH_TABLES = 780


def _summarize_columns(
    table: Table, cached_summaries: Mapping[Column, ColumnSummary]
) -> ProgressGenerator[dict[Column, ColumnSummary]]:
    summaries = {}
    for column in table.columns:
        summaries[column] = cached_summaries.get(column) or summarize_column(column)
        yield Progress("Summarizing the columns")
    return summaries


def _build_headline(project: Project, error_message: str) -> tuple[str, str]:
    """Return the headline's message and severity."""
    dataset, input_count = project.dataset, len(project.experiment.inputs)
    target_names = format_list([quote_text(target.name) for target in dataset.targets], 3)
    if not target_names:
        return "Choose the column to predict, under Target at the top.", "warning"
    if not input_count and not project.settings.forecast:
        return (
            f"No column is an input. Choose some, or choose Forecast if {target_names} is a series.",
            "warning",
        )
    if error_message:
        return error_message, "warning"
    if project.settings.forecast:
        return f"Ready to forecast {target_names}.", "info"
    target_description = (
        format_count(len(project.experiment.labels), "class", "classes")
        if dataset.task is Task.CLASSIFICATION
        else "a number"
    )
    target_description = "numbers" if len(dataset.targets) > 1 else target_description
    return (
        f"Ready to predict {target_names} ({target_description}) from {format_count(input_count, 'input')}.",
        "info",
    )


class DataPage(Page):
    key = PageKey.DATA

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.headline, self.issue_list = Banner(role="lead"), IssueList(context)
        self.view_selector = SegmentedControl("View", _VIEWS)
        self.columns, self.rows = ColumnList(context), RowPreview(context)
        self.column_panel, self.read_options_panel = ColumnPanel(context), ReadOptionsPanel(context)
        self.steps_panel = StepsPanel(context)
        self.steps_panel.attach_header_menu(self.rows.view.horizontalHeader(), first_section=1)
        help = "Reload, replace or extend the table. Roles, steps, settings and runs stay."
        self.update_button = make_button("Update the table", icon="refresh", help=help)
        self.update_button.setMenu(UpdateMenu(context, self))
        self._row_usage_loader = LatestResultLoader(context.jobs, JobKind.ROW_USAGE)
        self._special_roles: dict[str, str] = {}
        self._tables = QSplitter(childrenCollapsible=False, handleWidth=GAP)
        self._tables.addWidget(self.columns)
        self._tables.addWidget(self.rows)
        self._tables.setSizes([480, 420])
        self._stack = QStackedWidget()
        self._stack.addWidget(self._tables)
        self._tab_row = self.set_tabs(self.view_selector)
        self.body.setSpacing(8)
        for widget, stretch in (
            (self.headline, 0),
            (self.issue_list, 0),
            (self._stack, 1),
        ):
            self.body.addWidget(widget, stretch)
        for panel in (
            self.column_panel,
            self.steps_panel,
            self.update_button,
            self.read_options_panel,
            SettingsPanel(context.document, "data"),
        ):
            self.settings_layout.addWidget(panel)
        self.view_selector.value_selected.connect(self.show_view)
        self.columns.selection_changed.connect(self._show_selected_columns)
        self.columns.view.row_clicked.connect(self.rows.scroll_to_column)
        self.issue_list.read_options_requested.connect(self._open_read_options)
        QShortcut(QKeySequence.StandardKey.Find, self, self._focus_find_field)
        self.reset_state()

    # The plot views are created lazily, so that their imports do not delay the first display of a table.
    @cached_property
    def scatter(self) -> ScatterView:
        from neurosim.gui.pages.data.scatter_view import ScatterView

        return ScatterView(self.context)

    @cached_property
    def distribution(self) -> DistributionView:
        from neurosim.gui.pages.data.explore_views import DistributionView

        return DistributionView(self.context)

    @cached_property
    def correlations(self) -> CorrelationView:
        from neurosim.gui.pages.data.explore_views import CorrelationView

        return CorrelationView(self.context)

    @cached_property
    def sketch(self) -> SketchView:
        from neurosim.gui.pages.data.sketch import SketchView

        return SketchView(self.context)

    def reset_state(self) -> None:
        self._dataset: Dataset | None = None
        self._summaries: dict[Column, ColumnSummary] = {}
        self._row_usage: RowUsage | None = None
        for card in (self.columns, self.rows):
            card.view.set_table(Table(()))
        self.rows.reset_state()
        self.issue_list.reset_state()
        self.view_selector.set_value("columns")

    def show_view(self, key: str) -> None:
        self.view_selector.set_value(key)
        self.update_page()

    def handle_dropped_source(self, source: Path | str) -> bool:
        with self.context.messages.report_user_errors():
            return isinstance(source, str) and self.rows.paste_cells(source)
        return True

    def refresh_content(self, project: Project) -> None:
        dataset = project.dataset
        old_special_roles, self._special_roles = self._special_roles, project.experiment.special_roles
        if dataset is not self._dataset or old_special_roles != self._special_roles:
            is_first, self._dataset = self._dataset is None, dataset
            self.columns.show_columns(dataset, self._summaries, self._special_roles)
            if is_first:
                self.columns.view.selectRow(0)
            self.rows.show_rows(dataset, self._row_usage)
            self.context.jobs.start_silent_job(
                JobKind.COLUMN_SUMMARIES,
                _summarize_columns(dataset.table, self._summaries),
                self._on_summaries_ready,
            )
            self.context.jobs.start_silent_job(
                JobKind.DATA_ISSUES, find_data_issues(dataset), self._on_issues_ready
            )
        self._row_usage_loader.request_result(
            (project.experiment,),
            lambda: wrap_blocking_call("Splitting", lambda: compute_row_usage(project)),
            self._on_row_usage_ready,
        )
        row_count_text = (
            self._row_usage.count_summary
            if self._row_usage
            else f"{format_count(dataset.table.row_count, 'row')} read."
        )
        self.headline.set_message(
            *_build_headline(project, self._row_usage.error_message if self._row_usage else ""),
            detail=row_count_text,
        )
        self._show_selected_columns()
        self.steps_panel.show_steps(dataset)
        self.read_options_panel.show_options(dataset)
        self._tab_row.show()
        self._update_layout()
        if plot_view := self._get_plot_view():
            plot_view.show_dataset(dataset)

    def _get_plot_view(self) -> DistributionView | CorrelationView | ScatterView | None:
        match self.view_selector.value:
            case "distribution":
                return self.distribution
            case "correlations":
                return self.correlations
            case "scatter":
                return self.scatter
        return None

    def _focus_find_field(self) -> None:
        if self._dataset is not None:
            self.show_view("rows")
            self.rows.find_field.setFocus()
            self.rows.find_field.selectAll()

    def refresh_without_project(self) -> None:
        actions = {"Open data": self.context.files.show_open_dialog}
        detail = "You can also drop a file here, paste cells, or draw or generate a table below."
        self.headline.set_message("Open a table to begin.", "info", actions, detail)
        self.view_selector.set_value("draw")
        self._tab_row.hide()
        self._update_layout()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def _update_layout(self) -> None:
        key = self.view_selector.value
        view: QWidget = self._get_plot_view() or (self.sketch if key == "draw" else self._tables)
        if self._stack.indexOf(view) < 0:
            self._stack.addWidget(view)
        self._stack.setCurrentWidget(view)
        # Ignore the size of hidden views; otherwise the widest one makes the others scroll.
        for child in self._stack.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            policy = QSizePolicy.Policy.Preferred if child is view else QSizePolicy.Policy.Ignored
            child.setSizePolicy(policy, policy)
        is_wide = self.width() - self.settings_column.width() >= _MIN_WIDTH_FOR_BOTH_TABLES
        self.columns.setVisible(key == "columns")
        self.rows.setVisible(key == "rows" or is_wide)
        self.issue_list.setVisible(view is self._tables and not self.issue_list.is_empty)
        self.issue_list.set_available_height((self.height() - 240) // 3)

    def _show_selected_columns(self) -> None:
        if self._dataset is not None:
            self.column_panel.show_columns(
                self._dataset, self.columns.selected_names, self._summaries, self._special_roles
            )

    def _open_read_options(self) -> None:
        self.set_settings_visible(True)
        self.read_options_panel.toggle_button.setChecked(True)

    def _on_summaries_ready(self, summaries: dict[Column, ColumnSummary]) -> None:
        assert self._dataset is not None
        self._summaries = summaries
        self.columns.show_columns(self._dataset, summaries, self._special_roles)
        self._show_selected_columns()

    def _on_issues_ready(self, issues: tuple[DataIssue, ...]) -> None:
        assert self._dataset is not None
        self.issue_list.show_issues(self._dataset, issues)
        self._update_layout()

    def _on_row_usage_ready(self, row_usage: RowUsage) -> None:
        assert self._dataset is not None
        self._row_usage = row_usage
        self.rows.show_rows(self._dataset, row_usage)
        self.update_page()
