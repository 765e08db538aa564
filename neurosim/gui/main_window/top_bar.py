"""Tool bar: file and undo commands, target and task selectors, and Train & test."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QToolButton

from neurosim.core.formatting import format_list
from neurosim.data.dataset import Task
from neurosim.data.editing import with_targets, with_task
from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.controls import ComboBox, SegmentedControl, make_button, set_accessible_text
from neurosim.gui.widgets.layout import STRETCH, make_frame, make_hbox
from neurosim.gui.widgets.text import Label
from neurosim.project.project import Project

_FORECAST = "forecast"
# Below this width, Open, Save and Export show only their icons.
_MIN_WIDE_CHARACTER_COUNT = 165
_TASKS = {
    Task.CLASSIFICATION.value: ("Classification", "Each value of the target is a class to recognize."),
    Task.REGRESSION.value: ("Regression", "The target is an amount to estimate."),
    _FORECAST: ("Forecast", "The rows are a series in time, to be continued."),
}


def _make_action_button(action: QAction) -> QToolButton:
    button, has_text = QToolButton(), action.property("beside_text")
    button.setDefaultAction(action)
    button.setIconSize(QSize(23 if has_text else 18, 18))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setAccessibleName(action.iconText())
    return button


class TopBar(QFrame):
    def __init__(self, context: WindowContext, commands: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("topBar")
        self._context = context
        self.target_combo = ComboBox("Target")
        set_accessible_text(self.target_combo, "Target", "The column that the network learns to predict.")
        self.target_combo.setMinimumWidth(120)
        self.target_combo.setMinimumContentsLength(18)
        self.task_selector = SegmentedControl("Task", {key: label for key, (label, _) in _TASKS.items()})
        for key, (label, help) in _TASKS.items():
            set_accessible_text(self.task_selector.buttons[key], label, help)
        help = "Trains the network and tests it on rows that it has not seen (Ctrl+Enter)."
        self.train_button = make_button("Train & test", commands["train"].trigger, "primary", "play", help)
        self.tool_buttons = {
            key: _make_action_button(commands[key]) for key in ("open", "save", "export", "undo", "redo")
        }
        self._task_frame = make_frame(
            make_hbox(Label("Target", "muted"), self.target_combo, self.task_selector, self.train_button)
        )
        panel_buttons = _make_action_button(commands["sidebar"]), _make_action_button(commands["settings"])
        items = (panel_buttons[0], *self.tool_buttons.values(), STRETCH, self._task_frame, panel_buttons[1])
        self.setLayout(make_hbox(*items, gap=6, margins=(10, 4, 10, 7)))
        self.setMinimumHeight(44)
        self.target_combo.value_selected.connect(self._on_target_selected)
        self.task_selector.value_selected.connect(self._on_task_selected)
        context.document.changed.connect(self._refresh_controls)
        context.jobs.changed.connect(self._refresh_controls)
        self._refresh_controls()

    def resizeEvent(self, _: object) -> None:
        style = Qt.ToolButtonStyle
        is_wide = self.width() >= _MIN_WIDE_CHARACTER_COUNT * self.fontMetrics().horizontalAdvance("n")
        for button in self.tool_buttons.values():
            has_text = is_wide and button.defaultAction().property("beside_text")
            button.setToolButtonStyle(
                style.ToolButtonTextBesideIcon if has_text else style.ToolButtonIconOnly
            )

    def _refresh_controls(self) -> None:
        project = self._context.document.project
        self._task_frame.setVisible(project is not None)
        if project is None:
            return
        dataset = project.dataset
        names = [target.name for target in dataset.targets]
        placeholder_choices: dict[object, str] = (
            {} if len(names) == 1 else {None: format_list(names, 2) or "Choose a column"}
        )
        self.target_combo.set_choices(placeholder_choices | {name: name for name in dataset.table.names})
        self.target_combo.set_value(None if placeholder_choices else names[0])
        self.task_selector.set_value(_FORECAST if project.settings.forecast else dataset.task.value)
        self.train_button.setEnabled(not self._context.jobs.is_training)

    def _on_target_selected(self, name: str | None) -> None:
        def apply_target(project: Project) -> Project:
            task = Task.REGRESSION if project.settings.forecast else None
            return project.with_dataset(with_targets(project.dataset, [str(name)], task))

        if name is not None:
            self._context.document.edit_project("Change the target", apply_target)

    def _on_task_selected(self, key: str) -> None:
        def apply_task(project: Project) -> Project:
            task, forecast = Task.REGRESSION if key == _FORECAST else Task(key), key == _FORECAST
            if (task, forecast) == (project.dataset.task, project.settings.forecast):
                return project
            return project.with_dataset(with_task(project.dataset, task)).with_settings(forecast=forecast)

        self._context.document.edit_project("Change the task", apply_task)
