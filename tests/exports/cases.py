"""Small trained projects that cover every feature of a standalone model, and input rows for them."""

import csv
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from unittest import mock

import numpy as np

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.data.editing import with_column_types, with_missing_code
from neurosim.data.recoding import FUNCTIONS, Recoding
from neurosim.data.table import ColumnType
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.exports.formats import export_run
from neurosim.interpreters import INTERPRETERS

FORMULA_COLUMN, MARKUP_COLUMN, QUOTE_COLUMN, WEIGHT_COLUMN = SPECIAL_CHARACTER_COLUMNS = (
    "=1+1",
    "<b>x",
    'a"b',
    "Вес, кг",
)
COLORS = ("a*", "ab", "Тёмно синий", "=2+2", "<r>y</r>")
CLASSES = ("=3+3", "<i>b", "c\"'''\\", "Да", "5")
FAST_SETTINGS = {"hidden": (4,), "members": 2, "epochs": 3, "test": "holdout"}

RECODINGS = (
    Recoding(FORMULA_COLUMN, "ranges"),
    Recoding(WEIGHT_COLUMN, "modular", periods=(7.0, 2.5)),
    Recoding("t1", "positional"),
    Recoding("start", "functional", functions=tuple(FUNCTIONS)),
)
CASES = {
    **{key: {"target": "kind", "interpreter": key, "threshold": 0.05} for key in INTERPRETERS},
    "costs": {"target": "kind", "costs": {("5", "Да"): 4, ("Да", "Да"): -0.3}, "threshold": 0.05},
    "decision threshold": {
        "target": "kind",
        "interpreter": "sign",
        "positive_class": "Да",
        "decision_threshold": 0.2,
    },
    "many classes": {"target": "level", "interpreter": "sign"},
    "memberships": {"target": "kind", "interpreter": "fuzzy", "output_activation": "linear"}
    | {"show_memberships": True, "scaling": "range", "hidden": (), "members": 1},
    "activations": {"target": "price", "hidden": (4,) * len(ACTIVATIONS), "activation": tuple(ACTIVATIONS)}
    | {"steepness": (0.5, 2.0, 0.3), "output_activation": "logistic", "test_share": 0.7},
    "targets": {"target": ["price", "cost"], "recodings": RECODINGS},
    "offset": {"target": "price", "log_target": True, "offset_column": "start"},
}


@cache
def build_dataset():
    rng, row_count = np.random.default_rng(0), 300
    x, weight, color = (
        rng.normal(0, 1, row_count).round(3),
        rng.uniform(40, 90, row_count),
        rng.integers(5, size=row_count),
    )
    price = np.exp(3 + 0.4 * x + 0.1 * color + rng.normal(0, 0.1, row_count))
    columns = {
        FORMULA_COLUMN: np.where(np.arange(row_count) % 15 == 0, -200, x),
        MARKUP_COLUMN: ["" if index % 17 == 0 else COLORS[code] for index, code in enumerate(color)],
        QUOTE_COLUMN: rng.integers(1, 4, row_count),
        WEIGHT_COLUMN: weight.round(1),
        "t1": rng.normal(-1e-70, 1e-71, row_count),
        "day": [str(date(2020, 1, 1) + timedelta(int(days))) for days in rng.integers(1000, size=row_count)],
        "smoker": rng.choice(["TRUE", "FALSE"], row_count),
        "town": [f"Town {index}" for index in np.argsort(np.argsort(price)) // 3],
        "start": (price * rng.uniform(0.8, 1.2, row_count)).round(2),
        "price": price.round(3),
        "cost": (1e6 * weight + rng.normal(0, 1e6, row_count)).round(),
        "level": [f"level {index // 8}" for index in np.argsort(np.argsort(x))],
        "kind": [CLASSES[code] for code in np.digitize(x + color / 5, [-0.5, 0.1, 0.7, 1.3])],
    }
    table = with_column_types(neurosim.read(columns), [QUOTE_COLUMN], ColumnType.CATEGORY)
    return with_missing_code(table, [FORMULA_COLUMN], "-200")


@cache
def train_case(case):
    settings = FAST_SETTINGS | CASES[case]
    ignored = [
        name for name in ("price", "cost", "level", "kind") if name not in np.atleast_1d(settings["target"])
    ]
    return with_random_weights(
        neurosim.train(build_dataset(), inputs=build_dataset().table.names[:9], ignore=ignored, **settings)
    )


def with_ensemble(project, ensemble):
    run = project.get_run()
    return project.with_updated_run(replace(run, model=replace(run.model, ensemble=ensemble)))


def with_random_weights(project):
    """Randomize the weights, so that every input affects the output even after brief training."""
    ensemble = project.get_run().model.ensemble
    weights = np.random.default_rng(1).normal(0, 0.7, ensemble.flatten_parameters().size).astype(np.float32)
    return with_ensemble(project, ensemble.with_parameters(weights))


def with_constant_outputs(project, pre_activations):
    """Return `project` with an output layer whose `pre_activations` are the same for every row."""
    *hidden, last = project.get_run().model.ensemble.layers
    last = replace(last, weights=0 * last.weights, biases=np.zeros_like(last.biases) + pre_activations)
    return with_ensemble(project, Ensemble((*hidden, last)))


def make_input_rows(regular_row_count=40):
    """Return rows of strings: four with missing, variant and out-of-range values, then regular rows."""
    table = build_dataset().table
    rows = [
        {c.name: c.format_cell(row) for c in table.columns[:9]} for row in range(1, 5 + regular_row_count)
    ]
    rows[0] |= {
        FORMULA_COLUMN: "",
        MARKUP_COLUMN: "",
        QUOTE_COLUMN: "n/a",
        WEIGHT_COLUMN: "?",
        "day": "",
        "smoker": "",
    }
    rows[1] |= {
        FORMULA_COLUMN: "-200",
        MARKUP_COLUMN: "  тёмно  СИНИЙ ",
        "smoker": "true",
        "day": "2021-03-04 05:06:07",
    }
    rows[2] |= {
        MARKUP_COLUMN: "a?",
        QUOTE_COLUMN: "9",
        WEIGHT_COLUMN: "630",
        "t1": "1e30",
        "town": "Town 770",
    }
    rows[3] |= {MARKUP_COLUMN: "AB", "start": "", "town": " TOWN  77"}
    return rows


def compute_reference_predictions(project, rows, output_directory):
    """Return the columns that `neurosim.predict` adds to `rows`."""
    with (output_directory / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    predictions = neurosim.predict(project, output_directory / "rows.csv").as_dict()
    return {name: cells for name, cells in predictions.items() if name not in rows[0]}


def export_project(project, path):
    # A short Batch sheet keeps the round trips through openpyxl and LibreOffice fast.
    with mock.patch("neurosim.exports.models.xlsx_batch_sheet._ROW_COUNTS", (8,)):
        run_to_completion(export_run(project.get_run(), path))
    return path


def assert_predictions_match(actual, expected):
    """Assert that `actual` matches every column of `expected` except the warnings."""
    assert list(actual) == [name for name in expected if name != "warnings"]
    for name, cells in actual.items():
        if isinstance(expected[name][0], str):
            assert list(cells) == expected[name]
        else:
            # neurosim rounds confidences and memberships to six decimals.
            np.testing.assert_allclose(np.array(cells, float), expected[name], rtol=1e-6, atol=1e-6)


@cache
def train_series_project():
    steps = np.arange(72)
    months = [f"{2018 + index // 12}-{index % 12 + 1:02}-01" for index in steps]
    values = 100 + steps + 10 * np.sin(steps * np.pi / 6) + np.random.default_rng(0).normal(0, 1, 72)
    return neurosim.train(
        {"month": months, MARKUP_COLUMN: values}, MARKUP_COLUMN, forecast=True, **FAST_SETTINGS
    )


# Pre-activations whose outputs are tied, either exactly or after rounding to float32.
TIED_PRE_ACTIVATIONS = {
    "wta": 0,
    "fuzzy": [-12, -11, -12, -10, -12],
    "sign": 0,
    "order": [10, 9.9, 0],
    "pairwise": 0,
}


def make_tied_project(case):
    return with_constant_outputs(train_case(case).with_settings(threshold=0.0), TIED_PRE_ACTIVATIONS[case])
