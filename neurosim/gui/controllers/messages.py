"""Messages for the message banner and the status bar, and error reporting."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal

from neurosim.core.errors import UserError
from neurosim.gui.document import Document
from neurosim.gui.preferences import get_log_path


@dataclass(frozen=True)
class Message:
    """Content of the message banner. `actions` maps button labels to callbacks."""

    text: str
    severity: str = "info"
    actions: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    detail: str = ""


class MessageController(QObject):
    # A `Message` for the message banner, and a transient text for the status bar.
    message_posted = Signal(object)
    status_posted = Signal(str)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._last_severity = ""
        document.edit_rejected.connect(self.report_error)
        document.edit_applied.connect(self._clear_error)
        document.project_saved.connect(self._clear_error)
        document.edit_undone.connect(self._report_undo)
        document.edit_redone.connect(self._report_redo)

    def show_status(self, text: str) -> None:
        self.status_posted.emit(text)

    def show_message(
        self,
        text: str,
        severity: str = "info",
        actions: Mapping[str, Callable[[], object]] | None = None,
        detail: str = "",
    ) -> None:
        self._last_severity = severity
        self.message_posted.emit(Message(text, severity, actions or {}, detail))

    def report_error(self, error: BaseException) -> None:
        if isinstance(error, UserError):
            self.show_message(str(error), "bad")
        elif isinstance(error, MemoryError):
            self.show_message(
                "There is not enough memory for that. Use fewer rows or a smaller network.", "bad"
            )
        else:
            logging.getLogger("neurosim").error("Unexpected error", exc_info=error)
            advice = f"Your project is unharmed and can be saved. The details are in {get_log_path()}."
            self.show_message("Something went wrong inside neurosim.", "bad", detail=advice)

    @contextmanager
    def report_user_errors(self) -> Iterator[None]:
        """Catch a `UserError` raised in the `with` block and show it as a message."""
        try:
            yield
        except UserError as error:
            self.report_error(error)

    def clear_message(self, *severities: str) -> None:
        """Hide the current message if its severity is one of `severities`."""
        if self._last_severity in severities:
            self.show_message("")

    def _clear_error(self) -> None:
        self.clear_message("bad")

    def _report_undo(self, description: str) -> None:
        self.show_status(f"Undid: {description}")

    def _report_redo(self, description: str) -> None:
        self.show_status(f"Redid: {description}")
