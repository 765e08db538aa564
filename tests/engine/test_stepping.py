"""Stepping, frozen parameters and warm starts, which the simulator view depends on."""

from dataclasses import replace

import numpy as np
import pytest

from neurosim.core.progress import run_to_completion
from neurosim.engine.fit_request import Objective, TrainingConfig
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.engine.training import train_ensembles


def start_training(requests, config):
    generator = train_ensembles(requests, Objective(), config)
    next(generator)
    return generator


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_send_trains_exactly_that_many_steps(make_request, regression_data, optimizer):
    request = make_request(*regression_data, members=2, is_monitored=True)
    fold = make_request(*(array[:70] for array in regression_data), (4,))
    generator = start_training(
        [request, fold], TrainingConfig(optimizer, epochs=40, batch_size=32, check_every=2)
    )
    results = [generator.send(step_count).partial.live_result for step_count in (0, 1, 1, 0, 4, 2, 3)]
    generator.close()
    assert [result.position.step_count for result in results] == [0, 1, 2, 2, 6, 8, 11]
    assert results[0].position.steps_per_epoch == (1 if OPTIMIZERS[optimizer].is_full_batch else 4)
    parameters = [result.ensemble.flatten_parameters() for result in results]
    assert np.array_equal(parameters[2], parameters[3])
    assert not np.array_equal(parameters[1], parameters[2])


def test_one_step_is_one_gradient_descent_update(make_request, regression_data):
    inputs, targets = regression_data
    request = make_request(inputs, targets, (), validate=False, is_monitored=True)
    config = TrainingConfig(
        "gradient", learning_rate=0.1, momentum=0, batch_size=0, epochs=50, check_every=25
    )
    generator = start_training([request], config)
    before, after = (generator.send(n).partial.live_result.ensemble for n in (3, 1))
    generator.close()
    gradient = 2 * inputs.T @ (before.compute_outputs(inputs) - targets) / len(inputs)
    assert after.layers[0].weights[0] == pytest.approx(before.layers[0].weights[0] - 0.1 * gradient, abs=1e-5)


def test_stepping_does_not_change_the_result(make_request, regression_data):
    request, config = (
        make_request(*regression_data, (16, 16), members=3, is_monitored=True),
        TrainingConfig(epochs=30),
    )
    expected = run_to_completion(train_ensembles([request], Objective(), config))[0]
    generator = start_training([request], config)
    for step_count in (1, 7, 0, 20):
        generator.send(step_count)
    actual = run_to_completion(generator)[0]
    assert np.array_equal(actual.ensemble.flatten_parameters(), expected.ensemble.flatten_parameters())
    assert np.array_equal(actual.history.validation_losses, expected.history.validation_losses)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_warm_start_begins_at_given_weights_and_keeps_frozen_ones(
    make_request, fit_ensemble, regression_data, optimizer
):
    request = make_request(*regression_data, (16, 16), "silu", members=2, is_monitored=True)
    start = fit_ensemble(request, epochs=2).ensemble
    parameters = start.flatten_parameters()
    frozen_mask = np.random.default_rng(0).random(len(parameters)) < 0.3
    result = fit_ensemble(
        replace(request, initial_ensemble=start, frozen_mask=frozen_mask, decay=1e-3),
        optimizer=optimizer,
        epochs=5,
        early_stopping="off",
    )
    trained = result.ensemble.flatten_parameters()
    assert np.array_equal(result.history.snapshots[0], parameters)
    assert np.array_equal(trained[frozen_mask], parameters[frozen_mask])
    assert (trained != parameters)[~frozen_mask].mean() > 0.5
