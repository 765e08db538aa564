"""Prediction of a run's own table, each row by a model that was not trained on it."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import ProgressGenerator, scale_progress
from neurosim.data.preparation import without_steps
from neurosim.data.table import Column, ColumnType, Table
from neurosim.inference.prediction import Predictions
from neurosim.inference.row_warnings import RowWarnings
from neurosim.inference.table_prediction import RowPredictions, build_predictions, complete_tabular_rows
from neurosim.model_selection.fold_models import (
    build_fold_subsets,
    get_stored_fold_models,
    make_refit_split,
    refit_fold_models,
)
from neurosim.project.model import Model
from neurosim.project.model_cache import ModelCache
from neurosim.project.run import Run

_SOURCE_LABELS = ("final model", "out-of-fold", "in-sample")
_FINAL_MODEL, _OUT_OF_FOLD, _IN_SAMPLE = range(3)
_REFITTED_FOLDS = ModelCache[list[tuple[Model, Indices]]]()


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Arrays are indexed by the rows of the loaded table."""

    values: Array
    sources: Indices  # indices into `_SOURCE_LABELS`
    # The final model and the fold models. The final model stands in for a fold model that was not stored.
    models: list[Model]
    model_indices: Indices


def compute_held_out_predictions(run: Run) -> ProgressGenerator[HeldOutPredictions]:
    """Use the test's predictions, and cross-validate the training rows that the test did not cover."""
    if run.series is not None:
        raise UserError("A forecast has no out-of-fold prediction for each row. See its backtest instead.")
    table = run.effective_experiment.dataset.table
    values = yield from scale_progress(run.model.predict_in_chunks(table), 0, 0.1)
    sources, model_indices = np.zeros((2, table.row_count), dtype=np.int32)
    sources[run.split.final_rows], models = _IN_SAMPLE, [run.model]
    if (test := run.out_of_fold) is not None:
        rows, indices = np.unique(test.rows, return_index=True)
        values[rows], sources[rows] = test.predictions[indices], _OUT_OF_FOLD
        models += get_stored_fold_models(run)
        model_indices[rows] = np.where(test.folds[indices] + 1 < len(models), test.folds[indices] + 1, 0)
    # Training with the settings of a pruned or edited run would give a different network.
    if (sources == _IN_SAMPLE).any() and run.pruning_provenance is None and run.edit_provenance is None:
        for model, test_rows in (yield from scale_progress(_refit_folds(run), 0.1, 0.9)):
            rows = test_rows[sources[test_rows] == _IN_SAMPLE]
            values[rows] = yield from scale_progress(model.predict_in_chunks(table, rows), 0.9, 1)
            sources[rows], model_indices[rows] = _OUT_OF_FOLD, len(models)
            models.append(model)
    # The rows of a separate test file follow those of the loaded table.
    loaded = slice(run.requested_experiment.dataset.table.row_count)
    return HeldOutPredictions(values[loaded], sources[loaded], models, model_indices[loaded])


def _refit_folds(run: Run) -> ProgressGenerator[list[tuple[Model, Indices]]]:
    """Return the model and the test rows of each fold of the final model's training rows."""
    if (cached := _REFITTED_FOLDS.get_value(run)) is not None:
        return cached
    split = make_refit_split(run)
    models = yield from refit_fold_models(run, build_fold_subsets(run, split))
    return _REFITTED_FOLDS.set_value(run, [(x, split.get_test_rows(fold)) for fold, x in enumerate(models)])


def build_loaded_table_predictions(run: Run, held_out: HeldOutPredictions) -> ProgressGenerator[Predictions]:
    """Return the loaded table with `held_out`, and a column that says which model predicted each row."""

    def predict_rows(
        run: Run, table: Table, is_included: Mask, warnings: RowWarnings
    ) -> ProgressGenerator[RowPredictions]:
        warnings.add_warning(held_out.sources == _IN_SAMPLE, "In-sample: the model was trained on this row.")
        values, columns, _ = yield from complete_tabular_rows(
            run, table, held_out.values.copy(), is_included, warnings
        )
        return values, columns, held_out.sources == _OUT_OF_FOLD

    dataset = without_steps(run.requested_experiment.dataset)
    predictions = yield from build_predictions(run, dataset, predict_rows, {}, raw=False, is_held_out=True)
    codes = np.where(predictions.added_columns[0].missing, -1, held_out.sources).astype(np.int32)
    note = (
        f"{format_count(int((codes == _OUT_OF_FOLD).sum()), 'prediction')} out-of-fold: each by a network "
        "that was not trained on the row."
    )
    source_column = Column("prediction_source", ColumnType.CATEGORY, codes, _SOURCE_LABELS)
    return replace(predictions.with_extra_columns([source_column]), notes=(*predictions.notes, note))
