"""Leaks, codes, counts and calendar columns are recognised from their values."""

from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.data.editing import reapply_edits, with_targets
from neurosim.data.issues import find_data_issues
from neurosim.data.missing_codes import find_certain_missing_codes
from neurosim.data.samples import SAMPLES as BUILT_IN_SAMPLES

SAMPLES = Path(__file__).parents[1] / "samples"
FAST_SETTINGS = {"members": 1, "hidden": (4,), "epochs": 5, "test": "holdout"}
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 600))
CODE_INDICES = RNG.integers(40, size=600)
CODES = RNG.choice(np.arange(10_000, 99_999), 40, replace=False)[CODE_INDICES]
CODE_EFFECTS = RNG.normal(0, 3, 40)[CODE_INDICES]


def find_issue(dataset, topic):
    issues = run_to_completion(find_data_issues(dataset))
    return next((issue for issue in issues if issue.topic == topic), None)


@pytest.mark.parametrize(
    ("file_name", "name"), [("leak_reason", "cancel_reason"), ("leak_blank", "cancel_fee")]
)
def test_input_filled_for_one_class_is_left_out_until_restored(file_name, name):
    dataset = neurosim.read(SAMPLES / f"{file_name}.csv")
    assert dataset.get_role(name) == "ignored"
    restored = find_issue(dataset, "filled with outcome").fix.apply(dataset)
    assert restored.get_role(name) == "input"
    assert f'"{name}" all but gives' in neurosim.results(neurosim.train(restored, **FAST_SETTINGS))["verdict"]
    assert with_targets(dataset, ["x0"]).get_role(name) == "input"


def test_input_filled_for_nonzero_amount_is_left_out():
    columns = {"x": X, "settled": np.where(X > 0.5, NOISE, np.nan), "paid": np.maximum(X - 0.5, 0)}
    assert neurosim.read(columns).get_role("settled") == "ignored"
    assert (
        neurosim.read(columns | {"settled": np.where(NOISE > 0.5, X, np.nan)}).get_role("settled") == "input"
    )


def test_restating_input_is_asked_about_once_and_named_in_verdict():
    dataset = neurosim.read({"x": NOISE, "gross": 1.2 * X + 0.05 * NOISE, "net": X})
    confirmed = find_issue(dataset, "leak").confirmation.apply(dataset)
    assert find_issue(confirmed, "leak") is None
    results = neurosim.results(neurosim.train(confirmed, **FAST_SETTINGS))
    assert results["findings"][0] == "leak" and '"gross"' in results["verdict"]


def test_integers_with_unordered_effects_are_categories():
    dataset = neurosim.read({"a": CODES, "x": X, "y": X + CODE_EFFECTS + NOISE})
    assert dataset.table["a"].column_type == "category"
    predictions = neurosim.predict(neurosim.train(dataset, **FAST_SETTINGS), {"a": CODES[:2], "x": X[:2]})
    assert predictions.table.row_count == 2
    for restored in (find_issue(dataset, "codes").fix.apply(dataset), with_targets(dataset, ["a"])):
        np.testing.assert_array_equal(restored.table["a"].values, CODES)


def test_integers_that_only_look_like_codes_are_asked_about():
    dataset = neurosim.read({"a": CODES, "x": X, "y": X + np.log(CODES) + NOISE})
    question = find_issue(dataset, "possible codes")
    assert dataset.table["a"].column_type == "number"
    assert question.fix.apply(dataset).table["a"].column_type == "category"
    assert find_issue(question.confirmation.apply(dataset), "possible codes") is None


def test_sentinel_in_target_is_missing_unless_codes_are_kept():
    dataset = neurosim.read(SAMPLES / "code_target.csv")
    assert np.nanmin(dataset.table["y"].values) > 0 and "-999" in dataset.read_notes[0]
    kept = reapply_edits(neurosim.read(SAMPLES / "code_target.csv", keep_codes=True), dataset)
    assert kept.table["y"].values.min() == -999


@pytest.mark.parametrize(
    ("values", "extra_values", "expected_codes"),
    [
        (20 + X, [-999], [-999]),
        (20 + X, [-999, -998, 9999, 9999], [-999, -998, 9999]),
        (np.exp(10 + X), [-999, -999], [-999]),
        (np.arange(600) % 5 + 1, [99, 99], [99]),
        (400 * X.clip(-2.4, 2.4), [-999, -999], []),
        (np.arange(600) % 99, [99, 99], []),
        (np.arange(600.0), [-100, -100], []),
        (20 + X, [-1, -1], []),
    ],
)
def test_only_far_sentinels_are_certain(values, extra_values, expected_codes):
    assert find_certain_missing_codes(np.append(values, extra_values)) == expected_codes


def test_small_count_is_a_number_and_small_labels_are_classes():
    assert neurosim.read(SAMPLES / "score.csv").task == "numbers"
    assert neurosim.read({"x": X, "y": np.random.default_rng(1).poisson(1.5, 600)}).task == "numbers"
    quadrants = (X > 0) + 2 * (NOISE > 0)
    assert neurosim.read({"u": X, "v": NOISE, "y": quadrants}).task == "classes"


@pytest.mark.parametrize(
    ("name", "values", "expected_target"),
    [
        ("a", 2020 + np.arange(600) % 4, "y"),
        ("sale month", 1 + np.arange(600) % 12, "y"),
        ("a", np.resize(["Jan", "Feb", "Mar"], 600), "y"),
        ("days", np.arange(600) % 30, "days"),
        ("visits per month", np.arange(600) % 12, "visits per month"),
    ],
)
def test_calendar_column_is_not_guessed_as_target(name, values, expected_target):
    assert neurosim.read({"x": X, "y": NOISE, name: values}).targets[0].name == expected_target


@pytest.mark.parametrize("sample", BUILT_IN_SAMPLES, ids=lambda sample: sample.key)
def test_built_in_samples_need_no_correction(sample):
    dataset = neurosim.read(sample.path)
    assert dataset.row_groups is None and dataset.drift_column is None
    assert not (dataset.leaking_inputs or dataset.inferred_code_columns or dataset.missing_codes)
    assert dataset.is_classification == (sample.key not in ("diabetes_progression", "sunspots"))
