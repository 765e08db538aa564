"""The errors, weight norm and Lipschitz bounds of a network at one moment of training or editing."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from neurosim.analysis.lipschitz.network_bounds import compute_initial_bounds
from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator
from neurosim.engine.ensemble import Ensemble
from neurosim.project.model import Model
from neurosim.simulator.sample import SimulatorSample

# Above this many weights per member, the bounds take too long to follow the timeline.
MAX_WEIGHTS_FOR_BOUNDS = 200_000


@dataclass(frozen=True)
class Measurements:
    training_loss: float
    validation_loss: float  # NaN without validation rows
    # The ensemble's misclassification rate or RMSE on the sample.
    error: float
    # (lower, upper) bounds of the ensemble's Lipschitz constant, if they were computed.
    lipschitz_bounds: tuple[float, float] | None


def measure_model(
    model: Model, sample: SimulatorSample, includes_bounds: bool
) -> ProgressGenerator[Measurements]:
    ensemble, target, table = model.ensemble, model.target, sample.table
    with np.errstate(all="ignore"):
        member_outputs = ensemble.compute_member_outputs(sample.features)
        losses = sample.compute_mean_losses(member_outputs, ensemble.layers[-1].activation)
        predictions = target.decode(member_outputs.mean(axis=0, dtype=float), table, sample.rows)
        error = target.aggregate_errors(
            target.compute_row_errors(predictions, target.get_actual(table, sample.rows))
        )
    lipschitz_bounds = None
    if includes_bounds and sum(layer.weights[0].size for layer in ensemble.layers) <= MAX_WEIGHTS_FOR_BOUNDS:
        with suppress(UserError):  # The weights of a diverging network are too large to bound.
            bounds = yield from compute_initial_bounds(ensemble, sample.features.astype(float))
            lipschitz_bounds = bounds.lower_bound, bounds.upper_bound
    return Measurements(*losses, error, lipschitz_bounds)


def get_member_weights(ensemble: Ensemble, member_index: int) -> Array:
    """Return the weights of one member as a flat array, without the biases."""
    return np.concatenate([layer.weights[member_index].ravel() for layer in ensemble.layers])


def compute_squared_weight_sum(ensemble: Ensemble, member_index: int) -> float:
    """Return the Σw² of one member, which weight decay penalizes. Biases are exempt."""
    return float(np.square(get_member_weights(ensemble, member_index), dtype=float).sum())
