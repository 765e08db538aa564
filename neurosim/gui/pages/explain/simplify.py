"""Pruning view: prune the network, select a candidate, show its formula and add it as a run."""

from dataclasses import replace
from typing import Any

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QBoxLayout, QPlainTextEdit

from neurosim.core.formatting import format_count
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.view import ExplainView, populate_combo_box
from neurosim.gui.widgets.banner import EmptyState
from neurosim.gui.widgets.controls import ComboBox, Slider, make_button, make_tool_button
from neurosim.gui.widgets.layout import GAP, STRETCH, Card, make_hbox
from neurosim.gui.widgets.settings_form import SettingsForm
from neurosim.gui.widgets.text import Label
from neurosim.plots.inspection import build_pruning_figure
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode
from neurosim.presentation.inspection import (
    build_pruning_diagnostics,
    describe_tolerance,
    format_candidate_size,
)
from neurosim.presentation.run_diagnostics import build_verdict
from neurosim.project.model import Model
from neurosim.project.results.inspection import PruningResult
from neurosim.project.run import Run
from neurosim.pruning import workflow
from neurosim.pruning.formula import build_formula
from neurosim.settings.pruning import PruningConfig

_MAX_FORMULA_WEIGHT_COUNT = 1000
_MIN_HEIGHT_FOR_TWO_ROWS = 480


class SimplifyView(ExplainView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.plot, self.formula, self.empty_state = PlotCard(), QPlainTextEdit(), EmptyState("explain")
        self.formula.setReadOnly(True)
        self.formula.setTabChangesFocus(True)
        self.formula.setAccessibleName("Formula")
        self.formula.setMinimumHeight(50)
        self._formula_card = Card("Formula", (self.formula, 1))
        self.add_run_button = make_button("Keep as a new run", self._add_pruned_run)
        self._formula_card.body.addLayout(make_hbox(STRETCH, self.add_run_button))
        self._formula_card.header.addWidget(make_tool_button("copy", "Copy the formula", self._copy_formula))
        self._cards = make_hbox((self.empty_state, 1), (self.plot, 5), (self._formula_card, 4), gap=GAP)
        self.body.addLayout(self._cards, 1)
        self._add_settings()
        self.pruning_config = PruningConfig()
        # Index of the candidate that the user selected; None uses the one that the tolerance suggests.
        self._selected_index: int | None = None
        self._unsupported_reason: str | None = None
        self._job_model: Model | None = None
        self._render_key: object = None
        self.plot.point_picked.connect(self._select_candidate)

    def _add_settings(self) -> None:
        self.tolerance, self.tolerance_label = (
            Slider("Tolerance", 0, 0.2, step_count=40),
            Label(role="caption", wrap=True),
        )
        self.form, self.sizes = SettingsForm(PruningConfig, ["rounding"]), ComboBox("Size")
        self.rerun_button = make_button("Simplify again", self._start_pruning)
        self._tolerance_field = self.add_setting("Tolerance", self.tolerance, self.tolerance_label)
        self._size_field = self.add_setting("Size", self.sizes, help="Or click a point of the plot.")
        self.side.addWidget(self.form)
        self.side.addWidget(self.rerun_button)
        note = "This formula is the whole network. It gives the same answers as Predict and every export."
        self._note = Label(note, "muted", wrap=True)
        self.side.addWidget(self._note)
        self.tolerance.number_changed.connect(self._set_tolerance)
        self.form.edited.connect(self._update_config)
        self.sizes.value_selected.connect(self._select_candidate)

    def on_model_changed(self, run: Run) -> None:
        self._selected_index, self._unsupported_reason = None, workflow.get_unsupported_reason(run)
        self.pruning_config = run.pruning_result.config if run.pruning_result else self.pruning_config

    def refresh_view(self, run: Run) -> None:
        job = self.context.jobs.find_job(JobKind.PRUNE) if self._job_model is run.model else None
        partial_result = job.progress.partial if job and job.progress else None
        result = (
            (partial_result if isinstance(partial_result, PruningResult) else None)
            if job
            else run.pruning_result
        )
        has_candidates = result is not None and job is None
        self.form.show_values(self.pruning_config)
        self.tolerance.set_number(self.pruning_config.tolerance)
        self.tolerance_label.setText(
            describe_tolerance(run, self.pruning_config, result and self._with_current_tolerance(result))
        )
        for action_button in (self.rerun_button, self.add_run_button):
            action_button.setEnabled(
                not (
                    self.context.jobs.find_job(JobKind.PRUNE)
                    or self.context.jobs.find_job(JobKind.TEST_PRUNED_NETWORK)
                )
            )
        self.empty_state.setVisible(result is None and run.pruning_provenance is None)
        self.plot.setVisible(result is not None)
        self._formula_card.setVisible(result is not None or run.pruning_provenance is not None)
        self._note.setVisible(run.pruning_provenance is not None)
        for control in (self._tolerance_field, self.form):
            control.setVisible(self._unsupported_reason is None)
        for control in (self._size_field, self.rerun_button, self.add_run_button):
            control.setVisible(has_candidates)
        if run.pruning_provenance is not None:
            self._show_pruned_run(run, run.pruning_provenance.parent_run_number)
        elif result is None:
            self._show_empty_state(is_running=job is not None)
        elif has_candidates:
            self._show_candidates(run, result)
        else:
            self._render_key = None
            self.diagnostic_banner.set_diagnostic(
                Diagnostic(DiagnosticCode.PRUNING_IN_PROGRESS, "Pruning… Stop keeps the networks so far.", "")
            )
            self.plot.set_figure(build_pruning_figure(result, None))
            self.formula.clear()

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_short, directions = self.height() < _MIN_HEIGHT_FOR_TWO_ROWS, QBoxLayout.Direction
        self._cards.setDirection(directions.LeftToRight if is_short else directions.TopToBottom)

    def _with_current_tolerance(self, result: PruningResult) -> PruningResult:
        return replace(result, config=replace(result.config, tolerance=self.pruning_config.tolerance))

    def _show_empty_state(self, is_running: bool) -> None:
        self.diagnostic_banner.set_diagnostic(None)
        if self._unsupported_reason or is_running:
            self.empty_state.set_message(
                "Distilling…" if is_running else "This run cannot be simplified.",
                {},
                self._unsupported_reason or "",
            )
            return
        detail = "The inputs, neurons and weights that matter least are removed. This run stays as it is."
        self.empty_state.set_message(
            "Shrink the network to a formula that you can read.",
            {"Start simplifying": self._start_pruning},
            detail,
        )

    def _show_pruned_run(self, run: Run, parent_number: int) -> None:
        assert self.document.project is not None
        has_parent = any(other.number == parent_number for other in self.document.project.runs)
        actions = (
            {f"Back to Run {parent_number}": lambda: self.document.restore_run(parent_number)}
            if has_parent
            else {}
        )
        if self._render_key != (run.model, has_parent):
            self._render_key = (run.model, has_parent)
            conclusion, *findings = (
                replace(diagnostic, suggested_action=None) for diagnostic in build_verdict(run)
            )
            self.diagnostic_banner.set_diagnostic(conclusion, findings, actions)
            self._show_formula(run.model)

    def _show_candidates(self, run: Run, stored_result: PruningResult) -> None:
        result = self._with_current_tolerance(stored_result)
        suggested_index = result.suggested_index
        candidate_index = suggested_index if self._selected_index is None else self._selected_index
        if self._render_key == (render_key := (stored_result, result.config, candidate_index)):
            return
        self._render_key = render_key
        populate_combo_box(
            self.sizes,
            [
                format_candidate_size(candidate) + " (suggested)" * (index == suggested_index)
                for index, candidate in enumerate(result.candidates)
            ],
            candidate_index,
        )
        self.show_diagnostics(build_pruning_diagnostics(run, result, candidate_index))
        self.plot.set_figure(build_pruning_figure(result, candidate_index))
        self._show_formula(workflow.build_pruned_model(result, result.candidates[candidate_index]))

    def _show_formula(self, model: Model) -> None:
        weight_count = int((model.ensemble.flatten_parameters() != 0).sum())
        too_long_message = (
            f"With {format_count(weight_count, 'weight')} the formula is too long to read. "
            f"Choose a smaller size."
        )
        self.formula.setPlainText(
            build_formula(model).text if weight_count <= _MAX_FORMULA_WEIGHT_COUNT else too_long_message
        )

    def _set_tolerance(self, tolerance: float) -> None:
        self._selected_index = None
        self._update_config({"tolerance": tolerance})

    def _update_config(self, changes: dict[str, Any]) -> None:
        self.pruning_config = replace(self.pruning_config, **changes)
        self.emit_changed()

    def _select_candidate(self, candidate_index: int) -> None:
        if self.context.jobs.find_job(JobKind.PRUNE) is None:
            self._selected_index = candidate_index
            self.emit_changed()

    def _start_pruning(self) -> None:
        run = self.run
        assert run is not None

        def on_result(result: PruningResult) -> None:
            self._selected_index = None
            self.document.attach_results(run, pruning_result=result)

        self._job_model = run.model
        self.context.jobs.start_job(
            "Simplifying", workflow.prune_run(run, self.pruning_config), on_result, JobKind.PRUNE
        )

    def _add_pruned_run(self) -> None:
        run, candidate_index = self.run, self.sizes.currentIndex()
        assert run is not None and run.pruning_result is not None
        result = self._with_current_tolerance(run.pruning_result)
        self.context.jobs.start_job(
            "Testing the small network",
            workflow.build_pruned_run(run, result, candidate_index),
            self.document.add_run,
            JobKind.TEST_PRUNED_NETWORK,
        )

    def _copy_formula(self) -> None:
        QApplication.clipboard().setText(self.formula.toPlainText())
        self.context.messages.show_status("Copied the formula.")
