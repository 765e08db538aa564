"""Application of a dataset's preparation steps. They are always applied anew to its source columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Concatenate

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.data.dataset import Dataset, Role
from neurosim.data.limits import check_size
from neurosim.data.roles import infer_task, is_constant
from neurosim.data.step_plan import StepPlan, compile_steps
from neurosim.data.steps import FormulaStep, Step
from neurosim.data.table import Column, ColumnType, Table


def get_formula_names(dataset: Dataset) -> list[str]:
    return [step.column for step in dataset.steps if isinstance(step, FormulaStep)]


def get_source_table(dataset: Dataset) -> Table:
    """Return the table before the steps: no formula columns, and the original categories."""
    if not dataset.steps:
        return dataset.table
    formula_names = set(get_formula_names(dataset))
    originals = {column.name: column for column in dataset.original_columns}
    return Table(
        tuple(originals.get(c.name, c) for c in dataset.table.columns if c.name not in formula_names)
    )


def build_plan(dataset: Dataset) -> StepPlan:
    return compile_steps(dataset.steps, get_source_table(dataset))


def without_steps(dataset: Dataset) -> Dataset:
    if not dataset.steps:
        return dataset
    table, filtered_rows = get_source_table(dataset), set(dataset.filtered_rows)
    return replace(
        dataset,
        table=table,
        roles=tuple(map(dataset.get_role, table.names)),
        excluded_rows=tuple(row for row in dataset.excluded_rows if row not in filtered_rows),
        steps=(),
        original_columns=(),
        filtered_rows=(),
    )


def with_steps(dataset: Dataset, steps: Sequence[Step], previous: Dataset | None = None) -> Dataset:
    """Replace the steps of `dataset` by `steps`.

    Formula columns keep the roles that they have in `previous`, by default `dataset`. A new one is an input,
    unless it is constant or reveals the target.
    """
    source, previous = without_steps(dataset), previous or dataset
    if not steps:
        return source
    plan = compile_steps(steps, source.table)
    check_size(source.table.row_count, len(source.table.columns) + len(plan.formula_names))
    table, is_kept = plan.apply_to_table(source.table)
    if not is_kept.any():
        raise UserError("No row passes the filters.")
    is_excluded = np.zeros(table.row_count, dtype=bool)
    is_excluded[list(source.excluded_rows)] = True
    roles = _carry_formula_roles(previous, plan.formula_names)
    new_names = [name for name in plan.formula_names if name not in roles]
    roles |= {name: _get_default_role(table[name]) for name in new_names}
    prepared = replace(
        source,
        table=table,
        roles=(*source.roles, *map(roles.__getitem__, plan.formula_names)),
        steps=tuple(steps),
        original_columns=tuple(c for c in source.table.columns if c is not table[c.name]),
        excluded_rows=tuple(np.flatnonzero(is_excluded | ~is_kept).tolist()),
        filtered_rows=tuple(np.flatnonzero(~is_excluded & ~is_kept).tolist()),
    )
    return _with_consistent_roles(prepared, previous, plan, new_names)


def _get_default_role(column: Column) -> Role:
    return Role.IGNORED if is_constant(column) or column.column_type is ColumnType.TEXT else Role.INPUT


def _carry_formula_roles(previous: Dataset, names: Sequence[str]) -> dict[str, Role]:
    previous_names = get_formula_names(previous)
    is_renamed = len(previous_names) == len(names) and len(set(names) - set(previous_names)) == 1
    if is_renamed and sum(map(str.__ne__, names, previous_names, strict=True)) == 1:
        return dict(zip(names, map(previous.get_role, previous_names), strict=True))
    return {name: previous.get_role(name) for name in names if name in previous_names}


def _with_consistent_roles(
    dataset: Dataset, previous: Dataset, plan: StepPlan, new_names: Iterable[str]
) -> Dataset:
    """Stop using the formula columns whose type or definition no longer suits their role."""
    columns = [dataset.table[name] for name in plan.formula_names]
    target_names = [target.name for target in dataset.targets]
    target_sources = set(plan.find_source_names(set(target_names).intersection(plan.formula_names)))
    previous_sources = build_plan(previous).find_source_names(target.name for target in previous.targets)
    dataset = _without_inputs(
        dataset,
        {column.name for column in columns if column.column_type is ColumnType.TEXT}
        | plan.find_dependent_names(target_names)
        | plan.find_dependent_names(target_sources).intersection(new_names)
        | plan.find_dependent_names(target_sources.difference(previous_sources)),
    )
    formula_targets = [target for target in dataset.targets if target in columns]
    if any(target.column_type is ColumnType.DATE for target in formula_targets):
        raise UserError("The target's formula gives dates. Choose numbers or categories to predict.")
    has_same_types = [c.is_labeled for c in dataset.targets] == [c.is_labeled for c in previous.targets]
    return (
        replace(dataset, task=infer_task(dataset.targets, dataset.inputs))
        if formula_targets and not has_same_types
        else dataset
    )


def _without_inputs(dataset: Dataset, names: set[str]) -> Dataset:
    roles = zip(dataset.table.names, dataset.roles, strict=True)
    return replace(
        dataset,
        roles=tuple(Role.IGNORED if role is Role.INPUT and name in names else role for name, role in roles),
    )


def with_roles_for_new_targets(dataset: Dataset, previous_targets: Iterable[Column]) -> Dataset:
    """Ignore the inputs that a target is computed from, and all inputs that are computed from those.

    Formula columns that were ignored for using one of `previous_targets` become inputs again.
    """
    plan = build_plan(dataset)
    released_names = plan.find_dependent_names(target.name for target in previous_targets)
    released_names.intersection_update(plan.formula_names)
    roles = (
        _get_default_role(column) if role is Role.IGNORED and column.name in released_names else role
        for column, role in zip(dataset.table.columns, dataset.roles, strict=True)
    )
    dataset = replace(dataset, roles=tuple(roles))
    source_names = plan.find_source_names(target.name for target in dataset.targets)
    return _without_inputs(dataset, plan.find_dependent_names(source_names))


def validate_formula_inputs(dataset: Dataset) -> None:
    """Raise `UserError` if an input is computed from a target."""
    dependent_names = build_plan(dataset).find_dependent_names(target.name for target in dataset.targets)
    for column in dataset.inputs:
        if column.name in dependent_names:
            raise UserError(
                f"{quote_text(column.name)} is computed from the target, so it cannot be an input: "
                "it would reveal the answer, and new rows do not have it."
            )


def build_source_reference(dataset: Dataset) -> Dataset:
    """Return the reference for reading more rows of `dataset`, in which every column of a step is parsed."""
    source, step_inputs = without_steps(dataset), set(build_plan(dataset).input_names)
    roles = zip(source.table.names, source.roles, strict=True)
    return replace(
        source,
        roles=tuple(
            Role.INPUT if name in step_inputs and role is not Role.TARGET else role for name, role in roles
        ),
    )


def edits_source[**P](
    edit: Callable[Concatenate[Dataset, P], Dataset],
) -> Callable[Concatenate[Dataset, P], Dataset]:
    """Decorate a dataset edit, so that it changes the source columns and the steps are applied again."""

    @wraps(edit)
    def edit_source(dataset: Dataset, /, *args: P.args, **kwargs: P.kwargs) -> Dataset:
        return with_steps(edit(without_steps(dataset), *args, **kwargs), dataset.steps, dataset)

    return edit_source


def validate_source_columns(dataset: Dataset, names: Iterable[str]) -> None:
    """Raise `UserError` if one of `names` is a formula column, whose cells cannot be edited."""
    formula_names = get_formula_names(dataset)
    for name in names:
        if dataset.table[name].name in formula_names:
            raise UserError(
                f"{quote_text(name)} is computed by a formula. Edit its step, or its source columns."
            )


def describe_unused_formulas(dataset: Dataset, names: Sequence[str] = ()) -> list[str]:
    """Return a message for each of `names`, by default all formula columns, that uses the target."""
    dependent_names = build_plan(dataset).find_dependent_names(target.name for target in dataset.targets)
    return [
        f"{quote_text(name)} is computed from the target, so it is not an input."
        for name in names or get_formula_names(dataset)
        if name in dependent_names and dataset.get_role(name) is not Role.TARGET
    ]
