"""How many rows a split gives to training, validation and the test."""

from dataclasses import dataclass
from functools import partial

from neurosim.core.formatting import format_count
from neurosim.data.splits import Split, SplitMethod
from neurosim.model_selection.fitting import TrainingSubset
from neurosim.project.experiment import Experiment
from neurosim.project.run import Run
from neurosim.settings.search import SelectionMethod


@dataclass(frozen=True)
class RowCounts:
    """The rows of the first fold and its first ensemble member. The other counts sum to `read`."""

    read: int
    excluded: int
    training: int
    validation: int
    test: int


def build_first_fold_subset(
    experiment: Experiment, split: Split, shared_validation: bool = False
) -> TrainingSubset:
    """Return the training rows of the first tested model, or of the final model if there is no test."""
    if split.tests_final_model or not split.fold_count:
        return TrainingSubset(
            experiment, lambda: split.final_rows, experiment.labels, shared_validation=shared_validation
        )
    return TrainingSubset(
        experiment,
        partial(split.get_training_rows, 0),
        experiment.labels,
        1,
        shared_validation=shared_validation,
    )


def count_rows(subset: TrainingSubset, split: Split) -> RowCounts:
    read_count, validation_count = split.assignment.shape[1], len(subset.select_validation_indices()[0])
    test_count = len(split.get_test_rows(0)) if split.fold_count else 0
    excluded_count = read_count - subset.row_count - test_count
    return RowCounts(
        read_count, excluded_count, subset.row_count - validation_count, validation_count, test_count
    )


def count_run_rows(run: Run) -> RowCounts:
    """Count the rows of the run's table and its test file. The rows of a series are its time steps."""
    is_shared = (
        run.search_result is not None and run.search_result.config.selection == SelectionMethod.VALIDATION
    )
    return count_rows(build_first_fold_subset(run.effective_experiment, run.split, is_shared), run.split)


def describe_row_counts(counts: RowCounts, split: Split) -> str:
    """Return a sum such as "Fold 1 of 10: 150 rows = 118 training + 17 validation + 15 test."."""
    counts_by_use = {
        "training": counts.training,
        "validation": counts.validation,
        "test from the test file" if split.method == SplitMethod.TEST_FILE else "test": counts.test,
        "not used": counts.excluded,
    }
    terms = " + ".join(f"{count:,} {use}" for use, count in counts_by_use.items() if count)
    rows_text = format_count(counts.read, "row")
    if split.fold_count <= 1:
        return f"{rows_text} = {terms}."
    if split.method.retests_rows:
        return f"Repeat 1 of {split.fold_count:,}: {rows_text} = {terms}."
    return f"Fold 1 of {split.fold_count:,}: {rows_text} = {terms}."
