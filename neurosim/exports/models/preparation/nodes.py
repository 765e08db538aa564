"""Builds the graph nodes that compute a model's formula columns and merged categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.data.dataset import Dataset
from neurosim.data.encoding import CategoricalEncoder, find_label_indices, fit_encoder
from neurosim.data.preparation import build_plan, without_steps
from neurosim.data.step_plan import FormulaOperation, StepPlan
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.exports.models import graph as primitive
from neurosim.exports.models.fields import build_input_field
from neurosim.exports.models.graph import CategoricalField, InputField, Node
from neurosim.inference.support import fit_input_support


@dataclass(frozen=True, eq=False)
class GraphInputs:
    # The fields that the user supplies.
    source_fields: tuple[InputField, ...]
    # The fields that the network reads, by column name.
    model_fields: dict[str, InputField]
    # The nodes that compute those of `model_fields` that are not source fields.
    nodes: tuple[Node, ...] = ()


def build_graph_inputs(
    dataset: Dataset, rows: Indices, model_fields: Mapping[str, InputField]
) -> GraphInputs:
    """Trace `model_fields` back to the source columns of `dataset`. `rows` are the training rows."""
    operations = build_plan(dataset).select_columns(model_fields).column_operations
    plan = StepPlan(
        tuple(item for item in operations if isinstance(item, FormulaOperation) or item.replacements)
    )
    if not plan.operations:
        return GraphInputs(tuple(model_fields.values()), dict(model_fields))
    source, computed_names = without_steps(dataset), {item.name for item in plan.column_operations}
    source_names = set(plan.find_source_names(model_fields))
    source_only_fields = {
        column.name: _build_source_field(column, source, rows)
        for column in source.table.columns
        if column.name in source_names and (column.name in computed_names or column.name not in model_fields)
    }
    fields = {**model_fields, **source_only_fields}
    default_row = plan.apply_to_table(_build_default_row(fields[name] for name in plan.input_names))[0]
    computed_fields = {
        name: _with_computed_default(field, default_row[name])
        for name, field in model_fields.items()
        if name in computed_names
    }
    sources = {name: _build_source_node(fields[name]) for name in plan.input_names}
    preparation_node = primitive.PreparationNode(
        "Formulas and merges",
        (),
        sources,
        plan.column_operations,
        tuple(computed_fields.values()),
        tuple(source_only_fields.values()),
    )
    return GraphInputs(
        tuple(fields[name] for name in source.table.names if name in source_names),
        {**model_fields, **computed_fields},
        (*sources.values(), preparation_node),
    )


def _build_source_field(column: Column, source: Dataset, rows: Indices) -> InputField:
    # The labels of free text would be rows of the training table.
    if column.column_type is ColumnType.TEXT:
        encoder = CategoricalEncoder(column.name, (), (), False, False, False)
        return build_input_field(fit_input_support(encoder, column.take(slice(0))), source, False)
    return build_input_field(
        fit_input_support(fit_encoder([column], rows).inputs[0], column.take(rows)), source, False
    )


def _build_source_node(field: InputField) -> primitive.NumericInputNode | primitive.CategoricalInputNode:
    title = "Read the columns of the formulas"
    if isinstance(field, CategoricalField):
        label_indices = np.arange(len(field.labels) + 2.0)[:, None]
        return primitive.CategoricalInputNode(title, (f"{field.name}: label index",), field, label_indices)
    return primitive.NumericInputNode(title, (field.name, f"{field.name} is blank"), field, nan)


def _build_default_row(fields: Iterable[InputField]) -> Table:
    return Table(tuple(make_column(field.name, [field.default_value]) for field in fields))


def _with_computed_default(field: InputField, cell: Column) -> InputField:
    if not isinstance(field, CategoricalField):
        return replace(field, default_value=float(cell.values[0]), missing_codes=())
    index = int(find_label_indices(cell, field.labels)[0])
    default_value = (*field.labels, cell.format_cell(0), "")[index]
    return replace(field, default_value=default_value, missing_tokens=frozenset())
