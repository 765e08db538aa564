"""Box layout helpers and cards with uniform spacing."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QLayoutItem,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from neurosim.gui.widgets.text import ElidedLabel

GAP = 12
STRETCH = None
# A widget or layout, optionally paired with its stretch factor; or STRETCH.
LayoutItemSpec = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
Margins = int | tuple[int, int, int, int]


def _populate_box[Box: QBoxLayout](
    box: Box, items: tuple[LayoutItemSpec, ...], gap: int, margins: Margins
) -> Box:
    box.setSpacing(gap)
    box.setContentsMargins(*(margins if isinstance(margins, tuple) else (margins,) * 4))
    for item_spec in items:
        item, stretch = item_spec if isinstance(item_spec, tuple) else (item_spec, 0)
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item, stretch)
        else:
            box.addWidget(item, stretch)
    return box


def make_hbox(*items: LayoutItemSpec, gap: int = 8, margins: Margins = 0) -> QHBoxLayout:
    return _populate_box(QHBoxLayout(), items, gap, margins)


def make_vbox(*items: LayoutItemSpec, gap: int = GAP, margins: Margins = 0) -> QVBoxLayout:
    return _populate_box(QVBoxLayout(), items, gap, margins)


def make_frame(layout: QLayout, name: str = "") -> QFrame:
    """Wrap `layout` in a QFrame. `name` is the object name that the style sheet selects on."""
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def make_scroll_area(layout: QLayout) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(make_frame(layout, "scrolled"))
    return area


class AutoFitScrollArea(QScrollArea):
    """Resizes its content to the viewport and scrolls only below the content's minimum size."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self._layout, self._content = layout, make_frame(layout, "scrolled")
        layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(self._content)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            size = self.viewport().size().expandedTo(self._layout.minimumSize())
            # `minimumSize` does not account for word-wrapped text.
            self._content.resize(
                size.width(), max(size.height(), _compute_min_height(self._layout, size.width()))
            )
        return super().viewportEvent(event)


def _compute_min_height(item: QLayoutItem, width: int) -> int:
    """Return the minimum height of `item` at `width`.

    Qt's own value uses the preferred height of a wrapping widget, including every plot inside it.
    """
    widget = item.widget()
    layout = widget.layout() if widget is not None else item.layout()
    if widget is not None and widget.sizePolicy().verticalPolicy() == QSizePolicy.Policy.Maximum:
        return max(item.heightForWidth(width), item.minimumSize().height())
    if not isinstance(layout, QVBoxLayout):
        return item.minimumSize().height()
    margins = layout.contentsMargins()
    children = [
        child for index in range(layout.count()) if (child := layout.itemAt(index)) and not child.isEmpty()
    ]
    heights = [_compute_min_height(child, width - margins.left() - margins.right()) for child in children]
    return margins.top() + sum(heights) + layout.spacing() * (len(children) - 1) + margins.bottom()


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (child_layout := item.layout()) is not None:
            clear_layout(child_layout)


class Card(QFrame):
    """Titled panel. Add small controls to `header` and content to `body`."""

    def __init__(self, title: str = "", *items: LayoutItemSpec) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = ElidedLabel(title, "heading")
        self.header = make_hbox((self.title, 1), gap=2)
        self.body = make_vbox(*items, gap=8)
        self.setLayout(make_vbox(self.header, (self.body, 1), gap=4, margins=(12, 8, 10, 10)))
        if not title:
            self.title.hide()

    def set_title(self, title: str) -> None:
        self.title.setText(title)
        self.title.show()


class MetricCard(QFrame):
    """Card with a metric's name, its value and a note such as its confidence interval."""

    def __init__(self, name: str = "", value: str = "", note: str = "") -> None:
        super().__init__()
        self.setObjectName("card")
        self.name, self.value = ElidedLabel(name, "caption"), ElidedLabel(value, "figure")
        self.note = ElidedLabel(note, "caption")
        self.setLayout(make_vbox(self.name, self.value, self.note, gap=1, margins=(12, 8, 12, 8)))

    def set_metric(self, name: str, value: str, note: str = "") -> None:
        self.name.setText(name)
        self.value.setText(value)
        self.note.setText(note)
