"""Loss functions on signed outputs. Arrays are (networks, outputs, rows) unless stated."""

from abc import ABC, abstractmethod

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.fit_request import Objective


class Loss(ABC):
    """A loss function bound to an `Objective` and to the output layer's activation."""

    label: str
    # For an axis that is too short for `label`.
    short_label = "Error"
    # In terms of the output y, the target d and e = y − d. Sums run over outputs, and means over rows.
    formula = ""
    # Whether `compute_gradient` differentiates by the output pre-activations instead of the signed outputs.
    uses_pre_activation_gradient = False
    # The true gradient is `compute_gradient` times this factor; the caller applies it with the row weights.
    gradient_scale = 1.0
    needs_classes = False
    needs_bounded_outputs = False
    # Optimizers that estimate curvature cannot minimize a loss whose gradient is discontinuous.
    is_nonsmooth = False

    def __init__(self, objective: Objective, activation: str) -> None:
        self._objective = objective
        self._activation = activation

    @abstractmethod
    def compute_losses(self, outputs: Array, targets: Array) -> Array:
        """Return the loss of each row, with shape (networks, rows)."""

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        """Return the gradient, divided by `gradient_scale`, in a new array that the caller may overwrite."""
        return self.mask_skipped_targets(outputs - targets, targets)

    def mask_skipped_targets(self, terms: Array, targets: Array) -> Array:
        """Zero `terms` in place where `targets` is 0, if the objective skips zero targets."""
        if self._objective.skip_zero_targets:
            terms *= targets != 0
        return terms


class _SquaredLoss(Loss):
    label = "Mean squared error"
    short_label = "MSE"
    formula = "mean Σ e²"
    gradient_scale = 2.0

    def compute_losses(self, outputs: Array, targets: Array) -> Array:
        return np.square(self.compute_gradient(outputs, targets)).sum(axis=1)


class _ToleranceLoss(_SquaredLoss):
    label = "Squared error beyond the tolerance"
    short_label = "Tolerance MSE"
    formula = "mean Σ max(0, |e| − tolerance)²"

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        residuals = super().compute_gradient(outputs, targets)
        tolerance = np.array(self._objective.tolerance or (0,), residuals.dtype)[:, None]
        residuals -= np.minimum(np.maximum(residuals, -tolerance), tolerance)
        return residuals


class _ReliabilityLoss(_SquaredLoss):
    label = "Reliability error"
    short_label = "Reliability error"
    formula = "mean Σ (y − z)², where z is the nearest output with margin ε"
    needs_classes = True

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        if self._objective.project_outputs is None:
            raise UserError("The reliability measure needs classes. Choose another error measure.")
        residuals = np.subtract(
            outputs, self._objective.project_outputs(outputs, targets), dtype=outputs.dtype
        )
        return self.mask_skipped_targets(residuals, targets)


class _AbsoluteLoss(Loss):
    label = "Mean absolute error"
    short_label = "MAE"
    formula = "mean Σ |e|"
    is_nonsmooth = True

    def compute_losses(self, outputs: Array, targets: Array) -> Array:
        return np.abs(super().compute_gradient(outputs, targets)).sum(axis=1)

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        return np.sign(super().compute_gradient(outputs, targets))


class _MaxAbsoluteLoss(Loss):
    label = "Mean of the largest output error"
    short_label = "Largest error"
    formula = "mean max |e|"
    is_nonsmooth = True

    def compute_losses(self, outputs: Array, targets: Array) -> Array:
        return np.abs(super().compute_gradient(outputs, targets)).max(axis=1)

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        residuals = super().compute_gradient(outputs, targets)
        magnitudes = np.abs(residuals)
        # Outputs that tie for the largest residual split the subgradient equally.
        is_largest = (magnitudes == magnitudes.max(axis=1, keepdims=True)).astype(residuals.dtype)
        return np.sign(residuals) * is_largest / is_largest.sum(axis=1, keepdims=True)


class _KullbackLeiblerLoss(Loss):
    """Kullback–Leibler divergence, differentiated by the pre-activations to keep the gradient finite."""

    label = "Kullback–Leibler divergence"
    short_label = "KL divergence"
    formula = "mean Σ q ln(q / p), with p = (y + 1) / 2 and q = (d + 1) / 2"
    needs_classes = needs_bounded_outputs = True

    def __init__(self, objective: Objective, activation: str) -> None:
        super().__init__(objective, activation)
        function = ACTIVATIONS[activation]
        if not function.is_bounded:
            raise UserError(
                f"Kullback–Leibler needs outputs with limits, and {function.label} outputs have none. "
                "Choose softmax, tanh or logistic outputs, or another error measure."
            )
        # Other activations use the gradient with respect to the outputs.
        self.uses_pre_activation_gradient = activation in ("softmax", "tanh", "logistic", "rational")
        self.gradient_scale = 0.5 if function.is_unsigned and self.uses_pre_activation_gradient else 1.0

    def compute_losses(self, outputs: Array, targets: Array) -> Array:
        terms = _compute_relative_entropy(1 + targets, 1 + outputs)
        if self._activation != "softmax":
            terms += _compute_relative_entropy(1 - targets, 1 - outputs)
        return 0.5 * self.mask_skipped_targets(terms, targets).sum(axis=1)

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        if self._activation == "softmax":
            target_mass = self.mask_skipped_targets(1 + targets, targets)
            residuals = outputs + 1
            residuals *= 0.5 * np.add.reduce(target_mass, axis=1, keepdims=True)
            residuals -= target_mass
            return residuals
        residuals = super().compute_gradient(outputs, targets)
        if self._activation == "rational":
            magnitudes = np.abs(outputs)
            residuals *= (1 - magnitudes) / (1 + magnitudes)
        elif not self.uses_pre_activation_gradient:
            residuals /= np.maximum(1 - outputs * outputs, np.finfo(outputs.dtype).eps)
        return residuals


def _compute_relative_entropy(expected: Array, predicted: Array) -> Array:
    epsilon = np.finfo(predicted.dtype).eps
    return expected * np.log(np.maximum(expected, epsilon) / np.maximum(predicted, epsilon))


LOSSES: dict[str, type[Loss]] = {
    "mse": _SquaredLoss,
    "tolerance": _ToleranceLoss,
    "l1": _AbsoluteLoss,
    "max": _MaxAbsoluteLoss,
    "kl": _KullbackLeiblerLoss,
    "reliability": _ReliabilityLoss,
}


def get_monitored_loss_key(objective: Objective) -> str:
    """Return the `LOSSES` key of the loss that learning curves show and early stopping monitors.

    Kullback–Leibler is replaced by MSE, because a few confident errors raise it while accuracy still
    improves.
    """
    return "mse" if objective.loss_key == "kl" else objective.loss_key


def compute_row_losses(objective: Objective, output_activation: str, outputs: Array, targets: Array) -> Array:
    """Return the loss of each row, for signed `outputs` and `targets` of shape (rows, outputs)."""
    loss = LOSSES[objective.loss_key](objective, output_activation)
    return loss.compute_losses(outputs.T[None].astype(np.float64), targets.T[None].astype(np.float64))[0]
