"""One training row followed through a network: forward, backward and into a gradient descent update."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis.backpropagation import RowTrace, trace_row
from neurosim.core.arrays import Array
from neurosim.project.model import Model
from neurosim.simulator.editable_network import ParameterRef
from neurosim.simulator.sample import SimulatorSample

# The rate of the worked update when the learning rate is automatic, and so differs from weight to weight.
EXAMPLE_LEARNING_RATE = 0.1


@dataclass(frozen=True)
class ParameterUpdate:
    """One gradient descent step of one parameter on one row: w − η(δ·x + 2rw)."""

    value: float
    delta: float
    input_value: float  # 1 for a bias
    learning_rate: float
    weight_decay: float  # 0 for a bias

    @property
    def gradient(self) -> float:
        return self.delta * self.input_value

    @property
    def new_value(self) -> float:
        return self.value - self.learning_rate * (self.gradient + 2 * self.weight_decay * self.value)


@dataclass(frozen=True, eq=False)
class FollowedRow:
    row_index: int
    is_validation_row: bool
    # The pass through the displayed member.
    trace: RowTrace
    targets: Array  # (outputs,) signed
    # The whole ensemble's result of `Model.predict`, and the row's class index or target values.
    predictions: Array  # (1, outputs)
    actual: Array

    def compute_update(
        self, model: Model, parameter: ParameterRef, learning_rate: float | None, weight_decay: float
    ) -> ParameterUpdate:
        layer, source_index = self.trace.layers[parameter.layer_index], parameter.source_index
        return ParameterUpdate(
            parameter.get_value(model.ensemble),
            float(layer.deltas[parameter.unit_index]),
            1.0 if source_index is None else float(layer.inputs[source_index]),
            learning_rate or EXAMPLE_LEARNING_RATE,
            0.0 if source_index is None else weight_decay,
        )


def follow_row(
    model: Model, member_index: int, sample: SimulatorSample, row_index: int
) -> FollowedRow | None:
    """Trace table row `row_index` through one member. Return None unless the model trains on that row."""
    if row_index not in sample.all_rows:
        return None
    rows, table = np.array([row_index]), sample.table
    features, targets = model.encoder.encode(table, rows), model.target.encode(table, rows)[0]
    with np.errstate(all="ignore"):
        trace = trace_row(model.ensemble.get_member(member_index), sample.objective, features[0], targets)
    return FollowedRow(
        row_index,
        row_index in sample.validation_rows[member_index],
        trace,
        targets,
        model.predict_from_features(features, table, rows),
        model.target.get_actual(table, rows),
    )
