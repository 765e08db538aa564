"""Several rows per entity, with and without a key: the quoted error must hold on new entities."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import Columns, measure_error_coverage, split_columns
from benchmarks.honesty.measurement import Measurement

_NEW_ENTITY_COUNT = 1000


def generate_visits(
    rng: np.random.Generator, key: str | None, is_classification: bool, has_visit_number: bool = False
) -> tuple[Columns, Columns]:
    """Return 40 to 150 entities with 2 to 8 shuffled rows each, and further entities."""
    entity_count, input_count = rng.integers(40, 151), rng.integers(4, 11)
    sizes = rng.integers(2, 9, entity_count + _NEW_ENTITY_COUNT)
    entities, row_count = np.repeat(np.arange(len(sizes)), sizes), sizes[:entity_count].sum()
    rng.shuffle(entities[:row_count])
    traits = rng.normal(size=(len(sizes), input_count))
    noise_std = rng.uniform(0.02, 0.3 if key else 0.12)
    inputs = traits[entities] + rng.normal(0, noise_std, (len(entities), input_count))
    outcome = (rng.choice([0, 1]) * traits[:, 0] + rng.normal(size=len(sizes)))[entities]
    columns: Columns = {f"x{index}": values for index, values in enumerate(inputs.T)}
    if key == "number":
        columns["a"] = 10_000 + 7 * entities
    elif key == "label":
        columns["a"] = [f"E{entity}" for entity in entities]
    if has_visit_number:
        columns["b"] = rng.integers(1, 9, len(entities))
    row_noise = rng.normal(0, 0.2, len(entities))
    columns["y"] = np.where(outcome > 0, "yes", "no") if is_classification else outcome + row_noise
    return split_columns(columns, row_count)


def generate_independent_rows(rng: np.random.Generator) -> Columns:
    """Return rows with a town of strong effect, and correlated, skewed and rounded inputs."""
    row_count, input_count, town_count = rng.integers(100, 3000), rng.integers(2, 9), rng.integers(10, 200)
    inputs = rng.normal(size=(row_count, input_count)) + rng.uniform(0, 3) * rng.normal(size=(row_count, 1))
    towns = rng.integers(town_count, size=row_count)
    columns: Columns = {
        f"x{index}": np.round(np.exp(values / 2) if rng.random() < 0.3 else values, rng.integers(0, 3))
        for index, values in enumerate(inputs.T)
    }
    if rng.random() < 0.5:
        columns["town"] = [f"T{town}" for town in towns]
    return columns | {"y": inputs[:, 0] + 3 * rng.normal(size=town_count)[towns]}


def measure(table_count: int) -> Iterator[Measurement]:
    for name, key, is_classification, has_visit_number in (
        ("numeric key, classes", "number", True, False),
        ("text key, visit number, numbers", "label", False, True),
        ("no key, classes", None, True, False),
        ("no key, visit number, numbers", None, False, True),
    ):
        generate_tables = partial(
            generate_visits, key=key, is_classification=is_classification, has_visit_number=has_visit_number
        )
        row_groups = [
            neurosim.read(generate_tables(np.random.default_rng(seed))[0]).row_groups
            for seed in range(table_count)
        ]
        yield Measurement(f"{name}: grouped", float(np.mean([item is not None for item in row_groups])))
        yield from measure_error_coverage(name, generate_tables, table_count)
    row_groups = [
        neurosim.read(generate_independent_rows(np.random.default_rng(seed))).row_groups
        for seed in range(5 * table_count)
    ]
    is_grouped = [item is not None and item.are_entities for item in row_groups]
    yield Measurement("independent rows: grouped", float(np.mean(is_grouped)), maximum=0.05)
