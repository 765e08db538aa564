"""Reason codes: the inputs that move each row's prediction furthest from the average prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosim.analysis.deep_lift import compute_contributions
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number, quote_text, truncate_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.core.threads import limit_blas_threads
from neurosim.data.table import Column, ColumnType, Table, make_column
from neurosim.inference.out_of_fold import HeldOutPredictions
from neurosim.inference.prediction import Predictions
from neurosim.model_selection.decisions import decide_classes, get_decision_rule
from neurosim.project.model import Model
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget, RegressionTargets

_REASON_COUNT = 3
# A contribution below this fraction of the row's largest is not listed.
_MIN_RELATIVE_CONTRIBUTION = 0.01
# The training rows that center the contributions: their number times the outputs, and its limits.
_CENTERING_BUDGET, _SAMPLE_SIZE_RANGE = 10_000, (20, 2000)
_CHUNK_VALUE_COUNT, _MAX_VALUE_LENGTH = 1 << 18, 60


class _InputExplainer:
    """DeepLIFT contributions per input, centered on their training means.

    Without centering they would depend on the reference row: if it lies at a peak, all are negative.
    """

    def __init__(self, model: Model, table: Table, training_rows: Indices) -> None:
        self._model, output_count = model, model.target.output_count
        sample_size = int(np.clip(_CENTERING_BUDGET // output_count, *_SAMPLE_SIZE_RANGE))
        rows = np.random.default_rng(0).permutation(training_rows)[:sample_size]
        features = model.encoder.encode(table, rows, np.float32)
        self._reference = features.mean(axis=0)
        # (outputs, inputs)
        self._means = np.array(
            [self._sum_by_input(features, direction[None]).mean(axis=0) for direction in np.eye(output_count)]
        )

    def explain_rows(self, table: Table, rows: Indices, directions: Array) -> Array:
        """Return the (rows, inputs) contributions to the outputs projected on `directions`."""
        features = self._model.encoder.encode(table, rows, np.float32)
        return self._sum_by_input(features, directions) - directions @ self._means

    def _sum_by_input(self, features: Array, directions: Array) -> Array:
        contributions = compute_contributions(self._model.ensemble, features, self._reference, directions)
        spans = self._model.encoder.get_feature_slices().values()
        return np.nan_to_num(np.column_stack([contributions[:, span].sum(axis=1) for span in spans]))


class _ClassReasons:
    """Explains the positive class of two, and otherwise each row's predicted class."""

    def __init__(self, run: Run, target: ClassificationTarget, values: Array) -> None:
        values, labels = np.nan_to_num(values), target.labels
        self._classes = decide_classes(run, values).nearest_classes
        self.subject = "the probability of the predicted class"
        if len(labels) == 2:
            self._classes = np.full(len(values), get_decision_rule(run).positive_index)
            self.subject = f"the probability of {quote_text(labels[get_decision_rule(run).positive_index])}"
        # The class is contrasted with the others in proportion to their probabilities.
        others, codes = target.compute_scores(values) + 1e-12, target.interpreter.targets
        others[np.arange(len(values)), self._classes] = 0
        self._directions = codes[self._classes] - others / others.sum(axis=1, keepdims=True) @ codes
        self._labels = list(map(quote_text, labels))

    def get_directions(self, model: Model, rows: Indices) -> Array:
        return self._directions[rows]

    def describe_contribution(self, row: int, contribution: float) -> str:
        return f"{'raises' if contribution > 0 else 'lowers'} {self._labels[self._classes[row]]}"


class _RegressionReasons:
    """Explains the first target: in its units, or in percent for a logarithmic model."""

    def __init__(self, target: RegressionTargets) -> None:
        self._is_log, self.subject = target.is_log, f"predicted {quote_text(target.names[0])}"

    def get_directions(self, model: Model, rows: Indices) -> Array:
        return np.eye(1, model.target.output_count) * model.target.scales[0]

    def describe_contribution(self, row: int, contribution: float) -> str:
        amount = 100 * np.expm1(contribution) if self._is_log else contribution
        return f"{'+' * (contribution > 0)}{format_number(amount)}{'%' * self._is_log}"


def add_reasons(
    run: Run, predictions: Predictions, held_out: HeldOutPredictions | None = None
) -> ProgressGenerator[Predictions]:
    """Add the columns reason_1 to reason_3. With `held_out`, each row is explained by its own fold model."""
    if run.series is not None:
        raise UserError("A forecast combines several models, so its rows have no reasons.")
    target, values = run.model.target, predictions.values
    reasons = (
        _ClassReasons(run, target, values)
        if isinstance(target, ClassificationTarget)
        else _RegressionReasons(target)
    )
    training_table, is_predicted = run.effective_experiment.dataset.table, ~np.isnan(values[:, 0])
    table = training_table if held_out else predictions.matched_table
    texts, done_count = np.full((_REASON_COUNT, len(values)), "", dtype=object), 0
    with limit_blas_threads():
        for model_index, model in enumerate(held_out.models if held_out else [run.model]):
            rows = np.flatnonzero(
                is_predicted & (held_out.model_indices == model_index if held_out else True)
            )
            if not len(rows):
                continue
            explainer = _InputExplainer(model, training_table, run.split.final_rows)
            chunk_size = max(
                64, _CHUNK_VALUE_COUNT // model.ensemble.member_count // max(model.ensemble.layer_sizes)
            )
            for start in range(0, len(rows), chunk_size):
                yield Progress("Finding the reasons", done_count / len(values))
                chunk = rows[start : start + chunk_size]
                contributions = explainer.explain_rows(table, chunk, reasons.get_directions(model, chunk))
                columns = [table[encoder.name] for encoder in model.encoder.inputs]
                _write_reasons(texts, reasons, columns, chunk, contributions)
                done_count += len(chunk)
    columns = [make_column(f"reason_{rank}", cells.tolist()) for rank, cells in enumerate(texts, 1)]
    note = f"The reasons are the inputs that move {reasons.subject} furthest from its average."
    return replace(predictions.with_extra_columns(columns), notes=(*predictions.notes, note))


def _write_reasons(
    texts: Array,
    reasons: _ClassReasons | _RegressionReasons,
    columns: Sequence[Column],
    rows: Indices,
    contributions: Array,
) -> None:
    """Write the largest `contributions` of `rows` to `texts`, which has shape (reasons, table rows)."""
    indices = np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :_REASON_COUNT]
    largest = np.take_along_axis(contributions, indices, axis=1)
    for row, row_indices, amounts in zip(rows.tolist(), indices.tolist(), largest.tolist(), strict=True):
        for rank, (index, amount) in enumerate(zip(row_indices, amounts, strict=True)):
            if abs(amount) > _MIN_RELATIVE_CONTRIBUTION * abs(amounts[0]):
                texts[rank, row] = (
                    f"{_describe_cell(columns[index], row)} ({reasons.describe_contribution(row, amount)})"
                )


def _describe_cell(column: Column, row: int) -> str:
    text = column.format_cell(row)
    if text and column.column_type is ColumnType.NUMBER and not column.number_format.is_time:
        text = f"{column.values[row]:.8g}"
    return f"{column.name} = {truncate_text(text, _MAX_VALUE_LENGTH)}" if text else f"{column.name} is blank"
