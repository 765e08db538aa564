"""Permutation importance of the inputs, and retraining without the unimportant ones."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QListWidget

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.data import editing
from neurosim.data.dataset import Role
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.view import ExplainView, populate_combo_box
from neurosim.gui.widgets.controls import ComboBox, make_button
from neurosim.gui.widgets.text import Label
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.plots.importance import build_importance_figure
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode
from neurosim.presentation.inspection import build_importance_diagnostics
from neurosim.project.project import Project
from neurosim.project.results.inspection import PermutationImportance
from neurosim.project.run import Run
from neurosim.settings.settings import Settings

_MAX_VISIBLE_ROW_COUNT, _ROW_HEIGHT = 15, 24


class ImportanceView(ExplainView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.plot, self.target, self.inputs = PlotCard("Importance"), ComboBox("Target"), QListWidget()
        self.retrain = make_button("Retrain without these", self._retrain_without_checked_inputs)
        self.inputs.setAccessibleName("Inputs to leave out")
        self.inputs.setUniformItemSizes(True)
        self.inputs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.body.addWidget(self.plot, 1)
        self._target_field = self.add_setting("Target", self.target)
        help = (
            "Inputs with no clear effect are ticked. To keep the new score fair, "
            "each test fold chooses again from its own training rows."
        )
        self._fixed_inputs_label = Label(
            "This run's inputs were chosen for it, so none can be left out here.", "muted", True
        )
        self.side.addWidget(self._fixed_inputs_label)
        self._exclusion_field = self.add_setting("Inputs to leave out", self.inputs, self.retrain, help=help)
        self.target.value_selected.connect(self.emit_changed)
        self.inputs.itemChanged.connect(self.emit_changed)
        self._needs_computation, self._error_message = False, ""
        self._listed_result: PermutationImportance | None = None
        self._render_key: object = None
        self._settings: Settings | None = None

    def on_model_changed(self, run: Run) -> None:
        self._needs_computation, self._error_message = True, ""
        populate_combo_box(self.target, run.model.target.names)
        self._target_field.setVisible(self.target.count() > 1)

    def refresh_view(self, run: Run) -> None:
        result, target_index = run.importance, self.target.currentIndex()
        # A live setting, such as the score, can discard the result.
        if (settings := run.effective_experiment.settings) != self._settings:
            self._settings, self._needs_computation = settings, True
        has_fixed_inputs = run.series is not None or run.pruning_provenance is not None
        self._fixed_inputs_label.setVisible(has_fixed_inputs)
        self._exclusion_field.setVisible(result is not None and not has_fixed_inputs)
        if result is None:
            self._ensure_job_started(run)
            return
        if result is not self._listed_result:
            self._populate_input_list(result)
        if self._render_key != (result, target_index, self.max_bar_count):
            self._render_key = (result, target_index, self.max_bar_count)
            self.show_diagnostics(build_importance_diagnostics(result, target_index))
            self.plot.set_figure(build_importance_figure(result, target_index, self.max_bar_count))
        assert self.document.project is not None
        can_train = 0 < len(self._get_checked_inputs()) < len(self.document.project.experiment.inputs)
        self.retrain.setEnabled(can_train and not self.context.jobs.is_training)

    def _ensure_job_started(self, run: Run) -> None:
        self._render_key = None
        if self._needs_computation:
            self._needs_computation = False
            generator = compute_permutation_importance(run)
            self.context.jobs.start_job(
                "Measuring importance",
                generator,
                lambda result: self.document.attach_results(run, importance=result),
                JobKind.IMPORTANCE,
                self._on_error,
            )
        is_running = self.context.jobs.find_job(JobKind.IMPORTANCE) is not None
        diagnostic = Diagnostic(
            DiagnosticCode.IMPORTANCE_UNMEASURED, self._error_message or "Measuring was stopped.", ""
        )
        self.diagnostic_banner.set_diagnostic(
            None if is_running else diagnostic, actions={"Measure again": self._retry_computation}
        )
        self.plot.set_message("Shuffling each input on test rows…" if is_running else "Not measured.")

    def _retry_computation(self) -> None:
        self._needs_computation, self._error_message = True, ""
        self.emit_changed()

    def _on_error(self, error: Exception) -> None:
        self._error_message = str(error) if isinstance(error, UserError) else "Measuring failed."
        if not isinstance(error, UserError):
            self.context.messages.report_error(error)

    def _populate_input_list(self, result: PermutationImportance) -> None:
        self._listed_result, unimportant_names = result, set(result.insignificant_columns)
        # If all inputs are unimportant, check none.
        checked_names = unimportant_names if len(unimportant_names) < len(result.columns) else set()
        with QSignalBlocker(self.inputs):
            self.inputs.clear()
            for name in result.columns:
                if name != result.offset_column:
                    self.inputs.addItem(name)
                    item = self.inputs.item(self.inputs.count() - 1)
                    item.setSizeHint(QSize(0, _ROW_HEIGHT))
                    item.setCheckState(
                        Qt.CheckState.Checked if name in checked_names else Qt.CheckState.Unchecked
                    )
        self.inputs.setFixedHeight(_ROW_HEIGHT * min(self.inputs.count(), _MAX_VISIBLE_ROW_COUNT) + 6)

    def _get_checked_inputs(self) -> list[str]:
        """Return the checked names that are still inputs of the project."""
        assert self.document.project is not None
        input_names = {column.name for column in self.document.project.experiment.inputs}
        items = map(self.inputs.item, range(self.inputs.count()))
        return [
            item.text()
            for item in items
            if item.checkState() is Qt.CheckState.Checked and item.text() in input_names
        ]

    def _retrain_without_checked_inputs(self) -> None:
        names = self._get_checked_inputs()
        undo_label = f"Leave out {format_count(len(names), 'input')}"
        assert self._listed_result is not None
        # An input with a clear effect is left out for a reason other than its score, so no fold may use it.
        deselected = [name for name in names if name in self._listed_result.insignificant_columns]
        rejected = [name for name in names if name not in deselected]

        def leave_out_inputs(project: Project) -> Project:
            dataset = editing.with_roles(project.dataset, rejected, Role.IGNORED)
            return project.with_dataset(dataset).with_deselected_inputs(deselected)

        if self.document.edit_project(undo_label, leave_out_inputs):
            self.context.training.start_training()
