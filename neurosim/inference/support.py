"""The support of a run's training data: the one novelty rule of Predict, What if and optimization."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurosim.analysis.incremental_predictor import IncrementalPredictor, estimate_multiplication_count
from neurosim.analysis.novelty import NoveltyDetector, fit_novelty_detector
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.progress import Progress, ProgressGenerator, throttle_progress
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, find_label_indices, get_numeric_values
from neurosim.data.table import Column, Table, format_date
from neurosim.project.model import Model
from neurosim.project.model_cache import ModelCache
from neurosim.project.run import Run

COMBINATION_WARNING = "Each value is familiar, but together they are unlike the training rows."
# The accepted excursion beyond the training range, as fractions of that range.
MIN_RANGE_MARGIN, _MAX_RANGE_MARGIN = 0.05, 1.0
# An excursion is harmless if it is expected to move the output by less than this many standard deviations.
_HARMLESS_OUTPUT_CHANGE = 0.08
# The sensitivity from which an input has full weight in the distance between rows, and the smallest weight.
_FULL_WEIGHT_SENSITIVITY, _MIN_WEIGHT = 0.2, 0.1
_MAX_COMBINED_INPUTS, _MAX_COMBINED_LABELS = 24, 12
# Two different labels are 2 standard deviations apart.
_LABEL_FEATURE_VALUE = 2**0.5
_MAX_SAMPLE_SIZE, _MIN_SAMPLE_SIZE = 3000, 20
_SENSITIVITY_MULTIPLICATION_BUDGET = 1e9
_MAX_VALUE_LENGTH = 60


@dataclass(frozen=True, eq=False)
class NumericSupport:
    encoder: NumericEncoder
    # The standard deviation of the training values, and the accepted excursion beyond their range.
    deviation: float
    margin: float

    @property
    def accepted_range(self) -> tuple[float, float]:
        return self.encoder.low - self.margin, self.encoder.high + self.margin

    def find_unsupported(self, column: Column) -> Mask:
        values, (low, high) = get_numeric_values(column), self.accepted_range
        return (values < low) | (values > high)

    def describe_unsupported(self, column: Column, row: int) -> str:
        encoder = self.encoder
        value, low, high = (
            format_date(number) if encoder.is_date else f"{number:.8g}"
            for number in (column.values.item(row), encoder.low, encoder.high)
        )
        return f"{encoder.name} {value} is outside the training range, {low} to {high}."

    def compute_novelty(self, column: Column) -> Array:
        values = get_numeric_values(column)
        with np.errstate(all="ignore"):
            return np.fmax(np.maximum(self.encoder.low - values, values - self.encoder.high) / self.margin, 0)

    def compute_features(self, column: Column) -> Array:
        """Return the (rows, 1) standardized values, clamped because the range is checked separately."""
        values, encoder = get_numeric_values(column), self.encoder
        values = np.where(np.isnan(values), encoder.fill_value, values).clip(encoder.low, encoder.high)
        return ((values / 2 - encoder.fill_value / 2) / (self.deviation or 1) * 2)[:, None]


@dataclass(frozen=True, eq=False)
class CategoricalSupport:
    encoder: CategoricalEncoder
    training_labels: tuple[str, ...]  # in descending frequency

    def find_unsupported(self, column: Column) -> Mask:
        return find_label_indices(column, self.training_labels) == len(self.training_labels)

    def describe_unsupported(self, column: Column, row: int) -> str:
        return (
            f'{self.encoder.name} "{column.format_cell(row)[:_MAX_VALUE_LENGTH]}" was not seen in training.'
        )

    def compute_novelty(self, column: Column) -> Array:
        return np.where(self.find_unsupported(column), np.inf, 0.0)

    def compute_features(self, column: Column) -> Array:
        """Return (rows, labels) indicators of the most frequent labels. All others count as one label."""
        labels = self.training_labels[:_MAX_COMBINED_LABELS]
        return _LABEL_FEATURE_VALUE * (find_label_indices(column, labels)[:, None] == np.arange(len(labels)))


InputSupport = NumericSupport | CategoricalSupport


@dataclass(frozen=True, eq=False)
class TrainingSupport:
    inputs: dict[str, InputSupport]
    # The weight of each input whose combination is checked, numeric inputs first.
    weights: dict[str, float]
    detector: NoveltyDetector | None
    # The inputs, in descending effect of permuting them on the outputs.
    ranked_names: tuple[str, ...]

    def compute_novelty(self, table: Table) -> Array:
        """Return each row's novelty score: at most 1 within the support, and above 1 if it gets a warning.

        `table` must have the model's input columns. The score is continuous in numeric inputs, and infinite
        for a label that no training row has.
        """
        columns = {column.name: column for column in table.columns}
        scores = self.compute_combination_novelty(table)
        for name, support in self.inputs.items():
            np.maximum(scores, support.compute_novelty(columns[name]), out=scores)
        return scores

    def get_cell_warning(self, cell: Column) -> str:
        """Return the warning for the one-row column `cell` on its own, or an empty string."""
        if cell.missing[0]:
            return describe_missing_value(cell.name)
        support = self.inputs.get(cell.name)
        return support.describe_unsupported(cell, 0) if support and support.find_unsupported(cell)[0] else ""

    def compute_combination_novelty(self, table: Table) -> Array:
        """Return the score of each row's combination of values. `table` needs the columns of `weights`."""
        if self.detector is None:
            return np.zeros(table.row_count)
        scores = self.detector.compute_scores(_build_weighted_features(self.inputs, self.weights, table))
        for name, weight in self.weights.items():
            # An imputed value is not part of the user's combination, and has its own warning.
            if weight == 1:
                scores[table[name].missing] = 0
        return scores


_CACHE = ModelCache[TrainingSupport]()


def fit_support(run: Run) -> ProgressGenerator[TrainingSupport]:
    """Return the support of the training rows of `run`, which is computed once per model."""
    if (cached := _CACHE.get_value(run)) is not None:
        return cached
    model, table, rows = run.model, run.effective_experiment.dataset.table, run.split.final_rows
    sample_rows = np.random.default_rng(0).permutation(rows)[:_MAX_SAMPLE_SIZE]
    columns = {column.name: column for column in table.columns}
    # The forecast of a series is not the network's alone, so all of its inputs count as important.
    is_weighted = run.series is None and len(rows) >= _MIN_SAMPLE_SIZE
    sensitivities = np.full(len(model.encoder.inputs), np.inf)
    if is_weighted:
        yield from throttle_progress(
            _measure_sensitivities(model, table, sample_rows, sensitivities),
            lambda fraction: Progress("Checking rows", fraction),
        )
    inputs: dict[str, InputSupport] = {
        encoder.name: fit_input_support(encoder, columns[encoder.name].take(rows), sensitivity)
        for encoder, sensitivity in zip(model.encoder.inputs, sensitivities.tolist(), strict=True)
    }
    sample = Table(tuple(columns[name].take(sample_rows) for name in inputs))
    weights = _select_weights(inputs, sensitivities, sample) if is_weighted else {}
    ranked_names = tuple(sample.names[index] for index in np.argsort(-sensitivities, kind="stable"))
    if len(weights) < 2:
        return _CACHE.set_value(run, TrainingSupport(inputs, {}, None, ranked_names))
    groups = run.effective_experiment.splitter.groups
    detector = fit_novelty_detector(
        _build_weighted_features(inputs, weights, sample),
        sum(isinstance(inputs[name], NumericSupport) for name in weights),
        sample_rows if groups is None else groups[sample_rows],
    )
    return _CACHE.set_value(run, TrainingSupport(inputs, weights, detector, ranked_names))


def fit_input_support(
    encoder: NumericEncoder | CategoricalEncoder, column: Column, sensitivity: float = np.inf
) -> InputSupport:
    """Return the support of one input. `column` holds its training rows."""
    if isinstance(encoder, NumericEncoder):
        return _fit_numeric_support(encoder, column.values, sensitivity)
    counts = np.bincount(column.values + 1, minlength=1)[1:]
    codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return CategoricalSupport(encoder, tuple(column.labels[code] for code in codes.tolist()))


def describe_missing_value(name: str) -> str:
    return f"{name} is blank; a typical value was used."


def _measure_sensitivities(model: Model, table: Table, rows: Indices, out: Array) -> Iterator[float]:
    """Write each input's sensitivity to `out`, and yield the fraction done.

    It is the RMS change of an output when the input is permuted, over that of permuting all inputs.
    """
    spans = list(model.encoder.get_feature_slices().values())
    budget = _SENSITIVITY_MULTIPLICATION_BUDGET / estimate_multiplication_count(model.ensemble) / len(spans)
    features = model.encoder.encode(table, rows[: int(np.clip(budget, _MIN_SAMPLE_SIZE, 500))], np.float32)
    predictor, deltas = IncrementalPredictor(model.ensemble, spans), np.roll(features, 1, axis=0) - features
    pre_activations = predictor.compute_pre_activations(features)
    outputs = predictor.compute_outputs(pre_activations)
    for index, span in enumerate(spans):
        changed = predictor.compute_outputs(
            pre_activations, predictor.compute_column_delta(index, deltas[:, span])
        )
        with np.errstate(all="ignore"):
            ratios = np.square(changed - outputs).mean(axis=0) / (2 * outputs.var(axis=0))
        out[index] = np.sqrt(np.nan_to_num(ratios, nan=1.0).max())
        yield index / len(spans)


def _fit_numeric_support(encoder: NumericEncoder, values: Array, sensitivity: float) -> NumericSupport:
    half_range = encoder.high / 2 - encoder.low / 2
    if not encoder.scale_factor:
        return NumericSupport(encoder, 0.0, 2 * MIN_RANGE_MARGIN * half_range)
    values = np.where(np.isnan(values), encoder.fill_value, values)
    relative_deviation = float((values / 2 / half_range).std())
    margin = _HARMLESS_OUTPUT_CHANGE * relative_deviation / max(sensitivity, 1e-9)
    return NumericSupport(
        encoder,
        2 * relative_deviation * half_range,
        2 * min(max(margin, MIN_RANGE_MARGIN), _MAX_RANGE_MARGIN) * half_range,
    )


def _select_weights(inputs: dict[str, InputSupport], sensitivities: Array, sample: Table) -> dict[str, float]:
    """Return the weights of the inputs that matter most, numeric inputs first.

    A numeric input inherits the sensitivity of one that it is correlated with, because the training rows
    cannot show which of the two has the effect.
    """
    supports, sensitivities = list(inputs.values()), sensitivities.copy()
    is_numeric = np.array([isinstance(support, NumericSupport) for support in supports])
    if (indices := np.flatnonzero(is_numeric)).size:
        values = np.hstack([supports[index].compute_features(sample.columns[index]) for index in indices])
        values -= values.mean(axis=0)
        values /= np.maximum(np.linalg.norm(values, axis=0), 1e-9)
        strongest = np.argsort(-sensitivities[indices])[:_MAX_COMBINED_INPUTS]
        inherited = np.square(values.T @ values[:, strongest]) * sensitivities[indices[strongest]]
        sensitivities[indices] = np.maximum(sensitivities[indices], inherited.max(axis=1))
    weights = np.minimum(sensitivities / _FULL_WEIGHT_SENSITIVITY, 1)
    ranked = np.argsort(-sensitivities, kind="stable")[:_MAX_COMBINED_INPUTS].tolist()
    return {
        supports[index].encoder.name: float(weights[index])
        for index in sorted(ranked, key=lambda index: not is_numeric[index])
        if weights[index] >= _MIN_WEIGHT
    }


def _build_weighted_features(
    inputs: dict[str, InputSupport], weights: dict[str, float], table: Table
) -> Array:
    return np.hstack(
        [weight * inputs[name].compute_features(table[name]) for name, weight in weights.items()]
    )
