"""Classification metrics: accuracy, confusion matrix, and ROC, lift and calibration curves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosim.analysis import metrics, scores
from neurosim.analysis.scores import Score
from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_list, format_percent
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.inference.prediction import ABSTENTION_LABEL
from neurosim.interpreters import compute_memberships
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.presentation.metric_tables.common import (
    MetricCells,
    format_error_measures,
    format_score,
    get_column_heading,
)
from neurosim.project.targets import ClassificationTarget


@dataclass(frozen=True, eq=False)
class ClassificationMetrics:
    evaluation: Evaluation
    target: ClassificationTarget

    def format_further_scores(self, predictor: Predictor) -> MetricCells:
        """Format the scores that are not among `METRICS`."""
        return {}

    def format_measures(self) -> dict[Predictor, MetricCells]:
        """Format every error measure on the network's signed outputs, which the baselines do not have."""
        evaluation, run, interpreter = self.evaluation, self.evaluation.run, self.target.interpreter
        experiment, is_known_class = run.effective_experiment, run.test_targets < len(self.target.labels)
        if not is_known_class.any():
            return {Predictor.MODEL: {}}
        cells = format_error_measures(
            evaluation,
            evaluation.out_of_fold.predictions,
            interpreter.targets[run.test_targets[is_known_class]],
            experiment.build_objective(interpreter, experiment.resolve_class_tolerance(interpreter)),
            experiment.output_activation,
            run.epsilon,
            is_known_class,
        )
        cells["Rows correct and stable at ε", "correct rows with margin ≥ ε / rows"] = format_score(
            estimate_stable_fraction(evaluation), format_percent
        )
        return {Predictor.MODEL: cells}

    def build_prediction_columns(self) -> list[Column]:
        """Build the class and confidence columns, with one cell per out-of-fold prediction."""
        decoded, labels = self.evaluation.run.test_class_predictions, (*self.target.labels, ABSTENTION_LABEL)
        return [
            Column(
                "predicted", ColumnType.CATEGORY, (decoded.classes % len(labels)).astype(np.int32), labels
            ),
            Column("confidence", ColumnType.NUMBER, decoded.confidences.round(3)),
        ]

    def compute_error_severities(self) -> Array:
        """Return a sort key that is highest for the most confident errors."""
        run = self.evaluation.run
        return (2 * run.test_errors - 1) * (1 + run.test_class_predictions.confidences)


def build_class_table(evaluation: Evaluation, includes_baselines: bool = True) -> Table:
    """Build the table of recall, precision, F1 and AUC for each class and predictor."""
    labels, actual = get_class_labels(evaluation), evaluation.run.test_targets
    design_effect = metrics.estimate_design_effect(evaluation.outcomes[Predictor.MODEL], evaluation.clusters)
    rows_by_class: list[list[list[str]]] = [[] for _ in labels]
    for predictor in evaluation.outcomes if includes_baselines else [Predictor.MODEL]:
        outcomes, heading = evaluation.outcomes[predictor], get_column_heading(evaluation, predictor)
        counts = scores.compute_confusion_matrix(actual, outcomes.predicted, len(labels))
        for class_index, class_score in enumerate(scores.compute_class_scores(counts, design_effect)):
            area = scores.compute_roc_auc(
                actual == class_index, outcomes.probabilities[:, class_index], design_effect
            )
            score_texts = [
                format_score(score, format_percent)
                for score in (class_score.recall, class_score.precision, class_score.f1)
            ]
            auc_text = format_score(area, metrics.AUC.format_value)
            rows_by_class[class_index].append(
                [labels[class_index], f"{class_score.support:,}", heading, *score_texts, auc_text]
            )
    model_heading = get_column_heading(evaluation, Predictor.MODEL)
    rows_by_class += [
        [[f"{label} (not in training)", f"{row_count:,}", model_heading, format_percent(0), "", "", ""]]
        for label, row_count in evaluation.run.unseen_class_counts.items()
    ]
    headings = ("Class", "Rows", "Model", "Recall", "Precision", "F1", "AUC")
    table_rows = [row for class_rows in rows_by_class for row in class_rows]
    return make_table(dict(zip(headings, zip(*table_rows, strict=True), strict=True)))


def estimate_stable_fraction(evaluation: Evaluation) -> Score:
    """Estimate the fraction of test rows that are classified correctly with a margin of at least ε."""
    run = evaluation.run
    return evaluation.estimate_proportion(
        (run.test_errors == 0) & (run.test_class_predictions.margins >= run.epsilon)
    )


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Counts by actual class (rows) and predicted class (columns)."""

    actual_labels: tuple[str, ...]
    predicted_labels: tuple[str, ...]
    counts: Array


def compute_confusion_matrix(evaluation: Evaluation) -> ConfusionMatrix:
    """Compute the confusion matrix of the out-of-fold predictions.

    If needed, an extra row counts classes absent from training and an extra column counts abstentions.
    """
    labels, run = get_class_labels(evaluation), evaluation.run
    counts = scores.compute_confusion_matrix(
        run.test_targets, run.test_class_predictions.classes, len(labels)
    )
    unseen_labels = format_list(list(run.unseen_class_counts), 2)
    actual = (*labels, f"{unseen_labels} (not in training)") if run.unseen_class_counts else labels
    predicted = labels + ("(no answer)",) * bool(counts[:, -1].any())
    return ConfusionMatrix(actual, predicted, counts[: len(actual), : len(predicted)])


def find_predictions_in_cell(evaluation: Evaluation, actual: int, predicted: int) -> Indices:
    """Return the indices of the out-of-fold predictions in confusion matrix cell (`actual`, `predicted`)."""
    run, matrix_size = evaluation.run, len(get_class_labels(evaluation)) + 1
    return np.flatnonzero(
        (run.test_targets == actual) & (run.test_class_predictions.classes % matrix_size == predicted)
    )


def compute_ranking_curves(
    evaluation: Evaluation, class_index: int, curve: Callable[[Array, Array], tuple[Array, Array]]
) -> dict[Predictor, tuple[Array, Array]]:
    """Apply `curve` (ROC or lift) one-vs-rest to class `class_index`, for each model."""
    is_class = evaluation.run.test_targets == class_index
    return {
        predictor: curve(is_class, outcomes.probabilities[:, class_index])
        for predictor, outcomes in evaluation.outcomes.items()
    }


def compute_calibration_curves(
    evaluation: Evaluation, class_index: int
) -> dict[Predictor, list[tuple[float, Score, int]]]:
    """Compute each model's reliability diagram for class `class_index`.

    Bins are on the class's output or, if the output code has no output per class, on the confidence.
    """
    run, out_of_fold = evaluation.run, evaluation.out_of_fold
    assert isinstance(run.model.target, ClassificationTarget)
    is_class, class_predictions = run.test_targets == class_index, run.test_class_predictions
    if run.model.target.interpreter.has_output_per_class:
        curves = {
            Predictor.MODEL: scores.compute_calibration_curve(
                is_class, compute_memberships(out_of_fold.predictions[:, class_index])
            )
        }
    else:
        is_predicted = class_predictions.classes == class_index
        curves = {
            Predictor.MODEL: scores.compute_calibration_curve(
                is_class[is_predicted], class_predictions.confidences[is_predicted]
            )
        }
    if out_of_fold.linear_predictions is not None:
        curves[Predictor.LINEAR] = scores.compute_calibration_curve(
            is_class, compute_memberships(out_of_fold.linear_predictions[:, class_index])
        )
    return curves


def get_class_labels(evaluation: Evaluation) -> tuple[str, ...]:
    assert isinstance(evaluation.run.model.target, ClassificationTarget)
    return evaluation.run.model.target.labels
