"""Full-batch and mini-batch data loaders that gather the rows of each network into chunks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.engine.fit_request import Samples
from neurosim.engine.network import ParameterLayout

_MAX_CACHED_VALUE_COUNT = 1 << 21
_MAX_PREFETCH_VALUE_COUNT = 1 << 18


def get_training_indices(samples: Samples, member_index: int) -> Indices:
    is_training = np.ones(len(samples.inputs), bool)
    if samples.validation_indices:
        is_training[samples.validation_indices[member_index]] = False
    return is_training.nonzero()[0].astype(np.int32)


def sample_evenly(row_indices: Indices, max_count: int) -> Indices:
    """Return at most `max_count` of `row_indices`, spaced by the golden ratio to avoid aliasing."""
    if len(row_indices) <= max_count:
        return row_indices
    return row_indices[(np.arange(max_count) * 0.6180339887498949 % 1 * len(row_indices)).astype(np.intp)]


class DataChunk(NamedTuple):
    inputs: Array  # (networks, 1 + inputs, rows)
    targets: Array  # (networks, outputs, rows)
    # Each row's weight in its network's mean loss, (networks, 1, rows); a scalar if all weights are equal.
    row_weights: Array

    def split_in_half(self) -> list[DataChunk]:
        middle = self.inputs.shape[2] // 2
        row_slices = slice(middle), slice(middle, None)
        return [
            DataChunk(*(array[..., row_slice] if array.ndim else array for array in self))
            for row_slice in row_slices
        ]


class SampleBuffer:
    """The concatenated samples of several requests, so that one gather serves a whole `NetworkBatch`."""

    def __init__(self, sample_sets: Sequence[Samples]) -> None:
        unique_sample_sets = list({id(samples): samples for samples in sample_sets}.values())
        row_count = sum(len(samples.inputs) for samples in unique_sample_sets)
        self.inputs = np.zeros(
            (row_count, 1 + max(samples.inputs.shape[1] for samples in unique_sample_sets)), np.float32
        )
        self.inputs[:, 0] = 1
        self.targets = np.zeros(
            (row_count, max(samples.targets.shape[1] for samples in unique_sample_sets)), np.float32
        )
        is_weighted = any(samples.weights is not None for samples in unique_sample_sets)
        self.weights = np.ones(row_count, np.float32) if is_weighted else None
        self._offsets: dict[int, int] = {}
        offset = 0
        for samples in unique_sample_sets:
            self._offsets[id(samples)] = offset
            row_slice = slice(offset, offset + len(samples.inputs))
            self.inputs[row_slice, 1 : 1 + samples.inputs.shape[1]] = samples.inputs
            self.targets[row_slice, : samples.targets.shape[1]] = samples.targets
            if self.weights is not None and samples.weights is not None:
                self.weights[row_slice] = samples.weights / (samples.weights.max() or 1)
            offset = row_slice.stop

    def get_offset(self, samples: Samples) -> int:
        return self._offsets[id(samples)]

    def transform_inputs(self, samples: Samples, means: Array, gains: Array) -> None:
        """Store the inputs of `samples` as (inputs - means) · gains."""
        offset = self.get_offset(samples)
        inputs = self.inputs[offset : offset + len(samples.inputs), 1 : 1 + len(means)]
        np.subtract(samples.inputs, means, inputs)
        inputs *= gains

    def gather_rows(self, row_indices: Indices, layout: ParameterLayout, dtype: type) -> tuple[Array, Array]:
        """Return the inputs and targets of a chunk for `row_indices` (..., networks, rows)."""
        inputs = self.inputs.take(row_indices, axis=0)[..., : 1 + layout.layer_sizes[0]]
        targets = self.targets.take(row_indices, axis=0)[..., : layout.layer_sizes[-1]]
        return inputs.astype(dtype, copy=False).mT, np.ascontiguousarray(targets.mT, dtype)


class FullBatchLoader:
    """Iterates over fixed `SampleBuffer` rows per network. Shorter lists are padded with zero-weight rows."""

    def __init__(
        self,
        sample_buffer: SampleBuffer,
        rows_by_network: Sequence[Indices],
        layout: ParameterLayout,
        dtype: type,
        chunk_size: int,
    ) -> None:
        self._sample_buffer, self._layout, self._dtype = sample_buffer, layout, dtype
        self.row_counts = np.array([len(network_rows) for network_rows in rows_by_network])
        max_row_count = int(self.row_counts.max())
        self._row_indices = np.empty((len(rows_by_network), max_row_count), np.int32)
        for padded, network_rows in zip(self._row_indices, rows_by_network, strict=True):
            padded[: len(network_rows)] = network_rows
            padded[len(network_rows) :] = network_rows[0]
        self._chunk_size = -(-max_row_count // -(-max_row_count // chunk_size))
        self._total_weights: Array = self.row_counts.astype(dtype)
        if sample_buffer.weights is not None:
            self._total_weights = np.array(
                [
                    sample_buffer.weights[network_rows].sum(dtype=np.float64) or 1
                    for network_rows in rows_by_network
                ],
                dtype,
            )
        self._cached_chunks: list[DataChunk] | None = None

    def __iter__(self) -> Iterator[DataChunk]:
        chunks = map(self._gather_chunk, range(0, self._row_indices.shape[1], self._chunk_size))
        if (
            self._cached_chunks is None
            and self._row_indices.size * self._sample_buffer.inputs.shape[1] <= _MAX_CACHED_VALUE_COUNT
        ):
            self._cached_chunks = [chunk._replace(inputs=chunk.inputs.copy()) for chunk in chunks]
        return iter(self._cached_chunks or chunks)

    def _gather_chunk(self, start: int) -> DataChunk:
        row_indices = self._row_indices[:, start : start + self._chunk_size]
        is_valid = np.arange(start, start + row_indices.shape[1]) < self.row_counts[:, None]
        row_weights = is_valid / self._total_weights[:, None]
        if self._sample_buffer.weights is not None:
            row_weights *= self._sample_buffer.weights[row_indices]
        return DataChunk(
            *self._sample_buffer.gather_rows(row_indices, self._layout, self._dtype), row_weights[:, None]
        )

    def select_networks(self, network_mask: Mask) -> None:
        self._row_indices, self._total_weights = (
            self._row_indices[network_mask],
            self._total_weights[network_mask],
        )
        self.row_counts = self.row_counts[network_mask]
        self._cached_chunks = None


class MiniBatchLoader:
    """An infinite stream of mini-batches in which each network cycles through its own rows.

    Reshuffling every epoch would cost as much as training a small network. Instead, each network's rows are
    in a shuffled ring buffer that is read in a fixed random order and rotated by one position per epoch.
    """

    def __init__(
        self,
        sample_buffer: SampleBuffer,
        rows_by_network: Sequence[Indices],
        seeds: Sequence[int],
        layout: ParameterLayout,
        batch_size: int,
        chunk_size: int,
    ) -> None:
        self._sample_buffer, self._layout, self._batch_size, self._chunk_size = (
            sample_buffer,
            layout,
            batch_size,
            chunk_size,
        )
        self._prefetch_count = max(
            1,
            min(_MAX_PREFETCH_VALUE_COUNT // (len(rows_by_network) * sample_buffer.inputs.shape[1]), 2048)
            // batch_size,
        )
        # The candidates of a hyperparameter search have the same rows and seed, so they share one stream.
        keys = [
            (seed, network_rows.tobytes()) for seed, network_rows in zip(seeds, rows_by_network, strict=True)
        ]
        streams, self._stream_indices = _deduplicate_keys(keys)
        rows_by_key = dict(zip(keys, rows_by_network, strict=True))
        self._build_ring_buffers(
            [(key[0], rows_by_key[key]) for key in streams],
            min(chunk_size, batch_size) * self._prefetch_count,
        )
        self._uniform_row_weight = np.array(1 / batch_size, np.float32)
        mean_weights = [
            1 if sample_buffer.weights is None else sample_buffer.weights[network_rows].mean() or 1
            for network_rows in rows_by_network
        ]
        self._weight_scales = self._uniform_row_weight / np.array(mean_weights, np.float32)[:, None, None]
        self._batch_index = 0
        self._prefetched_chunks: list[DataChunk] = []

    def _build_ring_buffers(self, streams: list[tuple[int, Indices]], window_size: int) -> None:
        """Unroll the ring buffers and access orders, so that a window fits any offset and rotation."""
        ring_buffers, access_orders, ring_start = [], [], 0
        for seed, network_rows in streams:
            rng = np.random.default_rng(seed)
            rotations = np.arange(2 + window_size // len(network_rows), dtype=np.int32)[:, None]
            access_orders.append(
                (rng.permutation(len(network_rows)).astype(np.int32) + rotations + ring_start).ravel()
            )
            ring_buffers.append(
                np.resize(rng.permutation(network_rows), 2 * len(network_rows) + len(rotations))
            )
            ring_start += len(ring_buffers[-1])
        self._row_counts = np.array([len(network_rows) for _, network_rows in streams])
        self._stream_offsets = np.cumsum([0, *map(len, access_orders[:-1])])
        self._ring_buffers = np.concatenate(ring_buffers)
        self._windows = sliding_window_view(np.concatenate(access_orders), window_size)

    def __iter__(self) -> Iterator[DataChunk]:
        """Iterate over the chunks of the next mini-batch."""
        position = self._batch_index * self._batch_size
        self._batch_index += 1
        if self._batch_size > self._chunk_size:
            starts = range(0, self._batch_size, self._chunk_size)
            return (
                self._gather_chunks(position + offset, 1, min(self._chunk_size, self._batch_size - offset))[0]
                for offset in starts
            )
        if not self._prefetched_chunks:
            self._prefetched_chunks = self._gather_chunks(position, self._prefetch_count, self._batch_size)[
                ::-1
            ]
        return iter((self._prefetched_chunks.pop(),))

    def _gather_chunks(self, position: int, chunk_count: int, row_count: int) -> list[DataChunk]:
        epochs, epoch_offsets = np.divmod(position, self._row_counts)
        ring_indices = self._windows[self._stream_offsets + epoch_offsets, : chunk_count * row_count]
        row_indices = self._ring_buffers.take(ring_indices + (epochs % self._row_counts)[:, None])
        row_indices = row_indices.reshape(-1, chunk_count, row_count).swapaxes(0, 1)
        inputs, targets = self._sample_buffer.gather_rows(row_indices, self._layout, np.float32)
        if len(self._row_counts) < len(self._stream_indices):
            inputs, targets = (
                inputs.take(self._stream_indices, axis=1),
                targets.take(self._stream_indices, axis=1),
            )
        row_weights = (
            [self._uniform_row_weight] * chunk_count
            if self._sample_buffer.weights is None
            else self._sample_buffer.weights[row_indices[:, self._stream_indices, None]] * self._weight_scales
        )
        return list(map(DataChunk, inputs, targets, row_weights, strict=True))

    def select_networks(self, network_mask: Mask) -> None:
        active_streams, self._stream_indices = _deduplicate_keys(self._stream_indices[network_mask].tolist())
        self._row_counts, self._stream_offsets = (
            self._row_counts[active_streams],
            self._stream_offsets[active_streams],
        )
        self._weight_scales = self._weight_scales[network_mask]
        self._prefetched_chunks = []


def _deduplicate_keys[K](keys: list[K]) -> tuple[list[K], Indices]:
    """Return the unique `keys` in order of first occurrence, and each key's index among them."""
    index_by_key: dict[K, int] = {}
    inverse_indices = np.array([index_by_key.setdefault(key, len(index_by_key)) for key in keys], np.intp)
    return list(index_by_key), inverse_indices
