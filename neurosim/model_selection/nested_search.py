"""Hyperparameter search of a `SearchConfig`, tested by nested cross-validation."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress, scale_progress
from neurosim.data.splits import Split, SplitMethod, make_split
from neurosim.engine.fit_request import EarlyStoppingMode, StopReason
from neurosim.model_selection.cross_validation import (
    FoldCollector,
    build_run,
    build_training_subsets,
    subsample_rows,
)
from neurosim.model_selection.fitting import (
    TrainingSubset,
    TrialResult,
    estimate_fit_seconds,
    fit_trials,
)
from neurosim.model_selection.outcomes import build_outcomes
from neurosim.model_selection.splitting import select_split
from neurosim.project.experiment import Experiment
from neurosim.project.project import SearchOutcome
from neurosim.project.run import Run
from neurosim.project.validation import validate_experiment
from neurosim.settings.search import (
    Candidate,
    SearchConfig,
    SearchResult,
    SelectionMethod,
    count_candidates_until_early_stop,
    list_candidates,
)

# The search is repeated in every outer fold, so the default is few folds, or a hold-out on a large table.
_MAX_OUTER_FOLDS = 5
_MAX_ROWS_FOR_OUTER_KFOLD = 1000
# Candidates are trained, and reported as progress, in batches of about this many networks.
_NETWORKS_PER_BATCH = 200


def search_and_test(
    requested: Experiment, search: SearchConfig, previous_runs: Iterable[Run] = ()
) -> ProgressGenerator[SearchOutcome]:
    """Run nested cross-validation. If stopped, keep the finished candidates and outer folds."""
    yield Progress("Preparing", 0.0)
    experiment, split, _ = _prepare_search(requested, search, previous_runs)
    return (
        yield from search_on_split(
            requested, experiment, split, search, build_training_subsets(experiment, split)
        )
    )


def search_on_split(
    requested: Experiment,
    experiment: Experiment,
    split: Split,
    search: SearchConfig,
    subsets: Sequence[TrainingSubset],
) -> ProgressGenerator[SearchOutcome]:
    """Search on each of `subsets`: the final model's, then those of the outer folds of `split`."""
    start_time, candidates = time.perf_counter(), _list_valid_candidates(requested, search)
    final_subset, *outer_subsets = subsets
    fraction = 0.97 / (1 + len(outer_subsets))
    deadline = start_time + search.time_limit * fraction
    inner_search = _InnerSearch(final_subset, search)
    search_result, final_results = yield from scale_progress(
        inner_search.run(candidates, deadline, is_monitored=True), 0, fraction
    )
    if not final_results:
        return SearchOutcome(requested, replace(search_result, is_complete=False))
    collectors = [FoldCollector(experiment, split) for _ in final_results]
    outer_results = [final_results] if split.tests_final_model else []
    # To avoid leakage, only the time budget, never the scores, may truncate the outer folds' candidates.
    planned_candidates = candidates[: search_result.planned_count]
    for fold, subset in enumerate(outer_subsets):
        stage = f"Testing the search on test rows: {fold + 1} of {len(outer_subsets)}"
        steps = scale_progress(
            _InnerSearch(subset, search).run(planned_candidates),
            fraction * (fold + 1),
            fraction * (fold + 2),
            stage,
        )
        try:
            _, selected_results = yield from map_progress(
                steps, lambda progress: replace(progress, partial=search_result)
            )
        except StopRequested:
            break
        if not selected_results:
            break
        outer_results.append(selected_results)
    runs = []
    for selection_index, (candidate, title) in enumerate(
        [(search_result.best, EarlyStoppingMode.KEEP_BEST), (search_result.simplest, "simplest")]
    ):
        for fold, selected_results in enumerate(outer_results):
            collectors[selection_index].add_fold(fold, selected_results[selection_index])
        final_steps = build_run(
            final_results[selection_index].subset,
            final_results[selection_index],
            collectors[selection_index],
            len(outer_results) == split.fold_count,
        )
        run = yield from scale_progress(final_steps, 0.97, 1)
        settings = candidate.apply_to(requested.settings)
        selected_experiment = requested.with_settings(settings)
        effective = selected_experiment if experiment is requested else experiment.with_settings(settings)
        run = replace(
            run,
            requested_experiment=selected_experiment,
            effective_experiment=effective,
            search_result=search_result,
            title=f"search's {title}",
        )
        runs.append(replace(run, seconds=time.perf_counter() - start_time))
    return SearchOutcome(requested, search_result, *runs)


def estimate_search_seconds(requested: Experiment, search: SearchConfig) -> float:
    experiment, split, candidates = _prepare_search(requested, search, ())
    subset = TrainingSubset(experiment, lambda: split.final_rows, experiment.labels)
    median_experiment = experiment.with_settings(
        candidates[len(candidates) // 2].apply_to(experiment.settings)
    )
    fit_count = len(candidates) * (
        (search.inner_folds or experiment.settings.folds) if search.selection == SelectionMethod.KFOLD else 1
    )
    seconds = estimate_fit_seconds(subset.build_trial(median_experiment), fit_count) * (
        split.fold_count + (not split.tests_final_model)
    )
    return min(seconds, search.time_limit)


def _list_valid_candidates(requested: Experiment, search: SearchConfig) -> list[Candidate]:
    settings = requested.settings
    candidates = list_candidates(search, settings, requested.resolve_architecture().hidden_sizes)
    validate_experiment(
        requested.with_settings(max(candidates, key=lambda c: c.complexity).apply_to(settings))
    )
    return candidates


def _prepare_search(
    requested: Experiment, search: SearchConfig, previous_runs: Iterable[Run]
) -> tuple[Experiment, Split, list[Candidate]]:
    validate_experiment(requested)
    settings, candidates = requested.settings, _list_valid_candidates(requested, search)
    if settings.test == "auto" and not requested.is_time_ordered:
        is_small = len(requested.dataset.usable_rows) <= _MAX_ROWS_FOR_OUTER_KFOLD
        method = (
            SplitMethod.KFOLD
            if is_small and search.selection == SelectionMethod.KFOLD
            else SplitMethod.HOLDOUT
        )
        outer_experiment = requested.with_settings(
            replace(settings, test=method, folds=min(settings.folds, _MAX_OUTER_FOLDS))
        )
        return requested, select_split(outer_experiment, previous_runs)[1], candidates
    return *select_split(requested, previous_runs), candidates


class _InnerSearch:
    """The inner loop of nested cross-validation, restricted to the rows of one `TrainingSubset`."""

    def __init__(self, subset: TrainingSubset, search: SearchConfig) -> None:
        self.search, self.experiment = search, subset.experiment
        settings = self.experiment.settings
        self.validation_row_getters: list[Callable[[], Indices]]
        if search.selection == SelectionMethod.VALIDATION:
            if settings.early_stopping != EarlyStoppingMode.KEEP_BEST:
                self.experiment = self.experiment.with_settings(
                    replace(settings, early_stopping=EarlyStoppingMode.KEEP_BEST)
                )
            self.final_subset = TrainingSubset(
                self.experiment, subset.get_rows, subset.labels, shared_validation=True
            )
            self.subsets = [self.final_subset]
            self.validation_row_getters = [
                lambda: subset.get_rows()[self.final_subset.select_validation_indices()[0]]
            ]
        else:
            splitter = replace(self.experiment.splitter, row_indices=subset.get_rows())
            # A table with few entities can leave fewer groups than folds inside an outer fold.
            fold_count = search.inner_folds or settings.folds
            fold_count = fold_count if splitter.groups is None else min(fold_count, splitter.unit_count)
            inner_split = make_split(splitter, SplitMethod.KFOLD, settings.split_seed, fold_count)
            folds = range(inner_split.fold_count)
            self.final_subset = subset
            self.subsets = [
                TrainingSubset(
                    self.experiment, partial(inner_split.get_training_rows, f), subset.labels, f + 1
                )
                for f in folds
            ]
            self.validation_row_getters = [partial(inner_split.get_test_rows, fold) for fold in folds]
        # By `Candidate.key`. With selection by validation, these networks become the final models.
        self.fitted_results: dict[tuple[object, ...], TrialResult] = {}
        self.get_encoded_fold = lru_cache(maxsize=2)(self._encode_fold)

    def run(
        self, candidates: Sequence[Candidate], deadline: float = np.inf, is_monitored: bool = False
    ) -> ProgressGenerator[tuple[SearchResult, list[TrialResult]]]:
        """Return the search result and the best and simplest fitted models; no models if stopped."""
        search_result = SearchResult(self.search, (), len(candidates), False, self.experiment.metric.key)
        batch_size = max(1, _NETWORKS_PER_BATCH // (len(self.subsets) * self.experiment.member_count))
        if (
            np.isfinite(deadline)
            or self.search.selection == SelectionMethod.VALIDATION
            or self.search.give_up_after
        ):
            batch_size = min(batch_size, 1 if np.isfinite(deadline) else 4)
        for start in range(0, len(candidates), batch_size):
            batch, batch_start_time = candidates[start : start + batch_size], time.perf_counter()
            progress_range = 0.95 * start / len(candidates), 0.95 * (start + len(batch)) / len(candidates)
            steps = scale_progress(
                self._score_candidates(batch, is_monitored), *progress_range, f"Trying {batch[0].label}"
            )
            scored = yield from map_progress(steps, partial(replace, partial=search_result))
            search_result = replace(search_result, candidates=search_result.candidates + scored)
            if len(scored) < len(batch):
                if not search_result.candidates:
                    raise StopRequested
                return search_result, []
            if stop_count := count_candidates_until_early_stop(
                search_result.candidates, self.search.give_up_after
            ):
                search_result = replace(search_result, candidates=search_result.candidates[:stop_count])
                break
            if 2 * time.perf_counter() - batch_start_time > deadline and start:
                search_result = replace(search_result, planned_count=len(search_result.candidates))
                break
        search_result = replace(search_result, is_complete=True)
        final_steps = scale_progress(
            self._fit_final_models(search_result, is_monitored), 0.95, 1, "Training the winner"
        )
        return search_result, (yield from map_progress(final_steps, partial(replace, partial=search_result)))

    def _build_experiment(self, candidate: Candidate) -> Experiment:
        return self.experiment.with_settings(candidate.apply_to(self.experiment.settings))

    def _score_candidates(
        self, batch: Sequence[Candidate], is_monitored: bool
    ) -> ProgressGenerator[tuple[Candidate, ...]]:
        """Fit `batch` and return, with their errors, the candidates whose folds all finished."""
        experiments = [self._build_experiment(candidate) for candidate in batch]
        keeps_models = self.search.selection == SelectionMethod.VALIDATION
        trials = [
            subset.build_trial(experiment, is_monitored and keeps_models)
            for subset in self.subsets
            for experiment in experiments
        ]
        errors: list[list[tuple[Array, Array]]] = [[] for _ in batch]

        def on_result(index: int, trial_result: TrialResult) -> None:
            fold, candidate_index = divmod(index, len(batch))
            if trial_result.stop_reason is StopReason.STOPPED:
                return
            if keeps_models:
                self.fitted_results[batch[candidate_index].key] = trial_result
            model, table = trial_result.model, self.experiment.dataset.table
            training_errors, validation_errors = (
                self.experiment.metric.compute_losses(
                    build_outcomes(
                        self.experiment,
                        model.target,
                        model.predict_from_features(features, table, rows),
                        actual,
                    )
                )
                for rows, features, actual in self.get_encoded_fold(fold, trial_result.subset)
            )
            errors[candidate_index].append((training_errors, validation_errors))

        yield from fit_trials(trials, on_result)
        finished = [
            (c, folds) for c, folds in zip(batch, errors, strict=True) if len(folds) == len(self.subsets)
        ]
        return tuple(
            _aggregate_fold_errors(candidate, folds, self.experiment.metric) for candidate, folds in finished
        )

    def _encode_fold(self, fold: int, subset: TrainingSubset) -> list[tuple[Indices, Array, Array]]:
        """Return (rows, features, actual values) for the training and the validation rows of `fold`."""
        table, validation_rows = (
            self.experiment.dataset.table,
            self.validation_row_getters[fold](),
        )
        return [
            (rows, subset.encoder.encode(table, rows, np.float32), subset.target.get_actual(table, rows))
            for rows in (subsample_rows(np.setdiff1d(subset.get_rows(), validation_rows)), validation_rows)
        ]

    def _fit_final_models(
        self, search_result: SearchResult, is_monitored: bool
    ) -> ProgressGenerator[list[TrialResult]]:
        keys = [search_result.best.key, search_result.simplest.key]
        missing = [key for key in dict.fromkeys(keys) if key not in self.fitted_results]
        trials = [
            self.final_subset.build_trial(self._build_experiment(Candidate(*key)), is_monitored)
            for key in missing
        ]
        is_complete = yield from fit_trials(
            trials, lambda index, model: self.fitted_results.update({missing[index]: model})
        )
        return [self.fitted_results[key] for key in keys] if is_complete else []


def _aggregate_fold_errors(
    candidate: Candidate, folds: list[tuple[Array, Array]], metric: Metric
) -> Candidate:
    """Return `candidate` with its errors. `folds` holds each fold's training and validation row errors."""
    training_errors, validation_errors = zip(*folds, strict=True)
    with np.errstate(all="ignore"):
        training_error = metric.convert_mean_loss(float(np.concatenate(training_errors).mean()))
        error, standard_error = metric.aggregate_folds(validation_errors)
    error = float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
    return replace(candidate, training_error=training_error, error=error, standard_error=standard_error)
