"""Learning curves: training and validation error by epoch."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.table import Table, make_table
from neurosim.engine.fit_request import EarlyStoppingMode, TrainingHistory
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.presentation.epochs import format_epoch
from neurosim.project.run import Run
from neurosim.settings.settings import Settings

TITLE = "Error during training"
# A linear axis ends at this multiple of the initial error, so that divergence does not flatten the curves.
_MAX_INITIAL_ERROR_MULTIPLE = 10


def build_learning_curve_figure(
    history: TrainingHistory, settings: Settings, log: bool = False, replay_epoch: float | None = None
) -> Figure:
    """Plot the learning curves of `history`, with a vertical line at `replay_epoch`."""
    epochs, restored_epoch = history.epochs, history.restored_epoch

    def draw_figure(canvas: Canvas) -> None:
        _configure_axes(canvas, [history], f"{history.loss_label} (scaled)", log)
        canvas.draw_line(epochs, history.training_losses, "Training", "training")
        if np.isfinite(history.validation_losses).any():
            canvas.draw_line(epochs, history.validation_losses, "Validation", "validation", "dashed")
            if settings.early_stopping != EarlyStoppingMode.OFF:
                canvas.draw_reference_line(
                    x=restored_epoch, name=f"Kept: epoch {format_epoch(restored_epoch)}", color="good"
                )
                canvas.draw_points(
                    restored_epoch,
                    get_error_at_epoch(history, history.validation_losses, restored_epoch),
                    color="good",
                    size=11,
                    opacity=1,
                )
                if restored_epoch < epochs[-1]:
                    canvas.draw_x_span(restored_epoch, epochs[-1], "No gain")
        if len(epochs) == 1:
            canvas.draw_points(epochs, history.training_losses, color="training")
        if replay_epoch is not None:
            canvas.draw_reference_line(x=replay_epoch, color="text", style="solid")

    columns = {
        "Epoch": epochs,
        "Training error": history.training_losses,
        "Validation error": history.validation_losses,
    }
    return Figure(TITLE, draw_figure, lambda: make_table(columns))


def build_curve_comparison_figure(runs: Sequence[Run], log: bool = False) -> Figure:
    """Plot each run's learning curves and restored epoch in one colour. Pruned runs have none."""
    histories = [run.history for run in runs if len(run.history.epochs)]

    def draw_figure(canvas: Canvas) -> None:
        _configure_axes(canvas, histories or [runs[0].history], "Scaled error", log)
        for color, run in enumerate(runs):
            history, name = run.history, f"Run {run.number}"
            if not len(history.epochs):
                continue
            name += f" ({history.loss_label})" * (history.loss_label != _get_measure_label(histories))
            canvas.draw_line(history.epochs, history.training_losses, name, color)
            if np.isfinite(history.validation_losses).any():
                canvas.draw_line(history.epochs, history.validation_losses, "", color, "dashed")
                restored_epoch = history.restored_epoch
                canvas.draw_points(
                    restored_epoch,
                    get_error_at_epoch(history, history.validation_losses, restored_epoch),
                    color=color,
                    size=10,
                    opacity=1,
                )
        if any(np.isfinite(history.validation_losses).any() for history in histories):
            canvas.draw_line([], [], "Validation", "muted", "dashed")

    def build_table() -> Table:
        return make_table(
            {
                "Run": np.concatenate([np.full(len(run.history.epochs), run.number) for run in runs]),
                "Epoch": np.concatenate([run.history.epochs for run in runs]),
                "Training error": np.concatenate([run.history.training_losses for run in runs]),
                "Validation error": np.concatenate([run.history.validation_losses for run in runs]),
            }
        )

    return Figure(_get_measure_label(histories or [runs[0].history]), draw_figure, build_table)


def get_error_at_epoch(history: TrainingHistory, errors: Array, epoch: float) -> float:
    """Return the element of `errors` at the evaluation nearest to `epoch`."""
    return float(errors[np.abs(history.epochs - epoch).argmin()]) if len(errors) else np.nan


def _get_measure_label(histories: Sequence[TrainingHistory]) -> str:
    measures = {history.loss_label for history in histories}
    return measures.pop() if len(measures) == 1 else "Error (the measures differ)"


def _configure_axes(canvas: Canvas, histories: Sequence[TrainingHistory], y_title: str, log: bool) -> None:
    canvas.set_axes("Epoch", y_title, y_scale="log" if log else "linear")
    lines = [
        line[np.isfinite(line)]
        for run_history in histories
        for line in (run_history.training_losses, run_history.validation_losses)
    ]
    if not (lines := [line for line in lines if len(line)]):
        return
    last_epoch = max(history.epochs.max(initial=0) for history in histories) or 1
    y_max = min(
        max(line.max() for line in lines), _MAX_INITIAL_ERROR_MULTIPLE * max(line[0] for line in lines)
    )
    canvas.set_limits(
        (-0.015 * last_epoch, 1.015 * last_epoch), None if log or y_max <= 0 else (0, 1.05 * y_max)
    )
