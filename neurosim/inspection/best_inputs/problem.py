"""What the user asks of an optimization: objectives, restrictions and the number of solutions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.data.editing import parse_cell
from neurosim.data.table import normalize_name
from neurosim.model_selection.decisions import get_default_score_index
from neurosim.project.run import Run

DEFAULT_SOLUTION_COUNT, MAX_SOLUTION_COUNT, MAX_CONSTRAINT_COUNT = 5, 100, 50
# A number in the column's units, or the text of a cell.
CellValue = float | str


class Direction(StrEnum):
    MAXIMIZE = "maximize"
    MINIMIZE = "minimize"
    MATCH = "match"


@dataclass(frozen=True)
class Objective:
    # An index into `score_names` of the model's target: a regression target, or a class.
    score_index: int
    direction: Direction
    match_value: float = math.nan
    weight: float = 1.0

    def compute_losses(self, scores: Array) -> Array:
        """Return the quantity to minimize for each row of `scores`, in the units of the score."""
        values = scores[:, self.score_index]
        if self.direction is Direction.MATCH:
            return abs(values - self.match_value)
        return values if self.direction is Direction.MINIMIZE else -values


@dataclass(frozen=True)
class OptimizationProblem:
    objectives: tuple[Objective, ...]
    fixed_values: Mapping[str, CellValue] = field(default_factory=dict)
    # (low, high) by column name. None stands for that end of the training range.
    bounds: Mapping[str, tuple[CellValue | None, CellValue | None]] = field(default_factory=dict)
    # Conditions in the formula language.
    constraints: tuple[str, ...] = ()
    allows_extrapolation: bool = False
    solution_count: int = DEFAULT_SOLUTION_COUNT

    def __post_init__(self) -> None:
        if not self.objectives:
            raise UserError("Choose a goal: maximize, minimize or match a value.")
        if not 1 <= self.solution_count <= MAX_SOLUTION_COUNT:
            raise UserError(
                f"The number of solutions must be from 1 to {MAX_SOLUTION_COUNT}, not {self.solution_count}."
            )
        if len(self.constraints) > MAX_CONSTRAINT_COUNT:
            raise UserError(f"An optimization can have up to {MAX_CONSTRAINT_COUNT} constraints.")


def find_score_index(run: Run, name: str | None) -> int:
    """Return the index of the target or class `name`. None selects the only target or the positive class."""
    names, is_classification = run.model.target.score_names, run.effective_experiment.is_classification
    if name is None and len(names) <= 1 + is_classification:
        return get_default_score_index(run)
    if name in names:
        return names.index(name)
    keys = list(map(normalize_name, names))
    if name is not None and (key := normalize_name(str(name))) in keys:
        return keys.index(key)
    noun, choices = "class" if is_classification else "target", format_list(list(map(quote_text, names)), 10)
    reason = f"Name the {noun} (--{noun})" if name is None else f"There is no {noun} {quote_text(str(name))}"
    raise UserError(f"{reason}. The model has {choices}.")


def parse_objective(run: Run, name: str | None, goal: CellValue, weight: float = 1.0) -> Objective:
    """Return the objective for target or class `name`. `goal` is "maximize", "minimize" or a value."""
    if run.series is not None:
        raise UserError("A forecast's inputs are past values, so they cannot be optimized.")
    index = find_score_index(run, name)
    if not 0 < weight < math.inf:
        raise UserError(f"A goal's weight must be a positive number, not {weight}.")
    if goal in (Direction.MAXIMIZE, Direction.MINIMIZE):
        return Objective(index, Direction(str(goal)), weight=weight)
    if run.effective_experiment.is_classification:
        value = _parse_probability(str(goal))
    elif isinstance(goal, str):
        dataset = run.effective_experiment.dataset
        value = parse_cell(dataset, dataset.table[run.model.target.names[index]], goal).values[0]
    else:
        value = goal
    if not math.isfinite(value):
        raise UserError("Give a finite value to match.")
    return Objective(index, Direction.MATCH, float(value), weight)


def parse_objectives(
    run: Run, goal: CellValue | Mapping[str, CellValue], name: str | None, weights: Mapping[str, float]
) -> tuple[Objective, ...]:
    """Return the objective of one `goal` for `name`, or those of a mapping from names to goals."""
    if unknown := [key for key in weights if not isinstance(goal, Mapping) or key not in goal]:
        raise UserError(f"{quote_text(unknown[0])} has a weight, but is not one of several named goals.")
    if not isinstance(goal, Mapping):
        return (parse_objective(run, name, goal),)
    if name is not None:
        raise UserError("Named goals need no separate target or class.")
    return tuple(parse_objective(run, key, value, weights.get(key, 1.0)) for key, value in goal.items())


def _parse_probability(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise UserError(f"A probability to match must be from 0 to 1, not {quote_text(text)}.")
    return value
