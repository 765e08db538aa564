"""Editor of the selected columns' type, role and missing-value codes."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from neurosim.core.formatting import format_count, format_list
from neurosim.data.dataset import Dataset, Role
from neurosim.data.editing import with_missing_code
from neurosim.data.summaries import ColumnSummary
from neurosim.data.table import Column, ColumnType
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.column_list import COLUMN_TYPE_LABELS, ROLE_LABELS
from neurosim.gui.pages.data.edits import change_dataset, set_column_type, set_role
from neurosim.gui.widgets.controls import ComboBox, set_accessible_text
from neurosim.gui.widgets.layout import make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.text import ElidedLabel, Label


def make_labeled_field(control: QWidget) -> QWidget:
    """Return `control` below a label with its accessible name."""
    return make_frame(make_vbox(Label(control.accessibleName(), "muted"), control, gap=4))


class ColumnPanel(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self._names: Sequence[str] = ()
        self.title, self.description = ElidedLabel(role="heading"), Label(role="muted", wrap=True)
        self.role = ComboBox("Role", {role.value: label for role, label in ROLE_LABELS.items()})
        self.column_type = ComboBox(
            "Type", {column_type.value: label for column_type, label in COLUMN_TYPE_LABELS.items()}
        )
        set_accessible_text(
            self.role, "Role", "The network learns the target from the inputs. IDs only label rows."
        )
        set_accessible_text(
            self.column_type, "Type", "Cells that cannot be read as the new type become missing."
        )
        for combo_box in (self.role, self.column_type):
            combo_box.setMinimumContentsLength(3)
        self.missing_code_edit = QLineEdit(placeholderText="such as -999")
        set_accessible_text(
            self.missing_code_edit,
            "Treat this value as missing",
            "Applies to rows that you predict later, too.",
        )
        combo_box_layout = make_hbox(
            (make_labeled_field(self.column_type), 1), (make_labeled_field(self.role), 1)
        )
        self._controls = make_frame(
            make_vbox(combo_box_layout, make_labeled_field(self.missing_code_edit), gap=10)
        )
        self.setLayout(make_vbox(make_vbox(self.title, self.description, gap=4), self._controls, gap=10))
        self.role.value_selected.connect(lambda role: set_role(context, self._names, Role(role)))
        self.column_type.value_selected.connect(
            lambda column_type: set_column_type(context, self._names, ColumnType(column_type))
        )
        self.missing_code_edit.returnPressed.connect(self._add_missing_code)

    def show_columns(
        self,
        dataset: Dataset,
        names: Sequence[str],
        summaries: Mapping[Column, ColumnSummary],
        special_roles: Mapping[str, str],
    ) -> None:
        self._names, selected_names = names, set(names)
        selection = [
            pair
            for pair in zip(dataset.table.columns, dataset.roles, strict=True)
            if pair[0].name in selected_names
        ]
        column_types, roles = (
            {selected_column.column_type for selected_column, _ in selection},
            {role for _, role in selection},
        )
        for combo_box, distinct_values in ((self.column_type, column_types), (self.role, roles)):
            combo_box.setPlaceholderText("Mixed" if distinct_values else "")
            combo_box.set_value(distinct_values.pop().value if len(distinct_values) == 1 else None)
        if len(names) == 1 and names[0] in special_roles:
            self.role.setPlaceholderText(special_roles[names[0]])
            self.role.set_value(None)
        self._controls.setEnabled(bool(names))
        self.title.setText(
            names[0] if len(names) == 1 else format_count(len(names), "column") if names else "Columns"
        )
        text = "Select a column to change it. Hold Shift or Ctrl to select several."
        if len(selection) == 1 and (summary := summaries.get(selection[0][0])):
            text = summary.description[:1].upper() + summary.description[1:]
        elif names:
            text = format_list([name[:30] for name in names], 3)
        missing_codes = list(
            dict.fromkeys(code.text for code in dataset.missing_codes if code.column in selected_names)
        )
        self.description.setText(
            text + f"\nTreated as missing: {format_list(missing_codes)}" * bool(missing_codes)
        )

    def _add_missing_code(self) -> None:
        names, code = self._names, self.missing_code_edit.text().strip()
        if code:
            self.missing_code_edit.clear()
            change_dataset(
                self._context,
                f"Treat {code} as missing",
                lambda dataset: with_missing_code(dataset, names, code),
            )
