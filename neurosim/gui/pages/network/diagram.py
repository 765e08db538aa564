"""The network diagram, overlaid with Qt controls so that it is fully keyboard accessible."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QToolButton, QWidget

from neurosim.core.formatting import format_list, format_number
from neurosim.engine.activations import ACTIVATIONS
from neurosim.gui.canvas.network import LEGEND_HEIGHT, NetworkPainter, Node, compute_label_widths
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.pages.network.layer_controls import (
    DEFAULT_WIDTH,
    MIN_WIDTH,
    LayerControls,
    OutputControls,
    make_input_heading,
)
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import make_tool_button
from neurosim.presentation.network_summary import HiddenLayer, NetworkSummary, list_hidden_layers
from neurosim.project.validation import MAX_HIDDEN_LAYERS

_TOP_MARGIN, _BOTTOM_MARGIN = 34, 70 + LEGEND_HEIGHT
_GAP = 4
_MIN_LABEL_WIDTH = 54


class Diagram(QWidget):
    # Arguments: the zero-based hidden layer index and, for `layer_edited`, the new `HiddenLayer`.
    layer_edited = Signal(int, object)
    layer_added = Signal(int)
    layer_removed = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Network diagram")
        self.setMouseTracking(True)
        self.drawing: NetworkPainter | None = None
        self.network_summary: NetworkSummary | None = None
        self.member_index = 0
        self.layers: list[HiddenLayer] = []
        self._hovered_node: Node | None = None
        self._cached_pixmap: QPixmap | None = None
        self._input_heading, self.outputs = make_input_heading(self), OutputControls(self)
        self._controls: list[LayerControls] = []
        self._add_buttons: list[QToolButton] = []
        get_theme().changed.connect(self._invalidate_pixmap)

    def show_network(self, network_summary: NetworkSummary, member_index: int) -> None:
        self.network_summary, self.member_index = network_summary, member_index
        self.setAccessibleDescription(network_summary.format_layers())
        self.show_layers(list_hidden_layers(network_summary.architecture))
        self.outputs.activation.set_value(network_summary.architecture.activations[-1])
        self._update_layout()

    def show_layers(self, layers: list[HiddenLayer]) -> None:
        self.layers = layers
        self._ensure_controls(min(len(layers), MAX_HIDDEN_LAYERS))
        for controls, layer in zip(self._controls, layers, strict=False):
            controls.show_layer(layer)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def paintEvent(self, event: QPaintEvent) -> None:
        # Hovering over or typing in a child control repaints the background, so the pixmap is cached.
        if self._cached_pixmap is None:
            self._cached_pixmap = QPixmap(self.size() * self.devicePixelRatioF())
            self._cached_pixmap.setDevicePixelRatio(self.devicePixelRatioF())
            self._cached_pixmap.fill(get_theme().colors.surface)
            if self.drawing is not None:
                with QPainter(self._cached_pixmap) as painter:
                    self.drawing.paint_network(painter, get_theme().colors, self._hovered_node)
                    if self.drawing.edge_values:
                        area = QRectF(0, self.height() - LEGEND_HEIGHT, self.width(), LEGEND_HEIGHT)
                        self.drawing.paint_legend(painter, get_theme().colors, area)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._cached_pixmap)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered_node(self.drawing.find_node_at(event.position()) if self.drawing else None)

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_node(None)

    def _set_hovered_node(self, node: Node | None) -> None:
        if node != self._hovered_node:
            self._hovered_node = node
            self.setToolTip(escape_tooltip(self._describe_node(node)) if node else "")
            self._invalidate_pixmap()

    def _describe_node(self, node: Node) -> str:
        assert self.drawing is not None
        (layer_index, node_index), network_summary = node, self.drawing.summary
        layer_layout = self.drawing.layers[layer_index]
        start, neuron_count = (
            int(layer_layout.start_indices[node_index]),
            int(layer_layout.unit_counts[node_index]),
        )
        if layer_index == 0:
            return format_list(network_summary.encoder.feature_names[start : start + neuron_count], 12)
        range_text = (
            f"neuron {start + 1}" if neuron_count == 1 else f"neurons {start + 1} to {start + neuron_count}"
        )
        name = layer_layout.names[node_index] if layer_layout.names else f"Layer {layer_index}, {range_text}"
        text = f"{name}\n{ACTIVATIONS[network_summary.architecture.activations[layer_index - 1]].label}"
        if network_summary.ensemble is None or neuron_count > 1:
            return text
        bias = network_summary.ensemble.layers[layer_index - 1].biases[self.member_index, start]
        return f"{text}, bias {format_number(float(bias))}"

    def _ensure_controls(self, layer_count: int) -> None:
        """Create controls for `layer_count` layers.

        Controls are hidden, never deleted, so a control can safely remove its own layer.
        """
        while len(self._add_buttons) <= layer_count:
            add_button = make_tool_button("add", "", partial(self.layer_added.emit, len(self._add_buttons)))
            name = (
                f"Add a layer after "
                f"{f'layer {len(self._add_buttons)}' if self._add_buttons else 'the inputs'}"
            )
            add_button.setAccessibleName(name)
            add_button.setToolTip(name)
            add_button.setParent(self)
            self._add_buttons.append(add_button)
        while len(self._controls) < layer_count:
            controls = LayerControls(len(self._controls) + 1, self)
            controls.edited.connect(partial(self._on_layer_edited, len(self._controls)))
            controls.removed.connect(partial(self.layer_removed.emit, len(self._controls)))
            self._controls.append(controls)

    def _on_layer_edited(self, layer_index: int, changes: Mapping[str, Any]) -> None:
        if layer_index < len(self.layers):
            self.layer_edited.emit(layer_index, replace(self.layers[layer_index], **changes))

    def _update_layout(self) -> None:
        if self.network_summary is None:
            return
        self._hovered_node = None
        hidden_layer_count = len(self.network_summary.architecture.hidden_sizes)
        label_width = sum(compute_label_widths(self.network_summary, _MIN_LABEL_WIDTH))
        self.setMinimumWidth(round(label_width + (hidden_layer_count + 1) * (MIN_WIDTH + _GAP)))
        extra_width = max(0, self.width() - label_width - (hidden_layer_count + 1) * (DEFAULT_WIDTH + _GAP))
        area = QRectF(self.rect()).adjusted(0, _TOP_MARGIN, 0, -_BOTTOM_MARGIN)
        self.drawing = NetworkPainter(
            self.network_summary,
            self.member_index,
            area,
            compute_label_widths(self.network_summary, min(_MIN_LABEL_WIDTH + extra_width / 2, 170)),
        )
        self._layout_controls([layer_layout.x for layer_layout in self.drawing.layers])
        self._invalidate_pixmap()

    def _layout_controls(self, x_positions: list[float]) -> None:
        hidden_layer_count, available_width = len(x_positions) - 2, x_positions[1] - x_positions[0] - _GAP
        self._move_widget(self._input_heading, x_positions[0] - 16, 0)
        self._move_widget(self.outputs.heading, x_positions[-1], 0)
        # The output combo box may be wider than `available_width`; it then extends to the right.
        x_offset = max(0, self.outputs.width() - available_width) / 2
        self._move_widget(
            self.outputs, x_positions[-1] + x_offset, self.height() - LEGEND_HEIGHT - self.outputs.height()
        )
        for layer_index, add_button in enumerate(self._add_buttons):
            add_button.setVisible(layer_index <= hidden_layer_count < MAX_HIDDEN_LAYERS)
            if layer_index <= hidden_layer_count:
                add_button.setFixedSize(22 if available_width < 120 else 28, self._input_heading.height())
                self._move_widget(
                    add_button, (x_positions[layer_index] + x_positions[layer_index + 1]) / 2, 0
                )
        for layer_index, controls in enumerate(self._controls):
            controls.fit_to_width(available_width)
            for widget, y in (
                (controls, self.height() - LEGEND_HEIGHT - controls.height()),
                (controls.heading, 0),
            ):
                if (
                    layer_index >= hidden_layer_count
                    and widget.isAncestorOf(self.focusWidget())
                    and widget.isVisible()
                ):
                    self._add_buttons[hidden_layer_count].setFocus(Qt.FocusReason.TabFocusReason)
                widget.setVisible(layer_index < hidden_layer_count)
                self._move_widget(widget, x_positions[min(layer_index + 1, hidden_layer_count)], y)

    def _move_widget(self, widget: QWidget, center_x: float, top: int) -> None:
        widget.move(round(center_x - widget.width() / 2), top)

    def _invalidate_pixmap(self) -> None:
        self._cached_pixmap = None
        self.update()
