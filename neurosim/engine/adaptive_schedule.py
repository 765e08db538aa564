"""A training schedule that each fit adapts to its own validation loss."""

import bisect

import numpy as np

# The step limit, as a multiple of `base_step_count`.
STEP_LIMIT_FACTOR = 4
# The step count that time estimates assume, as a multiple of `base_step_count`.
TYPICAL_STEP_FACTOR = 1.5
# A cooldown ends at about this multiple of its first step.
_COOLDOWN_FACTOR = 1.5
# The loss is at a plateau if the second half of the steps lowered it by less than this fraction.
_PLATEAU_TOLERANCE = 0.04
_MIN_PLATEAU_EPOCH = 10
_MAX_GENERALIZATION_GAP = 0.3


def compute_geometric_evaluation_steps(min_step_count: int) -> tuple[int, ...]:
    """Return even steps about 14% apart, from 0 to the first that reaches `min_step_count`."""
    steps = [0]
    while steps[-1] < min_step_count:
        steps.append(steps[-1] + 2 * max(3, int(0.07 * steps[-1])))
    return tuple(steps)


class AdaptiveSchedule:
    """A constant learning rate until the validation loss reaches a plateau, then a linear cooldown to 0.

    It also measures the two quantities that scale the adaptive regularization.
    """

    def __init__(self, evaluation_steps: tuple[int, ...], steps_per_epoch: float, can_stop: bool) -> None:
        """If `can_stop` is False, training always continues to the last of `evaluation_steps`."""
        self._evaluation_steps, self._can_stop = evaluation_steps, can_stop
        self.last_step = evaluation_steps[-1]
        self.cooldown_step = int(self.last_step / _COOLDOWN_FACTOR)
        self._base_step_count = self.last_step / STEP_LIMIT_FACTOR
        self._min_plateau_step = max(0.3 * self._base_step_count, _MIN_PLATEAU_EPOCH * steps_per_epoch)
        self._best_losses: list[float] = []
        self._best_step = 0
        # Lowest validation loss / initial validation loss.
        self.relative_loss = 1.0
        # 1 - training loss / validation loss, at the latest evaluation.
        self.generalization_gap = 0.0
        self.is_overfitting = False

    def record_evaluation(self, validation_loss: float, training_loss: float) -> None:
        """Update the schedule with the finite losses at the next of `evaluation_steps`."""
        losses = self._best_losses
        step = self._evaluation_steps[len(losses)]
        if not losses or validation_loss < losses[-1]:
            self._best_step = step
        losses.append(min([validation_loss, *losses[-1:]]))
        self.relative_loss = losses[-1] / losses[0] if losses[0] else 0.0
        gap = 1 - training_loss / validation_loss if validation_loss else 0.0
        self.generalization_gap = min(_MAX_GENERALIZATION_GAP, max(0.0, gap))
        if self._can_stop and step < self.last_step:
            self._update_last_step(step, validation_loss)

    def estimate_last_step(self, step: int) -> float:
        """Estimate the final step count of a fit that has completed `step` steps."""
        if not self._can_stop or step >= self.cooldown_step:
            return self.last_step
        return max(TYPICAL_STEP_FACTOR * self._base_step_count, _COOLDOWN_FACTOR * step)

    def _update_last_step(self, step: int, validation_loss: float) -> None:
        losses, steps, base = self._best_losses, self._evaluation_steps, self._base_step_count
        # A fit that has learned nothing yet gets `base` steps before either rule applies.
        min_stop_step = 0.3 * base if self.relative_loss < 0.99 else base
        min_plateau_step = max(self._min_plateau_step, 0 if self.relative_loss < 0.95 else base)
        if step > max(2 * self._best_step, min_stop_step) and validation_loss > 1.01 * losses[-1]:
            self.last_step, self.is_overfitting = step, True
        elif min_plateau_step <= step < self.cooldown_step:
            earlier_loss = np.interp(step / 2, steps[: len(losses)], losses)
            if earlier_loss <= (1 + _PLATEAU_TOLERANCE) * losses[-1]:
                self.cooldown_step = step
                self.last_step = steps[bisect.bisect_right(steps, _COOLDOWN_FACTOR * step) - 1]
