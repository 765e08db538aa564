"""Starts jobs, polls their progress and delivers uncancelled results on the GUI thread."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind

_POLL_MILLISECONDS = 100
ErrorCallback = Callable[[Exception], object]


@dataclass
class JobRequest:
    job: Job
    on_result: Callable[[Any], object]
    on_error: ErrorCallback
    on_progress: Callable[[Progress], object] | None = None
    # A silent job is not shown in the status bar.
    is_silent: bool = False
    # Whether the job, such as an export, continues when another project is opened.
    survives_project_change: bool = False
    last_progress: Progress | None = None


class JobManager(QObject):
    # A foreground job started, ended or was paused.
    changed = Signal()
    # Emitted at 10 Hz for each foreground job whose progress has changed.
    job_progressed = Signal(object)
    # Emitted by `cancel_project_jobs`, before another project is opened.
    project_jobs_canceled = Signal()

    def __init__(self, parent: QObject, on_error: ErrorCallback) -> None:
        """`on_error` receives the exceptions of jobs that have no error callback of their own."""
        super().__init__(parent)
        self._on_error = on_error
        self._requests: list[JobRequest] = []
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll_progress)

    @property
    def is_idle(self) -> bool:
        return not self._requests

    @property
    def is_training(self) -> bool:
        return bool(self.find_job(JobKind.TRAIN) or self.find_job(JobKind.SEARCH))

    @property
    def is_writing(self) -> bool:
        return any(request.survives_project_change for request in self._requests)

    @property
    def foreground_jobs(self) -> list[Job]:
        return [
            request.job for request in self._requests if not request.is_silent and not request.job.is_canceled
        ]

    def find_job(self, kind: JobKind) -> Job | None:
        return next(
            (
                request.job
                for request in self._requests
                if request.job.kind == kind and not request.job.is_canceled
            ),
            None,
        )

    @property
    def foreground_job(self) -> Job | None:
        """The job shown in the status bar."""
        return next(reversed(self.foreground_jobs), None)

    def start_job[T](
        self,
        title: str,
        steps: ProgressGenerator[T],
        on_result: Callable[[T], object],
        kind: JobKind | None = None,
        on_error: ErrorCallback | None = None,
        survives_project_change: bool = False,
        steps_per_second: float = math.inf,
    ) -> Job:
        """Start a foreground job, with a progress bar and a Stop button in the status bar.

        `on_result` is not called after another project is opened, unless `survives_project_change`.
        """
        return self._submit_job(
            JobRequest(
                Job(title, steps, kind, steps_per_second),
                on_result,
                on_error or self._on_error,
                survives_project_change=survives_project_change,
            )
        )

    def start_silent_job[T](
        self,
        kind: JobKind,
        steps: ProgressGenerator[T],
        on_result: Callable[[T], object],
        on_progress: Callable[[Progress], object] | None = None,
        on_error: ErrorCallback | None = None,
    ) -> Job:
        """Start a job that is hidden from the status bar, cancelling any job of the same `kind`."""
        return self._submit_job(
            JobRequest(
                Job("", steps, kind), on_result, on_error or self._on_error, on_progress, is_silent=True
            )
        )

    def cancel_job(self, kind: JobKind) -> None:
        if job := self.find_job(kind):
            job.cancel()

    def stop_job(self) -> None:
        if self.foreground_job is not None:
            self.foreground_job.request_stop()
            self.changed.emit()

    def _submit_job(self, request: JobRequest) -> Job:
        """Start `request.job`, cancelling any active job of the same kind."""
        if request.job.kind and (previous_job := self.find_job(request.job.kind)):
            previous_job.cancel()
        self._requests.append(request)
        request.job.finished.connect(self._collect_finished_jobs)
        request.job.start()
        if not self._timer.isActive():
            self._timer.start()
        if not request.is_silent:
            self.changed.emit()
        return request.job

    def cancel_project_jobs(self) -> None:
        for request in self._requests:
            if not request.survives_project_change:
                request.job.cancel()
        self.project_jobs_canceled.emit()

    def cancel_all_and_wait(self) -> None:
        requests, self._requests = self._requests, []
        self._timer.stop()
        for request in requests:
            request.job.cancel()
        for request in requests:
            request.job.wait()

    def _poll_progress(self) -> None:
        for request in list(self._requests):
            progress = request.job.progress
            if progress is not request.last_progress and not request.job.is_canceled:
                request.last_progress = progress
                if request.on_progress is not None:
                    request.on_progress(progress)
                if not request.is_silent:
                    self.job_progressed.emit(request.job)

    def _collect_finished_jobs(self) -> None:
        while request := next((pending for pending in self._requests if pending.job.has_ended), None):
            self._requests.remove(request)
            request.job.wait()
            if not self._requests:
                self._timer.stop()
            try:
                _dispatch_result(request)
            finally:
                if not request.is_silent:
                    self.changed.emit()


def _dispatch_result(request: JobRequest) -> None:
    job = request.job
    if job.is_canceled:
        return
    if job.error is not None:
        request.on_error(job.error)
    elif job.has_result:
        request.on_result(job.result)
