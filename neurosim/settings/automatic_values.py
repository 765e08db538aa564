"""Functions for `SettingSpec.automatic`. Call them through `Experiment.resolve_setting`."""

from math import prod

from neurosim.analysis import metrics
from neurosim.data.binning import get_default_bin_count
from neurosim.data.splits import SplitMethod
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.defaults import get_default_hidden_sizes, get_default_member_count
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.interpreters import INTERPRETERS
from neurosim.settings.conditions import predicts_classes
from neurosim.settings.context import ExperimentView, FitContext

# Above this row count a single hold-out is precise enough, and ten times faster than 10-fold.
MAX_ROWS_FOR_KFOLD = 5000
MIN_ROWS_FOR_AUTOMATIC_TEST = 10
_MAX_SHALLOW_DECAY = 5e-4


def resolve_hidden_sizes(experiment: ExperimentView, fit: FitContext) -> tuple[int, ...]:
    output_count = fit.output_count or experiment.output_count
    return get_default_hidden_sizes(fit.row_count, len(experiment.inputs), output_count)


def resolve_member_count(experiment: ExperimentView, fit: FitContext) -> int:
    """Return the ensemble size, which is the same in every fold."""
    return get_default_member_count(len(experiment.dataset.usable_rows))


def uses_automatic_bins(experiment: ExperimentView) -> bool:
    """Return whether `bins=None` encodes numbers piecewise linearly: for a deep, fully automatic network."""
    settings = experiment.settings
    return (
        (settings.hidden is None or len(settings.hidden) > 1)
        and settings.weight_decay is None
        and experiment.training_config.is_adaptive
        and not (settings.forecast or experiment.is_time_ordered)
    )


def resolve_bin_count(experiment: ExperimentView, fit: FitContext) -> int:
    if not uses_automatic_bins(experiment):
        return 0
    return get_default_bin_count(fit.row_count, sum(not column.is_labeled for column in experiment.inputs))


def resolve_output_activation(experiment: ExperimentView, fit: FitContext) -> str:
    if not experiment.is_classification:
        return "linear"
    first, *others = INTERPRETERS[experiment.settings.interpreter].activations
    # Softmax is made for Kullback–Leibler; other measures train better on independent outputs.
    return others[0] if first == "softmax" and experiment.settings.measure not in (None, "kl") else first


def resolve_measure(experiment: ExperimentView, fit: FitContext) -> str:
    settings = experiment.settings
    needs_mse = (
        OPTIMIZERS[settings.optimizer].requires_mse
        or not ACTIVATIONS[experiment.output_activation].is_bounded
    )
    default_measure = INTERPRETERS[settings.interpreter].default_loss_key
    return "mse" if needs_mse or not experiment.is_classification else default_measure


def resolve_epsilon(experiment: ExperimentView, fit: FitContext) -> float:
    """Return ε, which is larger for Kullback–Leibler loss because that saturates the outputs."""
    fraction = 0.95 if experiment.measure == "kl" else 0.5
    return fraction * (fit.interpreter or experiment.build_interpreter()).max_epsilon


def resolve_score(experiment: ExperimentView, fit: FitContext) -> str:
    """Return the key of the metric that matches what training aims at."""
    if not predicts_classes(experiment):
        return metrics.RMSE.key
    return (metrics.BALANCED_ACCURACY if experiment.settings.balance_classes else metrics.ACCURACY).key


def resolve_weight_decay(experiment: ExperimentView, fit: FitContext) -> float:
    """Return the L2 penalty: of order 1/`fit.row_count` for a linear model, and 0 for a deep network."""
    hidden = experiment.settings.hidden
    if hidden is not None and len(hidden) == 1 and experiment.is_classification:
        return min(_MAX_SHALLOW_DECAY, 0.5 / fit.row_count) * experiment.training_config.is_adaptive
    if hidden != ():
        return 0.0
    return (0.5 if experiment.is_classification else 1.0) / fit.row_count


def resolve_test_method(experiment: ExperimentView, fit: FitContext) -> SplitMethod:
    if _is_truth_table(experiment):
        return SplitMethod.NONE
    # Under drift one hold-out is not precise at any row count: it tests a single, long extrapolation.
    if experiment.time_order_column is not None:
        return SplitMethod.KFOLD
    is_large = len(experiment.dataset.usable_rows) > MAX_ROWS_FOR_KFOLD
    if is_large or experiment.is_time_ordered or experiment.settings.forecast:
        return SplitMethod.HOLDOUT
    return SplitMethod.KFOLD


def _is_truth_table(experiment: ExperimentView) -> bool:
    """Return whether a small table lists every input combination, as XOR does, so no row can be new."""
    rows = experiment.dataset.usable_rows
    if len(rows) >= MIN_ROWS_FOR_AUTOMATIC_TEST or len(experiment.inputs) < 2:
        return False
    cells = [column.values[rows].tolist() for column in experiment.inputs]
    return len(set(zip(*cells, strict=True))) == prod(len(set(values)) for values in cells) >= 4
