"""Text, tables and the JSON summary of a decision rule's outcome on the test rows."""

from typing import Any

import numpy as np

from neurosim.core.formatting import format_count, format_number, format_percent, quote_text
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.inference.prediction import MAX_LISTED_CLASS_COUNT
from neurosim.model_selection.decisions import DecisionAnalysis, DecisionOutcome
from neurosim.project.decision_rule import format_threshold
from neurosim.project.run import Run


def analyze_decision(run: Run) -> DecisionAnalysis | None:
    """Return None unless `run` is a tested classifier. `rule.is_active` says whether the user set a rule."""
    return DecisionAnalysis(run) if run.out_of_fold and run.effective_experiment.is_classification else None


def describe_rule(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> str:
    """Return what to do, in one sentence. `outcome` is `analysis.outcome`, or that of another threshold."""
    label, threshold = quote_text(analysis.positive_label), outcome.rule.effective_threshold
    fraction = format_percent(outcome.predicted_positive_count / outcome.row_count)
    if not outcome.rule.is_active:
        return f"Without costs, the model predicts {label} for {fraction} of rows."
    if threshold is None:
        return f"Choose the class of least expected cost: {label} for {fraction} of rows."
    return f"Act when the probability of {label} is above {format_threshold(threshold)}: {fraction} of rows."


def describe_cost(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> str:
    """Compare the cost of `outcome` with acting on all rows and on none."""
    cost, all_cost, none_cost = (x.mean_cost for x in (outcome, analysis.act_on_all, analysis.act_on_none))
    text = (
        f"On test rows this costs {format_number(cost)} per row, against {format_number(all_cost)} for "
        f"acting on all and {format_number(none_cost)} for acting on none."
    )
    return text + " A negative cost is a gain." * (min(cost, all_cost, none_cost) < 0)


def describe_threshold_choice(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> str:
    """Compare a chosen threshold with the least expected cost, which no test class has influenced."""
    if outcome.rule.threshold is None:
        return ""
    reference_cost = analysis.least_cost_outcome.mean_cost
    if outcome.mean_cost < reference_cost:
        return f"If you picked this threshold for its low cost here, expect {format_number(reference_cost)}."
    return f"The rule of least expected cost gives {format_number(reference_cost)}."


def describe_decision(run: Run) -> list[str]:
    """Return the sentences on the decision rule of `run`; none if it has no rule or no test."""
    settings = run.effective_experiment.settings
    has_rule = settings.costs or settings.decision_threshold is not None or settings.capacity is not None
    if not has_rule or (analysis := analyze_decision(run)) is None:
        return []
    descriptions = (describe_rule, describe_cost, describe_threshold_choice)
    return [text for describe in descriptions if (text := describe(analysis, analysis.outcome))]


def list_decision_metrics(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> list[tuple[str, str, str]]:
    """Return the (name, value, note) of each key figure."""
    costs = {
        "Cost per row": outcome,
        "Acting on all": analysis.act_on_all,
        "Acting on none": analysis.act_on_none,
    }
    found_count = outcome.true_positive_count
    return [
        *(
            (
                name,
                format_number(x.mean_cost),
                f"±{format_number(analysis.estimate_cost_margin(x), 2)}; "
                f"total {format_number(x.mean_cost * x.row_count)}",
            )
            for name, x in costs.items()
        ),
        (
            "Precision",
            format_percent(outcome.precision),
            f"{found_count:,} of {outcome.predicted_positive_count:,} acted on",
        ),
        (
            "Recall",
            format_percent(outcome.recall),
            f"{found_count:,} of {outcome.actual_positive_count:,} found",
        ),
    ]


def build_confusion_table(analysis: DecisionAnalysis, outcome: DecisionOutcome) -> Table:
    """Build the confusion matrix; with many classes, of the positive class against all others."""
    counts, labels = outcome.counts, analysis.labels
    if len(labels) > MAX_LISTED_CLASS_COUNT:
        is_positive = np.arange(len(counts)) == outcome.rule.positive_index
        grouping = np.array([is_positive, ~is_positive], dtype=int)
        counts, labels = np.pad(grouping @ counts @ grouping.T, (0, 1)), (analysis.positive_label, "(other)")
    actual_labels = labels + ("(unseen class)",) * bool(counts[-1].any())
    titles = [f"Predicted {label}" for label in labels] + ["No answer"] * bool(counts[:, -1].any())
    columns = zip(titles, counts[: len(actual_labels)].T.astype(float), strict=False)
    return Table(
        (make_column("Actual", actual_labels), *(Column(x, ColumnType.NUMBER, y) for x, y in columns))
    )


def format_confusion_title(outcome: DecisionOutcome) -> str:
    return f"Confusion matrix · {format_count(outcome.row_count, 'test row')}"


def summarize_decision(analysis: DecisionAnalysis) -> dict[str, Any]:
    """Return the JSON-compatible figures of `analysis.outcome`. Costs are per row."""
    outcome = analysis.outcome
    return {
        "positive_class": analysis.positive_label,
        "threshold": outcome.rule.effective_threshold,
        "positive_fraction": outcome.predicted_positive_count / outcome.row_count,
        "precision": outcome.precision if outcome.predicted_positive_count else None,
        "recall": outcome.recall if outcome.actual_positive_count else None,
        "cost_of_all": analysis.act_on_all.mean_cost,
        "cost_of_none": analysis.act_on_none.mean_cost,
    }
