"""Synchronizes the diagram with the project, and converts diagram edits into settings."""

from dataclasses import dataclass

from PySide6.QtCore import QSignalBlocker

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import wrap_blocking_call
from neurosim.engine.fit_request import EarlyStoppingMode
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.frame_throttle import FrameThrottle
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.analysis.architecture_bound import ArchitectureBoundLabel
from neurosim.gui.pages.network.card import DiagramCard
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import SegmentedControl, SpinBox, make_button, set_accessible_text
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.text import Label
from neurosim.model_selection.fitting import TrialResult
from neurosim.operations import build_effective_experiment
from neurosim.presentation.epochs import format_epoch
from neurosim.presentation.network_summary import (
    HiddenLayer,
    NetworkSummary,
    convert_layers_to_settings,
    create_hidden_layer,
    summarize_planned_network,
    summarize_trained_network,
)
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.project.validation import get_unsupported_choice_reason, validate_experiment
from neurosim.settings.settings import PRESETS, Settings
from neurosim.settings.spec import get_setting_specs


@dataclass(frozen=True, eq=False)
class _NetworkPreview:
    network_summary: NetworkSummary
    row_count: int
    # Why the network cannot be trained, and the reason for each unsupported output activation.
    error_message: str
    unsupported_activations: dict[str, str]


def _build_network_preview(requested_experiment: Experiment) -> _NetworkPreview:
    experiment, error_message = build_effective_experiment(requested_experiment), ""
    network_summary = summarize_planned_network(experiment)
    try:
        validate_experiment(experiment)
    except UserError as error:
        error_message = str(error)
    keys = get_setting_specs(Settings)["output_activation"].choices or ()
    unsupported_activations = {
        key: reason
        for key in keys
        if (reason := get_unsupported_choice_reason(experiment, "output_activation", key))
    }
    return _NetworkPreview(
        network_summary, len(experiment.dataset.usable_rows), error_message, unsupported_activations
    )


def _format_title(source: TrialResult | Run) -> str:
    if isinstance(source, TrialResult):
        return f"Training · epoch {format_epoch(source.history.epochs.max(initial=0))}"
    return source.name


class NetworkPage(Page):
    key = PageKey.NETWORK
    shows_run = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.summary, self.card = Banner(role="lead"), DiagramCard()
        self.diagram, self.architecture_bound_label = self.card.diagram, ArchitectureBoundLabel(context)
        self.summary.text_layout.addWidget(self.architecture_bound_label)
        self.body.addWidget(self.summary)
        self.body.addWidget(self.card, 1)
        self.simulator_button = make_button(
            "Look inside",
            lambda: context.navigation.navigate_to(PageKey.TRAIN),
            "link",
            help="Shows what each neuron computes, and lets you edit the weights.",
        )
        self.build_button = make_button(
            "Build by hand", self._build_by_hand, "link", help="Starts this network with every weight at 0."
        )
        for button in (self.simulator_button, self.build_button):
            self.card.header.insertWidget(1, button)
        self._add_settings()
        self._frame_throttle = FrameThrottle()
        self.reset_state()
        self.diagram.layer_edited.connect(self._edit_layer)
        self.diagram.layer_added.connect(self._add_layer)
        self.diagram.layer_removed.connect(self._remove_layer)
        self.diagram.outputs.activation.value_selected.connect(self._set_output_activation)

    def _add_settings(self) -> None:
        self.presets = SegmentedControl("Preset", {key: preset.label for key, preset in PRESETS.items()})
        for key, preset in PRESETS.items():
            set_accessible_text(self.presets.buttons[key], preset.label, preset.help)
        self.presets.value_selected.connect(self._apply_preset)
        self.preset_help = Label(role="caption", wrap=True)
        self.settings_layout.addLayout(make_vbox(Label("Preset"), self.presets, self.preset_help, gap=3))
        self.settings = SettingsPanel(self.document, "network")
        self.settings_layout.addWidget(self.settings)
        self.member_spin_box = SpinBox("Member drawn", 1, 1)
        self.member_spin_box.valueChanged.connect(self._draw_diagram)
        help = Label("Which of the ensemble's networks the diagram and its table show.", "caption", wrap=True)
        self.weight_table_button = make_button("Weight table", self.card.table_button.toggle, icon="data")
        self.settings.advanced_section.body.addLayout(
            make_vbox(Label("Member drawn"), self.member_spin_box, help, gap=3)
        )
        self.settings.advanced_section.body.addWidget(self.weight_table_button)

    def reset_state(self) -> None:
        self._requested_experiment: Experiment | None = None
        self._preview: _NetworkPreview | None = None
        self._error_message = ""
        self._live_trial: TrialResult | None = None
        self._render_key: tuple[object, ...] = ()
        self.summary.set_message("")
        self.card.set_message("")

    def refresh_content(self, project: Project) -> None:
        if project.experiment is not self._requested_experiment:
            requested_experiment = self._requested_experiment = project.experiment
            generator = wrap_blocking_call("", lambda: _build_network_preview(requested_experiment))
            self.context.jobs.start_silent_job(
                JobKind.NETWORK_PREVIEW, generator, self._on_preview_ready, on_error=self._on_preview_error
            )
        if self.context.jobs.find_job(JobKind.TRAIN) is None:
            self._live_trial = None
        self._show_preset(project.settings)
        if self._error_message:
            self.show_empty_state(
                self._error_message, {"Go to Data": lambda: self.context.navigation.navigate_to(PageKey.DATA)}
            )
        else:
            self._draw_diagram()

    def on_job_progress(self, job: Job) -> None:
        trial = job.progress.partial
        if (
            job.kind == JobKind.TRAIN
            and isinstance(trial, TrialResult)
            and (job.is_paused or self._frame_throttle.try_acquire_frame())
        ):
            self._live_trial = trial
            self._draw_diagram()

    def _on_preview_ready(self, preview: _NetworkPreview) -> None:
        self._preview, self._error_message = preview, ""
        self.update_page()

    def _on_preview_error(self, error: Exception) -> None:
        if isinstance(error, UserError):
            self._preview, self._error_message = None, str(error)
            self.update_page()
        else:
            self.context.messages.report_error(error)

    def _show_preset(self, settings: Settings) -> None:
        matching_keys = (preset_key for preset_key, preset in PRESETS.items() if preset.matches(settings))
        self.presets.set_value(key := next(matching_keys, None))
        self.preset_help.setText(PRESETS[key].help if key else "Your own design. A preset starts afresh.")

    def _draw_diagram(self) -> None:
        project, preview = self.document.project, self._preview
        if (
            project is None
            or preview is None
            or self.context.jobs.find_job(JobKind.NETWORK_PREVIEW) is not None
        ):
            return
        source = self._live_trial or project.current_run
        render_key = (
            preview,
            source and source.model.ensemble,
            source and _format_title(source),
            self.member_spin_box.value(),
        )
        if render_key == self._render_key:
            return
        self._render_key = render_key
        network_summary, title, weight_count = (
            preview.network_summary,
            "Not trained yet",
            preview.network_summary.parameter_count,
        )
        if source is not None:
            trained_summary = summarize_trained_network(source.model)
            # A run can differ without any edit: it was pruned, or a class had no training rows.
            if trained_summary.has_same_structure(network_summary) or (
                isinstance(source, Run) and not project.list_changes()
            ):
                network_summary, title = trained_summary, _format_title(source)
                pruning_provenance = source.pruning_provenance if isinstance(source, Run) else None
                weight_count = (
                    pruning_provenance.parameter_count
                    if pruning_provenance
                    else trained_summary.parameter_count
                )
        self._show_summary(preview, network_summary, weight_count, project.settings)
        self._show_network(network_summary, title)

    def _show_summary(
        self, preview: _NetworkPreview, network_summary: NetworkSummary, weight_count: int, settings: Settings
    ) -> None:
        member_count = network_summary.architecture.member_count
        message = f"{format_count(weight_count, 'weight')} for {format_count(preview.row_count, 'row')}"
        message += f", in each of {member_count} networks." if member_count > 1 else "."
        detail, severity = f"{network_summary.format_layers()}.", "plain"
        is_unregularized = settings.early_stopping == EarlyStoppingMode.OFF and not (
            settings.weight_decay or settings.bayesian
        )
        if preview.error_message:
            detail, severity = preview.error_message, "bad"
        elif weight_count > preview.row_count and is_unregularized:
            detail, severity = (
                f"{detail} With no early stopping or weight decay, it can overfit.",
                "warning",
            )
        self.summary.set_message(message, severity, detail=detail)
        choices = get_setting_specs(Settings)["output_activation"].choices
        self.diagram.outputs.activation.set_choices(choices or {}, preview.unsupported_activations)

    def _show_network(self, network_summary: NetworkSummary, title: str) -> None:
        member_count, is_trained = (
            network_summary.architecture.member_count,
            network_summary.ensemble is not None,
        )
        with QSignalBlocker(self.member_spin_box):
            self.member_spin_box.setMaximum(member_count)
        self.weight_table_button.setEnabled(is_trained)
        self.member_spin_box.setEnabled(is_trained and member_count > 1)
        title += (
            f" · member {self.member_spin_box.value()} of {member_count}" * self.member_spin_box.isEnabled()
        )
        self.card.show_network(network_summary, self.member_spin_box.value() - 1, title)

    def _build_by_hand(self) -> None:
        self.context.training.build_blank_network()
        self.context.navigation.navigate_to(PageKey.TRAIN)

    def _apply_preset(self, key: str) -> None:
        preset = PRESETS[key]
        self.document.edit_project(
            f"Use the {preset.label} preset", lambda p: p.with_settings(**preset.changes)
        )

    def _set_output_activation(self, activation: str) -> None:
        self.document.update_settings(output_activation=activation)

    def _edit_layer(self, layer_index: int, layer: HiddenLayer) -> None:
        layers = self.diagram.layers
        self._set_layers(
            f"Change layer {layer_index + 1}", [*layers[:layer_index], layer, *layers[layer_index + 1 :]]
        )

    def _add_layer(self, layer_index: int) -> None:
        assert self.document.project is not None
        layers = self.diagram.layers
        added = create_hidden_layer(layers, layer_index, self.document.project.settings)
        self._set_layers("Add a layer", [*layers[:layer_index], added, *layers[layer_index:]])

    def _remove_layer(self, layer_index: int) -> None:
        layers = self.diagram.layers
        self._set_layers(
            f"Remove layer {layer_index + 1}", [*layers[:layer_index], *layers[layer_index + 1 :]]
        )

    def _set_layers(self, name: str, layers: list[HiddenLayer]) -> None:
        # Update the diagram synchronously, so that an edit made before the next refresh builds on this one.
        self.diagram.show_layers(layers)
        self.document.edit_project(
            name, lambda project: project.with_settings(**convert_layers_to_settings(layers))
        )
