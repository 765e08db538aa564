"""The Simplify operation: prune a run, and turn one pruned candidate into a tested run."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress, scale_progress
from neurosim.data.dataset import Role
from neurosim.data.encoding import TableEncoder
from neurosim.data.splits import Split
from neurosim.engine.ensemble import Ensemble
from neurosim.engine.fit_request import EMPTY_HISTORY, StopReason
from neurosim.model_selection.cross_validation import FoldCollector, build_run, get_training_labels
from neurosim.model_selection.fitting import TrainingSubset, TrialResult
from neurosim.model_selection.fold_models import (
    build_fold_subsets,
    get_stored_fold_models,
    make_refit_split,
    refit_fold_models,
)
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.results.inspection import PrunedCandidate, PruningProvenance, PruningResult
from neurosim.project.run import Run
from neurosim.pruning.distillation import DistillationTask, build_student_experiment
from neurosim.pruning.paths import (
    PruningPath,
    RoundingCandidate,
    create_pruning_paths,
    extend_pruning_paths,
    round_and_refit,
)
from neurosim.settings.pruning import PruningConfig

_MIN_GROUP_COUNT = 20


def get_unsupported_reason(run: Run) -> str | None:
    """Return the reason why `run` cannot be pruned, or None if it can."""
    if run.pruning_provenance is not None:
        return (
            f"This run is already simplified. To try another size, go back to Run "
            f"{run.pruning_provenance.parent_run_number}."
        )
    if run.edit_provenance is not None:
        return "An edited network cannot be simplified, as the result could not be tested. Train a new one."
    if run.requested_experiment.settings.forecast:
        return "A forecast cannot be simplified: its network only corrects a linear forecast."
    splitter = replace(run.effective_experiment.splitter, row_indices=run.split.final_rows)
    if splitter.unit_count < _MIN_GROUP_COUNT:
        noun = "rows" if splitter.groups is None else "groups"
        return (
            f"Simplifying needs at least {_MIN_GROUP_COUNT} training {noun}, so that some can check the "
            f"pruning."
        )
    return None


def prune_run(run: Run, config: PruningConfig) -> ProgressGenerator[PruningResult]:
    """Prune `run` using only its final training rows. Stopping returns the candidates so far."""
    yield Progress("Preparing", 0.0)
    if reason := get_unsupported_reason(run):
        raise UserError(reason)
    task = DistillationTask(run.effective_experiment, run.model, run.split.final_rows, config)
    paths = create_pruning_paths(task)

    def attach_partial_result(progress: Progress) -> Progress:
        return replace(progress, partial=_build_partial_result(paths) if paths[0].candidates else None)

    try:
        yield from map_progress(scale_progress(extend_pruning_paths(paths), 0, 0.85), attach_partial_result)
        candidates = yield from map_progress(
            scale_progress(round_and_refit(_create_rounding_candidates(paths)), 0.85, 1),
            attach_partial_result,
        )
    except StopRequested:
        if not paths[0].candidates:
            raise
        return _build_partial_result(paths)
    return task.build_result(candidates, is_complete=True)


def build_pruned_model(result: PruningResult, candidate: PrunedCandidate) -> Model:
    """Build a `Model` from `candidate`, with only the input columns that it uses."""
    first, *later = candidate.network.layers
    weights = np.zeros((1, len(result.encoder.feature_names), first.weights.shape[2]), np.float32)
    weights[:, candidate.feature_indices] = first.weights
    column_weights = {name: weights[:, span] for name, span in result.encoder.get_feature_slices().items()}
    # A model needs at least one input column, even if all are constant.
    used_weights = {name: block for name, block in column_weights.items() if block.any()} or dict(
        [column_weights.popitem()]
    )
    encoder = TableEncoder(
        tuple(
            column_encoder for column_encoder in result.encoder.inputs if column_encoder.name in used_weights
        )
    )
    first = replace(first, weights=np.concatenate(list(used_weights.values()), axis=1))
    return Model(encoder, Ensemble((first, *later)), result.target)


def build_pruned_run(
    run: Run, result: PruningResult, candidate_index: int | None = None
) -> ProgressGenerator[Run]:
    """Return the candidate at `candidate_index`, by default the suggested one, as a tested run.

    The test repeats the whole pruning in each fold, with a teacher that excludes the fold's test rows.
    """
    yield Progress("Preparing", 0.0)
    start_time, candidate_index = (
        time.perf_counter(),
        result.suggested_index if candidate_index is None else candidate_index,
    )
    candidate, is_suggested = (
        result.candidates[candidate_index],
        candidate_index == result.suggested_index and result.is_complete,
    )
    split, teachers = run.split, get_stored_fold_models(run)
    subset = TrainingSubset(
        run.effective_experiment,
        lambda: run.split.final_rows,
        get_training_labels(run.effective_experiment, split),
    )
    final_trial = TrialResult(
        build_pruned_model(result, candidate), EMPTY_HISTORY, StopReason.FINISHED, subset
    )
    if split.tests_final_model:
        models = [final_trial.model]
    else:
        if len(teachers) < max(split.fold_count, 1):
            split = make_refit_split(run)
            teachers = yield from scale_progress(
                refit_fold_models(run, build_fold_subsets(run, split)), 0, 0.3
            )
        config = result.config if result.is_complete else replace(result.config, rounding="none")
        steps = _prune_fold_models(
            run.effective_experiment, split, teachers, config, None if is_suggested else candidate
        )
        models = yield from scale_progress(
            steps, 0.3 * (split is not run.split), 0.95, "Pruning again without the test rows"
        )
    collector = FoldCollector(run.effective_experiment, split)
    for fold, model in enumerate(models):
        collector.add_fold(fold, replace(final_trial, model=model))
    tested_run = yield from scale_progress(build_run(subset, final_trial, collector, True), 0.95, 1)
    if not tested_run.is_complete:
        raise StopRequested
    return replace(
        tested_run,
        requested_experiment=run.requested_experiment,
        effective_experiment=_build_pruned_experiment(run.effective_experiment, final_trial.model),
        title=f"simplified from {run.number}",
        seconds=time.perf_counter() - start_time,
        has_selection_bias=run.has_selection_bias,
        pruning_provenance=PruningProvenance(
            run.number, candidate.parameter_count, not (is_suggested or split.tests_final_model)
        ),
    )


def _build_partial_result(paths: Sequence[PruningPath]) -> PruningResult:
    return paths[0].task.build_result(
        [candidate for path in paths for candidate in path.candidates], is_complete=False
    )


def _create_rounding_candidates(paths: Sequence[PruningPath]) -> list[RoundingCandidate]:
    """Return a rounding candidate for each network in `paths`. Rounding never exceeds the tolerance."""
    result = _build_partial_result(paths)
    error_limit = result.error_limit
    return [
        RoundingCandidate(
            path.task,
            sparse,
            candidate,
            error_limit
            if candidate.error <= error_limit
            else candidate.error + result.allowed_error_increase,
        )
        for path in paths
        for sparse, candidate in zip(path.networks, path.candidates, strict=True)
    ]


def _prune_fold_models(
    experiment: Experiment,
    split: Split,
    teachers: Sequence[Model],
    config: PruningConfig,
    reference: PrunedCandidate | None,
) -> ProgressGenerator[list[Model]]:
    """Return each fold's suggested model, or its first of `reference`'s depth and at most its size."""
    fold_paths = []
    for fold, teacher in enumerate(teachers):
        yield Progress("Preparing", 0.0)
        paths = create_pruning_paths(
            DistillationTask(experiment, teacher, split.get_training_rows(fold), config)
        )
        fold_paths.append(
            [
                path
                for path in paths
                if reference is None or bool(path.neuron_count) == bool(reference.neuron_count)
            ]
        )
    yield from scale_progress(
        extend_pruning_paths(
            [path for paths in fold_paths for path in paths], reference.parameter_count if reference else 0
        ),
        0,
        0.95,
    )
    fold_results, selected = [_build_partial_result(paths) for paths in fold_paths], []
    for paths, result in zip(fold_paths, fold_results, strict=True):
        candidate = paths[0].candidates[-1] if reference else result.candidates[result.suggested_index]
        selected.append(
            next(state for state in _create_rounding_candidates(paths) if state.candidate is candidate)
        )
    candidates = yield from scale_progress(round_and_refit(selected), 0.95, 1)
    return list(map(build_pruned_model, fold_results, candidates, strict=True))


def _build_pruned_experiment(experiment: Experiment, model: Model) -> Experiment:
    """Return `experiment` with the column roles and settings of the pruned `model`."""
    dataset, used_columns = experiment.dataset, model.encoder.get_feature_slices()
    dropped = {column.name for column in experiment.inputs if column.name not in used_columns}
    roles = tuple(
        Role.IGNORED if name in dropped else role
        for name, role in zip(dataset.table.names, dataset.roles, strict=True)
    )
    return build_student_experiment(
        replace(experiment, dataset=replace(dataset, roles=roles)), model.ensemble.layer_sizes[1:-1]
    )
