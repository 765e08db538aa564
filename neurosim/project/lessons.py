"""The lessons of the course, in order. `scripts/make_examples.py` builds the project of each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.files import get_resource_path


@dataclass(frozen=True)
class TrueCurve:
    """The noise-free function from which a table was generated."""

    input_name: str
    target_name: str
    compute_targets: Callable[[Array], Array]


SINE_CURVE = TrueCurve("x", "y", lambda x: np.sin(1.5 * x))


@dataclass(frozen=True)
class Lesson:
    # Stored in `Project.lesson_key`, and the stem of the lesson's project file.
    key: str
    title: str
    summary: str
    # The value of the `PageKey` on which the lesson opens.
    page_key: str
    true_curve: TrueCurve | None = None

    @property
    def path(self) -> Path:
        return get_resource_path("projects", f"{self.key}.h5")

    @property
    def number(self) -> int:
        return LESSONS.index(self) + 1

    @property
    def next_lesson(self) -> Lesson | None:
        return LESSONS[self.number] if self.number < len(LESSONS) else None


LESSONS = (
    Lesson("xor", "A neuron and XOR", "Why a network needs a hidden layer.", "train"),
    Lesson(
        "overfitting", "Overfitting", "Occam's razor: the closest fit is not the best.", "train", SINE_CURVE
    ),
    Lesson("weight_decay", "Weight decay", "Small weights give a smooth curve.", "train", SINE_CURVE),
    Lesson("early_stopping", "Early stopping", "Stop before the noise is learned.", "train", SINE_CURVE),
    Lesson("cross_validation", "Cross-validation", "From hold-out to leave-one-out.", "test", SINE_CURVE),
    Lesson(
        "choosing_the_size", "Choosing the size", "The error falls, then rises again.", "tune", SINE_CURVE
    ),
    Lesson("lipschitz", "Lipschitz constants", "Can this architecture solve this task?", "analysis"),
    Lesson("interpreters", "Interpreters", "From outputs to a class, and its reliability.", "train"),
    Lesson(
        "error_measures", "Error measures", "Outliers, absolute error and row weights.", "train", SINE_CURVE
    ),
    Lesson("sunspot_forecast", "Forecasting", "Continue the sunspot cycle.", "forecast"),
)


def find_lesson(key: str) -> Lesson | None:
    return next((lesson for lesson in LESSONS if lesson.key == key), None)
