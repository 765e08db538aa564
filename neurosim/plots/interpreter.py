"""Decision map of an interpreter over one or two network outputs."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.table import make_table
from neurosim.inference.prediction import ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL
from neurosim.interpreters import NO_CLASS, Interpreter
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.project.experiment import Experiment

_GRID_VALUES = np.linspace(-1, 1, 120)
_OUTPUT_RANGE = (-1.0, 1.0)
_TABLE_STRIDE = 17


def format_output_titles(interpreter: Interpreter, labels: tuple[str, ...]) -> list[str]:
    """Return axis titles for the outputs, prefixed because a class label such as 0 is ambiguous."""
    return [
        "Output for " * interpreter.has_output_per_class + name
        for name in interpreter.get_output_names(labels)
    ]


def build_decision_map_figure(
    experiment: Experiment, interpreter: Interpreter, outputs: Array, varied_indices: list[int]
) -> Figure:
    """Plot the predicted class over `outputs[varied_indices]`, with the other outputs fixed."""
    grid = np.tile(outputs, (len(_GRID_VALUES) if len(varied_indices) == 2 else 1, len(_GRID_VALUES), 1))
    for output_index, grid_values in zip(varied_indices, (_GRID_VALUES, _GRID_VALUES[:, None]), strict=False):
        grid[..., output_index] = grid_values
    decoded = interpreter.decode_outputs(
        grid.reshape(-1, len(outputs)), experiment.resolve_epsilon(interpreter)
    )
    names = [
        format_output_titles(interpreter, experiment.labels)[output_index] for output_index in varied_indices
    ]
    class_indices, confidences = (
        array.reshape(grid.shape[:2]) for array in (decoded.classes, decoded.confidences)
    )
    region_labels = (*experiment.labels, ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL)
    is_below_threshold = confidences < experiment.settings.threshold
    region_indices = np.select(
        [class_indices == NO_CLASS, is_below_threshold],
        [len(region_labels) - 2, len(region_labels) - 1],
        class_indices,
    )
    colors: list[int | str] = [*range(len(experiment.labels)), "text", "faint"]
    current_position = outputs[varied_indices].tolist()

    def draw_figure(canvas: Canvas) -> None:
        if len(varied_indices) == 2:
            canvas.set_axes(names[0], names[1], grid=False)
        else:
            canvas.set_axes(names[0], y_scale=[""], grid=False)
        canvas.set_limits((-1.06, 1.06), (-1.06, 1.06))
        opacity = np.where(region_indices < len(experiment.labels), 0.2 + 0.45 * confidences, 0.22)
        canvas.draw_image(
            canvas.colors.make_rgba_image(colors, region_indices, opacity), _OUTPUT_RANGE, _OUTPUT_RANGE
        )
        for region_index in np.unique(region_indices).tolist():
            canvas.add_legend_entry(region_labels[region_index], colors[region_index], opacity=0.6)
        canvas.draw_points(
            current_position[0], current_position[1:] or 0, "The outputs now", "text", size=13, opacity=1
        )

    subsample = np.s_[::_TABLE_STRIDE, ::_TABLE_STRIDE]
    output_columns = {
        name: grid[subsample][..., output_index].ravel()
        for name, output_index in zip(names, varied_indices, strict=True)
    }
    prediction_column = {
        "Answer": [region_labels[region_index] for region_index in region_indices[subsample].ravel()]
    }
    return Figure(
        "Where each answer lies", draw_figure, lambda: make_table(output_columns | prediction_column)
    )
