"""Permutation importance (Breiman, 2001): predictions with one column permuted across rows."""

from collections.abc import Iterator

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.incremental_predictor import IncrementalPredictor
from neurosim.core.arrays import Array, Indices


def sample_derangements(row_count: int, repeat_count: int, rng: np.random.Generator) -> Indices:
    """Return (repeats, rows) permutations without fixed points, which would hide a column's effect."""
    permuted_rows = np.empty((repeat_count, row_count), dtype=np.intp)
    for derangement in permuted_rows:
        cycle = rng.permutation(row_count)
        derangement[cycle] = np.roll(cycle, 1)
    return permuted_rows


def iter_permuted_outputs(
    predictor: IncrementalPredictor, features: Array, row_indices: Indices, permuted_rows: Indices
) -> Iterator[tuple[slice, int | None, Array]]:
    """Yield (block of `row_indices`, permuted column, outputs) for each block and column.

    `row_indices` and `permuted_rows` index `features`. Each block is first yielded unpermuted, with column
    None.
    """
    for start in range(0, len(row_indices), predictor.block_size):
        block = slice(start, start + predictor.block_size)
        block_features = features[row_indices[block]]
        pre_activations, feature_deltas = (
            predictor.compute_pre_activations(block_features),
            features[permuted_rows[block]] - block_features,
        )
        yield block, None, predictor.compute_outputs(pre_activations)
        for column, span in enumerate(predictor.spans):
            yield (
                block,
                column,
                predictor.compute_outputs(
                    pre_activations, predictor.compute_column_delta(column, feature_deltas[:, span])
                ),
            )


def compute_error_increase(
    losses: Array, loss_increases: Array, clusters: Indices | None, is_squared: bool
) -> Array:
    """Return the error increase and its 95% interval from per-row `losses` and `loss_increases`."""
    score, baseline_loss = scores.estimate_mean(loss_increases, clusters), losses.mean()
    means = np.array([score.value, score.low, score.high])
    return np.sqrt(np.maximum(baseline_loss + means, 0)) - np.sqrt(baseline_loss) if is_squared else means
