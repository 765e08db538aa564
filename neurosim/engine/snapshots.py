"""Parameter snapshots of a monitored ensemble, for replaying its training."""

import numpy as np

from neurosim.core.arrays import Array

_MAX_SNAPSHOT_COUNT, _MAX_VALUE_COUNT = 128, 500_000
# An ensemble gets more than `_BASE_SNAPSHOT_COUNT` snapshots only within `_EXTRA_VALUE_COUNT` values.
_BASE_SNAPSHOT_COUNT, _EXTRA_VALUE_COUNT = 16, 50_000


class SnapshotBuffer:
    def __init__(self, parameter_count: int) -> None:
        self._parameter_count = parameter_count
        self.capacity = min(
            _MAX_SNAPSHOT_COUNT,
            _MAX_VALUE_COUNT // parameter_count,
            max(_BASE_SNAPSHOT_COUNT, _EXTRA_VALUE_COUNT // parameter_count),
        )
        self._epochs: list[float] = []
        self._values: list[Array] = []

    def add_snapshot(self, epoch: float, parameters: Array) -> None:
        """Add a snapshot. When full, evict the one whose removal leaves the smallest gap in sqrt(epoch)."""
        self._epochs.append(epoch)
        self._values.append(parameters)
        if len(self._epochs) > self.capacity:
            positions = np.sqrt(self._epochs)
            evicted_index = 1 + int(np.argmin(positions[2:] - positions[:-2])) if self.capacity > 1 else 0
            del self._epochs[evicted_index], self._values[evicted_index]

    def to_arrays(self) -> tuple[Array, Array]:
        return np.array(self._epochs), np.array(self._values, np.float32).reshape(-1, self._parameter_count)
