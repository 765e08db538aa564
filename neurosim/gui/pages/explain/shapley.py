"""Shapley values of one row's prediction."""

import numpy as np

from neurosim.core.errors import UserError
from neurosim.data.table import Table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.view import ExplainView, populate_combo_box
from neurosim.gui.widgets.controls import ComboBox, SpinBox, make_button
from neurosim.inspection.output_scores import format_score_title, get_score_names
from neurosim.inspection.shapley import ShapleyValues, compute_shapley_values
from neurosim.plots.importance import build_shapley_figure
from neurosim.presentation.inspection import build_shapley_diagnostics
from neurosim.project.run import Run


class ShapleyView(ExplainView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.plot, self.row_number, self.output_selector = (
            PlotCard("Shapley values"),
            SpinBox("Row", 1, 1),
            ComboBox("Explain"),
        )
        self.body.addWidget(self.plot, 1)
        link = make_button("Show the row", self._show_row, "link")
        self.add_setting(
            "Row", self.row_number, link, help="To explain a row of your own, set it in What if."
        )
        self._output_field = self.add_setting("Explain", self.output_selector)
        self.shapley_values: ShapleyValues | None = None
        self._row_label = ""
        # (row, output index) from the what-if view, not yet submitted for computation.
        self._pending_request: tuple[Table, int] | None = None
        self.row_number.valueChanged.connect(self._explain_selected_row)
        self.output_selector.value_selected.connect(self._draw_plot)

    def reset_state(self) -> None:
        super().reset_state()
        self.row_number.setValue(1)

    def set_pending_row(self, row: Table, output_index: int) -> None:
        self._pending_request = row, output_index

    def on_model_changed(self, run: Run) -> None:
        populate_combo_box(self.output_selector, get_score_names(run.model))
        self._output_field.setVisible(self.output_selector.count() > 1)
        self.diagnostic_banner.set_diagnostic(None)
        self.plot.set_message("Sharing out the answer…")
        self.row_number.setRange(1, run.effective_experiment.dataset.table.row_count)
        if run.series is not None:
            self.row_number.setValue(int(run.split.row_indices[-1]) + 1)
        self._explain_selected_row()

    def refresh_view(self, run: Run) -> None:
        if self._pending_request is not None:
            (row, output_index), self._pending_request = self._pending_request, None
            self._request_shapley_values(row, "your row", output_index)
        self._draw_plot()

    def _explain_selected_row(self) -> None:
        if self.run is not None:
            row_number = self.row_number.value()
            output_index = (
                None
                if self.run.effective_experiment.is_classification
                else self.output_selector.currentIndex()
            )
            self._request_shapley_values(
                self.run.effective_experiment.dataset.table.take(slice(row_number - 1, row_number)),
                f"row {row_number:,}",
                output_index,
            )

    def _request_shapley_values(self, row: Table, row_label: str, output_index: int | None) -> None:
        """Start the computation for `row`. If `output_index` is None, select the predicted class."""

        def on_result(shapley_values: ShapleyValues) -> None:
            self.shapley_values, self._row_label = shapley_values, row_label
            self.output_selector.set_value(
                int(shapley_values.prediction.argmax()) if output_index is None else output_index
            )
            self._draw_plot()

        assert self.run is not None
        self.shapley_values = None
        self.context.jobs.start_silent_job(
            JobKind.SHAPLEY_VALUES, compute_shapley_values(self.run, row), on_result, on_error=self._on_error
        )

    def _on_error(self, error: Exception) -> None:
        self.diagnostic_banner.set_diagnostic(None)
        self.plot.set_message(
            str(error) if isinstance(error, UserError) else "This row could not be explained."
        )
        if not isinstance(error, UserError):
            self.context.messages.report_error(error)

    def _draw_plot(self) -> None:
        if self.shapley_values is not None and self.run is not None:
            model, output_index = self.run.model, self.output_selector.currentIndex()
            self.show_diagnostics(
                build_shapley_diagnostics(model, self.shapley_values, output_index, self._row_label)
            )
            self.plot.set_figure(
                build_shapley_figure(
                    self.shapley_values,
                    output_index,
                    format_score_title(model, output_index),
                    self.max_bar_count,
                )
            )

    def _show_row(self) -> None:
        assert self.run is not None
        row_number = self.row_number.value()
        self.context.navigation.show_rows(
            self.run.effective_experiment.dataset.table, np.array([row_number - 1]), f"Row {row_number:,}"
        )
