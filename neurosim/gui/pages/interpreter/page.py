"""The Interpreter page: decoding of outputs into classes, and the confidence threshold."""

from PySide6.QtWidgets import QStackedWidget

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_number
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.losses import LOSSES
from neurosim.gui.context import WindowContext
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.interpreter.comparison import InterpreterComparisonView
from neurosim.gui.pages.interpreter.confidence import ConfidenceView
from neurosim.gui.pages.interpreter.output_code import OutputCodeView
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import SegmentedControl
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.threshold_slider import ThresholdSlider
from neurosim.interpreters import Interpreter
from neurosim.project.project import Project
from neurosim.project.validation import validate_classes
from neurosim.settings.conditions import predicts_classes


class InterpreterPage(Page):
    key = PageKey.INTERPRETER
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.summary = Banner(role="lead")
        self.view_selector = SegmentedControl(
            "View", {"example": "How it reads", "doubt": "Not sure", "contest": "All interpreters"}
        )
        self.output_code_view, self.confidence_view, self.comparison_view = (
            OutputCodeView(),
            ConfidenceView(context),
            InterpreterComparisonView(context),
        )
        self._stack, self._selector_bar = QStackedWidget(), self.set_tabs(self.view_selector)
        for view in (self.output_code_view, self.confidence_view, self.comparison_view):
            self._stack.addWidget(view)
        self.body.addWidget(self.summary)
        self.body.addWidget(self._stack, 1)
        self.view_selector.value_selected.connect(self.update_page)
        self._build_settings()

    def _build_settings(self) -> None:
        self.settings = SettingsPanel(self.document, "interpreter", excluded_names=["threshold"])
        self.threshold = ThresholdSlider(self.document)
        self.threshold.slider.number_changed.connect(self._show_confidence_view)
        self.settings.basic_layout.addWidget(self.threshold)
        self.settings_layout.addWidget(self.settings)

    def refresh_content(self, project: Project) -> None:
        experiment, settings = project.experiment, project.settings
        is_classification = predicts_classes(experiment)
        for widget in (self.summary, self._selector_bar, self.threshold):
            widget.setVisible(is_classification)
        self.threshold.show_value(settings.threshold)
        if not is_classification:
            self._stack.setCurrentWidget(self.confidence_view)
            if run := self.require_run("to see how wide the ranges around its answers are"):
                self.confidence_view.show_run(run)
            return
        try:
            validate_classes(experiment)
            interpreter = experiment.build_interpreter()
        except UserError as error:
            self.show_empty_state(str(error))
            return
        self._show_summary(project, interpreter)
        view = {
            "example": self.output_code_view,
            "doubt": self.confidence_view,
            "contest": self.comparison_view,
        }[self.view_selector.value or "example"]
        self._stack.setCurrentWidget(view)
        if view is self.output_code_view:
            self.output_code_view.show_project(project, interpreter)
        elif view is self.comparison_view:
            self.comparison_view.show_project(project)
        else:
            self.confidence_view.show_run(project.current_run)

    def _show_summary(self, project: Project, interpreter: Interpreter) -> None:
        experiment, epsilon = project.experiment, project.experiment.resolve_epsilon(interpreter)
        detail = (
            f"{format_count(interpreter.class_count, 'class', 'classes')} need "
            f"{format_count(interpreter.output_count, 'output')} "
            f"({ACTIVATIONS[experiment.output_activation].label}), trained on "
            f"{LOSSES[experiment.measure].label}. "
            f"An answer with margin ε = {format_number(epsilon)} (at most "
            f"{format_number(interpreter.max_epsilon)}) "
            f"survives every output moving by less than "
            f"{format_number(epsilon * interpreter.stability_factor)}."
        )
        actions = {} if self.context.jobs.is_training else {"Compare all": self._compare_interpreters}
        self.summary.set_message(f"{interpreter.label}. {interpreter.description}", "plain", actions, detail)

    def _show_confidence_view(self) -> None:
        self.view_selector.set_value("doubt")
        self.update_page()

    def _compare_interpreters(self) -> None:
        self.view_selector.set_value("contest")
        self.comparison_view.start_comparison()
