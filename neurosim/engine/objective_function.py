"""The objective function (loss plus L2 penalty) of each network in a batch, and its derivatives."""

from collections.abc import Generator, Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine.data_loaders import DataChunk, FullBatchLoader, MiniBatchLoader
from neurosim.engine.fit_request import Objective
from neurosim.engine.kernels import allocate_aligned_zeros
from neurosim.engine.losses import LOSSES, Loss, get_monitored_loss_key
from neurosim.engine.network import ParameterLayout, PropagationBuffers

# A computation that yields after every chunk of rows, where it can be paused.
type Pausable[T] = Generator[None, None, T]


class _ThreadBuffers:
    """The propagation and gradient buffers of one thread."""

    def __init__(self, layout: ParameterLayout, parameters: Array) -> None:
        # cached by row count
        self.get_propagation_buffers = cache(partial(PropagationBuffers, layout, parameters))
        self.gradient = allocate_aligned_zeros(parameters.shape, parameters.dtype)
        self.layer_gradients = [layer.mT for layer in reversed(layout.get_layer_views(self.gradient))]


class ObjectiveFunction:
    """loss + decay · Σw² as a function of `parameters`, which optimizers update in place."""

    def __init__(
        self,
        layout: ParameterLayout,
        objective: Objective,
        loader: FullBatchLoader | MiniBatchLoader,
        parameters: Array,
        decay: Array,
        trainable_mask: Mask | None,
    ) -> None:
        """`decay` is (networks, 1). `trainable_mask` marks the trainable parameters; None means all."""
        self.layout, self.loader, self.decay, self.trainable_mask = layout, loader, decay, trainable_mask
        # If set, this executor processes half the rows of each chunk.
        self.executor: Executor | None = None
        self._loss = LOSSES[objective.loss_key](objective, layout.activations[-1])
        self._gradient_scale = np.array(self._loss.gradient_scale, parameters.dtype)
        monitored_objective = replace(objective, loss_key=get_monitored_loss_key(objective))
        self._monitored_loss = LOSSES[monitored_objective.loss_key](
            monitored_objective, layout.activations[-1]
        )
        self._bind_parameters(parameters)

    def _bind_parameters(self, parameters: Array) -> None:
        self._main_buffers, self._worker_buffers = (
            _ThreadBuffers(self.layout, parameters),
            _ThreadBuffers(self.layout, parameters),
        )
        self.parameters, self.gradient = parameters, self._main_buffers.gradient
        self.set_decay(self.decay)

    def set_decay(self, decay: Array) -> None:
        self.decay = decay
        self._penalty_coefficients = (
            (2 * decay * self.layout.build_weight_mask()).astype(self.gradient.dtype) if decay.any() else None
        )

    def select_networks(self, network_mask: Mask) -> None:
        self.loader.select_networks(network_mask)
        self.decay = self.decay[network_mask]
        self.trainable_mask = None if self.trainable_mask is None else self.trainable_mask[network_mask]
        self._bind_parameters(self.parameters[network_mask])

    def compute_gradient(self, losses: Array | None = None) -> Pausable[None]:
        """Compute `gradient` on the next batch, and add each network's loss to `losses` unless it is None."""
        is_first_chunk = True
        for chunk in self.loader:
            if self.executor is None:
                self._accumulate_gradient(self._main_buffers, chunk, is_first_chunk, losses)
            else:
                self._accumulate_gradient_in_parallel(self.executor, chunk, is_first_chunk, losses)
            is_first_chunk = False
            yield
        if self.executor is not None:
            self.gradient += self._worker_buffers.gradient
        if self._penalty_coefficients is not None:
            self.gradient += self._penalty_coefficients * self.parameters
        if self.trainable_mask is not None:
            self.gradient *= self.trainable_mask

    def _accumulate_gradient(
        self, thread_buffers: _ThreadBuffers, chunk: DataChunk, is_first_chunk: bool, losses: Array | None
    ) -> None:
        loss, buffers = self._loss, thread_buffers.get_propagation_buffers(chunk.inputs.shape[2])
        outputs = buffers.forward(chunk.inputs)
        if losses is not None:
            losses += _compute_mean_loss(loss, outputs, chunk)
        delta = loss.compute_gradient(outputs, chunk.targets)
        delta *= chunk.row_weights * self._gradient_scale
        layers = buffers.backward(chunk.inputs, delta, loss.uses_pre_activation_gradient)
        for (delta, activations), gradients in zip(layers, thread_buffers.layer_gradients, strict=True):
            if is_first_chunk:
                np.matmul(activations, delta.mT, gradients)
            else:
                gradients += activations @ delta.mT

    def _accumulate_gradient_in_parallel(
        self, executor: Executor, chunk: DataChunk, is_first_chunk: bool, losses: Array | None
    ) -> None:
        first_half, second_half = chunk.split_in_half()
        second_half_losses = None if losses is None else np.zeros_like(losses)
        future = executor.submit(
            self._accumulate_gradient, self._worker_buffers, second_half, is_first_chunk, second_half_losses
        )
        self._accumulate_gradient(self._main_buffers, first_half, is_first_chunk, losses)
        future.result()
        if losses is not None:
            losses += second_half_losses

    def get_target_mask(self, chunk: DataChunk) -> Array:
        """Return 1 for each target of `chunk` that contributes to the loss, and 0 otherwise."""
        return self._loss.mask_skipped_targets(np.ones_like(chunk.targets), chunk.targets)

    def compute_jacobian(self, chunk: DataChunk, output_index: int, row_scales: Array) -> tuple[Array, Array]:
        """Return one output (networks, rows) and its Jacobian (networks, parameters, rows) times
        `row_scales`.
        """
        buffers = self._main_buffers.get_propagation_buffers(chunk.inputs.shape[2])
        outputs = buffers.forward(chunk.inputs)[:, output_index].copy()
        delta = np.zeros_like(chunk.targets)
        delta[:, output_index] = row_scales
        layers = buffers.backward(chunk.inputs, delta)
        layer_jacobians = [delta[:, None] * activations[:, :, None] for delta, activations in layers][::-1]
        jacobian = np.concatenate(
            [
                layer_jacobian.reshape(len(layer_jacobian), -1, layer_jacobian.shape[-1])
                for layer_jacobian in layer_jacobians
            ],
            axis=1,
        )
        return outputs, jacobian if self.trainable_mask is None else jacobian * self.trainable_mask[
            :, :, None
        ]

    def compute_penalty(self) -> Array:
        if self._penalty_coefficients is None:
            return np.zeros(len(self.parameters))
        return 0.5 * np.vecdot(self._penalty_coefficients * self.parameters, self.parameters)

    def compute_monitored_losses(self, chunks: Iterable[DataChunk]) -> Pausable[Array]:
        """Return each network's loss over `chunks`, using the loss of `get_monitored_loss_key`."""
        losses = np.zeros(len(self.parameters))
        for chunk in chunks:
            losses += _compute_mean_loss(
                self._monitored_loss,
                self._main_buffers.get_propagation_buffers(chunk.inputs.shape[2]).forward(chunk.inputs),
                chunk,
            )
            yield
        return losses


def _compute_mean_loss(loss: Loss, outputs: Array, chunk: DataChunk) -> Array:
    return np.vecdot(loss.compute_losses(outputs, chunk.targets), chunk.row_weights[:, 0])
