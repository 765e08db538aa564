"""Panel of the training settings that apply to the current experiment."""

from typing import Any

from PySide6.QtWidgets import QBoxLayout

from neurosim.core.progress import wrap_blocking_call
from neurosim.engine.losses import LOSSES
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.widgets.controls import Slider, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.text import Label
from neurosim.presentation.automatic_schedule import REGULARIZATION_KEY, describe_automatic_schedule
from neurosim.project.experiment import Experiment
from neurosim.project.validation import get_unsupported_choice_reason

# The slider's minimum position means automatic weight decay.
_MIN_DECAY, _MAX_DECAY = 1e-6, 1.0


class TrainingSettingsPanel(SettingsPanel):
    def __init__(self, context: WindowContext) -> None:
        document = context.document
        super().__init__(document, "train")
        self._schedule_loader = LatestResultLoader(context.jobs, JobKind.AUTOMATIC_SCHEDULE)
        self._automatic_values: dict[str, str] = {}
        for index, name in enumerate(("optimizer", "learning_rate", "epochs")):
            self.basic_layout.removeWidget(self.fields[name])
            self.basic_layout.insertWidget(index, self.fields[name])
        self.decay_slider = Slider("Flexible or smooth", _MIN_DECAY, _MAX_DECAY, log=True, step_count=36)
        set_accessible_text(self.decay_slider, "Flexible or smooth", self.fields["weight_decay"].spec.help)
        self.decay_slider.number_changed.connect(self._set_decay)
        self.decay_slider.sliderReleased.connect(document.end_merge)
        end_labels = make_hbox(Label("Flexible", "caption"), STRETCH, Label("Smooth", "caption"))
        self._get_field_layout("weight_decay").insertLayout(
            1, make_vbox(self.decay_slider, end_labels, gap=0)
        )
        self.regularization_label = Label(role="caption", wrap=True)
        self._get_field_layout("weight_decay").addWidget(self.regularization_label)
        self.unsupported_reasons_label = Label(role="caption", wrap=True)
        self.advanced_section.body.insertWidget(0, self.unsupported_reasons_label)

    def show_experiment(self, experiment: Experiment) -> None:
        if (project := self._document.project) is not None:
            self._schedule_loader.request_result(
                (experiment,),
                lambda: wrap_blocking_call("", lambda: describe_automatic_schedule(project)),
                self._on_schedule_ready,
            )
        if not self.decay_slider.isSliderDown():
            self.decay_slider.set_number(experiment.resolve_setting("weight_decay"))
        self.unsupported_reasons_label.set_message(
            "\n".join(
                filter(None, (get_unsupported_choice_reason(experiment, "optimizer", k) for k in OPTIMIZERS))
            )
        )

    def _on_schedule_ready(self, automatic_values: dict[str, str]) -> None:
        self._automatic_values = automatic_values
        self.regularization_label.set_message(automatic_values.get(REGULARIZATION_KEY, ""))
        self._refresh_values()

    def _get_field_context(self, name: str) -> dict[str, Any]:
        field_context = super()._get_field_context(name)
        if name == "measure" and field_context["automatic"] and (project := self._document.project):
            field_context["automatic"] = LOSSES[project.experiment.measure].short_label
        return field_context | {"automatic": self._automatic_values.get(name, field_context["automatic"])}

    def _get_field_layout(self, name: str) -> QBoxLayout:
        layout = self.fields[name].layout()
        assert isinstance(layout, QBoxLayout)
        return layout

    def _set_decay(self, decay: float) -> None:
        assert self._document.project is not None
        # `weight_decay=None` (automatic) adds no L2 penalty, except for a linear model.
        no_decay = 0.0 if self._document.project.settings.hidden == () else None
        self._document.update_settings(
            merge_key=self.decay_slider, weight_decay=decay if self.decay_slider.value() else no_decay
        )
