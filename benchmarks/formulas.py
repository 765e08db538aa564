"""CPU time to add a preparation step to a large table, including parsing.

Usage: python -m benchmarks.formulas [ROWS]
"""

import sys
import time

import numpy as np

from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.preparation import with_steps
from neurosim.data.step_plan import describe_step
from neurosim.data.steps import FilterStep, FormulaStep
from neurosim.data.table import Column, ColumnType, Table

FORMULAS = (
    "[debt] / [income]",
    "ROUND(IF([debt] > 0, LN([debt]) + [income] ^ 0.5, 0), 2)",
    'DATEDIF([born], [day], "Y") + MONTH([day])',
    'IFS([debt] < 20, "low", [debt] < 60, "medium", TRUE, "high")',
    'UPPER(LEFT([shop], 6)) & "/" & YEAR([day])',
    "LEFT([code], 3)",
    '[code] & "x"',
)


def generate_dataset(row_count: int) -> Dataset:
    """Return numbers, dates, 1,000 shops, and a text column that is different in every row."""
    rng = np.random.default_rng(0)
    shops, codes = (tuple(f"{i % 997} shop {i}" for i in range(count)) for count in (1000, row_count))
    columns = (
        *(Column(name, ColumnType.NUMBER, rng.uniform(0, 100, row_count)) for name in ("debt", "income")),
        Column("born", ColumnType.DATE, rng.uniform(0, 1e9, row_count).round()),
        Column("day", ColumnType.DATE, rng.uniform(1e9, 2e9, row_count).round()),
        Column("shop", ColumnType.CATEGORY, rng.integers(1000, size=row_count, dtype=np.int32), shops),
        Column("code", ColumnType.TEXT, np.arange(row_count, dtype=np.int32), codes),
    )
    return Dataset(Table(columns), (Role.IGNORED,) * len(columns), Task.REGRESSION)


def main(row_count: int) -> None:
    dataset = generate_dataset(row_count)
    steps = [FormulaStep("result", formula) for formula in FORMULAS]
    for step in (*steps, FilterStep('AND([shop] <> "1 shop 1", [debt] >= 50)')):
        start = time.process_time()
        with_steps(dataset, [step])
        print(f"{time.process_time() - start:5.2f} s  {describe_step(step)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
