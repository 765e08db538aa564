"""Calibration of a classifier's probabilities on rows that the predicting model was not trained on."""

from dataclasses import replace

import numpy as np

from neurosim.analysis.calibration import Calibration, fit_calibration
from neurosim.core.arrays import Array, Indices
from neurosim.project.model_cache import ModelCache
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget, fit_classification_target

_CROSS_FIT_FOLD_COUNT = 5
_MIN_ROW_COUNT = 10
# Limits the time of one fit. The calibration has few parameters, so more rows would not improve it.
_MAX_CELL_COUNT, _MIN_SAMPLE_SIZE = 100_000, 500

_TEST_PROBABILITIES = ModelCache[Array]()


def with_calibration(run: Run, held_out: tuple[Indices, Array] | None = None) -> Run:
    """Return `run` with its model calibrated on the test rows or, without any, on `held_out`.

    `held_out` is (table rows, predictions). A regression run is returned unchanged.
    """
    if not isinstance(target := run.model.target, ClassificationTarget):
        return run
    if run.out_of_fold is not None:
        held_out = run.out_of_fold.rows, run.out_of_fold.predictions
    calibration = _build_prior(run, target)
    if held_out is not None:
        actual = target.get_actual(run.effective_experiment.dataset.table, held_out[0])
        calibration = _fit_sample(target, calibration, held_out[1], actual, np.arange(len(actual)))
    return replace(run, model=replace(run.model, target=replace(target, calibration=calibration)))


def get_test_probabilities(run: Run) -> Array:
    """Return the (predictions, classes) out-of-fold probabilities, which are computed once per model.

    They are cross-fitted: a row's own class, and those of its group, do not influence its calibration.
    """
    if (cached := _TEST_PROBABILITIES.get_value(run)) is not None:
        return cached
    target, out_of_fold, groups = run.model.target, run.out_of_fold, run.groups
    assert isinstance(target, ClassificationTarget) and out_of_fold is not None
    units = np.unique(out_of_fold.rows if groups is None else groups[out_of_fold.rows], return_inverse=True)[
        1
    ]
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % _CROSS_FIT_FOLD_COUNT
    prior, probabilities = _build_prior(run, target), np.empty((len(units), len(target.labels)))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        calibration = _fit_sample(
            target, prior, out_of_fold.predictions, run.test_targets, np.flatnonzero(~is_held_out)
        )
        probabilities[is_held_out] = calibration.compute_probabilities(
            np.nan_to_num(out_of_fold.predictions[is_held_out]), target.probability_code
        )
    return _TEST_PROBABILITIES.set_value(run, probabilities)


def _build_prior(run: Run, target: ClassificationTarget) -> Calibration:
    return fit_classification_target(
        run.effective_experiment, run.split.final_rows, target.labels
    ).calibration


def _fit_sample(
    target: ClassificationTarget, prior: Calibration, predictions: Array, actual: Indices, indices: Indices
) -> Calibration:
    """Fit on a sample of `indices`. Rows of a class that training never saw are skipped."""
    sample_size = max(_MAX_CELL_COUNT // len(target.labels), _MIN_SAMPLE_SIZE)
    indices = np.random.default_rng(0).permutation(indices)[:sample_size]
    indices = indices[(actual[indices] < len(target.labels)) & np.isfinite(predictions[indices]).all(axis=1)]
    if len(indices) < _MIN_ROW_COUNT:
        return prior
    return fit_calibration(predictions[indices], actual[indices], target.probability_code, prior)
