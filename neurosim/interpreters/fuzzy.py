"""Fuzzy code: each output is a row's degree of membership in one class."""

from neurosim.interpreters.base import Interpreter
from neurosim.interpreters.winner_takes_all import WinnerTakesAll


class Fuzzy(WinnerTakesAll):
    label = "Fuzzy"
    description = "One output for each class, read as a degree of membership; they need not add up to 1."
    activations = Interpreter.activations
    has_memberships = True

    def get_confidence_scale(self, epsilon: float) -> float:
        # Memberships are (y + 1) / 2, so the difference between the top two is half the margin.
        return 2.0
