"""The optimizer interface and the learning rate schedule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine import cost
from neurosim.engine.fit_request import Objective, TrainingConfig
from neurosim.engine.losses import LOSSES
from neurosim.engine.network import ParameterLayout
from neurosim.engine.objective_function import ObjectiveFunction, Pausable

if TYPE_CHECKING:
    from neurosim.engine.fit_state import MemberRef

_WARM_UP_FRACTION = 0.05
# A warm start uses a lower learning rate, to fine-tune the trained weights without destroying them.
_WARM_START_RATE_SCALE = 0.2


@dataclass(frozen=True, eq=False)
class OptimizerContext:
    """The configuration, step count and network sizes of one `NetworkBatch`."""

    config: TrainingConfig
    step_count: int
    is_cold_start: bool  # whether the initial weights are random
    layer_sizes: Array  # (networks, layers + 1), without padding
    batch_fractions: Array  # (networks,): the fraction of the training rows in one mini-batch
    member_refs: Sequence[MemberRef]

    def get_learning_rate_scale(self, step: int) -> float:
        """Return the factor on the automatic peak learning rate: linear warm-up, then cosine decay to 0."""
        fraction_done, peak = (
            (step - 0.5) / self.step_count,
            1 if self.is_cold_start else _WARM_START_RATE_SCALE,
        )
        if fraction_done < _WARM_UP_FRACTION:
            return peak * fraction_done / _WARM_UP_FRACTION
        return peak * (
            0.5 + 0.5 * math.cos(math.pi * (fraction_done - _WARM_UP_FRACTION) / (1 - _WARM_UP_FRACTION))
        )


@dataclass(frozen=True)
class TrainingProblem:
    """The properties of a network and its data that decide whether an optimizer applies."""

    objective: Objective
    parameter_count: int
    row_count: int
    output_count: int
    weight_limit: float | None


class Optimizer(ABC):
    """Updates all networks of an `ObjectiveFunction`. Axis 0 of every array attribute indexes networks."""

    label: str
    # Whether every step uses all rows. This also implies float64.
    is_full_batch = False
    # The step count if `epochs` is automatic; None derives it from the row count and the architecture.
    default_step_count: int | None = None
    requires_mse = False
    # Whether `TrainingConfig.momentum` and `TrainingConfig.bayesian` apply.
    uses_momentum = False
    supports_bayesian_decay = False
    # Whether the automatic schedule has fewer and larger mini-batches.
    uses_short_schedule = False

    def __init__(self, objective_function: ObjectiveFunction, context: OptimizerContext) -> None:
        self._objective_function, self._context, self._config = objective_function, context, context.config
        self.converged = np.zeros(len(objective_function.parameters), bool)
        self._initialize_state()

    @classmethod
    def get_unsupported_reason(cls, problem: TrainingProblem) -> str | None:
        """Return a message that says why this optimizer cannot solve `problem`, or None if it can."""
        return None

    @classmethod
    def get_peak_learning_rate(cls, config: TrainingConfig, input_count: int) -> float | None:
        """Return the peak of the automatic learning rate of the first layer's weights, if there is one."""
        return None

    @classmethod
    def estimate_step_seconds(cls, layout: ParameterLayout, row_count: int) -> float:
        """Estimate the time of one step of one network on `row_count` rows."""
        return cost.estimate_gradient_step_seconds(layout, row_count)

    @classmethod
    def estimate_step_count(cls, layout: ParameterLayout, max_step_count: int) -> int:
        """Estimate how many of `max_step_count` steps run before convergence."""
        return max_step_count

    @classmethod
    def estimate_working_bytes(cls, layout: ParameterLayout, row_count: int) -> int:
        """Estimate the working set of one network in a step on `row_count` rows."""
        return 4 * (cost.count_activations(layout, row_count) + 5 * layout.parameter_count)

    @property
    def evaluated_parameters(self) -> Array:
        """The parameters that evaluations measure and early stopping restores."""
        return self._objective_function.parameters

    @abstractmethod
    def _initialize_state(self) -> None:
        """Initialize the optimizer state before the first step."""

    @abstractmethod
    def step(self, step_number: int) -> Pausable[None]:
        """Perform one parameter update. `step_number` starts at 1."""

    def select_networks(self, network_mask: Mask) -> None:
        """Discard the state of the networks for which `network_mask` is False."""
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                setattr(self, name, value[network_mask])


class FullBatchOptimizer(Optimizer):
    """An optimizer that models curvature, so it needs a smooth, unconstrained loss over all rows."""

    is_full_batch = True

    @classmethod
    def get_unsupported_reason(cls, problem: TrainingProblem) -> str | None:
        if problem.weight_limit is not None:
            return f"{cls.label} cannot keep to a weight limit. Remove the limit or use Adam."
        if LOSSES[problem.objective.loss_key].is_nonsmooth:
            return (
                f"{cls.label} needs a smooth error measure, and this one has corners. "
                "Use squared error or Adam."
            )
        if cls.requires_mse and problem.objective.loss_key != "mse":
            return (
                f"{cls.label} works only with mean squared error. Choose that measure or another optimizer."
            )
        return None

    @classmethod
    def estimate_step_count(cls, layout: ParameterLayout, max_step_count: int) -> int:
        if len(layout.layer_sizes) == 2:  # a network without a hidden layer converges early
            return min(max_step_count, 30 if layout.layer_sizes[-1] == 1 else 100)
        return max_step_count
