"""The report's text and section on a classifier's decision rule."""

from collections.abc import Iterator

import numpy as np

from neurosim.core.formatting import format_count, format_number, format_percent, quote_text
from neurosim.exports.report.blocks import (
    Block,
    FigureBlock,
    MetricsBlock,
    PanelsBlock,
    TextBlock,
    build_table_block,
)
from neurosim.model_selection.decisions import DecisionAnalysis
from neurosim.plots.decision import build_cost_curve_figure, build_gains_figure
from neurosim.presentation.decision import describe_decision, list_decision_metrics
from neurosim.project.run import Run

_PANEL_HEIGHT_INCHES = 2.3


def describe_recommendation(run: Run, analysis: DecisionAnalysis) -> str:
    """Describe the rule and its outcome on the test rows; without a rule, how well the rows are ranked."""
    outcome, label = analysis.outcome, quote_text(analysis.positive_label)
    if not analysis.rule.is_active and (len(analysis.labels) > 2 or not outcome.actual_positive_count):
        return ""
    sentences = describe_decision(run) or [
        f"No costs were entered, so both errors count the same, and the model predicts {label} for "
        f"{format_percent(outcome.predicted_positive_count / outcome.row_count)} of rows."
    ]
    if outcome.predicted_positive_count and outcome.actual_positive_count:
        sentences.append(
            f"It finds {format_percent(outcome.recall)} of the {label} rows (recall), and "
            f"{format_percent(outcome.precision)} of the rows that it selects are {label} (precision)."
        )
    if not analysis.rule.is_active:
        fraction = 0.2 if outcome.actual_positive_count < 0.2 * outcome.row_count else 0.5
        recall = float(np.interp(fraction, *analysis.compute_gains_curve(101)))
        sentences.append(
            f"Acting on the most probable {fraction:.0%} of rows would find {format_percent(recall)}."
        )
    return " ".join(sentences)


def build_decision_section(run: Run, analysis: DecisionAnalysis | None) -> Iterator[Block]:
    if analysis is None or not analysis.rule.is_active:
        return
    outcome = analysis.outcome
    yield TextBlock(
        f"{describe_recommendation(run, analysis)} "
        f"Totals are for {format_count(outcome.row_count, 'test row')}."
    )
    yield MetricsBlock(tuple(list_decision_metrics(analysis, outcome)))
    figures = build_cost_curve_figure(analysis, outcome), build_gains_figure(analysis, outcome)
    captions = "The cost per test row at each threshold.", "The share found, most probable rows first."
    yield PanelsBlock(
        tuple(
            FigureBlock(text, x, _PANEL_HEIGHT_INCHES, x.title)
            for x, text in zip(figures, captions, strict=True)
        ),
        2,
    )
    if costs := run.effective_experiment.settings.costs:
        rows = [(cost.actual, cost.predicted, format_number(cost.amount, 6)) for cost in costs]
        yield build_table_block(
            ("Actual", "Predicted", "Cost"), rows, title="Costs entered; other errors cost 1"
        )
