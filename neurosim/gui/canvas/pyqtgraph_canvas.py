"""pyqtgraph backend of `Canvas`, with point picking and tooltips."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QToolTip

# isort: split
import pyqtgraph as pg

from neurosim.core.arrays import Array
from neurosim.data.table import Table, make_table
from neurosim.gui.canvas.axis_and_legend import Axis, Legend, LegendEntry, get_plot_font
from neurosim.gui.escaping import escape_tooltip
from neurosim.plots.canvas import Scale, get_default_symbol
from neurosim.plots.figure import Figure
from neurosim.plots.geometry import (
    DECIMATION_THRESHOLD,
    compute_error_bar_vertices,
    decimate_points,
    get_category_range,
    to_view_coordinates,
)
from neurosim.plots.palette import LIGHT, Color, Colors

_PEN_STYLES = {"solid": Qt.PenStyle.SolidLine, "dashed": Qt.PenStyle.DashLine, "dotted": Qt.PenStyle.DotLine}
_PICK_RADIUS_PIXELS = 10


@dataclass(frozen=True)
class _Series:
    name: str
    x: Array
    y: Array
    ids: Array | None = None
    get_tooltip: Callable[[Any], str] | None = None


class PyqtgraphCanvas(pg.GraphicsView):
    """Plot widget. `Canvas` documents the drawing methods."""

    # Emits the id of the clicked point.
    point_picked = Signal(object)
    # Emit the data coordinates of a click and of a mouse drag.
    clicked = Signal(float, float)
    dragged = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(background=None)
        self.colors = LIGHT
        self._x_axis, self._y_axis, self._legend = Axis("bottom"), Axis("left"), Legend()
        # Avoid PlotItem, whose hidden menus contain about 80 widgets.
        self.plot_layout, self.view_box = pg.GraphicsLayout(), pg.ViewBox(enableMenu=False, enableMouse=False)
        self.plot_layout.setContentsMargins(1, 1, 1, 1)
        self.plot_layout.setSpacing(0)
        for item, grid_cell in ((self._y_axis, (0, 0)), (self.view_box, (0, 1)), (self._x_axis, (1, 1))):
            self.plot_layout.addItem(item, *grid_cell)
        for axis in (self._x_axis, self._y_axis):
            axis.linkToView(self.view_box)
            axis.setZValue(-1000)
        # Device pixel ratio of the render target; None for the screen's ratio.
        self.pixel_ratio: float | None = None
        layout = pg.GraphicsLayout()
        layout.setContentsMargins(2, 6, 10, 2)
        layout.setSpacing(0)
        layout.addItem(self._legend, 0, 0)
        layout.addItem(self.plot_layout, 1, 0)
        self.setCentralItem(layout)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self._series: list[_Series] = []
        self._legend_entries: list[LegendEntry] = []
        # The scatter items that a figure drew before anything else, with their arguments. Creating one is
        # slow, so the next figure reuses those that it draws again, as each frame of an animation does.
        self._leading_points: list[tuple[object, pg.ScatterPlotItem]] = []
        self._reusable_points: list[tuple[object, pg.ScatterPlotItem]] = []

    def draw_figure(self, figure: Figure, colors: Colors) -> None:
        self.colors, self._series, self._legend_entries = colors, [], []
        self.setBackground(colors.surface)
        self.view_box.disableAutoRange()
        self._reusable_points, self._leading_points = self._leading_points, []
        for item in self.view_box.childGroup.childItems():
            if all(item is not reusable_item for _, reusable_item in self._reusable_points):
                self.view_box.removeItem(item)
        self._ranges: list[Array | None] = [None, None]
        figure.draw(self)
        self._discard_reusable_points()
        self._legend.set_entries(self._legend_entries, colors)
        for axis, span in zip(("x", "y"), self._ranges, strict=True):
            if span is None:
                self.view_box.enableAutoRange(axis)
            else:
                self.view_box.setRange(**{f"{axis}Range": span.tolist()}, padding=0)

    def set_axes(
        self,
        x: str = "",
        y: str = "",
        x_scale: Scale = "linear",
        y_scale: Scale = "linear",
        grid: bool = True,
    ) -> None:
        self._x_axis.configure_axis(x, x_scale, self.colors, grid)
        self._y_axis.configure_axis(y, y_scale, self.colors, grid)
        self.view_box.invertY(not isinstance(y_scale, str))
        self._ranges = [get_category_range(scale) for scale in (x_scale, y_scale)]

    def set_limits(self, x: tuple[float, float] | None = None, y: tuple[float, float] | None = None) -> None:
        for index, (axis, span) in enumerate(((self._x_axis, x), (self._y_axis, y))):
            if (
                span is not None
                and np.isfinite(view_coordinates := to_view_coordinates(axis.scale_type, span)).all()
            ):
                self._ranges[index] = view_coordinates

    def resolve_color(self, color: Color, opacity: float = 1.0) -> QColor:
        qcolor = QColor(self.colors.resolve_color(color))
        qcolor.setAlphaF(opacity)
        return qcolor

    def make_pen(self, color: Color, style: str = "solid", width: float = 2, opacity: float = 1.0) -> QPen:
        width *= self.pixel_ratio or self.devicePixelRatioF()
        return pg.mkPen(self.resolve_color(color, opacity), width=width, style=_PEN_STYLES[style])

    def add_legend_entry(
        self, name: str, color: Color, marker: QPen | str = "s", opacity: float = 1.0
    ) -> None:
        if name and all(name != entry.name for entry in self._legend_entries):
            self._legend_entries.append(LegendEntry(name, self.resolve_color(color, opacity), marker))

    def draw_line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "",
        color: Color = 0,
        style: str = "solid",
        width: float = 2,
        opacity: float = 1.0,
    ) -> None:
        view_x, view_y = self._record_series(name, x, y)
        # Qt strokes long, wide lines very slowly.
        pen = self.make_pen(color, style, width if len(view_x) <= DECIMATION_THRESHOLD // 2 else 1, opacity)
        self.view_box.addItem(pg.PlotCurveItem(view_x, view_y, pen=pen, antialias=True, connect="finite"))
        self.add_legend_entry(name, color, pen)

    def draw_points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "",
        color: Color = 0,
        size: float = 7,
        opacity: float = 0.8,
        symbol: str = "",
        hollow: bool = False,
        ids: ArrayLike | None = None,
        get_tooltip: Callable[[Any], str] | None = None,
    ) -> None:
        view_x, view_y = self._record_series(
            name, x, y, None if ids is None else np.asarray(ids), get_tooltip
        )
        symbol = symbol or get_default_symbol(color)
        self.add_legend_entry(name, color, symbol)
        style = (
            color,
            size,
            opacity,
            symbol,
            hollow,
            self.colors,
            self.pixel_ratio or self.devicePixelRatioF(),
        )
        key = view_x.tobytes(), view_y.tobytes(), style
        item_count = len(self.view_box.childGroup.childItems())
        is_leading = item_count == len(self._leading_points) + len(self._reusable_points)
        if is_leading and self._reusable_points and self._reusable_points[0][0] == key:
            self._leading_points.append(self._reusable_points.pop(0))
            return
        self._discard_reusable_points()
        visible_indices = decimate_points(view_x, view_y)
        pen = self.make_pen(color) if hollow else self.make_pen("surface", width=0.6, opacity=opacity)
        brush = None if hollow else self.resolve_color(color, opacity)
        options = {"size": size, "symbol": symbol, "pen": pen, "brush": pg.mkBrush(brush), "antialias": True}
        item = pg.ScatterPlotItem(view_x[visible_indices], view_y[visible_indices], **options)
        self.view_box.addItem(item)
        if is_leading:
            self._leading_points.append((key, item))

    def _discard_reusable_points(self) -> None:
        while self._reusable_points:
            self.view_box.removeItem(self._reusable_points.pop()[1])

    def draw_bars(
        self,
        positions: ArrayLike,
        values: ArrayLike,
        name: str = "",
        color: Color = 0,
        horizontal: bool = False,
        thickness: float = 0.7,
        base: ArrayLike = 0.0,
        opacity: float = 1.0,
    ) -> None:
        options = {"brush": self.resolve_color(color, opacity), "pen": pg.mkPen(None)}
        if horizontal:
            ends, view_positions = self._record_series(name, values, positions)
            options |= {
                "y": view_positions,
                "height": thickness,
                "x0": to_view_coordinates(self._x_axis.scale_type, base),
                "x1": np.nan_to_num(ends),
            }
        else:
            view_positions, ends = self._record_series(name, positions, values)
            options |= {
                "x": view_positions,
                "width": thickness,
                "y0": to_view_coordinates(self._y_axis.scale_type, base),
                "y1": np.nan_to_num(ends),
            }
        if len(view_positions):
            self.view_box.addItem(pg.BarGraphItem(**options))
        self.add_legend_entry(name, color, opacity=opacity)

    def draw_error_bars(
        self,
        positions: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        color: Color = "text",
        horizontal: bool = False,
    ) -> None:
        scales = self._x_axis.scale_type, self._y_axis.scale_type
        x, y = compute_error_bar_vertices(scales, positions, low, high, horizontal).reshape(-1, 2).T
        pen = self.make_pen(color, width=1.4)
        self.view_box.addItem(pg.PlotCurveItem(x, y, pen=pen, connect="pairs", antialias=True))

    def draw_band(
        self,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        name: str = "",
        color: Color = 0,
        opacity: float = 0.18,
    ) -> None:
        edges = [
            pg.PlotCurveItem(*self._record_series(f"{name}, {side}" if name else "", x, y), connect="finite")
            for side, y in (("from", low), ("to", high))
        ]
        fill = pg.FillBetweenItem(*edges, brush=self.resolve_color(color, opacity))
        self.view_box.addItem(fill)
        self.add_legend_entry(name, color, opacity=min(1, 2 * opacity))

    def draw_reference_line(
        self,
        x: float | None = None,
        y: float | None = None,
        name: str = "",
        color: Color = "muted",
        style: str = "dotted",
    ) -> None:
        position = float(
            to_view_coordinates(self._y_axis.scale_type, y)
            if x is None
            else to_view_coordinates(self._x_axis.scale_type, x)
        )
        if np.isfinite(position):
            pen = self.make_pen(color, style, 1.5)
            self.view_box.addItem(pg.InfiniteLine(position, angle=0 if x is None else 90, pen=pen))
            self.add_legend_entry(name, color, pen)

    def draw_x_span(
        self, low: float, high: float, name: str = "", color: Color = "faint", opacity: float = 0.14
    ) -> None:
        span = to_view_coordinates(self._x_axis.scale_type, [low, high]).tolist()
        region = pg.LinearRegionItem(
            span, brush=self.resolve_color(color, opacity), pen=pg.mkPen(None), movable=False
        )
        region.setZValue(-10)
        self.view_box.addItem(region)
        self.add_legend_entry(name, color, opacity=min(1, 2 * opacity))

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        color: Color = "text",
        anchor: tuple[float, float] = (0.5, 0.5),
        scale: float = 1,
    ) -> None:
        label = pg.TextItem(text, self.resolve_color(color), anchor=anchor)
        label.setFont(get_plot_font(scale))
        label.setPos(
            float(to_view_coordinates(self._x_axis.scale_type, x)),
            float(to_view_coordinates(self._y_axis.scale_type, y)),
        )
        self.view_box.addItem(label, ignoreBounds=True)

    def draw_image(
        self, rgba: Array, x: tuple[float, float], y: tuple[float, float], smooth: bool = False
    ) -> None:
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
        image_item = pg.ImageItem(rgba, axisOrder="row-major", levels=(0, 255))
        image_item.setRect(QRectF(x[0], y[0], x[1] - x[0], y[1] - y[0]))
        image_item.setZValue(-20)
        self.view_box.addItem(image_item)

    def to_table(self) -> Table:
        """Return the plotted series as a table, omitting unnamed series if any has a name."""
        series = [recorded for recorded in self._series if recorded.name] or self._series
        columns: dict[str, Any] = {"Series": [recorded.name for recorded in series for _ in recorded.x]}
        if len(series) == 1 and not series[0].name:
            columns.clear()
        for axis, coordinate in ((self._x_axis, "x"), (self._y_axis, "y")):
            values = np.concatenate([getattr(recorded, coordinate) for recorded in series] or [[]])
            title = axis.title if axis.title and axis.title not in columns else coordinate
            columns[title] = _to_table_values(axis, values)
        return make_table(columns)

    def map_to_pixel(self, x: float, y: float) -> QPoint:
        """Return the viewport pixel of the data point (x, y)."""
        view_coordinates = QPointF(
            float(to_view_coordinates(self._x_axis.scale_type, x)),
            float(to_view_coordinates(self._y_axis.scale_type, y)),
        )
        return self.mapFromScene(self.view_box.mapViewToScene(view_coordinates))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            nearest = self._find_nearest_point(event.position().toPoint())
            self._emit_position(self.clicked, event)
            if nearest is not None:
                self.point_picked.emit(nearest[1])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._emit_position(self.dragged, event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        series, point = self._find_nearest_point(event.pos()) or (None, None)
        QToolTip.showText(
            event.globalPos(),
            escape_tooltip(series.get_tooltip(point)) if series and series.get_tooltip else "",
            self,
        )
        return True

    def _emit_position(self, signal: Any, event: QMouseEvent) -> None:
        scene_position = self.mapToScene(event.position().toPoint())
        if self.view_box.sceneBoundingRect().contains(scene_position):
            position = self.view_box.mapSceneToView(scene_position)
            signal.emit(
                *(
                    10**value if axis.scale_type == "log" else value
                    for axis, value in ((self._x_axis, position.x()), (self._y_axis, position.y()))
                )
            )

    def _find_nearest_point(self, pixel: QPoint) -> tuple[_Series, Any] | None:
        position, (pixel_width, pixel_height) = (
            self.view_box.mapSceneToView(self.mapToScene(pixel)),
            self.view_box.viewPixelSize(),
        )
        nearest, min_distance = None, float(_PICK_RADIUS_PIXELS)
        for series in self._series:
            if series.ids is not None and len(series.ids):
                x_offsets, y_offsets = (
                    to_view_coordinates(self._x_axis.scale_type, series.x) - position.x(),
                    to_view_coordinates(self._y_axis.scale_type, series.y) - position.y(),
                )
                distances = np.nan_to_num(
                    np.hypot(x_offsets / pixel_width, y_offsets / pixel_height), nan=np.inf
                )
                if distances.min() <= min_distance:
                    nearest, min_distance = (series, series.ids[distances.argmin()].tolist()), distances.min()
        return nearest

    def _record_series(
        self, name: str, x: ArrayLike, y: ArrayLike, *pick_arguments: Any
    ) -> tuple[Array, Array]:
        series = _Series(name, np.array(x, float, ndmin=1), np.array(y, float, ndmin=1), *pick_arguments)
        self._series.append(series)
        return to_view_coordinates(self._x_axis.scale_type, series.x), to_view_coordinates(
            self._y_axis.scale_type, series.y
        )


def _to_table_values(axis: Axis, values: Array) -> Any:
    if axis.scale_type == "date":
        return values.astype("datetime64[s]")
    if isinstance(axis.scale_type, str):
        return values
    names = dict(enumerate(axis.scale_type))
    return [names.get(position, "") for position in np.round(values).tolist()]
