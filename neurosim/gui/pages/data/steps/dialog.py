"""The base of the step dialogs, which previews the step in a job and applies it as one undo entry."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QWidget

from neurosim.core.errors import UserError
from neurosim.core.progress import wrap_blocking_call
from neurosim.data.dataset import Dataset
from neurosim.data.preparation import get_source_table
from neurosim.data.step_editing import with_replaced_step
from neurosim.data.step_plan import StepError, compile_steps
from neurosim.data.steps import Step
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.data.edits import change_dataset
from neurosim.gui.theme import set_style_property
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label

_PREVIEW_DELAY_MS = 150


class StepDialog(QDialog):
    """Edits the step at `index`, or adds one if that is past the end. Subclasses fill `body`."""

    def __init__(self, context: WindowContext, parent: QWidget, title: str, index: int) -> None:
        super().__init__(parent)
        assert context.document.project is not None
        self.context, self.dataset, self._index = context, context.document.project.dataset, index
        # The names, types and labels of the columns that the step can use.
        self.schema = compile_steps(self.dataset.steps[:index], get_source_table(self.dataset)).schema
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.body, self.status_label = make_vbox(gap=8), Label(role="muted", wrap=True)
        self.status_label.setMinimumHeight(2 * self.fontMetrics().height())
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.apply_button = make_button("Apply", self.submit_step, "primary")
        self.apply_button.setDefault(True)
        buttons = make_hbox(STRETCH, make_button("Cancel", self.reject), self.apply_button)
        self.setLayout(
            make_vbox(Label(title, "title"), (self.body, 1), self.status_label, buttons, margins=16)
        )
        self._timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self._timer.timeout.connect(partial(self._start_preview, False))
        self.finished.connect(self._cancel_preview)
        context.document.project_closing.connect(self.reject)

    def build_step(self) -> Step | None:
        """Return the step as entered, or None if nothing has been entered yet."""
        raise NotImplementedError

    def show_preview(self, prepared: Dataset) -> str:
        """Show `prepared`, the dataset with the step, and return a summary of the step's effect."""
        raise NotImplementedError

    def describe_error(self, error: UserError) -> str:
        """Return the message for an `error` of this step, and mark its position if possible."""
        return str(error)

    def schedule_preview(self) -> None:
        self._cancel_preview()
        self._timer.start()

    def submit_step(self) -> None:
        self._start_preview(True)

    def _cancel_preview(self) -> None:
        self._timer.stop()
        self.context.jobs.cancel_job(JobKind.STEP_PREVIEW)

    def _start_preview(self, is_submitted: bool) -> None:
        self._cancel_preview()
        if (step := self.build_step()) is None:
            self._show_status("Fill in the step first." * is_submitted, is_error=True)
            return
        edit = partial(with_replaced_step, index=self._index, step=step)

        def on_result(prepared: Dataset) -> None:
            self._show_status(self.show_preview(prepared), is_error=False)
            if is_submitted:
                self.accept()
                change_dataset(self.context, self.windowTitle(), edit)

        preview = wrap_blocking_call("Previewing", partial(edit, self.dataset))
        self.context.jobs.start_silent_job(JobKind.STEP_PREVIEW, preview, on_result, on_error=self._on_error)

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, StepError) and error.index == self._index:
            self._show_status(self.describe_error(error.cause), is_error=True)
        elif isinstance(error, UserError):
            self._show_status(str(error), is_error=True)
        else:
            self.context.messages.report_error(error)

    def _show_status(self, text: str, is_error: bool) -> None:
        set_style_property(self.status_label, "role", "problem" if is_error else "muted")
        self.status_label.setText(text)
