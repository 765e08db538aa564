from functools import cache

import numpy as np
import pytest

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.data.table import make_table
from neurosim.inference.support import COMBINATION_WARNING, fit_support
from neurosim.inspection.what_if import prepare_what_if

FAST_SETTINGS = {"members": 2, "hidden": (16,), "epochs": 80, "test": "holdout"}


def make_sales(seed):
    rng = np.random.default_rng(seed)
    u, year = rng.uniform(0, 10, 500), rng.integers(2018, 2024, 500).astype(float)
    v = u + rng.normal(0, 0.3, 500)
    return {"u": u, "v": v, "year": year, "y": u * v + rng.normal(0, 1, 500)}


@cache
def train_sales():
    return neurosim.train(make_sales(0), "y", **FAST_SETTINGS)


def predict_warnings(project, columns):
    return neurosim.predict(project, columns).as_dict()["warnings"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((5, 5, 2020), ""),
        ((1, 9, 2020), COMBINATION_WARNING),
        ((1, 9, 2024), COMBINATION_WARNING),
        ((5, 5, 2024), ""),
        ((5, 5, 2204), "year 2204 is outside the training range, 2018 to 2023."),
        ((12, 10, 2020), "u 12 is outside the training range"),
    ],
)
def test_predict_what_if_and_score_share_one_rule(row, expected):
    project, columns = (
        train_sales(),
        {name: [float(x)] for name, x in zip(("u", "v", "year"), row, strict=True)},
    )
    analysis = run_to_completion(prepare_what_if(project.get_run()))
    for index, value in enumerate(row):
        analysis.set_value(index, value)
    (warning,) = predict_warnings(project, columns)
    assert warning == " ".join([*analysis.get_warnings(), *["Do not rely on this answer."] * bool(expected)])
    assert warning.startswith(expected)
    assert (analysis.support.compute_novelty(make_table(columns))[0] > 1) == bool(expected)


def test_rows_from_next_year_are_rarely_flagged():
    warnings = predict_warnings(train_sales(), make_sales(1) | {"year": np.full(500, 2024.0)})
    assert np.mean([bool(warning) for warning in warnings]) < 0.02


def test_wrong_mixture_total_is_flagged():
    parts = np.random.default_rng(0).dirichlet(np.full(8, 4), 400)
    columns = {f"part {index}": values for index, values in enumerate(parts.T)}
    project = neurosim.train(columns | {"y": parts @ np.arange(8)}, "y", preset="linear", test="holdout")
    assert predict_warnings(project, dict.fromkeys(columns, (0.125, 0.14))) == [
        "",
        f"{COMBINATION_WARNING} Do not rely on this answer.",
    ]


def test_number_that_does_not_occur_with_its_category_is_flagged():
    rng = np.random.default_rng(0)
    is_house = rng.random(300) < 0.5
    area = rng.normal(np.where(is_house, 200, 50), 10)
    columns = {"kind": np.where(is_house, "house", "flat"), "area": area, "y": area + 100 * is_house}
    support = run_to_completion(fit_support(neurosim.train(columns, "y", **FAST_SETTINGS).get_run()))
    scores = support.compute_novelty(make_table({"kind": ["house", "flat", "boat"], "area": [200] * 3}))
    assert scores[0] < 1 < scores[1] < scores[2] == np.inf
