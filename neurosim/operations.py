"""Entry points of the GUI, CLI and API, which dispatch to the tabular or time-series workflow."""

from collections.abc import Mapping
from dataclasses import replace

from neurosim.core.progress import ProgressGenerator, scale_progress, wrap_blocking_call
from neurosim.data.dataset import Dataset
from neurosim.data.table import Table
from neurosim.data.updating import TableUpdate, update_dataset
from neurosim.forecasting.series_prediction import predict_series_rows
from neurosim.forecasting.training import (
    build_final_experiment,
    estimate_series_seconds,
    search_series,
    train_series,
)
from neurosim.inference.monitoring import RunCheck, check_run
from neurosim.inference.out_of_fold import build_loaded_table_predictions, compute_held_out_predictions
from neurosim.inference.prediction import Predictions
from neurosim.inference.ranking import RankOrder, rank_predictions
from neurosim.inference.table_prediction import build_predictions, predict_tabular_rows
from neurosim.inspection.reasons import add_reasons
from neurosim.model_selection.cross_validation import estimate_test_seconds, train_and_test
from neurosim.model_selection.decisions import get_decision_rule
from neurosim.model_selection.nested_search import estimate_search_seconds, search_and_test
from neurosim.project.changes import describe_changes
from neurosim.project.decision_rule import compute_capacity_threshold
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project, SearchOutcome
from neurosim.project.run import Run
from neurosim.settings.search import get_searched_values

# The user is warned before a job that is estimated to take longer than this.
LONG_JOB_SECONDS = 120


def train_project(project: Project) -> ProgressGenerator[Run]:
    """Train and test. `Progress.partial` is a `TrialResult` while the final model trains."""
    outcome, experiment = project.last_search, project.experiment
    search_runs = [run for run in (outcome.best, outcome.simplest) if run] if outcome else []
    for run in (*search_runs, *project.runs):
        # Reuse the search's nested estimate: plain cross-validation of its choice would have selection bias.
        if (
            run.search_result
            and run.is_complete
            and not describe_changes(run.requested_experiment, experiment)
        ):
            return replace(
                run,
                requested_experiment=experiment,
                effective_experiment=experiment
                if run.effective_experiment is run.requested_experiment
                else run.effective_experiment,
            )
    if not experiment.settings.forecast:
        # The diagnostics read these cached checks, which are too slow for the GUI thread.
        yield from experiment.dataset.find_row_groups()
        yield from wrap_blocking_call("Checking the table", lambda: experiment.dataset.leaking_inputs)
    run = (
        yield from train_series(experiment)
        if experiment.settings.forecast
        else train_and_test(experiment, project.runs)
    )
    return replace(run, has_selection_bias=_has_selection_bias(project))


def _has_selection_bias(project: Project) -> bool:
    """Return whether a search tried this network, or inputs were dropped after importance was computed."""
    experiment, outcome = project.experiment, project.last_search
    searched_values = get_searched_values(experiment.settings)
    if outcome and any(
        candidate.changes == searched_values for candidate in outcome.search_result.candidates
    ):
        return True
    inputs = {column.name for column in (*experiment.inputs, *experiment.deselected_inputs)}
    inspected_experiments = (run.requested_experiment for run in project.runs if run.importance)
    return any(inputs < {column.name for column in earlier.inputs} for earlier in inspected_experiments)


def tune_project(project: Project) -> ProgressGenerator[SearchOutcome]:
    """Run `project.search`. `Progress.partial` is the `SearchResult` so far."""
    if project.settings.forecast:
        return search_series(project.experiment, project.search)
    return search_and_test(project.experiment, project.search, project.runs)


def predict_table(
    run: Run,
    data: Dataset | Table | None,
    mapping: Mapping[str, str] | None = None,
    raw: bool = False,
    has_reasons: bool = False,
    order: RankOrder | None = None,
) -> ProgressGenerator[Predictions]:
    """Predict each row of `data` or, if it is None, the run's own table out of fold.

    `mapping` maps a training column name to a column name in `data`. `raw` adds the untransformed network
    outputs for `data`, except for a time series.
    """
    held_out, end = None, 0.6 if has_reasons else 1
    if data is None:
        held_out = yield from scale_progress(compute_held_out_predictions(run), 0, 0.5)
        steps = scale_progress(build_loaded_table_predictions(run, held_out), 0.5 / end, 1)
    elif run.series is not None:
        steps = build_predictions(run, data, predict_series_rows, mapping or {}, raw=False)
    else:
        steps = build_predictions(run, data, predict_tabular_rows, mapping or {}, raw)
    predictions = yield from scale_progress(steps, 0, end)
    if has_reasons:
        predictions = yield from scale_progress(add_reasons(run, predictions, held_out), end, 1)
    return rank_predictions(run, predictions, order) if order else predictions


def update_table(
    project: Project, incoming: Dataset, is_append: bool
) -> ProgressGenerator[tuple[TableUpdate, RunCheck | None]]:
    """Compute the updated dataset, and check the current run on its new rows. `project` is unchanged."""
    setting_names = project.settings.get_column_specs()
    update = yield from wrap_blocking_call(
        "Updating the table", lambda: update_dataset(project.dataset, incoming, is_append, setting_names)
    )
    run = project.current_run
    return update, (yield from check_run(run, update, predict_table)) if run else None


def find_capacity_threshold(
    run: Run, data: Dataset | Table | None, mapping: Mapping[str, str] | None, capacity: int
) -> ProgressGenerator[float]:
    """Return the decision threshold that selects the `capacity` most probable rows of `data`."""
    probabilities = run.model.target.compute_scores((yield from predict_table(run, data, mapping)).values)
    return compute_capacity_threshold(probabilities[:, get_decision_rule(run).positive_index], capacity)


def estimate_job_seconds(project: Project, is_search: bool = False) -> float:
    """Estimate the duration of `train_project` or `tune_project`, and raise their validation errors."""
    if project.settings.forecast:
        return estimate_series_seconds(project.experiment, project.search if is_search else None)
    return (
        estimate_search_seconds(project.experiment, project.search)
        if is_search
        else estimate_test_seconds(project.experiment)
    )


def build_effective_experiment(experiment: Experiment) -> Experiment:
    """Return what the network trains on: `experiment` itself or, for a series, its lag features."""
    return (
        build_final_experiment(experiment)
        if experiment.settings.forecast and not experiment.is_time_ordered
        else experiment
    )
