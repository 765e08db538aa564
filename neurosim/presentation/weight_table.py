"""The weight table of the simulator, with each weight's state and gradient."""

import numpy as np

from neurosim.analysis.backpropagation import RowTrace
from neurosim.data.table import Column, ColumnType, Table
from neurosim.engine.ensemble import Ensemble
from neurosim.presentation.network_summary import NetworkSummary, build_weight_table, order_as_table_rows
from neurosim.simulator.editable_network import EditableNetwork, ParameterRef

WEIGHT_COLUMN_INDEX = 2


def build_editable_weight_table(
    summary: NetworkSummary, network: EditableNetwork, member_index: int, trace: RowTrace | None
) -> Table:
    """Add to `build_weight_table` whether each weight is frozen and, with a `trace`, its gradient."""
    columns = list(build_weight_table(summary, member_index).columns)
    masks = network.frozen_masks.layers
    is_frozen = order_as_table_rows(
        (layer.weights[member_index], layer.biases[member_index]) for layer in masks
    )
    state_codes = is_frozen * (1 + (columns[WEIGHT_COLUMN_INDEX].values == 0))
    columns.append(
        Column("State", ColumnType.TEXT, state_codes.astype(np.int32), ("Trainable", "Frozen", "Removed"))
    )
    if trace is not None:
        gradients = order_as_table_rows((layer.weight_gradients, layer.deltas) for layer in trace.layers)
        columns.append(Column("∂E/∂w", ColumnType.NUMBER, gradients))
    return Table(tuple(columns))


def find_table_parameter(ensemble: Ensemble, member_index: int, row_index: int) -> ParameterRef:
    """Return the parameter in row `row_index` of the weight table."""
    for layer_index, layer in enumerate(ensemble.layers):
        _, source_count, unit_count = layer.weights.shape
        unit_index, offset = divmod(row_index, 1 + source_count)
        if unit_index < unit_count:
            return ParameterRef(member_index, layer_index, unit_index, offset - 1 if offset else None)
        row_index -= unit_count * (1 + source_count)
    raise IndexError(f"row_index exceeds the weight table by {row_index + 1}")
