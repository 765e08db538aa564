"""Validation of an `Experiment` before training. Failures raise `UserError`."""

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_number
from neurosim.data import limits
from neurosim.data.encoding import get_numeric_values, is_constant_range
from neurosim.data.preparation import validate_formula_inputs
from neurosim.data.table import ColumnType
from neurosim.project.experiment import Experiment
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs

MAX_HIDDEN_LAYERS = 32
# Squared errors, and their sums, must neither overflow nor underflow.
_MAX_TARGET_MAGNITUDE = 1e140


def validate_experiment(experiment: Experiment) -> None:
    """Raise `UserError` if the data or settings of `experiment` cannot be trained."""
    validate_data(experiment)
    _validate_special_columns(experiment)
    settings = experiment.settings
    if len(settings.hidden or ()) > MAX_HIDDEN_LAYERS:
        raise UserError(f"A network can have up to {MAX_HIDDEN_LAYERS} hidden layers.")
    checks = [
        (spec.check_order, name)
        for name, spec in get_setting_specs(Settings).items()
        if spec.check_choice and spec.check_order is not None
    ]
    for _, name in sorted(checks):
        if reason := get_unsupported_choice_reason(experiment, name, getattr(settings, name)):
            raise UserError(reason)
    if experiment.is_classification and (settings.epsilon or 0) > (
        max_epsilon := experiment.build_interpreter().max_epsilon
    ):
        raise UserError(f"With this interpreter ε can be at most {format_number(max_epsilon)}. Lower it.")
    parameter_count = experiment.parameter_count * experiment.member_count
    if parameter_count > limits.MAX_WEIGHTS:
        raise UserError(
            f"This ensemble would have {parameter_count:,} weights, and the limit is "
            f"{limits.MAX_WEIGHTS:,}. "
            "Use fewer neurons, inputs or members."
        )


def validate_data(experiment: Experiment) -> None:
    """Raise `UserError` if `experiment` lacks usable rows, inputs or a learnable target."""
    dataset, rows = experiment.dataset, experiment.dataset.usable_rows
    if dataset.table.row_count < 2:
        raise UserError("Only 1 row was read: too few to learn from.")
    if not dataset.targets:
        raise UserError("Choose the target: the column that the network should predict.")
    validate_formula_inputs(dataset)
    if not experiment.inputs:
        raise UserError(
            "No column is an input. Make one an input, or forecast the target from its own past "
            "(on the command line: --input COLUMN, or --lags N)."
        )
    if len(rows) < 2:
        raise UserError(
            f"Only {format_count(len(rows), 'row')} with a target can be used: too few to learn from."
        )
    if experiment.is_classification:
        validate_classes(experiment)
    else:
        _validate_regression_targets(experiment)


def _validate_regression_targets(experiment: Experiment) -> None:
    dataset, rows = experiment.dataset, experiment.dataset.usable_rows
    for target in dataset.targets:
        if target.column_type is not ColumnType.NUMBER:
            raise UserError(f'The target "{target.name}" does not hold numbers. Predict it as classes.')
        values = target.values[rows]
        if is_constant_range(values.min(), values.max()):
            raise UserError(
                f'The target "{target.name}" is the same in every row: there is nothing to learn.'
            )
        if not 1 / _MAX_TARGET_MAGNITUDE < np.abs(values).max() < _MAX_TARGET_MAGNITUDE:
            raise UserError(
                f'"{target.name}" reaches {format_number(np.abs(values).max())}, a size at which errors '
                f"cannot be "
                "computed. Correct that value, or use other units."
            )
        if experiment.settings.log_target and values.min() <= 0:
            raise UserError(f'"{target.name}" has values of zero or less, which have no logarithm.')


def validate_classes(experiment: Experiment) -> None:
    if len(experiment.dataset.targets) != 1:
        raise UserError("Classes are predicted one column at a time. Choose a single target.")
    name, class_count = experiment.dataset.targets[0].name, len(experiment.labels)
    if class_count == 1:
        raise UserError(
            f'The target "{name}" has only one class, "{experiment.labels[0]}": nothing to tell apart.'
        )
    if class_count > limits.MAX_CLASSES:
        raise UserError(
            f'The target "{name}" has {class_count:,} classes, and the limit is {limits.MAX_CLASSES:,}. '
            "Choose another target, or predict it as a number."
        )
    if class_count == len(experiment.dataset.usable_rows) > 10:
        raise UserError(f'Every row has a different "{name}", so no class can be learned. Check the target.')


def _validate_special_columns(experiment: Experiment) -> None:
    settings, table, rows = experiment.settings, experiment.dataset.table, experiment.dataset.usable_rows
    for name, specs in settings.get_column_specs().items():
        is_target = any(spec.column_role for spec in specs) and table[name] in experiment.dataset.targets
        if (
            is_target
            and name in (settings.group_column, settings.offset_column)
            and name != settings.weight_column
        ):
            raise UserError(f'"{name}" is the target, so it cannot also group the rows or start the answer.')
    if settings.weight_column:
        weights = get_numeric_values(table[settings.weight_column], rows)
        if len(invalid_rows := rows[~(weights >= 0)]):
            raise UserError(
                f'Row weights must be zero or more: see "{settings.weight_column}", row '
                f"{invalid_rows[0] + 1}."
            )
        if not weights.any():
            raise UserError(f'Every row weight in "{settings.weight_column}" is zero.')
    if settings.offset_column and not experiment.is_classification:
        offsets = get_numeric_values(table[settings.offset_column], rows)
        if len(invalid_rows := rows[~(offsets > (0 if settings.log_target else -np.inf))]):
            raise UserError(f'"{settings.offset_column}" has no usable number in row {invalid_rows[0] + 1}.')


def get_unsupported_choice_reason(experiment: Experiment, name: str, choice: str | None) -> str | None:
    """Return why setting `name` cannot be `choice` given the other settings, or None if it can."""
    check_choice = get_setting_specs(Settings)[name].check_choice
    try:
        return check_choice(experiment, choice) if check_choice and choice is not None else None
    except UserError as error:
        return str(error)
