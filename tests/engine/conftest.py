import numpy as np
import pytest

from neurosim.core.progress import run_to_completion
from neurosim.engine.fit_request import Architecture, FitRequest, Objective, Samples, TrainingConfig
from neurosim.engine.training import train_ensembles


def _build_request(inputs, targets, hidden=(5,), activation="tanh", output="linear", members=1, **settings):
    """Build a `FitRequest`.

    Each member validates on a different fifth of the rows, unless `validate=False`.
    """
    row_indices, validate = np.arange(len(inputs)), settings.pop("validate", True)
    validation = tuple(
        row_indices[member % 5 :: 5] if validate else row_indices[:0] for member in range(members)
    )
    samples = Samples(np.float32(inputs), np.float32(targets), validation, settings.pop("weights", None))
    layer_count = len(hidden) + 1
    architecture = Architecture(hidden, (*[activation] * len(hidden), output), (1.0,) * layer_count, members)
    sizes = (*samples.inputs.shape, samples.targets.shape[1])
    return FitRequest(lambda: samples, *sizes, architecture, settings.pop("seed", 0), **settings)


@pytest.fixture
def make_request():
    return _build_request


@pytest.fixture
def fit_ensemble():
    def fit_single_request(request, measure="mse", **config):
        return run_to_completion(train_ensembles([request], Objective(measure), TrainingConfig(**config)))[0]

    return fit_single_request


@pytest.fixture
def regression_data():
    """Return inputs (150, 3) and targets (150, 1) of a smooth function with low noise."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((150, 3))
    return inputs, np.sin(inputs[:, :1]) + 0.5 * inputs[:, 1:2] + 0.05 * rng.standard_normal((150, 1))
