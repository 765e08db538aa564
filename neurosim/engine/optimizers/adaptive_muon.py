"""The optimizer of adaptive training. docs/methods/training.md gives the reason for each part."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine.adaptive_schedule import AdaptiveSchedule
from neurosim.engine.objective_function import Pausable
from neurosim.engine.optimizers.adam import Moments
from neurosim.engine.optimizers.muon import HIDDEN_RATE, Muon

_SCALE_RATE = 0.05
_WARM_UP_STEP_COUNT = 10
# Strengths of the decoupled weight decay, and of the L1 soft thresholds of input weights and feature scales.
_DECAY_STRENGTH, _WEIGHT_L1_STRENGTH, _SCALE_L1_STRENGTH = 0.01, 10.0, 0.5
# With fewer features, feature selection matters less and a high loss more often means underfitting than
# noise, so the scales learn more slowly and the weight decay is weaker.
_FULL_STRENGTH_FEATURE_COUNT = 8
# Above this many training rows, the weight decay falls in proportion, down to `_MIN_DECAY_FACTOR`.
_FULL_DECAY_ROW_COUNT, _MIN_DECAY_FACTOR = 8000, 0.3
# Regularization and the weight average are updated at this step interval.
_SLOW_UPDATE_INTERVAL = 2
# The time constant of the weight average, as a fraction of the completed steps.
_AVERAGING_WINDOW = 0.25


class AdaptiveMuon(Muon):
    """Muon on an `AdaptiveSchedule`, with feature scales, weight averaging and adaptive regularization.

    The first layer's weights are `_unscaled_parameters` times a learned scale per feature.
    """

    def _initialize_state(self) -> None:
        parameters, members = self._objective_function.parameters, self._context.member_refs
        scalings = [member.fit_state.feature_scaling for member in members]
        self._is_regularized = np.array([member.fit_state.request.is_decay_automatic for member in members])
        self._unscaled_parameters = parameters.copy()
        self._scales = np.zeros((len(parameters), self._objective_function.layout.layer_sizes[0]), np.float32)
        unbinned_counts = np.zeros(len(parameters))
        for index, (member, scaling) in enumerate(zip(members, scalings, strict=True)):
            assert scaling is not None
            self._scales[index, : len(scaling.means)] = scaling.initial_scales[member.member_index]
            unbinned_counts[index] = scaling.unbinned_count
        self._scale_moments = Moments(self._scales.shape, 0.95)
        feature_factors = np.minimum(1, unbinned_counts / _FULL_STRENGTH_FEATURE_COUNT)
        self._scale_rates = (_SCALE_RATE * feature_factors**2).astype(np.float32)[:, None]
        row_counts = np.array([member.fit_state.training_row_count for member in members])
        self._decay_factors = feature_factors * (_FULL_DECAY_ROW_COUNT / row_counts).clip(
            _MIN_DECAY_FACTOR, 1
        )
        self._noise_levels = np.sqrt(self._context.batch_fractions / self._context.layer_sizes[:, 0])
        super()._initialize_state()
        self._write_scaled_parameters()
        self._average = parameters.copy()

    def _bind_buffers(self) -> None:
        super()._bind_buffers()
        objective_function = self._objective_function
        layout = objective_function.layout
        self._input_views = tuple(
            layout.get_weight_views(array)[0]
            for array in (
                self._unscaled_parameters,
                objective_function.parameters,
                objective_function.gradient,
            )
        )
        self._flat_weights = [
            weights.reshape(len(weights), -1, copy=False)
            for weights in layout.get_weight_views(self._unscaled_parameters)
        ]

    @property
    def evaluated_parameters(self) -> Array:
        return self._average

    def apply_schedules(self, schedules: Sequence[AdaptiveSchedule]) -> None:
        relative_losses, gaps, cooldown_steps, last_steps = np.array(
            [(x.relative_loss, x.generalization_gap, x.cooldown_step, x.last_step) for x in schedules]
        ).T
        strengths = _SLOW_UPDATE_INTERVAL * self._is_regularized
        (
            self._last_steps,
            self._cooldown_lengths,
            self._peak_rate_scales,
            self._decay_rates,
            self._weight_thresholds,
            self._scale_thresholds,
        ) = np.array(
            [
                last_steps,
                last_steps + 1 - cooldown_steps,
                # A nearly exact fit needs smaller steps.
                np.minimum(1, 10 * relative_losses) ** 0.3,
                strengths * _DECAY_STRENGTH * self._decay_factors * np.sqrt(relative_losses),
                strengths
                * _WEIGHT_L1_STRENGTH
                * HIDDEN_RATE
                * gaps
                * relative_losses**0.25
                * self._noise_levels,
                strengths * _SCALE_L1_STRENGTH * self._scale_rates[:, 0] * gaps,
            ],
            np.float32,
        )[:, :, None]

    def step(self, step_number: int) -> Pausable[None]:
        yield from self._objective_function.compute_gradient()
        rate_scales = self._peak_rate_scales * np.minimum(
            min(1, step_number / _WARM_UP_STEP_COUNT),
            (self._last_steps + (1 - step_number)) / self._cooldown_lengths,
        )
        unscaled_weights, _, input_gradient = self._input_views
        scale_update = np.vecdot(input_gradient, unscaled_weights)
        self._scale_moments.convert_to_update(scale_update, 1.0)
        scale_update *= rate_scales * self._scale_rates
        self._scales -= scale_update
        input_gradient *= self._expanded_scales
        self._compute_preconditioned_update(step_number, rate_scales)
        self._unscaled_parameters -= self._update
        is_slow_update = step_number % _SLOW_UPDATE_INTERVAL == 0
        if is_slow_update:
            self._regularize_parameters(rate_scales)
        self._write_scaled_parameters()
        if is_slow_update or step_number >= self._context.step_count:
            self._update_average(step_number)

    def _regularize_parameters(self, rate_scales: Array) -> None:
        retention = 1 - rate_scales * self._decay_rates
        for weights in self._flat_weights:
            weights *= retention
        _apply_soft_threshold(self._scales, rate_scales * self._scale_thresholds)
        _apply_soft_threshold(self._flat_weights[0], rate_scales * self._weight_thresholds)

    def _write_scaled_parameters(self) -> None:
        unscaled_weights, input_weights, _ = self._input_views
        # Broadcasting over a short last axis is slower than this copy.
        self._expanded_scales = self._scales[:, :, None].repeat(input_weights.shape[2], axis=2)
        self._objective_function.parameters[:] = self._unscaled_parameters
        np.multiply(unscaled_weights, self._expanded_scales, input_weights)

    def _update_average(self, step_number: int) -> None:
        """Update the moving average. After a cooldown, the last weights replace it."""
        parameters = self._objective_function.parameters
        change = np.subtract(parameters, self._average, self._update)
        change *= min(1, _SLOW_UPDATE_INTERVAL / (_AVERAGING_WINDOW * step_number))
        self._average += change
        if (is_last := self._last_steps[:, 0] == step_number).any():
            self._average[is_last] = parameters[is_last]

    def select_networks(self, network_mask: Mask) -> None:
        super().select_networks(network_mask)
        self._scale_moments.select_networks(network_mask)


def _apply_soft_threshold(values: Array, thresholds: Array) -> None:
    """Move `values` (networks, count) towards 0 by `thresholds` (networks, 1), in place."""
    values -= values.clip(-thresholds, thresholds)
