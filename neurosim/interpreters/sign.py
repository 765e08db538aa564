"""Binary code: the signs of the outputs are the bits of the class index."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.interpreters.base import Condition, Interpreter


class Sign(Interpreter):
    label = "Sign"
    description = "The signs of a few outputs spell the class's number in binary."

    def _build_code_matrix(self) -> Array:
        shifts = np.arange((self.class_count - 1).bit_length())[::-1]
        return 2.0 * (np.arange(self.class_count)[:, None] >> shifts & 1) - 1

    def get_output_names(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"bit {index + 1}" for index in range(self.output_count))

    def get_conditions(self, class_index: int) -> list[Condition]:
        return [
            Condition(bit, None) if sign > 0 else Condition(None, bit, or_equal=True)
            for bit, sign in enumerate(self.targets[class_index])
        ]

    def project_outputs(self, outputs: Array, targets: Array, epsilon: float) -> Array:
        return outputs + targets * np.maximum(0, epsilon - targets * outputs)

    def compute_region_distances(self, epsilon: float) -> Array:
        return epsilon * self.compute_target_distances()
