"""The state that all parts of the simulator view share: the network in view, its frame and the selection."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator, run_to_completion, wrap_blocking_call
from neurosim.core.threads import limit_blas_threads
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.model_selection.fitting import TrialResult
from neurosim.plots.figure import Figure
from neurosim.plots.response_surface import build_response_surface_figure
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.project.model import Model
from neurosim.project.run import Run
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef
from neurosim.simulator.edited_runs import apply_network_edit, build_run_subset
from neurosim.simulator.followed_row import FollowedRow, follow_row
from neurosim.simulator.frame import Frame, FrameRequest, compute_frame
from neurosim.simulator.sample import SimulatorSample, build_simulator_sample

# Up to this many weights, a coarse frame takes a few milliseconds and is computed on the GUI thread.
_MAX_SYNCHRONOUS_WEIGHT_COUNT = 600
NetworkEdit = Callable[[EditableNetwork], EditableNetwork]


class SimulatorSession(QObject):
    """The view shows `network`: an uncommitted edit, else a replayed snapshot, else the source's weights."""

    changed = Signal()

    def __init__(self, context: WindowContext, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        context.jobs.changed.connect(self._commit_after_training)
        self.reset_state()

    def reset_state(self) -> None:
        self._cancel_jobs()
        self.source: Run | TrialResult | None = None
        self.source_network: EditableNetwork | None = None
        self.network: EditableNetwork | None = None
        self.model: Model | None = None
        self.snapshot_index: int | None = None
        # The parameters that the active training job leaves unchanged.
        self.live_frozen: Mapping[int, float] = {}
        self.is_moving = self.has_uncommitted_edit = False
        self._pending_description = ""
        self.sample: SimulatorSample | None = None
        self.frame: Frame | None = None
        self.fit_figure: Figure | None = None
        self._requested_frame: FrameRequest | None = None
        self.axis_names: tuple[str, str] | None = None
        self.member_index = 0
        # The selected parameter, and the one that was selected before it.
        self.selection: ParameterRef | None = None
        self.previous_selection: ParameterRef | None = None
        self.is_neuron_enlarged = self.shows_gradients = False
        self.followed_row_index: int | None = None
        self.followed_row: FollowedRow | None = None
        # The network before the latest training step.
        self.network_before_step: EditableNetwork | None = None

    @property
    def is_small(self) -> bool:
        layers = self.model.ensemble.layers if self.model else ()
        return sum(layer.weights.size for layer in layers) <= _MAX_SYNCHRONOUS_WEIGHT_COUNT

    @property
    def epoch(self) -> float:
        """The epoch of the weights in view, before any edit."""
        assert self.source is not None
        if self.snapshot_index is not None:
            return float(self.source.history.snapshot_epochs[self.snapshot_index])
        if isinstance(self.source, TrialResult) and self.source.position is not None:
            return self.source.position.epoch
        return self.source.history.restored_epoch

    def show_source(self, source: Run | TrialResult, is_moving: bool = False) -> None:
        """Show a run, or the latest result of the training job."""
        previous, self.source = self.source, source
        if previous is not None and previous.model is source.model:
            if isinstance(previous, Run) and isinstance(source, Run):
                if previous.effective_experiment is not source.effective_experiment:
                    self._request_sample(source)
                if previous.edit_provenance is source.edit_provenance:
                    return
            elif previous is source and is_moving == self.is_moving:
                return
        is_step = isinstance(previous, TrialResult) and isinstance(source, TrialResult) and not self.is_moving
        self.network_before_step = self.source_network if is_step and not is_moving else None
        if isinstance(source, Run):
            self.source_network, self.live_frozen = EditableNetwork.from_run(source), {}
        else:
            weight_limit = source.subset.experiment.settings.weight_limit
            self.source_network = EditableNetwork(source.model.ensemble, self.live_frozen, weight_limit)
        if (
            previous is None
            or previous.model.encoder is not source.model.encoder
            or not _has_same_shape(previous.model, source.model)
        ):
            self._adopt_new_model(previous, source)
        elif self.has_uncommitted_edit:
            return
        self.snapshot_index = None
        self._show_network(self.source_network, is_moving)

    def show_snapshot(self, snapshot_index: int | None, is_moving: bool) -> None:
        """Replay the source's snapshot `snapshot_index`, or show its own weights if that is None."""
        if self.source is None or (network := self.source_network) is None:
            return
        if snapshot_index is not None:
            parameters = self.source.history.snapshots[snapshot_index]
            network = replace(network, ensemble=network.ensemble.with_parameters(parameters))
        self.snapshot_index, self.network_before_step = snapshot_index, None
        self._show_network(network, is_moving)

    def select_member(self, member_index: int) -> None:
        self.member_index = member_index
        self.selection, self.previous_selection = (
            parameter and replace(parameter, member_index=member_index)
            for parameter in (self.selection, self.previous_selection)
        )
        self._update_view()

    def select_axes(self, x_name: str, y_name: str) -> None:
        self.axis_names = x_name, y_name
        self._update_view()

    def select_parameter(self, parameter: ParameterRef | None, enlarges_neuron: bool = False) -> None:
        if parameter != self.selection:
            self.previous_selection, self.selection = self.selection or self.previous_selection, parameter
        self.is_neuron_enlarged = enlarges_neuron
        self.changed.emit()

    def follow_row(self, row_index: int | None, shows_gradients: bool) -> None:
        self.followed_row_index, self.shows_gradients = row_index, shows_gradients
        self._update_view()

    def preview_edit(self, edit: NetworkEdit) -> bool:
        """Show the result of `edit` without storing it. Return False, with a message, if it is invalid."""
        assert self.network is not None
        try:
            network = edit(self.network)
        except UserError as error:
            self._context.messages.report_error(error)
            self.changed.emit()
            return False
        if (job := self._context.jobs.find_job(JobKind.TRAIN)) is not None:
            job.request_pause()
        self.has_uncommitted_edit, self.network_before_step = True, None
        self._show_network(network, is_moving=True)
        return True

    def commit_edit(self, description: str, merge_key: object = None) -> None:
        """Store the previewed edit as one undo entry. Active training is stopped and stored first."""
        if not self.has_uncommitted_edit or (network := self.network) is None or self.model is None:
            return
        if (job := self._context.jobs.find_job(JobKind.TRAIN)) is not None:
            self._pending_description = description
            job.request_stop()
            return
        self.has_uncommitted_edit, self._pending_description = False, ""
        run = self._context.document.run
        if (
            run is not None
            and run.model.encoder is self.model.encoder
            and _has_same_shape(run.model, self.model)
        ):
            self._context.document.edit_project(
                description, lambda project: apply_network_edit(project, network), merge_key
            )
        else:
            self.show_snapshot(None, is_moving=False)

    def apply_edit(self, description: str, edit: NetworkEdit, merge_key: object = None) -> None:
        if self.preview_edit(edit):
            self.commit_edit(description, merge_key)

    def _commit_after_training(self) -> None:
        if self._pending_description and self._context.jobs.find_job(JobKind.TRAIN) is None:
            self.commit_edit(self._pending_description)

    def _adopt_new_model(self, previous: Run | TrialResult | None, source: Run | TrialResult) -> None:
        """Discard what belongs to the model of `previous`, and keep the choices that still apply."""
        model, self.has_uncommitted_edit = source.model, False
        if previous is None or not _has_same_shape(previous.model, model):
            self.frame = self.fit_figure = self.axis_names = self.selection = self.previous_selection = None
            self.member_index, self.is_neuron_enlarged = 0, False
        self._request_sample(source)

    def _request_sample(self, source: Run | TrialResult) -> None:
        def build_sample() -> SimulatorSample:
            subset = build_run_subset(source) if isinstance(source, Run) else source.subset
            return build_simulator_sample(subset, source.model)

        self._cancel_jobs()
        self.sample = self._requested_frame = None
        self._context.jobs.start_silent_job(
            JobKind.SIMULATOR_SAMPLE, wrap_blocking_call("", build_sample), self._on_sample_ready
        )

    def _on_sample_ready(self, sample: SimulatorSample) -> None:
        self.sample = sample
        self._update_view()

    def _cancel_jobs(self) -> None:
        for kind in (JobKind.SIMULATOR_SAMPLE, JobKind.FIT_PLOT):
            self._context.jobs.cancel_job(kind)

    def _show_network(self, network: EditableNetwork, is_moving: bool) -> None:
        assert self.source is not None
        self.network, self.is_moving = network, is_moving
        self.model = replace(self.source.model, ensemble=network.ensemble)
        self._update_view()

    def _update_view(self) -> None:
        self.followed_row = None
        if self.model is not None and self.sample is not None and self.followed_row_index is not None:
            self.followed_row = follow_row(
                self.model, self.member_index, self.sample, self.followed_row_index
            )
        self._request_frame()
        self.changed.emit()

    def _request_frame(self) -> None:
        """Compute the frame of the current state. While the network moves, a running job is not replaced."""
        if self.model is None or self.network is None or self.sample is None:
            return
        is_training = self.is_moving and isinstance(self.source, TrialResult)
        request = FrameRequest(
            self.model,
            self.network,
            self.member_index,
            self.sample,
            self.axis_names,
            self.is_moving,
            includes_bounds=self.is_small or not is_training,
        )
        jobs = self._context.jobs
        if request == self._requested_frame:
            return
        if self.is_moving and self.is_small:
            jobs.cancel_job(JobKind.FIT_PLOT)
            self._store_frame(*run_to_completion(_compute_frame_and_figure(request)))
        elif not (self.is_moving and jobs.find_job(JobKind.FIT_PLOT)):
            self._requested_frame = request
            jobs.start_silent_job(JobKind.FIT_PLOT, _compute_frame_and_figure(request), self._on_frame_ready)

    def _store_frame(self, frame: Frame, fit_figure: Figure) -> None:
        self.frame, self.fit_figure = frame, fit_figure
        self.axis_names = self.axis_names or frame.axis_names
        self._requested_frame = replace(frame.request, axis_names=frame.axis_names)

    def _on_frame_ready(self, result: tuple[Frame, Figure]) -> None:
        self._store_frame(*result)
        self._request_frame()
        self.changed.emit()


def _has_same_shape(first: Model, second: Model) -> bool:
    return (
        first.ensemble.layer_sizes == second.ensemble.layer_sizes
        and first.target.names == second.target.names
        and (summarize_trained_network(first).has_same_structure(summarize_trained_network(second)))
    )


def _compute_frame_and_figure(request: FrameRequest) -> ProgressGenerator[tuple[Frame, Figure]]:
    with limit_blas_threads():
        frame = yield from compute_frame(request)
    return frame, build_response_surface_figure(frame.surface)
