"""Plots of Lipschitz bounds, certified radii and recoded features."""

import math
from dataclasses import dataclass

import numpy as np

from neurosim.analysis.lipschitz.results import CertifiedRadii
from neurosim.core.formatting import format_number
from neurosim.data.recoding import Recoding, recode_values
from neurosim.data.table import Table, make_table
from neurosim.engine.fit_request import TrainingHistory
from neurosim.plots.canvas import Canvas
from neurosim.plots.figure import Figure
from neurosim.plots.palette import Color
from neurosim.presentation.lipschitz_text import format_empirical_constant
from neurosim.project.results.lipschitz import LipschitzAnalysis

_SAMPLE_COLOR, _NETWORK_COLOR = 2, 4


@dataclass(frozen=True)
class _BoundRow:
    """One row of the comparison plot: a value, or the interval from `low` to `high`."""

    name: str
    low: float
    high: float
    text: str
    color: Color
    low_text: str = ""


def _build_bound_rows(analysis: LipschitzAnalysis, current_analysis: LipschitzAnalysis) -> list[_BoundRow]:
    sample, network = analysis.sample, analysis.network
    bound_rows = [
        _BoundRow(
            "Sample constant", sample.value, sample.value, format_empirical_constant(sample), _SAMPLE_COLOR
        )
    ]
    if format_empirical_constant(current_analysis.sample) != format_empirical_constant(sample):
        bound_rows.append(
            _BoundRow(
                "Sample constant now",
                current_analysis.sample.value,
                current_analysis.sample.value,
                format_empirical_constant(current_analysis.sample),
                _SAMPLE_COLOR,
            )
        )
    if network is not None:
        lower_text, upper_text = (
            f"lower bound {format_number(network.lower_bound)}",
            f"upper bound {format_number(network.upper_bound)}",
        )
        bound_rows.append(
            _BoundRow(
                "The network",
                network.lower_bound,
                network.upper_bound,
                upper_text,
                _NETWORK_COLOR,
                lower_text,
            )
        )
        bound_rows.append(
            _BoundRow(
                "Product of norms",
                network.norm_product_bound,
                network.norm_product_bound,
                format_number(network.norm_product_bound),
                "muted",
            )
        )
    architecture_bounds = {analysis.architecture_bound: "Ceiling"}
    architecture_bounds.setdefault(current_analysis.architecture_bound, "Ceiling now")
    return bound_rows + [
        _BoundRow(name, bound, bound, format_number(bound), "text")
        for bound, name in architecture_bounds.items()
        if math.isfinite(bound)
    ]


def build_bounds_comparison_figure(
    analysis: LipschitzAnalysis, current_analysis: LipschitzAnalysis
) -> Figure:
    bound_rows, empirical_constant = _build_bound_rows(analysis, current_analysis), analysis.sample.value
    plottable_values = [
        value
        for bound_row in bound_rows
        for value in (bound_row.low, bound_row.high)
        if 1e-100 < value < 1e100
    ] or [1.0]
    padding_factor = max(4, (max(plottable_values) / min(plottable_values)) ** 0.4)
    left, right = min(plottable_values) / padding_factor, max(plottable_values) * padding_factor

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("", "", "log", [bound_row.name for bound_row in bound_rows])
        canvas.set_limits(x=(left, right))
        if empirical_constant > left:
            canvas.draw_x_span(left, empirical_constant, "Too smooth for an exact fit")
        for row_index, bound_row in enumerate(bound_rows):
            low, high = np.clip(
                np.nan_to_num([bound_row.low, bound_row.high]), left * padding_factor**0.3, right
            )
            if high > low:
                canvas.draw_bars([row_index], [high], "", bound_row.color, True, 0.3, low, 0.45)
            canvas.draw_points(
                [low, high], [row_index, row_index], color=bound_row.color, size=10, opacity=1, symbol="o"
            )
            canvas.draw_text(high, row_index, f"  {bound_row.text}", anchor=(0, 0.5))
            canvas.draw_text(low, row_index, f"{bound_row.low_text}  ", anchor=(1, 0.5))

    def build_table() -> Table:
        names, lows, highs = zip(
            *((bound_row.name, bound_row.low, bound_row.high) for bound_row in bound_rows), strict=True
        )
        return make_table({"Lipschitz constant": names, "From": lows, "To": highs})

    return Figure("Lipschitz constants, on a logarithmic scale", draw_figure, build_table)


def _configure_epoch_axis(canvas: Canvas, history: TrainingHistory) -> None:
    canvas.set_limits(x=(0, 1.05 * float(np.max(history.epochs, initial=1e-9))))
    canvas.draw_reference_line(history.restored_epoch, name="Kept")


def build_bounds_history_figure(analysis: LipschitzAnalysis, history: TrainingHistory) -> Figure:
    bounds_history, final_bounds, empirical_constant = (
        analysis.bounds_history,
        analysis.network,
        analysis.sample.value,
    )
    assert bounds_history is not None and final_bounds is not None
    # An untrained network can be constant, and a bound of 0 cannot be drawn on a log axis.
    epochs, lower_bound, upper_bound = (
        values[bounds_history.lower_bounds > 0]
        for values in (bounds_history.epochs, bounds_history.lower_bounds, bounds_history.upper_bounds)
    )

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Epoch", "", y_scale="log")
        canvas.draw_band(epochs, lower_bound, upper_bound, color=_NETWORK_COLOR)
        canvas.draw_line(epochs, lower_bound, "Lower bound", _NETWORK_COLOR)
        canvas.draw_line(epochs, upper_bound, "Quick upper bound", _NETWORK_COLOR, "dotted")
        canvas.draw_line(
            [0, np.max(history.epochs, initial=0)],
            [empirical_constant, empirical_constant],
            "Sample constant",
            _SAMPLE_COLOR,
            "dashed",
        )
        canvas.draw_points(
            [history.restored_epoch] * 2,
            [final_bounds.lower_bound, final_bounds.upper_bound],
            color=_NETWORK_COLOR,
            symbol="o",
        )
        _configure_epoch_axis(canvas, history)

    return Figure("Lipschitz constant", draw_figure)


def build_error_history_figure(history: TrainingHistory) -> Figure:
    # Exclude the first epochs from the y range: their large errors would flatten the curves.
    later_errors = np.stack([history.training_losses, history.validation_losses])[
        :, history.epochs >= history.epochs.max(initial=0) / 25
    ]
    max_error = float(later_errors[np.isfinite(later_errors)].max(initial=0))

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Epoch", "")
        canvas.set_limits(y=(0, 1.4 * max_error) if max_error > 0 else None)
        canvas.draw_line(history.epochs, history.training_losses, "Training", "training")
        if np.isfinite(history.validation_losses).any():
            canvas.draw_line(history.epochs, history.validation_losses, "Validation", "validation", "dashed")
        _configure_epoch_axis(canvas, history)

    return Figure(history.loss_label, draw_figure)


def build_certified_radii_figure(radii: CertifiedRadii) -> Figure:
    fractions = np.linspace(0, 1, 201)
    distances = np.quantile(radii.representative_values, fractions, method="lower")

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes("Distance moved, in scaled inputs", "% of rows")
        canvas.set_limits(y=(0, 102))
        canvas.draw_line(np.append(0, distances), np.append(100, 100 * (1 - fractions)), color=_NETWORK_COLOR)

    return Figure("Rows that provably keep their answer", draw_figure)


def build_recoded_features_figure(recoding: Recoding, low: float, high: float) -> Figure:
    values = np.linspace(low, high, 400)
    features = recode_values(np, recoding, values, low, high)

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(recoding.column, "Signal")
        for index, (name, feature) in enumerate(zip(recoding.feature_names, features, strict=True)):
            canvas.draw_line(values, feature, name, index, ("solid", "dashed", "dotted")[index % 3])

    return Figure("What the network will see", draw_figure)
