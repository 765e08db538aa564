"""Formatting shared by the metric tables of both tasks."""

from collections.abc import Callable, Mapping

import numpy as np

from neurosim.analysis.measures import compute_error_measures
from neurosim.analysis.scores import Score
from neurosim.core.arrays import Array, Mask
from neurosim.core.formatting import format_number, format_percent, format_percent_interval
from neurosim.data.table import Table, make_table
from neurosim.engine.fit_request import Objective
from neurosim.model_selection.evaluation import Evaluation, Predictor
from neurosim.model_selection.fitting import compute_sample_weights
from neurosim.presentation.headline import format_score_interval, get_predictor_label

NumberFormatter = Callable[[float], str]
# Formatted values by (name, formula) of their measure.
MetricCells = dict[tuple[str, str], str]


def format_score(score: Score, formatter: NumberFormatter = format_number) -> str:
    """Format `score` as "value (low to high)", or as the value alone if it has no interval."""
    if np.isnan(score.value) or np.isnan(score.low):
        return formatter(score.value)
    values = score.value, score.low, score.high
    return "{} ({} to {})".format(
        *(format_percent_interval(*values) if formatter is format_percent else map(formatter, values))
    )


def format_metric_cell(evaluation: Evaluation, error: Score) -> str:
    """Format the score of `evaluation.metric` whose error is `error`, like `format_score`."""
    value, low, high = format_score_interval(evaluation.metric, error)
    return value if np.isnan(error.low) else f"{value} ({low} to {high})"


def get_column_heading(evaluation: Evaluation, predictor: Predictor) -> str:
    """Return the label of `predictor` in a table of several metrics, whose naive predictions differ."""
    return "Baseline" if predictor is Predictor.NAIVE else get_predictor_label(evaluation, predictor)


def build_comparison_table(
    evaluation: Evaluation, heading: str, cells: Mapping[Predictor, MetricCells]
) -> Table:
    """Build a table with one column per predictor, and one row per measure of the model."""
    keys = list(cells[Predictor.MODEL])
    columns = {
        get_column_heading(evaluation, predictor): [predictor_cells.get(key, "") for key in keys]
        for predictor, predictor_cells in cells.items()
    }
    return make_table(
        {heading: [name for name, _ in keys], **columns, "Formula": [formula for _, formula in keys]}
    )


def format_error_measures(
    evaluation: Evaluation,
    predictions: Array,
    targets: Array,
    objective: Objective,
    activation: str,
    epsilon: float,
    included: Mask | slice = slice(None),
) -> MetricCells:
    """Format every error measure of the `included` out-of-fold `predictions` against their `targets`."""
    weights = compute_sample_weights(
        evaluation.run.effective_experiment, evaluation.out_of_fold.rows[included]
    )
    clusters = None if evaluation.clusters is None else evaluation.clusters[included]
    measures = compute_error_measures(
        predictions[included], targets, objective, activation, epsilon, weights, clusters
    )
    return {(measure.name, measure.formula): format_score(measure.score) for measure in measures}
