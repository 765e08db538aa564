"""The accumulated local effect of each input, as a curve and a sentence."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QListWidget

from neurosim.core.errors import UserError
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.explain.view import ExplainView, populate_combo_box
from neurosim.gui.widgets.controls import ComboBox
from neurosim.inspection.effects import Effects, InputEffect, compute_effects
from neurosim.inspection.output_scores import get_score_names
from neurosim.plots.effects import build_effect_figure
from neurosim.presentation.effects import EffectScale, build_effect_diagnostics
from neurosim.project.run import Run

_MAX_VISIBLE_ROW_COUNT = 14


class EffectsView(ExplainView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.plot, self.output_selector = PlotCard("Effect"), ComboBox("Effect on")
        self.inputs = QListWidget()
        self.inputs.setAccessibleName("Input")
        self.inputs.setUniformItemSizes(True)
        self.inputs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.body.addWidget(self.plot, 1)
        self._output_field = self.add_setting("Effect on", self.output_selector)
        self.add_setting("Input", self.inputs, help="The largest effect is first. All plots share one scale.")
        self._effects: Effects | None = None
        self._ranked_inputs: list[InputEffect] = []
        self.output_selector.value_selected.connect(self._populate_input_list)
        self.inputs.currentRowChanged.connect(self._draw_plot)

    def on_model_changed(self, run: Run) -> None:
        self._effects, self._ranked_inputs = None, []
        self.inputs.clear()
        populate_combo_box(self.output_selector, get_score_names(run.model))
        self._output_field.setVisible(self.output_selector.count() > 1)
        self.diagnostic_banner.set_diagnostic(None)
        self.plot.set_message("Measuring effects…")
        self.context.jobs.start_silent_job(
            JobKind.EFFECTS, compute_effects(run), self._on_result, on_error=self._on_error
        )

    def refresh_view(self, run: Run) -> None:
        self._draw_plot()

    def _on_result(self, effects: Effects) -> None:
        self._effects = effects
        self.output_selector.set_value(effects.main_outputs[0])
        self._populate_input_list()

    def _on_error(self, error: Exception) -> None:
        self.plot.set_message(str(error) if isinstance(error, UserError) else "Measuring failed.")
        if not isinstance(error, UserError):
            self.context.messages.report_error(error)

    def _populate_input_list(self) -> None:
        if self._effects is None:
            return
        if not self._effects.inputs:
            self.plot.set_message("This model has no inputs.")
            return
        selected = self._ranked_inputs[self.inputs.currentRow()] if self._ranked_inputs else None
        self._ranked_inputs = self._effects.rank_inputs([self.output_selector.currentIndex()])
        with QSignalBlocker(self.inputs):
            self.inputs.clear()
            self.inputs.addItems([effect.name for effect in self._ranked_inputs])
            self.inputs.setCurrentRow(self._ranked_inputs.index(selected) if selected else 0)
        visible_count = min(self.inputs.count(), _MAX_VISIBLE_ROW_COUNT)
        self.inputs.setFixedHeight(self.inputs.sizeHintForRow(0) * visible_count + 6)
        self._draw_plot()

    def _draw_plot(self) -> None:
        if self._effects is None or self.run is None or not self._ranked_inputs:
            return
        effect, output_index = (
            self._ranked_inputs[self.inputs.currentRow()],
            self.output_selector.currentIndex(),
        )
        self.show_diagnostics(
            build_effect_diagnostics(self._effects, effect, output_index, self.run.importance)
        )
        scale = EffectScale(self._effects.model, output_index)
        self.plot.set_figure(build_effect_figure(effect, scale, self._ranked_inputs, self.max_bar_count))
