"""Test rows never choose the inputs of the model that predicts them."""

import numpy as np
import pytest

import neurosim
from neurosim.core.errors import UserError

FAST_SETTINGS = {"members": 1, "hidden": (8,), "epochs": 60, "folds": 3}
RNG = np.random.default_rng(0)
INPUTS = {f"x{index}": RNG.normal(size=150) for index in range(5)}


@pytest.mark.parametrize("test", ["kfold", "holdout"])
def test_each_fold_chooses_among_deselected_inputs(test):
    columns = INPUTS | {"y": INPUTS["x0"] + INPUTS["x1"]}
    errors = {}
    for keyword in ("deselect", "ignore"):
        project = neurosim.train(columns, test=test, **{keyword: ["x0", "x1", "x2"]}, **FAST_SETTINGS)
        assert [encoder.name for encoder in project.get_run().model.encoder.inputs] == ["x3", "x4"]
        errors[keyword] = neurosim.results(project)["test_error"]
    assert errors["deselect"] < 0.5 < 1 < errors["ignore"]


def test_test_targets_do_not_influence_fold_predictions():
    target = RNG.normal(size=150)
    first = neurosim.train(INPUTS | {"y": target}, deselect=["x0", "x1"], **FAST_SETTINGS).get_run()
    rows = first.split.get_test_rows(0)
    target[rows] = 50 * INPUTS["x0"][rows]
    second = neurosim.train(INPUTS | {"y": target}, deselect=["x0", "x1"], **FAST_SETTINGS).get_run()
    predictions = [run.out_of_fold.predictions[: len(rows)] for run in (first, second)]
    np.testing.assert_allclose(*predictions, atol=1e-4)


def test_restored_input_is_no_longer_deselected():
    project = neurosim.prepare(INPUTS | {"y": INPUTS["x0"] ** 2}, deselect=["x1", "x2"])
    project = neurosim.prepare(neurosim.prepare(project, inputs=["x1"]), ignore=["x1"])
    assert project.settings.deselected_inputs == ("x2",)
    with pytest.raises(UserError, match='"y" is not an input'):
        neurosim.prepare(project, deselect=["y"])
