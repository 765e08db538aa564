import numpy as np
import pytest

from neurosim.core.errors import UserError
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import compute_row_losses

TARGETS = np.array([[1, -1], [-1, 1], [1, -1.0]])
OUTPUTS = np.array([[0.8, -0.6], [0, 0.5], [0.9, -1]])


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (Objective("mse"), 0.486667),
        (Objective("tolerance", (0.25, 0.25)), 0.215833),
        (Objective("tolerance", (0, 0)), 0.486667),
        (Objective("l1"), 0.733333),
        (Objective("max"), 0.5),
    ],
)
def test_losses_match_reference_values(objective, expected):
    assert compute_row_losses(objective, "linear", OUTPUTS, TARGETS).mean() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("activation", "outputs", "targets", "expected"),
    [
        ("tanh", [0.6, -0.2], [1, -1], 0.733969),
        ("logistic", [0.6, -0.2], [1, -1], 0.733969),
        ("softmax", [0.4, -0.6, -0.8], [1, -1, -1], 0.356675),
        ("tanh", [1, -1], [1, -1], 0),
    ],
)
def test_kullback_leibler_formula_depends_on_activation(activation, outputs, targets, expected):
    losses = compute_row_losses(Objective("kl"), activation, np.array([outputs]), np.array([targets]))
    assert losses == pytest.approx([expected], abs=1e-6)


@pytest.mark.parametrize("activation", ["linear", "relu", "silu"])
def test_kullback_leibler_rejects_unbounded_outputs(activation):
    with pytest.raises(UserError, match="limits"):
        compute_row_losses(Objective("kl"), activation, OUTPUTS, TARGETS)


@pytest.mark.parametrize("measure", ["mse", "tolerance", "l1", "max", "kl"])
def test_skip_zero_targets_excludes_outputs(measure):
    padded = np.c_[OUTPUTS, [0.99, -0.99, 0.5]], np.c_[TARGETS, [0, 0, 0]]
    masked_losses = compute_row_losses(
        Objective(measure, (0.1,) * 3, skip_zero_targets=True), "tanh", *padded
    )
    assert masked_losses == pytest.approx(
        compute_row_losses(Objective(measure, (0.1,) * 2), "tanh", OUTPUTS, TARGETS)
    )
