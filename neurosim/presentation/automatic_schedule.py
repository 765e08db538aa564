"""The values that the engine chooses for the automatic training settings of the final model."""

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.engine.defaults import build_schedule
from neurosim.engine.optimizers import OPTIMIZERS
from neurosim.model_selection.cross_validation import get_training_labels
from neurosim.model_selection.fitting import TrainingSubset, Trial
from neurosim.model_selection.splitting import select_split
from neurosim.operations import build_effective_experiment
from neurosim.presentation.epochs import format_epoch
from neurosim.presentation.regularization import describe_regularization
from neurosim.project.project import Project
from neurosim.project.validation import validate_experiment

# The key of the sentence of `describe_regularization`, which is no setting.
REGULARIZATION_KEY = "regularization"


def describe_automatic_schedule(project: Project) -> dict[str, str]:
    """Return the value of each schedule setting as text, by name; none if `project` cannot be trained."""
    try:
        experiment = build_effective_experiment(project.experiment)
        validate_experiment(experiment)
        experiment, split = select_split(experiment, project.runs)
        subset = TrainingSubset(experiment, lambda: split.final_rows, get_training_labels(experiment, split))
        architecture = experiment.resolve_architecture(subset.row_count, subset.output_count)
    except UserError:
        return {}
    config, validation_count = experiment.training_config, min(map(len, subset.select_validation_indices()))
    is_adaptive = config.is_adaptive_for(architecture) and validation_count > 0
    schedule, steps_per_epoch = build_schedule(
        config, architecture, subset.row_count - validation_count, validation_count, is_adaptive
    )
    intervals = np.diff(schedule.evaluation_steps) / steps_per_epoch
    peak_rate = OPTIMIZERS[config.optimizer].get_peak_learning_rate(config, experiment.feature_count)
    return {
        "learning_rate": f"peak {format_number(peak_rate, 2)}" if peak_rate else "",
        "batch_size": f"{schedule.batch_size:,}" if schedule.batch_size else "all rows",
        "epochs": "up to " * (is_adaptive and config.stops_adaptively)
        + format_epoch(schedule.step_count / steps_per_epoch),
        "check_every": " to ".join(
            dict.fromkeys(format_number(value, 2) for value in (intervals.min(), intervals.max()))
        ),
        "validation_share": format_number(validation_count / subset.row_count, 2),
        REGULARIZATION_KEY: describe_regularization(Trial(subset, experiment), validation_count > 0),
    } | ({"weight_decay": "adaptive"} if is_adaptive else {})
