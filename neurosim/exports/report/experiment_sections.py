"""Report sections that describe a run's experiment: the data, the network and the settings."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosim.core.formatting import format_count, format_list, format_number, format_percent
from neurosim.data.dataset import Role
from neurosim.data.issues import DataIssue
from neurosim.data.step_plan import describe_step
from neurosim.data.table import Column, ColumnType
from neurosim.engine.activations import ACTIVATIONS
from neurosim.exports.report.blocks import (
    MAX_TABLE_ROWS,
    Block,
    DiagnosticBlock,
    TextBlock,
    build_table_block,
)
from neurosim.presentation.diagnostics import Severity
from neurosim.presentation.forecasting import describe_forecast_model
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.presentation.row_usage import describe_used_rows
from neurosim.project.run import Run
from neurosim.settings.context import FitContext
from neurosim.settings.settings import Settings
from neurosim.settings.spec import ReportPolicy, get_setting_specs

_ROLE_LABELS = {Role.TARGET: "Target", Role.INPUT: "Input", Role.ID: "Identifier", Role.IGNORED: "Not used"}


def build_data_section(run: Run, data_issues: Sequence[DataIssue]) -> Iterator[Block]:
    dataset, table = run.requested_experiment.dataset, run.requested_experiment.dataset.table
    sentence = (
        f'"{dataset.name}" has {format_count(len(table.columns), "column")}. {describe_used_rows(dataset)}'
    )
    if run.effective_experiment.is_classification:
        # The requested experiment has no rows of a test file.
        experiment = run.requested_experiment
        class_counts = np.bincount(experiment.class_indices[dataset.usable_rows]).tolist()
        class_summaries = [
            f'"{label}" ({format_count(class_size, "row")}, {format_percent(class_size / sum(class_counts))})'
            for label, class_size in zip(experiment.labels, class_counts, strict=True)
        ]
        sentence += f" The classes are {format_list(class_summaries, 10)}."
    yield TextBlock(sentence)
    if dataset.steps:
        steps = [(str(number), describe_step(step)) for number, step in enumerate(dataset.steps, 1)]
        yield build_table_block(
            ("Step", "Preparation"), steps[:MAX_TABLE_ROWS], len(steps), title="Preparation steps"
        )
    roles = _get_effective_roles(run)
    ordered = sorted(table.columns, key=lambda column: list(_ROLE_LABELS).index(roles[column]))[
        :MAX_TABLE_ROWS
    ]
    rows = [
        (
            c.name,
            _format_role(run, c, roles[c]),
            c.column_type.capitalize(),
            f"{c.missing.sum():,}",
            _summarize_column(run, c, roles[c]),
        )
        for c in ordered
    ]
    yield build_table_block(
        ("Column", "Use", "Type", "Blanks", "Values"), rows, len(table.columns), title="Columns"
    )
    # Issues that are not warnings announce preprocessing, whose result the table above already shows.
    yield from (
        DiagnosticBlock(issue.message, severity=Severity.WARNING) for issue in data_issues if issue.is_warning
    )
    if notes := (*dataset.read_notes, *(run.series.notes if run.series else ())):
        yield TextBlock(" ".join(notes), is_note=True)


def _get_effective_roles(run: Run) -> dict[Column, Role]:
    """Return each column's role in the model. Settings, forecasting and pruning can drop inputs."""
    dataset = run.requested_experiment.dataset
    used_names = set(run.series.layout.inputs if run.series else (x.name for x in run.model.encoder.inputs))
    return {
        column: Role.IGNORED if role is Role.INPUT and column.name not in used_names else role
        for column, role in zip(dataset.table.columns, dataset.roles, strict=True)
    }


def _format_role(run: Run, column: Column, role: Role) -> str:
    for spec in run.requested_experiment.settings.get_column_specs().get(column.name, ()):
        if spec.column_role:
            return spec.column_role
    if run.series is None:
        return _ROLE_LABELS[role]
    layout = run.series.layout
    names_by_label = {
        "Time": layout.time_source_columns,
        "Series": layout.series_columns,
        "Known input": layout.known_inputs,
    }
    return next(
        (label for label, names in names_by_label.items() if column.name in names), _ROLE_LABELS[role]
    )


def _summarize_column(run: Run, column: Column, role: Role) -> str:
    """Summarize the values of `column`. Labels of unused columns are omitted: they may be personal data."""
    non_missing = column.take(np.flatnonzero(~column.missing))
    is_class = role is Role.TARGET and run.effective_experiment.is_classification
    if not len(non_missing.values):
        return ""
    if column.is_labeled or is_class:
        non_missing = non_missing.as_category()
        labels = [non_missing.labels[code] for code in np.flatnonzero(np.bincount(non_missing.values))]
        return (
            format_list(labels)
            if role in (Role.INPUT, Role.TARGET)
            else format_count(len(labels), "different value")
        )
    min_index, max_index = int(non_missing.values.argmin()), int(non_missing.values.argmax())
    if column.column_type is ColumnType.DATE or role is Role.ID:
        return f"{non_missing.format_cell(min_index)} to {non_missing.format_cell(max_index)}"
    statistics = (non_missing.values[min_index], non_missing.values[max_index], np.median(non_missing.values))
    lowest, highest, median = (format_number(value, 4) for value in statistics)
    return f"{lowest} to {highest} {column.unit}".rstrip() + f", median {median}"


def build_network_section(run: Run) -> Iterator[Block]:
    ensemble = run.model.ensemble
    *hidden, last = (
        (x.biases.shape[1], f"{ACTIVATIONS[x.activation].label} neuron") for x in ensemble.layers
    )
    parameter_text = format_count(
        (run.pruning_provenance or summarize_trained_network(run.model)).parameter_count, "weight"
    )
    subject = "The linear model" if run.model.is_linear else "The network"
    if ensemble.member_count > 1:
        subject = f"The prediction is the average of an ensemble of {ensemble.member_count}. Each member"
    layers = [format_count(*layer) for layer in hidden]
    if len(hidden) > 1 and len(set(layers)) == 1:
        hidden_description = f"{len(hidden)} hidden layers of {layers[0]}"
    else:
        hidden_description = (
            f"{format_count(len(hidden), 'hidden layer')} of {format_list(layers, 99)}"
            if hidden
            else "no hidden layer"
        )
    sentence = (
        f"{subject} has {format_count(ensemble.layer_sizes[0], 'input signal')}, {hidden_description} "
        f"and an output layer of {format_count(*last)}, with {parameter_text}."
    )
    if run.pruning_provenance:
        sentence += (
            f" It was made by simplifying run {run.pruning_provenance.parent_run_number}, whose "
            f"settings follow."
        )
    yield TextBlock(f"{describe_forecast_model(run)} {sentence}" if run.series else sentence)
    yield build_table_block(
        ("Setting", "Value", "Meaning"),
        list(_iter_setting_rows(run)),
        title="Settings (all others are at their defaults)",
        is_detail=True,
    )


def _iter_setting_rows(run: Run) -> Iterator[tuple[str, str, str]]:
    experiment, target = run.effective_experiment, run.model.target
    fit = FitContext(len(run.split.final_rows), interpreter=target.interpreter)
    for name, spec in get_setting_specs(Settings).items():
        value = getattr(run.requested_experiment.settings, name)
        is_always_listed = spec.report_policy is ReportPolicy.IF_APPLICABLE and spec.applies_when(experiment)
        if spec.report_policy is ReportPolicy.NEVER or (value == spec.default and not is_always_listed):
            continue
        if spec.is_automatic(value):
            text = f"{spec.format_value(experiment.resolve_setting(name, fit))} (automatic)"
        else:
            text = spec.format_value(value)
        yield spec.label, text, spec.help
