"""The regularization that acts on a fit, by name."""

from neurosim.core.formatting import format_list, format_number
from neurosim.engine.fit_request import EarlyStoppingMode
from neurosim.engine.fit_state import build_parameter_layout, supports_adaptive_training
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.engine.skip_connection import supports_skip_connection
from neurosim.model_selection.fitting import Trial


def describe_regularization(trial: Trial, has_validation_rows: bool) -> str:
    """Return a sentence that names everything that regularizes the fit of `trial`."""
    experiment, request = trial.experiment, trial.build_requests()[0]
    config, names = experiment.training_config, []
    if has_validation_rows and config.early_stopping != EarlyStoppingMode.OFF:
        names.append("early stopping")
    if request.decay:
        names.append(f"weight decay of {format_number(request.decay, 2)}")
    if config.bayesian and OPTIMIZERS[config.optimizer].supports_bayesian_decay:
        names.append("Bayesian weight decay")
    if config.weight_limit is not None:
        names.append(f"a weight limit of {format_number(config.weight_limit)}")
    if has_validation_rows and supports_adaptive_training(request, config):
        if request.is_decay_automatic:
            names += ["adaptive weight decay", "L1 shrinkage of input weights and feature scales"]
        names += ["feature screening", "weight averaging"]
        layout = build_parameter_layout(request, request.input_count, request.output_count)
        if supports_skip_connection(
            request, layout, experiment.build_objective(trial.subset.target.interpreter)
        ):
            names.append("blending with ridge regression")
    if (member_count := request.architecture.member_count) > 1:
        names.append(f"averaging of {member_count} networks")
    return f"Regularization: {format_list(names, len(names)) if names else 'none'}."
