"""The column list, with each column's type, role, missing count and histogram."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QMenu, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.summaries import ColumnSummary
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.gui.context import WindowContext
from neurosim.gui.escaping import escape_tooltip
from neurosim.gui.pages.data.edits import set_column_type, set_role
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.table_model import Index, TableModel
from neurosim.gui.widgets.table_view import TableCard

COLUMN_TYPE_LABELS = {
    ColumnType.NUMBER: "Number",
    ColumnType.CATEGORY: "Category",
    ColumnType.DATE: "Date",
    ColumnType.TEXT: "Text",
}
ROLE_LABELS = {Role.INPUT: "Input", Role.TARGET: "Target", Role.ID: "ID", Role.IGNORED: "Not used"}
_NAME_COLUMN, _TYPE_COLUMN, _ROLE_COLUMN, _MISSING_COLUMN, _VALUES_COLUMN = range(5)
ROLE_COLORS = {Role.TARGET: "accent", Role.ID: "muted", Role.IGNORED: "muted"}


class _ColumnListModel(TableModel):
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and index.column() in (_TYPE_COLUMN, _ROLE_COLUMN):
            return escape_tooltip("Click to change.")
        return super().data(index, role)


class _HistogramDelegate(QStyledItemDelegate):
    """Paints a histogram instead of the description, which tooltips, copies and screen readers use."""

    def __init__(self, column_list: ColumnList) -> None:
        super().__init__(column_list)
        self._column_list = column_list

    def displayText(self, value: object, locale: object) -> str:
        return ""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        bin_counts, is_used = self._column_list.get_histogram(index.row())
        area = QRectF(option.rect).adjusted(8, 5, -6, -4)
        colors = get_theme().colors
        width = min(area.width() / max(1, len(bin_counts)), 10)
        for bin_index in np.flatnonzero(bin_counts).tolist():
            height = max(1, area.height() * bin_counts[bin_index] / bin_counts.max())
            bar = QRectF(area.left() + bin_index * width, area.bottom() - height, max(1, width - 1), height)
            painter.fillRect(bar, QColor(colors.get_series_color(0) if is_used else colors.faint))


class ColumnList(TableCard):
    selection_changed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__("Columns", _ColumnListModel())
        self._context = context
        self._dataset: Dataset | None = None
        self._summaries: Mapping[Column, ColumnSummary] = {}
        self.menu = QMenu(self)
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.view.setItemDelegateForColumn(_VALUES_COLUMN, _HistogramDelegate(self))
        self.view.clicked.connect(self._show_edit_menu)
        self.view.selectionModel().selectionChanged.connect(self.selection_changed)

    @property
    def selected_names(self) -> list[str]:
        names = self._dataset.table.names if self._dataset else ()
        return [names[column_index] for column_index in self.view.get_selected_rows()]

    def get_histogram(self, view_row: int) -> tuple[np.ndarray, bool]:
        """Return the bin counts for `view_row`, and whether its column is an input or a target."""
        assert self._dataset is not None
        column_index = self.view.table_model.map_to_table_row(view_row)
        summary = self._summaries.get(self._dataset.table.columns[column_index])
        return summary.histogram if summary else np.zeros(0), self._dataset.roles[column_index] in (
            Role.INPUT,
            Role.TARGET,
        )

    def show_columns(
        self, dataset: Dataset, summaries: Mapping[Column, ColumnSummary], special_roles: Mapping[str, str]
    ) -> None:
        """List the columns. `special_roles` overrides role labels by column name."""
        self._dataset, self._summaries = dataset, summaries
        column_summaries = [summaries.get(column) for column in dataset.table.columns]
        numeric_class_columns = [
            c for c in dataset.targets if dataset.task is Task.CLASSIFICATION and not c.is_labeled
        ]
        overview_table: Table = make_table(
            {
                "Name": dataset.table.names,
                "Type": [
                    "Classes" if c in numeric_class_columns else COLUMN_TYPE_LABELS[c.column_type]
                    for c in dataset.table.columns
                ],
                "Role": [
                    special_roles.get(name) or ROLE_LABELS[role]
                    for name, role in zip(dataset.table.names, dataset.roles, strict=True)
                ],
                "Missing": [summary.missing_count if summary else np.nan for summary in column_summaries],
                "Values": [summary.description if summary else "" for summary in column_summaries],
            }
        )

        def get_cell_color(row: int, column_index: int) -> str | None:
            if column_index == _MISSING_COLUMN:
                return "warning" if overview_table.columns[_MISSING_COLUMN].values[row] > 0 else "muted"
            return ROLE_COLORS.get(dataset.roles[row])

        self.view.set_table(overview_table, digits=None, cell_color=get_cell_color)
        self.view.horizontalHeader().setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        measure_text_width = self.view.fontMetrics().horizontalAdvance
        for column_index, text in (
            (_TYPE_COLUMN, "Category"),
            (_ROLE_COLUMN, max(["Not used", *special_roles.values()], key=len)),
            (_MISSING_COLUMN, "Missing"),
            (_VALUES_COLUMN, "Category"),
        ):
            self.view.setColumnWidth(
                column_index, measure_text_width(text) + (28 if column_index == _MISSING_COLUMN else 22)
            )

    def _show_edit_menu(self, index: QModelIndex) -> None:
        names = self.selected_names
        if index.column() not in (_TYPE_COLUMN, _ROLE_COLUMN) or len(names) != 1:
            return
        choices: Mapping[Any, str] = COLUMN_TYPE_LABELS if index.column() == _TYPE_COLUMN else ROLE_LABELS
        apply_edit = set_column_type if index.column() == _TYPE_COLUMN else set_role
        self.menu.clear()
        for key, label in choices.items():
            action = self.menu.addAction(label, partial(apply_edit, self._context, names, key))
            action.setCheckable(True)
            action.setChecked(label == index.data())
        self.menu.popup(
            self.view.viewport().mapToGlobal(self.view.visualRect(index).bottomLeft() + QPoint(0, 1))
        )
