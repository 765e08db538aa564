"""Conversion of a pruned network's weights to the data's original units, for rounding and display."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, TableEncoder, TargetEncoder
from neurosim.data.table import SECONDS_PER_DAY
from neurosim.engine.ensemble import Ensemble
from neurosim.project.targets import ClassificationTarget, Target

# Significant digits of a formula's coefficients, and of its constants relative to their layer's scale.
SIGNIFICANT_DIGITS = 4


def round_to_significant_digits(values: Array, digits: int) -> Array:
    step = 10.0 ** (np.floor(np.log10(np.abs(np.where(values == 0, 1, values)))) + 1 - digits)
    return np.round(values / step) * step


def simplify_encoder(encoder: TableEncoder) -> TableEncoder:
    """Remove bins and soft clipping, and round the constants, so that a formula can use raw column values."""

    def simplify_column_encoder(
        column_encoder: NumericEncoder | CategoricalEncoder,
    ) -> NumericEncoder | CategoricalEncoder:
        if isinstance(column_encoder, TargetEncoder):
            effects = np.round(column_encoder.effects, SIGNIFICANT_DIGITS - 1)
            return replace(column_encoder, effects=tuple(map(tuple, effects.tolist())))
        if isinstance(column_encoder, CategoricalEncoder):
            return replace(
                column_encoder,
                frequencies=tuple(
                    round(frequency, SIGNIFICANT_DIGITS - 1) for frequency in column_encoder.frequencies
                ),
            )
        unit = SECONDS_PER_DAY if column_encoder.is_date else 1.0
        fill = round(
            column_encoder.fill_value,
            0
            if column_encoder.is_date
            else _count_decimals(1 / (column_encoder.scale_factor or 1), SIGNIFICANT_DIGITS),
        )
        return replace(
            column_encoder,
            soft_clip=False,
            fill_value=fill,
            scale_factor=float(f"{column_encoder.scale_factor * unit:.2g}") / unit,
        )

    return TableEncoder(tuple(map(simplify_column_encoder, encoder.remove_bins().inputs)))


def _count_decimals(scale: float, digits: int) -> int:
    """Return the number of decimals that gives `digits` significant digits at magnitude `scale`."""
    return digits - 1 - math.floor(math.log10(scale))


def round_target_scales(
    target: Target,
) -> Target:
    if isinstance(target, ClassificationTarget):
        return target
    return replace(target, scales=tuple(round_to_significant_digits(np.array(target.scales), 2).tolist()))


def iter_feature_scales(column_encoder: NumericEncoder | CategoricalEncoder) -> Iterator[tuple[float, float]]:
    """Yield (factor, center) per feature, where feature = factor · (formula term - center)."""
    scaled_count = 0
    if type(column_encoder) is CategoricalEncoder and len(column_encoder.labels) > 1:
        scaled_count = len(column_encoder.feature_names) - column_encoder.has_missing_indicator
        yield from [
            (2.0, 0.5) if column_encoder.is_signed or len(column_encoder.labels) == 2 else (1.0, 0.0)
        ] * scaled_count
    elif isinstance(column_encoder, NumericEncoder) and column_encoder.recoding is None:
        scaled_count, unit = 1, SECONDS_PER_DAY if column_encoder.is_date else 1.0
        yield column_encoder.scale_factor * unit, column_encoder.center / unit
    yield from [(1.0, 0.0)] * (len(column_encoder.feature_names) - scaled_count)


@dataclass(frozen=True, eq=False)
class LayerUnits:
    """A layer's inputs are factors · (terms - centers); its formula is scales · logits + offsets."""

    factors: Array
    centers: Array
    scales: Array
    offsets: Array

    @property
    def gains(self) -> Array:
        """The (inputs, units) factors that convert weights to formula coefficients."""
        return np.outer(self.factors, self.scales)

    def round_weights(self, weights: Array, digits: int) -> Array:
        """Return the nearest `weights` whose formula coefficients have `digits` significant digits."""
        rounded = round_to_significant_digits(weights * self.gains, digits)
        return np.divide(rounded, self.gains, out=np.zeros_like(rounded), where=self.gains != 0)

    def to_formula_coefficients(
        self, weights: Array, biases: Array, digits: int = SIGNIFICANT_DIGITS
    ) -> tuple[Array, Array]:
        """Return the formula's coefficients and constants; `digits` applies to the constants."""
        coefficients = round_to_significant_digits(weights * self.gains, SIGNIFICANT_DIGITS)
        constants = biases * self.scales + self.offsets - self.centers @ coefficients
        decimals = [_count_decimals(scale, digits) for scale in self.scales]
        return coefficients, np.array(list(map(round, constants.tolist(), decimals, strict=True)))


class UnitConverter:
    def __init__(self, encoder: TableEncoder, target: Target) -> None:
        self._feature_scales = np.array(
            [pair for column_encoder in encoder.inputs for pair in iter_feature_scales(column_encoder)]
        )
        self._target = target

    def get_layer_units(self, network: Ensemble, feature_indices: Indices) -> list[LayerUnits]:
        scalings = [(np.ones(size), np.zeros(size)) for size in network.layer_sizes]
        scalings[0] = self._feature_scales[feature_indices, 0], self._feature_scales[feature_indices, 1]
        scalings[-1] = np.array(self._target.scales), np.array(self._target.centers)
        return [
            LayerUnits(*scalings[layer_index], *scalings[layer_index + 1])
            for layer_index in range(len(network.layers))
        ]

    def round_network(self, network: Ensemble, feature_indices: Indices, constant_digits: int) -> Ensemble:
        """Return `network` rounded to its printed formula, so that both give the same predictions."""
        layers = []
        for layer, units in zip(network.layers, self.get_layer_units(network, feature_indices), strict=True):
            coefficients, constants = units.to_formula_coefficients(
                layer.weights[0], layer.biases[0], constant_digits
            )
            weights = units.round_weights(layer.weights[0], SIGNIFICANT_DIGITS)
            biases = (constants + units.centers @ coefficients - units.offsets) / units.scales
            layers.append(
                replace(
                    layer, weights=weights[None].astype(np.float32), biases=biases[None].astype(np.float32)
                )
            )
        return Ensemble(tuple(layers))
