"""Form controls generated from `SettingSpec`s."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from neurosim.core.errors import UserError
from neurosim.gui.escaping import escape_mnemonics
from neurosim.gui.theme import set_style_property
from neurosim.gui.widgets.controls import (
    CollapsibleSection,
    ComboBox,
    LineEdit,
    make_button,
    set_accessible_text,
)
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.settings.spec import SettingSpec, get_setting_specs


class SettingField(QWidget):
    """Editor of one setting: label, `control` (check box, combo box or line edit) and help text."""

    edited = Signal(object)

    def __init__(self, spec: SettingSpec) -> None:
        super().__init__()
        self.spec = spec
        self.label = Label(spec.label)
        self.help_label, self.error_label = (
            Label(spec.help, "caption", wrap=True),
            Label(role="problem", wrap=True),
        )
        self.control = self._make_control()
        self._value: Any = None
        set_accessible_text(self.control, spec.label, spec.help)
        self.setLayout(make_vbox(self.label, self.control, self.error_label, self.help_label, gap=3))
        self.error_label.hide()
        if isinstance(self.control, QCheckBox):
            self.label.hide()

    def _make_control(self) -> QCheckBox | ComboBox | QLineEdit:
        spec = self.spec
        if spec.type is bool:
            check_box = QCheckBox(escape_mnemonics(spec.label))
            check_box.toggled.connect(self.edited.emit)
            return check_box
        if spec.choices is not None or spec.is_column_name:
            combo_box = ComboBox(spec.label)
            combo_box.value_selected.connect(self.edited)
            return combo_box
        line_edit = LineEdit()
        line_edit.editingFinished.connect(self._parse_text)
        return line_edit

    def show_value(
        self,
        value: Any,
        automatic: str = "",
        disabled: Mapping[str, str] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        spec, control = self.spec, self.control
        placeholder = f"{spec.none_label} ({automatic})" if automatic else spec.none_label
        is_new, self._value = value != self._value, value
        if isinstance(control, QCheckBox):
            with QSignalBlocker(control):
                control.setChecked(value)
        elif isinstance(control, ComboBox):
            choices: dict[object, str] = {None: placeholder} if spec.none_label else {}
            choices.update((spec.choices or {name: name for name in columns}).items())
            if automatic and value in choices and not spec.none_label:
                choices[value] += f" ({automatic})"
            control.set_choices(choices, disabled)
            control.set_value((value[0] if len(set(value)) == 1 else "") if spec.is_sequence else value)
        else:
            control.setPlaceholderText(placeholder)
            # A refresh must not overwrite text that the user is typing.
            if is_new or not (control.hasFocus() and control.isModified()):
                control.setText(_format_editable_text(spec, value))
                self._set_error_message("")

    def _parse_text(self) -> None:
        assert isinstance(self.control, QLineEdit)
        text = self.control.text().strip()
        try:
            value = None if self.spec.none_label and not text else self.spec.parse_value(text)
        except UserError as error:
            self._set_error_message(str(error))
            return
        self._set_error_message("")
        self.control.setModified(False)
        if value != self._value:
            self.edited.emit(value)

    def _set_error_message(self, error_message: str) -> None:
        self.error_label.set_message(error_message)
        set_style_property(self.control, "invalid", bool(error_message))


def _format_editable_text(spec: SettingSpec, value: Any) -> str:
    if isinstance(value, tuple) and value:
        return ", ".join(_format_editable_text(spec, element) for element in value)
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else spec.format_value(value)


class SettingsForm(QWidget):
    """Form for `names` of a `ValidatedSettings` dataclass, with advanced settings collapsed."""

    # Emits {setting name: new value}.
    edited = Signal(object)

    def __init__(self, settings_class: type, names: Iterable[str]) -> None:
        super().__init__()
        specs = get_setting_specs(settings_class)
        self.fields = {name: SettingField(specs[name]) for name in names}
        self.basic_layout, self.advanced_section = make_vbox(gap=14), CollapsibleSection("Advanced")
        self._changed_names: list[str] = []
        self._reset_button = make_button(
            "Reset", self._reset_advanced, "link", help="Puts the advanced settings back."
        )
        self.advanced_section.header.addWidget(self._reset_button)
        self.advanced_section.body.setSpacing(14)
        for name, field in self.fields.items():
            (self.advanced_section.body if field.spec.is_advanced else self.basic_layout).addWidget(field)
            field.edited.connect(lambda value, name=name: self.edited.emit({name: value}))
        self.setLayout(make_vbox(self.basic_layout, self.advanced_section, gap=10))
        self.advanced_section.setVisible(any(field.spec.is_advanced for field in self.fields.values()))
        self._reset_button.hide()

    def show_values(self, values: object) -> None:
        for name, field in self.fields.items():
            field.show_value(getattr(values, name), **self._get_field_context(name))
        advanced_names = [name for name, field in self.fields.items() if field.spec.is_advanced]
        self._changed_names = [
            name for name in advanced_names if getattr(values, name) != self.fields[name].spec.default
        ]
        self.advanced_section.set_title(
            f"Advanced ({len(self._changed_names)} changed)" if self._changed_names else "Advanced"
        )
        self._reset_button.setVisible(bool(self._changed_names))

    def _get_field_context(self, name: str) -> dict[str, Any]:
        return {}

    def _reset_advanced(self) -> None:
        self.edited.emit({name: self.fields[name].spec.default for name in self._changed_names})
