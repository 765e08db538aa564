"""All error measures of a set of network outputs, for reporting."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.scores import Score
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import LOSSES, compute_row_losses

# Any other entry of LOSSES is reported under its own label.
_BUILTIN_MEASURES = ("mse", "tolerance", "l1", "max", "kl", "reliability")


@dataclass(frozen=True)
class ErrorMeasure:
    name: str
    formula: str
    score: Score


def compute_error_measures(
    outputs: Array,
    targets: Array,
    objective: Objective,
    activation: str = "linear",
    epsilon: float = 0.0,
    weights: Array | None = None,
    clusters: Indices | None = None,
) -> list[ErrorMeasure]:
    """Return the applicable measures. `outputs` and `targets` have shape (rows, outputs)."""

    def compute_losses(measure: str) -> Array:
        with np.errstate(all="ignore"):
            return compute_row_losses(replace(objective, loss_key=measure), activation, outputs, targets)

    def add_mean(name: str, formula: str, losses: Array) -> None:
        measures.append(ErrorMeasure(name, formula, scores.estimate_positive_mean(losses, clusters)))

    def add_loss(key: str, name: str = "") -> None:
        add_mean(name or LOSSES[key].label, LOSSES[key].formula, compute_losses(key))

    measures: list[ErrorMeasure] = []
    squared_errors = compute_losses("mse")
    add_loss("mse", "MSE")
    measures.append(ErrorMeasure("RMSE", "√MSE", scores.estimate_root_mean(squared_errors, clusters)))
    if weights is not None:
        add_mean(
            "Weighted MSE", "mean (weight · Σ e²) / mean weight", squared_errors * weights / weights.mean()
        )
    if any(objective.tolerance):
        formula = f"{LOSSES['tolerance'].formula}, with tolerance = {format_number(objective.tolerance[0])}"
        add_mean("Tolerance MSE", formula, compute_losses("tolerance"))
    if epsilon:
        formula = f"MSE / ε², with ε = {format_number(epsilon)}"
        add_mean("MSE in units of ε", formula, squared_errors / epsilon / epsilon)
    add_loss("l1", "L1")
    if outputs.shape[1] > 1:
        add_loss("max")
    maximum_error = Score(float(compute_losses("max").max()), np.nan, np.nan)
    measures.append(ErrorMeasure("Maximum error", "the largest |e| of any row", maximum_error))
    if objective.project_outputs is not None:
        if activation == "softmax":
            add_loss("kl", "Kullback–Leibler")
        elif ACTIVATIONS[activation].is_bounded:
            add_mean(
                "Kullback–Leibler",
                f"{LOSSES['kl'].formula}, plus the same for 1 − p and 1 − q",
                compute_losses("kl"),
            )
        add_loss("reliability")
    for key in LOSSES:
        if key not in _BUILTIN_MEASURES:
            with suppress(UserError):
                add_loss(key)
    target_mask = (targets != 0) if objective.skip_zero_targets else np.ones(targets.shape, dtype=bool)
    relative_variance = _compute_mean_relative_variance(outputs, targets, target_mask, clusters)
    return [
        *measures,
        ErrorMeasure("Average relative variance", "mean e² / variance of d", relative_variance),
    ]


def _compute_mean_relative_variance(
    outputs: Array, targets: Array, target_mask: Array, clusters: Indices | None
) -> Score:
    ratios = [
        scores.compute_relative_variance(
            actual[row_mask], predicted[row_mask], None if clusters is None else clusters[row_mask]
        )
        for actual, predicted, row_mask in zip(targets.T, outputs.T, target_mask.T, strict=True)
        if row_mask.any()
    ]
    intervals = np.array([(ratio.value, ratio.low, ratio.high) for ratio in ratios])
    return Score(*intervals.mean(axis=0).tolist())
