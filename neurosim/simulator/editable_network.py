"""An ensemble with frozen parameters, and the edits that can be made to it by hand."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.engine.ensemble import Ensemble
from neurosim.project.run import Run

MAX_WEIGHT = 1e6


@dataclass(frozen=True)
class ParameterRef:
    """A weight into neuron `unit_index` of `Ensemble.layers[layer_index]`, or its bias."""

    member_index: int
    layer_index: int
    unit_index: int
    # The feature or neuron of the preceding layer; None for the bias.
    source_index: int | None = None

    def get_value(self, ensemble: Ensemble) -> float:
        layer = ensemble.layers[self.layer_index]
        if self.source_index is None:
            return float(layer.biases[self.member_index, self.unit_index])
        return float(layer.weights[self.member_index, self.source_index, self.unit_index])

    def get_flat_index(self, ensemble: Ensemble) -> int:
        """Return the index of the parameter in `ensemble.flatten_parameters()`."""
        layer = ensemble.layers[self.layer_index]
        start = sum(
            earlier.weights.size + earlier.biases.size for earlier in ensemble.layers[: self.layer_index]
        )
        _, source_count, unit_count = layer.weights.shape
        if self.source_index is None:
            return start + layer.weights.size + self.member_index * unit_count + self.unit_index
        return start + (self.member_index * source_count + self.source_index) * unit_count + self.unit_index


class ParameterState(Enum):
    TRAINABLE = auto()
    FROZEN = auto()
    # Frozen at 0.
    REMOVED = auto()


@dataclass(frozen=True, eq=False)
class EditableNetwork:
    ensemble: Ensemble
    # Flat index of each frozen parameter -> its value before it was removed, or 0.
    frozen: Mapping[int, float] = field(default_factory=dict)
    weight_limit: float | None = None

    @classmethod
    def from_run(cls, run: Run) -> EditableNetwork:
        """Return the network of `run`. The weights that pruning set to 0 count as removed."""
        ensemble, frozen = run.model.ensemble, {}
        if (edits := run.edit_provenance) is not None:
            frozen = dict(zip(edits.frozen_indices.tolist(), edits.removed_values.tolist(), strict=True))
        elif run.pruning_provenance is not None:
            frozen = dict.fromkeys(np.flatnonzero(ensemble.flatten_parameters() == 0).tolist(), 0.0)
        return cls(ensemble, frozen, run.effective_experiment.settings.weight_limit)

    @property
    def frozen_indices(self) -> Indices:
        return np.fromiter(self.frozen, np.int64, len(self.frozen))

    @cached_property
    def frozen_masks(self) -> Ensemble:
        """An ensemble of the same shape whose weights and biases are True where they are frozen."""
        mask = np.zeros(sum(layer.weights.size + layer.biases.size for layer in self.ensemble.layers), bool)
        mask[self.frozen_indices] = True
        return self.ensemble.with_parameters(mask)

    def get_state(self, parameter: ParameterRef) -> ParameterState:
        if parameter.get_flat_index(self.ensemble) not in self.frozen:
            return ParameterState.TRAINABLE
        return ParameterState.FROZEN if parameter.get_value(self.ensemble) else ParameterState.REMOVED

    def get_limit(self, parameter: ParameterRef) -> float:
        """Return the largest magnitude that `parameter` may have. The weight limit exempts biases."""
        return MAX_WEIGHT if parameter.source_index is None else self.weight_limit or MAX_WEIGHT

    def find_silenced_units(self, member_index: int, layer_index: int) -> Mask:
        """Return a mask of the neurons of hidden layer `layer_index` whose outgoing weights are removed."""
        weights = self.ensemble.layers[layer_index + 1].weights[member_index]
        is_removed: Mask = self.frozen_masks.layers[layer_index + 1].weights[member_index] & (weights == 0)
        return np.logical_and.reduce(is_removed, axis=1)

    def with_value(self, parameter: ParameterRef, value: float) -> EditableNetwork:
        """Set `parameter` to `value`. A frozen parameter stays frozen; a removed one becomes trainable."""
        limit = self.get_limit(parameter)
        if not abs(value) <= limit:
            raise UserError(f"Enter a number from −{format_number(limit)} to {format_number(limit)}.")
        index, frozen = parameter.get_flat_index(self.ensemble), dict(self.frozen)
        if self.get_state(parameter) is ParameterState.REMOVED:
            del frozen[index]
        stored_value = np.float32(value)
        if abs(float(stored_value)) > limit:
            stored_value = np.nextafter(stored_value, np.float32(0))
        return self._with_changes({index: float(stored_value)}, frozen)

    def with_frozen(self, parameter: ParameterRef, is_frozen: bool) -> EditableNetwork:
        index = parameter.get_flat_index(self.ensemble)
        frozen = {key: value for key, value in self.frozen.items() if key != index}
        return replace(self, frozen=frozen | {index: 0.0} if is_frozen else frozen)

    def with_removed(self, parameter: ParameterRef, is_removed: bool) -> EditableNetwork:
        """Freeze `parameter` at 0, or release it at the value that it had before."""
        return self._with_removed_indices([parameter.get_flat_index(self.ensemble)], is_removed)

    def with_silenced(self, neuron: ParameterRef, is_silenced: bool) -> EditableNetwork:
        """Remove or restore all outgoing weights of the hidden neuron that `neuron` leads into."""
        next_index = neuron.layer_index + 1
        indices = [
            ParameterRef(neuron.member_index, next_index, unit_index, neuron.unit_index).get_flat_index(
                self.ensemble
            )
            for unit_index in range(self.ensemble.layer_sizes[next_index + 1])
        ]
        return self._with_removed_indices(indices, is_silenced)

    def _with_removed_indices(self, indices: list[int], is_removed: bool) -> EditableNetwork:
        parameters, frozen = self.ensemble.flatten_parameters(), dict(self.frozen)
        if is_removed:
            frozen |= {index: float(parameters[index]) or frozen.get(index, 0.0) for index in indices}
            return self._with_changes(dict.fromkeys(indices, 0.0), frozen)
        return self._with_changes({index: frozen.pop(index, 0.0) for index in indices}, frozen)

    def _with_changes(
        self, values_by_index: Mapping[int, float], frozen: Mapping[int, float]
    ) -> EditableNetwork:
        parameters: Array = self.ensemble.flatten_parameters()
        parameters[list(values_by_index)] = list(values_by_index.values())
        return replace(self, ensemble=self.ensemble.with_parameters(parameters), frozen=frozen)
