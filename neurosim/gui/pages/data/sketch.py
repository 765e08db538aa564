"""Canvas for drawing or generating a small dataset."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.editing import build_dataset
from neurosim.data.samples import SYNTHETIC_DATASETS, generate_dataset
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.controls import SegmentedControl, Slider, SpinBox, make_button, make_tool_button
from neurosim.gui.widgets.layout import STRETCH, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.project.experiment import Experiment
from neurosim.settings.settings import PRESETS, Settings

_DATASET_NAME = "Drawing"
_CLASSES = ("A", "B", "C")
_CURVE, _ERASER = "curve", "eraser"
_MIN_POINT_COUNT, _MAX_GENERATED_POINT_COUNT = 10, 5000
# Fractions of `Sketch.half_extents`.
_MIN_POINT_SPACING, _ERASER_RADIUS = 0.04, 0.08


@dataclass(frozen=True, eq=False)
class Sketch:
    """Labeled 2D points (classification, two inputs) or points on a curve (regression, one input)."""

    points: Array = field(default_factory=lambda: np.zeros((0, 3)))  # (points, 3): x, y, class index
    is_curve: bool = False
    # Half the width and half the height of the canvas, in data coordinates.
    half_extents: tuple[float, float] = (1.1, 1.1)

    @staticmethod
    def from_dataset(dataset: Dataset) -> Sketch:
        x, y, *classes = (column.values for column in dataset.table.columns)
        half_extents = 1.1 * float(np.abs(x).max()), 1.1 * float(np.abs(y).max())
        return Sketch(np.column_stack([x, y, *(classes or [0 * x])]), not classes, half_extents)

    def compute_distances(self, x: float, y: float) -> Array:
        return np.hypot(*((self.points[:, :2] - (x, y)) / self.half_extents).T)

    def to_dataset(self) -> Dataset:
        x, y, classes = self.points.T
        labels = {} if self.is_curve else {"class": np.array(_CLASSES)[classes.astype(int)]}
        dataset = build_dataset({"x": x, "y": y} | labels, _DATASET_NAME)
        roles = (Role.INPUT,) * (len(dataset.roles) - 1) + (Role.TARGET,)
        return replace(dataset, roles=roles, task=Task.REGRESSION if self.is_curve else Task.CLASSIFICATION)

    def draw_points(self, canvas: Canvas) -> None:
        canvas.set_axes("x", "y")
        canvas.set_limits(*((-half_extent, half_extent) for half_extent in self.half_extents))
        if not len(self.points):
            canvas.draw_text(0, 0, "Click or drag here to place points", "muted")
        for class_index, name in enumerate(("",) if self.is_curve else _CLASSES):
            x, y, _ = (self.points if self.is_curve else self.points[self.points[:, 2] == class_index]).T
            canvas.draw_points(x, y, name, class_index, 8)


class SketchView(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        # The last item is the current sketch; each stroke appends one.
        self._undo_stack = [Sketch()]
        self._seed = 0
        pens = {name: f"Class {name}" if name == _CLASSES[0] else name for name in _CLASSES}
        self.pen = SegmentedControl("Pen", pens | {_CURVE: "Curve", _ERASER: "Eraser"})
        self.plot = PlotCard()
        self.plot.canvas.setCursor(Qt.CursorShape.CrossCursor)
        self.plot.header.insertWidget(1, self.pen)
        self.undo_button = make_tool_button("undo", "Undo the last stroke", self._undo_stroke)
        self.plot.header.insertWidget(2, self.undo_button)
        self.plot.header.insertWidget(3, make_tool_button("delete", "Clear the drawing", self._clear_sketch))
        self.point_count = SpinBox("Points to generate", _MIN_POINT_COUNT, _MAX_GENERATED_POINT_COUNT, 300)
        self.noise = Slider("Noise", 0, 0.3)
        self.noise.set_number(0.05)
        self.noise.setMaximumWidth(140)
        self.shapes, generate_button = QMenu(self), make_button("Generate")
        for key, shape in SYNTHETIC_DATASETS.items():
            self.shapes.addAction(shape.title, partial(self._generate_points, key))
        generate_button.setMenu(self.shapes)
        self.use_button = make_button("Use this table", self._submit_dataset)
        options = (self.point_count, Label("points, noise", "muted"), (self.noise, 2))
        self.setLayout(
            make_vbox((self.plot, 1), make_hbox(generate_button, *options, STRETCH, self.use_button), gap=8)
        )
        self.pen.value_selected.connect(self._change_pen)
        self.plot.clicked.connect(self._begin_stroke)
        self.plot.canvas.dragged.connect(self._continue_stroke)
        self._show_sketch()

    @property
    def sketch(self) -> Sketch:
        return self._undo_stack[-1]

    def _push_sketch(self, sketch: Sketch) -> None:
        self._undo_stack.append(sketch)
        self._show_sketch()

    def _show_sketch(self) -> None:
        sketch = self.sketch
        if self.pen.value != _ERASER and sketch.is_curve != (self.pen.value == _CURVE):
            self.pen.set_value(_CURVE if sketch.is_curve else _CLASSES[0])
        self.plot.set_figure(Figure(format_count(len(sketch.points), "point"), sketch.draw_points))
        self.undo_button.setEnabled(len(self._undo_stack) > 1)

    def _change_pen(self, pen: str) -> None:
        if pen != _ERASER and self.sketch.is_curve != (pen == _CURVE):
            self._push_sketch(replace(self.sketch, is_curve=pen == _CURVE))

    def _begin_stroke(self, x: float, y: float) -> None:
        self._undo_stack.append(self.sketch)
        self._apply_pen(x, y)

    def _continue_stroke(self, x: float, y: float) -> None:
        if (
            self.pen.value == _ERASER
            or not (self.sketch.compute_distances(x, y)[-1:] < _MIN_POINT_SPACING).any()
        ):
            self._apply_pen(x, y)

    def _apply_pen(self, x: float, y: float) -> None:
        points, pen = self.sketch.points, self.pen.value
        if pen == _ERASER:
            points = points[self.sketch.compute_distances(x, y) > _ERASER_RADIUS]
        else:
            points = np.vstack(
                [points, (round(x, 3), round(y, 3), _CLASSES.index(pen) if pen in _CLASSES else 0)]
            )
        self._undo_stack[-1] = replace(self.sketch, points=points)
        self._show_sketch()

    def _undo_stroke(self) -> None:
        self._undo_stack.pop()
        self._show_sketch()

    def _clear_sketch(self) -> None:
        self._push_sketch(Sketch(is_curve=self.sketch.is_curve))

    def _generate_points(self, shape: str) -> None:
        self._seed += 1
        self._push_sketch(
            Sketch.from_dataset(
                generate_dataset(shape, self.point_count.value(), self.noise.number, self._seed)
            )
        )

    def _submit_dataset(self) -> None:
        sketch, context = self.sketch, self._context
        if len(sketch.points) < _MIN_POINT_COUNT:
            context.messages.show_message(f"Place at least {_MIN_POINT_COUNT} points first.", "warning")
        elif not sketch.is_curve and len(np.unique(sketch.points[:, 2])) < 2:
            context.messages.show_message("Draw a second class too, or choose Curve.", "warning")
        elif context.document.project is not None and context.document.project.dataset.name == _DATASET_NAME:
            context.messages.show_message("")
            context.document.edit_dataset("Change the drawing", lambda _: sketch.to_dataset())
        else:
            context.files.open_source(
                Experiment(sketch.to_dataset(), PRESETS["classic"].apply_to(Settings()))
            )
