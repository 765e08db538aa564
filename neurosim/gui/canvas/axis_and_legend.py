"""The axes and the legend of a canvas."""

import html
import math
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen, QTransform
from PySide6.QtWidgets import QApplication

# isort: split
# pyqtgraph uses the Qt binding that was imported before it.
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols

from neurosim.plots.canvas import Scale, truncate_legend
from neurosim.plots.palette import Colors
from neurosim.plots.ticks import Ticks, compute_continuous_ticks


def get_plot_font(scale: float = 1) -> QFont:
    font = QApplication.font()
    font.setPointSizeF((font.pointSizeF() - 1) * scale)
    return font


def elide_text(text: str, max_width: float) -> str:
    return QFontMetrics(get_plot_font()).elidedText(text, Qt.TextElideMode.ElideMiddle, int(max_width))


class Axis(pg.AxisItem):
    # Class-level defaults, because pyqtgraph calls `resizeEvent` during `__init__`.
    title = ""
    _elided_title: str | None = None
    _configuration: object = None

    def __init__(self, side: str) -> None:
        super().__init__(side)
        self.scale_type: Scale = "linear"
        self._tick_labels: dict[float, str] = {}
        self.enableAutoSIPrefix(False)
        self.setStyle(tickLength=0, tickTextOffset=6, tickAlpha=255)

    def configure_axis(self, title: str, scale: Scale, colors: Colors, grid: bool) -> None:
        font = get_plot_font()
        configuration = (title, scale if isinstance(scale, str) else tuple(scale), colors, grid, font)
        if configuration == self._configuration:
            return
        self._configuration, self.title, self.scale_type = configuration, title, scale
        self.setStyle(tickFont=font)
        self.label.setFont(font)
        self.setPen(pg.mkPen(colors.outline if self.orientation == "bottom" else None))
        self.setTickPen(pg.mkPen(colors.border))
        self.setTextPen(colors.muted)
        self.setGrid(255 if grid and isinstance(scale, str) else False)
        self.labelStyle, self._elided_title = {"color": colors.muted}, None
        self._fit_title()
        if self.orientation == "left":
            names = () if isinstance(scale, str) else scale
            max_label_width = max((QFontMetrics(font).horizontalAdvance(name) for name in names), default=0)
            self.setWidth(min(max_label_width, 150) + (34 if title else 14) if names else None)

    def resizeEvent(self, event: object = None) -> None:
        super().resizeEvent(event)
        if self.title:
            self._fit_title()

    def _fit_title(self) -> None:
        length = 16 + (self.size().height() if self.orientation == "left" else self.size().width())
        if (elided_title := elide_text(self.title, max(length, 60))) != self._elided_title:
            self._elided_title = elided_title
            self.setLabel(html.escape(elided_title), **self.labelStyle)
            super().resizeEvent()

    def boundingRect(self) -> QRectF:
        """Return the bounding rectangle, enlarged to fit a tick label at either end."""
        return super().boundingRect().adjusted(-24, -8, 24, 8)

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        low, high = sorted((low, high))
        usable = size > 0 and math.isfinite(high - low) and high > low
        self._tick_labels = dict(self._compute_ticks(low, high, size) if usable else [])
        return [(1.0, list(self._tick_labels))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [self._tick_labels[value] for value in values]

    def _compute_ticks(self, low: float, high: float, size: float) -> Ticks:
        is_vertical = self.orientation == "left"
        if isinstance(self.scale_type, str):
            return compute_continuous_ticks(self.scale_type, low, high, size, is_vertical)
        pixels_per_unit = size / (high - low)
        stride = math.ceil(
            (14 if is_vertical else min(26, 4 + 7 * max(map(len, self.scale_type), default=0)))
            / pixels_per_unit
        )
        width = 151 if is_vertical else pixels_per_unit * stride - 4
        return [(i, elide_text(self.scale_type[i], width)) for i in range(0, len(self.scale_type), stride)]


@dataclass(frozen=True)
class LegendEntry:
    name: str
    color: QColor
    # A line's pen, or the name of a pyqtgraph symbol.
    marker: QPen | str


class Legend(pg.GraphicsWidget):
    """Legend laid out in rows above the plot, so that it covers no data."""

    _ROW_HEIGHT, _MARKER_WIDTH = 18, 24

    def __init__(self) -> None:
        super().__init__()
        self._entries: list[LegendEntry] = []
        self._positioned_entries: list[tuple[LegendEntry, float, float]] = []
        self._text_color = QColor()
        self.geometryChanged.connect(self._layout_entries)

    def set_entries(self, entries: list[LegendEntry], colors: Colors) -> None:
        entries = truncate_legend(entries, lambda name: LegendEntry(name, QColor(0, 0, 0, 0), "o"))
        self._entries = [
            LegendEntry(elide_text(entry.name, 240), entry.color, entry.marker) for entry in entries
        ]
        self._text_color = QColor(colors.text)
        self._layout_entries()

    def _layout_entries(self) -> None:
        metrics, x, y, self._positioned_entries = QFontMetrics(get_plot_font()), 0.0, 0.0, []
        for entry in self._entries:
            width = self._MARKER_WIDTH + metrics.horizontalAdvance(entry.name)
            if x and x + width > self.width():
                x, y = 0.0, y + self._ROW_HEIGHT
            self._positioned_entries.append((entry, x, y))
            x += width + 14
        height = y + self._ROW_HEIGHT + 4 if self._entries else 0
        if height != self.maximumHeight():
            self.setMinimumHeight(height)
            self.setMaximumHeight(height)
        self.update()

    def paint(self, painter: QPainter, *_: Any) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(get_plot_font())
        for entry, x, y in self._positioned_entries:
            middle = y + self._ROW_HEIGHT / 2
            if isinstance(entry.marker, QPen):
                painter.setPen(entry.marker)
                painter.drawLine(QPointF(x + 1, middle), QPointF(x + 18, middle))
            else:
                painter.fillPath(
                    QTransform(9, 0, 0, 9, x + 13, middle).map(Symbols[entry.marker]), entry.color
                )
            painter.setPen(self._text_color)
            painter.drawText(
                QRectF(x + self._MARKER_WIDTH, y, 260, self._ROW_HEIGHT),
                Qt.AlignmentFlag.AlignVCenter,
                entry.name,
            )
