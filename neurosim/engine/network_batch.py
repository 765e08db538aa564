"""Networks that are trained together in one vectorized pass."""

import math
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.engine.cost import compute_chunk_size
from neurosim.engine.data_loaders import (
    FullBatchLoader,
    MiniBatchLoader,
    SampleBuffer,
    get_training_indices,
    sample_evenly,
)
from neurosim.engine.fit_request import Objective, TrainingConfig
from neurosim.engine.fit_state import MemberRef
from neurosim.engine.kernels import allocate_aligned_zeros
from neurosim.engine.objective_function import ObjectiveFunction, Pausable
from neurosim.engine.optimizers.adaptive_muon import AdaptiveMuon
from neurosim.engine.optimizers.base import OptimizerContext

# The maximum number of training rows used for the learning curve and for divergence detection.
_MAX_CURVE_ROW_COUNT, _MAX_DIVERGENCE_ROW_COUNT = 2048, 256
# Adaptive training evaluates often, so it uses at most this many validation rows per ensemble.
_MAX_ADAPTIVE_VALIDATION_ROW_COUNT = 8192
# Optimizers do extra work in the steps before this.
_FIRST_MEASURED_STEP = 33


class NetworkBatch:
    """Networks with one schedule. Narrower ones are padded to the widest with weights that stay 0."""

    def __init__(
        self,
        member_refs: Sequence[MemberRef],
        sample_buffer: SampleBuffer,
        objective: Objective,
        config: TrainingConfig,
    ) -> None:
        first_state = member_refs[0].fit_state
        optimizer_class = first_state.optimizer_class
        self.member_refs = list(member_refs)
        self.request_indices = np.array([member_ref.request_index for member_ref in member_refs])
        self.schedule = first_state.schedule
        sizes = np.array([member_ref.fit_state.layout.layer_sizes for member_ref in member_refs])
        self.layout = replace(first_state.layout, layer_sizes=tuple(sizes.max(axis=0).tolist()))
        self._sample_buffer, self._objective = sample_buffer, objective
        self._dtype = np.float64 if optimizer_class.is_full_batch else np.float32
        parameters, trainable_mask = self._build_initial_parameters()
        self._weight_bounds = _build_weight_bounds(
            self.layout.build_weight_mask() & trainable_mask, config.weight_limit
        )
        decay = np.array([[member_ref.fit_state.request.decay] for member_ref in member_refs], float)
        rows_by_network = [
            get_training_indices(member_ref.fit_state.samples, member_ref.member_index)
            + sample_buffer.get_offset(member_ref.fit_state.samples)
            for member_ref in member_refs
        ]
        self._objective_function = ObjectiveFunction(
            self.layout,
            objective,
            self._make_training_loader(rows_by_network),
            parameters,
            decay,
            None if trainable_mask.all() else trainable_mask,
        )
        batch_fractions = np.array(
            [
                (self.schedule.batch_size or len(network_rows)) / len(network_rows)
                for network_rows in rows_by_network
            ]
        )
        context = OptimizerContext(
            config,
            self.schedule.step_count,
            first_state.request.initial_ensemble is None,
            sizes,
            batch_fractions,
            member_refs,
        )
        self._optimizer = optimizer_class(self._objective_function, context)
        self._clip_weights()
        self._prepare_evaluation(rows_by_network)
        self.completed_step_count = 0
        # Training waits, between two steps, while `completed_step_count` is at `step_limit`.
        self.step_limit: float = math.inf
        self.is_at_step_limit = False
        self._training_loop = self._run_training_loop()
        self.is_evaluated = False
        # The parameters at the latest and the best evaluation, and the losses at the latest.
        self.latest_parameters, self.best_parameters = parameters.copy(), parameters.copy()
        self.evaluation_losses, self.training_losses = np.full((2, len(member_refs)), np.nan)

    def _build_initial_parameters(self) -> tuple[Array, Mask]:
        parameters = allocate_aligned_zeros((len(self.member_refs), self.layout.parameter_count), self._dtype)
        trainable_mask = np.zeros(parameters.shape, bool)
        layers, trainable_layers = (
            self.layout.get_layer_views(parameters),
            self.layout.get_layer_views(trainable_mask),
        )
        for network_index, member_ref in enumerate(self.member_refs):
            fit_state, layer_views = (
                member_ref.fit_state,
                zip(
                    member_ref.slice_layers(layers, network_index),
                    member_ref.slice_layers(trainable_layers, network_index),
                    strict=True,
                ),
            )
            for layer_index, (values, is_trainable) in enumerate(layer_views):
                values[:] = fit_state.layers[layer_index][member_ref.member_index]
                is_trainable[:] = (
                    True
                    if fit_state.frozen_masks is None
                    else ~fit_state.frozen_masks[layer_index][member_ref.member_index]
                )
        return parameters, trainable_mask

    def _make_full_batch_loader(self, rows_by_network: Sequence[Indices]) -> FullBatchLoader:
        return FullBatchLoader(
            self._sample_buffer, rows_by_network, self.layout, self._dtype, compute_chunk_size(self.layout)
        )

    def _make_training_loader(self, rows_by_network: Sequence[Indices]) -> FullBatchLoader | MiniBatchLoader:
        if not self.schedule.batch_size:
            return self._make_full_batch_loader(rows_by_network)
        seeds = [
            member_ref.fit_state.shuffle_seeds[member_ref.member_index] for member_ref in self.member_refs
        ]
        return MiniBatchLoader(
            self._sample_buffer,
            rows_by_network,
            seeds,
            self.layout,
            self.schedule.batch_size,
            compute_chunk_size(self.layout),
        )

    def _prepare_evaluation(self, rows_by_network: Sequence[Indices]) -> None:
        """Select the evaluation rows: the validation rows, or a sample of training rows if there are none.

        Monitored networks also get a training loss curve.
        """
        evaluation_rows: Sequence[Indices] = [
            sample_evenly(network_rows, _MAX_DIVERGENCE_ROW_COUNT) for network_rows in rows_by_network
        ]
        if self.member_refs[0].fit_state.has_validation_rows:
            members = [
                (member_ref.fit_state.samples, member_ref.member_index) for member_ref in self.member_refs
            ]
            evaluation_rows = [
                samples.validation_indices[member_index] + self._sample_buffer.get_offset(samples)
                for samples, member_index in members
            ]
        self._gap_loader: FullBatchLoader | None = None
        if isinstance(self._optimizer, AdaptiveMuon):
            evaluation_rows, gap_rows = zip(*map(self._select_gap_rows, self.member_refs), strict=True)
            self._gap_loader = self._make_full_batch_loader(gap_rows)
        self._evaluation_loader = self._make_full_batch_loader(evaluation_rows)
        self._monitored_mask = np.array(
            [member_ref.fit_state.request.is_monitored for member_ref in self.member_refs]
        )
        self._training_loss_function: ObjectiveFunction | None = None
        if self._monitored_mask.any() and self._gap_loader is None:
            curve_loader = self._make_full_batch_loader(
                [
                    sample_evenly(rows_by_network[network_index], _MAX_CURVE_ROW_COUNT)
                    for network_index in np.flatnonzero(self._monitored_mask).tolist()
                ]
            )
            parameters = self._objective_function.parameters[self._monitored_mask]
            no_decay = np.zeros((len(parameters), 1))
            self._training_loss_function = ObjectiveFunction(
                self.layout, self._objective, curve_loader, parameters, no_decay, None
            )

    def _select_gap_rows(self, member_ref: MemberRef) -> tuple[Indices, Indices]:
        """Return the validation and training rows on which a member's generalization gap is measured.

        The training rows are the next member's validation rows if those differ, so that both of an
        ensemble's losses cover the same rows.
        """
        samples, index = member_ref.fit_state.samples, member_ref.member_index
        member_count = member_ref.fit_state.member_count
        validation_rows = samples.validation_indices[index]
        training_rows = np.setdiff1d(
            samples.validation_indices[(index + 1) % member_count], validation_rows, assume_unique=True
        )
        if 2 * len(training_rows) < len(validation_rows):
            training_rows = sample_evenly(get_training_indices(samples, index), _MAX_CURVE_ROW_COUNT)
        max_count, offset = (
            _MAX_ADAPTIVE_VALIDATION_ROW_COUNT // member_count,
            self._sample_buffer.get_offset(samples),
        )
        return sample_evenly(validation_rows, max_count) + offset, sample_evenly(
            training_rows, max_count
        ) + offset

    def enable_data_parallelism(self, executor: Executor) -> None:
        self._objective_function.executor = executor

    @property
    def converged(self) -> Mask:
        return self._optimizer.converged

    @property
    def parameters(self) -> Array:
        return self._objective_function.parameters

    @property
    def has_valid_parameters(self) -> bool:
        """Whether `parameters` are finite and the result of a completed step, not a line search trial."""
        is_between_steps = self.is_at_step_limit or self.is_evaluated or not self._optimizer.is_full_batch
        return is_between_steps and bool(np.isfinite(self.parameters).all())

    def train_until(self, deadline: float) -> None:
        """Train until the next evaluation, `step_limit`, or the `time.perf_counter()` value `deadline`."""
        with np.errstate(all="ignore"):
            for _ in self._training_loop:
                if self.is_evaluated or self.is_at_step_limit or time.perf_counter() >= deadline:
                    return

    def measure_steps(self, min_seconds: float) -> tuple[float, int]:
        """Train without evaluations for at least `min_seconds`, and return the seconds and the step count."""
        with np.errstate(all="ignore"):
            # The first step allocates the buffers.
            deque(self._optimizer.step(1), 0)
            start_time, step_count = time.perf_counter(), 0
            while (elapsed_seconds := time.perf_counter() - start_time) < min_seconds or not step_count:
                deque(self._optimizer.step(_FIRST_MEASURED_STEP + step_count), 0)
                step_count += 1
        return elapsed_seconds, step_count

    def _run_training_loop(self) -> Pausable[None]:
        for evaluation_step in self.schedule.evaluation_steps:
            while self.completed_step_count < evaluation_step and not (
                self._optimizer.is_full_batch and self.converged.all()
            ):
                while self.completed_step_count >= self.step_limit:
                    self.is_at_step_limit = True
                    yield
                    self.is_at_step_limit = False
                yield from self._optimizer.step(self.completed_step_count + 1)
                self._clip_weights()
                self.completed_step_count += 1
            yield from self._evaluate_losses()
            self.is_evaluated = True
            yield

    def _evaluate_losses(self) -> Pausable[None]:
        parameters = self._objective_function.parameters
        current_parameters = parameters.copy()
        parameters[:] = self._optimizer.evaluated_parameters
        losses = yield from self._objective_function.compute_monitored_losses(self._evaluation_loader)
        self.evaluation_losses = np.where(np.isfinite(parameters).all(axis=1), losses, np.nan)
        self.training_losses = np.full(len(losses), np.nan)
        if self._gap_loader is not None:
            self.training_losses = yield from self._objective_function.compute_monitored_losses(
                self._gap_loader
            )
        elif self._training_loss_function is not None and self._monitored_mask.any():
            self._training_loss_function.parameters[:] = parameters[self._monitored_mask]
            self.training_losses[
                self._monitored_mask
            ] = yield from self._training_loss_function.compute_monitored_losses(
                self._training_loss_function.loader
            )
        parameters[:] = current_parameters

    def save_checkpoint(self, is_stable: Mask, is_improved: Mask) -> None:
        """Record the evaluated parameters as latest and best. The arguments are indexed by request."""
        optimizer = self._optimizer
        if isinstance(optimizer, AdaptiveMuon):
            optimizer.apply_schedules(
                [schedule for ref in self.member_refs if (schedule := ref.fit_state.adaptive_schedule)]
            )
        for checkpoint, mask in ((self.latest_parameters, is_stable), (self.best_parameters, is_improved)):
            np.copyto(checkpoint, optimizer.evaluated_parameters, where=mask[self.request_indices, None])
        self.is_evaluated = False

    def _clip_weights(self) -> None:
        if self._weight_bounds is not None:
            np.clip(
                self._objective_function.parameters,
                -self._weight_bounds,
                self._weight_bounds,
                out=self._objective_function.parameters,
            )

    def close(self) -> None:
        """Close the training generator, whose reference cycle would keep the batch alive until garbage
        collection.
        """
        self._training_loop.close()

    def select_networks(self, network_mask: Mask) -> None:
        """Discard the networks for which `network_mask` is False."""
        self.member_refs = [
            member_ref
            for member_ref, is_selected in zip(self.member_refs, network_mask, strict=True)
            if is_selected
        ]
        if self._training_loss_function is not None and not network_mask[self._monitored_mask].all():
            self._training_loss_function.select_networks(network_mask[self._monitored_mask])
        self.request_indices, self._monitored_mask = (
            self.request_indices[network_mask],
            self._monitored_mask[network_mask],
        )
        self.latest_parameters, self.best_parameters = (
            self.latest_parameters[network_mask],
            self.best_parameters[network_mask],
        )
        self._weight_bounds = None if self._weight_bounds is None else self._weight_bounds[network_mask]
        for component in (
            self._objective_function,
            self._optimizer,
            self._evaluation_loader,
            self._gap_loader,
        ):
            if component is not None:
                component.select_networks(network_mask)


def _build_weight_bounds(clip_mask: Mask, limit: float | None) -> Array | None:
    if limit is None:
        return None
    bound = np.float32(limit)
    return np.where(clip_mask, bound if float(bound) <= limit else np.nextafter(bound, 0), np.float32(np.inf))
