"""Splits never separate dependent rows, and do not group rows that are equal by chance."""

import numpy as np
import pytest

import neurosim
from neurosim.core.errors import UserError

FAST_SETTINGS = {"members": 1, "hidden": (30,), "folds": 3}
RNG = np.random.default_rng(0)
GROUP_INDICES = np.tile(np.arange(60), 3)
DUPLICATED_FEATURES = {f"x{i}": RNG.normal(size=60)[GROUP_INDICES] for i in range(6)}
RANDOM_LABELS = RNG.choice(["a", "b"], 60)[GROUP_INDICES]


def has_group_in_multiple_folds(project):
    fold_indices = project.get_run().split.assignment[0]
    return bool((fold_indices != fold_indices[GROUP_INDICES]).any())


def test_duplicate_rows_do_not_leak_across_folds():
    project = neurosim.train(DUPLICATED_FEATURES | {"y": RANDOM_LABELS}, **FAST_SETTINGS)
    assert not has_group_in_multiple_folds(project)
    assert neurosim.results(project)["findings"][0] == "no signal"


def test_duplicates_are_detected_with_one_continuous_input():
    assert not has_group_in_multiple_folds(
        neurosim.train({"x": DUPLICATED_FEATURES["x0"], "y": RANDOM_LABELS}, epochs=1, **FAST_SETTINGS)
    )


def test_rows_are_grouped_unless_new_rows_come_from_same_entities():
    visits = {name: values + RNG.normal(size=180) / 99 for name, values in DUPLICATED_FEATURES.items()}
    table = {"patient": [f"P{case}" for case in GROUP_INDICES]} | visits | {"y": RANDOM_LABELS}
    assert not has_group_in_multiple_folds(neurosim.train(table, epochs=1, **FAST_SETTINGS))
    assert not has_group_in_multiple_folds(
        neurosim.train(table, ignore=["patient"], epochs=1, **FAST_SETTINGS)
    )
    assert has_group_in_multiple_folds(neurosim.train(table, same_entities=True, epochs=1, **FAST_SETTINGS))


def test_previous_split_is_discarded_if_it_separates_duplicates():
    project = neurosim.train(
        DUPLICATED_FEATURES | {"noise": RNG.normal(size=180), "y": RANDOM_LABELS},
        same_entities=True,
        epochs=1,
        **FAST_SETTINGS,
    )
    assert has_group_in_multiple_folds(project)
    assert not has_group_in_multiple_folds(neurosim.train(project, ignore=["noise"]))


@pytest.mark.parametrize(
    "inputs",
    [
        {f"x{i}": RNG.integers(0, 3, 60)[GROUP_INDICES] for i in range(4)},
        {"age": GROUP_INDICES + 20},
        {"town": [f"T{case}" for case in GROUP_INDICES], "height": DUPLICATED_FEATURES["x0"]},
    ],
)
def test_chance_collisions_are_not_grouped(inputs):
    assert neurosim.read(inputs | {"y": RANDOM_LABELS}).row_groups is None


def test_training_rows_are_detected_in_test_and_prediction_data():
    def slice_columns(start, end):
        return {
            name: values[start:end] for name, values in (DUPLICATED_FEATURES | {"y": RANDOM_LABELS}).items()
        }

    project = neurosim.train(slice_columns(0, 40), test_file=slice_columns(30, 60), epochs=1, members=1)
    assert project.get_run().out_of_fold.rows.tolist() == list(range(50, 70))
    assert "Not tested on 10 rows" in neurosim.results(project)["verdict"]
    assert "trained on 25 of them" in neurosim.predict(project, slice_columns(15, 60)).notes[-1]
    with pytest.raises(UserError, match="in the training table too"):
        neurosim.train(slice_columns(0, 40), test_file=slice_columns(0, 40))
