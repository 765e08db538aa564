"""A fitted pipeline: input encoder, ensemble and target transform."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator, run_to_completion
from neurosim.data.encoding import (
    TableEncoder,
)
from neurosim.data.table import Table
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import Architecture
from neurosim.project.targets import ClassificationTarget, RegressionTargets

_MULTIPLICATIONS_PER_STEP = 200_000_000


@dataclass(frozen=True, eq=False)
class Model:
    encoder: TableEncoder
    ensemble: Ensemble
    target: ClassificationTarget | RegressionTargets

    @property
    def architecture(self) -> Architecture:
        ensemble = self.ensemble
        activations, steepness = zip(*((x.activation, x.steepness) for x in ensemble.layers), strict=True)
        return Architecture(ensemble.layer_sizes[1:-1], activations, steepness, ensemble.member_count)

    @property
    def is_linear(self) -> bool:
        return len(self.ensemble.layers) == 1

    def predict(self, table: Table, rows: Indices | None = None) -> Array:
        """Return (rows, outputs): signed outputs for classification, target units for regression."""
        return run_to_completion(self.predict_in_chunks(table, rows))

    def predict_in_chunks(self, table: Table, rows: Indices | None = None) -> ProgressGenerator[Array]:
        """Like `predict`, but yield progress between chunks of rows."""
        rows = np.arange(table.row_count) if rows is None else rows
        predictions = np.empty((len(rows), self.ensemble.layer_sizes[-1]))
        weight_count = sum(layer.weights.size for layer in self.ensemble.layers)
        chunk_size = min(50_000, max(256, _MULTIPLICATIONS_PER_STEP // weight_count))
        for start in range(0, len(rows), chunk_size):
            if start:
                yield Progress("Answering rows", start / len(rows))
            chunk_rows = rows[start : start + chunk_size]
            predictions[start : start + chunk_size] = self.predict_from_features(
                self.encoder.encode(table, chunk_rows), table, chunk_rows
            )
        return predictions

    def predict_from_features(self, features: Array, table: Table, rows: Indices) -> Array:
        """Return the predictions for `features`, the encoded inputs of `rows`."""
        with np.errstate(over="ignore", invalid="ignore"):
            # Rounding to float32 removes the last digits, which depend on a row's index in the matrix
            # product.
            outputs = self.ensemble.compute_outputs(features).astype(np.float32).astype(np.float64)
        return self.target.decode(outputs, table, rows)
