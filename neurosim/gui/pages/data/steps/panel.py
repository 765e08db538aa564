"""The list of preparation steps, and the menus that add one."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QHeaderView, QMenu, QWidget

from neurosim.core.formatting import truncate_text
from neurosim.data.dataset import Dataset
from neurosim.data.formulas import quote_column
from neurosim.data.step_editing import with_replaced_step
from neurosim.data.step_plan import describe_step
from neurosim.data.steps import FilterStep, FormulaStep, MergeStep, OrderStep, Step
from neurosim.data.table import Column, ColumnType
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.edits import change_dataset
from neurosim.gui.pages.data.steps.category_dialogs import MergeDialog, OrderDialog
from neurosim.gui.pages.data.steps.dialog import StepDialog
from neurosim.gui.pages.data.steps.formula_dialogs import FilterDialog, FormulaDialog
from neurosim.gui.widgets.controls import make_button, make_tool_button
from neurosim.gui.widgets.layout import clear_layout, make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label

_MAX_DESCRIPTION_LENGTH = 70


class StepsPanel(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self._dataset: Dataset | None = None
        self._listed_steps: tuple[Step, ...] = ()
        self.menu, self._list_layout = QMenu(self), make_vbox(gap=4)
        self.add_button = make_button("Add", self._show_add_menu, "link", "add")
        self.add_button.setAccessibleName("Add a step")
        self._hint = Label("Formula columns, row filters, and merged or ordered categories.", "caption", True)
        header = make_hbox((Label("Preparation steps", "heading"), 1), self.add_button)
        self.setLayout(make_vbox(header, self._hint, self._list_layout, gap=2))

    def show_steps(self, dataset: Dataset) -> None:
        self._dataset = dataset
        if dataset.steps == self._listed_steps:
            return
        self._listed_steps = dataset.steps
        self._hint.setVisible(not dataset.steps)
        clear_layout(self._list_layout)
        for index, step in enumerate(dataset.steps):
            description = " ".join(describe_step(step).split())
            label = Label(f"{index + 1}. {truncate_text(description, _MAX_DESCRIPTION_LENGTH)}", wrap=True)
            buttons = (
                make_tool_button("edit", f"Edit step {index + 1}", partial(self.open_dialog, step, index)),
                make_tool_button("delete", f"Remove step {index + 1}", partial(self._remove_step, index)),
            )
            self._list_layout.addWidget(make_frame(make_hbox((label, 1), *buttons, gap=0)))

    def attach_header_menu(self, header: QHeaderView, first_section: int) -> None:
        """Offer the steps in the context menu of `header`, where the columns start at `first_section`."""

        def show_menu(position: QPoint) -> None:
            index = header.logicalIndexAt(position) - first_section
            column = self._dataset.table.columns[index] if self._dataset and index >= 0 else None
            self.show_menu(header.viewport().mapToGlobal(position), column)

        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(show_menu)

    def show_menu(self, position: QPoint, column: Column | None) -> None:
        """Offer a new step at the global `position`, for `column` unless it is None."""
        if self._dataset is None:
            return
        name, columns = (column.name, (column,)) if column else ("", self._dataset.table.columns)
        has_categories = any(candidate.column_type is ColumnType.CATEGORY for candidate in columns)
        steps: dict[str, Step] = {
            "Formula column…": FormulaStep("", quote_column(name) if name else ""),
            "Filter rows…": FilterStep(""),
            "Merge categories…": MergeStep(name, (), ""),
            "Order categories…": OrderStep(name, ()),
        }
        self.menu.clear()
        for text, step in steps.items():
            action = self.menu.addAction(
                text, partial(self.open_dialog, step, len(self._dataset.steps), name)
            )
            action.setEnabled(has_categories or isinstance(step, FormulaStep | FilterStep))
        self.menu.popup(position)

    def open_dialog(self, step: Step, index: int, column_name: str = "") -> None:
        context, parent = self._context, self.window()
        dialog: StepDialog
        match step:
            case FormulaStep():
                dialog = FormulaDialog(context, parent, index, step)
            case FilterStep():
                dialog = FilterDialog(context, parent, index, step, column_name)
            case MergeStep():
                dialog = MergeDialog(context, parent, index, step)
            case OrderStep():
                dialog = OrderDialog(context, parent, index, step)
        dialog.open()

    def _show_add_menu(self) -> None:
        self.show_menu(self.add_button.mapToGlobal(self.add_button.rect().bottomLeft()), None)

    def _remove_step(self, index: int) -> None:
        change_dataset(
            self._context, f"Remove step {index + 1}", partial(with_replaced_step, index=index, step=None)
        )
