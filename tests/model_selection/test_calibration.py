from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import neurosim
from neurosim.analysis.calibration import Calibration, OutputCode, fit_calibration
from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.calibration import get_test_probabilities

FAST_SETTINGS = {"members": 2, "hidden": (8,), "epochs": 40, "folds": 3, "test": "kfold"}


def make_classes(seed, intercepts, row_count=1500):
    """Return columns with the target "kind", and each row's true probabilities."""
    rng, class_count = np.random.default_rng(seed), len(intercepts)
    inputs, angles = rng.normal(size=(row_count, 2)), 2 * np.pi * np.arange(class_count) / class_count
    odds = np.exp(inputs @ [np.cos(angles), np.sin(angles)] + intercepts)
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    classes = (rng.random((row_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    return {"a": inputs[:, 0], "b": inputs[:, 1], "kind": [f"k{index}" for index in classes]}, probabilities


def measure_probability_error(project, intercepts):
    columns, expected = make_classes(1, intercepts)
    output = neurosim.predict(project, columns).as_dict()
    actual = np.column_stack([output[f"probability_k{index}"] for index in range(len(intercepts))])
    assert actual.sum(axis=1) == pytest.approx(1)
    return np.abs(actual - expected).mean()


def test_binary_calibration_matches_logistic_regression_on_the_logit():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 20_000)
    actual = (rng.random(20_000) < 1 / (1 + np.exp(1 - 0.4 * logits))).astype(int)
    outputs, code = np.tanh(logits / 2)[:, None], OutputCode(np.array([[-1.0], [1.0]]))
    probabilities = fit_calibration(outputs, actual, code, Calibration()).compute_probabilities(outputs, code)
    expected = LogisticRegression(alpha=0).fit(logits[:, None], actual).predict_proba(logits[:, None])
    assert np.abs(probabilities - expected).mean() < 0.005


@pytest.mark.parametrize("interpreter", INTERPRETERS)
@pytest.mark.parametrize("intercepts", [(0, -2.5), (0, -1, -2)])
def test_probabilities_are_calibrated_after_class_balancing(interpreter, intercepts):
    columns, _ = make_classes(0, intercepts)
    settings = FAST_SETTINGS | {"members": 4, "interpreter": interpreter}
    project = neurosim.train(columns, "kind", balance_classes=True, **settings)
    assert measure_probability_error(project, intercepts) < 0.04


def test_untested_run_is_calibrated_on_validation_rows(tmp_path):
    columns, _ = make_classes(0, (0, -2))
    settings = FAST_SETTINGS | {"test": "none", "members": 6, "interpreter": "order"}
    neurosim.save(neurosim.train(columns, "kind", balance_classes=True, **settings), tmp_path / "run.h5")
    assert measure_probability_error(neurosim.load(tmp_path / "run.h5"), (0, -2)) < 0.04


def test_run_without_held_out_rows_says_that_it_is_not_calibrated():
    columns, _ = make_classes(0, (0, -2))
    project = neurosim.train(columns, "kind", preset="linear", test="none", balance_classes=True)
    assert "not calibrated" in neurosim.predict(project, columns).notes[-1]
    assert measure_probability_error(project, (0, -2)) < 0.04


def test_test_probabilities_do_not_depend_on_own_class():
    run = neurosim.train(make_classes(0, (0, 0), 200)[0], "kind", **FAST_SETTINGS).get_run()
    changed_run = replace(run, out_of_fold=replace(run.out_of_fold))
    changed_run.test_targets[5] = 1 - changed_run.test_targets[5]
    before, after = get_test_probabilities(run), get_test_probabilities(changed_run)
    assert (before[5] == after[5]).all() and (before != after).any()


@pytest.mark.parametrize(
    ("class_count", "expected"), [(2, ["probability_k0", "probability_k1"]), (31, ["probability"])]
)
def test_probabilities_follow_the_released_columns(class_count, expected):
    columns, _ = make_classes(0, [0] * class_count, 600)
    output = neurosim.predict(neurosim.train(columns, "kind", **FAST_SETTINGS), columns).as_dict()
    assert list(output)[3:] == ["predicted_kind", "confidence", "warnings", *expected]
