"""Single pruning steps for a network with at most one hidden layer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.saliency import LayerSaliency
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble

# Approximate fraction of weights removed per step; larger while the network is too large to read.
_PRUNE_FRACTION, _LARGE_PRUNE_FRACTION, _LARGE_PARAMETER_COUNT = 0.2, 0.4, 200
# In a network this small every removal matters, and trying several candidates is cheap.
_SMALL_PARAMETER_COUNT, _SMALL_CANDIDATE_COUNT = 16, 4


@dataclass(frozen=True, eq=False)
class SparseNetwork:
    """A single network in which a zero weight is a pruned connection."""

    network: Ensemble
    feature_indices: Indices  # the encoded features that the network uses
    # Mask over the flat parameter vector: True for a weight that was rounded and is frozen.
    rounded_mask: Mask | None = None

    @property
    def nonzero_count(self) -> int:
        return int(np.count_nonzero(self.network.flatten_parameters()))

    @property
    def frozen_mask(self) -> Mask:
        is_pruned = self.network.flatten_parameters() == 0
        return is_pruned if self.rounded_mask is None else is_pruned | self.rounded_mask


def generate_pruned_candidates(
    sparse: SparseNetwork, saliencies: Sequence[LayerSaliency], feature_columns: Indices
) -> list[SparseNetwork]:
    """Return candidates with the least salient columns, neurons or weights removed.

    `feature_columns` maps each encoded feature to its input column.
    """
    removal_budget = (
        _LARGE_PRUNE_FRACTION if sparse.nonzero_count > _LARGE_PARAMETER_COUNT else _PRUNE_FRACTION
    ) * sparse.nonzero_count
    network, column_indices, first_saliency = (
        sparse.network,
        feature_columns[sparse.feature_indices],
        saliencies[0],
    )
    starts = np.flatnonzero(np.diff(column_indices, prepend=-1))
    costs = np.add.reduceat(np.count_nonzero(first_saliency.weights, axis=1), starts)
    pruned = [
        _remove_layer_inputs(
            network, 0, np.isin(column_indices, column_indices[starts[columns]]), first_saliency
        )
        for columns in _select_least_salient(
            first_saliency.compute_input_saliency(starts), costs, removal_budget
        )
    ]
    if len(saliencies) > 1:
        costs = (
            1
            + np.count_nonzero(first_saliency.weights, axis=0)
            + np.count_nonzero(saliencies[1].weights, axis=1)
        )
        pruned += [
            _remove_layer_inputs(network, 1, neuron_indices, saliencies[1])
            for neuron_indices in _select_least_salient(
                saliencies[1].compute_input_saliency(), costs, removal_budget
            )
        ]
    saliency = flatten_weights(network, [layer.compute_weight_saliency() for layer in saliencies], np.nan)
    nonzero_indices = np.flatnonzero(~np.isnan(saliency) & (network.flatten_parameters() != 0))
    for weight_indices in _select_least_salient(
        saliency[nonzero_indices], np.ones(len(nonzero_indices)), removal_budget
    ):
        parameters = network.flatten_parameters()
        parameters[nonzero_indices[weight_indices]] = 0
        pruned.append(network.with_parameters(parameters))
    compacted = filter(
        None, (_remove_dead_units(SparseNetwork(candidate, sparse.feature_indices)) for candidate in pruned)
    )
    return list(
        {
            (candidate.feature_indices.tobytes(), candidate.frozen_mask.tobytes()): candidate
            for candidate in compacted
        }.values()
    )


def flatten_weights(network: Ensemble, weights: Sequence[Array], bias_value: float) -> Array:
    """Flatten per-layer (inputs, units) `weights` into parameter order, with `bias_value` for biases."""
    biases = [np.full(layer.biases.size, bias_value) for layer in network.layers]
    return np.concatenate([array.ravel() for pair in zip(weights, biases, strict=True) for array in pair])


def zero_first_logit(network: Ensemble) -> Ensemble:
    """Zero the first logit of a two-class softmax layer, halving its weights.

    Softmax depends only on logit differences, so the outputs do not change.
    """
    *hidden, last = network.layers
    if not ACTIVATIONS[last.activation].is_layerwise or network.layer_sizes[-1] != 2:
        return network
    weights, biases = last.weights - last.weights[..., :1], last.biases - last.biases[..., :1]
    return Ensemble((*hidden, replace(last, weights=weights, biases=biases)))


def _select_least_salient(saliency: Array, costs: Array, removal_budget: float) -> Iterator[Indices]:
    """Yield the least salient indices within `removal_budget`, then more conservative alternatives."""
    order = np.argsort(saliency, kind="stable")
    removal_count = min(max(1, int(np.searchsorted(np.cumsum(costs[order]), removal_budget))), len(order) - 1)
    if removal_count > 0:
        yield order[:removal_count]
        if costs.sum() <= _SMALL_PARAMETER_COUNT:
            yield from order[removal_count == 1 : _SMALL_CANDIDATE_COUNT, None]
        elif costs.sum() <= _LARGE_PARAMETER_COUNT:
            yield order[: math.ceil(removal_count / 3)] if removal_count > 1 else order[1:2]


def _remove_layer_inputs(
    network: Ensemble, layer_index: int, removed: Indices | Mask, layer_saliency: LayerSaliency
) -> Ensemble:
    """Zero the weights of the `removed` inputs of a layer, and fold their means into its biases."""
    layer, layers = network.layers[layer_index], list(network.layers)
    weights = layer.weights.copy()
    biases = layer.biases + layer_saliency.inputs[:, removed].mean(axis=0) @ weights[0, removed]
    weights[0, removed] = 0
    layers[layer_index] = replace(layer, weights=weights, biases=biases)
    return Ensemble(tuple(layers))


def _remove_dead_units(sparse: SparseNetwork) -> SparseNetwork | None:
    """Drop neurons and features on no input-to-output path. Return None if no path remains."""
    first, *later = sparse.network.layers
    if later:
        last, has_inputs = later[0], first.weights[0].any(axis=0)
        constants = ACTIVATIONS[first.activation].compute_activations(
            first.gain * first.biases[0, ~has_inputs]
        )
        biases = last.biases + constants @ last.weights[0, ~has_inputs]
        is_live = has_inputs & last.weights[0].any(axis=1)
        first = replace(first, weights=first.weights[:, :, is_live], biases=first.biases[:, is_live])
        later = [replace(last, weights=last.weights[:, is_live], biases=biases)]
    is_used = first.weights[0].any(axis=1)
    if not is_used.any():
        return None
    return SparseNetwork(
        Ensemble((replace(first, weights=first.weights[:, is_used]), *later)), sparse.feature_indices[is_used]
    )
