"""The CPU time of the checks for entities, drift, leaks and codes on 100,000 rows."""

import time
from collections.abc import Iterator

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import Columns
from benchmarks.honesty.measurement import Measurement
from neurosim.data.read_options import ReadOptions
from neurosim.data.roles import build_dataset_with_roles

_ROW_COUNT = 100_000


def _generate_table(rows_per_entity: int, has_key: bool) -> Columns:
    """Return a date, 12 real numbers, 4 integers, 2 categories and the target."""
    rng = np.random.default_rng(0)
    entities = rng.permutation(_ROW_COUNT) // rows_per_entity
    traits = rng.normal(size=(18, _ROW_COUNT))[:, entities]
    columns: Columns = {"key": 7 * entities} if has_key else {}
    columns["date"] = np.datetime64("2020-01-01") + rng.integers(1000, size=_ROW_COUNT).astype(
        "timedelta64[D]"
    )
    columns |= {f"x{index}": traits[index] + rng.normal(0, 0.05, _ROW_COUNT) for index in range(12)}
    columns |= {f"n{index}": np.round(50 + 10 * traits[index]) for index in range(12, 16)}
    columns |= {f"c{index}": np.where(traits[index] > 0, "p", "q") for index in range(16, 18)}
    return columns | {"y": traits[0] + rng.normal(size=_ROW_COUNT)}


def measure(table_count: int) -> Iterator[Measurement]:
    for name, rows_per_entity, has_key in (
        ("independent rows", 1, False),
        ("entities with a key", 5, True),
        ("entities without a key", 5, False),
    ):
        table = neurosim.read(_generate_table(rows_per_entity, has_key)).table
        start_time = time.process_time()
        dataset = build_dataset_with_roles(table, {}, None, ReadOptions())
        row_groups, _, _ = dataset.row_groups, dataset.drift_column, dataset.leaking_inputs
        yield Measurement(
            f"{name}: CPU seconds", time.process_time() - start_time, maximum=1, format_spec=".2f"
        )
        group_count = row_groups.count_groups(dataset.usable_rows) if row_groups else _ROW_COUNT
        yield Measurement(
            f"{name}: groups found / true", group_count * rows_per_entity / _ROW_COUNT, 0.99, 1.01, ".3f"
        )
