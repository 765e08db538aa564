"""The optimizer registry."""

from neurosim.engine.fit_request import Objective
from neurosim.engine.optimizers.adam import Adam
from neurosim.engine.optimizers.base import Optimizer, TrainingProblem
from neurosim.engine.optimizers.gradient import GradientDescent
from neurosim.engine.optimizers.lbfgs import Lbfgs
from neurosim.engine.optimizers.levenberg_marquardt import LevenbergMarquardt
from neurosim.engine.optimizers.muon import Muon

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "muon": Muon,
    "adam": Adam,
    "gradient": GradientDescent,
    "lbfgs": Lbfgs,
    "lm": LevenbergMarquardt,
}


def get_unsupported_reason(
    optimizer: str,
    objective: Objective,
    parameter_count: int,
    row_count: int,
    output_count: int,
    weight_limit: float | None,
) -> str | None:
    """Return a message that says why `optimizer` cannot train this network, or None if it can."""
    problem = TrainingProblem(objective, parameter_count, row_count, output_count, weight_limit)
    return OPTIMIZERS[optimizer].get_unsupported_reason(problem)
