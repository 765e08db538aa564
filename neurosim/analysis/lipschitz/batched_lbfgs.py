"""Batched L-BFGS for many small problems. Unlike SciPy's, it yields after every evaluation."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from neurosim.core.arrays import Array

_HISTORY_SIZE = 20
_MAX_STEP = 2.0


def minimize_batched(
    evaluate: Callable[[Array], tuple[Array, Array]], point: Array, limit: float
) -> Iterator[Array]:
    """Yield improving iterates, (problems, variables), within ±`limit` until no problem improves.

    `evaluate` returns each problem's value and gradient.
    """
    value, gradient = evaluate(point)
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=_HISTORY_SIZE)
    scale = 0.5 / np.maximum(np.abs(gradient).max(axis=1, keepdims=True), 1e-12)
    step_size = np.ones_like(scale)
    while True:
        yield point
        step = -_apply_inverse_hessian(gradient, history, scale)
        step *= step_size / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _MAX_STEP)
        step = np.clip(point + step, -limit, limit) - point
        if np.abs(_compute_row_dots(step, gradient)).max() < 1e-9:
            return
        new_value, new_gradient = evaluate(point + step)
        is_improved = (new_value < value)[:, None]
        gradient_change = new_gradient - gradient
        curvature = _compute_row_dots(step, gradient_change)
        # A rejected step still provides curvature information.
        has_curvature = curvature > 1e-14
        history.append((step, gradient_change, has_curvature / np.where(has_curvature, curvature, 1)))
        scale = np.where(
            has_curvature,
            curvature / np.where(has_curvature, _compute_row_dots(gradient_change, gradient_change), 1),
            scale,
        )
        step_size = np.where(is_improved, np.minimum(1, 4 * step_size), step_size / 2)
        point, gradient = (
            np.where(is_improved, point + step, point),
            np.where(is_improved, new_gradient, gradient),
        )
        value = np.minimum(value, new_value)


def _apply_inverse_hessian(
    gradient: Array, history: deque[tuple[Array, Array, Array]], scale: Array
) -> Array:
    """Multiply `gradient` by the inverse Hessian estimate with the L-BFGS two-loop recursion."""
    result, alphas = gradient, []
    for step, gradient_change, rho in reversed(history):
        alphas.append(rho * _compute_row_dots(step, result))
        result = result - alphas[-1] * gradient_change
    result = scale * result
    for (step, gradient_change, rho), alpha in zip(history, reversed(alphas), strict=True):
        result = result + (alpha - rho * _compute_row_dots(gradient_change, result)) * step
    return result


def _compute_row_dots(first: Array, second: Array) -> Array:
    return np.vecdot(first, second)[:, None]
