"""The interpreter interface. Outputs are signed: targets lie in [-1, 1]."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.engine.activations import OUTPUT_ACTIVATIONS

NO_CLASS = -1


@dataclass(frozen=True)
class Condition:
    """The inequality outputs[above] > outputs[below], where an index of `None` means the constant 0."""

    above: int | None
    below: int | None
    # Whether equality also satisfies the condition, which determines tie-breaking.
    or_equal: bool = False


@dataclass(frozen=True, eq=False)
class ClassPredictions:
    """Decoded predictions. Every array has shape (rows,)."""

    classes: Indices  # NO_CLASS where the outputs satisfy no class's conditions
    nearest_classes: Indices  # equal to `classes` except where that is NO_CLASS
    margins: Array
    confidences: Array


class Interpreter(ABC):
    """An output code that encodes `class_count` classes as targets and decodes outputs to classes."""

    label: ClassVar[str]
    description: ClassVar[str]
    # The supported output activations; the first is the default.
    activations: ClassVar[tuple[str, ...]] = OUTPUT_ACTIVATIONS
    default_loss_key: ClassVar[str] = "kl"
    # Whether every loss excludes outputs whose target is 0.
    skips_zero_targets: ClassVar[bool] = False
    # Whether the nearest class is chosen by the number of satisfied conditions first, then by target
    # distance.
    uses_condition_voting: ClassVar[bool] = False
    # Whether output j increases with the evidence for class j.
    has_output_per_class: ClassVar[bool] = False
    # Whether outputs are clipped to [-1, 1] and interpreted as degrees of membership.
    has_memberships: ClassVar[bool] = False
    max_class_count: ClassVar[int | None] = None
    # A prediction with margin ε is unchanged if each output changes by less than ε times this factor.
    stability_factor: ClassVar[float] = 1.0

    def __init__(self, class_count: int) -> None:
        if class_count < 2:
            raise UserError("An interpreter needs at least two classes.")
        if self.max_class_count is not None and class_count > self.max_class_count:
            raise UserError(
                f"{self.label} handles up to {self.max_class_count} classes, and the target has "
                f"{class_count}."
            )
        self.class_count = class_count

    @cached_property
    def targets(self) -> Array:
        """The code matrix (classes, outputs): the target vector of each class."""
        return self._build_code_matrix()

    @property
    def output_count(self) -> int:
        return self.targets.shape[1]

    @property
    def max_epsilon(self) -> float:
        return 1.0

    @abstractmethod
    def _build_code_matrix(self) -> Array: ...

    @abstractmethod
    def get_conditions(self, class_index: int) -> list[Condition]:
        """Return the conditions that must all hold for `class_index`. The margin is their smallest
        difference.
        """

    @abstractmethod
    def project_outputs(self, outputs: Array, targets: Array, epsilon: float) -> Array:
        """Project `outputs` onto the region that decodes to the class of `targets` with margin `epsilon`.

        All arrays are (..., outputs, rows).
        """

    @abstractmethod
    def compute_region_distances(self, epsilon: float) -> Array:
        """Return lower bounds (classes, classes) on the distances between regions with margin `epsilon`."""

    def get_output_names(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"output {index + 1}" for index in range(self.output_count))

    def compute_target_distances(self) -> Array:
        """Return the distances (classes, classes) between codes, over the outputs that both constrain."""
        constraint_mask = (self.targets != 0) if self.skips_zero_targets else np.ones_like(self.targets)
        squares = self.targets**2 @ constraint_mask.T
        return np.sqrt(np.maximum(squares + squares.T - 2 * self.targets @ self.targets.T, 0))

    def get_confidence_scale(self, epsilon: float) -> float:
        """Return the margin at which confidence reaches 1."""
        return epsilon

    def compute_class_scores(self, outputs: Array) -> Array:
        """Return scores (rows, classes) for ranking rows, higher where a class is more likely."""
        return self._check_conditions(outputs)[0]

    def decode_outputs(self, outputs: Array, epsilon: float) -> ClassPredictions:
        """Decode `outputs` (rows, outputs) to classes, margins and confidences."""
        classes, nearest_classes, margins = self._select_classes(outputs)
        return ClassPredictions(
            classes, nearest_classes, margins, np.minimum(1, margins / self.get_confidence_scale(epsilon))
        )

    def _select_classes(self, outputs: Array) -> tuple[Indices, Indices, Array]:
        margins, violation_counts = self._check_conditions(outputs)
        is_decodable = (violation_counts == 0).any(axis=1)
        # All codes have the same norm, so the nearest one has the largest dot product.
        similarity = outputs @ self.targets.T
        if self.uses_condition_voting:
            similarity[violation_counts > violation_counts.min(axis=1, keepdims=True)] = -np.inf
        class_indices = np.where(is_decodable, violation_counts.argmin(axis=1), similarity.argmax(axis=1))
        margin = np.where(is_decodable, margins[np.arange(len(outputs)), class_indices], 0.0)
        return np.where(is_decodable, class_indices, NO_CLASS), class_indices, margin

    def _check_conditions(self, outputs: Array) -> tuple[Array, Array]:
        """Return each class's margin and its number of violated conditions, both (rows, classes)."""
        output_columns: dict[int | None, Array] = {None: np.zeros(len(outputs))}
        output_columns.update(enumerate(np.ascontiguousarray(outputs.T)))
        margins = np.full((self.class_count, len(outputs)), np.inf)
        violation_counts = np.zeros(margins.shape, dtype=np.int16)
        for class_index in range(self.class_count):
            for condition in self.get_conditions(class_index):
                difference = output_columns[condition.above] - output_columns[condition.below]
                np.minimum(margins[class_index], difference, out=margins[class_index])
                violation_counts[class_index] += difference < 0 if condition.or_equal else difference <= 0
        return margins.T, violation_counts.T
