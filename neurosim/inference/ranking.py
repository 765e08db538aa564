"""Predictions sorted by the predicted value, or by the probability of the positive class."""

from dataclasses import replace
from enum import StrEnum

import numpy as np

from neurosim.core.formatting import quote_text
from neurosim.data.table import make_column
from neurosim.inference.prediction import Predictions
from neurosim.model_selection.decisions import get_default_score_index
from neurosim.project.run import Run


class RankOrder(StrEnum):
    DESCENDING = "descending"
    ASCENDING = "ascending"


def rank_predictions(run: Run, predictions: Predictions, order: RankOrder) -> Predictions:
    """Sort the rows, and add their `rank` and their original `row` number. Unpredicted rows come last."""
    target, index = run.model.target, get_default_score_index(run)
    scores = target.compute_scores(predictions.values)[:, index]
    rows = np.argsort(-scores if order is RankOrder.DESCENDING else scores, kind="stable")
    ranks = np.where(np.isnan(scores[rows]), np.nan, np.arange(1, len(rows) + 1))
    name = quote_text(target.score_names[index])
    subject = (
        f"the probability of {name}" if run.effective_experiment.is_classification else f"predicted {name}"
    )
    note = f"Ranked by {subject}, {'highest' if order is RankOrder.DESCENDING else 'lowest'} first."
    ranked = predictions.take(rows).with_extra_columns(
        [make_column("rank", ranks), make_column("row", rows + 1)]
    )
    return replace(ranked, notes=(*predictions.notes, note))
