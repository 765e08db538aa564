"""Beta calibration of signed network outputs to class probabilities, for any output code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices

# An inverted output is a difference of outputs, so it is too noisy to resolve probabilities under 1%.
MAX_INVERTED_OUTPUT = 0.98
_MIN_MEMBERSHIP, _MAX_OUTPUT = 1e-6, 10.0
# The positive linear weight keeps the order of outputs that the logarithms clip.
_MIN_WEIGHTS = np.array([0.0, 0.0, 1e-3])
_WEIGHT_PENALTY, _BIAS_PENALTY = 2.0, 1.0
# Biases can change which class is the most probable, so each must lower the deviance by this much.
_MIN_DEVIANCE_GAIN_PER_BIAS = 4.0
_MAX_CLASS_COUNT_FOR_BIASES = 30
_MAX_ITERATION_COUNT, _TOLERANCE = 30, 1e-4


@dataclass(frozen=True, eq=False)
class OutputCode:
    """How outputs relate to classes. Without either matrix, each class has its own output."""

    # (classes, outputs): sums the transformed outputs into one logit per class.
    matrix: Array | None = None
    # (classes, outputs + 1): the affine map from the outputs to one signed output per class.
    inverse: Array | None = None

    def invert_outputs(self, outputs: Array) -> Array:
        if self.inverse is None:
            return outputs
        return (outputs @ self.inverse[:, :-1].T + self.inverse[:, -1]).clip(
            -MAX_INVERTED_OUTPUT, MAX_INVERTED_OUTPUT
        )

    def sum_logits(self, values: Array) -> Array:
        return values if self.matrix is None else values @ self.matrix.T


def build_output_code(matrix: Array, skips_zero_targets: bool) -> OutputCode:
    """Return the `OutputCode` of the (classes, outputs) code `matrix`.

    Trained outputs are the probability-weighted mean of the codes. If the codes are affinely independent,
    that mean determines the probabilities, and is inverted.
    """
    augmented = np.column_stack([matrix, np.ones(len(matrix))])
    if skips_zero_targets or len(matrix) == 2 or np.linalg.matrix_rank(augmented) < len(matrix):
        return OutputCode(matrix)
    inverse = 2 * np.linalg.pinv(augmented).T
    inverse[:, -1] -= 1
    return OutputCode(inverse=inverse)


@dataclass(frozen=True)
class Calibration:
    """softmax(code · g(outputs) + biases), with g(y) = weights · (ln m, -ln(1 - m), y), m = (y + 1) / 2."""

    weights: tuple[float, ...] = (0.5, 0.5, 1e-3)
    biases: tuple[float, ...] = ()  # one per class; empty if all are zero
    # The number of held-out rows that it was fitted on; 0 for the network's own, uncalibrated probabilities.
    row_count: int = 0

    def transform_outputs(self, outputs: Any) -> Any:
        """Return g(`outputs`), for an array or a symbolic expression."""
        terms = zip(_compute_basis(outputs), self.weights, strict=True)
        first, *others = (values * weight for values, weight in terms)
        return sum(others, first)

    def compute_probabilities(self, outputs: Array, code: OutputCode) -> Array:
        """Return the (rows, classes) probabilities for signed `outputs`."""
        logits = code.sum_logits(self.transform_outputs(code.invert_outputs(outputs))) + (self.biases or 0.0)
        return np.exp(_compute_log_softmax(logits.T)).T


def build_prior_calibration(is_softmax: bool, class_counts: Sequence[int] = ()) -> Calibration:
    """Return the network's own probabilities. `class_counts` undoes training with balanced classes."""
    calibration = Calibration((1.0, 0.0, 1e-3)) if is_softmax else Calibration()
    if not len(class_counts):
        return calibration
    log_counts = np.log(np.add(class_counts, 0.5))
    return replace(calibration, biases=tuple((log_counts - log_counts.mean()).tolist()))


def fit_calibration(outputs: Array, actual: Indices, code: OutputCode, prior: Calibration) -> Calibration:
    """Return the maximum a posteriori calibration of held-out `outputs`, with a normal prior at `prior`."""
    features = np.array(
        [code.sum_logits(values).T for values in _compute_basis(code.invert_outputs(outputs))]
    )
    features -= features.mean(axis=1, keepdims=True)
    class_count, row_count = features.shape[1:]
    prior_biases = np.array(prior.biases or np.zeros(class_count))
    # Platt's smoothing keeps the weights finite if every row is classified correctly.
    smoothing = 1 / (row_count + 2)
    targets = np.where(
        np.arange(class_count)[:, None] == actual, 1 - smoothing, smoothing / (class_count - 1)
    )
    problem = _Problem(features, targets, np.array(prior.weights), prior_biases)
    parameters, loss = problem.minimize(problem.prior_weights)
    if class_count <= _MAX_CLASS_COUNT_FOR_BIASES:
        with_biases, biased_loss = problem.minimize(np.append(parameters, np.zeros(class_count)))
        if prior.biases or 2 * (loss - biased_loss) > _MIN_DEVIANCE_GAIN_PER_BIAS * (class_count - 1):
            parameters, prior_biases = with_biases, prior_biases + with_biases[3:]
    biases = tuple(prior_biases.tolist()) if prior_biases.any() else ()
    return Calibration(tuple(parameters[:3].tolist()), biases, row_count)


@dataclass(frozen=True, eq=False)
class _Problem:
    """Penalized cross-entropy. The parameters are the 3 weights, then optionally a bias change per class."""

    features: Array  # (3, classes, rows)
    targets: Array  # (classes, rows)
    prior_weights: Array
    prior_biases: Array

    def minimize(self, parameters: Array) -> tuple[Array, float]:
        """Return the optimum and its loss, by projected Newton steps from `parameters`."""
        bias_count = len(parameters) - 3
        center = np.append(self.prior_weights, np.zeros(bias_count))
        minimum = np.append(_MIN_WEIGHTS, np.full(bias_count, -np.inf))
        # Outputs of small magnitude need large weights, so the prior widens with them.
        variances = np.square(self.features).mean(axis=(1, 2))
        penalties = np.append(_WEIGHT_PENALTY * variances.clip(1e-6, 1), np.full(bias_count, _BIAS_PENALTY))

        def evaluate_loss(values: Array) -> tuple[float, Array]:
            biases = self.prior_biases + (values[3:] if bias_count else 0)
            log_probabilities = _compute_log_softmax(
                np.tensordot(values[:3], self.features, 1) + biases[:, None]
            )
            penalty = penalties @ np.square(values - center) / 2
            return float(penalty - np.vdot(self.targets, log_probabilities)), log_probabilities

        loss, log_probabilities = evaluate_loss(parameters)
        for _ in range(_MAX_ITERATION_COUNT):
            gradient, hessian = self._compute_derivatives(np.exp(log_probabilities), bias_count > 0)
            gradient += penalties * (parameters - center)
            step = _solve_bounded_step(hessian + np.diag(penalties), gradient, minimum - parameters)
            if -(gradient @ step) < _TOLERANCE:
                break
            while (trial := evaluate_loss(parameters + step))[0] > loss and np.abs(step).max() > 1e-9:
                step /= 2
            parameters, (loss, log_probabilities) = parameters + step, trial
        return parameters, loss

    def _compute_derivatives(self, probabilities: Array, has_biases: bool) -> tuple[Array, Array]:
        residuals, flat_features = probabilities - self.targets, self.features.reshape(3, -1)
        weighted = probabilities * (
            self.features - (self.features * probabilities).sum(axis=1, keepdims=True)
        )
        gradient, hessian = flat_features @ residuals.ravel(), weighted.reshape(3, -1) @ flat_features.T
        if not has_biases:
            return gradient, hessian
        cross = weighted.sum(axis=2)
        bias_hessian = np.diag(probabilities.sum(axis=1)) - probabilities @ probabilities.T
        return np.append(gradient, residuals.sum(axis=1)), np.block(
            [[hessian, cross], [cross.T, bias_hessian]]
        )


def _solve_bounded_step(hessian: Array, gradient: Array, minimum: Array) -> Array:
    """Return the minimizer of the quadratic model with step >= `minimum`, by trying each active set."""
    steps = []
    for active_set in range(2 ** len(_MIN_WEIGHTS)):
        is_free = (active_set >> np.minimum(np.arange(len(gradient)), len(_MIN_WEIGHTS))) & 1 == 0
        step = np.where(is_free, 0, minimum)
        step[is_free] = -np.linalg.solve(
            hessian[np.ix_(is_free, is_free)], (gradient + hessian @ step)[is_free]
        )
        if (step >= minimum).all():
            steps.append(step)
    return min(steps, key=lambda step: float(step @ (gradient + hessian @ step / 2)))


def _compute_basis(outputs: Any) -> list[Any]:
    memberships = ((outputs + 1) / 2).clip(_MIN_MEMBERSHIP, 1 - _MIN_MEMBERSHIP)
    return [np.log(memberships), -np.log(1 - memberships), outputs.clip(-_MAX_OUTPUT, _MAX_OUTPUT)]


def _compute_log_softmax(logits: Array) -> Array:
    """Normalize `logits`, of shape (classes, rows)."""
    shifted = np.ascontiguousarray(logits)
    shifted = shifted - shifted.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
