"""The Decide page: costs, a probability threshold or a capacity, and their outcome on the test rows."""

from functools import partial
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QResizeEvent

from neurosim.core.progress import wrap_blocking_call
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.decide.cost_matrix import CostMatrixCard
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import ComboBox, SegmentedControl, Slider, make_button, set_accessible_text
from neurosim.gui.widgets.layout import MetricCard, make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.settings_form import SettingsForm
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import ElidedLabel, Label
from neurosim.model_selection.decisions import DecisionAnalysis, DecisionOutcome
from neurosim.plots.decision import build_cost_curve_figure, build_gains_figure
from neurosim.presentation import decision
from neurosim.project.decision_rule import DECISION_SETTINGS, format_threshold, parse_decision_settings
from neurosim.project.project import Project
from neurosim.settings.conditions import predicts_classes
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

_SPECS = get_setting_specs(Settings)
_METRIC_COUNT, _SLIDER_STEP_COUNT = 5, 1000
# A drag redraws at once, and edits the project after it has paused for this long.
_COMMIT_DELAY_MILLISECONDS = 250
_MIN_HEIGHT_FOR_BOTH_PANES = 580


class DecidePage(Page):
    key = PageKey.DECIDE
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.analysis: DecisionAnalysis | None = None
        self._loader = LatestResultLoader(context.jobs, JobKind.DECISION)
        self._commit_timer = QTimer(self, singleShot=True, interval=_COMMIT_DELAY_MILLISECONDS)
        self._commit_timer.timeout.connect(self._commit_threshold)
        self.banner, self.remark = Banner(role="lead"), ElidedLabel(role="body")
        self.banner.text_layout.addWidget(self.remark)
        self.metric_cards = [MetricCard() for _ in range(_METRIC_COUNT)]
        self.cost_matrix, self.confusion = CostMatrixCard(), TableCard("Confusion matrix")
        self.cost_plot, self.gains_plot = PlotCard("Cost by threshold"), PlotCard("Cumulative gains")
        self.cost_matrix.model.cost_entered.connect(self._set_cost)
        self.cost_plot.clicked.connect(self._on_plot_dragged)
        self.cost_plot.canvas.dragged.connect(self._on_plot_dragged)
        self.body.addWidget(self.banner)
        self.body.addLayout(make_hbox(*((card, 1) for card in self.metric_cards)))
        self._panes = {
            "tables": make_frame(make_hbox((self.cost_matrix, 1), (self.confusion, 1), gap=12)),
            "plots": make_frame(make_hbox((self.cost_plot, 1), (self.gains_plot, 1), gap=12)),
        }
        self.body.addWidget(self._panes["tables"], 2)
        self.body.addWidget(self._panes["plots"], 4)
        self.pane_selector = SegmentedControl("View", {"tables": "Costs", "plots": "Plots"})
        self.pane_selector.value_selected.connect(self._update_panes)
        self._tab_row = self.set_tabs(self.pane_selector)
        self._build_settings()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_panes()

    def _update_panes(self) -> None:
        """Show one pane at a time if the page is too low for both."""
        is_low = self.height() < _MIN_HEIGHT_FOR_BOTH_PANES
        self._tab_row.setVisible(is_low)
        for key, pane in self._panes.items():
            pane.setVisible(not is_low or key == self.pane_selector.value)

    def _build_settings(self) -> None:
        class_spec, threshold_spec = _SPECS["positive_class"], _SPECS["decision_threshold"]
        self.class_selector, self.threshold_label = ComboBox(class_spec.label), Label(threshold_spec.label)
        self.slider = Slider(threshold_spec.label, 0, 1, step_count=_SLIDER_STEP_COUNT)
        self.slider.setSingleStep(_SLIDER_STEP_COUNT // 100)
        self.slider.setPageStep(_SLIDER_STEP_COUNT // 10)
        self.capacity_form = SettingsForm(Settings, ["capacity", "capacity_batch_size"])
        self.least_cost_button = make_button(
            "Use least expected cost", partial(self._update_rule, decision_threshold=None, capacity=None)
        )
        self.reset_button = make_button(
            "Clear costs and threshold",
            partial(self._update_rule, **{name: _SPECS[name].default for name in DECISION_SETTINGS}),
            "link",
        )
        self.class_selector.value_selected.connect(lambda label: self._update_rule(positive_class=label))
        self.slider.number_changed.connect(self._preview_threshold)
        self.capacity_form.edited.connect(lambda changes: self._update_rule(**changes))
        for label, control, spec in (
            (Label(class_spec.label), self.class_selector, class_spec),
            (self.threshold_label, self.slider, threshold_spec),
        ):
            set_accessible_text(control, spec.label, spec.help)
            self.settings_layout.addLayout(
                make_vbox(label, control, Label(spec.help, "caption", wrap=True), gap=3)
            )
        for widget in (self.capacity_form, self.least_cost_button, self.reset_button):
            self.settings_layout.addWidget(widget)

    def reset_state(self) -> None:
        self.analysis = None
        self._commit_timer.stop()

    def refresh_content(self, project: Project) -> None:
        run = project.current_run
        is_applicable = predicts_classes(project.experiment) and (
            run is None or run.effective_experiment.is_classification
        )
        if not is_applicable:
            self.show_empty_state("Costs and thresholds apply to a network that predicts classes.")
        elif self.require_run("to turn its probabilities into decisions") and run and not run.out_of_fold:
            actions = {"Choose a test": partial(self.context.navigation.navigate_to, PageKey.TEST)}
            self.show_empty_state(
                "The cost of a decision is measured on test rows, and this run has none.", actions
            )
        if not (is_applicable and run and run.out_of_fold):
            self.settings_column.hide()
            return
        settings = run.effective_experiment.settings
        self.cost_matrix.show_costs(settings.costs, run.model.target.labels)
        self.capacity_form.show_values(settings)
        has_threshold = settings.decision_threshold is not None or settings.capacity is not None
        self.least_cost_button.setVisible(has_threshold and bool(settings.costs))
        self.reset_button.setVisible(has_threshold or bool(settings.costs))
        self._loader.request_result(
            (run.model, *(getattr(settings, name) for name in DECISION_SETTINGS)),
            partial(wrap_blocking_call, "Scoring", partial(DecisionAnalysis, run)),
            self._show_analysis,
        )

    def _show_analysis(self, analysis: DecisionAnalysis) -> None:
        self.analysis = analysis
        self.class_selector.set_choices({label: label for label in analysis.labels})
        self.class_selector.set_value(analysis.positive_label)
        if not self._commit_timer.isActive():
            threshold = analysis.rule.effective_threshold
            self.slider.set_number(0.5 if threshold is None else threshold)
            self._show_outcome(analysis, analysis.outcome)

    def _show_outcome(self, analysis: DecisionAnalysis, outcome: DecisionOutcome) -> None:
        threshold, title = outcome.rule.effective_threshold, _SPECS["decision_threshold"].label
        self.threshold_label.setText(
            title if threshold is None else f"{title}: {format_threshold(threshold)}"
        )
        self.banner.set_message(decision.describe_rule(analysis, outcome), "plain")
        self.remark.setText(
            decision.describe_threshold_choice(analysis, outcome)
            or (
                "Predict, What if and exported models follow this rule."
                if outcome.rule.is_active
                else "Enter what each error costs, drag the threshold, or say how many rows you can act on."
            )
        )
        for card, metric in zip(
            self.metric_cards, decision.list_decision_metrics(analysis, outcome), strict=True
        ):
            card.set_metric(*metric)
        self.confusion.set_title(decision.format_confusion_title(outcome))
        self.confusion.view.set_table(decision.build_confusion_table(analysis, outcome), digits=None)
        self.cost_plot.set_figure(build_cost_curve_figure(analysis, outcome))
        self.gains_plot.set_figure(build_gains_figure(analysis, outcome))

    def _on_plot_dragged(self, percent: float, _cost: float) -> None:
        self.slider.set_number(percent / 100)
        self._preview_threshold(self.slider.number)

    def _preview_threshold(self, threshold: float) -> None:
        if self.analysis is not None:
            self._commit_timer.start()
            self._show_outcome(self.analysis, self.analysis.apply_threshold(threshold))

    def _commit_threshold(self) -> None:
        if self.slider.isSliderDown():
            self._commit_timer.start()
        else:
            self._update_rule(decision_threshold=self.slider.number)

    def _set_cost(self, actual: str, predicted: str, text: str) -> None:
        """Set one entry of the cost matrix. Empty `text` restores its default. A capacity stays in force."""
        assert self.document.run is not None
        settings, labels = (
            self.document.run.effective_experiment.settings,
            self.document.run.model.target.labels,
        )
        kept = [
            x
            for x in settings.costs
            if x.actual in labels and x.predicted in labels and (x.actual, x.predicted) != (actual, predicted)
        ]
        self._update_rule(
            costs=[*kept, *[(actual, predicted, text)] * bool(text.strip())], capacity=settings.capacity
        )

    def _update_rule(self, **changes: Any) -> None:
        self._commit_timer.stop()

        def apply_changes(project: Project) -> Project:
            return project.with_settings(
                **parse_decision_settings(project.get_run().effective_experiment, changes)
            )

        self.document.edit_project("Change the decision rule", apply_changes)
