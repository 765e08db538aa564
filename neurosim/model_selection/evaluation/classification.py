"""Evaluation of a classifier."""

from dataclasses import replace
from functools import partial

import numpy as np

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Outcomes
from neurosim.core.arrays import Array
from neurosim.model_selection.calibration import get_test_probabilities
from neurosim.model_selection.evaluation.base import Evaluation, Predictor
from neurosim.model_selection.outcomes import build_outcomes
from neurosim.project.targets import fit_classification_target
from neurosim.settings.settings import PRESETS


class ClassificationEvaluation(Evaluation):
    @property
    def has_large_generalization_gap(self) -> bool:
        # No model can predict a class that training never saw, so those rows say nothing of overfitting.
        is_known = self.run.test_targets < len(self.run.model.target.labels)
        if not is_known.any():
            return False
        error = metrics.ACCURACY.estimate_error(
            self.outcomes[Predictor.MODEL].take(is_known),
            None if self.clusters is None else self.clusters[is_known],
        )
        return self.run.training_error < min(error.low, error.value / 2, error.value - 0.1)

    def _build_model_outcomes(self) -> Outcomes:
        run = self.run
        return build_outcomes(
            run.effective_experiment,
            run.model.target,
            self.out_of_fold.predictions,
            run.test_targets,
            self.metric,
            partial(get_test_probabilities, run),
        )

    def _build_naive_outcomes(self, model_outcomes: Outcomes) -> Outcomes:
        run, class_count = self.run, len(self.run.model.target.labels)
        training_classes = run.model.target.get_actual(
            run.effective_experiment.dataset.table, run.split.final_rows
        )
        frequencies = np.bincount(training_classes, minlength=class_count) / len(training_classes)
        predicted = self.out_of_fold.naive_predictions
        if self.metric is metrics.COST:
            assert model_outcomes.costs is not None
            predicted = np.full(len(predicted), (frequencies @ model_outcomes.costs[:-1, :-1]).argmin())
        return replace(
            model_outcomes,
            predicted=predicted,
            get_probabilities=lambda: np.broadcast_to(frequencies, (len(predicted), class_count)),
        )

    def _build_linear_outcomes(self, predictions: Array) -> Outcomes:
        run, experiment = self.run, self.run.effective_experiment
        settings = PRESETS["linear"].apply_to(replace(experiment.settings, interpreter="wta"))
        target = fit_classification_target(
            experiment.with_settings(settings), run.split.final_rows, run.model.target.labels
        )
        return build_outcomes(experiment, target, predictions, run.test_targets, self.metric)
