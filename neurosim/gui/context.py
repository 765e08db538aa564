"""The object through which pages and widgets reach the document and the controllers."""

from PySide6.QtWidgets import QWidget

from neurosim.gui.controllers.files import FileController
from neurosim.gui.controllers.messages import MessageController
from neurosim.gui.controllers.navigation import NavigationController
from neurosim.gui.controllers.training import TrainingController
from neurosim.gui.controllers.updates import UpdateController
from neurosim.gui.document import Document
from neurosim.gui.jobs.manager import JobManager


class WindowContext:
    """The document, job manager and controllers of `window`, which is their Qt parent."""

    def __init__(self, window: QWidget) -> None:
        self.document = Document(window)
        self.messages = MessageController(self.document)
        self.navigation = NavigationController(self.document)
        self.jobs = JobManager(window, self.messages.report_error)
        self.training = TrainingController(self.document, self.jobs, self.messages, self.navigation)
        self.files = FileController(self.document, self.jobs, self.messages, self.navigation, window)
        self.updates = UpdateController(
            self.document, self.jobs, self.messages, self.files, self.training, window
        )
        self.document.project_closing.connect(self.jobs.cancel_project_jobs)
        self.document.project_opened.connect(self.jobs.changed)


def find_context(widget: QWidget) -> WindowContext:
    """Return the `context` of the page or window that contains `widget`."""
    while not isinstance(context := getattr(widget, "context", None), WindowContext):
        parent = widget.parentWidget()
        assert parent is not None, f"{widget!r} has no ancestor with a WindowContext"
        widget = parent
    return context
