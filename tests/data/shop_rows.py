"""A seeded table and preparation steps of every kind, for tests of preparation, updates and exports."""

import csv

import numpy as np

FAST_SETTINGS = {"hidden": (4,), "members": 1, "epochs": 5, "test": "holdout"}
STEP_OPTIONS = {
    "derive": ["ratio = [debt] / [income]", 'season = IF(MONTH([day]) <= 6, [shop], "late")'],
    "merge": {"shop": {"east": "coast", "west": "coast"}},
    "where": '[shop] <> "test"',
    "ignore": ["income", "day"],
}


def generate_shop_rows(row_count, seed=0, mean_debt=50):
    rng = np.random.default_rng(seed)
    debt, income = rng.normal(mean_debt, 10, row_count).round(2), rng.uniform(20, 80, row_count).round(1)
    return {
        "debt": debt,
        "income": np.where(np.arange(row_count) == 3, 0, income),
        "shop": rng.choice(["north", "east", "west", "test"], row_count).tolist(),
        "day": (np.datetime64("2024-01-01") + rng.integers(700, size=row_count).astype("m8[D]"))
        .astype(str)
        .tolist(),
        "sales": (100 * debt / income + rng.normal(0, 3, row_count)).round(2),
    }


def write_rows(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path
