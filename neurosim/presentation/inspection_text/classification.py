"""Text for the importance, predictions and pruning of a classifier."""

from collections.abc import Sequence

from neurosim.analysis.metrics import Metric
from neurosim.core.arrays import Array
from neurosim.core.formatting import format_list, format_percent, quote_text
from neurosim.data.table import Table
from neurosim.inference.prediction import ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL, Predictions
from neurosim.interpreters import NO_CLASS
from neurosim.model_selection.decisions import decide_classes, get_decision_rule
from neurosim.project.decision_rule import DecisionRule, format_threshold
from neurosim.project.results.inspection import PruningResult
from neurosim.project.run import Run


class ClassificationInspectionText:
    error_name = "error rate"

    def format_error(self, error: float) -> str:
        """Format a result of the target's `aggregate_errors`."""
        return format_percent(error)

    def format_score(self, score: float) -> str:
        """Format an element of the target's `compute_scores`."""
        return format_percent(score)

    def format_metric_name(self, metric: Metric, target_name: str) -> str:
        return metric.noun

    def describe_scores(self, run: Run, predictions: Predictions, score_indices: Sequence[int]) -> str:
        """Describe the first row of `predictions`, including its scores at `score_indices`."""
        target = run.model.target
        scores = target.compute_scores(predictions.values)[0]
        texts = [
            f"{quote_text(target.labels[index])} is {self.format_score(scores[index])}"
            for index in score_indices
        ]
        return f"The probability of {format_list(texts)}."

    def describe_prediction(self, run: Run, predictions: Array, row: Table) -> str:
        target = run.model.target
        decoded = decide_classes(run, predictions)
        best, confidence = target.labels[decoded.nearest_classes[0]], float(decoded.confidences[0])
        probabilities = target.compute_scores(predictions)[0]
        probability = probabilities[decoded.nearest_classes[0]]
        probability_text = f"probability {format_percent(probability)}"
        if decoded.classes[0] == NO_CLASS or confidence < run.effective_experiment.settings.threshold:
            abstention_text = ABSTENTION_LABEL if decoded.classes[0] == NO_CLASS else LOW_CONFIDENCE_LABEL
            guess_text = f'The best guess for {target.names[0]} is "{best}"'
            return f"{abstention_text}. {guess_text}, with {probability_text}."
        if (rule := get_decision_rule(run)).is_active:
            return _describe_decision(run, rule, best, probabilities)
        return (
            f'The model predicts {target.names[0]} = "{best}", with {probability_text}. '
            f"Confidence: {format_percent(confidence)} (0% is a tie)."
        )

    def get_pruning_error_unit(self, result: PruningResult) -> tuple[str, float]:
        return "Wrong answers (%)", 100.0

    def format_pruning_error(self, result: PruningResult, error: float) -> str:
        return f"{format_percent(error)} wrong"

    def describe_tolerance(self, tolerance_percent: str, result: PruningResult | None) -> str:
        sentence = f"Accept up to {tolerance_percent} more wrong answers in 100."
        if not result:
            return sentence
        row_count = result.validation_row_count
        error_count = round(result.allowed_error_increase * row_count)
        return f"{sentence} Here: {error_count:,} of {row_count:,} validation rows."


def _describe_decision(run: Run, rule: DecisionRule, label: str, probabilities: Array) -> str:
    target, threshold = run.model.target, rule.effective_threshold
    text = f'The decision is {target.names[0]} = "{label}"'
    if threshold is None:
        probability = probabilities[target.labels.index(label)]
        return f"{text}, by least expected cost, with probability {format_percent(probability)}."
    positive_label, probability = target.labels[rule.positive_index], probabilities[rule.positive_index]
    return (
        f'{text}: the probability of "{positive_label}" is {format_percent(probability)}, '
        f"{'above' if probability > threshold else 'below'} the threshold of {format_threshold(threshold)}."
    )
