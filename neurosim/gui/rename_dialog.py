"""The dialogs that ask for the name of a run or a scenario."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QWidget

from neurosim.gui.document import Document


def open_name_dialog(
    parent: QWidget, title: str, label: str, name: str, on_accept: Callable[[str], object]
) -> None:
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLabelText(label)
    dialog.setTextValue(name)
    dialog.textValueSelected.connect(on_accept)
    dialog.open()


def open_rename_dialog(document: Document, run_number: int, parent: QWidget) -> None:
    assert document.project is not None
    description = f"Rename run {run_number}"
    open_name_dialog(
        parent,
        description,
        "Name (leave it empty to name the run by what changed):",
        document.project.get_run(run_number).title,
        lambda title: document.edit_project(description, lambda x: x.with_run_title(run_number, title)),
    )
