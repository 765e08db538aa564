"""The title, notes and sections of a report, in the export dialog."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QPlainTextEdit

from neurosim.core.errors import UserError
from neurosim.exports.formats import get_default_title
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.text import Label
from neurosim.project.run import Run
from neurosim.settings.report import MAX_TITLE_LENGTH, REPORT_SECTIONS, ReportOptions

_WIDTH, _NOTES_HEIGHT, _COLUMN_COUNT = 390, 70, 2


class ReportOptionsCard(Card):
    changed = Signal()

    def __init__(self, run: Run, options: ReportOptions, has_scenarios: bool) -> None:
        super().__init__("In the report")
        self.title_edit, self.notes_edit = QLineEdit(options.title), QPlainTextEdit(options.notes)
        self.title_edit.setAccessibleName("Title")
        self.title_edit.setPlaceholderText(get_default_title(run))
        self.title_edit.setMaxLength(MAX_TITLE_LENGTH)
        self.notes_edit.setAccessibleName("Notes")
        self.notes_edit.setPlaceholderText("Printed below the title")
        self.notes_edit.setTabChangesFocus(True)
        self.notes_edit.setFixedHeight(_NOTES_HEIGHT)
        self.section_boxes = {key: QCheckBox(title) for key, title in REPORT_SECTIONS.items()}
        self._error_label, grid = Label(role="muted", wrap=True), QGridLayout()
        inapplicable_keys = _find_inapplicable_sections(run, has_scenarios)
        visible_boxes = [box for key, box in self.section_boxes.items() if key not in inapplicable_keys]
        for key, box in self.section_boxes.items():
            box.setChecked(key in options.sections)
            box.toggled.connect(self._on_edited)
        row_count = -(-len(visible_boxes) // _COLUMN_COUNT)
        for index, box in enumerate(visible_boxes):
            grid.addWidget(box, index % row_count, index // row_count)
        for widget in (Label("Title"), self.title_edit, Label("Notes"), self.notes_edit, Label("Sections")):
            self.body.addWidget(widget)
        self.body.addLayout(grid)
        self.body.addWidget(self._error_label)
        self.body.addStretch()
        self.setMinimumWidth(_WIDTH)
        self.notes_edit.textChanged.connect(self._on_edited)

    def get_options(self) -> ReportOptions | None:
        """Return the options, or None after showing why they are invalid."""
        omitted_keys = tuple(key for key, box in self.section_boxes.items() if not box.isChecked())
        try:
            options = ReportOptions(self.title_edit.text(), self.notes_edit.toPlainText(), omitted_keys)
        except UserError as error:
            self._error_label.setText(str(error))
            return None
        self._error_label.setText("")
        return options

    def _on_edited(self) -> None:
        self.changed.emit()


def _find_inapplicable_sections(run: Run, has_scenarios: bool) -> set[str]:
    is_applicable = {
        "forecast": run.series is not None,
        "scenarios": has_scenarios and run.series is None,
        "effects": run.series is None,
        "decision": run.effective_experiment.is_classification and run.out_of_fold is not None,
        "formula": run.pruning_provenance is not None,
        "search": run.search_result is not None,
    }
    return {key for key, applies in is_applicable.items() if not applies}
