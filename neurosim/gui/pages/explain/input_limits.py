"""The form in which inputs are fixed or bounded for an optimization."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from neurosim.gui.widgets.controls import ComboBox, LineEdit, set_accessible_text
from neurosim.gui.widgets.layout import make_hbox
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.inspection.what_if import WhatIfAnalysis

_FIELD_WIDTH, _GAP = 74, 4


class InputLimits(QWidget):
    """One input's Fix check box, with either its fixed value or its bounds."""

    edited = Signal()

    def __init__(self, what_if: WhatIfAnalysis, index: int) -> None:
        super().__init__()
        self._what_if, self._index, self._domain = what_if, index, what_if.domains[index]
        name, is_labeled = what_if.column_names[index], self._domain.column.is_labeled
        self.fix_checkbox = QCheckBox("Fix")
        set_accessible_text(self.fix_checkbox, f"Fix {name}", "Keeps this input at one value.")
        self.fix_checkbox.toggled.connect(self._on_fix_toggled)
        self.value_field: ComboBox | LineEdit = ComboBox(name) if is_labeled else LineEdit()
        self.value_field.setAccessibleName(f"Fixed value of {name}")
        self.value_field.setFixedWidth(2 * _FIELD_WIDTH + _GAP)
        self._bound_fields = [] if is_labeled else [LineEdit(), LineEdit()]
        ends = (("Minimum", self._domain.low), ("Maximum", self._domain.high))
        for field, (title, value) in zip(self._bound_fields, ends, strict=False):
            field.setAccessibleName(f"{title} of {name}")
            field.setPlaceholderText(
                self._domain.format_value(value if abs(value) >= 1000 else float(f"{value:.4g}"))
            )
            field.setFixedWidth(_FIELD_WIDTH)
            field.textEdited.connect(self.edited)
        if isinstance(self.value_field, ComboBox):
            self.value_field.value_selected.connect(self.edited)
        else:
            self.value_field.setPlaceholderText("blank")
            self.value_field.textEdited.connect(self.edited)
        self.setLayout(
            make_hbox(
                (ElidedLabel(name), 1), self.fix_checkbox, *self._bound_fields, self.value_field, gap=_GAP
            )
        )
        self._on_fix_toggled(False)

    def get_fixed_value(self) -> str | None:
        if not self.fix_checkbox.isChecked():
            return None
        field = self.value_field
        return str(field.value) if isinstance(field, ComboBox) else field.text()

    def get_bounds(self) -> tuple[str | None, str | None] | None:
        texts = [field.text().strip() or None for field in self._bound_fields]
        return (texts[0], texts[1]) if any(texts) and not self.fix_checkbox.isChecked() else None

    def _on_fix_toggled(self, is_fixed: bool) -> None:
        """Show the fields that apply. A fixed input starts at its value in What if."""
        domain, field = self._domain, self.value_field
        text = domain.format_value(self._what_if.values[self._index])
        if isinstance(field, ComboBox):
            labels = sorted({*map(domain.format_value, domain.training_codes), text})
            field.set_choices({x: x or "(blank)" for x in labels} if is_fixed else {text: "Any category"})
            field.set_value(text)
            field.setEnabled(is_fixed)
        else:
            field.setText(text)
            field.setVisible(is_fixed)
        for bound_field in self._bound_fields:
            bound_field.setVisible(not is_fixed)
        self.edited.emit()
