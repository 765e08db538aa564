"""Status bar: table size, job progress with a Stop button, and save state."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QProgressBar

from neurosim.core.formatting import format_count, format_duration
from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import make_frame, make_hbox
from neurosim.gui.widgets.text import ElidedLabel, Label

_STATUS_TIMEOUT_MILLISECONDS = 5000
_PROGRESS_BAR_MAXIMUM = 1000


class StatusBar(QFrame):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.setObjectName("statusBar")
        self.setFixedHeight(30)
        self._context = context
        self.summary_label, self.status_label = ElidedLabel(role="caption"), ElidedLabel()
        self.stage_label, self.saved_label = ElidedLabel(), Label(role="caption")
        self.progress_bar = QProgressBar(textVisible=False, maximum=_PROGRESS_BAR_MAXIMUM)
        self.progress_bar.setFixedWidth(140)
        self.progress_bar.setAccessibleName("Progress")
        self.stop_button = make_button(
            "Stop", context.jobs.stop_job, help="Ends the work and keeps what has finished (Esc)."
        )
        self._job_frame = make_frame(make_hbox(self.stage_label, self.progress_bar, self.stop_button, gap=10))
        self.setLayout(
            make_hbox(
                self.summary_label,
                (self.status_label, 1),
                self._job_frame,
                self.saved_label,
                gap=18,
                margins=(14, 0, 14, 0),
            )
        )
        self._clear_timer = QTimer(self, singleShot=True, interval=_STATUS_TIMEOUT_MILLISECONDS)
        self._clear_timer.timeout.connect(self.status_label.clear)
        context.messages.status_posted.connect(self._show_status)
        context.document.changed.connect(self._show_project)
        context.jobs.changed.connect(self._show_job)
        context.jobs.job_progressed.connect(self._show_job)
        self._show_job()

    def _show_status(self, text: str) -> None:
        self.status_label.setText(text)
        self._clear_timer.start()

    def _show_project(self) -> None:
        context = self._context
        if context.document.project is None:
            self.summary_label.clear()
        else:
            dataset = context.document.project.dataset
            sizes = (
                format_count(dataset.table.row_count, "row"),
                format_count(len(dataset.table.columns), "column"),
            )
            self.summary_label.setText("  ·  ".join([dataset.name, *sizes]))
        self.saved_label.setText(
            "Unsaved changes" if context.document.is_modified else "Saved" if context.document.path else ""
        )

    def _show_job(self) -> None:
        job = self._context.jobs.foreground_job
        self._job_frame.setVisible(job is not None)
        if job is None:
            return
        progress, remaining_seconds = job.progress, job.remaining_seconds
        state = (
            ", paused"
            if job.is_paused
            else f", about {format_duration(remaining_seconds)} left"
            if remaining_seconds
            else ""
        )
        self.stage_label.setText("Stopping…" if job.is_stopping else f"{progress.stage or job.title}{state}")
        self.progress_bar.setValue(round(_PROGRESS_BAR_MAXIMUM * (progress.fraction or 0)))
        self.stop_button.setEnabled(not job.is_stopping)
