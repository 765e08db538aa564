"""Each diagnostic is reported when expected, and its suggested action resolves it."""

import re
from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim.engine.fit_request import StopReason
from neurosim.presentation.headline import build_headline
from neurosim.presentation.run_diagnostics import diagnose_run

FAST_SETTINGS = {"members": 1, "hidden": (12,), "folds": 3}


def make_data(target, row_count=200, input_count=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(input_count, row_count))
    return {f"x{i}": values for i, values in enumerate(x)} | {"y": target(x, rng.normal(size=row_count))}


def get_diagnostics_by_code(project):
    return {diagnostic.code: diagnostic for diagnostic in diagnose_run(project.get_run())}


def apply_suggested_action(project, code):
    return neurosim.train(
        project.with_settings(**get_diagnostics_by_code(project)[code].suggested_action.changes)
    )


def test_nonlinear_target_is_diagnosed_useful():
    assert list(
        get_diagnostics_by_code(
            neurosim.train(make_data(lambda x, noise: x[0] * x[1] + noise / 9), **FAST_SETTINGS)
        )
    ) == ["useful"]


def test_no_gain_action_reproduces_the_linear_baseline():
    project = neurosim.train(make_data(lambda x, noise: x[0] - x[1] + noise), **FAST_SETTINGS)
    linear = apply_suggested_action(project, "no gain")
    assert neurosim.results(linear)["test_error"] == pytest.approx(
        neurosim.results(project)["linear_error"], rel=1e-3
    )


def test_large_insignificant_gap_is_diagnosed_possible_gain():
    run = neurosim.train(make_data(lambda x, noise: x[0] + noise / 9), **FAST_SETTINGS).get_run()
    linear = run.out_of_fold.predictions.copy()
    linear[:2] += 3
    diagnostics = diagnose_run(replace(run, out_of_fold=replace(run.out_of_fold, linear_predictions=linear)))
    assert [diagnostic.code for diagnostic in diagnostics] == ["possible gain"]


@pytest.mark.parametrize("target", [lambda x, noise: noise, lambda x, noise: np.where(noise > 0, "a", "b")])
def test_noise_target_is_diagnosed_no_signal(target):
    assert (
        next(iter(get_diagnostics_by_code(neurosim.train(make_data(target), **FAST_SETTINGS)))) == "no signal"
    )


def test_overfitting_is_detected():
    data = make_data(lambda x, noise: x[0] + noise, row_count=90, input_count=8)
    assert "memorizing" in get_diagnostics_by_code(
        neurosim.train(data, **FAST_SETTINGS | {"hidden": (60,), "early_stopping": "off"})
    )
    assert "memorizing" not in get_diagnostics_by_code(neurosim.train(data, **FAST_SETTINGS))


def test_suggested_action_resolves_underfitting():
    project = neurosim.train(
        make_data(lambda x, noise: x[0] + x[1] + noise / 9), weight_decay=0.7, **FAST_SETTINGS
    )
    assert "too simple" not in get_diagnostics_by_code(apply_suggested_action(project, "too simple"))


def test_suggested_action_continues_unconverged_training():
    slow = {"optimizer": "gradient", "learning_rate": 0.001, "epochs": 20}
    project = neurosim.train(make_data(lambda x, noise: x[0] + x[1] + noise / 9), **FAST_SETTINGS | slow)
    assert (
        apply_suggested_action(project, "unfinished").get_run().training_error
        < project.get_run().training_error
    )


@pytest.mark.parametrize(("last_error", "is_reported"), [(0.075, False), (0.03, True)])
def test_small_gain_from_learning_rate_decay_counts_as_converged(last_error, is_reported):
    run = neurosim.train(make_data(lambda x, noise: x[0] + noise / 9), test="none", **FAST_SETTINGS).get_run()
    errors = np.array([1, 0.084, last_error])
    history = replace(
        run.history, epochs=np.array([0, 100, 138]), training_losses=errors, validation_losses=errors
    )
    diagnostics = diagnose_run(replace(run, history=history, stop_reason=StopReason.UNFINISHED))
    assert ("unfinished" in [diagnostic.code for diagnostic in diagnostics]) == is_reported


@pytest.mark.parametrize(("test_order", "code"), [("auto", "date only"), ("random", "between dates")])
def test_date_as_only_input_suggests_forecasting(test_order, code):
    days = np.datetime64("2020-01-01") + np.arange(120).astype("timedelta64[D]")
    sales = np.arange(120) + np.random.default_rng(0).normal(size=120)
    columns = {"day": days.astype(str), "sales": sales}
    project = neurosim.train(columns, epochs=20, test_order=test_order, **FAST_SETTINGS)
    assert next(iter(get_diagnostics_by_code(project))) == code
    forecast = apply_suggested_action(project, code)
    assert forecast.get_run().split.is_time_ordered and code not in get_diagnostics_by_code(forecast)


def test_interval_bounds_have_the_precision_of_the_score():
    project = neurosim.train(
        make_data(lambda x, noise: np.where(x[0] + noise / 4 > 0, "a", "b")), **FAST_SETTINGS
    )
    assert re.match(
        r"Accuracy on test rows: 9\d\.\d% \(95% interval 8\d\.\d% to 9\d\.\d%\)",
        build_headline(project.get_run()).message,
    )


def test_suggested_action_resolves_class_imbalance():
    project = neurosim.train(
        make_data(lambda x, noise: np.where(x[0] + noise > 2.2, "fraud", "fine"), row_count=400),
        **FAST_SETTINGS,
    )
    assert '"fraud" cases' in get_diagnostics_by_code(project)["imbalance"].message
    balanced = get_diagnostics_by_code(apply_suggested_action(project, "imbalance"))
    assert "imbalance" not in balanced
    assert "no signal" not in balanced


def test_suggested_action_resolves_divergence():
    project = neurosim.train(
        make_data(lambda x, noise: x[0] + noise / 9), optimizer="gradient", learning_rate=1e4, **FAST_SETTINGS
    )
    assert "learning rate" in get_diagnostics_by_code(project)["diverged"].message
    assert np.isfinite(project.get_run().model.ensemble.flatten_parameters()).all()
    assert "diverged" not in get_diagnostics_by_code(apply_suggested_action(project, "diverged"))


def test_a_series_of_noise_has_no_signal_although_it_beats_the_last_value():
    project = neurosim.train({"y": np.random.default_rng(1).normal(size=200)}, lags=3, epochs=20, members=1)
    assert "mean of the earlier values" in get_diagnostics_by_code(project)["no signal"].message


def test_target_outlier_does_not_hide_no_signal():
    outlier_data = make_data(lambda x, noise: np.where(np.arange(200) == 5, 1e9, noise))
    assert "no signal" in get_diagnostics_by_code(neurosim.train(outlier_data, **FAST_SETTINGS))


def test_several_targets_are_each_scored_in_their_own_units():
    cells = make_data(lambda x, noise: x[0] + noise)
    project = neurosim.train(cells | {"z": cells["y"] * 1e6}, ["y", "z"], epochs=20, **FAST_SETTINGS)
    run = project.get_run()
    small = np.sqrt(np.mean((run.out_of_fold.predictions[:, 0] - cells["y"][run.out_of_fold.rows]) ** 2))
    assert f"RMSE of y on test rows: {small:.3g} " in neurosim.results(project)["verdict"]


def test_truth_table_is_trained_on_all_rows_without_a_test():
    xor = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    summary = neurosim.results(neurosim.train(xor))
    assert (summary["test_error"], summary["training_error"]) == (None, 0)
