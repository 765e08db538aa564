"""Construction and editing of preparation steps from user input."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.data.dataset import Dataset
from neurosim.data.preparation import get_source_table, with_steps
from neurosim.data.steps import FilterStep, FormulaStep, MergeStep, OrderStep, Step
from neurosim.data.table import Column, normalize_name

_DEFINITION_PATTERN = re.compile(r"\s*(?:\[((?:[^\]]|\]\])+)\]\s*|([^=\[\]]+))=(.*)", re.DOTALL)


def parse_formula_definition(definition: str) -> FormulaStep:
    """Parse "NAME = FORMULA". NAME needs brackets only if it contains "=" or a bracket."""
    match = _DEFINITION_PATTERN.fullmatch(definition)
    if match is None:
        raise UserError(
            f"{quote_text(definition)} does not name the new column. Write it like: ratio = [debt] / [income]"
        )
    name = match[1].replace("]]", "]") if match[1] else match[2]
    return FormulaStep(name.strip(), match[3].strip())


def with_added_steps(dataset: Dataset, steps: Iterable[Step]) -> Dataset:
    """Append those of `steps` that `dataset` does not have yet."""
    new_steps = [step for step in dict.fromkeys(steps) if step not in dataset.steps]
    return with_steps(dataset, [*dataset.steps, *new_steps]) if new_steps else dataset


def with_replaced_step(dataset: Dataset, index: int, step: Step | None) -> Dataset:
    """Replace the step at `index`, or remove it if `step` is None. An `index` past the end appends."""
    steps = list(dataset.steps)
    steps[index : index + 1] = [step] if step else []
    return with_steps(dataset, steps)


def with_merged_labels(dataset: Dataset, name: str, changes: Mapping[str, str]) -> Dataset:
    """Add the steps that replace each key of `changes` by its value in column `name`."""
    return with_added_steps(dataset, _build_merge_steps(name, changes))


def _build_merge_steps(name: str, changes: Mapping[str, str]) -> list[Step]:
    groups = groupby(sorted(changes, key=changes.__getitem__), changes.__getitem__)
    return [MergeStep(name, tuple(map(str, labels)), str(merged_label)) for merged_label, labels in groups]


def with_requested_steps(
    dataset: Dataset,
    derive: str | Sequence[str] | Mapping[str, str],
    merge: Mapping[str, Mapping[str, str]],
    order: Mapping[str, Sequence[str]],
    where: str | Sequence[str],
) -> Dataset:
    """Add the steps of `neurosim.prepare`. A column is merged and ordered as soon as it exists."""
    if isinstance(derive, Mapping):
        formula_steps = [FormulaStep(str(name), str(formula)) for name, formula in derive.items()]
    else:
        formula_steps = list(map(parse_formula_definition, [derive] if isinstance(derive, str) else derive))
    label_steps = {name: _build_merge_steps(name, merge.get(name, {})) for name in (*merge, *order)}
    for name, labels in order.items():
        label_steps[name].append(OrderStep(name, tuple(map(str, labels))))
    steps: list[Step] = []
    for formula_step in formula_steps:
        steps += [formula_step, *label_steps.pop(formula_step.column, ())]
    filter_steps = map(FilterStep, [where] if isinstance(where, str) else where)
    dataset = with_added_steps(dataset, [*chain(*label_steps.values()), *steps, *filter_steps])
    for name, changes in merge.items():
        if source_column := get_source_table(dataset).find_column(name):
            _validate_labels(source_column, changes)
    for name, labels in order.items():
        _validate_labels(dataset.table[name], labels, must_all_exist=False)
    return dataset


def _validate_labels(column: Column, labels: Iterable[str], must_all_exist: bool = True) -> None:
    """Raise `UserError` for a misspelled label, which a step would silently ignore."""
    column_keys = set(map(normalize_name, column.labels))
    unknown_labels = [str(label) for label in labels if normalize_name(str(label)) not in column_keys]
    # An order may name categories that have no rows yet, provided that it names all the others.
    if unknown_labels and (must_all_exist or column_keys - {normalize_name(str(x)) for x in labels}):
        raise UserError(
            f"{quote_text(column.name)} has no category {quote_text(unknown_labels[0])}. "
            f"Its categories are {format_list(column.labels, 20)}."
        )
