"""Muon (Jordan et al., 2024): orthogonalized momentum for the hidden layers' weights, Adam for the rest."""

from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine import cost
from neurosim.engine.fit_request import TrainingConfig
from neurosim.engine.network import ParameterLayout
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.adam import Moments
from neurosim.engine.optimizers.base import Optimizer
from neurosim.engine.optimizers.orthogonalization import (
    compute_preconditioners,
    is_tall,
    orthogonalize_matrices,
)

_MOMENTUM = np.array(0.9, np.float32)
# Peak learning rates. The output weights' rate is divided by sqrt(max(fan-in, 16)).
HIDDEN_RATE, _OUTPUT_RATE, _BIAS_RATE = 0.05, 0.12, 0.012
# A preconditioner serves up to this many steps, and fewer at the start, where the gradients change fastest.
_PRECONDITIONER_INTERVAL = 4
# Momentum that decays towards 0 is flushed at this step interval, before it becomes slow subnormal numbers.
_FLUSH_INTERVAL, _MIN_MOMENTUM = 64, 1e-14


class Muon(Optimizer):
    """Standard Muon with a fixed learning rate; otherwise scheduled, with reused preconditioners."""

    label = "Muon"
    uses_short_schedule = True

    @classmethod
    def get_peak_learning_rate(cls, config: TrainingConfig, input_count: int) -> float:
        return HIDDEN_RATE

    @classmethod
    def estimate_step_seconds(cls, layout: ParameterLayout, row_count: int) -> float:
        multiply_add_count = sum(
            min(sizes) ** 2 * (1.25 * max(sizes) + 1.5 * min(sizes))
            for sizes in pairwise(layout.layer_sizes[:-1])
        )
        return (
            cost.estimate_gradient_step_seconds(layout, row_count)
            + layout.parameter_count * cost.PARAMETER_SECONDS
            + multiply_add_count * cost.MULTIPLY_ADD_SECONDS
        )

    def _initialize_state(self) -> None:
        layout, sizes = self._objective_function.layout, self._context.layer_sizes
        parameters = self._objective_function.parameters
        self._momentum = np.zeros_like(parameters)
        self._shape_factors = np.sqrt(np.maximum(1, sizes[:, 1:-1] / sizes[:, :-2]), dtype=np.float32)
        self._update_norms = np.zeros_like(self._shape_factors)
        self._preconditioners: dict[int, Array] = {}
        self._next_refresh_step = 1
        is_adam_parameter = ~layout.build_weight_mask()
        layout.get_layer_views(is_adam_parameter)[-1][:] = True
        # A tuple, because `select_networks` treats every array attribute as indexed by network.
        self._adam_index = (slice(None), np.flatnonzero(is_adam_parameter))
        rates = np.full_like(parameters, _BIAS_RATE)
        output_rates = _OUTPUT_RATE / np.sqrt(np.maximum(sizes[:, -2], 16))
        layout.get_layer_views(rates)[-1][:, :, 1:] = output_rates[:, None, None]
        self._adam_rates = rates[self._adam_index].copy()
        self._moments = Moments(self._adam_rates.shape, 0.95)
        self._bind_buffers()

    def _bind_buffers(self) -> None:
        """Create the views that each step uses: (gradient, update, flat update) of each hidden layer."""
        layout, gradient = self._objective_function.layout, self._objective_function.gradient
        self._update = np.zeros_like(gradient)
        self._hidden_views = [
            (direction, update, update.reshape(len(update), -1, copy=False))
            for direction, update in zip(
                layout.get_weight_views(gradient)[:-1], layout.get_weight_views(self._update), strict=False
            )
        ]

    def step(self, step_number: int) -> Pausable[None]:
        objective_function = self._objective_function
        yield from objective_function.compute_gradient()
        if learning_rate := self._config.learning_rate:
            self._compute_standard_update(learning_rate)
        else:
            rate_scale = np.array(self._context.get_learning_rate_scale(step_number), np.float32)
            self._compute_preconditioned_update(step_number, rate_scale)
        if objective_function.trainable_mask is not None:
            self._update *= objective_function.trainable_mask
        objective_function.parameters -= self._update

    def _apply_momentum(self, adam_rates: Array | float) -> None:
        """Write Adam's part of `_update`, and replace the gradient with its Nesterov momentum."""
        gradient = self._objective_function.gradient
        adam_update = gradient.take(self._adam_index[1], axis=1)
        self._moments.convert_to_update(adam_update, 1.0)
        adam_update *= adam_rates
        self._update[self._adam_index] = adam_update
        self._momentum += gradient
        self._momentum *= _MOMENTUM
        gradient += self._momentum

    def _compute_standard_update(self, learning_rate: float) -> None:
        self._apply_momentum(learning_rate)
        for index, (direction, update, _) in enumerate(self._hidden_views):
            rates = learning_rate * self._shape_factors[:, index, None, None]
            np.multiply(orthogonalize_matrices(direction), rates, update)

    def _compute_preconditioned_update(self, step_number: int, rate_scales: Array) -> None:
        """`rate_scales` multiplies the peak learning rates. It is a scalar or (networks, 1)."""
        self._apply_momentum(self._adam_rates * rate_scales)
        if step_number % _FLUSH_INTERVAL == 0:
            self._momentum *= np.abs(self._momentum) > _MIN_MOMENTUM
        is_refresh = step_number >= self._next_refresh_step
        if is_refresh:
            self._next_refresh_step = step_number + min(_PRECONDITIONER_INTERVAL, 1 + step_number // 4)
        norms = np.empty_like(self._update_norms)
        for index, (direction, update, flat_update) in enumerate(self._hidden_views):
            if is_refresh:
                self._preconditioners[index] = compute_preconditioners(direction)
            if is_tall(direction):
                np.matmul(direction, self._preconditioners[index], update)
            else:
                np.matmul(self._preconditioners[index], direction, update)
            np.vecdot(flat_update, flat_update, out=norms[:, index])
        np.sqrt(norms, norms)
        if is_refresh:
            self._update_norms = HIDDEN_RATE * self._shape_factors * norms
        # An update from a reused preconditioner is rescaled to the norm of the last exact update.
        factors = rate_scales * self._update_norms / (norms + 1e-20)
        for index, (_, _, flat_update) in enumerate(self._hidden_views):
            flat_update *= factors[:, index, None]

    def select_networks(self, network_mask: Mask) -> None:
        super().select_networks(network_mask)
        self._moments.select_networks(network_mask)
        self._preconditioners = {index: array[network_mask] for index, array in self._preconditioners.items()}
        self._bind_buffers()
