import numpy as np
import pytest

from neurosim import api
from neurosim.presentation.automatic_schedule import REGULARIZATION_KEY, describe_automatic_schedule


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            {},
            "early stopping, adaptive weight decay, L1 shrinkage of input weights and feature scales, "
            "feature screening, weight averaging, blending with ridge regression and averaging of 8 networks",
        ),
        ({"preset": "classic"}, "early stopping"),
        ({"preset": "classic", "early_stopping": "off"}, "none"),
        (
            {"learning_rate": 0.01, "members": 1, "weight_decay": 0.5},
            "early stopping and weight decay of 0.5",
        ),
    ],
)
def test_acting_regularization_is_named(settings, expected):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    project = api.prepare({"x": x, "y": x + noise}, "y", **settings)
    assert describe_automatic_schedule(project)[REGULARIZATION_KEY] == f"Regularization: {expected}."
