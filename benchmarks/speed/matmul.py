"""The machine's matrix-product rate, against which training speed is reported."""

import timeit

import numpy as np


def measure_matmul_flops() -> float:
    """Return the float32 operations per second of a large matrix product on all cores."""
    matrix = np.ones((2048, 2048), np.float32)
    return 2 * 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))


def count_row_operations(layer_sizes: tuple[int, ...]) -> float:
    """Count the operations of one row: forward pass, weight gradient and, after layer 1, backpropagation."""
    weight_counts = np.multiply(layer_sizes[:-1], layer_sizes[1:])
    return 2.0 * (3 * weight_counts.sum() - weight_counts[0])
