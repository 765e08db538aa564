"""Dialog for exporting the current run as a report or a stand-alone model."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QButtonGroup, QDialog, QLayout, QRadioButton, QWidget

from neurosim.exports.formats import EXPORT_FORMATS, ExportResult, export_run, get_unsupported_reason
from neurosim.gui import dialogs
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.report_options_card import ReportOptionsCard
from neurosim.gui.widgets.controls import make_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, Card, make_hbox, make_vbox
from neurosim.gui.widgets.text import ElidedLabel, Label
from neurosim.project.run import Run
from neurosim.settings.report import ReportOptions

_WIDTH = 900
_DESCRIPTION_MARGINS = (24, 0, 0, 2)


def open_export_dialog(context: WindowContext, parent: QWidget) -> None:
    if context.document.run is not None:
        ExportDialog(context, context.document.run, parent).open()


class ExportDialog(QDialog):
    def __init__(self, context: WindowContext, run: Run, parent: QWidget) -> None:
        super().__init__(parent)
        self._context, self._run = context, run
        self._format_buttons = QButtonGroup(self)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        project, subtitle = context.document.project, f"Trained on {run.requested_experiment.dataset.name}."
        if project is not None and project.list_changes():
            subtitle += " Changes made since then are not in it."
        self._scenarios = project.scenarios if project else ()
        self.report_options = ReportOptionsCard(
            run, project.report if project else ReportOptions(), bool(self._scenarios)
        )
        self._export_button = export_button = make_button("Export…", self._export_run, "primary")
        export_button.setDefault(True)
        layout = make_vbox(
            make_vbox(ElidedLabel(f"Export {run.name}", "title"), ElidedLabel(subtitle, "muted"), gap=2),
            make_hbox(
                make_vbox(
                    self._build_format_card("A report to read", is_report=True),
                    self._build_format_card("A model that works without neurosim", is_report=False),
                    gap=10,
                ),
                self.report_options,
                gap=10,
            ),
            make_hbox(STRETCH, make_button("Cancel", self.reject), export_button),
            gap=10,
            margins=16,
        )
        layout.addStrut(_WIDTH)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self._format_buttons.idToggled.connect(self._update_controls)
        self.report_options.changed.connect(self._update_controls)
        self._format_buttons.button(0).setChecked(True)
        self._format_buttons.button(0).setFocus()

    def _build_format_card(self, title: str, is_report: bool) -> Card:
        card = Card(title)
        card.body.setSpacing(1)
        formats_by_index = {
            index: export_format
            for index, export_format in enumerate(EXPORT_FORMATS.values())
            if export_format.is_report is is_report
        }
        reasons = {
            get_unsupported_reason(export_format, self._run) for export_format in formats_by_index.values()
        }
        if len(reasons) == 1 and all(reasons):
            card.body.addWidget(Label(reasons.pop(), "muted", wrap=True))
            return card
        for index, export_format in formats_by_index.items():
            radio_button, reason = (
                QRadioButton(export_format.label),
                get_unsupported_reason(export_format, self._run),
            )
            radio_button.setEnabled(not reason)
            set_accessible_text(radio_button, export_format.label, reason or export_format.description)
            self._format_buttons.addButton(radio_button, index)
            card.body.addWidget(radio_button)
            card.body.addLayout(
                make_hbox(
                    Label(reason or export_format.description, "muted", wrap=True),
                    margins=_DESCRIPTION_MARGINS,
                )
            )
        return card

    def _update_controls(self) -> None:
        is_report = list(EXPORT_FORMATS.values())[self._format_buttons.checkedId()].is_report
        self.report_options.setEnabled(is_report)
        self._export_button.setEnabled(not is_report or self.report_options.get_options() is not None)

    def done(self, result: int) -> None:
        # Also after Cancel, so that typed notes are not lost. Undo reverts the edit.
        document, options = self._context.document, self.report_options.get_options()
        if options is not None and document.project is not None and options != document.project.report:
            document.edit_project("Edit the report options", lambda project: replace(project, report=options))
        super().done(result)

    def _export_run(self) -> None:
        context, run = self._context, self._run
        suffix, export_format = list(EXPORT_FORMATS.items())[self._format_buttons.checkedId()]
        # Use underscores so that an exported Python file has an importable module name.
        stem = Path(run.requested_experiment.dataset.name).stem
        name = f"{stem}_run_{run.number}_{'report' if export_format.is_report else 'model'}"
        path = dialogs.ask_save_path(self, f"Export {run.name}", name, {suffix: export_format.label})
        if path is None:
            return

        def on_result(exported: ExportResult) -> None:
            if exported.analyses:
                context.document.attach_results(run, **exported.analyses)
            label, path_to_open = (
                ("Open", path) if export_format.is_safe_to_open else ("Show folder", path.parent)
            )
            actions = {label: lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path_to_open))}
            context.messages.show_message(
                " ".join(exported.notes), "warning" if exported.notes[1:] else "good", actions
            )

        context.jobs.start_job(
            f"Exporting {run.name}",
            export_run(run, path, self.report_options.get_options(), self._scenarios),
            on_result,
            JobKind.EXPORT,
            survives_project_change=True,
        )
        self.accept()
