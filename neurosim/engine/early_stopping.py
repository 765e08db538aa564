"""Early stopping and divergence detection."""

import numpy as np

from neurosim.core.arrays import Array, Mask

# A finite loss counts as diverged if it exceeds (1 + initial loss) by this factor.
_DIVERGENCE_FACTOR = 1e4


class EarlyStopping:
    """Tracks the best loss of each ensemble across evaluations."""

    def __init__(self, patience: Array) -> None:
        """`patience` (ensembles,) counts evaluations, and is infinite for ensembles that never stop early."""
        self._patience = patience
        self.evaluation_count = 0
        self._initial_losses, self._best_losses = np.full((2, len(patience)), np.inf)
        self.best_evaluation_indices = np.zeros(len(patience), int)

    def update(self, losses: Array) -> tuple[Mask, Mask, Mask]:
        """Record `losses` (ensembles,) and return the masks (not diverged, improved, patience exhausted)."""
        evaluation_index = self.evaluation_count
        self.evaluation_count += 1
        if evaluation_index == 0:
            self._initial_losses = losses
        is_stable = np.isfinite(losses) & (losses <= _DIVERGENCE_FACTOR * (1 + self._initial_losses))
        is_improved = is_stable & (losses < self._best_losses)
        self._best_losses[is_improved] = losses[is_improved]
        self.best_evaluation_indices[is_improved] = evaluation_index
        return is_stable, is_improved, evaluation_index - self.best_evaluation_indices >= self._patience


def is_still_improving(epochs: Array, losses: Array) -> bool:
    """Return whether the last quarter of `epochs` lowered the loss by over 5% and 0.5% of `losses[0]`."""
    earlier_best_loss = losses[epochs <= 0.75 * epochs[-1]].min()
    return bool(earlier_best_loss - losses[-1] > max(0.05 * earlier_best_loss, 0.005 * losses[0]))
