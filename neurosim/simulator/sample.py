"""The encoded rows on which the simulator measures a network, prepared once for all its frames."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.table import Table
from neurosim.data.target_encoding import get_target_encoders
from neurosim.engine.data_loaders import sample_evenly
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import compute_row_losses, get_monitored_loss_key
from neurosim.inspection.response_surface import sample_plotted_rows
from neurosim.model_selection.fitting import TrainingSubset, compute_sample_weights
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.settings.context import FitContext

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 128, 2048
# Multiplications for one pass of the ensemble over the sample.
_MULTIPLICATION_BUDGET = 2e7


@dataclass(frozen=True, eq=False)
class SimulatorSample:
    """A sample of the final model's training rows. It never contains a test row of that model."""

    experiment: Experiment
    # The sorted table indices of all training and validation rows, and of each member's validation rows.
    all_rows: Indices
    validation_rows: tuple[Indices, ...]
    plotted_rows: Indices
    rows: Indices  # (rows,) the sampled table indices
    features: Array  # (rows, features)
    targets: Array  # (rows, outputs) signed
    row_weights: Array  # (rows,)
    validation_masks: Mask  # (members, rows)
    objective: Objective
    weight_decay: float

    @property
    def table(self) -> Table:
        return self.experiment.dataset.table

    def compute_mean_losses(self, member_outputs: Array, output_activation: str) -> tuple[float, float]:
        """Return the training and validation loss of `member_outputs` as the learning curves define them.

        Each is the members' mean loss on their own rows, or NaN if there are none.
        """
        objective = replace(self.objective, loss_key=get_monitored_loss_key(self.objective))
        losses = np.array(
            [
                compute_row_losses(objective, output_activation, outputs, self.targets)
                for outputs in member_outputs
            ]
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            training_loss, validation_loss = (
                float(np.mean((mask * losses) @ self.row_weights / (mask @ self.row_weights)))
                for mask in (~self.validation_masks, self.validation_masks)
            )
        return training_loss, validation_loss


def build_simulator_sample(subset: TrainingSubset, model: Model) -> SimulatorSample:
    """Sample and encode the rows of `subset`, on which `model` trains. Slow on a large table."""
    experiment, all_rows = subset.experiment, subset.get_rows()
    weight_count = sum(layer.weights.size for layer in model.ensemble.layers)
    row_count = int(np.clip(_MULTIPLICATION_BUDGET / weight_count, _MIN_ROW_COUNT, _MAX_ROW_COUNT))
    indices = np.unique(sample_evenly(np.arange(len(all_rows)), row_count))
    validation_indices = subset.select_validation_indices()
    row_weights, table = compute_sample_weights(experiment, all_rows), experiment.dataset.table
    # A target-encoded feature is cross-fitted, as in training. Otherwise it would leak validation targets.
    features = (
        subset.encode_training_rows()[indices]
        if get_target_encoders(model.encoder)
        else model.encoder.encode(table, all_rows[indices], np.float32)
    )
    return SimulatorSample(
        experiment,
        np.sort(all_rows),
        tuple(np.sort(all_rows[member_indices]) for member_indices in validation_indices),
        sample_plotted_rows(all_rows),
        all_rows[indices],
        features,
        model.target.encode(table, all_rows[indices]),
        np.ones(len(indices)) if row_weights is None else row_weights[indices],
        np.array([np.isin(indices, member_indices) for member_indices in validation_indices]),
        experiment.build_objective(model.target.interpreter, subset.tolerance),
        experiment.resolve_setting("weight_decay", FitContext(subset.row_count)),
    )
