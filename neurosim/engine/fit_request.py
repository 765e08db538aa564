"""The argument and result types of `engine.training.train_ensembles`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.engine.ensemble import Ensemble


@dataclass(frozen=True)
class Architecture:
    hidden_sizes: tuple[int, ...]
    # One for each hidden layer, then one for the output layer.
    activations: tuple[str, ...]
    steepness: tuple[float, ...]
    member_count: int = 1


@dataclass(frozen=True)
class Objective:
    """The loss to minimize, on signed outputs, summed over outputs and averaged over rows."""

    loss_key: str = "mse"  # a key of `engine.losses.LOSSES`
    # For the "tolerance" loss: the largest residual with zero loss, per output.
    tolerance: tuple[float, ...] = ()
    # Whether every loss excludes outputs whose target is 0 (for the pairwise code).
    skip_zero_targets: bool = False
    # For the "reliability" loss: maps (outputs, targets) to the nearest outputs that decode to the target
    # class. All three are (networks, outputs, rows).
    project_outputs: Callable[[Array, Array], Array] | None = None


class EarlyStoppingMode(StrEnum):
    KEEP_BEST = "best"  # restore the weights with the lowest validation loss
    STOP_ON_RISE = "rise"  # also stop after `patience` evaluations without improvement
    OFF = "off"


@dataclass(frozen=True)
class TrainingConfig:
    """Optimizer and early stopping hyperparameters. The engine resolves `None` from each request's size."""

    optimizer: str = "muon"  # a key of `engine.optimizers.OPTIMIZERS`
    learning_rate: float | None = None
    momentum: float = 0.9
    batch_size: int | None = None  # 0 means full batch
    epochs: int | None = None
    early_stopping: str = EarlyStoppingMode.KEEP_BEST
    check_every: int | None = None  # epochs
    patience: int = 10  # evaluations
    weight_limit: float | None = None
    initialization: str = "scaled"  # "scaled" or "uniform"
    bayesian: bool = False  # Levenberg–Marquardt only

    @property
    def is_adaptive(self) -> bool:
        """Whether a deep network with validation rows and no initial weights gets adaptive training."""
        return (
            (self.optimizer, self.initialization) == ("muon", "scaled")
            and (self.learning_rate, self.weight_limit) == (None, None)
            and self.early_stopping != EarlyStoppingMode.OFF
        )

    def is_adaptive_for(self, architecture: Architecture) -> bool:
        # Feature scales and adaptive stopping make a network with one hidden layer underfit.
        return self.is_adaptive and len(architecture.hidden_sizes) > 1

    @property
    def stops_adaptively(self) -> bool:
        """Whether adaptive training also chooses its own step count."""
        return self.is_adaptive and self.epochs is None and self.early_stopping == EarlyStoppingMode.KEEP_BEST


@dataclass(frozen=True, eq=False)
class Samples:
    inputs: Array  # (rows, inputs) float32
    targets: Array  # (rows, outputs) float32, signed
    # The validation row indices of each member (possibly empty). The member trains on all other rows.
    validation_indices: tuple[Indices, ...]
    weights: Array | None = None  # (rows,)
    bin_mask: Mask | None = None  # (inputs,): True for the features of a piecewise-linear encoding

    def get_bin_mask(self) -> Mask:
        return np.zeros(self.inputs.shape[1], bool) if self.bin_mask is None else self.bin_mask


@dataclass(frozen=True, eq=False)
class FitRequest:
    """A request to train one ensemble."""

    # Called lazily, so that many folds are never in memory together. Requests that hold the same callable
    # object share their samples.
    load_samples: Callable[[], Samples]
    # The sample dimensions, for grouping and time estimates before loading. `input_count` is approximate.
    row_count: int
    input_count: int
    output_count: int
    architecture: Architecture
    seed: int
    decay: float = 0.0
    # Weights for a warm start, instead of random initialization.
    initial_ensemble: Ensemble | None = None
    # Shaped like `initial_ensemble.flatten_parameters()`: True where a parameter keeps its initial value.
    frozen_mask: Array | None = None
    # A monitored request trains first, and has a full history, snapshots and live progress.
    is_monitored: bool = False
    # Whether adaptive training may regularize and add a skip connection. If False, only `decay` acts.
    is_decay_automatic: bool = False


class StopReason(StrEnum):
    FINISHED = "finished"  # reached the epoch limit or converged
    UNFINISHED = "unfinished"  # reached the epoch limit while still clearly improving
    EARLY = "early"  # early stopping: the validation loss had stopped improving
    STOPPED = "stopped"
    DIVERGED = "diverged"


@dataclass(frozen=True, eq=False)
class TrainingHistory:
    """The members' mean loss at each evaluation, without the weight decay penalty."""

    epochs: Array  # (evaluations,) float
    training_losses: Array  # (evaluations,) NaN unless the request was monitored
    validation_losses: Array  # (evaluations,) NaN without validation rows
    restored_epoch: float
    # The name of the monitored loss, such as "Mean squared error". Early stopping restores its validation
    # minimum.
    loss_label: str
    # The ensemble's `flatten_parameters()` at a subset of the evaluations.
    snapshot_epochs: Array  # (snapshots,)
    snapshots: Array  # (snapshots, parameters)


# The history of a network whose weights do not come from one training, such as a pruned or edited one.
EMPTY_HISTORY = TrainingHistory(np.empty(0), np.empty(0), np.empty(0), 0.0, "", np.empty(0), np.empty((0, 0)))


@dataclass(frozen=True)
class TrainingPosition:
    """The optimizer steps that an unfinished request has completed, and the steps of its schedule."""

    step_count: int
    steps_per_epoch: int
    total_step_count: int

    @property
    def epoch(self) -> float:
        return self.step_count / self.steps_per_epoch


@dataclass(frozen=True, eq=False)
class FitResult:
    ensemble: Ensemble
    history: TrainingHistory
    stop_reason: StopReason
    # Set only in a live result, whose `ensemble` is usually newer than the last evaluation in `history`.
    position: TrainingPosition | None = None


@dataclass(frozen=True, eq=False)
class TrainingProgress:
    """The value of `Progress.partial` during training."""

    # The monitored request's history so far, with its current weights.
    live_result: FitResult | None
    finished_request_count: int
