"""The editable cost matrix."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView

from neurosim.core.formatting import truncate_text
from neurosim.gui.theme import get_theme
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.table_model import Index
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.project.decision_rule import build_cost_matrix
from neurosim.settings.costs import Cost

_ROOT = QModelIndex()
_MAX_LABEL_LENGTH = 20
_MAX_STRETCHED_CLASS_COUNT = 3


class CostMatrixModel(QAbstractTableModel):
    # Arguments: actual label, predicted label, entered text.
    cost_entered = Signal(str, str, str)

    def __init__(self) -> None:
        super().__init__()
        self._labels: tuple[str, ...] = ()
        self._matrix = build_cost_matrix((), ())

    def show_costs(self, costs: tuple[Cost, ...], labels: tuple[str, ...]) -> None:
        if labels != self._labels:
            self.beginResetModel()
            self._labels, self._matrix = labels, build_cost_matrix(costs, labels)
            self.endResetModel()
        elif ((matrix := build_cost_matrix(costs, labels)) != self._matrix).any():
            self._matrix = matrix
            self.dataChanged.emit(self.index(0, 0), self.index(len(labels) - 1, len(labels) - 1))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self._labels)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self._labels)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return f"{self._matrix[index.row(), index.column()]:.15g}"
        if role == Qt.ItemDataRole.ForegroundRole:
            return QColor(get_theme().colors.accent)
        return Qt.AlignmentFlag.AlignCenter if role == Qt.ItemDataRole.TextAlignmentRole else None

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if value != self.data(index):
            self.cost_entered.emit(self._labels[index.row()], self._labels[index.column()], value)
        return True

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or section >= len(self._labels):
            return None
        label = truncate_text(self._labels[section], _MAX_LABEL_LENGTH)
        if orientation == Qt.Orientation.Vertical:
            return f"Actual {label}"
        # Narrower columns have no room for the prefix.
        return f"Predicted {label}" if len(self._labels) == 2 else label


class CostMatrixCard(Card):
    def __init__(self) -> None:
        self.model, self.view = CostMatrixModel(), QTableView()
        hint = ElidedLabel("Columns are predictions. Click and type; a gain is negative.", "caption")
        super().__init__("Cost of each outcome", (self.view, 1), hint)
        self.view.setModel(self.model)
        self.view.setAccessibleName("Cost of each outcome")
        self.view.setMinimumWidth(120)
        self.view.setTabKeyNavigation(False)
        self.view.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        self.view.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.view.clicked.connect(self.view.edit)

    def show_costs(self, costs: tuple[Cost, ...], labels: tuple[str, ...]) -> None:
        is_stretched = len(labels) <= _MAX_STRETCHED_CLASS_COUNT
        self.view.horizontalHeader().setSectionResizeMode(
            QHeaderView.ResizeMode.Stretch if is_stretched else QHeaderView.ResizeMode.Interactive
        )
        self.model.show_costs(costs, labels)
        rows_height = self.view.verticalHeader().defaultSectionSize() * min(
            len(labels), _MAX_STRETCHED_CLASS_COUNT
        )
        self.view.setMinimumHeight(self.view.horizontalHeader().sizeHint().height() + rows_height + 4)
