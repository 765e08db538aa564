"""Plot and table of the candidates' errors in a hyperparameter search."""

from collections import Counter

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.core.arrays import Array
from neurosim.core.formatting import format_number
from neurosim.data.table import Table, make_table
from neurosim.plots.canvas import Canvas, Scale
from neurosim.plots.figure import Figure
from neurosim.settings.search import Candidate, SearchKind, SearchResult


def build_search_figure(search_result: SearchResult, is_classification: bool) -> Figure:
    kind, candidates = search_result.config.kind, list(search_result.candidates)
    if kind == SearchKind.AUTOMATIC:
        candidates.sort(key=lambda c: (c.complexity[:2], c.hidden, c.complexity))
    x, x_title, x_scale = _compute_x_axis(kind, candidates)
    metric = search_result.get_metric(is_classification)
    training, error, standard_error = _get_candidate_scores(candidates, metric)
    markers = [
        ("Best", search_result.best, "good", 17),
        ("Simplest", search_result.simplest, "text", 25),
    ]

    def draw_figure(canvas: Canvas) -> None:
        canvas.set_axes(x_title, metric.axis_title, x_scale=x_scale)
        canvas.draw_line(x, training, "Training", "training")
        canvas.draw_points(x, training, color="training", size=5)
        canvas.draw_error_bars(x, error - standard_error, error + standard_error, "validation")
        canvas.draw_line(x, error, "Validation (selection score)", "validation", "dashed")
        canvas.draw_points(
            x,
            error,
            color="validation",
            ids=[search_result.candidates.index(candidate) for candidate in candidates],
            get_tooltip=lambda index: search_result.candidates[index].label,
        )
        for (name, candidate, color, size), symbol in zip(markers, "os", strict=True):
            index = candidates.index(candidate)
            canvas.draw_points(
                x[index], error[index], name, color, size, opacity=1, symbol=symbol, hollow=True
            )

    return Figure(
        f"{metric.label} of each candidate",
        draw_figure,
        lambda: build_search_table(search_result, metric),
    )


def _compute_x_axis(kind: str, candidates: list[Candidate]) -> tuple[np.ndarray, str, Scale]:
    """Return the candidates' x positions, and the title and scale of the x axis."""
    if kind == SearchKind.SIZE:
        return np.array([c.hidden[0] for c in candidates]), "Hidden neurons", "whole"
    if kind == SearchKind.DECAY:
        return np.arange(len(candidates)), "Weight decay", [format_number(c.decay or 0) for c in candidates]
    # Full labels would not fit, so cluster the weight decays of each architecture around one label.
    sizes = Counter(candidate.architecture_label for candidate in candidates)
    positions = [
        index + 0.2 * (np.arange(size) - (size - 1) / 2) for index, size in enumerate(sizes.values())
    ]
    return np.concatenate(positions), "Hidden neurons, each from most decay to least", list(sizes)


def build_search_table(search_result: SearchResult, metric: Metric) -> Table:
    candidates = search_result.candidates
    training, error, standard_error = _get_candidate_scores(list(candidates), metric)
    selections = {"best": search_result.best, "simplest": search_result.simplest}
    return make_table(
        {
            "Candidate": [candidate.label for candidate in candidates],
            f"Training: {metric.axis_title}": training,
            f"Validation: {metric.axis_title}": error,
            "Standard error": standard_error,
            "Choice": [
                ", ".join(name for name, selected in selections.items() if selected is c) for c in candidates
            ],
        }
    )


def _get_candidate_scores(candidates: list[Candidate], metric: Metric) -> tuple[Array, Array, Array]:
    """Return the training scores, validation scores and standard errors, in the unit of the axis."""
    errors = np.array([(c.training_error, c.error, c.error + c.standard_error) for c in candidates]).T
    training, validation, bound = metric.convert_to_axis(np.where(np.isfinite(errors), errors, np.nan))
    return training, validation, np.abs(bound - validation)
