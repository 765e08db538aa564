"""Slider for the confidence threshold below which a prediction is "Not sure"."""

from PySide6.QtWidgets import QWidget

from neurosim.core.formatting import format_percent
from neurosim.gui.document import Document
from neurosim.gui.widgets.controls import Slider, set_accessible_text
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

_THRESHOLD_SPEC = get_setting_specs(Settings)["threshold"]


class ThresholdSlider(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.slider, self._label = Slider(_THRESHOLD_SPEC.label, 0, 1), Label()
        set_accessible_text(self.slider, _THRESHOLD_SPEC.label, _THRESHOLD_SPEC.help)
        self.slider.number_changed.connect(self._set_threshold)
        self.slider.sliderReleased.connect(document.end_merge)
        self.setLayout(
            make_vbox(self._label, self.slider, Label(_THRESHOLD_SPEC.help, "caption", wrap=True), gap=4)
        )

    def show_value(self, threshold: float) -> None:
        self.slider.set_number(threshold)
        self._label.setText(f"{_THRESHOLD_SPEC.label}: {format_percent(threshold)}")

    def _set_threshold(self, threshold: float) -> None:
        self._document.update_settings(merge_key=self.slider, threshold=threshold)
