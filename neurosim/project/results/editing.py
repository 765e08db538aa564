"""The stored record of weights that were set by hand."""

from dataclasses import dataclass

from neurosim.core.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class EditProvenance:
    """Marks a run whose weights were edited or trained further, so that no test score applies to them."""

    # None for a network that was built by hand.
    parent_run_number: int | None
    # Indices into `Ensemble.flatten_parameters()` of the parameters that training leaves unchanged.
    frozen_indices: Indices
    # For each frozen parameter, its value before it was removed, or 0.
    removed_values: Array
    # Whether the validation rows of the run's settings took no part in training these weights.
    has_unseen_validation_rows: bool = True
