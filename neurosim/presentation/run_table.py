"""The table of a project's runs, with their scores and the settings in which they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.table import Table, make_table
from neurosim.model_selection.diagnosis import Diagnosis, Fit
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.presentation.run_names import list_changed_settings, name_runs
from neurosim.project.run import Run
from neurosim.settings.settings import Settings
from neurosim.settings.spec import SettingSpec, get_setting_specs

_FIT_LABELS = {
    Fit.DIVERGED: "Diverged",
    Fit.OVERFITTING: "Overfitting",
    Fit.UNDERFITTING: "Underfitting",
    Fit.NO_SIGNAL: "No signal",
    Fit.ADEQUATE: "Adequate",
}


def build_run_table(runs: Sequence[Run], metric: Metric) -> ProgressGenerator[Table]:
    """Build the table with one row per run. A run of the other task has no score by `metric`."""
    errors, fits = np.full((3, len(runs)), np.nan), []
    for index, run in enumerate(runs):
        yield Progress("Scoring", index / len(runs))
        evaluation = evaluate_run(run.at_horizon, metric)
        fits.append(_FIT_LABELS[Diagnosis(evaluation).fit] if evaluation else "Not tested")
        if evaluation and evaluation.metric is metric:
            errors[:, index] = (
                evaluation.error.value,
                evaluation.naive_error.value,
                # A training error is one step ahead, so it is not comparable with that of a backtest.
                np.nan if evaluation.run.out_of_fold_backtest else evaluation.compute_training_error(),
            )
    test, baseline, training = metric.convert_to_axis(errors)
    columns: dict[str, Any] = {
        "Run": np.array([run.number for run in runs]),
        "Name": list(name_runs(runs).values()),
        metric.axis_title: test,
        "Baseline": baseline,
        "Training": training,
        "Diagnosis": fits,
    }
    if len({run.model.target.names for run in runs}) > 1:
        columns["Target"] = [", ".join(run.model.target.names) for run in runs]
    for name in list_differing_settings(runs):
        spec = get_setting_specs(Settings)[name]
        columns[spec.label] = _build_setting_cells(
            spec, [getattr(run.requested_experiment.settings, name) for run in runs]
        )
    columns["Inputs"] = np.array([len(run.model.encoder.inputs) for run in runs])
    columns["Weights"] = np.array(
        [(run.pruning_provenance or summarize_trained_network(run.model)).parameter_count for run in runs]
    )
    columns["Seconds"] = np.round([run.seconds for run in runs], 1)
    return make_table(columns)


def list_differing_settings(runs: Sequence[Run]) -> list[str]:
    """Return the names of the settings that were not the same in the training of all `runs`."""
    first = runs[0].requested_experiment
    names = {name for run in runs for name in list_changed_settings(first, run.requested_experiment)}
    return [name for name in get_setting_specs(Settings) if name in names]


def _build_setting_cells(spec: SettingSpec, values: list[Any]) -> Any:
    """Return numbers if every value is one number, so that the column sorts numerically, and else text."""
    scalars = [value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values]
    if spec.type in (int, float) and all(isinstance(value, int | float) for value in scalars):
        return np.array(scalars, dtype=float)
    return list(map(spec.format_value, values))
