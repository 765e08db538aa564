import numpy as np
import pytest

from neurosim.core.progress import run_to_completion
from neurosim.data.editing import build_dataset, with_targets
from neurosim.data.reading import read_file
from neurosim.data.samples import SAMPLES, SYNTHETIC_DATASETS, generate_dataset

ROW_COUNT = 60
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=ROW_COUNT)
SORTED_CLASSES = ["a"] * 30 + ["b"] * 30


@pytest.mark.parametrize(
    ("name", "values", "expected_role"),
    [
        ("n", np.arange(1, ROW_COUNT + 1), "id"),
        ("n", RNG.permutation(ROW_COUNT), "id"),
        ("n", np.sort(RNG.choice(90, ROW_COUNT, replace=False)), "id"),
        ("PassengerId", RNG.choice(10**6, ROW_COUNT, replace=False), "id"),
        ("code", [f"P-{row}" for row in range(ROW_COUNT)], "id"),
        ("price", RNG.choice(10**6, ROW_COUNT, replace=False), "input"),
        ("acid", RNG.choice(10**6, ROW_COUNT, replace=False), "input"),
        ("year", np.arange(1950, 1950 + ROW_COUNT), "input"),
        ("remark", [f"it was seen on day {row}" for row in range(ROW_COUNT)], "ignored"),
        ("same", ["x"] * ROW_COUNT, "ignored"),
        ("empty", [""] * ROW_COUNT, "ignored"),
        ("rounded", [0.1 + 0.2, 0.3] * 30, "ignored"),
        ("tiny", NOISE * 1e-30, "input"),
        ("huge", NOISE * 1e30, "input"),
        ("offset", NOISE + 1e9, "input"),
        ("mostly blank", ["1.5", "2"] + [""] * 58, "input"),
    ],
)
def test_role_inference(name, values, expected_role):
    assert build_dataset({name: values, "x": NOISE, "y": SORTED_CLASSES}).roles[0] == expected_role


def test_counter_column_is_input_if_no_other_exists():
    assert build_dataset({"x": np.arange(ROW_COUNT), "y": NOISE}).roles == ("input", "target")


def test_the_target_is_the_last_usable_column():
    dataset = build_dataset({"x": NOISE, "y": NOISE**2, "id": np.arange(ROW_COUNT), "same": [1] * ROW_COUNT})
    assert [column.name for column in dataset.targets] == ["y"]


@pytest.mark.parametrize(
    ("values", "expected_task"),
    [
        ([0, 1], "classes"),
        (range(10), "classes"),
        ([2, 4], "classes"),
        (range(1, 30), "numbers"),
        ([0.5, 1, 2], "numbers"),
    ],
)
def test_task_inference(values, expected_task):
    assert build_dataset({"x": NOISE, "y": np.resize(values, ROW_COUNT)}).task == expected_task


def test_thousands_of_distinct_labels_are_not_an_input():
    dataset = build_dataset({"t": [f"w{row % 3000}" for row in range(4000)], "y": np.arange(4000) % 2})
    assert (dataset.table["t"].column_type, dataset.roles[0]) == ("text", "ignored")


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.key)
def test_samples_load_with_inputs_and_target(sample):
    dataset = run_to_completion(read_file(sample.path))
    assert dataset.targets == dataset.table.columns[-1:]
    assert dataset.inputs
    assert not dataset.read_notes


def test_synthetic_datasets_match_their_formulas():
    x, y, label = generate_dataset("xor", noise=0).table.columns
    np.testing.assert_array_equal(label.values, x.values * y.values < 0)
    x, y = generate_dataset("sine", noise=0).table.columns
    np.testing.assert_allclose(y.values, np.sin(x.values), atol=1e-4)
    assert [generate_dataset(key, 50).task for key in SYNTHETIC_DATASETS] == ["classes", "classes", "numbers"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ticket", 1000 + np.cumsum(RNG.integers(1, 90, ROW_COUNT))),
        ("ticket", np.arange(ROW_COUNT)[::-1] * 10),
        ("patient_id", np.arange(ROW_COUNT) // 5),
        ("patient_id", [f"P{row // 5}" for row in range(ROW_COUNT)]),
        ("seen", np.datetime64("2024-01-01") + (np.arange(ROW_COUNT) // 2).astype("timedelta64[D]")),
    ],
)
def test_class_ordered_id_is_input_only_for_another_target(name, values):
    dataset = build_dataset({name: values, "x": NOISE, "y": SORTED_CLASSES})
    assert dataset.roles == ("id", "input", "target")
    retargeted = with_targets(dataset, ["x"])
    assert retargeted.roles == ("input", "target", "input")
    assert with_targets(retargeted, ["y"]).roles == dataset.roles


def test_counter_column_is_input_when_target_is_first():
    dataset = build_dataset({"y": NOISE, "x": np.arange(ROW_COUNT)})
    assert with_targets(dataset, ["y"]).roles == ("target", "input")


@pytest.mark.parametrize(
    ("name", "cells", "expected_type"),
    [
        ("date", ["20240131", "20240201"], "date"),
        ("month", ["202412", "202501"], "date"),
        ("month", ["202412", "202413"], "number"),
        ("sales", ["202412", "202501"], "number"),
        ("atoms", ["51000000000000000000", "4900000000000000000"], "number"),
        ("card", ["4000123412341234", "4000123412341230"], "category"),
    ],
)
def test_digit_string_type_inference(name, cells, expected_type):
    assert build_dataset({name: cells}).table[name].column_type == expected_type
