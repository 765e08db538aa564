"""The usage of each row (training, validation, test or excluded) under the current settings."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.data.dataset import Dataset
from neurosim.data.splits import Split
from neurosim.forecasting.series_preparation import prepare_series
from neurosim.model_selection.splitting import select_split
from neurosim.presentation.row_counts import build_first_fold_subset, count_rows, describe_row_counts
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.validation import validate_experiment

_USAGE_LABELS: tuple[str, ...] = (
    "Left out: by you",
    "Left out: by a filter",
    "Left out: no target",
    "Used",
    "Training",
    "Validation",
    "Test",
)
_EXCLUDED_BY_USER, _FILTERED, _NO_TARGET, _USED, _TRAINING, _VALIDATION, _TEST = range(len(_USAGE_LABELS))


@dataclass(frozen=True, eq=False)
class RowUsage:
    # Each row's index into `labels`.
    codes: Array
    labels: tuple[str, ...]
    # Messages with the counts of used and excluded rows, and with the split of the used rows.
    count_summary: str
    split_summary: str = ""
    # The validation error that prevents training; empty if there is none.
    error_message: str = ""


def describe_used_rows(dataset: Dataset) -> str:
    """Return a sum such as "100 rows read = 2 left out by you + 98 used."."""
    return _classify_rows(dataset)[1]


def _classify_rows(dataset: Dataset) -> tuple[Array, str]:
    """Return each row's usage code before any split, and a sentence with the counts."""
    usage_codes = np.full(dataset.table.row_count, _NO_TARGET, dtype=np.int32)
    usage_codes[dataset.usable_rows] = _USED
    usage_codes[list(dataset.excluded_rows)] = _EXCLUDED_BY_USER
    usage_codes[list(dataset.filtered_rows)] = _FILTERED
    reasons = {
        "left out by you": _EXCLUDED_BY_USER,
        "left out by a filter": _FILTERED,
        "left out for having no target": _NO_TARGET,
        "used": _USED,
    }
    row_counts = np.bincount(usage_codes, minlength=len(_USAGE_LABELS))
    terms = " + ".join(
        f"{row_counts[code]:,} {reason}" for reason, code in reasons.items() if row_counts[code]
    )
    rows_text = format_count(len(usage_codes), "row")
    is_all_used = row_counts[_USED] == len(usage_codes)
    count_summary = f"{rows_text} read, all used." if is_all_used else f"{rows_text} read = {terms}."
    return usage_codes, count_summary


def compute_row_usage(project: Project) -> RowUsage:
    usage_codes, count_summary = _classify_rows(project.dataset)
    if not project.dataset.targets:
        return RowUsage(usage_codes, _USAGE_LABELS, count_summary)
    try:
        if project.settings.forecast:
            prepare_series(project.experiment)
            return RowUsage(
                usage_codes, _USAGE_LABELS, count_summary, "A series is tested on its latest rows."
            )
        validate_experiment(project.experiment)
        experiment, split = select_split(project.experiment, project.runs)
    except UserError as error:
        return RowUsage(usage_codes, _USAGE_LABELS, count_summary, error_message=str(error))
    split_codes, labels, split_summary = _compute_split_usage(experiment, split)
    return RowUsage(
        np.where(usage_codes == _USED, split_codes[: len(usage_codes)], usage_codes),
        labels,
        count_summary,
        split_summary,
    )


def _compute_split_usage(experiment: Experiment, split: Split) -> tuple[Array, tuple[str, ...], str]:
    """Return the usage codes, their labels, and a summary of the first fold's split."""
    has_folds = split.fold_count > 1
    subset = build_first_fold_subset(experiment, split)
    validation, split_summary = (
        subset.select_validation_indices(),
        describe_row_counts(count_rows(subset, split), split),
    )
    if len(validation) > 1 and len(validation[0]):
        split_summary += " Each ensemble member validates on different rows."
    usage_codes, labels = np.full(split.assignment.shape[1], _TRAINING, dtype=np.int32), _USAGE_LABELS
    if not has_folds:
        usage_codes[split.assignment[0] == 0] = _TEST
        if len(validation) == 1:
            usage_codes[subset.get_rows()[validation[0]]] = _VALIDATION
    elif split.method.retests_rows:
        labels += tuple(
            f"Test in {test_count} of {split.fold_count}" for test_count in range(split.fold_count + 1)
        )
        usage_codes = (len(_USAGE_LABELS) + (split.assignment >= 0).sum(axis=0)).astype(np.int32)
    else:
        labels += tuple(f"Test in fold {fold + 1}" for fold in range(split.fold_count))
        test_folds = split.assignment.max(axis=0)
        usage_codes = np.where(test_folds >= 0, len(_USAGE_LABELS) + test_folds, usage_codes)
    return usage_codes, labels, split_summary
