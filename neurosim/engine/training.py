"""The training loop. Networks, ensembles, folds and searches are all trained as lists of `FitRequest`."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import YIELD_SECONDS, Progress, ProgressGenerator, StopRequested
from neurosim.core.threads import count_worker_threads, limit_blas_threads
from neurosim.engine.estimates import estimate_request_bytes, estimate_request_seconds
from neurosim.engine.fit_group import FitGroup
from neurosim.engine.fit_request import (
    FitRequest,
    FitResult,
    Objective,
    Samples,
    TrainingConfig,
    TrainingProgress,
)
from neurosim.engine.fit_state import FitState, supports_adaptive_training
from neurosim.engine.network_batch import NetworkBatch
from neurosim.engine.optimizers import get_unsupported_reason

_MAX_GROUP_BYTES = 128 << 20
# Limits the data that is loaded before the first learning curve points appear.
_MAX_MONITORED_SAMPLE_BYTES = 16 << 20
_MAX_GROUP_SECONDS = 6.0
# Shorter than `YIELD_SECONDS`, so that a live view has a new result for each of its frames.
_LIVE_YIELD_SECONDS = 0.03
_MAX_GROUP_REQUEST_COUNT = 256


def train_ensembles(
    requests: Sequence[FitRequest], objective: Objective, config: TrainingConfig
) -> ProgressGenerator[list[FitResult | None]]:
    """Train every request and return its `FitResult`, or None if training stopped before it began."""
    session = _TrainingSession(requests, objective, config)
    # Divergence causes floating-point overflow, which the evaluations detect.
    executor = ThreadPoolExecutor(
        max(1, count_worker_threads() - 1), initializer=np.seterr, initargs=("ignore",)
    )
    with limit_blas_threads(), executor, suppress(StopRequested):
        yield from session.run(executor)
    return session.fit_results


class _TrainingSession:
    def __init__(self, requests: Sequence[FitRequest], objective: Objective, config: TrainingConfig) -> None:
        self._requests, self._objective, self._config = requests, objective, config
        self.fit_results: list[FitResult | None] = [None] * len(requests)
        self._estimated_seconds = np.array(
            [estimate_request_seconds(request, config) for request in requests]
        )
        self._completed_fractions = np.zeros(len(requests))
        self._sample_cache: dict[Callable[[], Samples], Samples] = {}
        self._live_result: FitResult | None = None
        self._finished_count = 0
        self._deadline = time.perf_counter() + YIELD_SECONDS
        self._requested_step_count: int | None = None

    def run(self, executor: ThreadPoolExecutor) -> ProgressGenerator[None]:
        for request_indices in self._iter_request_groups():
            fit_states = yield from self._load_requests(request_indices)
            fit_group = FitGroup(fit_states, self._objective, self._config, executor)
            try:
                yield from self._train_group(fit_group, request_indices, executor)
            except StopRequested, GeneratorExit:
                # These arrive at a yield, when no worker is running. KeyboardInterrupt can arrive in the
                # middle of a step, when the group must not be touched.
                self._collect_results(fit_group, request_indices)
                raise
            self._collect_results(fit_group, request_indices)
            self._finished_count += len(request_indices)
            self._completed_fractions[request_indices] = 1
            del fit_group, fit_states

    def _collect_results(self, fit_group: FitGroup, request_indices: list[int]) -> None:
        fit_group.stop_training()
        for group_index, fit_result in fit_group.fit_results.items():
            self.fit_results[request_indices[group_index]] = fit_result

    def _iter_request_groups(self) -> Iterator[list[int]]:
        """Yield groups of request indices in training order, each within a memory and time budget."""
        requests = self._requests
        order = sorted(
            range(len(requests)),
            key=lambda index: (not requests[index].is_monitored, requests[index].architecture.hidden_sizes),
        )
        # Groups of equal duration avoid a small last group, which would run on one core.
        target_seconds = self._estimated_seconds.sum() / max(
            1, math.ceil(self._estimated_seconds.sum() / _MAX_GROUP_SECONDS)
        )
        queue = deque(order)
        while queue:
            request_indices: list[int] = []
            loaders, group_seconds, network_bytes, sample_bytes = set(), 0.0, 0, 0
            max_sample_bytes = (
                _MAX_MONITORED_SAMPLE_BYTES if requests[queue[0]].is_monitored else _MAX_GROUP_BYTES
            )
            while (
                queue and len(request_indices) < _MAX_GROUP_REQUEST_COUNT and group_seconds < target_seconds
            ):
                request = requests[queue[0]]
                # Adaptive training transforms the samples that the requests of a group share.
                if request_indices and supports_adaptive_training(
                    request, self._config
                ) != supports_adaptive_training(requests[request_indices[0]], self._config):
                    break
                network_bytes += estimate_request_bytes(request, self._config)
                sample_bytes += (
                    0
                    if request.load_samples in loaders
                    else 8 * request.row_count * (request.input_count + request.output_count)
                )
                if request_indices and (
                    sample_bytes > max_sample_bytes or sample_bytes + network_bytes > _MAX_GROUP_BYTES
                ):
                    break
                loaders.add(request.load_samples)
                group_seconds += self._estimated_seconds[queue[0]]
                request_indices.append(queue.popleft())
            yield request_indices

    def _load_requests(self, request_indices: list[int]) -> ProgressGenerator[list[FitState]]:
        requests = [self._requests[request_index] for request_index in request_indices]
        required_loaders = {request.load_samples for request in requests}
        self._sample_cache = {
            loader: samples for loader, samples in self._sample_cache.items() if loader in required_loaders
        }
        fit_states = []
        for request in requests:
            # A monitored request does not yield here, so that stopping always returns a network for it.
            if not requests[0].is_monitored and time.perf_counter() >= self._deadline:
                yield from self._report_progress()
            if request.load_samples not in self._sample_cache:
                self._sample_cache[request.load_samples] = request.load_samples()
            fit_state, config = (
                FitState(request, self._sample_cache[request.load_samples], self._objective, self._config),
                self._config,
            )
            sizes = (fit_state.layout.parameter_count, request.row_count, request.output_count)
            if reason := get_unsupported_reason(
                config.optimizer, self._objective, *sizes, config.weight_limit
            ):
                raise UserError(reason)
            fit_states.append(fit_state)
        return fit_states

    def _train_group(
        self, fit_group: FitGroup, request_indices: list[int], executor: ThreadPoolExecutor
    ) -> ProgressGenerator[None]:
        is_monitored = should_report_evaluation = fit_group.is_monitored
        while fit_group.network_batches or fit_group.pending_skip_connections:
            is_stepping, is_evaluated = fit_group.has_pending_steps, False
            if fit_group.pending_skip_connections:
                fit_group.add_next_skip_connection()
            else:
                is_evaluated = _advance_group(
                    fit_group, executor, math.inf if is_stepping else self._deadline
                )
            if fit_group.has_pending_steps:
                continue
            if (
                is_stepping
                or (is_evaluated and should_report_evaluation)
                or time.perf_counter() >= self._deadline
            ):
                should_report_evaluation &= not (is_evaluated or is_stepping)
                self._completed_fractions[request_indices] = fit_group.get_completed_fractions()
                self._live_result = fit_group.get_live_result() if is_monitored else self._live_result
                yield from self._report_progress(len(fit_group.fit_results))
                fit_group.limit_steps(self._requested_step_count if is_monitored else None)
        self._live_result = fit_group.get_live_result() if is_monitored else self._live_result

    def _report_progress(self, finished_in_group: int = 0) -> ProgressGenerator[None]:
        fraction = min(
            1.0, float(self._estimated_seconds @ self._completed_fractions / self._estimated_seconds.sum())
        )
        partial = TrainingProgress(self._live_result, self._finished_count + finished_in_group)
        self._requested_step_count = yield Progress("Training", fraction, partial)
        self._deadline = time.perf_counter() + (_LIVE_YIELD_SECONDS if self._live_result else YIELD_SECONDS)


def _advance_group(fit_group: FitGroup, executor: ThreadPoolExecutor, deadline: float) -> bool:
    """Train the batches until their next evaluation or `deadline`; return whether all were evaluated."""
    queue = deque(
        network_batch for network_batch in fit_group.network_batches if not network_batch.is_evaluated
    )
    worker_count = min(count_worker_threads(), len(queue)) - 1 if fit_group.should_use_threads else 0
    futures = [executor.submit(_advance_queued_batches, queue, deadline) for _ in range(worker_count)]
    _advance_queued_batches(queue, deadline)
    for future in futures:
        future.result()
    is_evaluated = all(network_batch.is_evaluated for network_batch in fit_group.network_batches)
    if is_evaluated:
        fit_group.process_evaluation()
    return is_evaluated


def _advance_queued_batches(queue: deque[NetworkBatch], deadline: float) -> None:
    """Train batches from the shared `queue` until `deadline`, always making progress on the first."""
    while True:
        try:
            network_batch = queue.popleft()
        except IndexError:
            return
        network_batch.train_until(deadline)
        if time.perf_counter() >= deadline:
            return
