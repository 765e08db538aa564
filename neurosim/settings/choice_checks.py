"""Functions for `SettingSpec.check_choice`. Each returns why `choice` is unsupported, or None."""

from dataclasses import replace

from neurosim.analysis.metrics import METRICS
from neurosim.core.formatting import format_list
from neurosim.data.drift import MIN_DATE_COUNT
from neurosim.data.splits import SplitMethod
from neurosim.engine.activations import ACTIVATIONS, OUTPUT_ACTIVATIONS
from neurosim.engine.losses import LOSSES
from neurosim.engine.optimizers import get_unsupported_reason
from neurosim.interpreters import INTERPRETERS
from neurosim.settings.conditions import predicts_classes
from neurosim.settings.context import ExperimentView


def check_interpreter(experiment: ExperimentView, choice: str) -> str | None:
    if experiment.is_classification:
        INTERPRETERS[choice](len(experiment.labels))
    return None


def check_output_activation(experiment: ExperimentView, choice: str) -> str | None:
    interpreter_class = INTERPRETERS[experiment.settings.interpreter]
    allowed = interpreter_class.activations if experiment.is_classification else OUTPUT_ACTIVATIONS
    if choice in allowed:
        return None
    purpose = (
        f"the {interpreter_class.label} interpreter" if experiment.is_classification else "a numeric target"
    )
    options = format_list([ACTIVATIONS[key].label for key in allowed])
    return f"{ACTIVATIONS[choice].label} outputs do not suit {purpose}. {options} do."


def check_loss(experiment: ExperimentView, choice: str) -> str | None:
    loss, output = LOSSES[choice], experiment.settings.output_activation
    if loss.needs_classes and not experiment.is_classification:
        return "This error measure is for classes. For numbers choose another, such as mean squared error."
    if loss.needs_bounded_outputs and output and not ACTIVATIONS[output].is_bounded:
        return f"{loss.label} needs bounded outputs. Change the output activation from {output}."
    if choice == "tolerance" and not experiment.is_classification and experiment.settings.log_target:
        return "A tolerance in the target's units cannot apply to its logarithm."
    return None


def check_score(experiment: ExperimentView, choice: str) -> str | None:
    metric = METRICS[choice]
    if metric.is_classification == predicts_classes(experiment):
        return None
    if metric.is_classification:
        return f"{metric.label} is a score for classification. For regression choose another, such as RMSE."
    return f"{metric.label} is a score for regression. For classification choose another, such as accuracy."


def check_optimizer(experiment: ExperimentView, choice: str) -> str | None:
    candidate = experiment.with_settings(replace(experiment.settings, optimizer=choice))
    objective = candidate.build_objective(candidate.interpreter)
    row_count = len(experiment.dataset.usable_rows)
    return get_unsupported_reason(
        choice,
        objective,
        experiment.parameter_count,
        row_count,
        experiment.output_count,
        experiment.settings.weight_limit,
    )


def check_test_order(experiment: ExperimentView, choice: str) -> str | None:
    if choice != "time" or experiment.is_time_ordered or experiment.settings.forecast:
        return None
    if not experiment.dataset.ordering_dates:
        return f"A test forward in time needs a date column with at least {MIN_DATE_COUNT} different dates."
    if experiment.split_method in (SplitMethod.REPEATED_HOLDOUT, SplitMethod.LEAVE_ONE_OUT):
        return "Only hold-out and K-fold can test forward in time. Change the test method or the test order."
    return None


def check_test_method(experiment: ExperimentView, choice: str) -> str | None:
    if experiment.settings.forecast and choice != "auto" and not SplitMethod(choice).supports_forecasting:
        return "A series is tested on its own latest rows. Choose hold-out or K-fold."
    return None
