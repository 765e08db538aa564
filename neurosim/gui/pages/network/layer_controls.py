"""The controls below each layer of the diagram."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QWidget

from neurosim.gui.widgets.controls import ComboBox, SpinBox, make_tool_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.presentation.network_summary import HiddenLayer
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

# Below `DEFAULT_WIDTH`, the decrement and increment buttons are hidden.
MIN_WIDTH, DEFAULT_WIDTH, _MAX_WIDTH = 70, 88, 104
_SPIN_BOX_WIDTH, _LINE_HEIGHT = 48, 28
_SETTING_SPECS = get_setting_specs(Settings)


class LayerControls(QWidget):
    # Argument: a dict of the changed `HiddenLayer` fields.
    edited = Signal(object)
    removed = Signal()

    def __init__(self, layer_number: int, parent: QWidget) -> None:
        super().__init__(parent)
        name, spec = f"layer {layer_number}", _SETTING_SPECS["hidden"]
        self.neurons = SpinBox(f"Neurons in {name}", int(spec.minimum), int(spec.maximum))
        self.neurons.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.neurons.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.neurons.setFixedWidth(_SPIN_BOX_WIDTH)
        self.decrement_button = make_tool_button(
            "remove", f"Remove a neuron from {name}", self.neurons.stepDown
        )
        self.increment_button = make_tool_button("add", f"Add a neuron to {name}", self.neurons.stepUp)
        self.activation = ComboBox(f"Activation of {name}", _SETTING_SPECS["activation"].choices)
        self.remove_button = make_tool_button("delete", f"Remove {name}", self.removed.emit)
        self._layer_number, self._title = layer_number, Label(role="muted")
        self.heading = _make_heading(self._title, parent, self.remove_button)
        self.setLayout(
            make_vbox(
                make_hbox(self.decrement_button, self.neurons, self.increment_button, gap=0),
                self.activation,
                gap=4,
            )
        )
        self.neurons.valueChanged.connect(self._on_neuron_count_changed)
        self.activation.value_selected.connect(self._on_activation_selected)

    def fit_to_width(self, available_width: float) -> None:
        width = _set_controls_width(self, self.activation, max(available_width, MIN_WIDTH))
        is_full_width = width >= DEFAULT_WIDTH
        for tool in (self.decrement_button, self.increment_button, self.remove_button):
            tool.setFixedSize((max(width, DEFAULT_WIDTH) - _SPIN_BOX_WIDTH) // 2, _LINE_HEIGHT)
        self.decrement_button.setVisible(is_full_width)
        self.increment_button.setVisible(is_full_width)
        self._title.setText(f"Layer {self._layer_number}" if is_full_width else str(self._layer_number))
        self.heading.adjustSize()

    def show_layer(self, layer: HiddenLayer) -> None:
        if layer.neuron_count != self.neurons.value():
            with QSignalBlocker(self.neurons):
                self.neurons.setValue(layer.neuron_count)
        self.activation.set_value(layer.activation)

    def _on_neuron_count_changed(self, neuron_count: int) -> None:
        self.edited.emit({"neuron_count": neuron_count})

    def _on_activation_selected(self, activation: str) -> None:
        self.edited.emit({"activation": activation})


class OutputControls(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        spec = _SETTING_SPECS["output_activation"]
        self.activation = ComboBox(spec.label, spec.choices)
        set_accessible_text(self.activation, "Activation of the outputs", spec.help)
        self.heading = _make_heading(Label("Outputs", "muted"), parent)
        self.setLayout(make_vbox(self.activation))
        _set_controls_width(self, self.activation, _MAX_WIDTH)


def _set_controls_width(controls: QWidget, combo_box: ComboBox, available_width: float) -> int:
    width = min(int(available_width), _MAX_WIDTH)
    combo_box.setFixedWidth(width)
    controls.setFixedSize(width, controls.sizeHint().height())
    return width


def make_input_heading(parent: QWidget) -> QWidget:
    return _make_heading(Label("Inputs", "muted"), parent)


def _make_heading(title: Label, parent: QWidget, *tools: QWidget) -> QWidget:
    heading = QWidget(parent)
    heading.setLayout(make_hbox(STRETCH, title, *tools, STRETCH, gap=0))
    heading.setFixedHeight(_LINE_HEIGHT)
    heading.adjustSize()
    return heading
