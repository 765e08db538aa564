"""The simulator view: diagram, fit and curves of the training job, or else of the current run."""

from dataclasses import replace
from functools import lru_cache

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy

from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.frame_throttle import FrameThrottle
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.train.controls import TrainingControls
from neurosim.gui.pages.train.diagram_card import SimulatorDiagramCard
from neurosim.gui.pages.train.fit_plot import FitPlot
from neurosim.gui.pages.train.history_card import HistoryCard, HistoryView
from neurosim.gui.pages.train.inspector import Inspector
from neurosim.gui.pages.train.measurement_bar import MeasurementBar
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.pages.train.settings import TrainingSettingsPanel
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import SegmentedControl
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.layout import make_frame, make_hbox, make_vbox
from neurosim.model_selection.fitting import TrialResult
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode
from neurosim.presentation.epochs import format_epoch, format_position
from neurosim.presentation.headline import describe_provisional_score
from neurosim.presentation.run_diagnostics import diagnose_run
from neurosim.presentation.training_diagnostics import diagnose_training
from neurosim.project.project import Project
from neurosim.project.run import Run

# Evaluation diagnostics that training settings can resolve.
_TRAINING_DIAGNOSTIC_CODES = (
    DiagnosticCode.OVERFITTING,
    DiagnosticCode.UNDERFITTING,
    DiagnosticCode.CLASS_IMBALANCE,
)
_MIN_WIDTH_FOR_ALL_PANES, _MIN_HEIGHT_FOR_INSPECTOR, _MIN_HEIGHT_FOR_THIRD_PLOT = 800, 560, 900
_FRAME_MILLISECONDS = 30
_GAP = 8
# The status is formatted for every frame.
_describe_provisional_score = lru_cache(maxsize=1)(describe_provisional_score)


class TrainPage(Page):
    key = PageKey.TRAIN
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.session = session = SimulatorSession(context, self)
        self.diagnostic_banner, self.training_controls = (
            DiagnosticBanner(context),
            TrainingControls(context, session),
        )
        self.diagram_card, self.inspector = SimulatorDiagramCard(session), Inspector(session)
        self.diagram, self.fit = self.diagram_card.diagram, FitPlot(context, session)
        self.curves = HistoryCard(context, session, "Plot", HistoryView.CURVES, JobKind.ERROR_SURFACE)
        self.second_plot = HistoryCard(
            context, session, "Second plot", HistoryView.PATH_SURFACE, JobKind.SECOND_ERROR_SURFACE
        )
        self.measurements = MeasurementBar()
        self.pane_selector = SegmentedControl(
            "View", {"network": "Diagram", "edit": "Edit", "fit": "Fit", "curves": "Errors"}
        )
        self.pane_selector.value_selected.connect(self._update_layout)
        self._network_pane = make_frame(make_vbox((self.diagram_card, 1), self.inspector, gap=_GAP))
        self._plot_pane = make_frame(
            make_vbox((self.fit, 10), (self.curves, 8), (self.second_plot, 8), gap=_GAP)
        )
        for pane in (self._network_pane, self._plot_pane):
            # The stretch factors alone set the widths, so that changing text never moves the panes.
            pane.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.body.setSpacing(_GAP)
        self.body.addWidget(self.diagnostic_banner)
        self._tab_row = self.set_tabs(self.pane_selector)
        self.body.addLayout(make_hbox((self._network_pane, 8), (self._plot_pane, 5), gap=_GAP), 1)
        self.body.addWidget(self.measurements)
        self.body.addWidget(self.training_controls)
        self.settings = TrainingSettingsPanel(context)
        self.settings_layout.addWidget(self.settings)
        self._frame_throttle = FrameThrottle()
        self._frame_timer = QTimer(self, interval=_FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self._poll_job)
        self._banner_content: Run | str = ""
        self._displayed_progress: object = None
        session.changed.connect(self._refresh_views)

    def reset_state(self) -> None:
        self._banner_content, self._displayed_progress = "", None
        for component in (self.session, self.training_controls, self.curves, self.second_plot):
            component.reset_state()

    def refresh_content(self, project: Project) -> None:
        self.settings.show_experiment(project.experiment)
        if (job := self.context.jobs.find_job(JobKind.TRAIN)) is not None:
            self._frame_timer.start()
            self._show_job(job)
            if self.session.source is None:
                self.show_empty_state("Getting ready…")
        elif (run := project.current_run) is not None:
            self._show_run(run)
        elif self.context.jobs.is_training:
            self.require_run("")
        else:
            self.reset_state()
            actions = {
                "Start training": self.context.training.start_training,
                "Go step by step": self.training_controls.reset_training,
                "Build by hand": self.context.training.build_blank_network,
            }
            self.show_empty_state("Train a network to watch it learn.", actions)
        self.training_controls.update_buttons()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def set_settings_visible(self, is_visible: bool) -> None:
        super().set_settings_visible(is_visible)
        self._update_layout()

    def _update_layout(self) -> None:
        """Show one pane at a time if the page is narrow, and a third plot if it is tall."""
        fits_all, pane = (
            self.content_width >= _MIN_WIDTH_FOR_ALL_PANES * get_theme().text_scale,
            self.pane_selector.value,
        )
        self._tab_row.setVisible(not fits_all)
        is_tall = self.height() >= _MIN_HEIGHT_FOR_INSPECTOR
        self._network_pane.setVisible(fits_all or pane in ("network", "edit"))
        self._plot_pane.setVisible(fits_all or pane in ("fit", "curves"))
        self.diagram_card.setVisible(fits_all or is_tall or pane == "network")
        self.inspector.setVisible(fits_all or is_tall or pane == "edit")
        self.fit.setVisible(fits_all or pane == "fit")
        self.curves.setVisible(fits_all or pane == "curves")
        self.second_plot.setVisible(fits_all and self.height() >= _MIN_HEIGHT_FOR_THIRD_PLOT)
        self.training_controls.set_compact(not fits_all)
        self.measurements.set_compact(not fits_all)

    def _refresh_views(self) -> None:
        if self.session.model is None:
            return
        for view in (
            self.diagram_card,
            self.inspector,
            self.fit,
            self.curves,
            self.second_plot,
            self.training_controls,
        ):
            view.refresh_view()
        self.measurements.show_frame(self.session.frame)

    def _poll_job(self) -> None:
        job = self.context.jobs.find_job(JobKind.TRAIN)
        if job is None or not self.isVisible():
            self._frame_timer.stop()
        elif self.session.source is None:
            if isinstance(job.progress.partial, TrialResult):
                self.update_page()
        elif (
            job.is_paused or job.is_paced or self.session.is_small or self._frame_throttle.try_acquire_frame()
        ):
            self._show_job(job)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._frame_timer.start()

    def _show_job(self, job: Job) -> None:
        trial = job.progress.partial if isinstance(job.progress.partial, TrialResult) else None
        if trial is not None and len(trial.history.epochs):
            is_moving = trial.position is not None and not job.is_paused
            if (progress := (trial.model.ensemble, is_moving)) != self._displayed_progress:
                self._displayed_progress = progress
                self.session.show_source(trial, is_moving)
        self.training_controls.on_job_progress(job)
        if (status := _format_job_status(job, trial)) != self._banner_content:
            self._banner_content = status
            self.diagnostic_banner.set_diagnostic(Diagnostic(DiagnosticCode.TRAINING_IN_PROGRESS, status, ""))
            self.training_controls.update_buttons()

    def _show_run(self, run: Run) -> None:
        self.session.show_source(run)
        if run is not self._banner_content:
            self._banner_content = run
            actions = {"Train from here": self.training_controls.continue_training}
            self.diagnostic_banner.set_diagnostic(*_build_diagnostics(run), actions)


def _build_diagnostics(run: Run) -> tuple[Diagnostic, list[Diagnostic]]:
    related_diagnostics = [
        finding for finding in diagnose_run(run) if finding.code in _TRAINING_DIAGNOSTIC_CODES
    ]
    diagnostic = diagnose_training(run)
    scale_note = (
        f"Whatever training minimises, the curves show {run.history.loss_label} of the scaled outputs."
    )
    return replace(
        diagnostic,
        explanation=f"{diagnostic.explanation} {scale_note} The Test page gives errors in your own units.",
    ), related_diagnostics


def _format_job_status(job: Job, trial: TrialResult | None) -> str:
    if job.is_stopping:
        return "Stopping, and keeping the best weights so far…"
    if trial is None and not job.progress.fraction:
        return "Getting ready…"
    if trial is not None and trial.provisional_run is not None:
        state = "Paused while testing." if job.is_paused else "The network is trained."
        return f"{state} {_describe_provisional_score(trial.provisional_run)}"
    if trial is None or trial.position is None:
        return "Paused while testing." if job.is_paused else "The network is trained. Testing it…"
    if not job.is_paused:
        return "Training…"
    message, history = f"Paused at epoch {format_position(trial.position)}.", trial.history
    if history.restored_epoch < history.epochs.max(initial=0):
        message += f" Validation error was lowest at epoch {format_epoch(history.restored_epoch)}."
    return message
