"""An interpreter's code matrix, with output sliders that update the decoded class."""

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QWidget

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_number, format_percent
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.widgets.controls import Slider, SpinBox
from neurosim.gui.widgets.layout import (
    GAP,
    STRETCH,
    Card,
    clear_layout,
    make_hbox,
    make_scroll_area,
    make_vbox,
)
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import ElidedLabel, Label
from neurosim.inference.prediction import ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL, with_unique_names
from neurosim.interpreters import NO_CLASS, Interpreter, compute_memberships
from neurosim.plots.interpreter import build_decision_map_figure, format_output_titles
from neurosim.project.project import Project
from neurosim.project.targets import ClassificationTarget

_MAX_SLIDER_COUNT = 45
# The decision map takes half the width, so the code table and the sliders must fit stacked vertically.
_MAX_MAPPED_CLASS_COUNT, _MIN_HEIGHT_FOR_MAP = 4, 400
# Without a trained network, a row's outputs are its class's code multiplied by this factor.
_PLACEHOLDER_OUTPUT_SCALE = 0.7


class OutputCodeView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._state: tuple[Project, Interpreter] | None = None
        self._build_key: object = None
        self._outputs: Array = np.zeros(0)
        # Indices of the outputs on the decision map's axes.
        self._axis_output_indices: list[int] = []
        self.sliders: list[Slider] = []
        self._value_labels: list[Label] = []
        self.codes, self._grid = TableCard("Each class's ideal outputs"), QGridLayout()
        self.prediction_label, self.detail_label = ElidedLabel("", "figure"), Label(role="muted", wrap=True)
        self.row = SpinBox("Row", 1, 1)
        self.row.valueChanged.connect(self._load_row_outputs)
        slider_card = Card(
            "Move the outputs",
            self.prediction_label,
            self.detail_label,
            (make_scroll_area(make_vbox(self._grid, STRETCH)), 1),
        )
        slider_card.header.addLayout(make_hbox(Label("Row", "muted"), self.row))
        self.map, self._cards = PlotCard(), make_hbox((self.codes, 1), (slider_card, 1), gap=GAP)
        self.map.clicked.connect(self._on_map_clicked)
        self.map.canvas.dragged.connect(self._on_map_clicked)
        self.setLayout(make_hbox((self._cards, 1), (self.map, 1), gap=GAP))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._state is not None:
            self._decode_outputs()

    def show_project(self, project: Project, interpreter: Interpreter) -> None:
        self._state, labels = (project, interpreter), project.experiment.labels
        build_key = (labels, project.settings.interpreter, project.current_run and project.current_run.model)
        self.row.setMaximum(project.dataset.table.row_count)
        if build_key != self._build_key:
            self._build_key = build_key
            self._build_controls(interpreter, labels)
            self._load_row_outputs()
        self._decode_outputs()

    def _build_controls(self, interpreter: Interpreter, labels: tuple[str, ...]) -> None:
        names, short_names = format_output_titles(interpreter, labels), interpreter.get_output_names(labels)
        code_matrix = np.where(
            (interpreter.targets == 0) & interpreter.skips_zero_targets, np.nan, interpreter.targets
        )
        classes = Table((make_column("Class", labels),))
        outputs = [
            Column(name, ColumnType.NUMBER, values) for name, values in zip(names, code_matrix.T, strict=True)
        ]
        self.codes.view.set_table(Table((*classes.columns, *with_unique_names(outputs, classes))), digits=3)
        self._axis_output_indices = list(range(min(2, len(names))))
        clear_layout(self._grid)
        self.sliders = [Slider(name, -1, 1, step_count=200) for name in names[:_MAX_SLIDER_COUNT]]
        self._value_labels = [Label(role="muted") for _ in self.sliders]
        for output_index, (slider, value_label) in enumerate(
            zip(self.sliders, self._value_labels, strict=True)
        ):
            slider.number_changed.connect(self._on_slider_moved)
            value_label.setMinimumWidth(40)
            for grid_column, widget in enumerate(
                (ElidedLabel(short_names[output_index]), slider, value_label)
            ):
                self._grid.addWidget(widget, output_index, grid_column)
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnStretch(1, 1)

    def _load_row_outputs(self) -> None:
        if self._state is None:
            return
        (project, interpreter), row_index = self._state, self.row.value() - 1
        run, experiment = project.current_run, project.experiment
        expected_target = ClassificationTarget(
            project.dataset.targets[0].name, experiment.labels, project.settings.interpreter
        )
        if (
            run is not None
            and run.model.target == expected_target
            and row_index < run.effective_experiment.dataset.table.row_count
        ):
            self._outputs = run.model.predict(run.effective_experiment.dataset.table, np.array([row_index]))[
                0
            ]
        else:
            self._outputs = (
                _PLACEHOLDER_OUTPUT_SCALE
                * interpreter.targets[experiment.class_indices[row_index] % interpreter.class_count]
            )
        self._decode_outputs()

    def _on_slider_moved(self, value: float) -> None:
        slider = self.sender()
        assert isinstance(slider, Slider)
        output_index = self.sliders.index(slider)
        self._outputs[output_index] = value
        if output_index not in self._axis_output_indices:
            self._axis_output_indices[-1] = output_index
        self._decode_outputs()

    def _on_map_clicked(self, *coordinates: float) -> None:
        self._outputs[self._axis_output_indices] = np.clip(
            coordinates[: len(self._axis_output_indices)], -1, 1
        )
        self._decode_outputs()

    def _draw_map(self, project: Project, interpreter: Interpreter) -> None:
        is_map_visible = (
            interpreter.class_count <= _MAX_MAPPED_CLASS_COUNT and self.height() >= _MIN_HEIGHT_FOR_MAP
        )
        directions = QBoxLayout.Direction
        self._cards.setDirection(directions.TopToBottom if is_map_visible else directions.LeftToRight)
        self.codes.fit_to_rows(is_map_visible)
        self.map.setVisible(is_map_visible)
        if is_map_visible:
            self.map.set_figure(
                build_decision_map_figure(
                    project.experiment, interpreter, self._outputs, self._axis_output_indices
                )
            )

    def _decode_outputs(self) -> None:
        assert self._state is not None
        project, interpreter = self._state
        labels, settings = project.experiment.labels, project.settings
        decoded = interpreter.decode_outputs(
            self._outputs[None], project.experiment.resolve_epsilon(interpreter)
        )
        best_label, confidence = labels[decoded.nearest_classes[0]], decoded.confidences[0]
        self._draw_map(project, interpreter)
        for slider, label, output in zip(self.sliders, self._value_labels, self._outputs, strict=False):
            slider.set_number(output)
            label.setText(f"{output:+.2f}")
        prediction, detail = (
            best_label,
            f"Confidence {format_percent(confidence)}, from a margin of "
            f"{format_number(decoded.margins[0], 2)}.",
        )
        if decoded.classes[0] == NO_CLASS:
            prediction, detail = (
                ABSTENTION_LABEL,
                f'These outputs spell no class. Best guess: "{best_label}".',
            )
        elif confidence < settings.threshold:
            prediction, detail = LOW_CONFIDENCE_LABEL, f'{detail} Best guess: "{best_label}".'
        if interpreter.has_memberships and settings.show_memberships:
            degrees = compute_memberships(self._outputs)
            ranked = [
                f"{labels[class_index]} {degrees[class_index]:.2f}"
                for class_index in np.argsort(-degrees)[:10]
            ]
            detail += f" Memberships: {', '.join(ranked)}."
        self.prediction_label.setText(f"Answer: {prediction}" if prediction == best_label else prediction)
        self.detail_label.setText(detail)
