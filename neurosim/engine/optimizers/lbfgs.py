"""Limited-memory BFGS (Nocedal, 1980) with a backtracking line search."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine import cost
from neurosim.engine.network import ParameterLayout
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.base import FullBatchOptimizer

_HISTORY_SIZE = 12
_ARMIJO_CONSTANT = 1e-4
_GRADIENT_TOLERANCE = 1e-6
_MAX_STALLED_STEPS = 5


class Lbfgs(FullBatchOptimizer):
    """Each step evaluates one trial point, which each network accepts or backtracks from independently."""

    label = "L-BFGS"
    default_step_count = 500

    @classmethod
    def estimate_step_seconds(cls, layout: ParameterLayout, row_count: int) -> float:
        gradient_seconds = cost.estimate_gradient_step_seconds(layout, row_count)
        return 2 * gradient_seconds + 40 * layout.parameter_count * cost.PARAMETER_SECONDS

    @classmethod
    def estimate_working_bytes(cls, layout: ParameterLayout, row_count: int) -> int:
        return 8 * (cost.count_activations(layout, row_count) + 30 * layout.parameter_count)

    def _initialize_state(self) -> None:
        network_count, parameter_count = self._objective_function.parameters.shape
        self._displacements, self._gradient_changes = np.zeros(
            (2, network_count, _HISTORY_SIZE, parameter_count)
        )
        # 1 / (s · y), or 0 for an empty slot
        self._inverse_curvatures = np.zeros((network_count, _HISTORY_SIZE))
        self._inverse_hessian_scale, self._step_size = np.ones((2, network_count))
        self._loss = np.zeros(network_count)
        self._stalled_step_count = np.zeros(network_count, int)
        self._gradient = np.zeros((network_count, parameter_count))

    def step(self, step_number: int) -> Pausable[None]:
        objective_function = self._objective_function
        if step_number == 1:
            self._loss = yield from self._evaluate_objective()
            self._gradient = objective_function.gradient.copy()
            self._inverse_hessian_scale = 1 / np.maximum(np.linalg.norm(self._gradient, axis=1), 1)
        previous_parameters = objective_function.parameters.copy()
        displacement = (
            self._compute_direction(step_number) * np.where(self.converged, 0, self._step_size)[:, None]
        )
        objective_function.parameters += displacement
        loss = yield from self._evaluate_objective()
        predicted_change = np.vecdot(displacement, self._gradient)
        is_accepted = (loss <= self._loss + _ARMIJO_CONSTANT * predicted_change) & ~self.converged
        self._store_curvature_pair(
            step_number % _HISTORY_SIZE,
            displacement,
            objective_function.gradient - self._gradient,
            is_accepted,
        )
        self._stalled_step_count = np.where(
            np.abs(self._loss - loss) <= 1e-9 * self._loss, self._stalled_step_count + 1, 0
        )
        self._step_size = np.where(is_accepted, np.minimum(1, 4 * self._step_size), 0.25 * self._step_size)
        objective_function.parameters[~is_accepted] = previous_parameters[~is_accepted]
        self._gradient[is_accepted] = objective_function.gradient[is_accepted]
        self._loss[is_accepted] = loss[is_accepted]
        self.converged |= (np.abs(self._gradient).max(axis=1) < _GRADIENT_TOLERANCE) | (
            self._stalled_step_count >= _MAX_STALLED_STEPS
        )

    def _evaluate_objective(self) -> Pausable[Array]:
        losses = self._objective_function.compute_penalty()
        yield from self._objective_function.compute_gradient(losses)
        return losses

    def _store_curvature_pair(
        self, slot: int, displacement: Array, gradient_change: Array, is_accepted: Array
    ) -> None:
        curvature, squared_change_norm = (
            np.vecdot(displacement, gradient_change),
            np.vecdot(gradient_change, gradient_change),
        )
        is_usable = is_accepted & (curvature > 1e-10 * squared_change_norm) & (squared_change_norm > 0)
        self._displacements[:, slot] = np.where(is_usable[:, None], displacement, 0)
        self._gradient_changes[:, slot] = np.where(is_usable[:, None], gradient_change, 0)
        self._inverse_curvatures[:, slot] = np.where(is_usable, 1 / curvature, 0)
        # An accepted step without positive curvature was too short, so the scale doubles.
        self._inverse_hessian_scale = np.where(
            is_usable,
            curvature / squared_change_norm,
            np.where(is_accepted, 2, 1) * self._inverse_hessian_scale,
        )

    def _compute_direction(self, step_number: int) -> Array:
        """Return the search direction (networks, parameters) by the two-loop recursion."""
        direction = -self._gradient
        newest_first = [
            (step_number - age) % _HISTORY_SIZE for age in range(1, min(step_number, _HISTORY_SIZE + 1))
        ]
        alphas = []
        for slot in newest_first:
            alphas.append(
                self._inverse_curvatures[:, slot] * np.vecdot(self._displacements[:, slot], direction)
            )
            direction -= alphas[-1][:, None] * self._gradient_changes[:, slot]
        direction *= self._inverse_hessian_scale[:, None]
        for slot in reversed(newest_first):
            beta = self._inverse_curvatures[:, slot] * np.vecdot(self._gradient_changes[:, slot], direction)
            direction += (alphas.pop() - beta)[:, None] * self._displacements[:, slot]
        return direction
