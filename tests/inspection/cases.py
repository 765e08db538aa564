"""Small trained runs on a table with numbers, categories, dates, missing values and special names."""

from functools import cache

import numpy as np

from neurosim import api
from neurosim.data.recoding import Recoding
from neurosim.interpreters import INTERPRETERS

FAST_SETTINGS = {"hidden": (5,), "members": 2, "epochs": 40, "learning_rate": 0.03, "folds": 3}
CASES = {
    "number": {"target": "y"},
    "two targets": {"target": ["y", "z"], "scaling": "range"},
    "log and offset": {"target": "z", "log_target": True, "offset_column": "start"},
    "offset, recoded": {
        "target": "y",
        "offset_column": "Вес, кг",
        "recodings": (Recoding("n1", "ranges", 3),),
    },
    "linear": {"target": "y", "hidden": ()},
    **{key: {"target": "kind", "interpreter": key} for key in INTERPRETERS},
}


def make_mixed_columns(row_count=150, seed=0):
    rng = np.random.default_rng(seed)
    weight, level, noise = rng.normal(size=(3, row_count))
    color, days = rng.choice(["red", 'a"b', "<b>x"], row_count), rng.integers(0, 1100, row_count)
    y = 2 * weight + np.abs(level) + 2 * (color == "red") + np.sin(days / 58.13) + days / 700
    start = rng.uniform(5, 9, row_count)
    return {
        "Вес, кг": 7000 + 10 * weight,
        "n1": np.where(rng.random(row_count) < 0.15, np.nan, level),
        "colour]": np.where(rng.random(row_count) < 0.12, "", color),
        "when": np.datetime64("2020-01-01") + days.astype("timedelta64[D]"),
        "noise": noise,
        "start": start,
        "y": 100 * y,
        "z": start * np.exp(0.2 * weight),
        "kind": np.array(["low", "middle", "top"])[np.searchsorted([1, 3.5], y)],
    }


def train_case(case, columns=None, **settings):
    merged_settings = FAST_SETTINGS | CASES[case] | settings
    ignored = [
        name for name in ("y", "z", "kind", "start") if name not in np.atleast_1d(merged_settings["target"])
    ]
    return api.train(columns or make_mixed_columns(), ignore=ignored, **merged_settings)


@cache
def get_cached_run(case):
    return train_case(case).get_run()
