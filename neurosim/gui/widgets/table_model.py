"""Qt item model of a `Table`. Only visible cells are formatted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from neurosim.core.arrays import Indices
from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType, Table
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.theme import get_theme

Index = QModelIndex | QPersistentModelIndex
# Maps a table row and column to the `Colors` field of the cell's text.
CellColor = Callable[[int, int], str | None]

# Cached, because a Qt enum lookup costs more than formatting a cell.
_DISPLAY, _EDIT = int(Qt.ItemDataRole.DisplayRole), int(Qt.ItemDataRole.EditRole)
_ALIGNMENT, _TOOLTIP = int(Qt.ItemDataRole.TextAlignmentRole), int(Qt.ItemDataRole.ToolTipRole)
_COLOR, _HORIZONTAL = int(Qt.ItemDataRole.ForegroundRole), Qt.Orientation.Horizontal
_LEFT = int(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
_RIGHT = int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
_ROOT = QModelIndex()
_MAX_TEXT_LENGTH, _MAX_HEADER_LENGTH = 500, 32


class TableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table = Table(())
        # Indices of the displayed rows, in display order; None for all rows in table order.
        self.row_indices: Indices | None = None
        self.digits: int | None = None
        self.cell_color: CellColor | None = None

    def set_table(self, table: Table, row_indices: Indices | None) -> None:
        if (len(table.columns), table.row_count if row_indices is None else len(row_indices)) == (
            self.columnCount(),
            self.rowCount(),
        ):
            # Keeps the selection and the scroll position.
            self.layoutAboutToBeChanged.emit()
            self.table, self.row_indices = table, row_indices
            self.layoutChanged.emit()
        else:
            self.beginResetModel()
            self.table, self.row_indices = table, row_indices
            self.endResetModel()

    def map_to_table_row(self, view_row: int) -> int:
        return view_row if self.row_indices is None else int(self.row_indices[view_row])

    def format_cell(self, row: int, column: Column) -> str:
        if (
            self.digits
            and column.column_type is ColumnType.NUMBER
            and not column.number_format.is_time
            and not np.isnan(value := float(column.values[row]))
        ):
            return format_number(value, self.digits).replace(",", "")
        return column.format_cell(row)[:_MAX_TEXT_LENGTH]

    def rowCount(self, parent: Index = _ROOT) -> int:
        return self.table.row_count if self.row_indices is None else len(self.row_indices)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.table.columns)

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY:
            return self.format_cell(self.map_to_table_row(index.row()), self.table.columns[index.column()])
        if role == _ALIGNMENT:
            return _RIGHT if self.table.columns[index.column()].column_type is ColumnType.NUMBER else _LEFT
        if role == _COLOR and self.cell_color is not None:
            name = self.cell_color(self.map_to_table_row(index.row()), index.column())
            return QColor(getattr(get_theme().colors, name)) if name else None
        if role in (_EDIT, _TOOLTIP):
            text = self.table.columns[index.column()].format_cell(self.map_to_table_row(index.row()))
            return (
                text if role == _EDIT else escape_tooltip(text[:_MAX_TEXT_LENGTH]) if len(text) > 16 else None
            )
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if orientation != _HORIZONTAL:
            return (
                self.map_to_table_row(section) + 1 if role == _DISPLAY and section < self.rowCount() else None
            )
        if role not in (_DISPLAY, _ALIGNMENT, _TOOLTIP) or section >= len(self.table.columns):
            return None
        column = self.table.columns[section]
        if role == _ALIGNMENT:
            # A truncated right-aligned header would lose its beginning.
            return (
                _RIGHT
                if column.column_type is ColumnType.NUMBER and len(column.name) <= _MAX_HEADER_LENGTH
                else _LEFT
            )
        return column.name if role == _DISPLAY else escape_tooltip(column.name)
