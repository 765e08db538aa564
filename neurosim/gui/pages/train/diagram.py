"""The interactive diagram: a click selects a neuron or weight, a drag changes it, and layers zoom."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from neurosim.core.formatting import format_list
from neurosim.engine.activations import ACTIVATIONS
from neurosim.gui.canvas.axis_and_legend import elide_text
from neurosim.gui.canvas.network import LEGEND_HEIGHT, Node
from neurosim.gui.canvas.network_layout import LayerGeometry
from neurosim.gui.canvas.neuron_painter import DiagramContent, NeuronPainter
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.icons import set_icon
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import make_tool_button
from neurosim.gui.widgets.layout import make_hbox
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.presentation.trace_text import (
    NEURON_STATE_DESCRIPTIONS,
    format_forward_formula,
    format_neuron_name,
    format_parameter_name,
    format_value,
)
from neurosim.simulator.editable_network import ParameterRef
from neurosim.simulator.neurons import NeuronState

_HEADING_HEIGHT = 22
_MIN_LAYER_SPACING, _MIN_LABEL_WIDTH = 44, 120
_DRAG_THRESHOLD_PIXELS, _WEIGHT_PER_PIXEL = 4, 0.02


class _ZoomButtons(QWidget):
    """Zooms into one layer, and moves the zoomed range."""

    def __init__(self, diagram: SimulatorDiagram, layer_index: int) -> None:
        super().__init__(diagram)
        name = f"layer {layer_index}" if layer_index else "the inputs"
        self.zoom_button = make_tool_button(
            "zoom-in", f"Zoom into {name}", partial(diagram.toggle_zoom, layer_index)
        )
        self.zoom_button.setCheckable(True)
        self.scroll_buttons = [
            make_tool_button(
                f"chevron-{direction}",
                f"Scroll {name} {direction}",
                partial(diagram.scroll_layer, layer_index, page_count),
            )
            for direction, page_count in (("up", -1), ("down", 1))
        ]
        for button in (self.zoom_button, *self.scroll_buttons):
            button.setFixedSize(_HEADING_HEIGHT, _HEADING_HEIGHT)
        self.setLayout(make_hbox(self.scroll_buttons[0], self.zoom_button, self.scroll_buttons[1], gap=0))
        self._is_zoomed: bool | None = None

    def show_zoom(self, is_zoomed: bool, center_x: float, top: int) -> None:
        if is_zoomed != self._is_zoomed:
            self._is_zoomed = is_zoomed
            self.zoom_button.setChecked(is_zoomed)
            set_icon(self.zoom_button, "zoom-out" if is_zoomed else "zoom-in")
            for button in self.scroll_buttons:
                button.setVisible(is_zoomed)
            self.setFixedSize(_HEADING_HEIGHT * (3 if is_zoomed else 1), _HEADING_HEIGHT)
        self.move(round(center_x - self.width() / 2), top)


class SimulatorDiagram(QWidget):
    def __init__(self, session: SimulatorSession) -> None:
        super().__init__()
        self._session = session
        self.setAccessibleName("Network diagram")
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.content: DiagramContent | None = None
        self.drawing: NeuronPainter | None = None
        # Layer index -> the first unit that is drawn in a zoomed layer.
        self.zoom_starts: dict[int, int] = {}
        self._zoom_buttons: list[_ZoomButtons] = []
        self._hovered_node: Node | None = None
        # The pressed parameter, its value at the press, and the y of the press.
        self._press: tuple[ParameterRef, float, float] | None = None
        self._is_dragging = False
        get_theme().changed.connect(self.update)

    def refresh_view(self) -> None:
        session, previous = self._session, self.content
        assert session.model is not None and session.network is not None
        summary = summarize_trained_network(session.model)
        self.content = DiagramContent(
            summary,
            session.network,
            session.member_index,
            session.frame,
            session.selection,
            session.is_neuron_enlarged,
            session.followed_row.trace if session.followed_row else None,
            session.shows_gradients,
        )
        if previous is None or previous.network.ensemble.layer_sizes != session.network.ensemble.layer_sizes:
            self.zoom_starts, self._hovered_node, self._press, self.drawing = {}, None, None, None
            self.setAccessibleDescription(summary.format_layers())
            self.setMinimumWidth(_MIN_LABEL_WIDTH + _MIN_LAYER_SPACING * len(summary.layer_sizes))
        elif session.selection is not None and session.selection != previous.selection:
            self._scroll_to(session.selection)
        self._update_layout()

    def toggle_zoom(self, layer_index: int) -> None:
        if self.zoom_starts.pop(layer_index, None) is None:
            self.zoom_starts[layer_index], selection = 0, self._session.selection
            if selection is not None and selection.layer_index == layer_index - 1:
                self.zoom_starts[layer_index] = selection.unit_index - 1
        self._hovered_node = None
        self._update_layout()

    def scroll_layer(self, layer_index: int, page_count: float) -> None:
        assert self.drawing is not None
        layer = self.drawing.layers[layer_index]
        self.zoom_starts[layer_index] = layer.unit_slice.start + round(page_count * len(layer.y))
        self._update_layout()

    def _scroll_to(self, parameter: ParameterRef) -> None:
        assert self.drawing is not None
        for layer_index, unit_index in enumerate(
            (parameter.source_index, parameter.unit_index), parameter.layer_index
        ):
            if (
                layer_index in self.zoom_starts
                and unit_index is not None
                and self.drawing.layers[layer_index].find_node(unit_index) is None
            ):
                self.zoom_starts[layer_index] = unit_index - 1

    def _update_layout(self) -> None:
        if self.content is None:
            return
        area = QRectF(self.rect()).adjusted(0, _HEADING_HEIGHT, 0, -LEGEND_HEIGHT - 2)
        self.drawing = NeuronPainter(self.content, area, self.zoom_starts)
        is_zoomable = [
            len(layer.y) < layer.size or index in self.zoom_starts
            for index, layer in enumerate(self.drawing.layers)
        ]
        if any(is_zoomable):
            area.adjust(0, 0, 0, -_HEADING_HEIGHT)
            self.drawing = NeuronPainter(self.content, area, self.zoom_starts)
        while len(self._zoom_buttons) < len(is_zoomable):
            self._zoom_buttons.append(_ZoomButtons(self, len(self._zoom_buttons)))
        for index, buttons in enumerate(self._zoom_buttons):
            buttons.setVisible(is_visible := index < len(is_zoomable) and is_zoomable[index])
            if is_visible:
                buttons.show_zoom(
                    index in self.zoom_starts, self.drawing.layers[index].x, round(area.bottom()) + 1
                )
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._hovered_node = None
        self._update_layout()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = get_theme().colors
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colors.surface))
            if (drawing := self.drawing) is None:
                return
            drawing.paint_network(painter, colors, self._get_focused_node())
            drawing.paint_legend(
                painter, colors, QRectF(0, self.height() - LEGEND_HEIGHT, self.width(), LEGEND_HEIGHT)
            )
            spacing = drawing.layers[1].x - drawing.layers[0].x
            for layer_index, layer in enumerate(drawing.layers):
                width = min(spacing, 2 * layer.x, 2 * (self.width() - layer.x))
                box = QRectF(layer.x - width / 2, 0, width, _HEADING_HEIGHT - 4)
                painter.drawText(
                    box,
                    Qt.AlignmentFlag.AlignCenter,
                    elide_text(self._format_heading(layer_index, layer), width),
                )

    def _format_heading(self, layer_index: int, layer: LayerGeometry) -> str:
        assert self.content is not None
        if len(layer.y) < layer.size and layer_index in self.zoom_starts:
            return f"{layer.unit_slice.start + 1}–{layer.stop_index} of {layer.size:,}"
        if layer_index == 0:
            return "Inputs"
        activation = ACTIVATIONS[self.content.summary.architecture.activations[layer_index - 1]]
        return f"{layer.size:,} {activation.label}"

    def _get_focused_node(self) -> Node | None:
        """Return the hovered node, or else that of the enlarged neuron."""
        assert self.drawing is not None
        selection = self._session.selection
        if self._hovered_node is not None or selection is None or not self._session.is_neuron_enlarged:
            return self._hovered_node
        node = self.drawing.layers[selection.layer_index + 1].find_node(selection.unit_index)
        return None if node is None else (selection.layer_index + 1, node)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.drawing is None or self.content is None:
            return
        parameter = self.drawing.find_parameter_at(event.position(), self._get_focused_node())
        ensemble, y = self.content.network.ensemble, event.position().y()
        self._press = (parameter, parameter.get_value(ensemble), y) if parameter else None
        self._session.select_parameter(parameter, parameter is not None and parameter.source_index is None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is not None and self.content is not None:
            parameter, start_value, start_y = self._press
            offset = start_y - event.position().y()
            self._is_dragging |= abs(offset) >= _DRAG_THRESHOLD_PIXELS
            if self._is_dragging:
                limit = self.content.network.get_limit(parameter)
                value = float(np.clip(round(start_value + _WEIGHT_PER_PIXEL * offset, 2), -limit, limit))
                self._session.preview_edit(lambda network: network.with_value(parameter, value))
        elif self.drawing is not None:
            self._set_hovered_node(self.drawing.find_node_at(event.position()))
            is_on_parameter = self.drawing.find_parameter_at(event.position(), self._get_focused_node())
            shapes = Qt.CursorShape
            self.setCursor(
                shapes.ArrowCursor
                if not is_on_parameter
                else shapes.PointingHandCursor
                if self._hovered_node
                else shapes.SizeVerCursor
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_dragging, self._press, self._is_dragging = self._is_dragging, None, False
        if was_dragging:
            self._session.commit_edit("Change a weight")

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_node(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        distances = (
            [abs(layer.x - event.position().x()) for layer in self.drawing.layers] if self.drawing else []
        )
        if distances and (layer_index := int(np.argmin(distances))) in self.zoom_starts:
            self.scroll_layer(layer_index, -0.25 * np.sign(event.angleDelta().y()))
        else:
            event.ignore()

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        QToolTip.showText(event.globalPos(), escape_tooltip(self.describe_point(QPointF(event.pos()))), self)
        return True

    def describe_point(self, point: QPointF) -> str:
        """Return the tooltip of the input, neuron or weight at `point`."""
        session, model = self._session, self._session.model
        if self.drawing is None or model is None:
            return ""
        if (node := self.drawing.find_node_at(point)) is not None and node[0] == 0:
            start, count = (
                int(values[node[1]])
                for values in (self.drawing.layers[0].start_indices, self.drawing.layers[0].unit_counts)
            )
            return format_list(model.encoder.feature_names[start : start + count], 12)
        if (parameter := self.drawing.find_parameter_at(point, self._get_focused_node())) is None:
            return ""
        value = format_value(parameter.get_value(model.ensemble))
        if parameter.source_index is not None:
            return f"{format_parameter_name(model, parameter)}: {value}\nDrag up or down to change it."
        lines = [f"{format_neuron_name(model, parameter.layer_index, parameter.unit_index)}, bias {value}"]
        if session.frame is not None:
            state = NeuronState(session.frame.neuron_states[parameter.layer_index][parameter.unit_index])
            lines.append(NEURON_STATE_DESCRIPTIONS.get(state, ""))
        if session.followed_row is not None:
            lines.append(format_forward_formula(model, session.followed_row, parameter))
        return "\n".join(filter(None, lines))

    def _set_hovered_node(self, node: Node | None) -> None:
        if node != self._hovered_node:
            self._hovered_node = node
            self.update()
