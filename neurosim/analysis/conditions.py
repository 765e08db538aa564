"""An interpreter's decision conditions as one array, for certified radii and model export."""

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.interpreters import Interpreter


def build_condition_table(interpreter: Interpreter, zero_index: int) -> Indices:
    """Return (classes, conditions, 3): the greater output's index, the lesser's, and 1 for ≥.

    `zero_index` denotes the constant 0 instead of an output. A class with fewer conditions is padded with
    copies of its first.
    """
    rules = [
        [
            (
                zero_index if condition.above is None else condition.above,
                zero_index if condition.below is None else condition.below,
                condition.or_equal,
            )
            for condition in interpreter.get_conditions(class_index)
        ]
        for class_index in range(interpreter.class_count)
    ]
    max_condition_count = max(map(len, rules))
    return np.array([rule + rule[:1] * (max_condition_count - len(rule)) for rule in rules])
