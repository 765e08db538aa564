"""One line with the errors, Σw² and Lipschitz bounds of the network in view."""

import math

from PySide6.QtWidgets import QWidget

from neurosim.core.formatting import format_number
from neurosim.engine.losses import LOSSES, get_monitored_loss_key
from neurosim.gui.widgets.layout import STRETCH, make_hbox
from neurosim.gui.widgets.text import ElidedLabel, FixedSizeLabel
from neurosim.simulator.frame import Frame
from neurosim.simulator.measurements import compute_squared_weight_sum


class MeasurementBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        captions = {
            "training": ("Training error", "0.000000"),
            "validation": ("Validation error", "0.000000"),
            "score": ("Training accuracy", "0000000"),
            "norm": ("Σw²", "0000000"),
            "lipschitz": ("Lipschitz constant", "0.0000 to 00,000"),
        }
        self.captions = {key: ElidedLabel(caption, "muted") for key, (caption, _) in captions.items()}
        self.values = {
            key: FixedSizeLabel(widest_text, "heading") for key, (_, widest_text) in captions.items()
        }
        self.setLayout(
            make_hbox(
                *(labels[key] for key in captions for labels in (self.captions, self.values)), STRETCH, gap=6
            )
        )
        self._frame: Frame | None = None

    def set_compact(self, is_compact: bool) -> None:
        for key in ("score", "norm", "lipschitz"):
            self.captions[key].setVisible(not is_compact)
            self.values[key].setVisible(not is_compact)

    def show_frame(self, frame: Frame | None) -> None:
        previous_frame, self._frame = self._frame, frame
        if frame is None:
            for label in self.values.values():
                label.setText("–")
            return
        request, measurements = frame.request, frame.measurements
        metric, bounds = request.sample.experiment.default_metric, measurements.lipschitz_bounds
        texts = {
            "training": _format_loss(measurements.training_loss),
            "validation": _format_loss(measurements.validation_loss),
            "score": metric.format_error(measurements.error),
            "norm": format_number(compute_squared_weight_sum(request.model.ensemble, request.member_index)),
            "lipschitz": " to ".join(map(format_number, bounds)) if bounds else "–",
        }
        for key, text in texts.items():
            self.values[key].setText(text)
        if previous_frame is None or previous_frame.request.sample is not request.sample:
            self.captions["score"].setText(f"Training {metric.noun}")
            self._set_tooltips(frame)

    def _set_tooltips(self, frame: Frame) -> None:
        sample = frame.request.sample
        loss_label = LOSSES[get_monitored_loss_key(sample.objective)].label
        sample_note = f" Measured on a sample of {len(sample.rows):,} rows." * (
            len(sample.rows) < len(sample.all_rows)
        )
        tooltips = {
            "training": f"{loss_label} of the scaled outputs on the training rows.{sample_note}",
            "validation": f"{loss_label} of the scaled outputs on the validation rows.{sample_note}",
            "score": f"On the training and validation rows, so it is not a test score.{sample_note}",
            "norm": "The sum of the squared weights of the network in the diagram, without the biases.",
            "lipschitz": "A quick lower and upper bound. The Lipschitz analysis tightens both.",
        }
        for key, tooltip in tooltips.items():
            self.captions[key].setToolTip(tooltip)
            self.values[key].setToolTip(tooltip)


def _format_loss(loss: float) -> str:
    return "–" if math.isnan(loss) else format_number(loss)
