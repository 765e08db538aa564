"""Runs whose weights were set by hand, or trained on from given weights. None of them has a test score."""

import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import EMPTY_HISTORY, EarlyStoppingMode, FitRequest, StopReason
from neurosim.model_selection.cross_validation import (
    compute_model_error,
    get_training_labels,
    subsample_rows,
)
from neurosim.model_selection.fitting import TrainingSubset, Trial, TrialResult, fit_trials
from neurosim.model_selection.splitting import select_split
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.project import Project
from neurosim.project.results.editing import EditProvenance
from neurosim.project.run import Run
from neurosim.project.validation import validate_experiment
from neurosim.settings.settings import Settings
from neurosim.simulator.editable_network import EditableNetwork

# The settings that can change between a run and its continuation: they affect neither the rows nor the loss.
CONTINUATION_SETTINGS = (
    "optimizer",
    "learning_rate",
    "momentum",
    "batch_size",
    "epochs",
    "check_every",
    "patience",
    "weight_decay",
    "bayesian",
)


def has_unseen_validation_rows(run: Run) -> bool:
    """Return whether the settings of `run` reproduce the validation rows that its weights never saw."""
    if run.edit_provenance is not None:
        return run.edit_provenance.has_unseen_validation_rows
    return run.search_result is None and run.pruning_provenance is None


def build_run_subset(run: Run) -> TrainingSubset:
    """Return the training rows of the final model of `run`, with that model's own preprocessing."""
    settings = replace(run.effective_experiment.settings, members=run.model.ensemble.member_count, restarts=1)
    if not has_unseen_validation_rows(run):
        settings = replace(settings, early_stopping=EarlyStoppingMode.OFF, validation_share=None)
    subset = TrainingSubset(
        run.effective_experiment.with_settings(settings),
        lambda: run.split.final_rows,
        run.model.target.labels,
    )
    subset.encoder, subset.target = run.model.encoder, run.model.target
    return subset


def is_untrained_edit(run: Run) -> bool:
    return run.edit_provenance is not None and not len(run.history.epochs)


def build_edited_run(parent: Run, network: EditableNetwork) -> Run:
    """Return a run of `network` on the rows of `parent`, without any result computed from `parent`."""
    model, experiment = replace(parent.model, ensemble=network.ensemble), parent.effective_experiment
    edits = parent.edit_provenance
    parent_number = edits.parent_run_number if edits and is_untrained_edit(parent) else parent.number
    return Run(
        parent.requested_experiment,
        experiment,
        parent.split,
        model,
        EMPTY_HISTORY,
        StopReason.FINISHED,
        compute_model_error(model, experiment, subsample_rows(parent.split.final_rows)),
        title=f"edited from {parent_number}",
        series=parent.series and replace(parent.series, backtest=None),
        edit_provenance=EditProvenance(
            parent_number,
            network.frozen_indices,
            np.array(list(network.frozen.values()), float),
            has_unseen_validation_rows(parent),
        ),
    )


def apply_network_edit(project: Project, network: EditableNetwork) -> Project:
    """Store `network`, an edit of the current run, as a new run. Further edits update that run."""
    parent = project.get_run()
    run = build_edited_run(parent, network)
    if is_untrained_edit(parent):
        return project.with_updated_run(replace(run, number=parent.number, title=parent.title))
    return project.with_run(run)


def create_blank_run(project: Project) -> ProgressGenerator[Run]:
    """Return a run of the project's architecture whose weights and biases are all 0."""
    yield Progress("Preparing", 0.0)
    if project.settings.forecast:
        raise UserError("A forecast cannot be built by hand. Train it first, then edit its weights.")
    validate_experiment(project.experiment)
    experiment, split = select_split(project.experiment, project.runs)
    subset = TrainingSubset(experiment, lambda: split.final_rows, get_training_labels(experiment, split))
    architecture = experiment.resolve_architecture(subset.row_count, subset.output_count)
    sizes = len(subset.encoder.feature_names), *architecture.hidden_sizes, subset.output_count
    shapes = [(architecture.member_count, *pair) for pair in pairwise(sizes)]
    layers = (
        Layer(np.zeros(shape, np.float32), np.zeros(shape[::2], np.float32), activation, steepness)
        for shape, activation, steepness in zip(
            shapes, architecture.activations, architecture.steepness, strict=True
        )
    )
    model = Model(subset.encoder, Ensemble(tuple(layers)), subset.target)
    return Run(
        project.experiment,
        experiment,
        split,
        model,
        EMPTY_HISTORY,
        StopReason.FINISHED,
        compute_model_error(model, experiment, subsample_rows(split.final_rows)),
        title="built by hand",
        edit_provenance=EditProvenance(None, np.empty(0, np.int64), np.empty(0)),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _WarmStartTrial(Trial):
    model: Model
    network: EditableNetwork

    def build_requests(self) -> list[FitRequest]:
        (request,) = super().build_requests()
        return [
            replace(
                request,
                architecture=self.model.architecture,
                initial_ensemble=self.network.ensemble,
                frozen_mask=self.network.frozen_masks.flatten_parameters(),
            )
        ]


def continue_training(parent: Run, network: EditableNetwork, settings: Settings) -> ProgressGenerator[Run]:
    """Train `network` on the training rows of `parent`, with the `CONTINUATION_SETTINGS` of `settings`."""
    yield Progress("Preparing", 0.0)
    start_time = time.perf_counter()

    def update_settings(experiment: Experiment) -> Experiment:
        changes = {name: getattr(settings, name) for name in CONTINUATION_SETTINGS}
        return experiment.with_settings(replace(experiment.settings, **changes))

    requested = update_settings(parent.requested_experiment)
    is_derived = parent.effective_experiment is not parent.requested_experiment
    parent = replace(
        parent,
        requested_experiment=requested,
        effective_experiment=update_settings(parent.effective_experiment) if is_derived else requested,
    )
    subset, results = build_run_subset(parent), list[TrialResult]()
    trial = _WarmStartTrial(subset, subset.experiment, is_monitored=True, model=parent.model, network=network)
    yield from fit_trials([trial], lambda _, result: results.append(result))
    if not results:
        raise StopRequested
    run = build_edited_run(parent, replace(network, ensemble=results[0].model.ensemble))
    assert run.edit_provenance is not None
    return replace(
        run,
        history=results[0].history,
        stop_reason=results[0].stop_reason,
        seconds=time.perf_counter() - start_time,
        title=f"continued from {parent.number}",
        edit_provenance=replace(run.edit_provenance, parent_run_number=parent.number),
    )
