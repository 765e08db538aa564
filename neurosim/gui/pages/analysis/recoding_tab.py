"""Editor of each input's recoding, with the empirical Lipschitz constant before and after."""

from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from neurosim.data.recoding import FUNCTIONS, MAX_RECODED_FEATURES, METHODS, Recoding
from neurosim.data.table import Column, ColumnType, format_exact_number
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.analysis.loaders import AnalysisSnapshot
from neurosim.gui.pages.analysis.tab import AnalysisTab
from neurosim.gui.widgets.controls import ComboBox, SpinBox, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, Card, make_frame, make_hbox, make_scroll_area, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.plots.lipschitz import build_recoded_features_figure
from neurosim.presentation import lipschitz_text
from neurosim.project.project import Project
from neurosim.settings.spec import SettingSpec

_PERIODS_SPEC = SettingSpec(
    "Each period", "", float, "analysis", is_sequence=True, minimum=1e-12, maximum=1e12
)


class RecodingTab(AnalysisTab):
    title = "Recoding"
    uses_current_data = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self.input, self.method = ComboBox("Input"), ComboBox("Recoding", {"": "None", **METHODS})
        self.ranges, self.base = SpinBox("Ranges", 2, MAX_RECODED_FEATURES), SpinBox("Base", 2, 100)
        self.digits, self.periods = SpinBox("Digits", 1, 20), QLineEdit()
        self.functions = {key: QCheckBox(text) for key, (text, _) in FUNCTIONS.items()}
        set_accessible_text(
            self.periods, "Periods", "In the input's own units, separated by commas, such as 7, 30."
        )
        self._parameter_widgets = self._build_parameter_widgets()
        self.plot = PlotCard("Signals")
        form = make_vbox(
            _make_labeled_row(self.input),
            _make_labeled_row(self.method),
            *self._parameter_widgets.values(),
            STRETCH,
            gap=8,
        )
        self.cards_layout.addWidget(Card("", make_scroll_area(form)), 2)
        self.cards_layout.addWidget(self.plot, 3)
        self.input.value_selected.connect(self._show_selection)
        self.method.value_selected.connect(lambda method: self._edit_recoding(method=method))
        self.periods.editingFinished.connect(self._edit_periods)
        for name, spin_box in self._spin_boxes.items():
            spin_box.valueChanged.connect(lambda value, name=name: self._edit_recoding(**{name: value}))
        for checkbox in self.functions.values():
            checkbox.clicked.connect(self._edit_functions)

    @property
    def _spin_boxes(self) -> dict[str, SpinBox]:
        return {"ranges": self.ranges, "base": self.base, "digits": self.digits}

    def _build_parameter_widgets(self) -> dict[str, QWidget]:
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        for index, checkbox in enumerate(self.functions.values()):
            grid.addWidget(checkbox, *divmod(index, 3))
        return {
            "ranges": _make_labeled_row(self.ranges),
            "modular": _make_labeled_row(self.periods),
            "functional": make_frame(
                make_vbox(grid, Label("v is the input, scaled from −1 to 1.", "caption"), gap=4)
            ),
            "positional": make_frame(
                make_vbox(_make_labeled_row(self.base), _make_labeled_row(self.digits), gap=8)
            ),
        }

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return snapshot.analysis.sample, snapshot.analysis.before_recoding, self._context.document.project

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        project = self._context.document.project
        assert project is not None
        names = [
            input_column.name
            for input_column in project.experiment.inputs
            if input_column.column_type is ColumnType.NUMBER
        ]
        if project.settings.forecast or not names:
            self.show_placeholder("Only inputs that are number columns of the table can be recoded.")
            return
        self.summary_label.setText(lipschitz_text.describe_recoding_effect(snapshot.analysis))
        recoded_names = [
            recoding.column for recoding in project.settings.recodings if recoding.column in names
        ]
        selected_name = self.input.value
        self.input.set_choices({name: name + " (recoded)" * (name in recoded_names) for name in names})
        self.input.set_value(selected_name if selected_name in names else [*recoded_names, *names][0])
        self._show_selection()

    def _get_selection(self, project: Project) -> tuple[Column, Recoding | None]:
        input_column = project.dataset.table[str(self.input.value)]
        return input_column, next(
            (recoding for recoding in project.settings.recodings if recoding.column == input_column.name),
            None,
        )

    def _show_selection(self) -> None:
        assert self._context.document.project is not None
        input_column, recoding = self._get_selection(self._context.document.project)
        self.method.set_value(recoding.method if recoding else "")
        for method, widget in self._parameter_widgets.items():
            widget.setVisible(method == self.method.value)
        if recoding is None:
            self.plot.set_message(
                "A recoding replaces an input by several features that separate close rows."
            )
            return
        for name, spin_box in self._spin_boxes.items():
            with QSignalBlocker(spin_box):
                spin_box.setValue(getattr(recoding, name))
        for key, checkbox in self.functions.items():
            checkbox.setChecked(key in recoding.functions)
        if not (self.periods.hasFocus() and self.periods.isModified()):
            self.periods.setText(", ".join(map(format_exact_number, recoding.periods)))
        self.plot.set_figure(build_recoded_features_figure(recoding, *_compute_value_range(input_column)))

    def _edit_functions(self) -> None:
        self._edit_recoding(
            functions=tuple(key for key, checkbox in self.functions.items() if checkbox.isChecked())
        )

    def _edit_periods(self) -> None:
        if self.periods.isModified():
            self.periods.setModified(False)
            with self._context.messages.report_user_errors():
                self._edit_recoding(periods=_PERIODS_SPEC.parse_value(self.periods.text()))

    def _edit_recoding(self, **changes: Any) -> None:
        def apply_changes(project: Project) -> Project:
            input_column, old_recoding = self._get_selection(project)
            other_recodings = tuple(
                recoding for recoding in project.settings.recodings if recoding is not old_recoding
            )
            if changes.get("method") == "":
                return project.with_settings(recodings=other_recodings)
            new_recoding = replace(old_recoding or _make_default_recoding(input_column), **changes)
            return project.with_settings(
                recodings=tuple(
                    sorted((*other_recodings, new_recoding), key=lambda recoding: recoding.column)
                )
            )

        if not self._context.document.edit_project(f"Recode {self.input.value}", apply_changes):
            self._show_selection()


def _make_labeled_row(control: QWidget) -> QWidget:
    label = Label(control.accessibleName())
    label.setFixedWidth(72)
    control.setMinimumWidth(70)
    return make_frame(make_hbox(label, (control, 1)))


def _compute_value_range(input_column: Column) -> tuple[float, float]:
    values = input_column.values[~input_column.missing]
    return (float(np.min(values)), float(np.max(values))) if len(values) else (0, 0)


def _make_default_recoding(input_column: Column) -> Recoding:
    """Return a default recoding. One period exceeds the value range, so the encoding is injective."""
    low, high = _compute_value_range(input_column)
    periods = tuple(float(f"{fraction * (high - low or 1):.2g}") for fraction in (0.25, 1.1))
    return Recoding(input_column.name, "ranges", periods=periods)
