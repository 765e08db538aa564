"""The form in which the goals of an optimization are chosen."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from neurosim.gui.pages.explain.view import populate_combo_box
from neurosim.gui.widgets.controls import ComboBox, LineEdit, SpinBox
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.inspection.best_inputs.problem import Direction, Objective, parse_objective
from neurosim.project.run import Run

_DIRECTIONS: dict[object, str] = {
    Direction.MAXIMIZE: "Maximize",
    Direction.MINIMIZE: "Minimize",
    Direction.MATCH: "Match a value",
}


class GoalForm(QWidget):
    """The goal for one regression target, or for the probability of a class that the user selects."""

    edited = Signal()

    def __init__(self, run: Run, score_index: int) -> None:
        super().__init__()
        target, is_classification = run.model.target, run.effective_experiment.is_classification
        name, has_other_goals = target.names[0 if is_classification else score_index], len(target.names) > 1
        self._score_selector = ComboBox("Class")
        populate_combo_box(self._score_selector, target.score_names, score_index)
        self._direction = ComboBox(
            f"Goal for {name}", _DIRECTIONS | ({None: "Ignore"} if has_other_goals else {})
        )
        self._direction.set_value(Direction.MAXIMIZE)
        self._match_value, self._weight = LineEdit(), SpinBox(f"Weight of {name}", 1, 100)
        self._match_value.setAccessibleName(f"Value to match for {name}")
        self._match_value.setPlaceholderText("Probability, 0 to 1" if is_classification else "Value")
        self._weight.setPrefix("Weight: ")
        title = ElidedLabel("Goal for the probability of" if is_classification else f"Goal for {name}")
        self.setLayout(
            make_vbox(title, self._score_selector, self._direction, self._match_value, self._weight, gap=3)
        )
        self._score_selector.setVisible(is_classification)
        self._weight.setVisible(has_other_goals)
        self._match_value.hide()
        for signal in (
            self._score_selector.value_selected,
            self._direction.value_selected,
            self._match_value.textEdited,
            self._weight.valueChanged,
        ):
            signal.connect(self._on_edited)

    def build_objective(self, run: Run) -> Objective | None:
        if (direction := self._direction.value) is None:
            return None
        name = run.model.target.score_names[self._score_selector.currentIndex()]
        goal = self._match_value.text() if direction is Direction.MATCH else str(direction)
        return parse_objective(run, name, goal, self._weight.value())

    def _on_edited(self, *_: object) -> None:
        self._match_value.setVisible(self._direction.value is Direction.MATCH)
        self.edited.emit()
