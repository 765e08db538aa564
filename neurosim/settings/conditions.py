"""Predicates for `SettingSpec.applies_when` and `SettingSpec.is_live_when`."""

from neurosim.data.splits import SplitMethod
from neurosim.data.table import ColumnType
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.interpreters import INTERPRETERS
from neurosim.settings.context import ExperimentView


def predicts_classes(experiment: ExperimentView) -> bool:
    return experiment.is_classification and not experiment.settings.forecast


def predicts_numbers(experiment: ExperimentView) -> bool:
    return not predicts_classes(experiment)


def has_memberships(experiment: ExperimentView) -> bool:
    return predicts_classes(experiment) and INTERPRETERS[experiment.settings.interpreter].has_memberships


def uses_mini_batches(experiment: ExperimentView) -> bool:
    return not OPTIMIZERS[experiment.settings.optimizer].is_full_batch


def uses_holdout(experiment: ExperimentView) -> bool:
    return experiment.split_method in (SplitMethod.HOLDOUT, SplitMethod.REPEATED_HOLDOUT)


def infers_groups(experiment: ExperimentView) -> bool:
    return not (experiment.settings.forecast or experiment.settings.group_column)


def has_date_column(experiment: ExperimentView) -> bool:
    """Return whether a table that is not forecast as a series has a date column, of any role."""
    column_types = (column.column_type for column in experiment.dataset.table.columns)
    return not experiment.settings.forecast and ColumnType.DATE in column_types


def has_single_hidden_activation(experiment: ExperimentView) -> bool:
    """Return whether there are hidden layers that share one activation, so that one field can edit it."""
    return experiment.settings.hidden != () and len(set(experiment.settings.activation)) == 1


def is_epsilon_live(trained: ExperimentView, new: ExperimentView) -> bool:
    is_used_by_loss = trained.measure in ("reliability", "tolerance")
    return not is_used_by_loss and trained.settings.interpreter == new.settings.interpreter
