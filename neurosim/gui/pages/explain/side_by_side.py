"""A card that shows a few predicted rows as columns, one of which is selected."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton, QTableView

from neurosim.data.table import Table
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import STRETCH, make_hbox
from neurosim.gui.widgets.table_view import TableCard

_MAX_COLUMN_WIDTH = 180


class SideBySideCard(TableCard):
    def __init__(self, title: str, actions: dict[str, Callable[[int], object]]) -> None:
        """Each of `actions` is a button, and receives the index of the selected predicted row."""
        super().__init__(title)
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectColumns)
        self.view.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.view.setSortingEnabled(False)
        self._buttons: list[QPushButton] = [
            make_button(text, partial(self._run_action, action)) for text, action in actions.items()
        ]
        self.body.addLayout(make_hbox(*self._buttons, STRETCH))
        self.view.selectionModel().selectionChanged.connect(self._update_buttons)
        self._update_buttons()

    def show_table(self, table: Table) -> None:
        """Show `table`, whose first column holds the row titles. An empty table clears the card."""
        self.view.set_table(table)
        for index in range(len(table.columns)):
            self.view.setColumnWidth(index, min(self.view.columnWidth(index), _MAX_COLUMN_WIDTH))
        if table.columns and self._get_selected_index() is None:
            self.view.selectColumn(1)
        self._update_buttons()

    def _get_selected_index(self) -> int | None:
        cells = self.view.selectionModel().selectedIndexes()
        return cells[0].column() - 1 if cells and cells[0].column() else None

    def _update_buttons(self, *_: object) -> None:
        for button in self._buttons:
            button.setEnabled(self._get_selected_index() is not None)

    def _run_action(self, action: Callable[[int], object]) -> None:
        if (index := self._get_selected_index()) is not None:
            action(index)
