"""Winner-takes-all (one-hot) code: one output per class, decoded by argmax."""

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.interpreters.base import Condition, Interpreter


class WinnerTakesAll(Interpreter):
    label = "Winner-takes-all"
    description = "One output for each class; the largest is the answer."
    activations = ("softmax", *Interpreter.activations)
    has_output_per_class = True
    stability_factor = 0.5

    @property
    def max_epsilon(self) -> float:
        return 2.0

    def _build_code_matrix(self) -> Array:
        return 2 * np.eye(self.class_count) - 1

    def get_output_names(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        return labels

    def get_conditions(self, class_index: int) -> list[Condition]:
        return [
            Condition(class_index, other_index, other_index > class_index)
            for other_index in range(self.class_count)
            if other_index != class_index
        ]

    def project_outputs(self, outputs: Array, targets: Array, epsilon: float) -> Array:
        is_target = targets > 0
        target_output = (outputs * is_target).sum(axis=-2, keepdims=True)
        # The target class's output is replaced by +inf so that it sorts first, and is then restored.
        ranked = np.sort(np.where(is_target, np.inf, outputs + epsilon), axis=-2)[..., ::-1, :]
        ranked[..., :1, :] = target_output
        counts = np.arange(1, self.class_count + 1, dtype=outputs.dtype)[:, None]
        projected_target_output = (ranked.cumsum(axis=-2) / counts).max(axis=-2, keepdims=True)
        return np.where(
            is_target, projected_target_output, np.minimum(outputs, projected_target_output - epsilon)
        )

    def compute_region_distances(self, epsilon: float) -> Array:
        return np.sqrt(2) * epsilon * (1 - np.eye(self.class_count))

    def compute_class_scores(self, outputs: Array) -> Array:
        return outputs

    def _select_classes(self, outputs: Array) -> tuple[Indices, Indices, Array]:
        # Equivalent to checking every condition, without the cost that is quadratic in the class count.
        winners = outputs.argmax(axis=1)
        top_two = np.partition(outputs, -2, axis=1)[:, -2:]
        if self.has_memberships:
            top_two = top_two.clip(-1, 1)
        return winners, winners, top_two[:, 1] - top_two[:, 0]
