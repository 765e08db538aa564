"""The search for the inputs that best meet the objectives, within the constraints and the support."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.evolution import minimize_loss, select_distinct_points
from neurosim.analysis.search_space import SearchSpace
from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.core.threads import limit_blas_threads
from neurosim.data.formulas.syntax import find_column_names
from neurosim.data.preparation import build_plan
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.prediction import Predictions, get_model_columns
from neurosim.inference.support import TrainingSupport, fit_support
from neurosim.inference.table_prediction import build_predictions, predict_tabular_rows
from neurosim.inspection.best_inputs.constraints import (
    compile_constraints,
    scale_constraint,
    with_linear_constraints,
)
from neurosim.inspection.best_inputs.problem import OptimizationProblem
from neurosim.inspection.best_inputs.variables import EXTRAPOLATION_HINT, build_input_space
from neurosim.project.run import Run

_MAX_START_ROWS = 1500
# Two solutions are distinct if an important input differs by this fraction of its search range.
_MIN_RELATIVE_DIFFERENCE = 0.2
# Continuous inputs are rounded to about this many levels, or to more if that breaks a constraint.
_ROUNDING_LEVELS = (1e3, 1e5)
_MAX_ROUNDING_LOSS = 1e-3
# Keeps solutions off the boundary of the support, where rounding errors decide whether a row gets a warning.
_MAX_NOVELTY = 0.995
_MAX_VIOLATION = 1e30


@dataclass(frozen=True, eq=False)
class OptimizationResult:
    # One row per solution, best first. Its input table has the source columns.
    predictions: Predictions
    # (2, scores): the minimum and maximum of each target in the training rows; 0 and 1 for probabilities.
    score_range: Array


class _Evaluator:
    """Computes the loss and the constraint violation of search points."""

    def __init__(
        self, run: Run, problem: OptimizationProblem, support: TrainingSupport, rng: np.random.Generator
    ) -> None:
        self._model, self._problem, self._support = run.model, problem, support
        experiment, target = run.effective_experiment, run.model.target
        self.inputs = build_input_space(run, problem, support)
        constraints = compile_constraints(run, problem.constraints, self.inputs)
        names = {name for constraint in constraints for name in find_column_names(constraint.condition)}
        self._predicted_names = names.intersection(target.names)
        self._plan = build_plan(experiment.dataset).select_columns(
            [*get_model_columns(run), *names.difference(target.names)]
        )
        blank_names = self._plan.find_dependent_names(x.name for x in self.inputs.fixed_cells if x.missing[0])
        self._defined_names = [
            x for x in self._plan.formula_names if x not in blank_names and x in support.inputs
        ]
        self.score_range = target.compute_score_range(experiment.dataset.table, run.split.final_rows)
        box = self.inputs.build_box()
        points = box.sample_box(200 + 2 * len(box.low), rng)
        sample = self._predict_points(points)[0]
        self._constraints = [scale_constraint(constraint, sample) for constraint in constraints]
        self.space = with_linear_constraints(box, self._constraints, self.inputs, self._plan, points, sample)

    def _predict_points(self, points: Array) -> tuple[Table, Array]:
        """Return the prepared columns, with the predicted targets that constraints read, and the scores."""
        table, target = self._plan.apply_to_table(self.inputs.build_table(points))[0], self._model.target
        scores = target.compute_scores(self._model.predict(table))
        predicted = (
            Column(x, ColumnType.NUMBER, scores[:, target.names.index(x)]) for x in self._predicted_names
        )
        return Table((*table.columns, *predicted)), scores

    def evaluate_points(self, points: Array) -> tuple[Array, Array]:
        table, scores = self._predict_points(points)
        widths, objectives = self.score_range[1] - self.score_range[0], self._problem.objectives
        losses = np.average(
            [x.compute_losses(scores) / (widths[x.score_index] or 1) for x in objectives],
            axis=0,
            weights=[objective.weight for objective in objectives],
        )
        violations = np.where(np.isfinite(losses), 0, _MAX_VIOLATION)
        for constraint in self._constraints:
            violations += constraint.compute_violations(table).clip(max=_MAX_VIOLATION)
        for name in self._defined_names:
            # An undefined formula, such as a division by 0, would be predicted as if it were typical.
            violations += table[name].missing
        if not self._problem.allows_extrapolation:
            violations += (self._support.compute_novelty(table) - _MAX_NOVELTY).clip(0, _MAX_VIOLATION)
        return np.where(np.isfinite(losses), losses, 0), violations

    def describe_infeasibility(self, closest_point: Array) -> str:
        table = self._predict_points(closest_point[None])[0]
        formulas = dict.fromkeys(x.formula for x in self._constraints if x.compute_violations(table)[0])
        if formulas:
            reason = f"No inputs were found that satisfy {format_list(list(map(quote_text, formulas)))}"
        else:
            reason = "No inputs were found that satisfy the restrictions"
        if self._problem.allows_extrapolation:
            return f"{reason}. Relax a constraint, or widen the bounds."
        return (
            f"{reason} and resemble the training rows. Relax a constraint, a bound or a fixed value, "
            f"or {EXTRAPOLATION_HINT}."
        )


def find_best_inputs(run: Run, problem: OptimizationProblem) -> ProgressGenerator[OptimizationResult]:
    """Return distinct feasible solutions of `problem`, best first. The search is deterministic."""
    support, rng = (yield from scale_progress(fit_support(run), 0, 0.1)), np.random.default_rng(0)
    with limit_blas_threads():
        evaluator = _Evaluator(run, problem, support, rng)
        variables, space = evaluator.inputs.variables, evaluator.space
        rows = rng.permutation(len(run.split.final_rows))[:_MAX_START_ROWS]
        starts = np.column_stack([variable.encode_rows(rows) for variable in variables])
        result = yield from scale_progress(
            minimize_loss(evaluator.evaluate_points, space, starts, rng), 0.1, 0.95
        )
        if result.violations[0]:
            raise UserError(evaluator.describe_infeasibility(result.points[0]))
        points = result.points[result.violations == 0]
        # An input that is absent from `support.weights` hardly affects the prediction.
        is_minor = [
            bool(support.weights) and name in support.inputs and name not in support.weights
            for name in (variable.column.name for variable in variables)
        ]
        differences = np.where(space.is_nominal, 1, _MIN_RELATIVE_DIFFERENCE * (space.high - space.low))
        differences[is_minor | (differences == 0)] = np.inf
        points = points[select_distinct_points(points, differences, problem.solution_count)]
        points = _round_points(points, space, evaluator)
    steps = build_predictions(run, evaluator.inputs.build_table(points), predict_tabular_rows, {}, raw=False)
    return OptimizationResult((yield from scale_progress(steps, 0.95, 1)), evaluator.score_range)


def _round_points(points: Array, space: SearchSpace, evaluator: _Evaluator) -> Array:
    """Round the continuous variables wherever the point stays feasible and as good, and sort by loss."""
    result, (losses, _) = points.copy(), evaluator.evaluate_points(points)
    widths = np.where(space.high > space.low, space.high - space.low, 1)
    for level_count in reversed(_ROUNDING_LEVELS):
        decimals = -np.floor(np.log10(widths / level_count)).astype(int)
        steps = np.where((space.steps > 0) | (space.high == space.low), space.steps, 10.0**-decimals)
        rounded = replace(space, steps=steps).repair_points(points)
        # A multiple of a decimal step has a binary rounding error, as in 0.30000000000000004.
        rounded = np.vectorize(lambda value: float(f"{value:.14g}"))(rounded).clip(space.low, space.high)
        rounded_losses, violations = evaluator.evaluate_points(rounded)
        is_accepted = (violations == 0) & (rounded_losses <= losses + _MAX_ROUNDING_LOSS)
        result[is_accepted] = rounded[is_accepted]
    return result[np.argsort(evaluator.evaluate_points(result)[0], kind="stable")]
