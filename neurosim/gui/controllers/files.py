"""The New, Open and Save commands, with confirmation before unsaved changes are discarded."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import AmbiguousFormatError, ReadOptions
from neurosim.data.reading import read_file, read_text
from neurosim.gui import dialogs
from neurosim.gui.controllers.messages import MessageController
from neurosim.gui.controllers.navigation import NavigationController
from neurosim.gui.document import Document
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.manager import JobManager
from neurosim.gui.preferences import add_recent_file, is_bundled, remove_recent_file
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project

PROJECT_SUFFIXES = (".h5", ".hdf5")
_FILE_FILTERS = f"Tables and projects ({dialogs.TABLE_PATTERNS} *.h5 *.hdf5);;All files (*)"
_DEFAULT_READ_OPTIONS = ReadOptions()
Callback = Callable[[], object]
# (mtime in ns, size, inode), to detect external modification; None if the file does not exist.
FileSignature = tuple[int, int, int] | None


def _get_file_signature(path: Path) -> FileSignature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


# `neurosim.storage` is imported inside the jobs, because importing h5py would delay startup.
def load_project_file(path: Path) -> ProgressGenerator[tuple[Project, FileSignature]]:
    yield Progress(f"Opening {path.name}")
    from neurosim.storage import load_project

    signature = _get_file_signature(path)
    return (yield from load_project(path)), signature


def save_project_file(project: Project, path: Path) -> ProgressGenerator[FileSignature]:
    yield Progress(f"Saving {path.name}")
    from neurosim.storage import save_project

    yield from save_project(project, path)
    return _get_file_signature(path)


class FileController(QObject):
    def __init__(
        self,
        document: Document,
        jobs: JobManager,
        messages: MessageController,
        navigation: NavigationController,
        window: QWidget,
    ) -> None:
        super().__init__(window)
        self._document, self._jobs, self._messages, self._navigation = document, jobs, messages, navigation
        self._window = window
        self._file_signature: FileSignature = None
        # Takes the source and its table, and returns True if they must not start a new project.
        self.offer_update: Callable[[Path | str, Dataset], bool] = lambda source, dataset: False
        # Undo stack and path of the most recently saved project.
        self._last_save: tuple[object, Path] = (None, Path())

    def create_project(self) -> None:
        self.confirm_unsaved_changes(lambda: self.show_project(None))

    def show_open_dialog(self) -> None:
        if path := dialogs.ask_open_path(self._window, "Open a table or a project", _FILE_FILTERS):
            self.open_source(path)

    def open_source(self, source: Path | str | Dataset | Experiment) -> None:
        """Open `source`. Confirm unsaved changes only after it has been read successfully."""
        if isinstance(source, Dataset | Experiment):
            self._open_new_project(source)
        elif isinstance(source, Path) and source.suffix.lower() in PROJECT_SUFFIXES:
            self._jobs.start_job(
                "Opening",
                load_project_file(source),
                lambda loaded: self._open_loaded_project(source, *loaded),
                JobKind.READ,
            )
        else:
            self.read_dataset(source, partial(self._open_read_table, source))
        if isinstance(source, Path) and _get_file_signature(source) is None:
            remove_recent_file(source)

    def read_dataset(
        self,
        source: Path | str,
        on_result: Callable[[Dataset], object],
        options: ReadOptions = _DEFAULT_READ_OPTIONS,
        reference_dataset: Dataset | None = None,
    ) -> None:
        """Read a file or pasted text in a job.

        On `AmbiguousFormatError`, show the alternatives as buttons that retry with their options.
        """

        def on_error(error: Exception) -> None:
            if isinstance(error, AmbiguousFormatError):
                retry_actions = {
                    alternative.label: partial(
                        self.read_dataset, source, on_result, alternative.options, reference_dataset
                    )
                    for alternative in error.alternatives
                }
                self._messages.show_message(error.text, "warning", retry_actions)
            else:
                self._messages.report_error(error)

        self._messages.clear_message("bad", "warning")
        if isinstance(source, Path):
            self._jobs.start_job(
                f"Reading {source.name}",
                read_file(source, options, reference_dataset),
                on_result,
                JobKind.READ,
                on_error,
            )
        else:
            self._jobs.start_job(
                "Reading the pasted cells",
                read_text(source, options, reference_dataset),
                on_result,
                JobKind.READ,
                on_error,
            )

    def save_project(self, on_done: Callback | None = None) -> None:
        path = self._document.path
        if path is None:
            self.save_project_as(on_done)
            return
        if self._jobs.find_job(JobKind.SAVE) is None and _get_file_signature(path) not in (
            None,
            self._file_signature,
        ):
            question = f"{path.name} has changed since you opened it."
            detail = "Someone else, or another window, saved it. Overwriting it loses their changes."
            actions: dict[str, Callable[[Callback | None], None]] = {
                "Save as…": self.save_project_as,
                "Overwrite": partial(self._start_save_job, path),
            }
            if save := dialogs.ask_question(self._window, question, detail, actions):
                save(on_done)
            return
        self._start_save_job(path, on_done)

    def save_project_as(self, on_done: Callback | None = None) -> None:
        name, formats = self._document.name, {".h5": "neurosim project"}
        if path := dialogs.ask_save_path(self._window, "Save the project", name, formats):
            self._start_save_job(path, on_done)

    def confirm_unsaved_changes(self, on_confirm: Callback) -> None:
        """Call `on_confirm` once the project is saved or may be discarded; never, if the user cancels."""
        document = self._document
        if not document.is_modified:
            warning = "Training is still under way.", "Its result will be lost.", {"Abandon it": True}
            if not self._jobs.is_training or dialogs.ask_question(self._window, *warning):
                on_confirm()
            return
        if self._jobs.find_job(JobKind.SAVE) and self._last_save[0] is document.undo_stack:
            self._start_save_job(self._last_save[1], lambda: self.confirm_unsaved_changes(on_confirm))
            return
        question = f'Save your work on "{document.name}"?'
        actions: dict[str, Callback] = {
            "Save": lambda: self.save_project(lambda: self.confirm_unsaved_changes(on_confirm)),
            "Don't save": on_confirm,
        }
        if action := dialogs.ask_question(self._window, question, "If you don't, it will be lost.", actions):
            action()

    def _start_save_job(self, path: Path, on_done: Callback | None) -> None:
        document, project = self._document, self._document.project
        if project is None:
            return
        if previous_job := self._jobs.find_job(JobKind.SAVE):
            # Otherwise it could finish last and overwrite the file with the older project.
            previous_job.cancel()
            previous_job.wait()
        undo_stack = document.undo_stack
        undo_entry, self._last_save = undo_stack.current_entry, (undo_stack, path)

        def on_saved(signature: FileSignature) -> None:
            add_recent_file(path)
            self._messages.show_status(f"Saved {path.name}.")
            if document.undo_stack is undo_stack:
                self._file_signature = signature
                document.mark_saved(undo_entry, path)
                if on_done is not None:
                    on_done()

        self._jobs.start_job(
            "Saving", save_project_file(project, path), on_saved, JobKind.SAVE, survives_project_change=True
        )

    def _open_read_table(self, source: Path | str, dataset: Dataset) -> None:
        if not self.offer_update(source, dataset):
            self._open_new_project(dataset)

    def _open_new_project(self, source: Dataset | Experiment) -> None:
        experiment = source if isinstance(source, Experiment) else Experiment(source)
        dataset = experiment.dataset

        def on_confirm() -> None:
            if dataset.source:
                add_recent_file(Path(dataset.source))
            self.show_project(Project(experiment), is_modified=not dataset.source)

        self.confirm_unsaved_changes(on_confirm)

    def _open_loaded_project(self, path: Path, project: Project, signature: FileSignature) -> None:
        def on_confirm() -> None:
            if _get_file_signature(path) != signature:
                # The confirmation dialog saved the open project to `path`, so reload it.
                self.open_source(path)
                return
            add_recent_file(path)
            self._file_signature = signature
            self.show_project(project, None if is_bundled(path) else path)

        self.confirm_unsaved_changes(on_confirm)

    def show_project(
        self, project: Project | None, path: Path | None = None, is_modified: bool = False
    ) -> None:
        self._document.open_project(project, path, is_modified)
        self._navigation.show_initial_page()
