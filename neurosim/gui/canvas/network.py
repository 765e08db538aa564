"""Network diagram: nodes, and edges whose color is a weight's sign and whose width is its magnitude."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen, QPolygonF

# isort: split
import pyqtgraph as pg

from neurosim.core.arrays import Array, Mask
from neurosim.engine.activations import ACTIVATIONS
from neurosim.gui.canvas.axis_and_legend import elide_text, get_plot_font
from neurosim.gui.canvas.network_layout import aggregate_edge_weights, compute_layer_geometries
from neurosim.gui.canvas.pyqtgraph_canvas import PyqtgraphCanvas
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Colors
from neurosim.presentation.network_summary import NetworkSummary, build_weight_table
from neurosim.presentation.trace_text import format_value

# (layer index, node index within the layer). Layer 0 is the inputs.
Node = tuple[int, int]
LEGEND_HEIGHT = 20
_LABEL_GAP = 8
_CAPTION_HEIGHT = 22
# Of the edges between two layers, only this many are drawn: the strongest.
_MAX_EDGE_COUNT = 100
_MAX_EDGE_WIDTH, _EDGE_WIDTH_STEP = 5.0, 0.25
_LEGEND_WEIGHTS = (-1, 0.1, 1, 5)


def compute_edge_widths(weights: Array) -> Array:
    """Return line widths in pixels, 2·√|w| up to a limit. The scale is the same for every network."""
    widths = np.minimum(2 * np.sqrt(np.abs(np.nan_to_num(weights))), _MAX_EDGE_WIDTH)
    return np.ceil(widths / _EDGE_WIDTH_STEP) * _EDGE_WIDTH_STEP


def make_edge_pen(colors: Colors, signed_width: float) -> QPen:
    """Return the pen of an edge. A width below one pixel is drawn as a fainter one-pixel line."""
    width = abs(signed_width)
    color = colors.faint if not width else colors.training if signed_width > 0 else colors.validation
    opacity = min(0.75, 0.1 + 0.25 * width) if width else 0.35
    return QPen(with_opacity(color, opacity), max(width, 1), c=Qt.PenCapStyle.FlatCap)


def compute_label_widths(summary: NetworkSummary, max_width: float) -> tuple[float, float]:
    """Return the widths required by the input labels and the output labels."""
    get_text_width = QFontMetrics(get_plot_font()).horizontalAdvance
    inputs = [encoder.name for encoder in summary.encoder.inputs[:40]]
    left, right = (
        min(max_width, max(min_width, *map(get_text_width, names)) + 2)
        for min_width, names in ((64 if len(inputs) > 8 else 24, inputs), (40, summary.output_names[:40]))
    )
    return left + _LABEL_GAP + 8, right + _LABEL_GAP + 16


class NetworkPainter:
    """Paints one ensemble member in `area`, with the outer layers inset by `label_widths`."""

    def __init__(
        self,
        summary: NetworkSummary,
        member_index: int,
        area: QRectF,
        label_widths: tuple[float, float],
        max_radius: float = 15,
        zoom_starts: Mapping[int, int] | None = None,
    ) -> None:
        self.summary, self._area = summary, area
        x_positions = np.linspace(
            area.left() + label_widths[0], area.right() - label_widths[1], len(summary.layer_sizes)
        )
        self.layers = compute_layer_geometries(
            summary, x_positions.tolist(), area.top(), area.height(), max_radius, zoom_starts or {}
        )
        # The (sources, targets) values that each layer's edges show, in units of `edge_unit`.
        self.edge_values = (
            [layer.weights[member_index] for layer in summary.ensemble.layers] if summary.ensemble else []
        )
        self.edge_label, self.edge_unit = "Weight", 1.0

    def find_node_at(self, point: QPointF) -> Node | None:
        for layer_index, layer in enumerate(self.layers):
            node = int(np.abs(layer.y - point.y()).argmin())
            if (
                abs(point.x() - layer.x) <= layer.half_width + 3
                and abs(layer.y[node] - point.y()) <= layer.radius + 3
            ):
                return layer_index, node
        return None

    def get_edge_line(self, layer_index: int, source_node: int, target_node: int) -> QLineF:
        source, target = self.layers[layer_index : layer_index + 2]
        return QLineF(
            source.x + source.half_width,
            source.y[source_node],
            target.x - target.half_width,
            target.y[target_node],
        )

    def select_edges(self, layer_index: int, focused_node: Node | None) -> tuple[Array, Mask, Mask]:
        """Return the (source nodes, target nodes) edge values, and masks of the drawn and focused edges."""
        source, target = self.layers[layer_index : layer_index + 2]
        is_focused = np.full((len(source.y), len(target.y)), focused_node is None)
        if focused_node is not None and focused_node[0] in (layer_index, layer_index + 1):
            (is_focused if focused_node[0] == layer_index else is_focused.T)[focused_node[1]] = True
        if self.edge_values:
            values = aggregate_edge_weights(self.edge_values[layer_index], source, target)
        else:
            values = np.zeros(is_focused.shape)
        # Random tie-breaking spreads the drawn edges of an untrained network evenly.
        order = np.lexsort((np.random.default_rng(0).random(values.size), -np.abs(values.ravel())))
        is_drawn = is_focused & (focused_node is not None)
        is_drawn.flat[order[:_MAX_EDGE_COUNT]] = True
        return values, is_drawn, is_focused

    def paint_network(self, painter: QPainter, colors: Colors, focused_node: Node | None = None) -> None:
        """Paint the diagram. If `focused_node` is set, fade the edges that do not touch it."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(get_plot_font())
        for layer_index in range(len(self.layers) - 1):
            self._paint_edges(painter, colors, layer_index, focused_node)
        for layer_index, layer in enumerate(self.layers):
            if layer.tiles_per_row:
                painter.setPen(QColor(colors.outline))
                painter.setBrush(QColor(colors.surface))
                margin = layer.radius + 3.75
                top, height = layer.y[0] - margin, np.ptp(layer.y) + 2 * margin
                painter.drawRoundedRect(
                    QRectF(layer.x - layer.half_width, top, 2 * layer.half_width, height), 4, 4
                )
            self._paint_units(painter, colors, layer_index)
        self._paint_labels(painter, colors)

    def paint_legend(self, painter: QPainter, colors: Colors, area: QRectF) -> float:
        """Paint the line width scale at the left of `area`, and return the x at which it ends."""
        painter.setFont(get_plot_font())
        x = paint_legend_text(painter, colors, area, area.left(), self.edge_label)
        for weight, width in zip(
            _LEGEND_WEIGHTS, compute_edge_widths(np.array(_LEGEND_WEIGHTS)), strict=True
        ):
            painter.setPen(make_edge_pen(colors, np.sign(weight) * width))
            painter.drawLine(QLineF(x, area.center().y(), x + 16, area.center().y()))
            x = paint_legend_text(painter, colors, area, x + 20, format_value(weight * self.edge_unit))
        return x

    def _paint_edges(
        self, painter: QPainter, colors: Colors, layer_index: int, focused_node: Node | None
    ) -> None:
        values, is_drawn, is_focused = self.select_edges(layer_index, focused_node)
        signed_widths = np.sign(np.nan_to_num(values)) * compute_edge_widths(values / self.edge_unit)
        lines_by_style: dict[tuple[bool, float, float], list[QLineF]] = {}
        for edge in map(tuple, np.argwhere(is_drawn).tolist()):
            style = bool(is_focused[edge]), abs(signed_widths[edge]), signed_widths[edge]
            lines_by_style.setdefault(style, []).append(self.get_edge_line(layer_index, *edge))
        for (has_focus, _, signed_width), lines in sorted(lines_by_style.items()):
            painter.setOpacity(1 if has_focus else 0.25)
            painter.setPen(make_edge_pen(colors, signed_width))
            painter.drawLines(lines)
        painter.setOpacity(1)

    def _paint_units(self, painter: QPainter, colors: Colors, layer_index: int) -> None:
        """Paint a layer's nodes. In a block, a dot's opacity increases with its outgoing weights."""
        layer, radius = self.layers[layer_index], self.layers[layer_index].radius
        if layer.tiles_per_row:
            sums = (
                np.abs(self.edge_values[layer_index]).sum(axis=1) if self.edge_values else np.ones(layer.size)
            )
            strengths = np.nan_to_num(sums / (sums.max() or 1))
            painter.setPen(Qt.PenStyle.NoPen)
            for unit_index, x, y in layer.list_unit_positions():
                painter.setBrush(with_opacity(colors.accent, 0.12 + 0.6 * float(strengths[unit_index])))
                painter.drawEllipse(QPointF(x, y), 0.6 * radius, 0.6 * radius)
            return
        painter.setPen(QPen(QColor(colors.accent if layer_index else colors.muted), 1.3))
        painter.setBrush(QColor(colors.accent_soft if layer_index else colors.surface))
        glyph = _build_activation_glyph(self.summary.architecture.activations[layer_index - 1], 0.55 * radius)
        for y, unit_count in zip(layer.y.tolist(), layer.unit_counts.tolist(), strict=True):
            box = QRectF(layer.x - radius, y - radius, 2 * radius, 2 * radius)
            if unit_count > 1:
                painter.drawRoundedRect(box.translated(-2.5, -2.5), 2, 2)
                painter.drawRoundedRect(box, 2, 2)
            else:
                painter.drawEllipse(box)
                if layer_index and radius >= 8:
                    painter.drawPolyline(glyph.translated(layer.x, y))

    def _paint_labels(self, painter: QPainter, colors: Colors) -> None:
        inputs, outputs, elide = self.layers[0], self.layers[-1], painter.fontMetrics().elidedText
        painter.setPen(QColor(colors.text))
        for layer, left, right, alignment in (
            (inputs, self._area.left(), inputs.x - inputs.radius - _LABEL_GAP, Qt.AlignmentFlag.AlignRight),
            (
                outputs,
                outputs.x + outputs.radius + _LABEL_GAP,
                self._area.right(),
                Qt.AlignmentFlag.AlignLeft,
            ),
        ):
            for y, name in zip(layer.y.tolist(), layer.names, strict=True):
                text = elide(" ".join(name.split()), Qt.TextElideMode.ElideMiddle, round(right - left))
                painter.drawText(
                    QRectF(left, y - 10, right - left, 20), alignment | Qt.AlignmentFlag.AlignVCenter, text
                )


def paint_legend_text(painter: QPainter, colors: Colors, area: QRectF, x: float, text: str) -> float:
    """Paint `text` in `area` from `x`, and return the x of the next legend entry."""
    painter.setPen(QColor(colors.muted))
    painter.drawText(area.adjusted(x - area.left(), 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
    return x + painter.fontMetrics().horizontalAdvance(text) + 9


PainterFactory = Callable[[QRectF], NetworkPainter]


def build_network_figure(
    summary: NetworkSummary, member_index: int = 0, make_painter: PainterFactory | None = None
) -> Figure:
    """Return the network diagram as a `Figure` for export, which only `PyqtgraphCanvas` can draw."""

    def make_plain_painter(area: QRectF) -> NetworkPainter:
        return NetworkPainter(summary, member_index, area, compute_label_widths(summary, area.width() / 5))

    def draw_figure(canvas: Canvas) -> None:
        assert isinstance(canvas, PyqtgraphCanvas)
        canvas.centralWidget.removeItem(canvas.plot_layout)
        canvas.centralWidget.addItem(
            _NetworkDiagramItem(canvas.colors, make_painter or make_plain_painter), 1, 0
        )

    return Figure("Network", draw_figure, lambda: build_weight_table(summary, member_index))


class _NetworkDiagramItem(pg.GraphicsWidget):
    """Graphics item that replaces a canvas's axes with the diagram, its legend and a caption per layer."""

    def __init__(self, colors: Colors, make_painter: PainterFactory) -> None:
        super().__init__()
        self._colors, self._make_painter = colors, make_painter

    def paint(self, painter: QPainter, *_: Any) -> None:
        area = self.rect().adjusted(0, LEGEND_HEIGHT + 6, 0, -_CAPTION_HEIGHT - 6)
        network_painter = self._make_painter(area)
        network_painter.paint_network(painter, self._colors)
        if network_painter.edge_values:
            network_painter.paint_legend(painter, self._colors, QRectF(4, 0, area.width(), LEGEND_HEIGHT))
        painter.setPen(QColor(self._colors.muted))
        for (source_layer, layer), key in zip(
            pairwise(network_painter.layers), network_painter.summary.architecture.activations, strict=True
        ):
            caption_width = layer.x - source_layer.x
            box = QRectF(layer.x - caption_width / 2, area.bottom() + 6, caption_width, _CAPTION_HEIGHT)
            caption = elide_text(f"{layer.size:,} {ACTIVATIONS[key].label}", caption_width)
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, caption)


def with_opacity(color: str, opacity: float) -> QColor:
    qcolor = QColor(color)
    qcolor.setAlphaF(opacity)
    return qcolor


def _build_activation_glyph(activation: str, half_width: float) -> QPolygonF:
    """Return the activation's curve for drawing in a neuron; for softmax, one of two outputs."""
    pre_activations = np.linspace(-4, 4, 17)
    values = ACTIVATIONS[activation].compute_activations(
        np.column_stack([pre_activations, 0 * pre_activations])
    )[:, 0]
    heights = 0.8 - 1.6 * (values - values.min()) / np.ptp(values)
    return QPolygonF(
        [QPointF(half_width * x / 4, half_width * y) for x, y in zip(pre_activations, heights, strict=True)]
    )
