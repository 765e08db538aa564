"""Lower and upper bounds on a network's Lipschitz constant over the data's bounding box."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from neurosim.analysis.lipschitz import branch_and_bound, lipsdp, norms
from neurosim.analysis.lipschitz.lower_bound import (
    compute_jacobian_norms,
    iter_lower_bounds,
    sample_starting_points,
)
from neurosim.analysis.lipschitz.network import get_activation, has_safe_weight_norms, to_canonical_network
from neurosim.analysis.lipschitz.results import NO_PAIRS, LipschitzBounds
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, throttle_progress
from neurosim.engine.ensemble import Ensemble

# Limits on `LayerChain.cost`. Above `_MAX_COST`, one step would delay a stop request too long.
_MAX_COST = 7e8
_MAX_FULL_SCHEDULE_COST = 6e7
_MAX_LOGIT_COST = 1.5e7


def compute_initial_bounds(ensemble: Ensemble, inputs: Array) -> ProgressGenerator[LipschitzBounds]:
    """Return the closed-form upper bounds, and a lower bound from the Jacobian at a few points."""
    if not has_safe_weight_norms(ensemble):
        raise UserError("This network's weights are too large to measure. Train again with smaller steps.")
    network = to_canonical_network(ensemble)
    weight_norms, grams = [], []

    def iter_closed_form_steps() -> Iterator[float]:
        for index in range(ensemble.member_count):
            weight_norms.append(norms.compute_layer_norms(ensemble.get_member(index)))
            grams.append(norms.compute_eclipse_gram(network.get_member(index)))
            yield 0.0

    yield from throttle_progress(
        iter_closed_form_steps(), lambda fraction: Progress("Measuring the weights", fraction)
    )
    layers, gram = ensemble.layers, np.concatenate(grams)
    return LipschitzBounds(
        lower_bound=float(
            compute_jacobian_norms(network, sample_starting_points(inputs, NO_PAIRS.rows, 0.008)).max()
        ),
        max_derivatives=norms.compute_max_derivatives(
            tuple(layer.activation for layer in layers), tuple(layer.steepness for layer in layers)
        ),
        layer_norms=np.concatenate(weight_norms),
        closed_form_bound=norms.compute_closed_form_bound(network, gram),
        logit_bounds=norms.compute_logit_bounds(network, gram),
    )


def tighten_bounds(
    initial_bounds: LipschitzBounds,
    ensemble: Ensemble,
    inputs: Array,
    steep_pairs: Indices,
    is_fast: bool = False,
) -> ProgressGenerator[LipschitzBounds]:
    """Tighten `initial_bounds`. Progress records carry the best bounds, and stopping returns them."""
    refiner = _BoundsRefiner(to_canonical_network(ensemble), inputs, initial_bounds)
    with suppress(StopRequested):
        steps = refiner.refine_fast(steep_pairs) if is_fast else refiner.refine_fully(steep_pairs)
        yield from throttle_progress(steps, lambda step: Progress(*step, refiner.bounds))
        return replace(refiner.bounds, is_complete=True)
    return refiner.bounds


class _BoundsRefiner:
    def __init__(self, network: Ensemble, inputs: Array, initial_bounds: LipschitzBounds) -> None:
        self._network, self._inputs, self.bounds = network, inputs, initial_bounds
        self._low, self._high = inputs.min(axis=0), inputs.max(axis=0)

    def refine_fast(self, steep_pairs: Indices) -> Iterator[tuple[str, float]]:
        yield from self._search_lower_bound(sample_starting_points(self._inputs, steep_pairs, 0.2), 12)
        yield from self._optimize_sdp_bound(lipsdp.FAST_SCHEDULE)

    def refine_fully(self, steep_pairs: Indices) -> Iterator[tuple[str, float]]:
        yield from self._search_lower_bound(sample_starting_points(self._inputs, steep_pairs), 60)
        yield from self._optimize_sdp_bound(lipsdp.FULL_SCHEDULE)
        yield from self._optimize_logit_bounds()
        if np.count_nonzero(self._high > self._low) <= branch_and_bound.MAX_INPUT_COUNT:
            for budget_fraction, lower_bound, upper_bound in branch_and_bound.iter_box_bounds(
                self._network, self._low, self._high, self.bounds.lower_bound
            ):
                self.bounds = replace(self.bounds, lower_bound=lower_bound, box_bound=upper_bound)
                yield "Proving it piece by piece", 0.6 + 0.4 * budget_fraction

    def _search_lower_bound(self, points: Array, step_count: int) -> Iterator[tuple[str, float]]:
        for lower_bound in iter_lower_bounds(self._network, points, self._low, self._high, step_count):
            self.bounds = replace(self.bounds, lower_bound=max(lower_bound, self.bounds.lower_bound))
            yield "Searching for the steepest place", 0.0

    def _optimize_sdp_bound(self, schedule: lipsdp.Schedule) -> Iterator[tuple[str, float]]:
        if self.bounds.global_bound == 0:
            return
        chain = lipsdp.build_output_chain(self._network)
        if chain.cost > (_MAX_FULL_SCHEDULE_COST if schedule is lipsdp.FAST_SCHEDULE else _MAX_COST):
            return
        schedule = schedule if chain.cost <= _MAX_FULL_SCHEDULE_COST else lipsdp.FAST_SCHEDULE
        step_count = sum(count for _, count in schedule)
        for step, bounds in enumerate(lipsdp.iter_sdp_bounds(chain, schedule)):
            self._update_sdp_bound(float(bounds[0]))
            yield "Tightening the proof", 0.1 + 0.3 * step / step_count

    def _optimize_logit_bounds(self) -> Iterator[tuple[str, float]]:
        """Bound each logit, or each logit difference under softmax, as a separate LipSDP problem."""
        output_count, member_count = self._network.layer_sizes[-1], self._network.member_count
        is_softmax = get_activation(self._network.layers[-1]).is_layerwise
        first, second = np.triu_indices(output_count, 1)
        problem_count = member_count * (len(first) if is_softmax else output_count)
        if (
            output_count == 1
            or problem_count * sum(float(size) ** 3 for size in self._network.layer_sizes[1:-1])
            > _MAX_LOGIT_COST
        ):
            return
        directions = (
            np.eye(output_count)[first] - np.eye(output_count)[second] if is_softmax else np.eye(output_count)
        )
        chain = lipsdp.build_logit_chain(self._network, directions)
        for bounds in lipsdp.iter_sdp_bounds(chain, lipsdp.MEDIUM_SCHEDULE):
            logit_bounds = np.zeros_like(self.bounds.logit_bounds)
            if is_softmax:
                logit_bounds[:, first, second] = logit_bounds[:, second, first] = bounds.reshape(
                    member_count, -1
                )
            else:
                logit_bounds[:, 0] = bounds.reshape(member_count, -1)
            self.bounds = replace(
                self.bounds, logit_bounds=np.minimum(logit_bounds, self.bounds.logit_bounds)
            )
            if is_softmax:
                self._update_sdp_bound(norms.compute_softmax_bound(self.bounds.logit_bounds))
            yield "Tightening the proof", 0.5

    def _update_sdp_bound(self, bound: float) -> None:
        self.bounds = replace(self.bounds, sdp_bound=min(self.bounds.global_bound, bound))
