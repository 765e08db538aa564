"""The dialogs of formula columns and row filters."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from neurosim.core.arrays import Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.data.dataset import Dataset
from neurosim.data.filter_rules import build_rule_formula, get_rule_labels
from neurosim.data.formulas import FormulaError, compile_formula
from neurosim.data.formulas.syntax import find_column_names
from neurosim.data.preparation import describe_unused_formulas
from neurosim.data.steps import FilterStep, FormulaStep
from neurosim.data.table import Table
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.column_panel import make_labeled_field
from neurosim.gui.pages.data.steps.dialog import StepDialog
from neurosim.gui.pages.data.steps.formula_edit import FormulaEdit
from neurosim.gui.widgets.controls import ComboBox
from neurosim.gui.widgets.layout import make_hbox
from neurosim.gui.widgets.table_view import TableView
from neurosim.gui.widgets.text import Label

_MAX_PREVIEW_COLUMNS, _MAX_SUGGESTED_LABELS = 4, 200
_SYNTAX_HINT = "Write it as in a spreadsheet. Type [ for the columns, or a letter for the functions."


class _ExpressionDialog(StepDialog):
    def add_formula_editor(self, formula: str, placeholder: str) -> None:
        self.formula_edit = FormulaEdit(self.schema.names, placeholder)
        self.formula_edit.insertPlainText(formula)
        self.formula_edit.textChanged.connect(self._on_formula_changed)
        self.formula_edit.submitted.connect(self.submit_step)
        self.preview = TableView("Preview", has_row_numbers=True)
        self.body.addWidget(make_labeled_field(self.formula_edit))
        self.body.addWidget(Label(_SYNTAX_HINT, "caption", wrap=True))
        self.body.addWidget(self.preview, 1)
        self.resize(620, 520)
        self.schedule_preview()

    @property
    def formula(self) -> str:
        return self.formula_edit.toPlainText()

    def describe_error(self, error: UserError) -> str:
        if not isinstance(error, FormulaError):
            return str(error)
        self.formula_edit.mark_error((error.start, error.end))
        return error.reason

    def show_columns(self, prepared: Dataset, extra_names: tuple[str, ...], rows: Indices | None) -> None:
        """Preview `rows` of the columns that the formula reads, followed by `extra_names`."""
        names = find_column_names(compile_formula(self.formula, self.schema))[:_MAX_PREVIEW_COLUMNS]
        columns = tuple(prepared.table[name] for name in (*names, *extra_names))
        self.preview.set_table(Table(columns), row_indices=rows, digits=6)

    def _on_formula_changed(self) -> None:
        self.formula_edit.mark_error(None)
        self.preview.set_table(Table(()))
        self.schedule_preview()


class FormulaDialog(_ExpressionDialog):
    def __init__(self, context: WindowContext, parent: QWidget, index: int, step: FormulaStep) -> None:
        super().__init__(context, parent, "Formula column", index)
        self._step = step
        self.name_edit = QLineEdit(step.column or self.dataset.table.make_unique_name("new column"))
        self.name_edit.setAccessibleName("Column name")
        self.name_edit.selectAll()
        self.name_edit.textChanged.connect(self.schedule_preview)
        self.body.addWidget(make_labeled_field(self.name_edit))
        self.add_formula_editor(step.formula, "[debt] / [income]")
        (self.formula_edit if step.column else self.name_edit).setFocus()

    def build_step(self) -> FormulaStep | None:
        name = self.name_edit.text().strip()
        return replace(self._step, column=name, formula=self.formula) if self.formula.strip() else None

    def show_preview(self, prepared: Dataset) -> str:
        column = prepared.table[self.name_edit.text().strip()]
        self.show_columns(prepared, (column.name,), None)
        summary = f"Computed for {format_count(prepared.table.row_count, 'row')}"
        if missing_count := int(column.missing.sum()):
            summary += f"; blank in {missing_count:,}, where a cell is blank or the result is undefined"
        return " ".join([f"{summary}.", *describe_unused_formulas(prepared, [column.name])])


class FilterDialog(_ExpressionDialog):
    """A rule on one column writes the formula, which can then be edited freely."""

    def __init__(
        self, context: WindowContext, parent: QWidget, index: int, step: FilterStep, column_name: str = ""
    ) -> None:
        super().__init__(context, parent, "Row filter", index)
        self.column_selector = ComboBox("Keep rows where", {name: name for name in self.schema.names})
        self.rule_selector, self.value_edit = ComboBox("Rule"), QComboBox(editable=True)
        self.value_edit.setAccessibleName("Value")
        self.value_edit.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.value_edit.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        controls = (self.column_selector, self.rule_selector, self.value_edit)
        self.body.addLayout(make_hbox(*((make_labeled_field(control), 1) for control in controls)))
        self.add_formula_editor(step.formula, 'AND([branch] <> "test", [age] >= 18)')
        self.column_selector.set_value(column_name or self.schema.names[0])
        self._show_rules()
        self.column_selector.value_selected.connect(self._show_rules)
        self.rule_selector.value_selected.connect(self._write_rule)
        self.value_edit.editTextChanged.connect(self._write_rule)
        (self.formula_edit if step.formula else self.value_edit).setFocus()

    def build_step(self) -> FilterStep | None:
        return FilterStep(self.formula) if self.formula.strip() else None

    def show_preview(self, prepared: Dataset) -> str:
        row_count = prepared.table.row_count
        kept_rows = np.delete(np.arange(row_count), list(prepared.excluded_rows))
        self.show_columns(prepared, (), kept_rows)
        return f"{len(kept_rows):,} of {format_count(row_count, 'row')} remain."

    def _show_rules(self) -> None:
        column = self.schema[str(self.column_selector.value)]
        self.rule_selector.set_choices(get_rule_labels(column))
        self.rule_selector.set_value(next(iter(get_rule_labels(column))))
        self.value_edit.setEnabled(True)
        self.value_edit.clear()
        self.value_edit.addItems(self.dataset.table[column.name].labels[:_MAX_SUGGESTED_LABELS])
        self.value_edit.setCurrentIndex(-1)

    def _write_rule(self) -> None:
        column, rule = self.schema[str(self.column_selector.value)], str(self.rule_selector.value)
        self.value_edit.setEnabled("{value}" in rule)
        self.formula_edit.setPlainText(build_rule_formula(column, rule, self.value_edit.currentText()))
