"""Automatic values of hyperparameters that the user has not set."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from neurosim.engine.adaptive_schedule import STEP_LIMIT_FACTOR, compute_geometric_evaluation_steps
from neurosim.engine.fit_request import Architecture, TrainingConfig
from neurosim.engine.optimizers import OPTIMIZERS

_MEDIUM_DATASET_ROW_COUNT, _LARGE_DATASET_ROW_COUNT = 800, 10_001


@dataclass(frozen=True)
class Schedule:
    batch_size: int  # 0 means full batch
    # The step counts at which the loss is evaluated, from 0 to the last step.
    evaluation_steps: tuple[int, ...]

    @property
    def step_count(self) -> int:
        return self.evaluation_steps[-1]


def get_default_hidden_sizes(row_count: int, input_count: int, output_count: int) -> tuple[int, ...]:
    """Return the hidden layer widths of the Recommended preset."""
    return (96, 64, 64) if row_count >= _LARGE_DATASET_ROW_COUNT else (32, 32, 32)


def get_default_member_count(row_count: int) -> int:
    """Return the ensemble size of the Recommended preset for a table of `row_count` rows.

    A small table needs every row for validation, and a large one is tested by a single hold-out.
    """
    return 5 if _MEDIUM_DATASET_ROW_COUNT <= row_count < _LARGE_DATASET_ROW_COUNT else 8


@lru_cache(maxsize=256)
def build_schedule(
    config: TrainingConfig,
    architecture: Architecture,
    row_count: int,
    validation_row_count: int,
    is_adaptive: bool,
) -> tuple[Schedule, float]:
    """Return the schedule for `row_count` training rows, and the number of steps per epoch."""
    batch_size = (
        _get_default_batch_size(config.optimizer, row_count)
        if config.batch_size is None
        else config.batch_size
    )
    if OPTIMIZERS[config.optimizer].is_full_batch or batch_size >= row_count:
        batch_size = 0
    steps_per_epoch = math.ceil(row_count / batch_size) if batch_size else 1
    step_count = (config.epochs or 0) * steps_per_epoch or _compute_default_step_count(
        config.optimizer, architecture, row_count, batch_size or row_count
    )
    if config.check_every is None and is_adaptive:
        evaluation_steps = compute_geometric_evaluation_steps(step_count)
        if config.epochs:
            evaluation_steps = (*evaluation_steps[:-1], step_count)
    elif config.check_every is None:
        # Evaluations may cost 5% of the training time, and evaluating a row costs a third of training on it.
        evaluation_budget = (
            0.15 * step_count * (batch_size or row_count) / validation_row_count
            if validation_row_count
            else 0
        )
        evaluation_steps = _compute_default_evaluation_steps(step_count, evaluation_budget)
    else:
        evaluation_steps = (*range(0, step_count, config.check_every * steps_per_epoch), step_count)
    return Schedule(batch_size, evaluation_steps), steps_per_epoch


def _get_default_batch_size(optimizer: str, row_count: int) -> int:
    if OPTIMIZERS[optimizer].uses_short_schedule:
        return 64 if row_count < 1750 else 128 if row_count < 17_500 else 256
    return 32 if row_count < 3000 else 64 if row_count < 8000 else 128 if row_count < 30_000 else 256


def _compute_default_step_count(
    optimizer: str, architecture: Architecture, row_count: int, batch_size: int
) -> int:
    if fixed_step_count := OPTIMIZERS[optimizer].default_step_count:
        return fixed_step_count
    if OPTIMIZERS[optimizer].uses_short_schedule:
        step_count = STEP_LIMIT_FACTOR * 200 * math.sqrt(max(1, row_count / 875))
    else:
        # A shallow network converges more slowly, and its steps are cheap.
        step_count = max(2800 if len(architecture.hidden_sizes) < 2 else 1000, 100 * math.sqrt(row_count))
    step_count = min(step_count, 16_000)
    # A batch larger than the default needs fewer steps.
    step_count = max(
        250,
        step_count * math.sqrt(min(row_count, _get_default_batch_size(optimizer, row_count)) / batch_size),
    )
    # Quantizing the step count lets the folds of one dataset share a `NetworkBatch`.
    return int(700 * 2 ** (round(2 * math.log2(step_count / 700)) / 2))


def _compute_default_evaluation_steps(step_count: int, evaluation_budget: float) -> tuple[int, ...]:
    """Return evaluation steps that are denser at the start, where the loss changes fastest."""
    evaluation_count = min(80, max(30, round(evaluation_budget / 10) * 10))
    step_numbers = np.ceil(step_count * np.linspace(0, 1, evaluation_count + 1) ** 1.5)
    return tuple(sorted(set(step_numbers.astype(int).tolist())))
