"""Labels of the scores from a target's `compute_scores`, and incremental prediction by column."""

from collections.abc import Sequence

from neurosim.analysis.incremental_predictor import IncrementalPredictor
from neurosim.project.model import Model
from neurosim.project.targets import ClassificationTarget


def get_score_names(model: Model) -> tuple[str, ...]:
    """Return the class labels, or the regression target names."""
    return model.target.score_names


def format_score_title(model: Model, output_index: int) -> str:
    name = model.target.score_names[output_index]
    if isinstance(model.target, ClassificationTarget):
        return f'Probability of {model.target.name} = "{name}"'
    return f"Predicted {name}"


def build_incremental_predictor(model: Model, columns: Sequence[str]) -> IncrementalPredictor:
    spans = model.encoder.get_feature_slices()
    return IncrementalPredictor(model.ensemble, [spans.get(name, slice(0, 0)) for name in columns])


def find_offset_index(model: Model, columns: Sequence[str]) -> int | None:
    """Return the index in `columns` of the offset column, which bypasses the network, or None."""
    name = model.target.offset_column
    return None if name is None else columns.index(name)
