"""Tab order derived from the layout instead of the widget creation order."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget


def _iter_layout_widgets(layout: QLayout | None) -> Iterator[QWidget]:
    for index in range(layout.count() if layout else 0):
        if layout and (item := layout.itemAt(index)):
            yield from [widget] if (widget := item.widget()) else _iter_layout_widgets(item.layout())


def iter_tab_stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.focusProxy() is None:
        yield widget
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    children_by_position = sorted(children, key=lambda child: (child.y(), child.x()))
    for child in dict.fromkeys([*_iter_layout_widgets(widget.layout()), *children_by_position]):
        if child.isVisible() and child.isEnabled() and not child.isWindow():
            yield from iter_tab_stops(child)


def set_tab_order_from_layout(widget: QWidget) -> None:
    for first, second in pairwise(iter_tab_stops(widget)):
        QWidget.setTabOrder(first, second)
