"""Form that maps each column required by the model to a column of the new rows."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from neurosim.data.table import Table
from neurosim.gui.widgets.controls import ComboBox
from neurosim.gui.widgets.layout import clear_layout, make_vbox
from neurosim.gui.widgets.text import ElidedLabel, Label

_MAX_FIELD_COUNT = 30


class ColumnMappingForm(QWidget):
    # Arguments: the required column's name, and the input column's name or None.
    mapped = Signal(str, object)

    def __init__(self) -> None:
        super().__init__()
        self._fields_layout = make_vbox(gap=4)
        self.setLayout(self._fields_layout)
        self._combo_boxes: dict[str, ComboBox] = {}
        self._render_key: object = None

    def show_columns(
        self, required_names: Sequence[str], input_table: Table, mapping: Mapping[str, str]
    ) -> None:
        if (required_names, input_table.names) != self._render_key:
            self._render_key, self._combo_boxes = (required_names, input_table.names), {}
            clear_layout(self._fields_layout)
            options: dict[object, str] = {
                None: "Choose a column",
                **{name: name for name in input_table.names},
            }
            for name in required_names[:_MAX_FIELD_COUNT]:
                self._combo_boxes[name] = ComboBox(f"Column for {name}", options)
                self._combo_boxes[name].value_selected.connect(partial(self.mapped.emit, name))
                self._fields_layout.addLayout(make_vbox(ElidedLabel(name), self._combo_boxes[name], gap=2))
            if remaining_names := required_names[_MAX_FIELD_COUNT:]:
                self._fields_layout.addWidget(Label(f"And {len(remaining_names):,} more.", "muted"))
        for name, combo_box in self._combo_boxes.items():
            matched_column = input_table.find_column(mapping.get(name, name))
            combo_box.set_value(matched_column.name if matched_column else None)
