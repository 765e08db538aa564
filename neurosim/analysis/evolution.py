"""Constrained minimization by differential evolution (current-to-pbest/1/bin) on independent islands."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosim.analysis.search_space import SearchSpace
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator

_ISLAND_COUNT, _ISLAND_SIZE, _ELITE_SIZE = 4, 32, 6
_MIN_GENERATIONS, _GENERATIONS_PER_VARIABLE, _MAX_GENERATIONS = 60, 8, 400
# The search stops when no island has improved by `_MIN_IMPROVEMENT` in `_STALL_GENERATIONS` generations.
_STALL_GENERATIONS, _MIN_IMPROVEMENT = 20, 1e-4
_CROSSOVER_RATES = (0.2, 0.9, 1.0)
# The probability that a trial point has one variable resampled, which restores values that an island lost.
_RESAMPLE_PROBABILITY = 0.1

# Maps points to their losses, of order 1, and their constraint violations, which are 0 if feasible.
Evaluator = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class EvaluatedPoints:
    """Every evaluated point: the feasible ones by ascending loss, then the others by ascending violation."""

    points: Array
    losses: Array
    violations: Array


def minimize_loss(
    evaluate_points: Evaluator, space: SearchSpace, starts: Array, rng: np.random.Generator
) -> ProgressGenerator[EvaluatedPoints]:
    """Search `space`. Each island begins with the best of its share of `starts` and of uniform points."""
    variable_count, islands = len(space.low), np.arange(_ISLAND_COUNT)[:, None]
    sample_count = 8 * _ISLAND_COUNT * _ISLAND_SIZE + -len(starts) % _ISLAND_COUNT
    points = space.repair_points(rng.permutation(np.vstack([starts, space.sample_box(sample_count, rng)])))
    history = [(points, *evaluate_points(points))]
    population, losses, violations = (x.reshape(_ISLAND_COUNT, -1, *x.shape[1:]) for x in history[0])
    generation_count = min(_MIN_GENERATIONS + _GENERATIONS_PER_VARIABLE * variable_count, _MAX_GENERATIONS)
    best_scores = []
    for generation in range(generation_count):
        yield Progress("Searching the inputs", generation / generation_count)
        order = np.lexsort((losses, violations))[:, :_ISLAND_SIZE]
        population, losses, violations = (x[islands, order] for x in (population, losses, violations))
        best_scores.append(np.array([losses[:, 0], violations[:, 0]]))
        if generation >= _STALL_GENERATIONS and np.allclose(
            best_scores[-1], best_scores[-1 - _STALL_GENERATIONS], rtol=0, atol=_MIN_IMPROVEMENT
        ):
            break
        trials = space.repair_points(_build_trials(population, space, rng).reshape(-1, variable_count))
        history.append((trials, *evaluate_points(trials)))
        trial_losses, trial_violations = (x.reshape(losses.shape) for x in history[-1][1:])
        is_better = np.where(
            trial_violations == violations, trial_losses <= losses, trial_violations < violations
        )
        population[is_better] = trials[is_better.ravel()]
        losses[is_better], violations[is_better] = trial_losses[is_better], trial_violations[is_better]
    points, losses, violations = map(np.concatenate, zip(*history, strict=True))
    order = np.lexsort((losses, violations))
    return EvaluatedPoints(points[order], losses[order], violations[order])


def _build_trials(population: Array, space: SearchSpace, rng: np.random.Generator) -> Array:
    """Return one trial point for each of `population`: (islands, members, variables), best member first."""
    shape, islands = population.shape[:2], np.arange(_ISLAND_COUNT)[:, None]
    elite, first, second = (
        population[islands, rng.integers(size, size=shape)]
        for size in (_ELITE_SIZE, _ISLAND_SIZE, _ISLAND_SIZE)
    )
    factors = rng.uniform(0.4, 1.0, (*shape, 1))
    mutants = np.where(
        space.is_nominal,
        np.where(rng.random(population.shape) < 0.5, elite, first),
        population + factors * (elite - population + first - second),
    )
    draws = rng.random(population.shape)
    # At least one variable of each point is crossed over.
    is_smallest = draws == draws.min(axis=2, keepdims=True)
    trials = np.where(is_smallest | (draws < rng.choice(_CROSSOVER_RATES, (*shape, 1))), mutants, population)
    is_resampled = is_smallest & (rng.random((*shape, 1)) < _RESAMPLE_PROBABILITY)
    return np.where(is_resampled, space.sample_box(shape[0] * shape[1], rng).reshape(trials.shape), trials)


def select_distinct_points(points: Array, min_differences: Array, max_count: int) -> Indices:
    """Return the indices of up to `max_count` of `points`, preferring earlier ones.

    Any two differ by at least `min_differences` in some variable.
    """
    candidates, selected = np.arange(len(points)), list[int]()
    while len(candidates) and len(selected) < max_count:
        selected.append(int(candidates[0]))
        differences = np.abs(points[candidates] - points[candidates[0]])
        candidates = candidates[(differences >= min_differences).any(axis=1)]
    return np.array(selected, dtype=int)
