"""Partitioning of networks into batches by estimated cost.

The partition is independent of the core count, so a seed gives the same result on any number of cores.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from neurosim.engine import cost
from neurosim.engine.fit_state import FitState, MemberRef

_MAX_BATCH_BYTES = 16 << 20
# Lock contention outweighs the gain from threads if a batch's step is shorter than this.
_MIN_PARALLEL_BATCH_SECONDS = 2e-4
# The same holds if one network's step is shorter than this, since OpenBLAS locks for every matrix product.
_MIN_PARALLEL_NETWORK_SECONDS = 5e-6
# A single network's rows are split across two threads if one chunk takes at least this long.
_MIN_DATA_PARALLEL_SECONDS = 8e-4
# Networks with a faster step share a batch regardless of size; others do if their costs are within a factor
# of 2.
_COST_BUCKET_SECONDS = 2e-5


def partition_networks(fit_states: Sequence[FitState]) -> Iterator[list[MemberRef]]:
    """Yield the members of each `NetworkBatch`, grouping networks of compatible layout and schedule."""
    groups: dict[object, list[MemberRef]] = defaultdict(list)
    for request_index, fit_state in enumerate(fit_states):
        groups[_get_batch_key(fit_state)] += [
            MemberRef(request_index, fit_state, member_index)
            for member_index in range(fit_state.member_count)
        ]
    groups_with_counts = [(member_refs, _count_batches(member_refs)) for member_refs in groups.values()]
    unsplit_groups = [member_refs for member_refs, batch_count in groups_with_counts if batch_count == 1]
    # Unsplit groups run last, and the preceding batch shrinks by their cost, so that threads finish together.
    unsplit_seconds = sum(map(_estimate_training_seconds, unsplit_groups))
    split_groups = [
        (member_refs, batch_count) for member_refs, batch_count in groups_with_counts if batch_count > 1
    ]
    for member_refs, batch_count in split_groups:
        extra_fraction = (
            min(unsplit_seconds / _estimate_training_seconds(member_refs), 0.5 / batch_count)
            if member_refs is split_groups[-1][0]
            else 0
        )
        boundaries = [
            int(batch_index * len(member_refs) * (1 + extra_fraction)) // batch_count
            for batch_index in range(batch_count)
        ]
        yield from (
            member_refs[start:end] for start, end in pairwise([*boundaries, len(member_refs)]) if start < end
        )
    yield from unsplit_groups


def _count_batches(member_refs: Sequence[MemberRef]) -> int:
    batch_count = math.ceil(
        sum(member_ref.fit_state.working_bytes for member_ref in member_refs) / _MAX_BATCH_BYTES
    )
    if batch_count % 2 and should_use_thread(member_refs[: len(member_refs) // (batch_count + 1)]):
        batch_count += 1
    return min(batch_count, len(member_refs))


def _estimate_training_seconds(member_refs: Sequence[MemberRef]) -> float:
    return sum(
        member_ref.fit_state.step_seconds * member_ref.fit_state.schedule.step_count
        for member_ref in member_refs
    )


def _get_batch_key(fit_state: FitState) -> object:
    layout = fit_state.layout
    # Zero padding would change the result of a softmax.
    widths = layout.layer_sizes[1:] if "softmax" in layout.activations[:-1] else layout.layer_sizes[-1]
    cost_bucket = round(math.log2(1 + fit_state.step_seconds / _COST_BUCKET_SECONDS))
    schedule_key = (
        fit_state.schedule,
        fit_state.optimizer_class,
        fit_state.has_validation_rows,
        fit_state.request.initial_ensemble is None,
        # Muon's preconditioner depends on which side of a weight matrix is longer.
        fit_state.optimizer_class.uses_short_schedule
        and tuple(a >= b for a, b in pairwise(layout.layer_sizes[:-1])),
    )
    return layout.activations, layout.steepness, widths, cost_bucket, schedule_key


def should_use_thread(member_refs: Sequence[MemberRef]) -> bool:
    """Return whether a batch of `member_refs` is expensive enough to benefit from its own thread."""
    return bool(member_refs) and member_refs[-1].fit_state.step_seconds >= max(
        _MIN_PARALLEL_NETWORK_SECONDS, _MIN_PARALLEL_BATCH_SECONDS / len(member_refs)
    )


def should_use_data_parallelism(fit_state: FitState) -> bool:
    row_count = min(
        fit_state.schedule.batch_size or fit_state.training_row_count,
        cost.compute_chunk_size(fit_state.layout),
    )
    return (
        row_count >= 32
        and row_count * cost.estimate_row_seconds(fit_state.layout) >= _MIN_DATA_PARALLEL_SECONDS
    )
