"""The feature transform and initial feature scales of adaptive training.

Both are folded into the first layer, so a trained ensemble takes the original features.
"""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.engine.data_loaders import sample_evenly
from neurosim.engine.fit_request import Samples

# Indicators are stretched to the range of a signed binary feature.
_INDICATOR_GAIN = 2.0
_BIN_SCALE = 0.25
# Screening decides the initial scales fully at this many rows per feature, and proportionally less above.
_SCREENING_ROWS_PER_FEATURE = 5
_MAX_SCREENING_ROW_COUNT = 4096


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """Training uses the features (inputs - means) · gains, times a learned scale per member."""

    means: Array  # (features,)
    gains: Array  # (features,)
    initial_scales: Array  # (members, features)
    bin_mask: Mask  # (features,)

    @property
    def unbinned_count(self) -> int:
        return int((~self.bin_mask).sum())

    def fold_into_layer(self, layer: Array) -> Array:
        """Convert a first `layer` (members, units, 1 + features) to one that takes the original features."""
        weights = layer[:, :, 1:] * self.gains
        return np.concatenate([layer[:, :, :1] - weights @ self.means[:, None], weights], axis=2)


def fit_feature_scaling(samples: Samples, member_count: int) -> FeatureScaling:
    inputs, bin_mask = samples.inputs, samples.get_bin_mask()
    is_indicator = ~bin_mask & (inputs.min(axis=0) == 0) & (inputs.max(axis=0) == 1)
    unbinned_count = int((~bin_mask).sum())
    share = min(1, _SCREENING_ROWS_PER_FEATURE * unbinned_count / len(inputs))
    scales = 1 - share + share * _compute_relevances(samples, member_count)
    scales[:, bin_mask] *= max(_BIN_SCALE, 1 / unbinned_count**2)
    return FeatureScaling(
        inputs.mean(axis=0, dtype=float).astype(np.float32),
        np.where(is_indicator, _INDICATOR_GAIN, 1).astype(np.float32),
        scales,
        bin_mask,
    )


def _compute_relevances(samples: Samples, member_count: int) -> Array:
    """Return each feature's correlation with the targets over the largest, on each member's training rows."""
    rows = sample_evenly(np.arange(len(samples.inputs)), _MAX_SCREENING_ROW_COUNT)
    weights = np.ones(len(rows)) if samples.weights is None else samples.weights[rows]
    weights = (weights / (weights.sum() or 1)).astype(np.float32)
    inputs, targets = (array[rows] - weights @ array[rows] for array in (samples.inputs, samples.targets))
    member_weights = np.array(
        [weights * ~np.isin(rows, samples.validation_indices[index]) for index in range(member_count)]
    )
    covariances = inputs.T @ (member_weights[:, :, None] * targets)
    variances = (weights @ np.square(inputs)).clip(1e-9)
    relevances = np.sqrt(np.square(covariances).sum(axis=2) / variances)
    return relevances / relevances.max(axis=1, keepdims=True).clip(1e-9)
