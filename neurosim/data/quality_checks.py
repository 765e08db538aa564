"""Detection of outliers; docs/reading.md documents the threshold."""

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.data.similarity import sample_evenly

_MIN_ROW_COUNT = 20
_MAX_SAMPLE_SIZE = 20_000


def find_outliers(values: Array) -> Mask:
    """Return a mask of the `values` outside the 5%-95% quantile range by over five times its width."""
    sample = sample_evenly(values[~np.isnan(values)], _MAX_SAMPLE_SIZE)
    if len(sample) < _MIN_ROW_COUNT:
        return np.zeros(len(values), dtype=bool)
    low, high = np.quantile(sample, [0.05, 0.95], method="nearest").tolist()
    margin = 5 * (high - low) if high > low else np.inf
    return (values < low - margin) | (values > high + margin)
