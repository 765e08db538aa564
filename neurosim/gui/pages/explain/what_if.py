"""What-if analysis: edit any input and show the prediction and its response to each input."""

import numpy as np
from PySide6.QtCore import Signal

from neurosim.core.formatting import format_count
from neurosim.data.table import Table, normalize_name
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.feature_controls import FeatureControl
from neurosim.gui.pages.explain.scenarios import ask_to_save_scenario
from neurosim.gui.pages.explain.view import ExplainView, populate_combo_box
from neurosim.gui.widgets.controls import ComboBox, LineEdit, SegmentedControl, SpinBox, make_button
from neurosim.gui.widgets.layout import STRETCH, Card, clear_layout, make_hbox, make_scroll_area, make_vbox
from neurosim.gui.widgets.text import ElidedLabel, Label
from neurosim.inspection.output_scores import format_score_title, get_score_names
from neurosim.inspection.what_if import WhatIfAnalysis, prepare_what_if
from neurosim.plots.inspection import build_response_figure, build_surface_figure
from neurosim.presentation.inspection import describe_prediction
from neurosim.project.run import Run

_MAX_LISTED_FEATURE_COUNT = 30


class WhatIfView(ExplainView):
    # Arguments: the edited row, the displayed output index.
    explanation_requested = Signal(object, int)

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.state: WhatIfAnalysis | None = None
        self.feature_controls: dict[int, FeatureControl] = {}
        self._feature_order: list[int] = []
        # Always one line high, so that a warning never shifts the slider being dragged.
        self.warning_label = ElidedLabel(role="body")
        self.diagnostic_banner.text_layout.addWidget(self.warning_label)
        self.search, self.overflow_label = LineEdit(), Label(role="caption", wrap=True)
        self.search.setAccessibleName("Find an input")
        self.search.setPlaceholderText("Find an input")
        self.search.textChanged.connect(self._rebuild_controls)
        self._list_layout, self.plot = make_vbox(gap=8), PlotCard("Response")
        inputs = make_scroll_area(
            make_vbox(self._list_layout, self.overflow_label, STRETCH, margins=(0, 8, 4, 0))
        )
        inputs.setMinimumSize(220, 60)
        self._card = Card("Inputs", self.search, (inputs, 1))
        self.body.addLayout(make_hbox((self._card, 4), (self.plot, 5), gap=12), 1)
        self._add_settings()
        self.plot.clicked.connect(self._on_plot_clicked)
        self.plot.canvas.dragged.connect(self._on_plot_clicked)

    def _add_settings(self) -> None:
        self.origin = SegmentedControl("Start from", {"typical": "Typical row", "row": "A row"})
        self.row_number, self.output_selector = SpinBox("Row to start from", 1, 1), ComboBox("Curves show")
        self.plot_type_selector = SegmentedControl("Plot", {"curve": "Curve", "surface": "Surface"})
        self.x_selector, self.y_selector = ComboBox("X axis"), ComboBox("Y axis")
        help = "The typical row has each column's median or commonest category. Click again to start over."
        self.add_setting("Start from", self.origin, self.row_number, help=help)
        self._output_field = self.add_setting("Curves show", self.output_selector)
        self._plot_type_field = self.add_setting("Plot", self.plot_type_selector)
        self.add_setting("X axis", self.x_selector)
        self._y_field = self.add_setting(
            "Y axis", self.y_selector, help="Click or drag on the surface to move both."
        )
        self.side.addWidget(make_button("Why this answer?", self._request_explanation))
        self._save_button = make_button("Save as scenario…", self._save_scenario)
        self.side.addWidget(self._save_button)
        self.origin.value_selected.connect(self._reset_values)
        self.row_number.valueChanged.connect(self._reset_values)
        for control in (self.output_selector, self.plot_type_selector, self.x_selector, self.y_selector):
            control.value_selected.connect(self._draw_response)

    def on_model_changed(self, run: Run) -> None:
        self._clear_controls()
        self._save_button.setVisible(run.series is None)
        self.diagnostic_banner.set_diagnostic(None)
        self.plot.set_message("Preparing…")
        self.context.jobs.start_silent_job(JobKind.WHAT_IF, prepare_what_if(run), self._on_state_ready)

    def refresh_view(self, run: Run) -> None:
        self._draw_response()

    def reset_state(self) -> None:
        super().reset_state()
        self._clear_controls()
        self.origin.set_value("typical")

    def show_row(self, row: Table) -> None:
        """Set the inputs to those of the one-row table `row`."""
        if self.state is not None:
            self.state.load_cells(row)
            self.origin.set_value(None)
            self.row_number.hide()
            self._show_values()

    def _save_scenario(self) -> None:
        if self.state is not None:
            ask_to_save_scenario(self, self.state.build_source_row())

    def _clear_controls(self) -> None:
        self.state, self.feature_controls = None, {}
        clear_layout(self._list_layout)

    def _on_state_ready(self, state: WhatIfAnalysis) -> None:
        assert self.run is not None
        run = self.run
        self._feature_order = state.rank_columns(
            run.importance.columns if run.importance else state.column_names
        )
        self.search.clear()
        self.search.setVisible(len(state.column_names) > _MAX_LISTED_FEATURE_COUNT)
        self.row_number.setMaximum(run.effective_experiment.dataset.table.row_count)
        output_names = get_score_names(state.model)
        # In binary classification, the second class (1, yes, true) is usually the positive one.
        default_class_index = 1 if len(output_names) == 2 else int(state.get_scores().argmax())
        populate_combo_box(
            self.output_selector,
            output_names,
            default_class_index if run.effective_experiment.is_classification else 0,
        )
        populate_combo_box(self.x_selector, state.column_names, self._feature_order[0])
        populate_combo_box(
            self.y_selector, state.column_names, self._feature_order[min(1, len(state.column_names) - 1)]
        )
        self._output_field.setVisible(len(output_names) > 1)
        self._plot_type_field.setVisible(len(state.column_names) > 1)
        self.state = state
        self.origin.set_value(self.origin.value or "typical")
        self._rebuild_controls()
        self._reset_values()
        self.emit_changed()

    def _rebuild_controls(self) -> None:
        if (state := self.state) is None or self.run is None:
            return
        query = normalize_name(self.search.text())
        matching_indices = [
            feature_index
            for feature_index in self._feature_order
            if query in normalize_name(state.column_names[feature_index])
        ]
        clear_layout(self._list_layout)
        self.feature_controls = {
            feature_index: FeatureControl(state, feature_index, self.run.effective_experiment.dataset)
            for feature_index in matching_indices[:_MAX_LISTED_FEATURE_COUNT]
        }
        for control in self.feature_controls.values():
            control.value_changed.connect(self._on_value_changed)
            control.value_rejected.connect(self.context.messages.report_error)
            control.sparkline.output_index = self.output_selector.currentIndex()
            self._list_layout.addWidget(control)
        overflow_text = (
            f"And "
            f"{format_count(len(matching_indices) - len(self.feature_controls), 'more input')}: find one "
            f"by its name."
        )
        self.overflow_label.set_message(
            overflow_text
            if len(matching_indices) > len(self.feature_controls)
            else ""
            if matching_indices
            else "No input has such a name."
        )

    def _reset_values(self) -> None:
        is_row = self.origin.value == "row"
        self.row_number.setVisible(is_row)
        if self.state is not None:
            self.state.load_row(self.row_number.value() - 1 if is_row else None)
            self._show_values()

    def _show_values(self) -> None:
        for control in self.feature_controls.values():
            control.show_value()
        self._draw_response()

    @property
    def _is_surface_shown(self) -> bool:
        return self.plot_type_selector.value == "surface" and self.x_selector.count() > 1

    def _set_value(self, feature_index: int, value: float) -> None:
        assert self.state is not None
        self.state.set_value(feature_index, value)
        if feature_index in self.feature_controls:
            self.feature_controls[feature_index].show_value()

    def _on_value_changed(self, feature_index: int, value: float) -> None:
        self._set_value(feature_index, value)
        if not self._is_surface_shown:
            if feature_index == self.y_selector.currentIndex():
                self.y_selector.set_value(self.x_selector.currentIndex())
            self.x_selector.set_value(feature_index)
        self._draw_response()

    def _on_plot_clicked(self, x: float, y: float) -> None:
        if (state := self.state) is None:
            return
        for combo_box, coordinate in list(zip((self.x_selector, self.y_selector), (x, y), strict=True))[
            : 1 + self._is_surface_shown
        ]:
            domain = state.domains[feature_index := combo_box.currentIndex()]
            tick_values = (
                domain.build_grid(state.values[feature_index], 0)
                if domain.column.is_labeled
                else domain.column.values
            )
            positions = np.arange(len(tick_values)) if domain.column.is_labeled else tick_values
            self._set_value(feature_index, tick_values[np.abs(positions - coordinate).argmin()])
        self._draw_response()

    def _draw_response(self) -> None:
        self._y_field.setVisible(self._is_surface_shown)
        if (state := self.state) is None or self.run is None:
            return
        output_index, x_index, y_index = (
            combo_box.currentIndex() for combo_box in (self.output_selector, self.x_selector, self.y_selector)
        )
        warnings = state.get_warnings()
        self.diagnostic_banner.set_message(
            describe_prediction(self.run, state.get_predictions(), state.build_row_table()),
            "warning" if warnings else "plain",
        )
        self.diagnostic_banner.explanation_button.hide()
        self.warning_label.setText(" ".join(warnings[:3]) or "The training data support this row.")
        self._card.set_title(format_score_title(state.model, output_index))
        for control in self.feature_controls.values():
            control.sparkline.output_index = output_index
            control.sparkline.update()
        if not self._is_surface_shown:
            self.plot.set_figure(build_response_figure(state, x_index, output_index))
        elif x_index == y_index:
            self.plot.set_message("Choose two different inputs, one across and one up.")
        else:
            self.plot.set_figure(build_surface_figure(state, x_index, y_index, output_index))

    def _request_explanation(self) -> None:
        if self.state is not None:
            self.explanation_requested.emit(self.state.build_row_table(), self.output_selector.currentIndex())
