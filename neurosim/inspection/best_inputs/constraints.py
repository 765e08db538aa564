"""Constraints in the formula language: their violation, and the coefficients of those that are linear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.search_space import SearchSpace
from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.data.formulas import compile_condition, evaluate_condition, evaluate_numbers
from neurosim.data.formulas.syntax import Call, SyntaxNode, ValueType, find_column_names
from neurosim.data.preparation import build_plan
from neurosim.data.step_plan import StepPlan
from neurosim.data.table import Table
from neurosim.inspection.best_inputs.variables import InputSpace
from neurosim.project.run import Run

# Both are fractions of a constraint's `scale`. A strict inequality must hold by the margin.
_TOLERANCE, _STRICT_MARGIN = 1e-9, 1e-7
_SIGNS = {"<=": 1, "<": 1, "=": 1, ">=": -1, ">": -1}


@dataclass(frozen=True, eq=False)
class Constraint:
    formula: str
    condition: SyntaxNode
    # The standard deviation of the residuals in the search box.
    scale: float = 1.0

    @property
    def operator(self) -> str | None:
        """The comparison of two numbers that `condition` is, or None for any other condition."""
        node = self.condition
        is_numeric = isinstance(node, Call) and node.function.name in _SIGNS and not node.function.uses_text
        return node.function.name if is_numeric and isinstance(node, Call) else None

    def compute_residuals(self, table: Table) -> Array:
        """Return each row's scaled residual: it must be 0 for an equality, and otherwise at most 0."""
        if (operator := self.operator) is None:
            return 1.0 - evaluate_condition(self.condition, table)
        assert isinstance(self.condition, Call)
        left, right = (evaluate_numbers(side, table) for side in self.condition.arguments)
        return _SIGNS[operator] * (left - right) / self.scale + _STRICT_MARGIN * (operator in ("<", ">"))

    def compute_violations(self, table: Table) -> Array:
        residuals = np.nan_to_num(self.compute_residuals(table), nan=np.inf)
        return np.maximum((np.abs(residuals) if self.operator == "=" else residuals) - _TOLERANCE, 0)


def compile_constraints(run: Run, formulas: Sequence[str], inputs: InputSpace) -> list[Constraint]:
    """Compile `formulas`, which may read the inputs, formulas of them, and predicted regression targets."""
    plan, constraints = build_plan(run.effective_experiment.dataset), []
    predicted_names = () if run.effective_experiment.is_classification else run.model.target.names
    for formula in formulas:
        condition = compile_condition(formula, plan.schema)
        for name in find_column_names(condition):
            if name not in predicted_names and not set(plan.find_source_names([name])) <= set(inputs.names):
                raise UserError(
                    f"The constraint {quote_text(formula)} reads {quote_text(name)}, which is not an input."
                )
        constraints += [Constraint(formula, term) for term in _split_conjunction(condition)]
    return constraints


def _split_conjunction(node: SyntaxNode) -> Iterator[SyntaxNode]:
    if isinstance(node, Call) and node.function.name == "AND" and all(map(_is_condition, node.arguments)):
        for argument in node.arguments:
            yield from _split_conjunction(argument)
    else:
        yield node


def _is_condition(node: SyntaxNode) -> bool:
    return node.value_type is ValueType.CONDITION


def scale_constraint(constraint: Constraint, sample: Table) -> Constraint:
    residuals = constraint.compute_residuals(sample)
    residuals = residuals[np.isfinite(residuals)]
    is_varying = len(residuals) and residuals.min() < residuals.max()
    return replace(constraint, scale=float(residuals.std())) if is_varying else constraint


def with_linear_constraints(
    space: SearchSpace,
    constraints: Sequence[Constraint],
    inputs: InputSpace,
    plan: StepPlan,
    points: Array,
    sample: Table,
) -> SearchSpace:
    """Add to `space` each of `constraints` whose residuals on `sample` are affine in its `points`.

    Testing values instead of syntax also covers formula columns, dates and products with fixed inputs.
    """
    widths, rows, limits, is_equality = space.high - space.low, [], [], []
    for constraint in constraints:
        names = find_column_names(constraint.condition)
        source_names = set(plan.find_source_names(names))
        is_read = np.array([x.column.name in source_names for x in inputs.variables]) & (widths > 0)
        is_used, residuals = is_read & ~space.is_nominal, constraint.compute_residuals(sample)
        if constraint.operator and np.isfinite(residuals).all():
            design = np.column_stack(
                [(points - space.low)[:, is_used] / widths[is_used], np.ones(len(points))]
            )
            solution = np.linalg.lstsq(design, residuals)[0]
            if np.abs(design @ solution - residuals).max() < _TOLERANCE:
                row = np.zeros(len(widths))
                row[is_used] = solution[:-1] / widths[is_used]
                rows.append(row)
                limits.append(row @ space.low - solution[-1])
                is_equality.append(constraint.operator == "=")
                continue
        is_continuous = (space.steps[is_read] == 0).any() or not source_names <= set(inputs.names)
        if constraint.operator == "=" and is_continuous:
            raise UserError(
                f"The equality {quote_text(constraint.formula)} is not linear in the inputs. Rewrite it, as "
                "[a] = 2 * [b] for [a] / [b] = 2, or give a range with <= and >=."
            )
    return replace(
        space,
        coefficients=np.reshape(rows, (len(rows), len(widths))),
        limits=np.array(limits),
        is_equality=np.array(is_equality, dtype=bool),
    )
