"""The simulator's diagram with its axis and member selectors, and the editable weight table."""

from typing import Any

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QScrollArea

from neurosim.data.table import Table
from neurosim.gui.canvas.network import build_network_figure
from neurosim.gui.canvas.neuron_painter import NeuronPainter
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.pages.train.diagram import SimulatorDiagram
from neurosim.gui.pages.train.inspector import parse_weight
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.widgets.controls import ComboBox, SpinBox, set_accessible_text
from neurosim.gui.widgets.layout import make_frame, make_hbox
from neurosim.gui.widgets.table_model import Index, TableModel
from neurosim.gui.widgets.table_view import TableView
from neurosim.gui.widgets.text import Label
from neurosim.presentation.weight_table import (
    WEIGHT_COLUMN_INDEX,
    build_editable_weight_table,
    find_table_parameter,
)
from neurosim.simulator.editable_network import ParameterRef

_MIN_WIDTH_FOR_TITLE = 700


class _WeightTableModel(TableModel):
    def __init__(self, session: SimulatorSession) -> None:
        super().__init__()
        self._session = session

    def get_parameter(self, index: Index) -> ParameterRef:
        assert self._session.model is not None
        return find_table_parameter(
            self._session.model.ensemble, self._session.member_index, self.map_to_table_row(index.row())
        )

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == WEIGHT_COLUMN_INDEX else flags

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if value != self.data(index, int(Qt.ItemDataRole.EditRole)):
            parameter = self.get_parameter(index)
            self._session.apply_edit(
                "Change a weight", lambda network: network.with_value(parameter, parse_weight(value))
            )
        return True


class SimulatorDiagramCard(PlotCard):
    def __init__(self, session: SimulatorSession) -> None:
        self._session, self.diagram, self._scroll_area = session, SimulatorDiagram(session), QScrollArea()
        super().__init__("Network")
        self._scroll_area.setWidgetResizable(True)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll_area.setWidget(self.diagram)
        self._weight_model = _WeightTableModel(session)
        self.table_view = TableView("Weights", self._weight_model)
        self.table_view.selectionModel().currentChanged.connect(self._select_table_row)
        self._table_content: object = None
        for view in (self._scroll_area, self.table_view):
            self._stack.addWidget(view)
        self._stack.setMinimumHeight(170)
        set_accessible_text(
            self.table_button, "Weight table", "Shows the weights as a table that you can edit."
        )
        self.x_selector, self.y_selector = ComboBox("X axis"), ComboBox("Y axis")
        set_accessible_text(
            self.x_selector, "X axis", "The input along the bottom of the fit and of each neuron."
        )
        set_accessible_text(
            self.y_selector, "Y axis", "The input up the side, or the target for a curve over one input."
        )
        for selector in (self.x_selector, self.y_selector):
            selector.setMinimumWidth(50)
            selector.value_selected.connect(self._on_axis_selected)
        self._axis_bar = make_frame(
            make_hbox(
                Label("X axis", "muted"),
                (self.x_selector, 1),
                Label("Y axis", "muted"),
                (self.y_selector, 1),
                gap=5,
                margins=(0, 0, 5, 0),
            )
        )
        self._axis_bar.setMaximumWidth(480)
        self.member_spin_box = SpinBox("Member", 1, 1)
        set_accessible_text(
            self.member_spin_box,
            "Member",
            "The network of the ensemble that is drawn. The fit is the mean of all.",
        )
        self.member_spin_box.setPrefix("Member ")
        self.member_spin_box.valueChanged.connect(lambda number: session.select_member(number - 1))
        self.header.insertWidget(1, self._axis_bar, 3)
        self.header.insertWidget(2, self.member_spin_box)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_title_visibility()

    def _update_title_visibility(self) -> None:
        self.title.setVisible(
            self.width() >= _MIN_WIDTH_FOR_TITLE
            or self._axis_bar.isHidden()
            or self.member_spin_box.isHidden()
        )

    def refresh_view(self) -> None:
        session = self._session
        assert session.model is not None
        self.diagram.refresh_view()
        content, zoom_starts = self.diagram.content, self.diagram.zoom_starts
        assert content is not None
        self.figure = build_network_figure(
            content.summary, content.member_index, lambda area: NeuronPainter(content, area, zoom_starts)
        )
        inputs, targets = self._get_column_names()
        self.x_selector.set_choices({name: name for name in inputs})
        self.y_selector.set_choices(
            {name: f"{name} (target)" for name in targets} | {name: name for name in inputs}
        )
        for selector, name in zip((self.x_selector, self.y_selector), session.axis_names or (), strict=False):
            selector.set_value(name)
        self._axis_bar.setVisible(len(inputs) + len(targets) > 2)
        member_count = session.model.ensemble.member_count
        if (self.member_spin_box.maximum(), self.member_spin_box.value()) != (
            member_count,
            session.member_index + 1,
        ):
            with QSignalBlocker(self.member_spin_box):
                self.member_spin_box.setMaximum(member_count)
                self.member_spin_box.setValue(session.member_index + 1)
        self.member_spin_box.setVisible(member_count > 1)
        self._update_title_visibility()
        self._redraw_figure()

    def to_table(self) -> Table:
        content = self.diagram.content
        return (
            build_editable_weight_table(content.summary, content.network, content.member_index, content.trace)
            if content
            else Table(())
        )

    def _redraw_figure(self) -> None:
        if self.figure is None or (content := self.diagram.content) is None:
            super()._redraw_figure()
            return
        for tool in self._tool_buttons:
            tool.setEnabled(True)
        table_content = content.network, content.member_index, content.trace
        if self.table_button.isChecked() and table_content != self._table_content:
            self._table_content = table_content
            self.table_view.set_table(self.to_table(), "Weights")
        self._stack.setCurrentWidget(self.table_view if self.table_button.isChecked() else self._scroll_area)

    def _select_table_row(self, index: QModelIndex) -> None:
        if index.isValid():
            self._session.select_parameter(self._weight_model.get_parameter(index))

    def _get_column_names(self) -> tuple[list[str], tuple[str, ...]]:
        assert self._session.model is not None
        return [
            encoder.name for encoder in self._session.model.encoder.inputs
        ], self._session.model.target.names

    def _on_axis_selected(self) -> None:
        if (previous_names := self._session.axis_names) is None:
            return
        x_name, y_name = str(self.x_selector.value), str(self.y_selector.value)
        if x_name == y_name:
            # An input cannot be on both axes, so the other axis takes this axis's previous input.
            inputs, targets = self._get_column_names()
            other = next(
                (name for name in (*previous_names, *inputs) if name in inputs and name != y_name), None
            )
            if other is None:
                y_name = targets[0]
            elif x_name == previous_names[0]:
                x_name = other
            else:
                y_name = other
        self._session.select_axes(x_name, y_name)
