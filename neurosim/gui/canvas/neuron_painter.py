"""The simulator's network diagram: each neuron's response, its state, the selection and a followed row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from neurosim.analysis.backpropagation import RowTrace
from neurosim.gui.canvas.axis_and_legend import get_plot_font
from neurosim.gui.canvas.network import (
    NetworkPainter,
    Node,
    compute_label_widths,
    paint_legend_text,
    with_opacity,
)
from neurosim.gui.canvas.network_layout import aggregate_edge_weights
from neurosim.plots.palette import Colors
from neurosim.plots.simulator import render_responses
from neurosim.presentation.network_summary import NetworkSummary
from neurosim.presentation.trace_text import format_value
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef
from neurosim.simulator.frame import Frame
from neurosim.simulator.neurons import NeuronState

_MAX_RADIUS, _EDGE_PICK_DISTANCE = 36, 6
_MIN_RADIUS_FOR_CURVE, _MIN_TRACED_OUTPUT_WIDTH = 7, 82
_STATE_STYLES = {
    NeuronState.DEAD: ("Dead", "bad"),
    NeuronState.SATURATED: ("Saturated", "warning"),
    NeuronState.SILENCED: ("Silenced", "muted"),
}


@dataclass(frozen=True, eq=False)
class DiagramContent:
    summary: NetworkSummary
    network: EditableNetwork
    member_index: int
    # The latest frame of a network of this shape, which may lag behind `network`.
    frame: Frame | None = None
    selection: ParameterRef | None = None
    # Whether the neuron that `selection` leads into is highlighted.
    is_neuron_selected: bool = False
    trace: RowTrace | None = None
    shows_gradients: bool = False


class NeuronPainter(NetworkPainter):
    def __init__(self, content: DiagramContent, area: QRectF, zoom_starts: Mapping[int, int]) -> None:
        max_radius = min(_MAX_RADIUS, area.width() / 22)
        left_width, right_width = compute_label_widths(
            content.summary, area.width() / (2.5 + len(content.summary.layer_sizes))
        )
        if content.trace is not None:
            right_width = max(right_width, _MIN_TRACED_OUTPUT_WIDTH)
        label_widths = area.width() / 5 if 0 in zoom_starts else left_width, right_width + max_radius - 15
        super().__init__(content.summary, content.member_index, area, label_widths, max_radius, zoom_starts)
        self._content = content
        if content.trace is not None and content.shows_gradients:
            self.edge_values = [layer.weight_gradients for layer in content.trace.layers]
            peak = max(float(np.abs(np.nan_to_num(values)).max()) for values in self.edge_values)
            self.edge_label, self.edge_unit = "∂E/∂w", 10.0 ** math.floor(math.log10(max(peak, 1e-30)))

    def find_parameter_at(self, point: QPointF, focused_node: Node | None) -> ParameterRef | None:
        """Return the bias of the neuron at `point`, or else the strongest weight of the edge there."""
        member_index = self._content.member_index
        if (node := self.find_node_at(point)) is not None:
            if node[0] == 0:
                return None
            positions = self.layers[node[0]].list_unit_positions()
            unit_index, _, _ = min(
                positions, key=lambda unit: math.hypot(unit[1] - point.x(), unit[2] - point.y())
            )
            return ParameterRef(member_index, node[0] - 1, unit_index)
        for layer_index, values in enumerate(self.edge_values):
            source, target = self.layers[layer_index : layer_index + 2]
            left, right = source.x + source.half_width, target.x - target.half_width
            if not left < point.x() < right:
                continue
            rises = target.y - source.y[:, None]
            offsets = source.y[:, None] + rises * (point.x() - left) / (right - left) - point.y()
            distances = np.abs(offsets) / np.hypot(1, rises / (right - left))
            distances[~self.select_edges(layer_index, focused_node)[1]] = np.inf
            if distances.min() > _EDGE_PICK_DISTANCE:
                return None
            nodes = np.unravel_index(distances.argmin(), distances.shape)
            sources, targets = (
                layer.start_indices[index] + np.arange(layer.unit_counts[index])
                for layer, index in zip((source, target), nodes, strict=True)
            )
            row, column = divmod(int(np.abs(values[np.ix_(sources, targets)]).argmax()), len(targets))
            return ParameterRef(member_index, layer_index, int(targets[column]), int(sources[row]))
        return None

    def find_parameter_line(self, parameter: ParameterRef) -> QLineF | None:
        """Return the edge that contains the weight `parameter`, unless one of its ends is not drawn."""
        if parameter.source_index is None:
            return None
        source_node = self.layers[parameter.layer_index].find_node(parameter.source_index)
        target_node = self.layers[parameter.layer_index + 1].find_node(parameter.unit_index)
        if source_node is None or target_node is None:
            return None
        return self.get_edge_line(parameter.layer_index, source_node, target_node)

    def paint_network(self, painter: QPainter, colors: Colors, focused_node: Node | None = None) -> None:
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        selection = self._content.selection
        if selection is not None and (line := self.find_parameter_line(selection)) is not None:
            painter.setPen(QPen(with_opacity(colors.text, 0.22), 11))
            painter.drawLine(line)
        super().paint_network(painter, colors, focused_node)
        if self._content.trace is not None:
            self._paint_trace(painter, colors, self._content.trace)

    def paint_legend(self, painter: QPainter, colors: Colors, area: QRectF) -> float:
        x, frame = super().paint_legend(painter, colors, area), self._content.frame
        if self._content.network.frozen:
            self._paint_frozen_marker(painter, colors, QPointF(x + 8, area.center().y()))
            x = paint_legend_text(painter, colors, area, x + 16, "Frozen")
        for state, (label, _) in _STATE_STYLES.items():
            if frame and (count := sum(int((states == state).sum()) for states in frame.neuron_states)):
                _paint_state(painter, colors, QRectF(x + 2, area.center().y() - 5, 10, 10), state)
                x = paint_legend_text(painter, colors, area, x + 17, f"{label}: {count}")
        return x

    def _paint_edges(
        self, painter: QPainter, colors: Colors, layer_index: int, focused_node: Node | None
    ) -> None:
        super()._paint_edges(painter, colors, layer_index, focused_node)
        if not self._content.network.frozen:
            return
        is_frozen = self._content.network.frozen_masks.layers[layer_index].weights[self._content.member_index]
        source, target = self.layers[layer_index : layer_index + 2]
        is_edge_frozen = aggregate_edge_weights(is_frozen.astype(np.int8), source, target) > 0
        for edge in np.argwhere(is_edge_frozen & self.select_edges(layer_index, focused_node)[1]).tolist():
            self._paint_frozen_marker(painter, colors, self.get_edge_line(layer_index, *edge).pointAt(0.7))

    def _paint_frozen_marker(self, painter: QPainter, colors: Colors, center: QPointF) -> None:
        painter.setPen(QColor(colors.text))
        painter.setBrush(QColor(colors.surface))
        painter.drawRect(QRectF(center.x() - 2.5, center.y() - 2.5, 5, 5))

    def _paint_units(self, painter: QPainter, colors: Colors, layer_index: int) -> None:
        content, layer = self._content, self.layers[layer_index]
        if layer_index == 0 or content.frame is None:
            super()._paint_units(painter, colors, layer_index)
            return
        positions, radius = layer.list_unit_positions(), layer.radius
        responses = content.frame.normalized_responses[layer_index - 1][[unit[0] for unit in positions]]
        _, y_count, x_count = responses.shape
        has_curves = y_count == 1 and radius >= _MIN_RADIUS_FOR_CURVE
        pixels = render_responses(colors, responses[:, ::-1], 0.3 if has_curves else 0.85)
        atlas = QImage(pixels.data, x_count, len(positions) * y_count, QImage.Format.Format_RGBA8888)
        states = content.frame.neuron_states[layer_index - 1]
        selection = content.selection if content.is_neuron_selected else None
        selected_unit = (
            selection.unit_index if selection and selection.layer_index == layer_index - 1 else None
        )
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for index, (unit_index, x, y) in enumerate(positions):
            box = QRectF(round(x - radius), round(y - radius), round(2 * radius), round(2 * radius))
            painter.fillRect(box, QColor(colors.surface))
            painter.drawImage(box, atlas.copy(0, index * y_count, x_count, y_count))
            if has_curves:
                xs, ys = (
                    np.linspace(box.left(), box.right(), x_count),
                    y - 0.85 * radius * responses[index, 0],
                )
                painter.setPen(QColor(colors.text))
                painter.drawPolyline(QPolygonF(list(map(QPointF, xs.tolist(), ys.tolist(), strict=True))))
            if states[unit_index]:
                _paint_state(painter, colors, box, NeuronState(states[unit_index]))
            else:
                painter.setPen(QColor(colors.border if layer.tiles_per_row else colors.muted))
                painter.drawRect(box.adjusted(0.5, 0.5, -0.5, -0.5))
            if unit_index == selected_unit:
                painter.setPen(QPen(QColor(colors.text), 2.5))
                painter.drawRect(box.adjusted(-1, -1, 1, 1))

    def _paint_trace(self, painter: QPainter, colors: Colors, trace: RowTrace) -> None:
        """Label each individually drawn unit with its weighted sum and activation, or with its δ."""
        painter.setFont(get_plot_font(0.9))
        metrics = painter.fontMetrics()
        for layer_index, layer in enumerate(self.layers):
            pitch = layer.y[1] - layer.y[0] if len(layer.y) > 1 else math.inf
            for node in np.flatnonzero(layer.unit_counts == 1).tolist():
                lines = self._format_trace_lines(trace, layer_index, int(layer.start_indices[node]))
                lines = lines if pitch >= 2 * metrics.height() else lines[-1:]
                if not lines:
                    continue
                width, height = max(map(metrics.horizontalAdvance, lines)) + 4, len(lines) * metrics.height()
                box = QRectF(layer.x + layer.radius + 2, layer.y[node] - height / 2, width, height)
                if layer_index == len(self.layers) - 1:
                    # The output's name is in the way: go below it if there is room, and else to the left.
                    has_room = pitch >= height + 1.3 * metrics.height()
                    box.translate(*((4, height / 2 + 8) if has_room else (-2 * layer.radius - 4 - width, 0)))
                painter.fillRect(box, with_opacity(colors.surface, 0.85))
                painter.setPen(QColor(colors.text))
                painter.drawText(box.translated(2, 0), Qt.AlignmentFlag.AlignVCenter, "\n".join(lines))

    def _format_trace_lines(self, trace: RowTrace, layer_index: int, unit_index: int) -> list[str]:
        if layer_index == 0:
            return [_format_rounded(trace.layers[0].inputs[unit_index])]
        layer = trace.layers[layer_index - 1]
        if self._content.shows_gradients:
            return [f"δ {format_value(layer.deltas[unit_index], 2)}"]
        return [
            f"s {_format_rounded(layer.weighted_sums[unit_index])}",
            f"a {_format_rounded(layer.activations[unit_index])}",
        ]


def _format_rounded(value: float) -> str:
    return format_value(round(float(value), 2))


def _paint_state(painter: QPainter, colors: Colors, box: QRectF, state: NeuronState) -> None:
    """Outline `box` in the color of `state`: crossed out if dead, struck through if silenced."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if state is NeuronState.SILENCED:
        painter.fillRect(box, with_opacity(colors.surface, 0.7))
    style = Qt.PenStyle.DotLine if state is NeuronState.SATURATED else Qt.PenStyle.SolidLine
    width = 2 if state is NeuronState.SATURATED else 1.2
    painter.setPen(QPen(QColor(colors.resolve_color(_STATE_STYLES[state][1])), width, style))
    painter.drawRect(box)
    if state is not NeuronState.SATURATED:
        painter.drawLine(box.bottomLeft(), box.topRight())
    if state is NeuronState.DEAD:
        painter.drawLine(box.topLeft(), box.bottomRight())
