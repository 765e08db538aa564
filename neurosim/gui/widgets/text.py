"""Labels that display user-supplied text literally."""

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QToolTip

from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.icons import set_icon


class Label(QLabel):
    """Plain-text label. Roles: display, title, lead, heading, body, muted, caption, problem, figure."""

    def __init__(self, text: str = "", role: str = "body", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        self.setText(text)
        if wrap:
            # One long word must not widen the window.
            self.setMinimumWidth(40)

    def set_message(self, text: str) -> None:
        """Set `text`, and hide the label if it is empty."""
        self.setText(text)
        if not text or self.parent() is not None:
            self.setVisible(bool(text))


class ElidedLabel(Label):
    """Single-line label that elides overflowing text and shows the full text as a tooltip."""

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.sizeHint().width() > self.width():
            QToolTip.showText(event.globalPos(), escape_tooltip(self.text()), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        elided_text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, area.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(area, int(self.alignment()), elided_text)


class FixedSizeLabel(ElidedLabel):
    """Label as wide as `widest_text`. Changing its text causes no layout pass."""

    _widest_text = ""

    def __init__(self, widest_text: str, role: str = "body") -> None:
        super().__init__(role=role)
        self._widest_text = widest_text
        self._update_size()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._update_size()

    def _update_size(self) -> None:
        self.setFixedSize(
            self.fontMetrics().horizontalAdvance(self._widest_text) + 2, self.fontMetrics().height() + 2
        )


def make_icon_label(name: str, size: int = 20, color: str = "muted") -> QLabel:
    label = QLabel()
    label.setFixedSize(size, size)
    set_icon(label, name, color)
    return label
