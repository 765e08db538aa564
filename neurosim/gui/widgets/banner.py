"""Message banner with action buttons, and the empty state of a page."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QGridLayout, QPushButton, QSizePolicy, QWidget

from neurosim.gui.icons import set_icon
from neurosim.gui.theme import set_style_property
from neurosim.gui.widgets.controls import Action, make_button, make_tool_button
from neurosim.gui.widgets.layout import STRETCH, clear_layout, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label, make_icon_label

Actions = Mapping[str, Action]
_MAX_BUTTONS_PER_ROW = 3
# Buttons whose captions total more characters than this are placed below the text.
_MAX_INLINE_CAPTION_LENGTH = 44
# The same applies to a lead banner with fewer than this many pixels per caption character.
_MIN_WIDTH_PER_CAPTION_CHARACTER = 25
# Width of the lead font relative to the body font. Lead text that would wrap uses a smaller font.
_LEAD_FONT_WIDTH_RATIO = 1.27
_LEAD_RESERVED_WIDTH = 160
# (icon name, colour) of each severity.
SEVERITY_ICONS = {
    "plain": ("info", "muted"),
    "info": ("info", "accent"),
    "good": ("test", "good"),
    "warning": ("warning", "warning"),
    "bad": ("error", "bad"),
}


class ButtonRow(QWidget):
    """Buttons keyed by caption. They are rebuilt only when the captions change, to keep the focus."""

    def __init__(self, first_kind: str = "") -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        self._first_kind = first_kind
        self._actions: Actions = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(6)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def set_actions(self, actions: Actions) -> None:
        self._actions = actions
        if list(actions) != list(self.buttons):
            clear_layout(self._grid)
            self.buttons = {}
            for index, text in enumerate(actions):
                kind = "" if self.buttons else self._first_kind
                elided_text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, 260)
                self.buttons[text] = make_button(
                    elided_text, partial(self._run_action, text), kind, help=text * (elided_text != text)
                )
                self._grid.addWidget(self.buttons[text], *divmod(index, _MAX_BUTTONS_PER_ROW))

    def _run_action(self, text: str) -> None:
        self._actions[text]()


class Banner(QFrame):
    """Message strip, hidden until `set_message`. Severities: plain, info, good, warning, bad."""

    def __init__(self, closable: bool = False, role: str = "body") -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._is_lead = role == "lead"
        self.label, self.detail = Label(role=role, wrap=True), Label(role="muted", wrap=True)
        for label in (self.label, self.detail):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.button_row = ButtonRow()
        self._icon = make_icon_label("info")
        self.text_layout = make_vbox(self.label, self.detail, gap=3)
        self._content_layout = make_hbox((self.text_layout, 1), self.button_row)
        self._content_layout.setAlignment(
            self.button_row, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        )
        self.main_layout = make_hbox(self._icon, (self._content_layout, 1), gap=10, margins=(12, 7, 10, 7))
        if closable:
            self.main_layout.addWidget(make_tool_button("close", "Dismiss", self.hide))
        self.setLayout(self.main_layout)
        self.hide()

    def set_message(
        self, text: str, severity: str = "info", actions: Actions | None = None, detail: str = ""
    ) -> None:
        """Show the message, or hide the banner if `text` is empty."""
        self.label.setText(text)
        self.detail.set_message(detail)
        self.setAccessibleName(text)
        set_style_property(self, "tone", severity)
        set_icon(self._icon, *SEVERITY_ICONS[severity])
        self.button_row.set_actions(actions or {})
        self._update_layout()
        self.setVisible(bool(text))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def _update_layout(self) -> None:
        captions = "".join(self.button_row.buttons)
        has_long_captions = (
            len(self.button_row.buttons) > _MAX_BUTTONS_PER_ROW or len(captions) > _MAX_INLINE_CAPTION_LENGTH
        )
        is_narrow = self._is_lead and len(captions) * _MIN_WIDTH_PER_CAPTION_CHARACTER > self.width()
        direction = QBoxLayout.Direction
        self._content_layout.setDirection(
            direction.TopToBottom if has_long_captions or is_narrow else direction.LeftToRight
        )
        if self._is_lead:
            get_text_width = self.fontMetrics().horizontalAdvance
            required_width = (
                _LEAD_FONT_WIDTH_RATIO * get_text_width(self.label.text())
                + get_text_width(captions)
                + _LEAD_RESERVED_WIDTH
            )
            set_style_property(self.label, "role", "lead" if required_width <= self.width() else "heading")


class EmptyState(QWidget):
    """Placeholder that names a page's missing prerequisite and has buttons to supply it."""

    def __init__(self, icon: str = "info") -> None:
        super().__init__()
        self.label, self.detail = Label(role="title", wrap=True), Label(role="muted", wrap=True)
        for label in (self.label, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.button_row = ButtonRow("primary")
        icon_row, buttons = (
            make_hbox(STRETCH, widget, STRETCH)
            for widget in (make_icon_label(icon, 48, "faint"), self.button_row)
        )
        middle = make_vbox(STRETCH, icon_row, self.label, self.detail, buttons, STRETCH, gap=14)
        self.setLayout(make_hbox(STRETCH, (middle, 3), STRETCH))

    def set_message(self, text: str, actions: Actions | None = None, detail: str = "") -> None:
        self.label.setText(text)
        self.detail.set_message(detail)
        self.button_row.set_actions(actions or {})
