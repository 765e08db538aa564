"""Card that shows a `Figure`, with a table view and Copy and Export buttons."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QStackedWidget

from neurosim.core.files import write_atomically
from neurosim.data.table import Table
from neurosim.gui.canvas.pyqtgraph_canvas import PyqtgraphCanvas
from neurosim.gui.canvas.rendering import DEFAULT_SIZE, render_image, render_png, render_svg
from neurosim.gui.context import find_context
from neurosim.gui.dialogs import ask_save_path
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.controls import make_tool_button
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.table_view import TableView
from neurosim.gui.widgets.text import Label
from neurosim.plots.figure import Figure

_FORMATS = {".png": "PNG picture", ".svg": "SVG drawing"}


class PlotCard(Card):
    point_picked = Signal(object)
    clicked = Signal(float, float)

    def __init__(self, title: str = "") -> None:
        super().__init__(title)
        self.figure: Figure | None = None
        self.canvas = PyqtgraphCanvas()
        self.canvas.point_picked.connect(self.point_picked)
        self.canvas.clicked.connect(self.clicked)
        self.message_label = Label(role="muted", wrap=True)
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.table_view = TableView("The plot as a table")
        self._stack = QStackedWidget()
        self._stack.setMinimumSize(160, 130)
        for view in (self.message_label, self.canvas, self.table_view):
            self._stack.addWidget(view)
        self.body.addWidget(self._stack, 1)
        self.table_button = make_tool_button("data", "Show as a table")
        self.table_button.setCheckable(True)
        self.table_button.toggled.connect(self._redraw_figure)
        self._tool_buttons = [
            self.table_button,
            make_tool_button("copy", "Copy", self.copy_plot),
            make_tool_button("export", "Export…", self.export_plot),
        ]
        for tool in self._tool_buttons:
            self.header.addWidget(tool)
        get_theme().changed.connect(self._redraw_figure)
        self._redraw_figure()

    def set_figure(self, figure: Figure) -> None:
        self.figure = figure
        self.set_title(figure.title)
        self.canvas.setAccessibleName(figure.title)
        self._redraw_figure()

    def set_message(self, text: str) -> None:
        """Replace the figure with `text`, which explains why there is nothing to plot."""
        self.figure = None
        self.message_label.setText(text)
        self._redraw_figure()

    def to_table(self) -> Table:
        if self.figure is None:
            return Table(())
        return self.figure.build_table() if self.figure.build_table else self.canvas.to_table()

    def copy_plot(self) -> None:
        if self.table_button.isChecked():
            self.table_view.copy_all()
        elif self.figure is not None:
            QApplication.clipboard().setImage(render_image(self.figure, self._get_export_size()))
            find_context(self).messages.show_status("Copied the plot.")

    def export_plot(self) -> None:
        figure = self.figure
        if self.table_button.isChecked():
            self.table_view.export_table()
        elif figure is not None and (path := ask_save_path(self, "Export the plot", figure.title, _FORMATS)):
            render = render_svg if path.suffix.lower() == ".svg" else render_png
            with find_context(self).messages.report_user_errors():
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(render(figure, self._get_export_size()))
                find_context(self).messages.show_status(f"Exported {path.name}.")

    def _get_export_size(self) -> tuple[int, int]:
        return max(self.canvas.width(), DEFAULT_SIZE[0]), max(self.canvas.height(), DEFAULT_SIZE[1])

    def _redraw_figure(self) -> None:
        for tool in self._tool_buttons:
            tool.setEnabled(self.figure is not None)
        if self.figure is None:
            self._stack.setCurrentWidget(self.message_label)
            return
        self.canvas.draw_figure(self.figure, get_theme().colors)
        if self.table_button.isChecked():
            self.table_view.set_table(self.to_table(), self.figure.title)
        self._stack.setCurrentWidget(self.table_view if self.table_button.isChecked() else self.canvas)
