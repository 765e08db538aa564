"""Levenberg–Marquardt, with the Bayesian regularisation of MacKay (1992) and Foresee and Hagan (1997)."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine import cost
from neurosim.engine.network import ParameterLayout
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.base import FullBatchOptimizer, TrainingProblem

_MAX_TRIAL_COUNT = 8
_MIN_DAMPING, _MAX_DAMPING = 1e-10, 1e8
# Before the network fits anything, the evidence treats all error as noise and would shrink every weight to 0.
_STEPS_BEFORE_EVIDENCE = 5
_MAX_PARAMETER_COUNT = 1500
_MAX_OPERATION_COUNT = 2e11


class LevenbergMarquardt(FullBatchOptimizer):
    label = "Levenberg–Marquardt"
    default_step_count = 150
    requires_mse = True
    supports_bayesian_decay = True

    @classmethod
    def get_unsupported_reason(cls, problem: TrainingProblem) -> str | None:
        if reason := super().get_unsupported_reason(problem):
            return reason
        parameter_count, row_count = problem.parameter_count, problem.row_count
        if parameter_count > _MAX_PARAMETER_COUNT:
            return (
                f"{cls.label} suits networks of up to {_MAX_PARAMETER_COUNT:,} weights, and this one has "
                f"{parameter_count:,}. Use fewer neurons or another optimizer."
            )
        if row_count * problem.output_count * parameter_count**2 > _MAX_OPERATION_COUNT:
            return (
                f"{cls.label} is too slow for {parameter_count:,} weights on {row_count:,} rows. "
                "Use fewer neurons or Adam."
            )
        return None

    @classmethod
    def estimate_step_seconds(cls, layout: ParameterLayout, row_count: int) -> float:
        parameter_count = layout.parameter_count
        jacobian_row_seconds = (
            parameter_count * 3 * cost.ACTIVATION_SECONDS + parameter_count**2 * cost.MULTIPLY_ADD_SECONDS
        )
        return (
            4 * cost.estimate_gradient_step_seconds(layout, row_count)
            + row_count * layout.layer_sizes[-1] * jacobian_row_seconds
            + 4 * parameter_count**3 * cost.MULTIPLY_ADD_SECONDS
        )

    @classmethod
    def estimate_working_bytes(cls, layout: ParameterLayout, row_count: int) -> int:
        jacobian_size = min(row_count, cost.compute_chunk_size(layout)) * layout.parameter_count
        return 8 * (
            cost.count_activations(layout, row_count) + 2 * jacobian_size + 4 * layout.parameter_count**2
        )

    def _initialize_state(self) -> None:
        objective_function = self._objective_function
        self._damping = np.full(len(objective_function.parameters), 0.1)
        self._min_decay = objective_function.decay.copy()
        self._decay_mask = objective_function.layout.build_weight_mask() & np.ones(
            objective_function.parameters.shape, bool
        )
        if objective_function.trainable_mask is not None:
            self._decay_mask &= objective_function.trainable_mask

    def step(self, step_number: int) -> Pausable[None]:
        objective_function = self._objective_function
        hessian, gradient, losses, residual_counts = yield from self._build_normal_equations()
        if self._config.bayesian and step_number > _STEPS_BEFORE_EVIDENCE:
            self._update_bayesian_decay(hessian, losses, residual_counts)
            yield
        previous_parameters, current_loss = (
            objective_function.parameters.copy(),
            losses + objective_function.compute_penalty(),
        )
        ridge = objective_function.decay * self._decay_mask
        gradient += ridge * previous_parameters
        is_pending = ~self.converged
        for _ in range(_MAX_TRIAL_COUNT):
            damped = _add_to_diagonal(hessian[is_pending], (ridge + self._damping[:, None])[is_pending])
            objective_function.parameters[is_pending] -= np.linalg.solve(
                damped, gradient[is_pending, :, None]
            )[:, :, 0]
            trial_loss = (
                yield from objective_function.compute_monitored_losses(objective_function.loader)
            ) + objective_function.compute_penalty()
            is_improved = is_pending & (trial_loss < current_loss)
            self.converged |= is_improved & (current_loss - trial_loss < 1e-9 * current_loss + 1e-14)
            is_pending &= ~is_improved
            objective_function.parameters[is_pending] = previous_parameters[is_pending]
            self._damping *= np.where(is_improved, 1 / 3, np.where(is_pending, 4, 1))
            np.maximum(self._damping, _MIN_DAMPING * (1 + hessian.max(axis=(1, 2))), out=self._damping)
            if not is_pending.any():
                break
        self.converged |= self._damping > _MAX_DAMPING

    def _build_normal_equations(self) -> Pausable[tuple[Array, Array, Array, Array]]:
        """Return JᵀJ, Jᵀe, eᵀe and the residual count, with e weighted so that eᵀe is the mean loss."""
        objective_function = self._objective_function
        network_count, parameter_count = objective_function.parameters.shape
        hessian, gradient = (
            np.zeros((network_count, parameter_count, parameter_count)),
            np.zeros((network_count, parameter_count)),
        )
        losses, residual_counts = np.zeros((2, network_count))
        for chunk in objective_function.loader:
            sqrt_weights = np.sqrt(chunk.row_weights) * objective_function.get_target_mask(chunk)
            residual_counts += np.count_nonzero(sqrt_weights, axis=(1, 2))
            for output_index in range(sqrt_weights.shape[1]):
                outputs, jacobian = objective_function.compute_jacobian(
                    chunk, output_index, sqrt_weights[:, output_index]
                )
                weighted_residuals = (outputs - chunk.targets[:, output_index]) * sqrt_weights[
                    :, output_index
                ]
                hessian += jacobian @ jacobian.mT
                gradient += np.vecdot(jacobian, weighted_residuals[:, None])
                losses += np.vecdot(weighted_residuals, weighted_residuals)
                yield
        return hessian, gradient, losses, residual_counts

    def _update_bayesian_decay(self, hessian: Array, losses: Array, residual_counts: Array) -> None:
        """Set the weight decay from the effective number of parameters (MacKay's evidence framework)."""
        objective_function = self._objective_function
        ridge = np.maximum(objective_function.decay, 1e-8) * self._decay_mask
        min_damping = _MIN_DAMPING * (1 + hessian.max(axis=(1, 2)))[:, None]
        variances = np.linalg.inv(_add_to_diagonal(hessian.copy(), ridge + min_damping)).diagonal(
            axis1=1, axis2=2
        )
        effective_parameter_count = ((1 - (ridge + min_damping) * variances) * self._decay_mask).sum(axis=1)
        squared_weight_norm = np.vecdot(
            objective_function.parameters * self._decay_mask, objective_function.parameters
        )
        decay = (
            effective_parameter_count
            * losses
            / (
                np.maximum(residual_counts - effective_parameter_count, 1)
                * np.maximum(squared_weight_norm, 1e-12)
            )
        )
        decay = np.maximum(decay[:, None], self._min_decay)
        objective_function.set_decay(np.where(self.converged[:, None], objective_function.decay, decay))


def _add_to_diagonal(matrices: Array, diagonals: Array) -> Array:
    """Add `diagonals` (networks, n) to `matrices` (networks, n, n) in place, and return `matrices`."""
    indices = np.arange(matrices.shape[1])
    matrices[:, indices, indices] += diagonals
    return matrices
