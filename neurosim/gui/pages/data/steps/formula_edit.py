"""A formula editor, with completion of column and function names and an underline for errors."""

import re
from collections.abc import Sequence

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QCompleter, QPlainTextEdit, QTextEdit

from neurosim.data.formulas import quote_column
from neurosim.data.formulas.functions import FUNCTION_NAMES
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import set_accessible_text

# Each string, column reference or name. The first two may be unfinished.
_TOKEN_PATTERN = re.compile(r'"[^"]*"?|\[(?:[^\]]|\]\])*\]?|(?<![\d.])[^\W\d]\w*')
_COMPLETER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab, Qt.Key.Key_Escape)
_VISIBLE_LINE_COUNT = 3


def _count_utf16_units(text: str) -> int:
    """Return the length of `text` in Qt's cursor positions."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class FormulaEdit(QPlainTextEdit):
    # Enter was pressed outside the list of completions.
    submitted = Signal()

    def __init__(self, column_names: Sequence[str], placeholder: str) -> None:
        super().__init__(placeholderText=placeholder, tabChangesFocus=True)
        set_accessible_text(self, "Formula", "Type [ for the list of columns.")
        self.setObjectName("formula")
        self.setFixedHeight(_VISIBLE_LINE_COUNT * self.fontMetrics().height() + 16)
        self._candidates = [*map(quote_column, column_names), *(f"{name}(" for name in FUNCTION_NAMES)]
        self._completions = QStringListModel(self)
        self.completer = QCompleter(self._completions, self)
        self.completer.setWidget(self)
        self.completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.completer.activated.connect(self._insert_completion)

    def mark_error(self, span: tuple[int, int] | None) -> None:
        """Underline the characters in `span`, or the last one if it is empty. None removes the underline."""
        if span is None:
            self.setExtraSelections([])
            return
        text, colors, cursor = self.toPlainText(), get_theme().colors, self.textCursor()
        cursor.setPosition(_count_utf16_units(text[: max(0, min(span[0], span[1] - 1))]))
        cursor.setPosition(_count_utf16_units(text[: span[1]]), QTextCursor.MoveMode.KeepAnchor)
        text_format = QTextCharFormat()
        text_format.setForeground(QColor(colors.bad))
        text_format.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        selection = QTextEdit.ExtraSelection()
        selection.cursor, selection.format = cursor, text_format
        self.setExtraSelections([selection])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup = self.completer.popup()
        assert popup is not None
        if popup.isVisible() and event.key() in _COMPLETER_KEYS:
            event.ignore()  # The completer handles it.
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.submitted.emit()
        else:
            super().keyPressEvent(event)
            if event.text() or popup.isVisible():
                self._update_completions()

    def _get_unfinished_name(self) -> str:
        """Return the column reference or name that ends at the cursor, or "" if there is none."""
        cursor = self.textCursor()
        cursor.setPosition(0, QTextCursor.MoveMode.KeepAnchor)
        text = cursor.selectedText()
        token = next((match[0] for match in _TOKEN_PATTERN.finditer(text) if match.end() == len(text)), "")
        return (
            ""
            if token.startswith('"') or token.endswith("]") or token.upper() in ("TRUE", "FALSE")
            else token
        )

    def _update_completions(self) -> None:
        name, popup = self._get_unfinished_name().casefold(), self.completer.popup()
        assert popup is not None
        query = name.removeprefix("[")
        matches = [
            candidate
            for candidate in self._candidates
            if (
                query in candidate.casefold()
                if candidate[0] == "["
                else candidate.casefold().startswith(name)
            )
        ]
        if not (name and matches):
            popup.hide()
            return
        matches.sort(key=lambda candidate: not candidate.casefold().removeprefix("[").startswith(query))
        self._completions.setStringList(matches)
        area = self.cursorRect()
        area.setWidth(260)
        self.completer.complete(area)
        popup.setCurrentIndex(self.completer.completionModel().index(0, 0))

    def _insert_completion(self, completion: str) -> None:
        cursor, length = self.textCursor(), _count_utf16_units(self._get_unfinished_name())
        cursor.setPosition(cursor.position() - length, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(completion)
        self.setTextCursor(cursor)
