"""Random initial weights, in the layout of `network.py`: (members, units, 1 + inputs)."""

import math
from itertools import pairwise

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.feature_scaling import FeatureScaling
from neurosim.engine.fit_request import Samples
from neurosim.engine.network import ParameterLayout

# Below this many rows per feature, the first layer starts smaller.
_FULL_SCALE_ROWS_PER_FEATURE = 20
# A deep network on this few features starts steep, so that its neurons cover different intervals.
_MAX_STEEP_FEATURE_COUNT, _INITIAL_STEEPNESS = 2, 6.0


def initialize_layers(
    layout: ParameterLayout, member_count: int, method: str, rng: np.random.Generator
) -> list[Array]:
    """`method` is a value of `TrainingConfig.initialization`."""
    shapes = [(member_count, units, 1 + inputs) for inputs, units in pairwise(layout.layer_sizes)]
    if method == "uniform":
        return [rng.uniform(-0.5, 0.5, shape) for shape in shapes]
    layers = [rng.standard_normal(shape, np.float32) for shape in shapes[:-1]]
    for layer in layers:
        layer[:, :, 0] *= 0.5
        layer[:, :, 1:] /= np.sqrt(max(1, layer.shape[2] - 1))
    if len(layers) == 1:
        _apply_nguyen_widrow_scaling(layers[0])
    output_layer = np.zeros(shapes[-1], np.float32)
    # A ReLU has zero gradient at 0 and would never learn.
    output_layer[:, :, 0] = 0.1 if layout.activations[-1] == "relu" else 0
    return [*layers, output_layer]


def adapt_layers_to_samples(
    layers: list[Array], layout: ParameterLayout, samples: Samples, scaling: FeatureScaling
) -> None:
    """Adjust the "scaled" `layers` in place for adaptive training: bin weights start at 0."""
    (row_count, feature_count), unbinned_count = samples.inputs.shape, scaling.unbinned_count
    biases, weights = layers[0][:, :, 0], layers[0][:, :, 1:]
    weights *= ~scaling.bin_mask * math.sqrt(
        feature_count / unbinned_count * min(1, row_count / (_FULL_SCALE_ROWS_PER_FEATURE * unbinned_count))
    )
    if unbinned_count <= _MAX_STEEP_FEATURE_COUNT:
        weights *= _INITIAL_STEEPNESS / unbinned_count
        biases *= 2 * _INITIAL_STEEPNESS / unbinned_count
    if layout.activations[-1] == "softmax":
        weights_by_row = np.ones(row_count) if samples.weights is None else samples.weights
        priors = (weights_by_row @ samples.targets / (weights_by_row.sum() or 1) + 1) / 2
        layers[-1][:, :, 0] = np.log(priors.clip(0) + 0.5 / row_count)


def _apply_nguyen_widrow_scaling(layer: Array) -> None:
    """Scale `layer` in place after Nguyen and Widrow (1990).

    With many neurons on few inputs, each neuron's active region then covers a small interval.
    """
    _, unit_count, column_count = layer.shape
    steepness = 0.5 * min(8, unit_count ** (1 / max(1, column_count - 1)))
    if steepness > 1:
        layer *= steepness
        layer[:, :, 0] *= 1.5
