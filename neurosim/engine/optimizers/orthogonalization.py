"""Newton–Schulz approximations of the polar factor UVᵀ of matrices X = UΣVᵀ, for Muon."""

import numpy as np

from neurosim.core.arrays import Array

_QUINTIC_COEFFICIENTS, _QUINTIC_ITERATION_COUNT = (3.4445, -4.775, 2.0315), 5
# (a, b) of X ← (a + bXXᵀ)X. The three iterations map singular values in [0.06, 1] to [0.68, 1].
_CUBIC_COEFFICIENTS = ((2.495, -2.3011), (2.3786, -1.9937), (2.1262, -1.4239))


def is_tall(matrices: Array) -> bool:
    return bool(matrices.shape[1] >= matrices.shape[2])


def orthogonalize_matrices(matrices: Array) -> Array:
    """Apply the standard five quintic iterations to `matrices` (count, rows, columns)."""
    linear, cubic, quintic = _QUINTIC_COEFFICIENTS
    wide = matrices.mT if is_tall(matrices) else matrices
    wide = wide / (np.linalg.norm(wide, axis=(1, 2), keepdims=True) + 1e-20)
    for _ in range(_QUINTIC_ITERATION_COUNT):
        gram = wide @ wide.mT
        wide = linear * wide + (cubic * gram + quintic * gram @ gram) @ wide
    return wide.mT if is_tall(matrices) else wide


def compute_preconditioners(matrices: Array) -> Array:
    """Return Q for each X of `matrices`, such that XQ (if X is tall) or QX approximates the polar factor."""
    # A distinct buffer selects GEMM, which is faster than SYRK at these sizes.
    transposed = matrices.mT.copy()
    gram = transposed @ matrices if is_tall(matrices) else matrices @ transposed
    count, size = gram.shape[:2]
    flat_gram = gram.reshape(count, -1)
    # Dividing by the trace first prevents underflow in the Frobenius norm.
    trace = flat_gram[:, :: size + 1].sum(axis=1, keepdims=True) + 1e-24
    flat_gram *= 1 / trace
    norm = np.sqrt(np.vecdot(flat_gram, flat_gram))[:, None] + 1e-6
    flat_gram *= 1 / norm
    product = gram
    for index, (linear, cubic) in enumerate(_CUBIC_COEFFICIENTS):
        factor = gram * cubic
        factor.reshape(count, -1)[:, :: size + 1] += linear
        product = product @ factor if index else factor
        if index + 1 < len(_CUBIC_COEFFICIENTS):
            gram = factor @ (factor @ gram)
    product *= (1 / np.sqrt(trace * norm))[:, :, None]
    return product
