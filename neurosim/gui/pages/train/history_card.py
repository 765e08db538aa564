"""A card that shows the learning curves, an error surface, or the size of the weights."""

import time
from dataclasses import replace
from enum import StrEnum
from functools import partial

import numpy as np
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox

from neurosim.core.arrays import Array
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import TrainingHistory
from neurosim.engine.losses import LOSSES, get_monitored_loss_key
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.widgets.controls import ComboBox, set_accessible_text
from neurosim.plots.learning_curves import build_learning_curve_figure
from neurosim.plots.simulator import (
    build_error_surface_figure,
    build_weight_histogram_figure,
    build_weight_norm_figure,
)
from neurosim.presentation.trace_text import format_parameter_name
from neurosim.project.run import Run
from neurosim.simulator.editable_network import ParameterRef
from neurosim.simulator.error_surface import (
    ErrorSurface,
    build_parameter_plane,
    compute_error_surface,
    find_path_plane,
    select_member_path,
)
from neurosim.simulator.measurements import compute_squared_weight_sum, get_member_weights
from neurosim.simulator.sample import SimulatorSample

# While training runs, these plots change too little to be worth every frame.
_LIVE_INTERVAL_SECONDS = 0.25


class HistoryView(StrEnum):
    CURVES = "curves"
    PATH_SURFACE = "path"
    WEIGHT_SURFACE = "weights"
    HISTOGRAM = "histogram"
    WEIGHT_NORM = "norm"


_VIEW_LABELS: dict[str, str] = {
    HistoryView.CURVES: "Error curves",
    HistoryView.PATH_SURFACE: "Error surface: path",
    HistoryView.WEIGHT_SURFACE: "Error surface: two weights",
    HistoryView.HISTOGRAM: "Weight histogram",
    HistoryView.WEIGHT_NORM: "Σw² during training",
}


class HistoryCard(PlotCard):
    def __init__(
        self,
        context: WindowContext,
        session: SimulatorSession,
        name: str,
        view: HistoryView,
        job_kind: JobKind,
    ) -> None:
        """`name` is the accessible name of the view selector. The error surface is a job of `job_kind`."""
        super().__init__()
        self._context, self._session, self._job_kind = context, session, job_kind
        self.view_selector = ComboBox(name, _VIEW_LABELS)
        self.view_selector.set_value(view)
        self.view_selector.setMaximumWidth(260)
        self.log_scale_checkbox = QCheckBox("Log")
        set_accessible_text(
            self.log_scale_checkbox,
            "Logarithmic axis",
            "A logarithmic axis shows small changes late in training.",
        )
        self.header.insertWidget(0, self.view_selector, 100)
        self.header.insertStretch(1, 1)
        self.header.insertSpacing(2, 6)
        self.header.insertWidget(3, self.log_scale_checkbox)
        self.view_selector.value_selected.connect(self.refresh_view)
        self.log_scale_checkbox.toggled.connect(self.refresh_view)
        self.reset_state()

    def reset_state(self) -> None:
        self.surface: ErrorSurface | None = None
        self._surface_parameters: tuple[ParameterRef, ParameterRef] | None = None
        self._drawn_state: object = None
        self._surface_state: object = None
        self._drawn_time = 0.0
        self.set_message("")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh_view()

    def set_title(self, title: str) -> None:
        self.view_selector.setToolTip(title)

    def refresh_view(self) -> None:
        session, view = self._session, self.view_selector.value
        self.log_scale_checkbox.setVisible(view == HistoryView.CURVES)
        if session.source is None or session.network is None or not self.isVisible():
            return
        is_training = (
            session.is_moving and not isinstance(session.source, Run) and session.snapshot_index is None
        )
        if is_training and time.monotonic() < self._drawn_time + _LIVE_INTERVAL_SECONDS:
            return
        history, ensemble = session.source.history, session.network.ensemble
        if view == HistoryView.CURVES:
            self._draw_curves(history)
        elif view in (HistoryView.PATH_SURFACE, HistoryView.WEIGHT_SURFACE):
            self._draw_surface(history, ensemble, view == HistoryView.WEIGHT_SURFACE)
        elif self._update_drawn_state(ensemble, session.member_index):
            self._draw_weights(history, ensemble, view == HistoryView.HISTOGRAM)

    def _update_drawn_state(self, *state: object) -> bool:
        """Record `state` and return whether it, or the view, differs from what is drawn."""
        if (new_state := (self.view_selector.value, *state)) == self._drawn_state:
            return False
        self._drawn_state, self._drawn_time = new_state, time.monotonic()
        return True

    def _draw_curves(self, history: TrainingHistory) -> None:
        session, source, frame = self._session, self._session.source, self._session.frame
        assert source is not None
        # Between two evaluations, the curves end at the measured error of the weights in view.
        is_between_evaluations = (
            not isinstance(source, Run)
            and frame is not None
            and frame.request.network is session.source_network
            and session.epoch > history.epochs.max(initial=0)
        )
        marked_epoch = None if session.snapshot_index is None else session.epoch
        is_log = self.log_scale_checkbox.isChecked()
        if not self._update_drawn_state(
            history, marked_epoch, is_log, is_between_evaluations, session.sample
        ):
            return
        if session.sample is not None:
            loss = LOSSES[get_monitored_loss_key(session.sample.objective)]
            history = replace(history, loss_label=loss.short_label)
        if frame is not None and is_between_evaluations:
            history = replace(
                history,
                epochs=np.append(history.epochs, session.epoch),
                training_losses=np.append(history.training_losses, frame.measurements.training_loss),
                validation_losses=np.append(history.validation_losses, frame.measurements.validation_loss),
            )
        if np.isfinite(history.training_losses).any() or np.isfinite(history.validation_losses).any():
            experiment = source.effective_experiment if isinstance(source, Run) else source.subset.experiment
            self.set_figure(build_learning_curve_figure(history, experiment.settings, is_log, marked_epoch))
        elif isinstance(source, Run) and source.edit_provenance is not None:
            self.set_message(
                "These weights were set by hand. Their errors are below, and Play trains on from them."
            )
        else:
            self.set_message("No errors were recorded for this run.")

    def _draw_weights(self, history: TrainingHistory, ensemble: Ensemble, is_histogram: bool) -> None:
        member_index = self._session.member_index
        snapshots = [ensemble.with_parameters(snapshot) for snapshot in history.snapshots]
        if is_histogram:
            # One range for the whole timeline, so that growing and shrinking weights can be seen.
            peaks = [np.abs(get_member_weights(snapshot, member_index)).max() for snapshot in snapshots]
            half_width = float(np.nan_to_num(peaks, posinf=0).max(initial=0))
            self.set_figure(
                build_weight_histogram_figure(get_member_weights(ensemble, member_index), half_width)
            )
        else:
            *squared_sums, current_sum = (
                compute_squared_weight_sum(item, member_index) for item in (*snapshots, ensemble)
            )
            self.set_figure(
                build_weight_norm_figure(
                    history.snapshot_epochs, np.array(squared_sums), self._session.epoch, current_sum
                )
            )

    def _draw_surface(self, history: TrainingHistory, ensemble: Ensemble, uses_two_weights: bool) -> None:
        session, member_index, jobs = self._session, self._session.member_index, self._context.jobs
        if session.sample is None or session.source_network is None or session.model is None:
            return
        parameters, anchor = None, session.source_network.ensemble
        if uses_two_weights:
            if (
                not (session.selection and session.previous_selection)
                or session.selection == session.previous_selection
            ):
                self._show_surface_message(
                    "Click two lines of the diagram, one after the other, to choose the weights."
                )
                return
            parameters, anchor = (session.previous_selection, session.selection), ensemble
        state = anchor, member_index, session.sample, parameters
        if state != self._surface_state and not (session.is_moving and jobs.find_job(self._job_kind)):
            self._surface_state = state
            steps = _compute_surface(anchor, member_index, session.sample, history.snapshots, parameters)
            jobs.start_silent_job(self._job_kind, steps, partial(self._on_surface_ready, parameters))
        point = ensemble.get_member(member_index).flatten_parameters()
        if (
            self.surface is None
            or parameters != self._surface_parameters
            or len(point) != len(self.surface.plane.origin)
        ):
            is_computing = jobs.find_job(self._job_kind) is not None
            self._show_surface_message(
                "Computing…" if is_computing else "There is no training path yet. Press Play."
            )
        elif self._update_drawn_state(self.surface, ensemble):
            names = [format_parameter_name(session.model, parameter) for parameter in parameters or ()]
            self.set_figure(
                build_error_surface_figure(self.surface, self.surface.plane.project(point), names)
            )

    def _show_surface_message(self, message: str) -> None:
        if self._update_drawn_state(message):
            self.set_message(message)

    def _on_surface_ready(
        self, parameters: tuple[ParameterRef, ParameterRef] | None, surface: ErrorSurface | None
    ) -> None:
        self.surface, self._surface_parameters = surface, parameters
        self.refresh_view()


def _compute_surface(
    ensemble: Ensemble,
    member_index: int,
    sample: SimulatorSample,
    snapshots: Array,
    parameters: tuple[ParameterRef, ParameterRef] | None,
) -> ProgressGenerator[ErrorSurface | None]:
    yield Progress("")
    member, path = ensemble.get_member(member_index), select_member_path(ensemble, snapshots, member_index)
    plane = build_parameter_plane(member, parameters) if parameters else find_path_plane(member, path)
    return (
        None
        if plane is None
        else (yield from compute_error_surface(member, member_index, sample, plane, path))
    )
