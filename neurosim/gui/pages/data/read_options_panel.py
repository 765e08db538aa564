"""Editor of the dataset's `ReadOptions`. Any change reloads the file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox

from neurosim.data.dataset import Dataset
from neurosim.data.editing import reapply_edits
from neurosim.data.read_options import DECIMAL_MARKS, ENCODINGS, SEPARATORS, ReadOptions
from neurosim.data.summaries import describe_read_options
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.column_panel import make_labeled_field
from neurosim.gui.pages.data.edits import change_dataset
from neurosim.gui.widgets.controls import (
    CollapsibleSection,
    ComboBox,
    SpinBox,
    make_button,
    set_accessible_text,
)
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.text import Label

_MAX_HEADER_ROW = 2000
_COMBO_BOX_OPTIONS: dict[str, tuple[str, Mapping[Any, str]]] = {
    "sheet": ("Sheet", {}),
    "encoding": ("Encoding", {"utf-8": "Unicode (UTF-8)", "utf-16": "Unicode (UTF-16)"} | ENCODINGS),
    "separator": ("Separator", {mark: name.capitalize() for name, mark in SEPARATORS.items()}),
    "decimal": (
        "Decimal mark",
        {mark: f"{name.capitalize()}: 12{mark}5" for name, mark in DECIMAL_MARKS.items()},
    ),
    "day_first": ("Date order", {True: "Day first: 31/01", False: "Month first: 01/31"}),
    "uneven_rows": (
        "Rows of the wrong length",
        {None: "Ask", "skip": "Skip them", "pad": "Fill with blanks"},
    ),
}
_CHECKBOX_OPTIONS = {
    "merge_labels": ("Merge spellings", "Labels that differ only in case or spacing are one category."),
    "keep_codes": ("Keep codes as numbers", "Reads -999, postal codes and the like as ordinary numbers."),
    "keep_all_rows": ("Keep units and totals", "Reads what looks like units, totals or footnotes as data."),
    "unreadable_as_missing": ("Unreadable means missing", 'A cell such as "12 kg" among numbers is a blank.'),
    "convert_to_utc": ("Convert times to UTC", "Otherwise 09:00+02:00 keeps its clock time, 09:00."),
}


class ReadOptionsPanel(CollapsibleSection):
    def __init__(self, context: WindowContext) -> None:
        super().__init__("How the file was read")
        self._context = context
        self.summary = Label(role="caption", wrap=True)
        self._combo_boxes = {
            key: ComboBox(name, choices) for key, (name, choices) in _COMBO_BOX_OPTIONS.items()
        }
        self._fields = {key: make_labeled_field(combo_box) for key, combo_box in self._combo_boxes.items()}
        self._checkboxes = {key: QCheckBox(name) for key, (name, _) in _CHECKBOX_OPTIONS.items()}
        self._header_row = SpinBox("Row of column names", 0, _MAX_HEADER_ROW)
        self._header_row.setSpecialValueText("None")
        self._header_row.valueChanged.connect(partial(self._set_option, "header_row"))
        for key, combo_box in self._combo_boxes.items():
            combo_box.value_selected.connect(partial(self._set_option, key))
            self.body.addWidget(self._fields[key])
        self.body.addWidget(make_labeled_field(self._header_row))
        for key, checkbox in self._checkboxes.items():
            set_accessible_text(checkbox, *_CHECKBOX_OPTIONS[key])
            checkbox.toggled.connect(partial(self._set_option, key))
        self.body.addLayout(make_vbox(*self._checkboxes.values(), gap=6))
        help = "Reads the file as it is now, and works everything out anew."
        self.body.addWidget(
            make_button("Read again", partial(self._reload_table, None), icon="refresh", help=help)
        )
        self.body.addWidget(
            Label("Reading again replaces edited cells. Undo brings them back.", "caption", True)
        )
        self.layout().insertWidget(1, self.summary)  # type: ignore[union-attr]

    def show_options(self, dataset: Dataset) -> None:
        resolved_options = dataset.resolved_options
        self.setVisible(bool(dataset.source or dataset.pasted_text))
        self.summary.set_message(describe_read_options(dataset))
        self._combo_boxes["sheet"].set_choices({name: name for name in dataset.sheets})
        for key, combo_box in self._combo_boxes.items():
            value = getattr(resolved_options, key)
            combo_box.set_value(value.replace("mac-", "mac_") if key == "encoding" and value else value)
            self._fields[key].setVisible(value is not None)
        for key, checkbox in self._checkboxes.items():
            with QSignalBlocker(checkbox):
                checkbox.setChecked(getattr(resolved_options, key))
        with QSignalBlocker(self._header_row):
            self._header_row.setValue(resolved_options.header_row or 0)

    def _set_option(self, key: str, value: Any) -> None:
        assert self._context.document.project is not None
        # Options for one sheet do not apply to another, so a sheet change resets them.
        options = ReadOptions() if key == "sheet" else self._context.document.project.dataset.read_options
        self._reload_table(replace(options, **{key: value}))

    def _reload_table(self, options: ReadOptions | None) -> None:
        assert self._context.document.project is not None
        old_dataset = self._context.document.project.dataset
        options = options or ReadOptions(
            encoding=old_dataset.read_options.encoding, sheet=old_dataset.read_options.sheet
        )

        def on_result(new_dataset: Dataset) -> None:
            change_dataset(self._context, "Read the table again", partial(reapply_edits, new_dataset))

        self._context.files.read_dataset(
            Path(old_dataset.source) if old_dataset.source else old_dataset.pasted_text, on_result, options
        )
