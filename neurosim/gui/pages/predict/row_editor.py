"""Editable table for entering rows manually."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCompleter,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from neurosim.data.preparation import get_source_table
from neurosim.gui.widgets.controls import make_button, make_tool_button
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.table_model import Index
from neurosim.inference.manual_entry import build_default_cells
from neurosim.project.run import Run


class _CategoryCompleterDelegate(QStyledItemDelegate):
    """Autocompletes a categorical cell from the training labels."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.labels: list[tuple[str, ...]] = []

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        editor = QLineEdit(parent)
        editor.setFrame(False)
        if labels := self.labels[index.column()]:
            completer = QCompleter(list(labels), editor)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
            editor.setCompleter(completer)
        return editor


class RowEditor(Card):
    edited = Signal()

    def __init__(self) -> None:
        self.sheet = QTableWidget()
        super().__init__("Your rows", (self.sheet, 1))
        self._column_names: tuple[str, ...] = ()
        self._run: Run | None = None
        self._delegate = _CategoryCompleterDelegate(self.sheet)
        self.sheet.setItemDelegate(self._delegate)
        self.sheet.setAccessibleName("Your rows")
        self.sheet.setMinimumHeight(60)
        self.sheet.setTabKeyNavigation(False)
        self.sheet.setWordWrap(False)
        self.sheet.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        self.sheet.itemChanged.connect(self.edited)
        self.header.addWidget(make_button("Add a row", self.add_row, "quiet", "add"))
        self.header.addWidget(make_tool_button("delete", "Remove the row", self.remove_row))

    def reset_state(self) -> None:
        self._column_names, self._run = (), None
        self.sheet.setRowCount(0)

    def sync_columns(self, run: Run) -> None:
        """Use the columns of `run`, preserving entered values in the columns that remain."""
        if self._run is not None and self._run.model is run.model:
            return
        entered_cells, row_count, self._run = self.get_cells(), max(self.sheet.rowCount(), 1), run
        default_rows = [build_default_cells(run, row_index) for row_index in range(row_count)]
        self._column_names = tuple(default_rows[0])
        source_table = get_source_table(run.requested_experiment.dataset)
        self._delegate.labels = [source_table[name].labels for name in self._column_names]
        self.sheet.setRowCount(0)
        self.sheet.setColumnCount(len(self._column_names))
        self.sheet.setHorizontalHeaderLabels(self._column_names)
        for row_index, cells in enumerate(default_rows):
            self._append_row(cells | {name: texts[row_index] for name, texts in entered_cells.items()})
        self.sheet.resizeColumnsToContents()
        for column_index in range(len(self._column_names)):
            self.sheet.setColumnWidth(
                column_index, min(max(self.sheet.columnWidth(column_index) + 16, 72), 240)
            )

    def get_cells(self) -> dict[str, list[str]]:
        row_indices = range(self.sheet.rowCount())
        return {
            name: [
                item.text() if (item := self.sheet.item(row_index, column_index)) else ""
                for row_index in row_indices
            ]
            for column_index, name in enumerate(self._column_names)
        }

    def add_row(self) -> None:
        if self._run is not None:
            self._append_row(build_default_cells(self._run, self.sheet.rowCount()))
            self.sheet.setCurrentCell(self.sheet.rowCount() - 1, 0)
            self.sheet.setFocus()
            self.edited.emit()

    def remove_row(self) -> None:
        """Remove the current row, or the last if there is none. At least one row remains."""
        if (row_count := self.sheet.rowCount()) > 1:
            self.sheet.removeRow(self.sheet.currentRow() % row_count)
            self.edited.emit()

    def _append_row(self, cells: dict[str, str]) -> None:
        row_index = self.sheet.rowCount()
        self.sheet.insertRow(row_index)
        with QSignalBlocker(self.sheet):
            for column_index, name in enumerate(self._column_names):
                self.sheet.setItem(row_index, column_index, QTableWidgetItem(cells[name]))
