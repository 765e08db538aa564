"""Permutation importance: the increase in held-out error when each column is permuted."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosim.analysis.importance import compute_error_increase, iter_permuted_outputs, sample_derangements
from neurosim.analysis.incremental_predictor import estimate_multiplication_count
from neurosim.analysis.metrics import BALANCED_ACCURACY, RMSE
from neurosim.core.arrays import Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress, throttle_progress
from neurosim.inference.prediction import get_model_columns
from neurosim.inspection.output_scores import build_incremental_predictor, find_offset_index
from neurosim.model_selection.fold_models import (
    build_fold_subsets,
    get_stored_fold_models,
    make_refit_split,
    refit_fold_models,
)
from neurosim.model_selection.outcomes import build_outcomes
from neurosim.project.model import Model
from neurosim.project.results.inspection import PermutationImportance
from neurosim.project.run import Run

# The compute budget, and the bounds on the number of predictions per column.
_MULTIPLICATION_BUDGET = 3e10
_MIN_PREDICTION_COUNT, _MAX_PREDICTION_COUNT = 300, 10_000
_MAX_REPEAT_COUNT = 20
# All predictions are kept until they are scored, because AUC is not a sum over rows.
_MAX_STORED_VALUE_COUNT = 1e7


def compute_permutation_importance(
    run: Run, repeat_count: int | None = None
) -> ProgressGenerator[PermutationImportance]:
    """Compute the permutation importance of each input column of `run` on held-out rows.

    Permute all held-out rows `repeat_count` times. If it is None, choose a row sample and a repeat count that
    take a few seconds.
    """
    if repeat_count is not None and not (isinstance(repeat_count, int) and 1 <= repeat_count <= 1000):
        raise UserError(
            f"The number of shuffles must be a whole number from 1 to 1,000, not {repeat_count!r}."
        )
    yield Progress("Preparing", 0.0)
    columns, rng = get_model_columns(run), np.random.default_rng(run.effective_experiment.settings.seed)
    affordable_count = _MULTIPLICATION_BUDGET / (
        len(columns) * estimate_multiplication_count(run.model.ensemble)
    )
    affordable_count = min(
        affordable_count, _MAX_STORED_VALUE_COUNT / len(columns) / run.model.target.output_count
    )
    prediction_count = int(np.clip(affordable_count, _MIN_PREDICTION_COUNT, _MAX_PREDICTION_COUNT))
    models, split = get_stored_fold_models(run), run.split
    uses_refitted_models = sum(len(split.get_test_rows(fold)) for fold in range(len(models))) < 2
    if uses_refitted_models:
        split = make_refit_split(run)
        subsets = build_fold_subsets(run, split)[: 1 + prediction_count // len(split.get_test_rows(0))]
        models = yield from scale_progress(refit_fold_models(run, subsets), 0, 0.7)
    test_rows_by_fold = [split.get_test_rows(fold) for fold in range(len(models))]
    rows, folds = (
        np.concatenate(test_rows_by_fold),
        np.repeat(np.arange(len(models)), [len(test_rows) for test_rows in test_rows_by_fold]),
    )
    if repeat_count is None:
        sample_indices = np.sort(rng.permutation(len(rows))[:prediction_count])
        rows, folds, repeat_count = (
            rows[sample_indices],
            folds[sample_indices],
            min(prediction_count // len(sample_indices), _MAX_REPEAT_COUNT),
        )
    scorer = _PermutationScorer(run, columns, rows, rows[sample_derangements(len(rows), repeat_count, rng)])
    fractions = (
        fraction
        for fold, model in enumerate(models)
        for fraction in scorer.predict_permuted_rows(model, np.flatnonzero(folds == fold))
    )
    progress_generator = throttle_progress(
        fractions, lambda fraction: Progress("Shuffling columns", fraction)
    )
    yield from scale_progress(progress_generator, 0.7 * uses_refitted_models, 0.95)
    yield from throttle_progress(scorer.compute_losses(), lambda _: Progress("Scoring", 0.95))
    return scorer.build_result(uses_refitted_models)


class _PermutationScorer:
    def __init__(self, run: Run, columns: Sequence[str], rows: Indices, permuted_rows: Indices) -> None:
        self._run, self._columns, self._rows, self._permuted_rows = run, columns, rows, permuted_rows
        self._table = run.effective_experiment.dataset.table
        target = run.model.target
        # (columns + 1, repeats × rows, outputs). The last column is the unpermuted one.
        self._predictions = np.empty((len(columns) + 1, permuted_rows.size, target.output_count))
        # (targets, columns + 1, rows), averaged over repeats.
        self._losses = np.empty((len(target.names), len(columns) + 1, len(rows)))
        self._completed_count = 0

    def predict_permuted_rows(self, model: Model, sample_indices: Indices) -> Iterator[float]:
        """Run `model` on its held-out rows at `sample_indices`. Yield the completed fraction."""
        positions = (np.arange(len(self._permuted_rows))[:, None] * len(self._rows) + sample_indices).ravel()
        repeated_indices = np.tile(sample_indices, len(self._permuted_rows))
        rows, permuted_rows = self._rows[repeated_indices], self._permuted_rows[:, sample_indices].ravel()
        unique_rows, inverse_indices = np.unique(np.concatenate([rows, permuted_rows]), return_inverse=True)
        features = model.encoder.encode(self._table, unique_rows, np.float32)
        predictor = build_incremental_predictor(model, self._columns)
        # In a time series each fold has its own offset column, which substitutes for the final model's.
        offset_index = find_offset_index(self._run.model, self._columns)
        for block, column, outputs in iter_permuted_outputs(
            predictor, features, *np.split(inverse_indices, 2)
        ):
            offset_rows = permuted_rows if column is not None and column == offset_index else rows
            predictions = model.target.decode(outputs, self._table, offset_rows[block])
            self._predictions[-1 if column is None else column, positions[block]] = predictions
            self._completed_count += len(outputs)
            yield self._completed_count / (self._permuted_rows.size * (len(self._columns) + 1))

    def compute_losses(self) -> Iterator[None]:
        """Score the predictions by the run's metric. Yield after each column."""
        experiment, target = self._run.effective_experiment, self._run.model.target
        actual = target.get_actual(self._table, np.tile(self._rows, len(self._permuted_rows)))
        for column, predictions in enumerate(self._predictions):
            outcomes = build_outcomes(experiment, target, predictions, actual)
            for target_index, target_losses in enumerate(self._losses):
                losses = experiment.metric.compute_losses(outcomes.select_target(target_index))
                target_losses[column] = losses.reshape(-1, len(self._rows)).mean(axis=0)
            yield

    def build_result(self, uses_refitted_models: bool) -> PermutationImportance:
        experiment, repeat_count = self._run.effective_experiment, len(self._permuted_rows)
        losses, metric = self._losses, experiment.metric
        unique_row_count, groups = len(np.unique(self._rows)), experiment.splitter.groups
        repeated_rows = self._rows if unique_row_count < len(self._rows) else None
        clusters, is_squared = (
            repeated_rows if groups is None else groups[self._rows],
            metric is RMSE,
        )
        with np.errstate(all="ignore"):
            estimates = np.array(
                [
                    [
                        compute_error_increase(target_losses[-1], x - target_losses[-1], clusters, is_squared)
                        for x in target_losses[:-1]
                    ]
                    for target_losses in losses
                ]
            )
            # Normalize per target, so that the ranking is independent of the targets' units.
            relative_importances = np.nan_to_num(
                estimates[..., 0] / np.abs(estimates[..., 0]).max(axis=1, keepdims=True)
            )
        order = np.argsort(-relative_importances.sum(axis=0), kind="stable")
        error_increases, low, high = estimates[:, order].transpose(2, 0, 1).copy()
        baseline_errors = losses[:, -1].mean(axis=1) ** (0.5 if is_squared else 1)
        columns, targets = tuple(self._columns[index] for index in order), self._run.model.target.names
        offset_index = find_offset_index(self._run.model, self._columns)
        metadata = (
            unique_row_count,
            repeat_count,
            metric is BALANCED_ACCURACY,
            uses_refitted_models,
            None if offset_index is None else self._columns[offset_index],
        )
        return PermutationImportance(
            columns,
            targets,
            error_increases,
            low,
            high,
            baseline_errors,
            experiment.is_classification,
            *metadata,
            metric.key,
        )
