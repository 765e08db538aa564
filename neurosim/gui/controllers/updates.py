"""The commands that reload, replace or extend the table of the open project."""

from enum import Enum, auto
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from neurosim import operations
from neurosim.data.dataset import Dataset
from neurosim.data.updating import TableUpdate, build_update_reference, can_update, select_update_options
from neurosim.gui import dialogs
from neurosim.gui.controllers.files import FileController
from neurosim.gui.controllers.messages import MessageController
from neurosim.gui.controllers.training import TrainingController
from neurosim.gui.document import Document
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.manager import JobManager
from neurosim.inference.monitoring import RunCheck
from neurosim.presentation.updates import describe_row_changes, describe_update

_APPEND_LABEL, _REPLACE_LABEL = "Append the rows", "Replace the table"
_MAX_DETAIL_LINES = 7


class _UpdateChoice(Enum):
    APPEND = auto()
    REPLACE = auto()
    NEW_PROJECT = auto()


class UpdateController:
    def __init__(
        self,
        document: Document,
        jobs: JobManager,
        messages: MessageController,
        files: FileController,
        training: TrainingController,
        window: QWidget,
    ) -> None:
        self._document, self._jobs, self._messages = document, jobs, messages
        self._files, self._training, self._window = files, training, window
        files.offer_update = self._offer_update
        # The report describes a table that an undo removes.
        document.edit_undone.connect(self._clear_report)
        self._is_report_shown = False
        messages.message_posted.connect(self._on_message_posted)

    def reload_source(self) -> None:
        if (project := self._document.project) and project.dataset.source:
            self.start_update(Path(project.dataset.source), is_append=False)

    def choose_file(self, is_append: bool) -> None:
        if path := dialogs.ask_open_path(self._window, _APPEND_LABEL if is_append else _REPLACE_LABEL):
            self.start_update(path, is_append)

    def append_clipboard(self) -> None:
        if (text := QApplication.clipboard().text()).strip():
            self.start_update(text, is_append=True)
        else:
            self._messages.show_status("There are no rows to paste. Copy some in a spreadsheet first.")

    def start_update(self, source: Path | str, is_append: bool) -> None:
        """Read the file or pasted text `source`, and update the table as one undo entry if all is valid."""
        if (project := self._document.project) is None:
            return
        dataset = project.dataset

        def on_read(incoming: Dataset) -> None:
            steps = operations.update_table(project, incoming, is_append)
            self._jobs.start_job("Updating the table", steps, on_result, JobKind.UPDATE_TABLE)

        def on_result(result: tuple[TableUpdate, RunCheck | None]) -> None:
            if self._document.project is None or self._document.project.dataset is not dataset:
                self._messages.show_message(
                    "The table was edited meanwhile, so it was not updated.", "warning"
                )
            elif self._document.edit_dataset("Update the table", lambda _: result[0].dataset):
                self._show_report(*result)

        options = select_update_options(dataset, source)
        self._files.read_dataset(source, on_read, options, build_update_reference(dataset))

    def _offer_update(self, source: Path | str, opened: Dataset) -> bool:
        """Ask whether `opened`, read from `source`, updates the project. Return False to start a new one."""
        project, is_pasted = self._document.project, isinstance(source, str)
        has_work = project is not None and (is_pasted or project.runs or project.dataset.steps)
        if project is None or not has_work or not can_update(project.dataset, opened):
            return False
        append, replace = {_APPEND_LABEL: _UpdateChoice.APPEND}, {_REPLACE_LABEL: _UpdateChoice.REPLACE}
        choices = (append | replace if is_pasted else replace | append) | {
            "New project": _UpdateChoice.NEW_PROJECT
        }
        question = f'These rows fit the table of "{self._document.name}". Update it?'
        detail = "Its roles, steps, settings and runs stay, and Undo brings the old rows back."
        choice = dialogs.ask_question(self._window, question, detail, choices)
        if choice in (_UpdateChoice.APPEND, _UpdateChoice.REPLACE):
            self.start_update(source, is_append=choice is _UpdateChoice.APPEND)
        return choice is not _UpdateChoice.NEW_PROJECT

    def _show_report(self, update: TableUpdate, check: RunCheck | None) -> None:
        has_warning = update.repeated_row_count or (check and (check.is_degraded or check.shifts))
        text, detail = (
            describe_row_changes(update),
            "\n".join(describe_update(update, check)[:_MAX_DETAIL_LINES]),
        )
        actions = {"Train again" if check else "Train & test": self._retrain}
        self._messages.show_message(text, "warning" if has_warning else "info", actions, detail)
        self._is_report_shown = True

    def _retrain(self) -> None:
        self._clear_report()
        self._training.start_training(navigate=True)

    def _on_message_posted(self) -> None:
        self._is_report_shown = False

    def _clear_report(self) -> None:
        if self._is_report_shown:
            self._messages.show_message("")
