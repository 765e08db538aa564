"""Buttons, combo boxes and sliders.

`value_selected` and `number_changed` are emitted only for user input, never by a setter.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QEvent, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPaintEvent, QStandardItemModel, QWheelEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QFrame,
    QLineEdit,
    QListView,
    QPushButton,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QWidget,
)

from neurosim.gui.escaping import escape_mnemonics, escape_tooltip
from neurosim.gui.icons import set_icon
from neurosim.gui.widgets.layout import make_frame, make_hbox, make_vbox

Action = Callable[[], object]


def set_accessible_text(widget: QWidget, name: str, help: str = "") -> None:
    """Set the accessible name, accessible description and tooltip of `widget`."""
    widget.setAccessibleName(name)
    widget.setAccessibleDescription(help)
    widget.setToolTip(escape_tooltip(help))


def make_button(
    text: str, action: Action | None = None, kind: str = "", icon: str = "", help: str = ""
) -> QPushButton:
    """Create a push button. `kind` is "" (outlined), "primary" (one per view), "link" or "quiet"."""
    button = QPushButton(escape_mnemonics(text))
    button.setProperty("kind", kind)
    button.setAutoDefault(True)  # Enter presses it while it has the focus.
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    set_accessible_text(button, text, help)
    if icon:
        set_icon(button, icon, {"primary": "white", "link": "accent"}.get(kind, "muted"))
    if action is not None:
        button.clicked.connect(lambda: action())
    return button


def make_tool_button(icon: str, name: str, action: Action | None = None) -> QToolButton:
    button = QToolButton()
    button.setIconSize(QSize(16, 16))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    set_icon(button, icon)
    set_accessible_text(button, name, name)
    if action is not None:
        button.clicked.connect(lambda: action())
    return button


class _FocusedWheelMixin:
    """Ignores wheel events without focus, so that scrolling a panel does not change a field."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        assert isinstance(self, QWidget)
        if self.hasFocus():
            super().wheelEvent(event)  # type: ignore[misc]
        else:
            event.ignore()


class _FixedHeightDelegate(QStyledItemDelegate):
    def sizeHint(self, *_: object) -> QSize:
        return QSize(0, 26)


class ComboBox(_FocusedWheelMixin, QComboBox):
    """Combo box whose items are keys, displayed by their labels."""

    value_selected = Signal(object)

    def __init__(self, name: str, choices: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self._keys: list[object] = []
        self._current_items: object = None
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setItemDelegate(_FixedHeightDelegate(self))
        list_view = self.view()
        assert isinstance(list_view, QListView)
        list_view.setUniformItemSizes(True)
        self.setMaxVisibleItems(18)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.set_choices(choices or {})
        self.currentIndexChanged.connect(self._emit_value_selected)

    @property
    def value(self) -> object:
        return self._keys[self.currentIndex()] if self.currentIndex() >= 0 else None

    def set_value(self, key: object) -> None:
        with QSignalBlocker(self):
            self.setCurrentIndex(self._keys.index(key) if key in self._keys else -1)

    def select_value(self, key: object) -> None:
        """Select `key` and emit `value_selected`, as user input does."""
        self.setCurrentIndex(self._keys.index(key))

    def set_choices(self, choices: Mapping[Any, str], disabled: Mapping[str, str] | None = None) -> None:
        """Replace the items. `disabled` maps each disabled key to the reason shown as its tooltip."""
        requested_items = (list(choices.items()), dict(disabled or {}))
        if requested_items == self._current_items:
            return
        previous_value, model = self.value, self.model()
        assert isinstance(model, QStandardItemModel)
        self._current_items, self._keys = requested_items, list(choices)
        with QSignalBlocker(self):
            self.clear()
            self.addItems(list(choices.values()))
            for index, key in enumerate(self._keys):
                if reason := requested_items[1].get(str(key)):
                    model.item(index).setEnabled(False)
                    model.item(index).setToolTip(escape_tooltip(reason))
            if previous_value in self._keys:
                self.setCurrentIndex(self._keys.index(previous_value))

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        elide = self.fontMetrics().elidedText
        option.currentText = elide(self.currentText(), Qt.TextElideMode.ElideRight, self.width() - 40)
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def showPopup(self) -> None:
        max_text_width = max(
            (self.fontMetrics().horizontalAdvance(self.itemText(i)) for i in range(self.count())), default=0
        )
        self.view().setMinimumWidth(min(max_text_width + 36, 480))
        super().showPopup()

    def _emit_value_selected(self) -> None:
        self.value_selected.emit(self.value)


def _is_undo_redo_shortcut(event: QEvent) -> bool:
    keys = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)
    is_shortcut_override = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
    return is_shortcut_override and any(map(event.matches, keys))  # type: ignore[attr-defined]


class LineEdit(QLineEdit):
    """Line edit that passes Undo and Redo shortcuts to the project unless its text is modified."""

    def event(self, event: QEvent) -> bool:
        return not (_is_undo_redo_shortcut(event) and not self.isModified()) and super().event(event)


class SpinBox(_FocusedWheelMixin, QSpinBox):
    def __init__(self, name: str, low: int, high: int, value: int | None = None) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setKeyboardTracking(False)
        self.setRange(low, high)
        self.setValue(low if value is None else value)

    def event(self, event: QEvent) -> bool:
        return not _is_undo_redo_shortcut(event) and super().event(event)


class Slider(_FocusedWheelMixin, QSlider):
    """Slider over a float range with linear or logarithmic spacing."""

    number_changed = Signal(float)

    def __init__(self, name: str, low: float, high: float, log: bool = False, step_count: int = 100) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._is_logarithmic = log
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setRange(0, step_count)
        self._low, self._high = (math.log10(low), math.log10(high)) if log else (low, high)
        self.valueChanged.connect(self._emit_number_changed)

    @property
    def number(self) -> float:
        position = self._low + (self._high - self._low) * self.value() / self.maximum()
        return float(f"{10**position:.2g}" if self._is_logarithmic else f"{position:.12g}")

    def set_number(self, number: float) -> None:
        position = math.log10(max(number, 1e-300)) if self._is_logarithmic else number
        fraction = (position - self._low) / (self._high - self._low or 1)
        with QSignalBlocker(self):
            self.setValue(round(self.maximum() * min(max(fraction, 0), 1)))

    def _emit_number_changed(self) -> None:
        self.number_changed.emit(self.number)


class SegmentedControl(QFrame):
    """Row of mutually exclusive toggle buttons."""

    value_selected = Signal(object)

    def __init__(self, name: str, choices: Mapping[str, str]) -> None:
        super().__init__()
        self.setObjectName("segmented")
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.buttons = {key: make_button(label) for key, label in choices.items()}
        self._group = QButtonGroup(self)
        for button in self.buttons.values():
            button.setCheckable(True)
            self._group.addButton(button)
        self._group.buttonClicked.connect(self._emit_value_selected)
        self.setLayout(make_hbox(*self.buttons.values(), gap=0, margins=2))
        self.set_value(next(iter(choices)))

    @property
    def value(self) -> str | None:
        return next((key for key, button in self.buttons.items() if button.isChecked()), None)

    def set_value(self, key: str | None) -> None:
        self._group.setExclusive(False)
        for button_key, button in self.buttons.items():
            button.setChecked(button_key == key)
        self._group.setExclusive(True)

    def _emit_value_selected(self) -> None:
        self.value_selected.emit(self.value)


class CollapsibleSection(QWidget):
    """Heading that expands and collapses `body`."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.toggle_button = make_button(title, kind="quiet", icon="chevron-right")
        self.toggle_button.setCheckable(True)
        self.body = make_vbox()
        self._body_frame = make_frame(self.body)
        self.header = make_hbox((self.toggle_button, 1), gap=2)
        self.setLayout(make_vbox(self.header, self._body_frame, gap=8))
        self._body_frame.hide()
        self.toggle_button.toggled.connect(self._set_expanded)

    def set_title(self, title: str) -> None:
        self.toggle_button.setText(escape_mnemonics(title))

    def _set_expanded(self, is_expanded: bool) -> None:
        set_icon(self.toggle_button, "chevron-down" if is_expanded else "chevron-right")
        self._body_frame.setVisible(is_expanded)
