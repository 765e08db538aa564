"""Creation of scenarios from rows of inputs, and their prediction by a run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator, run_to_completion
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.inference.manual_entry import build_default_cells, parse_entered_cells
from neurosim.inference.prediction import Predictions
from neurosim.inference.table_prediction import build_predictions, predict_tabular_rows
from neurosim.inspection.best_inputs.problem import CellValue
from neurosim.inspection.best_inputs.variables import get_input_table, resolve_input_names
from neurosim.project.run import Run
from neurosim.project.scenario import Scenario


def build_scenario(name: str, table: Table, row: int = 0) -> Scenario:
    cells = tuple((column.name, column.format_cell(row)) for column in table.columns)
    return Scenario(" ".join(name.split()), cells)


def build_typical_scenario(run: Run, name: str, values: Mapping[str, CellValue]) -> Scenario:
    """Return a scenario with `values`, and typical training values for the other inputs."""
    cells = build_default_cells(run, 0)
    table = get_input_table(run)
    for input_name, value in zip(resolve_input_names(run, values), values.values(), strict=True):
        cells[input_name] = _format_value(table[input_name], value)
    return build_scenario(
        name, run_to_completion(parse_entered_cells(run, {x: [y] for x, y in cells.items()}))
    )


def _format_value(column: Column, value: CellValue) -> str:
    """Return `value` as cell text. A number in a column of times is in seconds."""
    if isinstance(value, str) or column.column_type is not ColumnType.NUMBER:
        return str(value)
    return replace(column, values=np.array([value], dtype=float)).format_cell(0)


def predict_scenarios(run: Run, scenarios: Sequence[Scenario]) -> ProgressGenerator[Predictions]:
    """Predict one row per scenario. An input that a scenario lacks is missing."""
    if run.series is not None:
        raise UserError("Scenarios need a run that is not a forecast. Plan a forecast's inputs instead.")
    rows = [dict(scenario.cells) for scenario in scenarios]
    names = get_input_table(run).names
    table = yield from parse_entered_cells(run, {name: [row.get(name, "") for row in rows] for name in names})
    return (yield from build_predictions(run, table, predict_tabular_rows, {}, raw=False))


def with_scenario_names(predictions: Predictions, scenarios: Sequence[Scenario]) -> Predictions:
    """Prepend a column with the name of each of `scenarios`."""
    names = make_column(predictions.table.make_unique_name("scenario"), [x.name for x in scenarios])
    return replace(predictions, input_table=Table((names, *predictions.input_table.columns)))
