"""The timeline and its buttons: Reset, Play, Step, Stop and the speed, for live training and for replay."""

import math

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtWidgets import QWidget

from neurosim.core.formatting import format_count
from neurosim.gui.context import WindowContext
from neurosim.gui.icons import set_icon
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.widgets.controls import (
    SegmentedControl,
    Slider,
    make_button,
    make_tool_button,
    set_accessible_text,
)
from neurosim.gui.widgets.layout import make_hbox
from neurosim.gui.widgets.text import FixedSizeLabel, Label
from neurosim.presentation.epochs import format_epoch, format_position
from neurosim.project.run import Run

# (batches per second in training, snapshots per second in replay) for each position of the speed slider.
_SPEEDS = ((1, 0.5), (5, 1), (25, 2), (100, 4), (250, 8), (1000, 16), (math.inf, 25))
_DEFAULT_SPEED_INDEX = 4


class TrainingControls(QWidget):
    def __init__(self, context: WindowContext, session: SimulatorSession) -> None:
        super().__init__()
        self._context, self._session = context, session
        self.reset_button = make_button(
            "Reset",
            self.reset_training,
            icon="refresh",
            help="Starts again from the initial weights, paused.",
        )
        self.play_button = make_button(
            "Play",
            self._toggle_playing,
            icon="play",
            help="Runs or holds training. Replays a finished run, and trains an edited one.",
        )
        self.play_button.setMinimumWidth(84)
        self.step_button = make_button(
            "Step",
            self.step_training,
            icon="step",
            help="Trains the weights in view for exactly one batch or one epoch.",
        )
        self.step_unit = SegmentedControl("Step size", {"batch": "Batch", "epoch": "Epoch"})
        self.stop_button = make_tool_button("stop", "Stop", self._stop_training)
        self.stop_button.setToolTip("Ends training and keeps the best weights.")
        self.speed_slider = Slider("Speed", 0, len(_SPEEDS) - 1, step_count=len(_SPEEDS) - 1)
        self.speed_slider.setValue(_DEFAULT_SPEED_INDEX)
        self.speed_slider.setFixedWidth(72)
        self.speed_slider.number_changed.connect(self._apply_speed)
        self.epoch_label = FixedSizeLabel("Epoch 0,000 + 00/00")
        self.timeline = Slider("Timeline", 0, 1)
        set_accessible_text(
            self.timeline, "Timeline", "Shows the network as it was during training. The run does not change."
        )
        for slider in (self.speed_slider, self.timeline):
            slider.setPageStep(1)
        self.timeline.setMinimumWidth(50)
        self.timeline.number_changed.connect(self._show_timeline_position)
        self.timeline.sliderReleased.connect(self._show_timeline_position)
        # The source's own weights have a tick of their own, in epoch order among the snapshots.
        self._source_tick = 0
        self._replay_timer = QTimer(self)
        self._replay_timer.timeout.connect(self._advance_replay)
        # Whether Step started the job, and so still has to be carried out.
        self._has_pending_step = False
        self.speed_label = Label("Speed", "muted")
        self.setLayout(
            make_hbox(
                self.reset_button,
                self.play_button,
                self.step_button,
                self.step_unit,
                self.stop_button,
                self.speed_label,
                self.speed_slider,
                self.epoch_label,
                (self.timeline, 1),
                gap=6,
            )
        )
        self._apply_speed()

    def set_compact(self, is_compact: bool) -> None:
        for widget in (self.speed_label, self.speed_slider, self.epoch_label):
            widget.setVisible(not is_compact)

    def reset_state(self) -> None:
        self._replay_timer.stop()
        self._has_pending_step = False

    def refresh_view(self) -> None:
        """Move the timeline to the weights in view."""
        session, source = self._session, self._session.source
        assert source is not None
        position = None if isinstance(source, Run) else source.position
        source_epoch = position.epoch if position else source.history.restored_epoch
        self._source_tick, index = (
            int((source.history.snapshot_epochs <= source_epoch).sum()),
            session.snapshot_index,
        )
        with QSignalBlocker(self.timeline):
            self.timeline.setMaximum(max(1, len(source.history.snapshots)))
            self.timeline.setValue(
                self._source_tick if index is None else index + (index >= self._source_tick)
            )
        self.timeline.setEnabled(len(source.history.snapshots) > 0)
        if session.has_uncommitted_edit or not len(source.history.epochs):
            self._replay_timer.stop()
            self.epoch_label.setText("Not from training")
        elif position is not None and index is None:
            self.epoch_label.setText(f"Epoch {format_position(position)}")
        else:
            self.epoch_label.setText(f"Epoch {format_epoch(session.epoch)}" + " (kept)" * (index is None))
        self.update_buttons()

    def update_buttons(self) -> None:
        job, is_searching = self._job, self._context.jobs.find_job(JobKind.SEARCH) is not None
        if job is not None:
            self._replay_timer.stop()
        text = "Pause" if self._replay_timer.isActive() or (job is not None and not job.is_paused) else "Play"
        if text != self.play_button.text():
            self.play_button.setText(text)
            self.play_button.setAccessibleName(text)
            set_icon(self.play_button, text.lower())
        for control in (self.reset_button, self.play_button, self.step_button):
            control.setEnabled(not is_searching and not (job and job.is_stopping))
        self.stop_button.setEnabled(job is not None and not job.is_stopping)

    def on_job_progress(self, job: Job) -> None:
        if self._has_pending_step and job.training_position is not None:
            self._has_pending_step = False
            self.step_training()

    def reset_training(self) -> None:
        self._context.jobs.cancel_job(JobKind.TRAIN)
        self._session.live_frozen, self._has_pending_step = {}, False
        self._context.training.start_training(skip_duration_check=True, steps_per_second=0)

    def continue_training(self, is_paused: bool = False) -> None:
        """Train on from the weights in view, as a new run."""
        source, network = self._session.source, self._session.network
        if isinstance(source, Run) and network is not None:
            self._context.training.continue_training(source, network, 0 if is_paused else self._speed[0])
            self._session.live_frozen, self._has_pending_step = network.frozen, is_paused

    def step_training(self) -> None:
        if (job := self._job) is None:
            self.continue_training(is_paused=True)
        elif (position := job.training_position) is None and not job.is_paused:
            self._has_pending_step = True
        else:
            job.request_step(position.steps_per_epoch if position and self.step_unit.value == "epoch" else 1)
            self._context.jobs.changed.emit()

    @property
    def _job(self) -> Job | None:
        return self._context.jobs.find_job(JobKind.TRAIN)

    @property
    def _speed(self) -> tuple[float, float]:
        return _SPEEDS[self.speed_slider.value()]

    def _apply_speed(self) -> None:
        batches_per_second, snapshots_per_second = self._speed
        speed = (
            "Full speed"
            if math.isinf(batches_per_second)
            else f"{format_count(int(batches_per_second), 'batch', 'batches')} a second"
        )
        set_accessible_text(self.speed_slider, "Speed", f"{speed}. Train & test starts at full speed.")
        self._replay_timer.setInterval(round(1000 / snapshots_per_second))
        if (job := self._job) is not None:
            job.set_speed(batches_per_second)
            self._context.messages.show_status(f"{speed}.")

    def _toggle_playing(self) -> None:
        if (job := self._job) is not None:
            if job.is_paused:
                job.set_speed(self._speed[0])
                job.request_resume()
            else:
                # A step of 0 batches reports the exact position at which training waits.
                job.request_step(0)
            self._context.jobs.changed.emit()
        elif self._replay_timer.isActive():
            self._replay_timer.stop()
            self._show_timeline_position()
        elif self.timeline.isEnabled():
            self._replay_timer.start()
            if self._session.snapshot_index is None or self.timeline.value() == self.timeline.maximum():
                self.timeline.setValue(0)
            self.update_buttons()
        else:
            self.continue_training()

    def _advance_replay(self) -> None:
        """Show the next snapshot. After the last, return to the weights that were kept."""
        if self.timeline.value() < self.timeline.maximum() and self.isVisible():
            self.timeline.setValue(self.timeline.value() + 1)
        else:
            self._replay_timer.stop()
            self._session.show_snapshot(None, is_moving=False)

    def _show_timeline_position(self) -> None:
        if (job := self._job) is not None and not job.is_paused:
            job.request_pause()
        tick = self.timeline.value()
        snapshot_index = None if tick == self._source_tick else tick - (tick > self._source_tick)
        self._session.show_snapshot(
            snapshot_index, self.timeline.isSliderDown() or self._replay_timer.isActive()
        )

    def _stop_training(self) -> None:
        if (job := self._job) is not None:
            job.request_stop()
            self._context.jobs.changed.emit()
