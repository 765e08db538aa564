"""Feature encoding of input columns. All statistics are fitted on training rows only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import pi
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.data.binning import encode_bins, fit_bin_edges
from neurosim.data.recoding import Recoding, recode_values
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table, normalize_name

# A column with more labels is target-encoded, and only labels with enough rows keep a one-hot indicator.
MAX_ENCODED_LABELS, _MIN_ROWS_FOR_LABEL_INDICATOR = 50, 100
# With fewer missing values, a missing indicator would only let a network memorize those rows.
MIN_MISSING_FOR_INDICATOR = 10
SOFT_CLIP, SOFT_CLIP_BEYOND_RANGE = 5.0, 10.0
# Keeps any scaled value finite in single precision.
HARD_CLIP = 1e12
_RELATIVE_TOLERANCE = 1e-12
_CHUNK_CELL_COUNT = 1 << 21
_PERIOD_NAMES = {SECONDS_PER_DAY: "day", 7 * SECONDS_PER_DAY: "week", 365.2425 * SECONDS_PER_DAY: "year"}


@dataclass(frozen=True)
class NumericEncoder:
    """Imputation, scaling and clipping for a number or date column."""

    name: str
    is_date: bool
    fill_value: float
    center: float
    scale_factor: float  # 0 for a constant column
    low: float
    high: float
    soft_clip: bool
    has_missing_indicator: bool
    periods: tuple[float, ...] = ()  # periods of a date's cyclical features, in seconds
    recoding: Recoding | None = None
    # Whether soft clipping starts at the ends of the training range, which preserves linear relations.
    clips_only_outside_range: bool = False
    bin_edges: tuple[float, ...] = ()  # of the piecewise-linear encoding, in the column's units

    @property
    def bin_count(self) -> int:
        return max(0, len(self.bin_edges) - 1)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        suffixes = [""] if self.recoding is None else list(self.recoding.feature_names)
        suffixes += [
            f"{function_name} of {_PERIOD_NAMES[period]}"
            for period in self.periods
            for function_name in ("sin", "cos")
        ]
        suffixes += ["blank"] * self.has_missing_indicator
        suffixes += [f"bin {index + 1}" for index in range(self.bin_count)]
        return tuple(f"{self.name}: {suffix}" if suffix else self.name for suffix in suffixes)

    def compute_features(self, math: Any, value: Any, is_missing: Any) -> list[Any]:
        """Compute the features from the imputed `value` and the 0/1 indicator `is_missing`.

        `math` is NumPy, or the symbolic backend for exports.
        """
        if self.recoding is not None:
            features = recode_values(math, self.recoding, value, self.low, self.high)
        else:
            scaled = math.minimum(
                math.maximum((value - self.center) * self.scale_factor, -HARD_CLIP), HARD_CLIP
            )
            features = [self._apply_soft_clip(math, scaled) if self.soft_clip else scaled]
        for period in self.periods:
            angle = 2 * pi * (value / period - math.floor(value / period))
            features += [math.sin(angle), math.sin(angle + pi / 2)]
        return features + [is_missing] * self.has_missing_indicator + encode_bins(math, value, self.bin_edges)

    def _apply_soft_clip(self, math: Any, scaled: Any) -> Any:
        if not self.clips_only_outside_range:
            return _compute_soft_clip(math, scaled, SOFT_CLIP)
        low, high = ((bound / 2 - self.center / 2) * self.scale_factor * 2 for bound in (self.low, self.high))
        clamped = math.minimum(math.maximum(scaled, low), high)
        return clamped + _compute_soft_clip(math, scaled - clamped, SOFT_CLIP_BEYOND_RANGE)

    def encode(self, column: Column, row_indices: Indices | slice) -> Sequence[Array]:
        values = get_numeric_values(column, row_indices)
        is_missing = np.isnan(values)
        with np.errstate(over="ignore"):
            return self.compute_features(np, np.where(is_missing, self.fill_value, values), is_missing)


@dataclass(frozen=True)
class CategoricalEncoder:
    """One-hot encoding of a categorical column."""

    name: str
    labels: tuple[str, ...]
    # Each label's fraction of the non-missing training rows; the remainder belongs to pooled labels.
    frequencies: tuple[float, ...]
    # Only in models of format 1, which have no `TargetEncoder`.
    pools_rare_labels: bool
    has_missing_indicator: bool
    is_signed: bool

    @property
    def _is_binary(self) -> bool:
        """Whether there are exactly two labels, which need only one feature."""
        return len(self.labels) == 2

    @cached_property
    def frequent_labels(self) -> tuple[str, ...]:
        """The `MAX_ENCODED_LABELS` most frequent labels, in the order of `labels`."""
        indices = np.argsort(np.negative(self.frequencies), kind="stable")[:MAX_ENCODED_LABELS]
        return tuple(self.labels[index] for index in sorted(indices.tolist()))

    @property
    def feature_names(self) -> tuple[str, ...]:
        encoded_labels = self.labels[1:] if self._is_binary else self.labels or ("",)
        return (
            *(f"{self.name} = {label}" for label in encoded_labels),
            *[f"{self.name}: blank"] * self.has_missing_indicator,
        )

    def build_code_matrix(self) -> Array:
        """Return the (labels + 2, features) codes: each label, then unknown text, then a missing value."""
        if len(self.labels) < 2:
            codes = np.zeros((len(self.labels) + 2, 1))
        else:
            # Unknown values get the training mean, which favours no label.
            unknown_code = np.zeros(len(self.labels)) if self.pools_rare_labels else self.frequencies
            codes = np.vstack([np.eye(len(self.labels)), unknown_code, self.frequencies])
            codes = codes[:, 1:] if self._is_binary else codes
            codes = 2 * codes - 1 if self.is_signed or self._is_binary else codes
        return self._append_missing_indicator(codes)

    def _append_missing_indicator(self, codes: Array) -> Array:
        is_missing = np.arange(len(codes)) == len(codes) - 1
        return np.column_stack([codes, is_missing]) if self.has_missing_indicator else codes

    @cached_property
    def _feature_codes(self) -> Array:
        return self.build_code_matrix().T.astype(np.float32)

    def encode(self, column: Column, row_indices: Indices | slice) -> Array:
        return self._feature_codes[:, find_label_indices(column.take(row_indices), self.labels)]


@dataclass(frozen=True)
class TargetEncoder(CategoricalEncoder):
    """Target encoding of a high-cardinality column: each label's effects, then one-hot indicators."""

    # (labels, effects), in standard deviations of the target. See `target_encoding.py`.
    effects: tuple[tuple[float, ...], ...]
    # The indices into `labels` of those that also have an indicator.
    indicator_indices: tuple[int, ...]

    @property
    def effect_names(self) -> tuple[str, ...]:
        effect_count = len(self.effects[0])
        return ("effect",) if effect_count == 1 else tuple(f"effect{i + 1}" for i in range(effect_count))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (
            *(f"{self.name}: {effect_name}" for effect_name in self.effect_names),
            *(f"{self.name} = {self.labels[index]}" for index in self.indicator_indices),
            *[f"{self.name}: blank"] * self.has_missing_indicator,
        )

    def build_code_matrix(self) -> Array:
        """Unknown text and a missing value have no effect and no label indicator."""
        indicators = np.arange(len(self.labels) + 2)[:, None] == np.array(self.indicator_indices)
        return self._append_missing_indicator(
            np.column_stack([np.pad(np.array(self.effects), ((0, 2), (0, 0))), indicators])
        )


@dataclass(frozen=True)
class TableEncoder:
    """The encoders of all input columns."""

    inputs: tuple[NumericEncoder | CategoricalEncoder | TargetEncoder, ...]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(name for encoder in self.inputs for name in encoder.feature_names)

    @property
    def bin_mask(self) -> Mask:
        """True for each feature of a piecewise-linear encoding."""
        mask = np.zeros(len(self.feature_names), bool)
        for encoder, span in zip(self.inputs, self.get_feature_slices().values(), strict=True):
            if isinstance(encoder, NumericEncoder):
                mask[span.stop - encoder.bin_count : span.stop] = True
        return mask

    def remove_bins(self) -> TableEncoder:
        """Return a copy without the piecewise-linear encoding."""
        return TableEncoder(
            tuple(
                replace(encoder, bin_edges=()) if isinstance(encoder, NumericEncoder) else encoder
                for encoder in self.inputs
            )
        )

    def get_feature_slices(self) -> dict[str, slice]:
        """Return the slice of feature indices of each input column, by column name."""
        ends = np.cumsum([len(encoder.feature_names) for encoder in self.inputs]).tolist()
        return {
            column_encoder.name: slice(start, stop)
            for column_encoder, start, stop in zip(self.inputs, [0, *ends], ends, strict=False)
        }

    def encode(
        self, table: Table, row_indices: Indices | slice = slice(None), dtype: type = np.float64
    ) -> Array:
        """Return the feature matrix, of shape (rows, features)."""
        columns = {column.name: column for column in table.columns}
        row_count = (
            len(range(table.row_count)[row_indices]) if isinstance(row_indices, slice) else len(row_indices)
        )
        features: Array = np.empty((row_count, len(self.feature_names)), dtype=dtype)
        # Fill the rows in chunks, so that column-wise writes stay in the CPU cache.
        chunk_size = max(4096, (_CHUNK_CELL_COUNT >> 3) // features.shape[1])
        row_indices = (
            np.arange(table.row_count)[row_indices] if isinstance(row_indices, slice) else row_indices
        )
        for start in range(0, row_count, chunk_size):
            chunk = slice(start, start + chunk_size)
            encoded_columns = (
                encoder.encode(columns.get(encoder.name) or table[encoder.name], row_indices[chunk])
                for encoder in self.inputs
            )
            for feature_index, feature in enumerate(
                feature for encoded in encoded_columns for feature in encoded
            ):
                features[chunk, feature_index] = feature
        return features


def _compute_soft_clip(math: Any, value: Any, limit: float) -> Any:
    return value / math.sqrt(1 + value * value / limit**2)


def get_numeric_values(column: Column, row_indices: Indices | slice = slice(None)) -> Array:
    if not column.is_labeled:
        return column.values[row_indices]
    if not column.missing.all():
        raise UserError(f'Column "{column.name}" must hold numbers, but it holds text.')
    return np.full(column.values[row_indices].shape, np.nan)


def find_label_indices(column: Column, labels: Sequence[str]) -> Indices:
    """Return each row's index in `labels`, matched by text: len(labels) if unknown, -1 if missing."""
    column = column.as_category()
    index_by_label = {label: index for index, label in enumerate(labels)}
    index_by_key = {normalize_name(label): index for label, index in reversed(index_by_label.items())}
    label_indices = np.full(len(column.labels) + 1, -1)
    used_codes = np.flatnonzero(np.bincount(column.values + 1, minlength=1)[1:])
    for code in used_codes.tolist():
        label = column.labels[code]
        label_indices[code] = (
            index_by_label[label]
            if label in index_by_label
            else index_by_key.get(normalize_name(label), len(labels))
        )
    return label_indices[column.values]


def fit_encoder(
    columns: Sequence[Column],
    row_indices: Indices,
    scaling: str = "standard",
    soft_clip: bool = True,
    imputation: str = "median",
    recodings: Sequence[Recoding] = (),
    clips_only_outside_range: bool = False,
    effect_count: int = 1,
    bin_count: int = 0,
) -> TableEncoder:
    """Fit an encoder for each of `columns` on the training rows `row_indices`.

    A `TargetEncoder` gets `effect_count` zero effects per label, which `LabelEffectFitter` replaces.
    """
    is_standard = scaling == "standard"
    recoding_by_column = {recoding.column: recoding for recoding in recodings}
    statistics = _iter_column_statistics([column for column in columns if not column.is_labeled], row_indices)
    inputs: list[NumericEncoder | CategoricalEncoder] = []
    for column in columns:
        if column.is_labeled:
            inputs.append(_fit_categorical_encoder(column, row_indices, is_standard, effect_count))
            continue
        low, high, median, mean, std, missing_count = next(statistics)
        center, width = (mean, std) if is_standard else (low / 2 + high / 2, high / 2 - low / 2)
        is_date = column.column_type is ColumnType.DATE
        inputs.append(
            NumericEncoder(
                column.name,
                is_date,
                fill_value=median if imputation == "median" else mean,
                center=center,
                scale_factor=0.0 if is_constant_range(low, high) else 1 / width,
                low=low,
                high=high,
                soft_clip=soft_clip and is_standard,
                has_missing_indicator=is_standard
                and MIN_MISSING_FOR_INDICATOR <= missing_count < len(row_indices),
                periods=_select_periods(column.values[row_indices], high - low) if is_date else (),
                recoding=recoding_by_column.get(column.name),
                clips_only_outside_range=clips_only_outside_range,
                bin_edges=fit_bin_edges(column.values[row_indices], bin_count)
                if bin_count and column.name not in recoding_by_column
                else (),
            )
        )
    return TableEncoder(tuple(inputs))


def is_constant_range(low: float, high: float) -> bool:
    """Return whether `low` and `high` differ only by floating-point rounding."""
    return high / 2 - low / 2 <= _RELATIVE_TOLERANCE * max(abs(low), abs(high))


def compute_column_statistics(values: Array) -> Array:
    """Return each column's min, max, median, mean, standard deviation and missing count.

    `values` has shape (columns, rows). The first five statistics are zero for an all-missing column.
    """
    sorted_values = np.sort(values, axis=1)
    present_counts = (~np.isnan(sorted_values)).sum(axis=1)
    sorted_values = np.nan_to_num(sorted_values, copy=False)
    column_indices, last_indices = np.arange(len(sorted_values)), np.maximum(present_counts - 1, 0)
    low, high = sorted_values[:, 0].copy(), sorted_values[column_indices, last_indices]
    median = (
        sorted_values[column_indices, last_indices // 2] / 2
        + sorted_values[column_indices, (last_indices + 1) // 2] / 2
    )
    # Divide by the largest magnitude before squaring, to avoid overflow and underflow.
    scale = np.maximum(np.maximum(-low, high), np.finfo(float).tiny)
    sorted_values /= scale[:, None]
    mean = sorted_values.sum(axis=1) / (last_indices + 1)
    sorted_values -= mean[:, None]
    sorted_values *= np.arange(sorted_values.shape[1]) < present_counts[:, None]
    std = np.sqrt(np.einsum("cr,cr->c", sorted_values, sorted_values) / (last_indices + 1))
    return np.column_stack([low, high, median, mean * scale, std * scale, values.shape[1] - present_counts])


def _iter_column_statistics(columns: Sequence[Column], row_indices: Indices) -> Iterator[list[float]]:
    chunk_size = max(1, _CHUNK_CELL_COUNT // len(row_indices))
    for start in range(0, len(columns), chunk_size):
        yield from compute_column_statistics(
            np.array([column.values[row_indices] for column in columns[start : start + chunk_size]])
        ).tolist()


def _fit_categorical_encoder(
    column: Column, row_indices: Indices, is_standard: bool, effect_count: int
) -> CategoricalEncoder:
    missing_count, *counts = np.bincount(
        column.values[row_indices] + 1, minlength=len(column.labels) + 1
    ).tolist()
    label_counts = [(label, count) for label, count in zip(column.labels, counts, strict=True) if count]
    label_counts = label_counts if column.is_ordered else sorted(label_counts)
    encoder = CategoricalEncoder(
        column.name,
        labels=tuple(label for label, _ in label_counts),
        frequencies=tuple(count / (len(row_indices) - missing_count) for _, count in label_counts),
        pools_rare_labels=False,
        has_missing_indicator=is_standard and MIN_MISSING_FOR_INDICATOR <= missing_count < len(row_indices),
        is_signed=not is_standard,
    )
    if len(label_counts) <= MAX_ENCODED_LABELS:
        return encoder
    indices = sorted(range(len(label_counts)), key=lambda index: -label_counts[index][1])[:MAX_ENCODED_LABELS]
    return TargetEncoder(
        **vars(encoder),
        effects=((0.0,) * effect_count,) * len(label_counts),
        indicator_indices=tuple(
            index for index in sorted(indices) if label_counts[index][1] >= _MIN_ROWS_FOR_LABEL_INDICATOR
        ),
    )


def _select_periods(seconds: Array, span: float) -> tuple[float, ...]:
    """Return the periods that exceed twice the smallest interval and fit at least twice into `span`."""
    intervals = np.diff(np.unique(seconds[~np.isnan(seconds)]))
    return tuple(
        period for period in _PERIOD_NAMES if len(intervals) and 2 * intervals.min() < period <= span / 2
    )
