"""The editor of the selected weight, and the formulas of the followed row."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QFrame

from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.widgets.controls import (
    ComboBox,
    LineEdit,
    Slider,
    SpinBox,
    make_button,
    set_accessible_text,
)
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.presentation.trace_text import (
    NEURON_STATE_DESCRIPTIONS,
    describe_prediction,
    describe_row_loss,
    format_backward_formula,
    format_forward_formula,
    format_neuron_name,
    format_update,
    format_value,
)
from neurosim.project.model import Model
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef, ParameterState
from neurosim.simulator.followed_row import FollowedRow, ParameterUpdate
from neurosim.simulator.neurons import NeuronState

_MIN_SLIDER_LIMIT, _TEXT_LINE_COUNT = 5, 3
_HINT = (
    "Click a neuron to enlarge it: blue is a high output, orange a low one. Drag a line up or down to change "
    "its weight. Follow a row to see the arithmetic."
)


def parse_weight(text: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        raise UserError(f"A weight must be a number such as -0.5, not {quote_text(text)}.") from None


class Inspector(QFrame):
    def __init__(self, session: SimulatorSession) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("card")
        self._create_weight_controls()
        self._create_row_controls()
        self.text = Label(wrap=True)
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        selectors = make_hbox(
            (self.source_selector, 2),
            Label("→", "muted"),
            (self.neuron_selector, 2),
            self.value_edit,
            (self.value_slider, 3),
            gap=5,
        )
        buttons = make_hbox(
            self.follow_checkbox,
            self.row_spin_box,
            self.backward_checkbox,
            STRETCH,
            *self._checkboxes,
            gap=6,
        )
        self.setLayout(
            make_vbox(
                selectors,
                buttons,
                make_hbox((self.text, 1), self.update_button, gap=0),
                gap=4,
                margins=(12, 8, 10, 6),
            )
        )
        self._choices_key: object = None

    def _create_weight_controls(self) -> None:
        self.source_selector, self.neuron_selector = ComboBox("Weight from"), ComboBox("Neuron")
        self.neuron_selector.value_selected.connect(self._select_neuron)
        self.source_selector.value_selected.connect(self._select_source)
        self.value_edit = LineEdit()
        set_accessible_text(self.value_edit, "Weight value", "Type a number and press Enter.")
        self.value_edit.setFixedWidth(self.fontMetrics().horizontalAdvance("-0.000000") + 14)
        self.value_edit.editingFinished.connect(self._apply_typed_value)
        # The slider's position is a fraction of `_slider_limit`.
        self.value_slider, self._slider_limit = Slider("Weight slider", -1, 1, step_count=200), 1.0
        self.value_slider.number_changed.connect(self._on_slider_moved)
        self.value_slider.sliderReleased.connect(lambda: self._session.commit_edit("Change a weight"))
        self._checkboxes = self.freeze_checkbox, self.remove_checkbox, self.silence_checkbox = (
            QCheckBox("Freeze"),
            QCheckBox("Remove"),
            QCheckBox("Silence"),
        )
        for checkbox, help, description, edit in (
            (
                self.freeze_checkbox,
                "Training leaves this weight as it is.",
                "Freeze or release a weight",
                EditableNetwork.with_frozen,
            ),
            (
                self.remove_checkbox,
                "Holds this weight at 0.",
                "Remove or restore a weight",
                EditableNetwork.with_removed,
            ),
            (
                self.silence_checkbox,
                "Removes all weights that leave this neuron.",
                "Silence or restore a neuron",
                EditableNetwork.with_silenced,
            ),
        ):
            set_accessible_text(checkbox, checkbox.text(), help)
            checkbox.clicked.connect(partial(self._toggle_state, checkbox, description, edit))

    def _create_row_controls(self) -> None:
        self.follow_checkbox, self.row_spin_box = QCheckBox("Follow row"), SpinBox("Followed row", 1, 1)
        set_accessible_text(
            self.follow_checkbox,
            "Follow row",
            "Shows one row's numbers in every neuron. A click on a point of the fit selects its row.",
        )
        self.backward_checkbox = QCheckBox("Backward")
        set_accessible_text(
            self.backward_checkbox, "Backward", "Shows the gradient flowing back from the outputs."
        )
        self.row_spin_box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.row_spin_box.setFixedWidth(self.fontMetrics().horizontalAdvance("000000") + 14)
        self.update_button = make_button(
            "Apply",
            self._apply_update,
            "link",
            help="Sets the selected weight to the result of this gradient descent step.",
        )
        self.follow_checkbox.clicked.connect(self._follow_row)
        self.row_spin_box.valueChanged.connect(self._follow_row)
        self.backward_checkbox.clicked.connect(self._follow_row)

    def refresh_view(self) -> None:
        session, selection = self._session, self._session.selection
        assert session.model is not None and session.network is not None
        self._show_choices(session.model, selection)
        for control in (self.source_selector, self.value_edit, self.value_slider, *self._checkboxes):
            control.setEnabled(selection is not None)
        self._show_parameter(session.network, selection)
        is_following = session.followed_row_index is not None
        self.follow_checkbox.setChecked(is_following)
        if session.sample is not None:
            with QSignalBlocker(self.row_spin_box):
                if self.row_spin_box.maximum() != session.sample.table.row_count:
                    self.row_spin_box.setMaximum(session.sample.table.row_count)
                    self.row_spin_box.setValue(int(session.sample.all_rows[0]) + 1)
                if session.followed_row_index not in (None, self.row_spin_box.value() - 1):
                    self.row_spin_box.setValue((session.followed_row_index or 0) + 1)
        self.row_spin_box.setVisible(is_following)
        self.backward_checkbox.setVisible(is_following)
        self.backward_checkbox.setChecked(session.shows_gradients)
        self.update_button.setVisible(session.shows_gradients and self._compute_update() is not None)
        self.text.setText("\n".join(filter(None, self._list_text_lines(session.model))))
        # While a row is followed the text only grows, so that changing numbers do not shake the diagram.
        min_height = _TEXT_LINE_COUNT * self.fontMetrics().lineSpacing() + 2
        self.text.setMinimumHeight(
            max(min_height, min(self.text.height(), 2 * min_height)) if is_following else min_height
        )

    def _show_choices(self, model: Model, selection: ParameterRef | None) -> None:
        sizes, layer_index = model.ensemble.layer_sizes, selection.layer_index if selection else None
        if (choices_key := (model.encoder, model.target, sizes, layer_index)) != self._choices_key:
            self._choices_key = choices_key
            neurons = [(index, unit) for index, size in enumerate(sizes[1:]) for unit in range(size)]
            self.neuron_selector.set_choices(
                {None: "Neuron"} | {neuron: format_neuron_name(model, *neuron) for neuron in neurons}
            )
            sources: dict[object, str] = {None: "Weight"}
            if layer_index is not None:
                sources = {None: "Bias"} | {
                    unit: format_neuron_name(model, layer_index - 1, unit)
                    for unit in range(sizes[layer_index])
                }
            self.source_selector.set_choices(sources)
        self.neuron_selector.set_value(selection and (selection.layer_index, selection.unit_index))
        self.source_selector.set_value(selection and selection.source_index)

    def _show_parameter(self, network: EditableNetwork, parameter: ParameterRef | None) -> None:
        state = network.get_state(parameter) if parameter else ParameterState.TRAINABLE
        value = parameter.get_value(network.ensemble) if parameter else 0.0
        if not (self.value_edit.hasFocus() and self.value_edit.isModified()):
            self.value_edit.setText(f"{value:.4g}" if parameter else "")
        if not self.value_slider.isSliderDown():
            limit = max(_MIN_SLIDER_LIMIT, math.ceil(abs(value)) if math.isfinite(value) else 0)
            self._slider_limit = min(limit, network.get_limit(parameter)) if parameter else limit
            self.value_slider.set_number(value / self._slider_limit if math.isfinite(value) else 0)
        self.freeze_checkbox.setChecked(state is ParameterState.FROZEN)
        self.remove_checkbox.setChecked(state is ParameterState.REMOVED)
        self.freeze_checkbox.setEnabled(parameter is not None and state is not ParameterState.REMOVED)
        is_hidden = parameter is not None and parameter.layer_index < len(network.ensemble.layers) - 1
        self.silence_checkbox.setEnabled(is_hidden)
        self.silence_checkbox.setChecked(
            parameter is not None
            and is_hidden
            and bool(
                network.find_silenced_units(parameter.member_index, parameter.layer_index)[
                    parameter.unit_index
                ]
            )
        )

    def _list_text_lines(self, model: Model) -> list[str]:
        session, selection = self._session, self._session.selection
        if session.followed_row is not None:
            return self._list_row_lines(model, session.followed_row)
        if session.followed_row_index is not None and session.sample is not None:
            return [
                f"Row {session.followed_row_index + 1:,} is a test row or is left out, so it is not followed."
            ]
        if selection is None:
            return [_HINT]
        states = session.frame.neuron_states[selection.layer_index] if session.frame else None
        lines = [
            NEURON_STATE_DESCRIPTIONS.get(NeuronState(states[selection.unit_index]), "")
            if states is not None
            else ""
        ]
        if session.network_before_step is not None:
            before, after = (
                selection.get_value(ensemble)
                for ensemble in (session.network_before_step.ensemble, model.ensemble)
            )
            lines.append(f"The last step added {format_value(after - before)} to {format_value(before, 4)}.")
        if (member_count := model.ensemble.member_count) > 1:
            lines.append(f"An edit changes this member only; the fit is the mean of all {member_count}.")
        return lines if any(lines) else [_HINT]

    def _list_row_lines(self, model: Model, row: FollowedRow) -> list[str]:
        session, sample = self._session, self._session.sample
        assert sample is not None
        neuron = session.selection or ParameterRef(session.member_index, len(model.ensemble.layers) - 1, 0)
        name = format_neuron_name(model, neuron.layer_index, neuron.unit_index)
        if not session.shows_gradients:
            return [
                f"{name}: {format_forward_formula(model, row, neuron)}",
                describe_prediction(model, row, sample),
            ]
        update = self._compute_update()
        return [
            describe_row_loss(row, sample),
            f"{name}: {format_backward_formula(model, row, neuron)}",
            format_update(update) if update else "Select a weight that is not frozen to see its update.",
        ]

    def _compute_update(self) -> ParameterUpdate | None:
        session, selection = self._session, self._session.selection
        if not (session.followed_row and selection and session.model and session.network and session.sample):
            return None
        if session.network.get_state(selection) is not ParameterState.TRAINABLE:
            return None
        learning_rate = session.sample.experiment.settings.learning_rate
        return session.followed_row.compute_update(
            session.model, selection, learning_rate, session.sample.weight_decay
        )

    def _select_neuron(self, neuron: tuple[int, int] | None) -> None:
        parameter = None if neuron is None else ParameterRef(self._session.member_index, *neuron)
        self._session.select_parameter(parameter, enlarges_neuron=parameter is not None)

    def _select_source(self, source_index: int | None) -> None:
        if (selection := self._session.selection) is not None:
            self._session.select_parameter(replace(selection, source_index=source_index))

    def _toggle_state(
        self,
        checkbox: QCheckBox,
        description: str,
        edit: Callable[[EditableNetwork, ParameterRef, bool], EditableNetwork],
    ) -> None:
        is_checked = checkbox.isChecked()
        if (parameter := self._session.selection) is not None:
            self._session.apply_edit(description, lambda network: edit(network, parameter, is_checked))

    def _apply_typed_value(self) -> None:
        if self.value_edit.isModified() and (parameter := self._session.selection) is not None:
            text = self.value_edit.text()
            self.value_edit.setModified(False)
            self._session.apply_edit(
                "Change a weight", lambda network: network.with_value(parameter, parse_weight(text))
            )

    def _on_slider_moved(self, fraction: float) -> None:
        if (parameter := self._session.selection) is not None:
            self._session.preview_edit(
                lambda network: network.with_value(parameter, fraction * self._slider_limit)
            )
            if not self.value_slider.isSliderDown():
                self._session.commit_edit("Change a weight", merge_key=parameter)

    def _apply_update(self) -> None:
        if (update := self._compute_update()) is not None and (
            parameter := self._session.selection
        ) is not None:
            self._session.apply_edit(
                "Apply a gradient step", lambda network: network.with_value(parameter, update.new_value)
            )

    def _follow_row(self) -> None:
        row_index = self.row_spin_box.value() - 1 if self.follow_checkbox.isChecked() else None
        self._session.follow_row(row_index, self.backward_checkbox.isChecked())
