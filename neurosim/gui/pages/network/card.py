"""The diagram inside a `Plot` card, which provides Copy, Export and the weight table."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea

from neurosim.gui.canvas.network import build_network_figure
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.pages.network.diagram import Diagram
from neurosim.gui.widgets.controls import set_accessible_text
from neurosim.presentation.network_summary import NetworkSummary


class DiagramCard(PlotCard):
    def __init__(self) -> None:
        self.diagram, self.scroll_area = Diagram(), QScrollArea()
        super().__init__("Network")
        self.scroll_area.setWidgetResizable(True)
        self.scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroll_area.setWidget(self.diagram)
        self._stack.addWidget(self.scroll_area)
        set_accessible_text(self.table_button, "Show the weights as a table", "Show the weights as a table")

    def show_network(self, network_summary: NetworkSummary, member_index: int, title: str) -> None:
        self.diagram.show_network(network_summary, member_index)
        self.figure = build_network_figure(network_summary, member_index)
        self.set_title(title)
        self._redraw_figure()

    def _redraw_figure(self) -> None:
        network_summary = self.diagram.network_summary
        if self.figure is None or network_summary is None:
            super()._redraw_figure()
            return
        for tool in self._tool_buttons:
            tool.setEnabled(tool is not self.table_button or network_summary.ensemble is not None)
        if network_summary.ensemble is None:
            self.table_button.setChecked(False)
        if self.table_button.isChecked():
            self.table_view.set_table(self.to_table(), "Weights")
        self._stack.setCurrentWidget(self.table_view if self.table_button.isChecked() else self.scroll_area)
