"""Autosave of each window's unsaved project, and detection of autosaves left by a crash."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote

from PySide6.QtCore import QLockFile, QObject, QTimer

from neurosim.gui.controllers.files import save_project_file
from neurosim.gui.controllers.messages import MessageController
from neurosim.gui.document import Document
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.manager import JobManager
from neurosim.gui.preferences import get_data_directory

_MIN_INTERVAL_SECONDS = 3.0
# The interval grows with the project, so that autosaving takes at most this fraction of the time.
_MAX_TIME_FRACTION = 0.05


def _try_lock_directory(directory: Path) -> QLockFile | None:
    """Acquire the lock file of `directory`; return None if a running process holds it."""
    lock = QLockFile(str(directory / "lock"))
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


def _remove_directory(directory: Path, lock: QLockFile) -> None:
    with suppress(OSError):
        for file in directory.iterdir():
            if file.name != "lock":
                file.unlink()
        lock.unlock()
        directory.rmdir()


@dataclass(frozen=True)
class OrphanedAutosave:
    """An autosave whose window has exited. Holding `lock` stops other windows from offering it."""

    path: Path
    lock: QLockFile
    modified_time: datetime

    @property
    def name(self) -> str:
        return unquote(self.path.stem.removeprefix("copy "))

    def delete_files(self) -> None:
        _remove_directory(self.path.parent, self.lock)


def find_orphaned_autosaves() -> list[OrphanedAutosave]:
    """Lock and return the orphaned autosaves, oldest first."""
    orphans = []
    for directory in (get_data_directory() / "recovery").glob("*/"):
        if lock := _try_lock_directory(directory):
            if autosaves := [(path.stat().st_mtime, path) for path in directory.glob("copy *.h5")]:
                timestamp, path = max(autosaves)
                orphans.append(OrphanedAutosave(path, lock, datetime.fromtimestamp(timestamp)))
            else:
                _remove_directory(directory, lock)
    return sorted(orphans, key=lambda orphan: orphan.modified_time)


class AutosaveManager(QObject):
    def __init__(self, document: Document, jobs: JobManager, messages: MessageController) -> None:
        super().__init__(document)
        self._document, self._jobs, self._messages = document, jobs, messages
        self._directory = get_data_directory() / "recovery" / os.urandom(8).hex()
        self._lock: QLockFile | None = None
        self._autosaved_entry: object = None
        self._job: Job | None = None
        self._timer = QTimer(self, singleShot=True, interval=round(1000 * _MIN_INTERVAL_SECONDS))
        self._timer.timeout.connect(self.write_autosave)
        document.changed.connect(self._schedule_autosave)

    def attach_orphan(self, orphan: OrphanedAutosave) -> None:
        """Take ownership of `orphan`'s directory, so that the recovered project always has an autosave."""
        self.discard_autosave()
        self._directory, self._lock = orphan.path.parent, orphan.lock

    def write_autosave(self) -> None:
        document = self._document
        if document.project is None or not document.is_modified or self._jobs.find_job(JobKind.AUTOSAVE):
            return
        try:
            self._directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            self._report_failure(error)
            return
        self._lock = self._lock or _try_lock_directory(self._directory)
        path = self._directory / f"copy {quote(document.name[:20], safe=' ')}.h5"
        undo_entry, start_time = document.undo_stack.current_entry, time.monotonic()

        def on_saved(_: object) -> None:
            self._autosaved_entry = undo_entry
            interval_seconds = max(
                _MIN_INTERVAL_SECONDS, (time.monotonic() - start_time) / _MAX_TIME_FRACTION
            )
            self._timer.setInterval(round(1000 * interval_seconds))
            self._schedule_autosave()

        self._job = self._jobs.start_silent_job(
            JobKind.AUTOSAVE,
            save_project_file(document.project, path),
            on_saved,
            on_error=self._report_failure,
        )

    def discard_autosave(self) -> None:
        self._timer.stop()
        self._autosaved_entry = None
        if self._job is not None:
            self._job.cancel()
            self._job.wait()
        if self._lock is not None:
            _remove_directory(self._directory, self._lock)
        self._job = self._lock = None

    def _schedule_autosave(self) -> None:
        if not self._document.is_modified:
            self.discard_autosave()
        elif (
            self._document.undo_stack.current_entry is not self._autosaved_entry
            and not self._timer.isActive()
        ):
            self._timer.start()

    def _report_failure(self, _: Exception) -> None:
        self._messages.show_status("Could not keep a recovery copy. Save your work often.")
