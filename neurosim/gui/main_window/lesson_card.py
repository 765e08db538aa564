"""The text of the open lesson, shown above the current page's settings."""

from PySide6.QtWidgets import QFrame

from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.controls import make_button, make_tool_button
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label


class LessonCard(QFrame):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self.setObjectName("banner")
        self.setProperty("tone", "info")
        self.title_label, self.text_label = Label(role="heading", wrap=True), Label(wrap=True)
        self.next_button = make_button("Next lesson", self._open_next_lesson)
        header = make_hbox(
            (self.title_label, 1), make_tool_button("close", "Hide the lesson", self.hide), gap=0
        )
        footer = make_hbox(self.next_button, STRETCH)
        self.setLayout(make_vbox(header, self.text_label, footer, gap=4, margins=(10, 4, 6, 10)))
        self.hide()

    def show_lesson(self) -> None:
        """Show the project's notes if it is a lesson, and otherwise hide the card."""
        project = self._context.document.project
        if project is None or project.lesson is None:
            self.hide()
            return
        title, *paragraphs = project.notes.split("\n")
        self.title_label.setText(title)
        self.text_label.setText("\n\n".join(paragraphs))
        self.next_button.setVisible(project.lesson.next_lesson is not None)
        self.show()

    def _open_next_lesson(self) -> None:
        project = self._context.document.project
        if project and project.lesson and (next_lesson := project.lesson.next_lesson):
            self._context.files.open_source(next_lesson.path)
