"""Adam (Kingma and Ba, 2015)."""

import math

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine.fit_request import TrainingConfig
from neurosim.engine.kernels import allocate_aligned_zeros
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.base import Optimizer

# The automatic peak learning rate is this, divided by sqrt(max(input count, 4)).
_PEAK_RATE = 0.12


class Moments:
    """Adam's first and second moments. Scalars are stored as arrays to avoid a conversion per NumPy call."""

    def __init__(self, shape: tuple[int, ...], beta2: float) -> None:
        self._first_moment, self._second_moment = (
            allocate_aligned_zeros(shape, np.float32),
            allocate_aligned_zeros(shape, np.float32),
        )
        self._beta2, self._update_count = beta2, 0
        self._betas = np.array(0.9, np.float32), np.array(beta2, np.float32)
        self._scalar = np.zeros((), np.float32)

    def convert_to_update(self, gradient: Array, learning_rate: float) -> None:
        """Update the moments and overwrite `gradient` with the parameter update."""
        first_moment, second_moment, scalar = self._first_moment, self._second_moment, self._scalar
        self._update_count += 1
        bias_correction = math.sqrt((1 - self._beta2**self._update_count) / (1 - self._beta2))
        first_moment *= self._betas[0]
        first_moment += gradient
        second_moment *= self._betas[1]
        second_moment += np.square(gradient, gradient)
        np.sqrt(second_moment, gradient)
        scalar[()] = 1e-8 * bias_correction
        gradient += scalar
        np.divide(first_moment, gradient, gradient)
        scalar[()] = learning_rate * bias_correction * 0.1 / (1 - 0.9**self._update_count)
        gradient *= scalar

    def select_networks(self, network_mask: Mask) -> None:
        self._first_moment, self._second_moment = (
            self._first_moment[network_mask],
            self._second_moment[network_mask],
        )


class Adam(Optimizer):
    label = "Adam"

    @classmethod
    def get_peak_learning_rate(cls, config: TrainingConfig, input_count: int) -> float:
        return _PEAK_RATE / math.sqrt(max(input_count, 4))

    def _initialize_state(self) -> None:
        self._moments = Moments(self._objective_function.parameters.shape, 0.999)
        input_counts = self._context.layer_sizes[:, 0].tolist()
        self._peak_rates = np.array(
            [[self.get_peak_learning_rate(self._config, count)] for count in input_counts], np.float32
        )

    def step(self, step_number: int) -> Pausable[None]:
        objective_function = self._objective_function
        yield from objective_function.compute_gradient()
        update = objective_function.gradient
        if self._config.learning_rate:
            self._moments.convert_to_update(update, self._config.learning_rate)
        else:
            self._moments.convert_to_update(update, self._context.get_learning_rate_scale(step_number))
            update *= self._peak_rates
        objective_function.parameters -= update

    def select_networks(self, network_mask: Mask) -> None:
        super().select_networks(network_mask)
        self._moments.select_networks(network_mask)
