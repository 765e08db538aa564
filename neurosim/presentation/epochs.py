"""Formatting of epoch numbers for messages and plots."""

import math

from neurosim.core.formatting import format_number
from neurosim.engine.fit_request import TrainingPosition


def format_position(position: TrainingPosition) -> str:
    """Format the completed epochs and further batches exactly, such as "12 + 3/8"."""
    epoch, batch_count = divmod(position.step_count, position.steps_per_epoch)
    return f"{epoch:,}" + f" + {batch_count}/{position.steps_per_epoch}" * bool(batch_count)


def format_epoch(epoch: float) -> str:
    """Format `epoch`. Evaluations occur at fractional epochs, which are rounded up from epoch 3."""
    return format_number(epoch, 2) if epoch < 3 else f"{math.ceil(epoch):,}"
