import threading
from dataclasses import replace

import numpy as np
import pytest

from neurosim.core.errors import UserError
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.engine import partitioning, training
from neurosim.engine.data_loaders import MiniBatchLoader, SampleBuffer
from neurosim.engine.early_stopping import EarlyStopping
from neurosim.engine.estimates import estimate_training_seconds
from neurosim.engine.fit_request import Objective, Samples, StopReason, TrainingConfig
from neurosim.engine.network import ParameterLayout
from neurosim.engine.network_batch import NetworkBatch
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.engine.training import train_ensembles


def _request_stop(generator):
    with pytest.raises(StopIteration) as stop_iteration:
        generator.throw(StopRequested())
    return stop_iteration.value.value


@pytest.mark.parametrize(
    ("patience", "stop_epoch", "restored_epoch"), [(1, 30, 20), (2, 60, 40), (np.inf, 70, 40)]
)
def test_early_stopping_matches_reference_values(patience, stop_epoch, restored_epoch):
    early_stopping = EarlyStopping(np.array([patience]))
    for loss in [0.50, 0.40, 0.42, 0.35, 0.37, 0.38, 0.39]:
        if early_stopping.update(np.array([loss]))[2][0]:
            break
    assert (10 * early_stopping.evaluation_count, 10 * (early_stopping.best_evaluation_indices[0] + 1)) == (
        stop_epoch,
        restored_epoch,
    )


@pytest.mark.parametrize("stopping", ["best", "rise", "off"])
def test_ensemble_restores_weights_of_one_evaluation(make_request, fit_ensemble, regression_data, stopping):
    inputs, targets = (
        regression_data[0][:40],
        regression_data[1][:40] + 0.4 * np.random.default_rng(1).standard_normal((40, 1)),
    )
    request = make_request(inputs, targets, (30,), members=3, is_monitored=True)
    fit_result = fit_ensemble(
        request, learning_rate=0.02, epochs=205, check_every=10, early_stopping=stopping, patience=2
    )
    history, squared_residuals = (
        fit_result.history,
        (fit_result.ensemble.compute_member_outputs(inputs) - targets) ** 2,
    )
    best_index, restored_index = (
        history.validation_losses.argmin(),
        history.epochs.tolist().index(history.restored_epoch),
    )
    assert (
        history.epochs.tolist() == [*range(0, 201, 10), 205][: best_index + 3 if stopping == "rise" else None]
    )
    assert restored_index == (21 if stopping == "off" else best_index) and best_index < 19
    assert (fit_result.stop_reason is StopReason.EARLY) == (stopping == "rise")
    validation_mask = np.arange(40) % 5 == np.arange(3)[:, None]
    assert squared_residuals[validation_mask].mean() == pytest.approx(
        history.validation_losses[restored_index], rel=1e-4
    )
    assert squared_residuals[~validation_mask].mean() == pytest.approx(
        history.training_losses[restored_index], rel=1e-3
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("activation", ["logistic", "softmax", "silu"])
def test_result_is_independent_of_batching_and_monitoring(
    make_request, regression_data, optimizer, activation
):
    inputs, targets = regression_data
    requests = [
        make_request(inputs, targets, (4,), activation, members=2, is_monitored=True),
        make_request(inputs[:141, :2], targets[:141], (6,), activation, seed=1, decay=0.01),
        make_request(inputs[:145], targets[:145], (3,), activation, seed=2, weights=np.arange(145.0)),
        make_request(inputs[:60], inputs[:60, :2], (3, 2), activation, seed=3, validate=False),
    ]
    config = TrainingConfig(optimizer, epochs=12, bayesian=True)
    for request, batched_result in zip(
        requests, run_to_completion(train_ensembles(requests, Objective(), config)), strict=True
    ):
        [single_result] = run_to_completion(
            train_ensembles([replace(request, is_monitored=not request.is_monitored)], Objective(), config)
        )
        assert single_result.ensemble.flatten_parameters() == pytest.approx(
            batched_result.ensemble.flatten_parameters(), abs=1e-3
        )
        assert single_result.history.restored_epoch == batched_result.history.restored_epoch


def test_early_stopped_networks_do_not_affect_the_batch(make_request, fit_ensemble, regression_data):
    noise = np.random.default_rng(2).standard_normal((150, 1))
    requests = [
        make_request(regression_data[0], regression_data[1] + n * noise, is_monitored=n == 3, seed=n)
        for n in (3, 0, 1)
    ]
    settings = {"epochs": 40, "early_stopping": "rise", "patience": 3, "check_every": 1}
    fit_results = run_to_completion(train_ensembles(requests, Objective(), TrainingConfig(**settings)))
    assert len({fit_result.history.epochs[-1] for fit_result in fit_results}) > 1
    for request, batched_result in zip(requests, fit_results, strict=True):
        assert fit_ensemble(request, **settings).history.validation_losses == pytest.approx(
            batched_result.history.validation_losses, rel=1e-3
        )


def test_shared_mini_batch_stream_matches_separate_training(make_request, fit_ensemble, regression_data):
    folds = [
        make_request(regression_data[0][n:], regression_data[1][n:], seed=n, weights=np.arange(n, 150.0))
        for n in (0, 1)
    ]
    requests = [replace(request, decay=decay) for decay in (1, 0, 0.01) for request in folds]
    settings = {"epochs": 30, "early_stopping": "rise", "patience": 2, "check_every": 1}
    for request, batched_result in zip(
        requests,
        run_to_completion(train_ensembles(requests, Objective(), TrainingConfig(**settings))),
        strict=True,
    ):
        assert fit_ensemble(request, **settings).history.validation_losses == pytest.approx(
            batched_result.history.validation_losses, rel=1e-3
        )


def test_data_parallel_training_matches_serial_training(
    make_request, fit_ensemble, regression_data, monkeypatch
):
    request, results = make_request(*regression_data, (12,)), []
    for seconds in (0, np.inf):
        monkeypatch.setattr(partitioning, "_MIN_DATA_PARALLEL_SECONDS", seconds)
        results.append(
            [
                fit_ensemble(request, optimizer=name, epochs=10).ensemble.flatten_parameters()
                for name in ("adam", "lbfgs")
            ]
        )
    assert np.allclose(*results, atol=1e-4)


def test_result_is_independent_of_thread_count(make_request, regression_data, monkeypatch):
    requests = [
        make_request(*regression_data, (64, 64), "silu", members=8, seed=seed) for seed in (0, 1, 2, 0)
    ]
    results = []
    for thread_count in (1, 3):
        monkeypatch.setattr(training, "count_worker_threads", lambda count=thread_count: count)
        results.append(
            [
                fit_result.ensemble.flatten_parameters()
                for fit_result in run_to_completion(
                    train_ensembles(requests, Objective(), TrainingConfig(epochs=5))
                )
            ]
        )
    assert np.array_equal(*results)
    assert not np.allclose(results[0][0], results[0][1])


def test_validation_rows_do_not_affect_weights(make_request, fit_ensemble, regression_data):
    changed = regression_data[1].copy()
    changed[::5] = 100
    first, second = (
        fit_ensemble(make_request(regression_data[0], y), early_stopping="off", epochs=20)
        for y in (regression_data[1], changed)
    )
    assert np.array_equal(first.ensemble.flatten_parameters(), second.ensemble.flatten_parameters())


def test_each_epoch_loads_every_row_once_in_a_new_order():
    sample_buffer = SampleBuffer(
        [Samples(np.arange(40, dtype=np.float32)[:, None], np.zeros((40, 1), np.float32), ())]
    )
    rows = [np.arange(13), np.arange(20, 40), np.arange(13)]
    loader = MiniBatchLoader(
        sample_buffer,
        rows,
        [0, 0, 0],
        ParameterLayout((1, 1), ("linear",), (1,)),
        batch_size=10,
        chunk_size=4,
    )
    loaded_rows = np.concatenate([chunk.inputs[:, 1] for _ in range(26) for chunk in loader], axis=1)
    for network_rows, stream in zip(rows, loaded_rows, strict=True):
        epochs = stream.reshape(-1, len(network_rows))
        assert (np.sort(epochs) == network_rows).all()
        assert len(np.unique(epochs[:13], axis=0)) == 13


def test_mini_batches_apply_row_weights(make_request, fit_ensemble):
    targets, weights = np.tile([[1.0], [-1.0]], (100, 1)), np.tile([3.0, 1.0], 100)
    fit_result = fit_ensemble(
        make_request(np.zeros((200, 1)), targets, (), validate=False, weights=weights), batch_size=20
    )
    assert fit_result.ensemble.layers[0].biases.item() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("validate", [True, False])
def test_diverged_request_keeps_finite_weights_and_others_continue(
    make_request, fit_ensemble, regression_data, validate
):
    requests = [make_request(*regression_data, validate=validate, decay=decay) for decay in (1e3, 0)]
    settings = {"optimizer": "gradient", "learning_rate": 0.02, "epochs": 60}
    diverged, stable = run_to_completion(train_ensembles(requests, Objective(), TrainingConfig(**settings)))
    assert diverged.stop_reason is StopReason.DIVERGED
    assert np.abs(diverged.ensemble.flatten_parameters()).max() < 10
    assert stable.ensemble.flatten_parameters() == pytest.approx(
        fit_ensemble(requests[1], **settings).ensemble.flatten_parameters(), abs=1e-4
    )


def test_stop_reason_is_unfinished_only_while_loss_decreases(make_request, fit_ensemble, regression_data):
    request = make_request(*regression_data)
    assert fit_ensemble(request, learning_rate=0.003, epochs=20).stop_reason is StopReason.UNFINISHED
    assert fit_ensemble(request).stop_reason is StopReason.FINISHED


def test_stop_returns_partial_result_without_loading_other_requests(make_request, regression_data):
    def fail_on_load():
        raise AssertionError("load_samples was called for a request that should not have started")

    request = make_request(*regression_data, (64, 64), members=8)
    requests = [replace(request, load_samples=fail_on_load)] * 3 + [replace(request, is_monitored=True)]
    thread_count = threading.active_count()
    generator = train_ensembles(
        requests, Objective(), TrainingConfig(learning_rate=0.003, epochs=100_000, check_every=5)
    )
    while len(next(generator).partial.live_result.history.epochs) < 3:
        pass
    *others, monitored = _request_stop(generator)
    assert others == [None] * 3
    assert monitored.stop_reason is StopReason.STOPPED
    assert (
        np.mean((monitored.ensemble.compute_outputs(regression_data[0]) - regression_data[1]) ** 2)
        < 0.5 * regression_data[1].var()
    )
    assert threading.active_count() == thread_count


def test_stop_preserves_finished_results(make_request, regression_data):
    noise = np.random.default_rng(0).standard_normal((150, 1))
    requests = [make_request(regression_data[0], noise), make_request(*regression_data, validate=False)]
    generator = train_ensembles(
        requests,
        Objective(),
        TrainingConfig(learning_rate=0.01, epochs=50_000, early_stopping="rise", check_every=1),
    )
    while not next(generator).partial.finished_request_count:
        pass
    assert [fit_result.stop_reason for fit_result in _request_stop(generator)] == [
        StopReason.EARLY,
        StopReason.STOPPED,
    ]


def test_closing_generator_joins_worker_threads(make_request, regression_data):
    thread_count = threading.active_count()
    generator = train_ensembles(
        [make_request(*regression_data, (64, 64), members=32)], Objective(), TrainingConfig(epochs=200)
    )
    next(generator)
    generator.close()
    assert threading.active_count() == thread_count


def test_snapshots_are_bounded_and_include_final_weights(make_request, fit_ensemble, regression_data):
    fit_result = fit_ensemble(
        make_request(*regression_data, members=2, is_monitored=True),
        early_stopping="off",
        epochs=60,
        check_every=1,
    )
    assert fit_result.history.snapshot_epochs[[0, -1]].tolist() == [0, 60]
    assert len(fit_result.history.snapshots) == 61
    assert np.array_equal(fit_result.history.snapshots[-1], fit_result.ensemble.flatten_parameters())
    large = fit_ensemble(
        make_request(*regression_data, (300, 300), is_monitored=True), epochs=8, check_every=1
    )
    assert 0 < large.history.snapshots.size <= 500_000
    medium = fit_ensemble(
        make_request(*regression_data, (64, 64), is_monitored=True), epochs=30, check_every=1
    )
    assert len(medium.history.snapshots) == 16


def test_results_are_in_request_order(make_request):
    requests = [make_request(np.zeros((4, 1)), np.full((4, 1), n), (), validate=False) for n in range(600)]
    fit_results = run_to_completion(train_ensembles(requests, Objective(), TrainingConfig("lbfgs")))
    assert [fit_result.ensemble.layers[0].biases.item() for fit_result in fit_results] == pytest.approx(
        range(600), abs=1e-3
    )


def test_initial_ensemble_with_wrong_shape_is_rejected(make_request, fit_ensemble, regression_data):
    start = fit_ensemble(make_request(*regression_data), epochs=1).ensemble
    with pytest.raises(UserError, match="no longer fits"):
        fit_ensemble(make_request(*regression_data, (6,), initial_ensemble=start))


def test_time_estimate_scales_with_request_count_without_loading(make_request, regression_data, monkeypatch):
    measure_steps = NetworkBatch.measure_steps
    step_seconds = 1e-3

    def measure_fixed_steps(batch, min_seconds):
        assert measure_steps(batch, min_seconds)[1] > 0
        return step_seconds * len(batch.member_refs), 1

    monkeypatch.setattr(NetworkBatch, "measure_steps", measure_fixed_steps)
    request = replace(make_request(*regression_data, (64, 64), members=8), load_samples=None)
    one, many = (
        estimate_training_seconds([request] * count, Objective(), TrainingConfig()) for count in (1, 1000)
    )
    assert 300 * one < many < 1100 * one
    step_seconds *= 3
    assert estimate_training_seconds([request], Objective(), TrainingConfig()) == pytest.approx(3 * one)
