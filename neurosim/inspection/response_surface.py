"""Response surfaces: predictions over one or two inputs, with the others fixed at typical values."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.progress import ProgressGenerator
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, find_label_indices
from neurosim.data.table import Column, ColumnType, Table
from neurosim.project.model import Model
from neurosim.project.targets import ClassificationTarget, RegressionTargets

_MAX_PLOTTED_ROWS = 500
_MAX_RANKED_INPUTS = 200
_MARGIN = 0.05
_MAX_PIXEL_VALUES = 1_000_000


@dataclass(frozen=True)
class Resolution:
    """Cost limits of a surface: grid points and pixels per axis, and total multiplications."""

    max_points: int
    max_multiplications: float
    max_pixels: int


LOW_RESOLUTION, HIGH_RESOLUTION = Resolution(36, 2e7, 128), Resolution(90, 4e8, 500)


@dataclass(frozen=True, eq=False)
class SliceAxis:
    """One axis of a response surface. Category labels are at positions 0, 1, 2..."""

    name: str
    low: float
    high: float
    # The coordinate of each plotted row; NaN if missing.
    positions: Array
    labels: tuple[str, ...] = ()
    is_date: bool = False

    def build_grid(self, point_count: int) -> Array:
        return np.arange(len(self.labels)) if self.labels else np.linspace(self.low, self.high, point_count)

    def build_column(self, values: Array) -> Column:
        if self.labels:
            return Column(self.name, ColumnType.CATEGORY, values.astype(np.int32), self.labels)
        return Column(self.name, ColumnType.DATE if self.is_date else ColumnType.NUMBER, values)


@dataclass(frozen=True, eq=False)
class ResponseSurface:
    table: Table
    rows: Indices  # the training rows that are plotted
    x_axis: SliceAxis
    # None if the y axis is the target.
    y_axis: SliceAxis | None
    target_axis: SliceAxis
    fixed_input_count: int
    # For a curve, (points,) values at `x_axis.build_grid`. Otherwise (y, x) values or class indices, -1 for
    # none.
    predictions: Array
    confidences: Array | None
    # Which of `rows` are validation rows; None if there are none.
    validation_mask: Mask | None = None


def sample_plotted_rows(rows: Indices) -> Indices:
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), _MAX_PLOTTED_ROWS), replace=False))


def select_informative_inputs(
    model: Model, table: Table, rows: Indices, count: int = 2, names: Collection[str] | None = None
) -> list[str]:
    """Return the `count` inputs, among `names` or all, that explain the most target variance, in table order.

    Continuous inputs rank above categorical ones.
    """
    actual = model.target.get_actual(table, rows)
    targets = actual[:, :1] if actual.ndim == 2 else actual[:, None] == np.unique(actual)
    targets = targets / max(1e-300, np.abs(targets).max())
    targets -= targets.mean(axis=0)

    def score_input(input_encoder: NumericEncoder | CategoricalEncoder) -> tuple[bool, float]:
        values = table[input_encoder.name].values[rows]
        ranks = np.searchsorted(np.sort(values), values)
        bin_masks = (6 * ranks // len(rows))[:, None] == np.arange(6)
        explained = ((bin_masks.T @ targets) ** 2).sum(axis=1) / np.maximum(bin_masks.sum(axis=0), 1)
        return isinstance(input_encoder, NumericEncoder) and len(np.unique(values)) > 6, float(
            explained.sum()
        )

    candidates = [encoder for encoder in model.encoder.inputs if names is None or encoder.name in names]
    ranked = sorted(candidates[:_MAX_RANKED_INPUTS], key=score_input, reverse=True)
    return [input_encoder.name for input_encoder in model.encoder.inputs if input_encoder in ranked[:count]]


def compute_response_surface(
    model: Model,
    table: Table,
    rows: Indices,
    x_name: str,
    y_name: str,
    resolution: Resolution = HIGH_RESOLUTION,
) -> ProgressGenerator[ResponseSurface]:
    """Compute predictions over input `x_name` and `y_name`, which names another input or a target."""
    encoders_by_name = {input_encoder.name: input_encoder for input_encoder in model.encoder.inputs}
    axes = [
        _build_input_axis(encoders_by_name[name], table, rows)
        for name in (x_name, y_name)
        if name in encoders_by_name
    ]
    output_index = 0 if y_name in encoders_by_name else model.target.names.index(y_name)
    # Encoding one feature costs about 100 multiplications.
    cost = sum(layer.weights.size for layer in model.ensemble.layers) + 100 * model.ensemble.layer_sizes[0]
    point_count = max(
        6, round(min(resolution.max_multiplications / cost, resolution.max_points**2) ** (1 / len(axes)))
    )
    grid_shape, grid_columns = _build_grid_columns(axes, min(point_count, resolution.max_pixels))
    grid_predictions = yield from model.predict_in_chunks(_build_grid_table(grid_columns, model, table, rows))
    confidences = None
    if isinstance(model.target, RegressionTargets):
        predictions = grid_predictions[:, output_index].reshape(grid_shape)
        predictions = (
            predictions
            if len(axes) == 1
            else _upsample_grid(predictions[:, :, None], axes, resolution)[:, :, 0]
        )
    else:
        outputs = _upsample_grid(
            grid_predictions.reshape(-1, grid_shape[-1], grid_predictions.shape[1]), axes, resolution
        )
        interpreter = model.target.interpreter
        class_predictions = interpreter.decode_outputs(
            outputs.reshape(-1, outputs.shape[2]), interpreter.max_epsilon
        )
        predictions, confidences = (
            array.reshape(outputs.shape[:2])
            for array in (class_predictions.classes, class_predictions.confidences)
        )
    y_axis, target_axis = (
        axes[1] if len(axes) == 2 else None,
        _build_target_axis(model, table, rows, output_index),
    )
    return ResponseSurface(
        table, rows, axes[0], y_axis, target_axis, len(encoders_by_name) - len(axes), predictions, confidences
    )


def encode_surface_grid(model: Model, surface: ResponseSurface, point_count: int) -> Array:
    """Return the features (y, x, features) on the axes of `surface`, with `point_count` points per axis."""
    axes = [slice_axis for slice_axis in (surface.x_axis, surface.y_axis) if slice_axis is not None]
    grid_shape, grid_columns = _build_grid_columns(axes, point_count)
    grid_table = _build_grid_table(grid_columns, model, surface.table, surface.rows)
    features = model.encoder.encode(grid_table, dtype=np.float32)
    return features.reshape(-1, grid_shape[-1], features.shape[1])


def _build_grid_columns(axes: list[SliceAxis], point_count: int) -> tuple[tuple[int, ...], list[Column]]:
    """Return the shape of the grid over `axes`, and its coordinates as one column per axis."""
    grid = np.meshgrid(*(slice_axis.build_grid(point_count) for slice_axis in axes))
    return grid[0].shape, [
        slice_axis.build_column(values.ravel()) for slice_axis, values in zip(axes, grid, strict=True)
    ]


def _build_input_axis(
    input_encoder: NumericEncoder | CategoricalEncoder, table: Table, rows: Indices
) -> SliceAxis:
    column = table[input_encoder.name].take(rows)
    if isinstance(input_encoder, CategoricalEncoder):
        labels = input_encoder.frequent_labels or ("",)
        return _build_categorical_axis(input_encoder.name, labels, find_label_indices(column, labels))
    margin = 2 * _MARGIN * (input_encoder.high / 2 - input_encoder.low / 2) or max(
        1.0, _MARGIN * abs(input_encoder.low)
    )
    return SliceAxis(
        input_encoder.name,
        input_encoder.low - margin,
        input_encoder.high + margin,
        column.values,
        is_date=input_encoder.is_date,
    )


def _build_categorical_axis(name: str, labels: tuple[str, ...], codes: Indices) -> SliceAxis:
    positions = np.where((codes >= 0) & (codes < len(labels)), codes, np.nan)
    return SliceAxis(name, -0.5, len(labels) - 0.5, positions, labels)


def _build_target_axis(model: Model, table: Table, rows: Indices, output_index: int) -> SliceAxis:
    actual = model.target.get_actual(table, rows)
    if isinstance(model.target, ClassificationTarget):
        return _build_categorical_axis(model.target.name, model.target.labels, actual)
    values = actual[:, output_index]
    return SliceAxis(model.target.names[output_index], float(values.min()), float(values.max()), values)


def _build_grid_table(grid_columns: list[Column], model: Model, table: Table, rows: Indices) -> Table:
    """Add the model's other columns to `grid_columns`, fixed at the imputation value or the mode."""
    typical = {}
    for name in filter(None, (model.target.offset_column, model.target.scale_column)):
        typical[name] = Column(name, ColumnType.NUMBER, np.median(table[name].values[rows], keepdims=True))
    for input_encoder in model.encoder.inputs:
        if isinstance(input_encoder, NumericEncoder):
            typical[input_encoder.name] = Column(
                input_encoder.name, ColumnType.NUMBER, np.array([input_encoder.fill_value])
            )
        else:
            mode_index = np.argmax(input_encoder.frequencies) if input_encoder.labels else -1
            typical[input_encoder.name] = Column(
                input_encoder.name, ColumnType.CATEGORY, np.array([mode_index]), input_encoder.labels
            )
    row_count = len(grid_columns[0].values)
    columns = {name: replace(c, values=np.broadcast_to(c.values, row_count)) for name, c in typical.items()}
    return Table(tuple((columns | {column.name: column for column in grid_columns}).values()))


def _upsample_grid(values: Array, axes: list[SliceAxis], resolution: Resolution) -> Array:
    """Interpolate (y, x, outputs) `values` to pixels, so that a coarse grid gives smooth boundaries."""
    pixel_count = min(resolution.max_pixels, math.isqrt(_MAX_PIXEL_VALUES // values.shape[2]))
    for axis, slice_axis in zip((1, 0), axes, strict=False):
        grid_size = values.shape[axis]
        if slice_axis.labels:
            values = values.repeat(max(1, pixel_count // grid_size), axis)
            continue
        positions = (np.arange(pixel_count) + 0.5) / pixel_count * (grid_size - 1)
        interpolation_weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(grid_size)))
        with np.errstate(invalid="ignore"):
            values = np.moveaxis(np.tensordot(interpolation_weights, values, (1, axis)), 0, axis)
    return values
