"""Output columns for classification: the class, its confidence, memberships and probabilities."""

from dataclasses import dataclass

import numpy as np

from neurosim.analysis import scores
from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_count, format_number, format_percent, quote_text
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.prediction import (
    ABSTENTION_LABEL,
    LOW_CONFIDENCE_LABEL,
    MAX_LISTED_CLASS_COUNT,
    UNCALIBRATED_NOTE,
)
from neurosim.inference.row_warnings import RowWarnings
from neurosim.interpreters import NO_CLASS, compute_memberships
from neurosim.model_selection.decisions import decide_classes, get_decision_rule
from neurosim.project.decision_rule import format_threshold
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget

_PROBABILITY_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class ClassificationColumns:
    run: Run
    target: ClassificationTarget

    @property
    def raw_output_names(self) -> tuple[str, ...]:
        return tuple(name.removeprefix("output ") for name in self.target.output_names)

    def build_columns(
        self, table: Table, predictions: Array, is_predicted: Mask, warnings: RowWarnings
    ) -> list[Column]:
        class_predictions, settings, labels = (
            decide_classes(self.run, np.nan_to_num(predictions)),
            self.run.effective_experiment.settings,
            self.target.labels,
        )
        cases = [
            ~is_predicted,
            class_predictions.classes == NO_CLASS,
            class_predictions.confidences < settings.threshold,
        ]
        codes = np.select(cases, [-1, len(labels), len(labels) + 1], class_predictions.classes).astype(
            np.int32
        )
        warnings.add_warning(
            codes >= len(labels),
            lambda row: f'Best guess: "{labels[class_predictions.nearest_classes[row]]}".',
        )
        columns = [
            Column(
                f"predicted_{self.target.name}",
                ColumnType.CATEGORY,
                codes,
                (*labels, ABSTENTION_LABEL, LOW_CONFIDENCE_LABEL),
            ),
            Column(
                "confidence",
                ColumnType.NUMBER,
                np.where(is_predicted, class_predictions.confidences.round(6), np.nan),
            ),
        ]
        if settings.show_memberships and self.target.interpreter.has_memberships:
            degrees = compute_memberships(predictions).round(6).T
            columns += [
                Column(f"membership_{x}", ColumnType.NUMBER, y) for x, y in zip(labels, degrees, strict=True)
            ]
        return columns

    def build_probability_columns(self, predictions: Array) -> list[Column]:
        """Return a column per class or, with many classes, one for the predicted or most probable class."""
        labels, probabilities = self.target.labels, self.target.compute_scores(predictions)
        if len(labels) <= MAX_LISTED_CLASS_COUNT:
            columns = zip(labels, probabilities.T.round(_PROBABILITY_DECIMALS), strict=True)
            return [Column(f"probability_{label}", ColumnType.NUMBER, values) for label, values in columns]
        classes = decide_classes(self.run, np.nan_to_num(predictions)).classes
        classes = np.where(classes == NO_CLASS, probabilities.argmax(axis=1), classes)
        values = probabilities[np.arange(len(classes)), classes]
        return [Column("probability", ColumnType.NUMBER, values.round(_PROBABILITY_DECIMALS))]

    def build_notes(self, predictions: Array) -> list[str]:
        notes = [] if self.target.calibration.row_count else [UNCALIBRATED_NOTE]
        if not (rule := get_decision_rule(self.run)).is_active:
            return notes
        classes = decide_classes(self.run, predictions[~np.isnan(predictions[:, 0])]).classes
        label, threshold = quote_text(self.target.labels[rule.positive_index]), rule.effective_threshold
        reason = (
            "has the least expected cost"
            if threshold is None
            else f"has a probability above {format_threshold(threshold)}"
        )
        return [
            f"{label} {reason} in {format_count(int((classes == rule.positive_index).sum()), 'row')}.",
            *notes,
        ]

    def score_rows(
        self,
        table: Table,
        predictions: Array,
        is_scorable: Mask,
        columns: list[Column],
        warnings: RowWarnings,
    ) -> str:
        """Describe the accuracy on the `is_scorable` rows, and warn about unseen classes."""
        target, actual = self.target, self.target.get_actual(table)
        row_count_text = format_count(int(is_scorable.sum()), "row")
        column = table[target.name]
        warnings.add_warning(
            is_scorable & (actual == len(target.labels)),
            lambda row: f'The class "{column.format_cell(row)}" was not seen in training.',
        )
        classes, rule = (
            decide_classes(self.run, predictions[is_scorable]).classes,
            get_decision_rule(self.run),
        )
        errors, mean_cost = classes != actual[is_scorable], rule.costs[actual[is_scorable], classes].mean()
        cost_text = f", at a cost of {format_number(mean_cost)} per row" if rule.is_active else ""
        accuracy = scores.compute_wilson_interval(1 - errors.mean(), len(errors))
        accuracy_interval = f"{format_percent(accuracy.low)} to {format_percent(accuracy.high)}"
        return (
            f"Accuracy is {format_percent(accuracy.value)} on the {row_count_text} with a known target "
            f"(95% interval {accuracy_interval}){cost_text}."
        )
