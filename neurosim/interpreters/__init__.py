"""Output codes: mappings from network outputs to a class and a confidence."""

from neurosim.core.arrays import Array
from neurosim.interpreters.base import NO_CLASS, ClassPredictions, Condition, Interpreter
from neurosim.interpreters.fuzzy import Fuzzy
from neurosim.interpreters.order import Order
from neurosim.interpreters.pairwise import Pairwise
from neurosim.interpreters.sign import Sign
from neurosim.interpreters.winner_takes_all import WinnerTakesAll

__all__ = ["INTERPRETERS", "NO_CLASS", "ClassPredictions", "Condition", "Interpreter", "compute_memberships"]

INTERPRETERS: dict[str, type[Interpreter]] = {
    "wta": WinnerTakesAll,
    "fuzzy": Fuzzy,
    "sign": Sign,
    "order": Order,
    "pairwise": Pairwise,
}


def compute_memberships(outputs: Array) -> Array:
    """Map signed `outputs` to [0, 1]. For softmax outputs these are the class probabilities."""
    return ((outputs + 1) / 2).clip(0, 1)
