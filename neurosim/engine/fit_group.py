"""Groups of fit requests that are in memory together.

Their network batches synchronize at every evaluation, where early stopping is applied per ensemble.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine.data_loaders import SampleBuffer
from neurosim.engine.early_stopping import EarlyStopping, is_still_improving
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import (
    EarlyStoppingMode,
    FitResult,
    Objective,
    StopReason,
    TrainingConfig,
    TrainingHistory,
    TrainingPosition,
)
from neurosim.engine.fit_state import FitState
from neurosim.engine.losses import LOSSES, get_monitored_loss_key
from neurosim.engine.network_batch import NetworkBatch
from neurosim.engine.partitioning import partition_networks, should_use_data_parallelism, should_use_thread
from neurosim.engine.skip_connection import add_linear_skip_connection
from neurosim.engine.snapshots import SnapshotBuffer


class _MetricLog:
    """One value per request and evaluation. Non-finite values are stored as NaN."""

    def __init__(self, request_count: int) -> None:
        self._values, self._evaluation_count = np.empty((request_count, 32)), 0

    def append_values(self, values: Array) -> None:
        if self._evaluation_count == self._values.shape[1]:
            self._values = np.hstack([self._values, self._values])
        self._values[:, self._evaluation_count] = np.where(np.isinf(values), np.nan, values)
        self._evaluation_count += 1

    def get_values(self, request_index: int) -> Array:
        return self._values[request_index, : self._evaluation_count].copy()


class FitGroup:
    """Trains `fit_states`, identified by list index. Only the request at index 0 has a live result."""

    def __init__(
        self, fit_states: Sequence[FitState], objective: Objective, config: TrainingConfig, executor: Executor
    ) -> None:
        self._fit_states, self._config = fit_states, config
        self._loss_label = LOSSES[get_monitored_loss_key(objective)].label
        sample_buffer = SampleBuffer([fit_state.samples for fit_state in fit_states])
        for fit_state in {id(fit_state.samples): fit_state for fit_state in fit_states}.values():
            if scaling := fit_state.feature_scaling:
                sample_buffer.transform_inputs(fit_state.samples, scaling.means, scaling.gains)
        self.network_batches = [
            NetworkBatch(member_refs, sample_buffer, objective, config)
            for member_refs in partition_networks(fit_states)
        ]
        if len(self.network_batches) == 1 and should_use_data_parallelism(fit_states[0]):
            self.network_batches[0].enable_data_parallelism(executor)
        self._member_counts = np.array([fit_state.member_count for fit_state in fit_states])
        patience = config.patience if config.early_stopping == EarlyStoppingMode.STOP_ON_RISE else np.inf
        self._early_stopping = EarlyStopping(
            np.array([patience if state.has_validation_rows else np.inf for state in fit_states])
        )
        self._step_log, self._training_loss_log, self._evaluation_loss_log = (
            _MetricLog(len(fit_states)) for _ in range(3)
        )
        self._snapshots = [
            SnapshotBuffer(fit_state.member_count * fit_state.layout.parameter_count)
            for fit_state in fit_states
        ]
        self._monitored_indices = {
            request_index
            for request_index, fit_state in enumerate(fit_states)
            if fit_state.request.is_monitored
        }
        self.fit_results: dict[int, FitResult] = {}
        self.pending_skip_connections: dict[int, FitResult] = {}

    @property
    def should_use_threads(self) -> bool:
        return sum(should_use_thread(network_batch.member_refs) for network_batch in self.network_batches) > 1

    @property
    def is_monitored(self) -> bool:
        return 0 in self._monitored_indices

    def get_live_result(self) -> FitResult:
        """Return the current, possibly unfinished, result of the first request."""
        if fit_result := self.fit_results.get(0) or self.pending_skip_connections.get(0):
            return fit_result
        fit_state, network_batches = self._fit_states[0], self._get_live_batches()
        if not all(network_batch.has_valid_parameters for network_batch in network_batches):
            ensemble = self._build_ensemble(0, use_best=False)
            step_count = self._step_log.get_values(0).max(initial=0)
        else:
            ensemble = self._gather_ensemble(0, lambda network_batch: network_batch.parameters)
            step_count = min(network_batch.completed_step_count for network_batch in network_batches)
        return FitResult(
            ensemble,
            self._build_history(0, fit_state.uses_early_stopping),
            StopReason.UNFINISHED,
            TrainingPosition(int(step_count), int(fit_state.steps_per_epoch), fit_state.last_step),
        )

    def limit_steps(self, step_count: int | None) -> None:
        """Let the first request train exactly `step_count` more steps, or without limit if it is None."""
        network_batches = self._get_live_batches()
        completed_count = max(
            (network_batch.completed_step_count for network_batch in network_batches), default=0
        )
        for network_batch in self.network_batches:
            is_limited = step_count is not None and network_batch in network_batches
            network_batch.step_limit = completed_count + (step_count or 0) if is_limited else math.inf

    @property
    def has_pending_steps(self) -> bool:
        """Whether the first request has not yet completed the steps that `limit_steps` allowed."""
        return any(
            math.isfinite(network_batch.step_limit)
            and not (
                network_batch.is_at_step_limit
                and network_batch.completed_step_count >= network_batch.step_limit
            )
            for network_batch in self._get_live_batches()
        )

    def _get_live_batches(self) -> list[NetworkBatch]:
        return [network_batch for network_batch in self.network_batches if 0 in network_batch.request_indices]

    def get_completed_fractions(self) -> Array:
        """Return the progress of each request, from 0 to 1."""
        fractions = np.ones(len(self._fit_states))
        for network_batch in self.network_batches:
            step_count = network_batch.completed_step_count
            for request_index in set(network_batch.request_indices.tolist()):
                fractions[request_index] = min(
                    1, step_count / max(1, self._fit_states[request_index].estimate_last_step(step_count))
                )
        return fractions

    def process_evaluation(self) -> None:
        """Log the losses, apply early stopping and finalize finished requests.

        All batches must be evaluated.
        """
        request_indices = np.concatenate(
            [network_batch.request_indices for network_batch in self.network_batches]
        )

        def compute_ensemble_means(values: list[Array]) -> Array:
            return (
                np.bincount(request_indices, np.concatenate(values), len(self._member_counts))
                / self._member_counts
            )

        losses = compute_ensemble_means(
            [network_batch.evaluation_losses for network_batch in self.network_batches]
        )
        is_stable, is_improved, is_patience_exhausted = self._early_stopping.update(losses)
        self._evaluation_loss_log.append_values(losses)
        training_losses = compute_ensemble_means(
            [network_batch.training_losses for network_batch in self.network_batches]
        )
        self._training_loss_log.append_values(training_losses)
        is_overfitting = np.zeros(len(self._fit_states), bool)
        for request_index in np.unique(request_indices[is_stable[request_indices]]).tolist():
            if schedule := self._fit_states[request_index].adaptive_schedule:
                schedule.record_evaluation(losses.item(request_index), training_losses.item(request_index))
                is_overfitting[request_index] = schedule.is_overfitting
        step_counts = np.zeros(len(self._fit_states))
        for network_batch in self.network_batches:
            network_batch.save_checkpoint(is_stable, is_improved)
            step_counts[network_batch.request_indices] = np.maximum(
                step_counts[network_batch.request_indices], network_batch.completed_step_count
            )
        self._step_log.append_values(step_counts)
        for request_index in self._monitored_indices:
            if self._snapshots[request_index].capacity:
                epoch = step_counts[request_index] / self._fit_states[request_index].steps_per_epoch
                self._snapshots[request_index].add_snapshot(
                    epoch, self._build_ensemble(request_index, use_best=False).flatten_parameters()
                )
        converged = (
            compute_ensemble_means([~network_batch.converged for network_batch in self.network_batches]) == 0
        )
        at_limit = step_counts >= [fit_state.last_step for fit_state in self._fit_states]
        reasons = {
            StopReason.DIVERGED: ~is_stable,
            StopReason.EARLY: is_patience_exhausted | is_overfitting,
            StopReason.FINISHED: converged,
        }
        is_finished = ~is_stable | is_patience_exhausted | converged | at_limit
        for request_index in np.unique(request_indices[is_finished[request_indices]]).tolist():
            self._finalize_request(
                request_index,
                next((stop_reason for stop_reason, mask in reasons.items() if mask[request_index]), None),
            )
        self._remove_finished_networks(is_finished)

    def _finalize_request(self, request_index: int, stop_reason: StopReason | None) -> None:
        """Build the result of one request. `stop_reason=None` means that the epoch limit was reached."""
        fit_state = self._fit_states[request_index]
        use_best = fit_state.uses_early_stopping or stop_reason is StopReason.DIVERGED
        history = self._build_history(request_index, use_best)
        if stop_reason is None:
            is_improving = is_still_improving(
                history.epochs, self._evaluation_loss_log.get_values(request_index)
            )
            stop_reason = StopReason.UNFINISHED if is_improving else StopReason.FINISHED
        is_complete = not fit_state.has_skip_connection or stop_reason in (
            StopReason.DIVERGED,
            StopReason.STOPPED,
        )
        (self.fit_results if is_complete else self.pending_skip_connections)[request_index] = FitResult(
            self._build_ensemble(request_index, use_best), history, stop_reason
        )
        self._monitored_indices.discard(request_index)

    def _remove_finished_networks(self, is_finished: Mask) -> None:
        for network_batch in list(self.network_batches):
            finished_mask = is_finished[network_batch.request_indices]
            if finished_mask.all():
                network_batch.close()
                self.network_batches.remove(network_batch)
            elif finished_mask.any():
                network_batch.select_networks(~finished_mask)

    def add_next_skip_connection(self) -> None:
        request_index = min(self.pending_skip_connections)
        fit_result = self.pending_skip_connections.pop(request_index)
        self.fit_results[request_index] = replace(
            fit_result,
            ensemble=add_linear_skip_connection(fit_result.ensemble, self._fit_states[request_index].samples),
        )

    def stop_training(self) -> None:
        for request_index, fit_result in self.pending_skip_connections.items():
            self.fit_results[request_index] = replace(fit_result, stop_reason=StopReason.STOPPED)
        for request_index in range(len(self._fit_states)):
            if request_index not in self.fit_results and (
                self._early_stopping.evaluation_count or request_index in self._monitored_indices
            ):
                self._finalize_request(request_index, StopReason.STOPPED)
        self._remove_finished_networks(np.ones(len(self._fit_states), bool))

    def _build_ensemble(self, request_index: int, use_best: bool) -> Ensemble:
        return self._gather_ensemble(
            request_index,
            lambda network_batch: (
                network_batch.best_parameters if use_best else network_batch.latest_parameters
            ),
        )

    def _gather_ensemble(
        self, request_index: int, get_parameters: Callable[[NetworkBatch], Array]
    ) -> Ensemble:
        members = [
            network_batch.member_refs[network_index].slice_layers(
                network_batch.layout.get_layer_views(get_parameters(network_batch)),
                network_index,
            )
            for network_batch in self.network_batches
            for network_index in np.flatnonzero(network_batch.request_indices == request_index).tolist()
        ]
        return self._fit_states[request_index].build_ensemble(
            [np.array(layers) for layers in zip(*members, strict=True)]
        )

    def _build_history(self, request_index: int, use_best: bool) -> TrainingHistory:
        fit_state = self._fit_states[request_index]
        epochs = self._step_log.get_values(request_index) / fit_state.steps_per_epoch
        nan_losses = np.full(len(epochs), np.nan)
        restored_epoch = (
            epochs[self._early_stopping.best_evaluation_indices[request_index] if use_best else -1]
            if len(epochs)
            else 0
        )
        return TrainingHistory(
            epochs,
            self._training_loss_log.get_values(request_index)
            if fit_state.request.is_monitored
            else nan_losses,
            self._evaluation_loss_log.get_values(request_index)
            if fit_state.has_validation_rows
            else nan_losses,
            float(restored_epoch),
            self._loss_label,
            *self._snapshots[request_index].to_arrays(),
        )
