"""DeepLIFT with the rescale rule: additive feature contributions from one forward and one backward pass."""

import numpy as np

from neurosim.core.arrays import Array
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble


def compute_contributions(ensemble: Ensemble, features: Array, reference: Array, directions: Array) -> Array:
    """Return (rows, features) contributions to the outputs projected on `directions`, (rows, outputs).

    A row's contributions sum to its projection minus that of the feature vector `reference`. The outputs of a
    softmax layer are taken as its logits.
    """
    activations, secants = np.vstack([reference, features]).astype(np.float32), []
    weights = [(layer.gain * layer.weights).astype(np.float32) for layer in ensemble.layers]
    with np.errstate(all="ignore"):
        for layer, matrix in zip(ensemble.layers, weights, strict=True):
            activation = ACTIVATIONS[layer.activation]
            inputs = activations @ matrix + (layer.gain * layer.biases[:, None]).astype(np.float32)
            activations = inputs if activation.formula is None else activation.compute_activations(inputs)
            differences = inputs[:, 1:] - inputs[:, :1]
            differences[differences == 0] = np.inf
            secants.append((activations[:, 1:] - activations[:, :1]) / differences)
        is_rescaled = activation.is_unsigned and activation.formula is not None
        multipliers = directions.astype(np.float32) * (2 if is_rescaled else 1)
        for matrix, secant in zip(reversed(weights), reversed(secants), strict=True):
            multipliers = (multipliers * secant) @ matrix.mT
        return multipliers.mean(axis=0) * (features - reference)
