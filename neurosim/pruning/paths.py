"""Iterative pruning of distilled networks, batched over one or more distillation tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neurosim.analysis.pruning import (
    SparseNetwork,
    flatten_weights,
    generate_pruned_candidates,
    zero_first_logit,
)
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.project.results.inspection import PrunedCandidate
from neurosim.pruning.distillation import DistillationTask, train_students

_DISTILLATION_STEP_COUNT, _RETRAINING_STEP_COUNT = 250, 50
# Removing an input column counts as removing this many weights in addition to its own.
_COLUMN_COST = 3
_ROUNDING_ATTEMPT_COUNT = 6
_ROUNDING_DIGITS = {"one": 1, "two": 2}


@dataclass(eq=False)
class PruningPath:
    """One task's sequence of progressively pruned networks, with or without a hidden layer."""

    task: DistillationTask
    neuron_count: int
    networks: list[SparseNetwork] = field(default_factory=list)
    candidates: list[PrunedCandidate] = field(default_factory=list)

    def append_network(self, sparse: SparseNetwork) -> None:
        self.networks.append(sparse)
        self.candidates.append(self.task.evaluate_candidate(sparse))


def create_pruning_paths(task: DistillationTask) -> list[PruningPath]:
    """Return the paths for `task`. One is always linear, because that formula is easiest to read."""
    teacher = task.teacher.ensemble
    neuron_count = min(
        math.prod(teacher.layer_sizes[1:-1]) * teacher.member_count,
        16 if teacher.layer_sizes[-1] <= 4 else 24,
    )
    return (
        [PruningPath(task, 0)]
        if len(teacher.layers) == 1
        else [PruningPath(task, neuron_count), PruningPath(task, 0)]
    )


def extend_pruning_paths(
    paths: Sequence[PruningPath], target_weight_count: int = 0
) -> ProgressGenerator[None]:
    """Prune each path until it has at most `target_weight_count` weights or cannot be pruned further."""
    steps = train_students([(path.task, path.neuron_count) for path in paths], _DISTILLATION_STEP_COUNT)
    for path, student in zip(paths, (yield from scale_progress(steps, 0, 0.2, "Distilling")), strict=True):
        path.append_network(replace(student, network=zero_first_logit(student.network)))
    initial_size = max(path.networks[0].nonzero_count for path in paths)
    while paths := [path for path in paths if path.candidates[-1].parameter_count > target_weight_count]:
        size = max(path.networks[-1].nonzero_count for path in paths)
        proposals_by_path = [
            generate_pruned_candidates(
                p.networks[-1], p.task.compute_saliencies(p.networks[-1]), p.task.feature_columns
            )
            for p in paths
        ]
        students = [
            (path.task, proposal)
            for path, proposals in zip(paths, proposals_by_path, strict=True)
            for proposal in proposals
        ]
        progress_fraction = 1 - 0.8 * math.log(1 + size) / math.log(1 + initial_size)
        trained = iter(
            (
                yield from scale_progress(
                    train_students(students, _RETRAINING_STEP_COUNT),
                    progress_fraction,
                    progress_fraction,
                    f"Pruning {size:,} weights",
                )
            )
        )
        for path, proposals in zip(paths, proposals_by_path, strict=True):
            if proposals:
                path.append_network(
                    _select_best_candidate(path.task, path.networks[-1], [next(trained) for _ in proposals])
                )
        paths = [path for path, proposals in zip(paths, proposals_by_path, strict=True) if proposals]


def _select_best_candidate(
    task: DistillationTask, previous: SparseNetwork, candidates: Sequence[SparseNetwork]
) -> SparseNetwork:
    """Return the candidate with the smallest training loss increase per unit of complexity removed."""

    def compute_complexity(sparse: SparseNetwork) -> int:
        return sparse.nonzero_count + _COLUMN_COST * len(
            np.unique(task.feature_columns[sparse.feature_indices])
        )

    losses = np.array([task.compute_training_loss(candidate) for candidate in candidates])
    # Retraining may lower the loss; a reference just below the best loss then favors the largest removal.
    reference_loss = min(task.compute_training_loss(previous), 0.99 * losses.min())
    removed_complexity = np.maximum(
        [compute_complexity(previous) - compute_complexity(candidate) for candidate in candidates], 0.5
    )
    return candidates[int(np.argmin((losses - reference_loss) / removed_complexity))]


@dataclass(eq=False)
class RoundingCandidate:
    """A network to round, while its validation error stays within `error_limit`, and then refit."""

    task: DistillationTask
    sparse: SparseNetwork
    candidate: PrunedCandidate
    error_limit: float
    # Fraction of the unrounded weights to round in the next attempt.
    rounding_fraction: float = 1.0


def round_and_refit(states: Sequence[RoundingCandidate]) -> ProgressGenerator[list[PrunedCandidate]]:
    """Round the weights, then refit including the validation rows, keeping the validation errors."""
    for attempt in range(_ROUNDING_ATTEMPT_COUNT if states[0].task.config.rounding != "none" else 0):
        attempts = [(state, rounded) for state in states if (rounded := _round_least_salient(state))]
        steps = train_students([(state.task, rounded) for state, rounded in attempts], _RETRAINING_STEP_COUNT)
        progress_fraction = 0.8 * attempt / _ROUNDING_ATTEMPT_COUNT
        for (state, _), sparse in zip(
            attempts,
            (yield from scale_progress(steps, progress_fraction, progress_fraction, "Rounding")),
            strict=True,
        ):
            if (
                candidate := state.task.evaluate_candidate(sparse)
            ).error <= state.error_limit and candidate.network.layers[0].weights.any():
                state.sparse, state.candidate, state.rounding_fraction = sparse, candidate, 1.0
            else:
                state.rounding_fraction /= 2.5
    steps = train_students(
        [(state.task, state.sparse) for state in states], _RETRAINING_STEP_COUNT, include_validation=True
    )
    refitted = yield from scale_progress(steps, 0.8, 1, "Refitting on all training rows")
    pairs = zip(states, refitted, strict=True)
    return [
        replace(state.candidate, network=state.task.evaluate_candidate(sparse).network)
        for state, sparse in pairs
    ]


def _round_least_salient(state: RoundingCandidate) -> SparseNetwork | None:
    """Return the network with its least salient weights rounded, or None if all are rounded."""
    task, sparse = state.task, state.sparse
    network, digits, saliencies = (
        sparse.network,
        _ROUNDING_DIGITS.get(task.config.rounding),
        task.compute_saliencies(sparse),
    )
    layers = list(zip(saliencies, task.units.get_layer_units(network, sparse.feature_indices), strict=True))
    rounded_weights = [
        units.round_weights(layer.weights, digits) if digits else layer.weights.round().clip(-1, 1)
        for layer, units in layers
    ]
    saliency = flatten_weights(
        network,
        [
            layer.compute_weight_saliency(weights)
            for layer, weights in zip(saliencies, rounded_weights, strict=True)
        ],
        np.nan,
    )
    free_indices = np.flatnonzero(~np.isnan(saliency) & ~sparse.frozen_mask)
    if not len(free_indices):
        return None
    selected = free_indices[
        np.argsort(saliency[free_indices])[: math.ceil(state.rounding_fraction * len(free_indices))]
    ]
    parameters, rounded_mask = network.flatten_parameters(), sparse.frozen_mask
    parameters[selected], rounded_mask[selected] = (
        flatten_weights(network, rounded_weights, 0)[selected],
        True,
    )
    return SparseNetwork(network.with_parameters(parameters), sparse.feature_indices, rounded_mask)
