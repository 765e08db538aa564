from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from neurosim.core.errors import UserError
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import Objective, StopReason
from neurosim.engine.optimizers import OPTIMIZERS, get_unsupported_reason


def _make_linear_ensemble(weights):
    return Ensemble((Layer(np.float32(weights)[None, :, None], np.zeros((1, 1), np.float32), "linear"),))


def test_gradient_step_with_decay_matches_reference_value(make_request, fit_ensemble):
    # For a single row with residual 0.5, the gradient equals the inputs.
    weights, gradient = np.array([1, -2, 0.5]), np.array([[0.1, 0.2, -0.3]])
    request = make_request(
        gradient,
        [gradient @ weights - 0.5],
        (),
        validate=False,
        decay=0.01,
        initial_ensemble=_make_linear_ensemble(weights),
    )
    layer = fit_ensemble(request, optimizer="gradient", learning_rate=0.1, epochs=1).ensemble.layers[0]
    assert layer.weights.ravel() == pytest.approx([0.988, -2.016, 0.529], abs=1e-6)
    assert layer.biases.ravel() == pytest.approx([-0.1], abs=1e-6)


@pytest.mark.parametrize("optimizer", ["gradient", "adam"])
def test_fixed_learning_rate_matches_reference_implementation(
    make_request, fit_ensemble, regression_data, optimizer
):
    inputs, targets = np.c_[regression_data[0], np.ones(150)], regression_data[1].ravel()
    weights, first_moment, second_moment = np.zeros((3, 4))
    for step in range(1, 21):
        gradient = 2 * inputs.T @ (inputs @ weights - targets) / 150
        if optimizer == "gradient":
            first_moment = 0.9 * first_moment + gradient
            weights -= 0.02 * first_moment
        else:
            first_moment, second_moment = (
                0.9 * first_moment + 0.1 * gradient,
                0.999 * second_moment + 0.001 * gradient**2,
            )
            weights -= (
                0.02 * first_moment / (1 - 0.9**step) / (np.sqrt(second_moment / (1 - 0.999**step)) + 1e-8)
            )
    request = make_request(*regression_data, (), validate=False)
    fit_result = fit_ensemble(request, optimizer=optimizer, learning_rate=0.02, epochs=20, batch_size=0)
    assert fit_result.ensemble.flatten_parameters() == pytest.approx(weights, abs=1e-5)


def test_muon_with_fixed_learning_rate_matches_reference(make_request, fit_ensemble, regression_data):
    inputs, targets = regression_data
    rng = np.random.default_rng(0)
    hidden, output = rng.standard_normal((3, 4)), rng.standard_normal((4, 1))
    layers = [
        Layer(np.float32(weights)[None], np.zeros((1, weights.shape[1]), np.float32), "linear")
        for weights in (hidden, output)
    ]
    initial = Ensemble(tuple(layers))
    is_frozen = np.arange(len(initial.flatten_parameters())) >= hidden.size
    request = make_request(
        inputs, targets, (4,), "linear", validate=False, initial_ensemble=initial, frozen_mask=is_frozen
    )
    momentum = np.zeros_like(hidden)
    for _ in range(3):
        gradient = 2 * inputs.T @ (inputs @ hidden @ output - targets) @ output.T / 150
        momentum = 0.9 * momentum + gradient
        left, values, right = np.linalg.svd(gradient + 0.9 * momentum, full_matrices=False)
        values /= np.linalg.norm(values)
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        hidden = hidden - 0.1 * np.sqrt(4 / 3) * (left * values) @ right
    result = fit_ensemble(request, optimizer="muon", learning_rate=0.1, epochs=3, batch_size=0)
    assert result.ensemble.layers[0].weights[0] == pytest.approx(hidden, abs=1e-3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "lm"])
def test_without_hidden_layers_squared_error_gives_ridge_regression(make_request, fit_ensemble, optimizer):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((6000, 8)) + 3 * rng.standard_normal((6000, 1))
    targets = inputs @ rng.standard_normal((8, 2)) + 2 + rng.standard_normal((6000, 2))
    weights = rng.random(6000)
    request = make_request(inputs, targets, (), validate=False, decay=0.01, weights=weights)
    fit_result = fit_ensemble(request, optimizer=optimizer)
    ridge = Ridge(0.01 * weights.sum()).fit(inputs, targets, weights)
    assert fit_result.ensemble.compute_outputs(inputs) == pytest.approx(ridge.predict(inputs), abs=2e-3)
    assert fit_result.stop_reason is StopReason.FINISHED
    assert fit_result.history.epochs[-1] < 100


def test_without_hidden_layers_softmax_gives_logistic_regression(make_request, fit_ensemble):
    inputs, classes = load_wine(return_X_y=True)
    inputs = scale(inputs)
    request = make_request(
        inputs, 2 * np.eye(3)[classes] - 1, (), output="softmax", validate=False, decay=1 / 178
    )
    outputs = fit_ensemble(request, "kl", optimizer="lbfgs").ensemble.compute_outputs(inputs)
    expected = LogisticRegression(alpha=2, tol=1e-8).fit(inputs, classes).predict_proba(inputs)
    assert (outputs + 1) / 2 == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("initialization", ["scaled", "uniform"])
def test_every_optimizer_fits_nonlinear_data_with_defaults(
    make_request, fit_ensemble, regression_data, optimizer, initialization
):
    fit_result = fit_ensemble(
        make_request(*regression_data), optimizer=optimizer, initialization=initialization
    )
    assert (
        np.mean((fit_result.ensemble.compute_outputs(regression_data[0]) - regression_data[1]) ** 2) < 0.015
    )


def test_bayesian_regularization_reduces_overfitting(make_request, fit_ensemble):
    inputs, test_inputs = np.linspace(-2, 2, 40)[:, None], np.linspace(-2, 2, 400)[:, None]
    targets = np.sin(2 * inputs) + 0.2 * np.random.default_rng(0).standard_normal((40, 1))
    request = make_request(inputs, targets, (15,), validate=False)
    unregularized_error, regularized_error = (
        np.mean(
            (
                fit_ensemble(request, optimizer="lm", bayesian=bayesian).ensemble.compute_outputs(test_inputs)
                - np.sin(2 * test_inputs)
            )
            ** 2
        )
        for bayesian in (False, True)
    )
    assert regularized_error < 0.8 * min(unregularized_error, 0.2**2)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_only_unfrozen_parameters_are_updated(make_request, fit_ensemble, regression_data, optimizer):
    request = make_request(*regression_data, members=2, validate=False, decay=1e-4)
    start = fit_ensemble(request, epochs=2).ensemble
    frozen = np.arange(start.flatten_parameters().size) % 3 == 0
    fit_result = fit_ensemble(
        replace(request, initial_ensemble=start, frozen_mask=frozen),
        optimizer=optimizer,
        epochs=30,
        bayesian=True,
    )
    assert np.array_equal(fit_result.ensemble.flatten_parameters() == start.flatten_parameters(), frozen)
    before, after = (
        np.mean((x.compute_outputs(regression_data[0]) - regression_data[1]) ** 2)
        for x in (start, fit_result.ensemble)
    )
    assert after < before


@pytest.mark.parametrize("optimizer", ["adam", "gradient"])
def test_weights_stay_within_their_limit(make_request, fit_ensemble, regression_data, optimizer):
    layers = fit_ensemble(
        make_request(*regression_data), optimizer=optimizer, weight_limit=0.1, epochs=50
    ).ensemble.layers
    assert 0.099 < max(float(np.abs(layer.weights).max()) for layer in layers) <= 0.1


@pytest.mark.parametrize(
    ("optimizer", "measure", "parameters", "rows", "limit", "reason"),
    [
        ("lm", "kl", 50, 100, None, "squared error"),
        ("lm", "mse", 5000, 100, None, "5,000"),
        ("lm", "mse", 1000, 1_000_000, None, "too slow"),
        ("lbfgs", "l1", 50, 100, None, "corners"),
        ("lbfgs", "mse", 50, 100, 1.0, "weight limit"),
    ],
)
def test_unsupported_reason_names_the_cause(optimizer, measure, parameters, rows, limit, reason):
    assert reason in get_unsupported_reason(optimizer, Objective(measure), parameters, rows, 1, limit)
    assert get_unsupported_reason("adam", Objective(measure), parameters, rows, 1, limit) is None


def test_training_rejects_unsupported_optimizer(make_request, fit_ensemble, regression_data):
    with pytest.raises(UserError, match="corners"):
        fit_ensemble(make_request(*regression_data), "max", optimizer="lbfgs")
