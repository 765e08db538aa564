"""One-vs-one code: one output per pair of classes; the class that wins all its pairs is predicted."""

from itertools import combinations

import numpy as np

from neurosim.core.arrays import Array
from neurosim.interpreters.base import Condition
from neurosim.interpreters.sign import Sign


class Pairwise(Sign):
    """A sign code in which each class constrains only the outputs of its own pairs."""

    label = "Pairwise"
    description = "One output for each pair of classes; the class that wins all its duels is the answer."
    skips_zero_targets = True
    uses_condition_voting = True
    max_class_count = 64

    def _build_code_matrix(self) -> Array:
        first, second = np.triu_indices(self.class_count, 1)
        identity = np.eye(self.class_count)
        return identity[:, first] - identity[:, second]

    def get_output_names(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{first} vs {second}" for first, second in combinations(labels, 2))

    def get_conditions(self, class_index: int) -> list[Condition]:
        code = self.targets[class_index]
        return [
            Condition(pair_index, None) if code[pair_index] > 0 else Condition(None, pair_index)
            for pair_index in np.flatnonzero(code).tolist()
        ]
