"""The row table, with row usage, cell editing and row exclusion."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QKeySequence
from PySide6.QtWidgets import QLineEdit, QTableView

from neurosim.core.arrays import Indices
from neurosim.core.formatting import format_count
from neurosim.data.dataset import Dataset
from neurosim.data.editing import with_cell, with_excluded_rows
from neurosim.data.exploration import find_rows
from neurosim.data.reading.separator import split_rows
from neurosim.data.table import Column, ColumnType, Table
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.pages.data.column_list import ROLE_COLORS
from neurosim.gui.pages.data.edits import change_dataset
from neurosim.gui.widgets.controls import make_button, set_accessible_text
from neurosim.gui.widgets.table_model import Index, TableModel
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import Label
from neurosim.presentation.row_usage import RowUsage

_FONT_ROLE, _EDIT_ROLE = int(Qt.ItemDataRole.FontRole), int(Qt.ItemDataRole.EditRole)
_READ_ONLY_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_EDITABLE_FLAGS = _READ_ONLY_FLAGS | Qt.ItemFlag.ItemIsEditable
_MAX_PASTED_CELL_COUNT = 2000


def _with_cells(dataset: Dataset, cells: Sequence[tuple[int, str, str]]) -> Dataset:
    for row, name, text in cells:
        dataset = with_cell(dataset, row, name, text)
    return dataset


class _RowPreviewModel(TableModel):
    """Column 0 holds the row usage; the dataset's columns follow."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self.is_excluded = self.is_excluded_by_user = np.zeros(0, dtype=bool)
        self._strikeout_font = QFont()
        self._strikeout_font.setStrikeOut(True)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _EDITABLE_FLAGS if index.column() else _READ_ONLY_FLAGS

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == _FONT_ROLE:
            return (
                self._strikeout_font
                if index.column() and self.is_excluded[self.map_to_table_row(index.row())]
                else None
            )
        return super().data(index, role)

    def setData(self, index: Index, value: Any, role: int = _EDIT_ROLE) -> bool:
        row, column = self.map_to_table_row(index.row()), self.table.columns[index.column()]
        if value != column.format_cell(row):
            change = partial(with_cell, row_index=row, name=column.name, text=value)
            change_dataset(self._context, f"Edit row {row + 1:,}", change)
        return True


class RowPreview(TableCard):
    def __init__(self, context: WindowContext) -> None:
        self._model = _RowPreviewModel(context)
        super().__init__("Rows", self._model, has_row_numbers=True)
        self._context = context
        help = "Rows that are left out stay in the table but are neither trained nor tested on (Delete)."
        self.exclude_button = make_button(
            "Leave out", partial(self._set_rows_excluded, True), "link", help=help
        )
        self.include_button = make_button("Take back", partial(self._set_rows_excluded, False), "link")
        self.header.insertWidget(1, self.exclude_button)
        self.header.insertWidget(2, self.include_button)
        self._row_finder = LatestResultLoader(context.jobs, JobKind.FIND_ROWS)
        self._table: Table | None = None
        self._found_rows: Indices | None = None
        self.find_field = QLineEdit(placeholderText="Find", clearButtonEnabled=True)
        set_accessible_text(
            self.find_field, "Find", "Shows the rows with this text, number or date (Ctrl+F)."
        )
        self.find_field.setMaximumWidth(130)
        self.find_field.textChanged.connect(self._find_rows)
        self.header.insertWidget(1, self.find_field)
        self.fractions_label = Label(role="caption", wrap=True)
        self.body.addWidget(self.fractions_label)
        triggers = QTableView.EditTrigger
        self.view.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed | triggers.AnyKeyPressed)
        action = self.view.addAction("Leave out these rows", self.exclude_button.click)
        action.setShortcut(QKeySequence.StandardKey.Delete)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.view.addAction("Take back these rows", self.include_button.click)
        self.view.selectionModel().selectionChanged.connect(self._update_buttons)

    def reset_state(self) -> None:
        self._table = self._found_rows = None
        self.find_field.clear()
        self.set_title("Rows")

    def _find_rows(self) -> None:
        table, query = self._table, self.find_field.text().strip()
        if table is not None and query:
            self._row_finder.request_result(
                (table, query), lambda: find_rows(table, query), self._show_found_rows
            )
            return
        self._row_finder.reset_state()
        if self._found_rows is not None:
            self._show_found_rows(None)

    def _show_found_rows(self, row_indices: Indices | None) -> None:
        self._found_rows = row_indices
        self.set_title("Rows" if row_indices is None else f"{len(row_indices):,} found")
        self.view.clearSelection()
        self.view.set_table(self._model.table, "", row_indices, None, self._model.cell_color)

    def show_rows(self, dataset: Dataset, row_usage: RowUsage | None) -> None:
        """Show `dataset`. `row_usage` may belong to an earlier dataset while it is being recomputed."""
        table, name = dataset.table, dataset.table.make_unique_name("Used for")
        usage_column = Column(name, ColumnType.CATEGORY, np.broadcast_to(np.int32(-1), table.row_count))
        if row_usage is not None and len(row_usage.codes) == table.row_count:
            usage_column = Column(name, ColumnType.CATEGORY, row_usage.codes, row_usage.labels)
        self.fractions_label.set_message(row_usage.split_summary if row_usage else "")
        is_excluded = np.zeros(table.row_count, dtype=bool)
        is_excluded[list(dataset.excluded_rows)] = True
        self._model.is_excluded = is_excluded
        self._model.is_excluded_by_user = is_excluded.copy()
        self._model.is_excluded_by_user[list(dataset.filtered_rows)] = False
        colors = ["muted", *map(ROLE_COLORS.get, dataset.roles)]

        def get_cell_color(row: int, column_index: int) -> str | None:
            return "muted" if is_excluded[row] else colors[column_index]

        if self._table is not None and self._table.row_count != table.row_count:
            self.reset_state()
        self._table = table
        self.view.set_table(Table((usage_column, *table.columns)), "", self._found_rows, None, get_cell_color)
        self._find_rows()
        if len(dataset.usable_rows) < table.row_count:
            self.view.setColumnWidth(0, self.fontMetrics().horizontalAdvance("Left out: no target") + 24)
        self._update_buttons()

    def scroll_to_column(self, column_index: int) -> None:
        """Scroll horizontally to the dataset's column `column_index`."""
        self.view.scrollTo(self._model.index(max(0, self.view.rowAt(0)), column_index + 1))

    def paste_cells(self, text: str) -> bool:
        """Overwrite cells from the current one. Return False if the view lacks focus or `text` overflows."""
        start, model = self.view.currentIndex(), self._model
        if not self.view.hasFocus() or start.column() < 1 or text.count("\n") > _MAX_PASTED_CELL_COUNT:
            return False
        block = [row or [""] for row in split_rows(text, "\t")]
        column_count = max(map(len, block))
        is_in_bounds = (
            start.row() + len(block) <= model.rowCount()
            and start.column() + column_count <= model.columnCount()
        )
        if not is_in_bounds or len(block) * column_count > _MAX_PASTED_CELL_COUNT:
            return False
        cells = [
            (
                model.map_to_table_row(start.row() + row_offset),
                model.table.columns[start.column() + column_offset].name,
                cell,
            )
            for row_offset, row in enumerate(block)
            for column_offset, cell in enumerate(row)
        ]
        change_dataset(
            self._context, f"Paste {format_count(len(cells), 'cell')}", partial(_with_cells, cells=cells)
        )
        return True

    def _update_buttons(self) -> None:
        is_excluded = self._model.is_excluded_by_user[self.view.get_selected_rows()]
        self.exclude_button.setEnabled(not is_excluded.all())
        self.include_button.setEnabled(bool(is_excluded.any()))
        self.include_button.setVisible(bool(self._model.is_excluded_by_user.any()))

    def _set_rows_excluded(self, is_excluded: bool) -> None:
        row_indices = self.view.get_selected_rows()
        name = f"{'Leave out' if is_excluded else 'Take back'} {format_count(len(row_indices), 'row')}"
        change_dataset(
            self._context, name, partial(with_excluded_rows, rows=row_indices, exclude=is_excluded)
        )
