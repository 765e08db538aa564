"""Tests of what adaptive training adds to standard Muon."""

import numpy as np
import pytest

from neurosim import api
from neurosim.engine.defaults import get_default_hidden_sizes
from neurosim.engine.optimizers.orthogonalization import compute_preconditioners, orthogonalize_matrices


def _make_default_request(make_plan, inputs, targets, **settings):
    hidden = get_default_hidden_sizes(*inputs.shape, targets.shape[1])
    return make_plan(
        inputs,
        targets,
        hidden,
        settings.pop("activation", "silu"),
        members=3,
        is_decay_automatic=True,
        **settings,
    )


@pytest.mark.parametrize(("activation", "outputs"), [("silu", 1), ("relu", 2)])
def test_skip_connection_fits_and_extrapolates_linear_data(make_request, fit_ensemble, activation, outputs):
    rng = np.random.default_rng(0)
    inputs, coefficients = rng.standard_normal((100, 6)), rng.standard_normal((6, outputs)) / 3
    request = _make_default_request(
        make_request, inputs, inputs @ coefficients + 0.5, activation=activation, weights=1 + rng.random(100)
    )
    distant_inputs = 10 * rng.standard_normal((20, 6))
    assert fit_ensemble(request, epochs=30).ensemble.compute_outputs(distant_inputs) == pytest.approx(
        distant_inputs @ coefficients + 0.5, abs=0.02
    )


def test_skip_connection_is_unused_for_nonlinear_target(make_request, fit_ensemble):
    inputs = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    targets = inputs[:, :1] * inputs[:, 1:]
    ensemble = fit_ensemble(_make_default_request(make_request, inputs, targets)).ensemble
    assert np.mean((ensemble.compute_outputs(inputs) - targets) ** 2) < 0.002
    assert not ensemble.layers[0].weights[:, :, -2:].any()


def test_adaptive_training_is_more_robust_to_irrelevant_inputs(make_request, fit_ensemble):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((1300, 40))
    true_targets = np.abs(inputs[:, :1]) + np.tanh(inputs[:, 1:2])
    request = _make_default_request(
        make_request, inputs[:300], true_targets[:300] + 0.2 * rng.standard_normal((300, 1))
    )
    automatic_error, standard_error = (
        np.mean(
            (
                fit_ensemble(request, learning_rate=rate).ensemble.compute_outputs(inputs[300:])
                - true_targets[300:]
            )
            ** 2
        )
        for rate in (None, 0.003)
    )
    assert automatic_error < standard_error / 4


def test_without_early_stopping_a_wide_network_memorizes_random_labels(make_request, fit_ensemble):
    rng = np.random.default_rng(0)
    inputs, classes = rng.standard_normal((250, 13)), rng.integers(2, size=250)
    request = make_request(inputs, 2 * np.eye(2)[classes] - 1, (100,), output="softmax", validate=False)
    outputs = fit_ensemble(request, "kl", early_stopping="off").ensemble.compute_outputs(inputs)
    assert (outputs.argmax(axis=1) == classes).all()


@pytest.mark.parametrize(
    ("settings", "row_count", "frequency"), [({"preset": "classic"}, 120, 2.5), ({}, 400, 6)]
)
def test_high_frequency_sine_is_not_underfitted(settings, row_count, frequency):
    x = np.random.default_rng(0).uniform(-3, 3, row_count)
    run = api.train(
        {"x": x, "y": 1.4 * np.sin(frequency * x)}, "y", members=2, test="none", **settings
    ).get_run()
    assert run.training_error**2 < 0.02


def test_noisy_targets_stop_earlier_than_exact_targets(make_request, fit_ensemble):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((400, 8))
    signal = np.sin(2 * inputs[:, :1]) * inputs[:, 1:2]
    exact, noisy = (
        fit_ensemble(_make_default_request(make_request, inputs, targets)).history
        for targets in (signal, inputs[:, :1] + 2 * rng.standard_normal((400, 1)))
    )
    assert 2 * noisy.epochs[-1] < exact.epochs[-1]
    assert exact.restored_epoch == exact.epochs[exact.validation_losses.argmin()]


def test_history_is_the_loss_of_the_ensemble_on_the_original_features(make_request, fit_ensemble):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(1, 1, (200, 2)), rng.integers(2, size=200)])
    targets = np.tanh(inputs[:, :1] * inputs[:, 2:])
    result = fit_ensemble(make_request(inputs, targets, (8, 8), "silu"), epochs=20)
    loss = np.mean((result.ensemble.compute_outputs(inputs[::5]) - targets[::5]) ** 2)
    assert loss == pytest.approx(result.history.validation_losses.min(), rel=1e-3)


@pytest.mark.parametrize("shape", [(12, 5), (5, 12)])
def test_orthogonalization_approximates_the_polar_factor(shape):
    matrices = np.random.default_rng(0).standard_normal((3, *shape), np.float32)
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    preconditioners = compute_preconditioners(matrices)
    preconditioned = matrices @ preconditioners if shape[0] > shape[1] else preconditioners @ matrices
    for update in (preconditioned, orthogonalize_matrices(matrices)):
        assert left.mT @ update @ right.mT == pytest.approx(np.broadcast_to(np.eye(5), (3, 5, 5)), abs=0.33)
