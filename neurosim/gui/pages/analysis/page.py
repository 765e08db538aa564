"""The Lipschitz analysis page: a diagnostic banner above the overview plot and the detail tabs."""

from functools import partial

from PySide6.QtGui import QResizeEvent

from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.analysis.loaders import AnalysisSnapshot, ExperimentAnalysisLoader, RunAnalysisLoader
from neurosim.gui.pages.analysis.network_tabs import BoundsHistoryTab, BoundsTab, CertifiedRadiiTab
from neurosim.gui.pages.analysis.pair_tabs import ConflictsTab, ErrorLowerBoundTab, OverviewTab, SteepestTab
from neurosim.gui.pages.analysis.recoding_tab import RecodingTab
from neurosim.gui.pages.analysis.tab import AnalysisTab
from neurosim.gui.widgets.controls import Action
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.tab_stack import TabStack
from neurosim.gui.widgets.text import Label
from neurosim.presentation import lipschitz_text
from neurosim.presentation.diagnostics import DiagnosticCode
from neurosim.project.project import Project

_MIN_HEIGHT_FOR_PAIRS = 540


class AnalysisPage(Page):
    key = PageKey.ANALYSIS
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._run_loader, self._experiment_loader = (
            RunAnalysisLoader(context),
            ExperimentAnalysisLoader(context, JobKind.EXPERIMENT_ANALYSIS, self.update_page),
        )
        self.diagnostic_banner, self.tabs = DiagnosticBanner(context), TabStack("Details of the analysis")
        self.overview = OverviewTab(context)
        self.steepest, self.conflicts = SteepestTab(context), ConflictsTab(context)
        self.error_bound_tab, self.bounds, self.bounds_history_tab = (
            ErrorLowerBoundTab(context),
            BoundsTab(),
            BoundsHistoryTab(),
        )
        self.radii, self.recoding = CertifiedRadiiTab(self._certify_all_rows), RecodingTab(context)
        self._tabs: list[AnalysisTab] = [self.overview, self.steepest, self.conflicts, self.error_bound_tab]
        self._tabs += [self.bounds, self.bounds_history_tab, self.radii, self.recoding]
        for tab in self._tabs:
            self.tabs.add_tab(tab, tab.title)
        self.set_tabs(self.tabs.tab_bar)
        self.tabs.currentChanged.connect(self.update_page)
        self.body.addWidget(self.diagnostic_banner)
        self.body.addWidget(self.tabs, 1)
        self.settings = SettingsPanel(
            context.document, "analysis", ["weight_limit", "tolerance", "right_answers"]
        )
        self.architecture_bound_label, self.units_label = (
            Label(wrap=True),
            Label(role="muted", wrap=True),
        )
        for widget in (
            Label(lipschitz_text.ARCHITECTURE_QUESTION, "heading", wrap=True),
            self.architecture_bound_label,
            self.settings,
            Label("Units", "heading"),
            self.units_label,
        ):
            self.settings_layout.addWidget(widget)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Move the steepest pairs to their own tab if the overview plot needs the full height."""
        is_tall = self.height() >= _MIN_HEIGHT_FOR_PAIRS
        self.overview.set_pairs_visible(is_tall)
        if is_tall and self.tabs.currentWidget() is self.steepest:
            self.tabs.setCurrentWidget(self.overview)
        self.tabs.set_tab_visible(self.steepest, not is_tall)

    def reset_state(self) -> None:
        self._run_loader.reset_state()
        self._experiment_loader.reset_state()

    def refresh_content(self, project: Project) -> None:
        run, current_snapshot = project.current_run, None
        if run is not None:
            self._run_loader.ensure_started(run)
        if run is None or project.list_changes():
            self._experiment_loader.ensure_started(project)
            current_snapshot = self._experiment_loader.latest
        else:
            self._experiment_loader.reset_state()
        if primary_snapshot := self._run_loader.get_latest_snapshot(run) if run else current_snapshot:
            self._show_analysis(primary_snapshot, current_snapshot or primary_snapshot)
        else:
            self._show_empty_reason(project)

    def on_job_progress(self, job: Job) -> None:
        if job.kind == self._experiment_loader.kind:
            self._experiment_loader.on_progress(job.progress)
        elif job.kind == self._run_loader.kind:
            self._run_loader.on_progress(job.progress)
            self.update_page()

    @property
    def _is_running(self) -> bool:
        return any(
            self.context.jobs.find_job(loader.kind) for loader in (self._run_loader, self._experiment_loader)
        )

    def _show_empty_reason(self, project: Project) -> None:
        self.architecture_bound_label.setText("")
        self.units_label.setText("")
        if self._is_running:
            self.show_empty_state("Analysing…")
        elif project.current_run is None and self._experiment_loader.error_message:
            self.show_empty_state(
                self._experiment_loader.error_message,
                {"Go to Data": partial(self.context.navigation.navigate_to, PageKey.DATA)},
            )
        else:
            self.show_empty_state(
                "The analysis ended before it had any figures.", {"Analyse": self._resume_analysis}
            )

    def _show_analysis(self, primary_snapshot: AnalysisSnapshot, current_snapshot: AnalysisSnapshot) -> None:
        """Show `primary_snapshot` (the run's analysis, if there is a run) and `current_snapshot`.

        `current_snapshot` is the analysis of the project's current data and settings.
        """
        analysis = primary_snapshot.analysis
        diagnostic, *details = lipschitz_text.build_lipschitz_diagnostics(analysis, primary_snapshot.run)
        self.diagnostic_banner.set_diagnostic(
            diagnostic, details, self._build_actions(primary_snapshot, current_snapshot)
        )
        self.overview.show_comparison(analysis, current_snapshot.analysis)
        self.tabs.set_tab_visible(self.radii, primary_snapshot.effective_experiment.is_classification)
        self.architecture_bound_label.setText(
            self._experiment_loader.error_message
            or lipschitz_text.describe_architecture_bound(current_snapshot.analysis)
        )
        self.units_label.setText(
            lipschitz_text.describe_units(analysis, primary_snapshot.effective_experiment)
        )
        for index, tab in enumerate(self._tabs):
            snapshot = current_snapshot if tab.uses_current_data else primary_snapshot
            self.tabs.tab_bar.setTabText(index, tab.format_title(snapshot))
            if tab is self.tabs.currentWidget():
                tab.show_analysis(snapshot, self._is_running)

    def _build_actions(
        self, primary_snapshot: AnalysisSnapshot, current_snapshot: AnalysisSnapshot
    ) -> dict[str, Action]:
        if (
            not (primary_snapshot.analysis.is_complete and current_snapshot.analysis.is_complete)
            and not self._is_running
        ):
            return {"Continue": self._resume_analysis}
        tab = {
            DiagnosticCode.CONFLICTS: self.conflicts,
            DiagnosticCode.SMOOTHER: self.error_bound_tab,
            DiagnosticCode.ARCHITECTURE_BOUND: self.error_bound_tab,
        }.get(lipschitz_text.build_lipschitz_diagnostic(primary_snapshot.analysis).code)
        return {} if tab is None else {"Show rows": partial(self.tabs.setCurrentWidget, tab)}

    def _resume_analysis(self) -> None:
        project, run = self.document.project, self.document.run
        if run is not None:
            self._run_loader.start_analysis(run)
        if project is not None and (run is None or project.list_changes()):
            self._experiment_loader.ensure_started(project, force=True)

    def _certify_all_rows(self) -> None:
        if self.document.run is not None:
            self._run_loader.start_analysis(self.document.run, all_rows=True)
