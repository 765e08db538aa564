"""Geometry of the network diagram. Units that do not fit individually are grouped, unless zoomed into."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.presentation.network_summary import NetworkSummary

_LABEL_PITCH, _NEURON_PITCH, _ZOOMED_PITCH, _MAX_PITCH = 16, 21, 34, 84
_MAX_LABEL_COUNT, _MAX_NEURON_COUNT = 32, 20
_MIN_TILE_PITCH, _MAX_TILE_PITCH = 8, 34
_BLOCK_PADDING = 3


@dataclass(frozen=True, eq=False)
class LayerGeometry:
    """An input, hidden or output layer. Each node represents a range of features or neurons."""

    x: float
    y: Array  # (nodes,)
    # The index of each node's first feature or neuron, and the end of the last node's range.
    start_indices: Indices
    stop_index: int
    size: int
    radius: float
    names: tuple[str, ...] = ()
    # Nonzero only for a layer that is drawn as a block, whose nodes are rows of one tile per neuron.
    tiles_per_row: int = 0
    tile_pitch: float = 0

    @property
    def unit_counts(self) -> Indices:
        return np.diff(self.start_indices, append=self.stop_index)

    @property
    def unit_slice(self) -> slice:
        """The units that are drawn."""
        return slice(int(self.start_indices[0]), self.stop_index)

    @property
    def half_width(self) -> float:
        return (
            self.tiles_per_row * self.tile_pitch / 2 + _BLOCK_PADDING if self.tiles_per_row else self.radius
        )

    def find_node(self, unit_index: int) -> int | None:
        """Return the index of the node that contains `unit_index`, or None if it is not drawn."""
        if not self.start_indices[0] <= unit_index < self.stop_index:
            return None
        return int(np.searchsorted(self.start_indices, unit_index, "right")) - 1

    def list_unit_positions(self) -> list[tuple[int, float, float]]:
        """Return (unit index, x, y) of each node or, in a block, of each tile."""
        left = self.x - self.tile_pitch * (self.tiles_per_row - 1) / 2
        nodes = zip(self.start_indices.tolist(), self.unit_counts.tolist(), self.y.tolist(), strict=True)
        return [
            (start + column, left + column * self.tile_pitch, y)
            for start, unit_count, y in nodes
            for column in range(min(unit_count, self.tiles_per_row or 1))
        ]


def compute_layer_geometries(
    summary: NetworkSummary,
    x_positions: list[float],
    top: float,
    height: float,
    max_radius: float,
    zoom_starts: Mapping[int, int],
) -> list[LayerGeometry]:
    """Return the geometry of each layer, given the layers' `x_positions`.

    `zoom_starts` maps the index of a zoomed layer to the first of the units that are drawn individually.
    """
    spacing, layers = x_positions[1] - x_positions[0], []
    feature_slices = summary.encoder.get_feature_slices()
    for layer_index, (x, size) in enumerate(zip(x_positions, summary.layer_sizes, strict=True)):
        is_output = layer_index == len(x_positions) - 1
        names = summary.output_names if is_output else () if layer_index else summary.encoder.feature_names
        starts, stop, tiles_per_row, tile_pitch = list(range(size)), size, 0, 0.0
        if layer_index in zoom_starts:
            count = min(size, max(2, int(height // (_ZOOMED_PITCH if layer_index else 1.4 * _LABEL_PITCH))))
            start = int(np.clip(zoom_starts[layer_index], 0, size - count))
            stop = start + count
            starts, names = starts[start:stop], names[start:stop]
        elif layer_index == 0:
            starts, names = _group_labeled_nodes(
                [span.start for span in feature_slices.values()], tuple(feature_slices), height
            )
        elif is_output:
            starts, names = _group_labeled_nodes(starts, names, height)
        elif size > np.clip(height // _NEURON_PITCH, 2, _MAX_NEURON_COUNT):
            starts, tiles_per_row, tile_pitch = _arrange_tiles(
                size, 0.55 * spacing, height - 2 * _BLOCK_PADDING
            )
        pitch = tile_pitch or min(height / len(starts), _MAX_PITCH, 3.6 * max_radius)
        y = top + height / 2 + pitch * (np.arange(len(starts)) - (len(starts) - 1) / 2)
        radius = (
            pitch / 2 - 0.75
            if tile_pitch
            else min(0.43 * pitch, 0.25 * spacing, max_radius if layer_index else 7)
        )
        layers.append(
            LayerGeometry(x, y, np.array(starts), stop, size, radius, names, tiles_per_row, tile_pitch)
        )
    return layers


def _group_labeled_nodes(
    starts: list[int], names: tuple[str, ...], height: float
) -> tuple[list[int], tuple[str, ...]]:
    capacity = int(np.clip(height // _LABEL_PITCH, 2, _MAX_LABEL_COUNT))
    if len(names) > capacity:
        names = (*names[: capacity - 1], f"{len(names) - capacity + 1:,} more")
    return starts[:capacity], names


def _arrange_tiles(size: int, width: float, height: float) -> tuple[list[int], int, float]:
    """Return the row starts, tiles per row and pitch of the largest tiles that fit `width` by `height`.

    If even the smallest tiles do not fit, a row shows only the first neurons of its range.
    """
    for pitch in range(_MAX_TILE_PITCH, _MIN_TILE_PITCH - 1, -1):
        units_per_row, column_count = -(-size // max(2, int(height // pitch))), max(2, int(width // pitch))
        if units_per_row <= column_count:
            break
    return list(range(0, size, units_per_row)), min(units_per_row, column_count), pitch


def aggregate_edge_weights(weights: Array, source_layer: LayerGeometry, target_layer: LayerGeometry) -> Array:
    """Return the largest-magnitude weight of each edge, of shape (source nodes, target nodes)."""
    weights = weights[source_layer.unit_slice, target_layer.unit_slice]
    source_starts, target_starts = (
        layer.start_indices - layer.start_indices[0] for layer in (source_layer, target_layer)
    )
    high, low = (
        extreme.reduceat(extreme.reduceat(weights, target_starts, axis=1), source_starts)
        for extreme in (np.maximum, np.minimum)
    )
    return np.where(high >= -low, high, low)
