"""Gradient descent with momentum. With a fixed learning rate it is the standard update rule."""

import numpy as np

from neurosim.engine.fit_request import TrainingConfig
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.base import Optimizer


class GradientDescent(Optimizer):
    label = "Gradient descent (backpropagation)"
    uses_momentum = True

    @classmethod
    def get_peak_learning_rate(cls, config: TrainingConfig, input_count: int = 0) -> float:
        return min(0.3, 1 - config.momentum)

    def _initialize_state(self) -> None:
        self._velocity = np.zeros_like(self._objective_function.parameters)

    def step(self, step_number: int) -> Pausable[None]:
        yield from self._objective_function.compute_gradient()
        gradient, momentum = self._objective_function.gradient, self._config.momentum
        if self._config.learning_rate is None:
            # Clipping the gradient norm makes one rate work for every depth and steepness.
            gradient_norm = np.sqrt(np.vecdot(gradient, gradient))[:, None]
            gradient *= (
                self.get_peak_learning_rate(self._config)
                * self._context.get_learning_rate_scale(step_number)
                / np.maximum(gradient_norm, 1)
            )
        else:
            gradient *= self._config.learning_rate
        self._velocity *= momentum
        self._velocity -= gradient
        self._objective_function.parameters += self._velocity
