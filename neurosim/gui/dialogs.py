"""Modal message boxes and file dialogs."""

import re
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from neurosim.data.reading import SUFFIXES
from neurosim.gui.escaping import escape_mnemonics
from neurosim.gui.preferences import get_last_directory, set_last_directory

TABLE_PATTERNS = " ".join(f"*{suffix}" for suffix in SUFFIXES)
TABLE_FILTER = f"Tables ({TABLE_PATTERNS});;All files (*)"


def ask_question[T](parent: QWidget | None, question: str, detail: str, choices: Mapping[str, T]) -> T | None:
    """Return the value of the clicked button, or None for Cancel.

    `choices` maps each button's label to its value. The first is the default.
    """
    message_box = QMessageBox(parent)
    message_box.setWindowTitle("neurosim")
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    message_box.setText(f"{question}\n\n{detail}".strip())
    buttons = [
        message_box.addButton(escape_mnemonics(text), QMessageBox.ButtonRole.AcceptRole) for text in choices
    ]
    message_box.setEscapeButton(message_box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole))
    message_box.setDefaultButton(buttons[0])
    message_box.exec()
    clicked_button = message_box.clickedButton()
    message_box.deleteLater()
    return next(
        (value for value, button in zip(choices.values(), buttons, strict=True) if button is clicked_button),
        None,
    )


def ask_open_path(parent: QWidget | None, title: str, filters: str = TABLE_FILTER) -> Path | None:
    file_name, _ = QFileDialog.getOpenFileName(parent, title, str(get_last_directory()), filters)
    return Path(file_name) if file_name else None


def ask_save_path(
    parent: QWidget | None, title: str, default_name: str, formats: Mapping[str, str]
) -> Path | None:
    """Prompt for an output path with a suffix from `formats`; return None if cancelled.

    `formats` maps each suffix to a description, such as {".csv": "CSV"}.
    """
    filters = {f"{description} (*{suffix})": suffix for suffix, description in formats.items()}
    default_suffix = next(iter(formats))
    stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "-", default_name)[:100] or "untitled"
    file_name, selected_filter = QFileDialog.getSaveFileName(
        parent, title, str(get_last_directory() / f"{stem}{default_suffix}"), ";;".join(filters)
    )
    if not file_name:
        return None
    path = Path(file_name)
    if path.suffix.lower() not in formats:
        path = path.with_name(path.name + filters.get(selected_filter, default_suffix))
        # The dialog confirmed overwriting only for the name without the appended suffix.
        if path.exists() and not ask_question(
            parent, f"{path.name} already exists.", "Replace it?", {"Replace": True}
        ):
            return None
    set_last_directory(path)
    return path
