"""Text and tables for the solutions of an optimization, and for scenarios."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.inference.prediction import Predictions
from neurosim.inspection.best_inputs.problem import Direction, OptimizationProblem
from neurosim.inspection.best_inputs.search import OptimizationResult
from neurosim.presentation.inspection_text import select_inspection_text
from neurosim.project.run import Run
from neurosim.project.scenario import Scenario

# A value counts as matched within this fraction of the target's training range.
_MATCH_TOLERANCE = 0.01
OPTIMIZATION_CAVEAT = (
    "A search also favors the model's errors, and the model has learned associations, not causes. "
    "Confirm a solution by a trial."
)


def describe_optimization(run: Run, problem: OptimizationProblem, result: OptimizationResult) -> list[str]:
    """Return the prediction for the best solution, followed by the reasons to doubt it."""
    predictions, target = result.predictions, run.model.target
    scores, text = target.compute_scores(predictions.values)[0], select_inspection_text(target.task)
    format_score = text.format_score
    headline = text.describe_scores(
        run, predictions, [objective.score_index for objective in problem.objectives]
    )
    warnings = [predictions.added_columns[-1].format_cell(0)]
    for objective in problem.objectives:
        index = objective.score_index
        name, (low, high) = target.score_names[index], result.score_range[:, index]
        is_match = objective.direction is Direction.MATCH and len(problem.objectives) == 1
        if is_match and abs(scores[index] - objective.match_value) > _MATCH_TOLERANCE * (high - low):
            warnings.append(f"{format_score(objective.match_value)} was not reached within the restrictions.")
        if not low <= scores[index] <= high:
            warnings.append(
                f"No training row has such a {name}: they range from {format_score(low)} to "
                f"{format_score(high)}."
            )
    return [f"Best solution: {headline[0].lower()}{headline[1:]}", *filter(None, warnings)]


def build_side_by_side_table(predictions: Predictions, titles: Sequence[str]) -> Table:
    """Return one text column per row of `predictions`: its results first, and then its inputs."""
    *results, warnings = predictions.added_columns
    results[1:1] = predictions.probability_columns
    rows = {column.name: _format_cells(column, 4) for column in results}
    if predictions.has_warning.any():
        rows[warnings.name] = _format_cells(warnings, 4)
    rows |= {column.name: _format_cells(column, 7) for column in predictions.input_table.columns}
    return _build_text_table(rows, titles)


def build_input_table(scenarios: Sequence[Scenario]) -> Table:
    """Return the stored cells of `scenarios` side by side, without predictions."""
    cells = [dict(scenario.cells) for scenario in scenarios]
    rows = {name: [other.get(name, "") for other in cells] for row in cells for name in row}
    return _build_text_table(rows, [scenario.name for scenario in scenarios])


def _build_text_table(rows: dict[str, list[str]], titles: Sequence[str]) -> Table:
    table = Table((make_column(" ", list(rows)),))
    for title, cells in zip(titles, zip(*rows.values(), strict=True), strict=True):
        table = Table((*table.columns, make_column(table.make_unique_name(title), cells)))
    return table


def _format_cells(column: Column, digits: int) -> list[str]:
    is_plain = column.column_type is ColumnType.NUMBER and not column.number_format.is_time
    return [
        format_number(value, digits).replace(",", "")
        if is_plain and np.isfinite(value)
        else column.format_cell(row)
        for row, value in enumerate(column.values.tolist())
    ]


def build_solution_table(predictions: Predictions) -> Table:
    titles = [f"Solution {number}" for number in range(1, predictions.input_table.row_count + 1)]
    return build_side_by_side_table(predictions, titles)
