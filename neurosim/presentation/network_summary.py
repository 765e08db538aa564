"""What the network diagram shows: input and output names, layers and, after training, weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_count, format_list
from neurosim.data.encoding import TableEncoder
from neurosim.data.table import Column, ColumnType, Table
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import Architecture
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.validation import validate_data
from neurosim.settings.settings import Settings


@dataclass(frozen=True, eq=False)
class NetworkSummary:
    encoder: TableEncoder
    output_names: tuple[str, ...]
    architecture: Architecture
    # None before training.
    ensemble: Ensemble | None = None

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        return len(self.encoder.feature_names), *self.architecture.hidden_sizes, len(self.output_names)

    @property
    def parameter_count(self) -> int:
        """The number of weights and biases of one ensemble member."""
        return sum((1 + inputs) * units for inputs, units in pairwise(self.layer_sizes))

    def has_same_structure(self, other: NetworkSummary) -> bool:
        """Return whether `other` has the same columns and layers. Categories may differ."""
        names = [
            [input_encoder.name for input_encoder in summary.encoder.inputs] for summary in (self, other)
        ]
        return names[0] == names[1] and (self.output_names, self.architecture) == (
            other.output_names,
            other.architecture,
        )

    def format_layers(self) -> str:
        column_count, (feature_count, *hidden, output_count) = len(self.encoder.inputs), self.layer_sizes
        input_text = format_count(column_count, "input")
        if feature_count != column_count:
            input_text = f"{input_text} ({feature_count:,} signals)"
        hidden_texts = (
            [f"{format_list([f'{size:,}' for size in hidden], 8)} hidden neurons"] if hidden else []
        )
        return " → ".join([input_text, *hidden_texts, format_count(output_count, "output")])


def summarize_planned_network(experiment: Experiment) -> NetworkSummary:
    """Summarize the untrained network of an effective `experiment`. Slow on a large table."""
    validate_data(experiment)
    targets = tuple(target.name for target in experiment.dataset.targets)
    interpreter = experiment.interpreter
    outputs = interpreter.get_output_names(experiment.labels) if interpreter else targets
    return NetworkSummary(experiment.sample_encoder, outputs, experiment.resolve_architecture())


def summarize_trained_network(model: Model) -> NetworkSummary:
    return NetworkSummary(model.encoder, model.target.output_names, model.architecture, model.ensemble)


def order_as_table_rows(layer_values: Iterable[tuple[Array, Array]]) -> Array:
    """Flatten each layer's (weights, biases) in the row order of `build_weight_table`."""
    return np.concatenate([np.vstack([biases, weights]).T.ravel() for weights, biases in layer_values])


def build_weight_table(summary: NetworkSummary, member: int) -> Table:
    """Build a table with one row per weight and bias of ensemble member `member`."""
    assert summary.ensemble is not None
    layers = enumerate(summary.architecture.hidden_sizes, 1)
    hidden = [tuple(f"Neuron {layer}.{unit + 1}" for unit in range(size)) for layer, size in layers]
    names = (summary.encoder.feature_names, *hidden, summary.output_names)
    labels = ("(bias)", *(name for layer in names for name in layer))
    label_indices = np.split(np.arange(1, len(labels), dtype=np.int32), np.cumsum(summary.layer_sizes[:-1]))
    sources, destinations = [], []
    for source_indices, destination_indices in pairwise(label_indices):
        sources.append(np.tile(np.insert(source_indices, 0, 0), len(destination_indices)))
        destinations.append(np.repeat(destination_indices, 1 + len(source_indices)))
    weights = order_as_table_rows(
        (layer.weights[member], layer.biases[member]) for layer in summary.ensemble.layers
    )
    return Table(
        (
            Column("From", ColumnType.TEXT, np.concatenate(sources), labels),
            Column("To", ColumnType.TEXT, np.concatenate(destinations), labels),
            Column("Weight", ColumnType.NUMBER, weights.astype(float)),
        )
    )


@dataclass(frozen=True)
class HiddenLayer:
    neuron_count: int
    activation: str
    steepness: float


def list_hidden_layers(architecture: Architecture) -> list[HiddenLayer]:
    return list(
        map(
            HiddenLayer,
            architecture.hidden_sizes,
            architecture.activations,
            architecture.steepness,
            strict=False,
        )
    )


def create_hidden_layer(layers: list[HiddenLayer], index: int, settings: Settings) -> HiddenLayer:
    """Return a layer to insert at `index`: a copy of its neighbour, or the default."""
    if layers:
        return layers[max(index - 1, 0)]
    return HiddenLayer(8, (settings.activation or Settings.activation)[0], (*settings.steepness, 1.0)[0])


def convert_layers_to_settings(layers: list[HiddenLayer]) -> dict[str, Any]:
    if not layers:
        return {"hidden": ()}
    return {
        "hidden": tuple(layer.neuron_count for layer in layers),
        "activation": _trim_trailing_repeats([layer.activation for layer in layers]),
        "steepness": _trim_trailing_repeats([layer.steepness for layer in layers]),
    }


def _trim_trailing_repeats(values: list[Any]) -> tuple[Any, ...]:
    """Drop trailing duplicates: the last value of a per-layer setting applies to all later layers."""
    while len(values) > 1 and values[-1] == values[-2]:
        values.pop()
    return tuple(values)
