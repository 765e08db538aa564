"""The dialogs that merge and order the categories of a column."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from neurosim.core.formatting import format_count, format_list, quote_text
from neurosim.data.dataset import Dataset
from neurosim.data.steps import MergeStep, OrderStep
from neurosim.data.table import ColumnType
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.column_panel import make_labeled_field
from neurosim.gui.pages.data.steps.dialog import StepDialog
from neurosim.gui.widgets.controls import ComboBox, make_button
from neurosim.gui.widgets.layout import STRETCH, make_hbox
from neurosim.gui.widgets.text import Label


class _CategoryDialog(StepDialog):
    def add_category_list(self, column_name: str, instruction: str) -> None:
        names = [column.name for column in self.schema.columns if column.column_type is ColumnType.CATEGORY]
        self.column_selector = ComboBox("Column", {name: name for name in names})
        self.column_selector.set_value(column_name or names[0])
        self.column_selector.value_selected.connect(lambda _: self.show_labels(()))
        self.label_list = QListWidget()
        self.label_list.setUniformItemSizes(True)
        self.label_list.setAccessibleName("Categories")
        self.body.addWidget(make_labeled_field(self.column_selector))
        self.body.addWidget(Label(instruction, "muted", wrap=True))
        self.body.addWidget(self.label_list, 1)
        self.resize(440, 520)

    @property
    def column_name(self) -> str:
        return str(self.column_selector.value)

    @property
    def items(self) -> list[QListWidgetItem]:
        return [self.label_list.item(row) for row in range(self.label_list.count())]

    def show_labels(self, step_labels: Iterable[str]) -> None:
        """List `step_labels`, then the other labels that the column has before this step."""
        # The schema does not know the labels of a formula column.
        labels = self.schema[self.column_name].labels or self.dataset.table[self.column_name].labels
        self.label_list.clear()
        self.label_list.addItems(list(dict.fromkeys((*step_labels, *labels))))
        self.schedule_preview()

    def show_preview(self, prepared: Dataset) -> str:
        labels = prepared.table[self.column_name].labels
        listing = format_list(list(map(quote_text, labels)), 6)
        return f"This gives {format_count(len(labels), 'category', 'categories')}: {listing}."


class MergeDialog(_CategoryDialog):
    def __init__(self, context: WindowContext, parent: QWidget, index: int, step: MergeStep) -> None:
        super().__init__(context, parent, "Merge categories", index)
        self.add_category_list(step.column, "Tick the categories that become one. Ticking one renames it.")
        self.name_edit = QLineEdit(step.merged_label)
        self.name_edit.setAccessibleName("Merged category")
        self.body.addWidget(make_labeled_field(self.name_edit))
        self.show_labels(step.labels)
        self.name_edit.textChanged.connect(self.schedule_preview)
        self.label_list.itemChanged.connect(self.schedule_preview)

    def show_labels(self, step_labels: Iterable[str]) -> None:
        super().show_labels(step_labels)
        checked_labels = set(step_labels)
        for item in self.items:
            item.setCheckState(
                Qt.CheckState.Checked if item.text() in checked_labels else Qt.CheckState.Unchecked
            )

    def build_step(self) -> MergeStep | None:
        labels = tuple(item.text() for item in self.items if item.checkState() is Qt.CheckState.Checked)
        self.name_edit.setPlaceholderText(labels[0] if labels else "")
        return (
            MergeStep(self.column_name, labels, self.name_edit.text().strip() or labels[0])
            if labels
            else None
        )


class OrderDialog(_CategoryDialog):
    def __init__(self, context: WindowContext, parent: QWidget, index: int, step: OrderStep) -> None:
        super().__init__(context, parent, "Order categories", index)
        self.add_category_list(step.column, "Drag the categories into order, the lowest first.")
        self.label_list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.label_list.model().rowsMoved.connect(self.schedule_preview)
        buttons = (
            make_button(text, partial(self._move_label, offset)) for text, offset in (("Up", -1), ("Down", 1))
        )
        self.body.addLayout(make_hbox(*buttons, STRETCH))
        self.show_labels(step.labels)
        self.label_list.setCurrentRow(0)

    def build_step(self) -> OrderStep | None:
        return OrderStep(self.column_name, tuple(item.text() for item in self.items)) if self.items else None

    def _move_label(self, offset: int) -> None:
        row = self.label_list.currentRow()
        if row >= 0 and 0 <= row + offset < self.label_list.count():
            self.label_list.insertItem(row + offset, self.label_list.takeItem(row))
            self.label_list.setCurrentRow(row + offset)
            self.schedule_preview()
