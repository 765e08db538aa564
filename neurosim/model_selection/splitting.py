"""Split selection: the test method, the rows of a test file, and reuse of an earlier run's split."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import run_to_completion
from neurosim.data.concatenation import concatenate_column, concatenate_tables
from neurosim.data.preparation import build_plan, with_steps, without_steps
from neurosim.data.row_groups import find_duplicate_groups
from neurosim.data.splits import TRAINING_ONLY, UNUSED, Split, SplitMethod, make_split
from neurosim.data.table import Table
from neurosim.project.experiment import Experiment
from neurosim.project.run import Run
from neurosim.settings.automatic_values import MIN_ROWS_FOR_AUTOMATIC_TEST
from neurosim.settings.spec import Artifact


def select_split(experiment: Experiment, previous_runs: Iterable[Run] = ()) -> tuple[Experiment, Split]:
    """Return the effective experiment, which includes the rows of a test file, and its split."""
    settings, method, rows = (
        experiment.settings,
        experiment.split_method,
        experiment.dataset.usable_rows,
    )
    is_automatic_test = settings.test == "auto" and method != SplitMethod.NONE
    if len(rows) < (MIN_ROWS_FOR_AUTOMATIC_TEST if is_automatic_test else method.min_row_count):
        raise UserError(
            f"{format_count(len(rows), 'row')} are too few to both train and test. "
            'Add rows, or choose "No test" as the test method.'
        )
    if method == SplitMethod.TEST_FILE:
        return _split_with_test_file(experiment)
    for run in reversed(list(previous_runs)):
        if (
            run.split.method == method
            and _can_reuse_split(run, experiment)
            and (reused_split := run.split.restrict_to_rows(rows))
            and reused_split.preserves_groups(experiment.splitter.groups)
        ):
            return experiment, reused_split
    split_options = (settings.split_seed, settings.folds, settings.repeats, settings.test_share)
    return experiment, make_split(experiment.splitter, method, *split_options)


def _can_reuse_split(run: Run, experiment: Experiment) -> bool:
    """Return whether `experiment` differs from `run`'s only in ways that do not affect the split."""
    old, new = run.effective_experiment, experiment
    if (
        run.split.is_time_ordered
        or new.splitter.is_ordered
        or Artifact.SPLIT in old.settings.find_invalidated_artifacts(new.settings)
    ):
        return False
    if run.split.method == SplitMethod.KFOLD and run.split.fold_count != new.settings.folds:
        return False
    identities = [
        (d.name, d.table.row_count, d.task, [c.name for c in d.targets]) for d in (old.dataset, new.dataset)
    ]
    return identities[0] == identities[1]


def _split_with_test_file(experiment: Experiment) -> tuple[Experiment, Split]:
    dataset, other_table = experiment.dataset, experiment.test_table
    if other_table is None:
        raise UserError("Choose the test file, or another test method.")
    offset = experiment.settings.offset_column
    columns = (*experiment.inputs, *dataset.targets, *([dataset.table[offset]] if offset else []))
    plan, source = build_plan(dataset), without_steps(dataset)
    for name in plan.find_source_names([*(column.name for column in columns), *plan.filter_names]):
        if other_table.find_column(name) is None:
            raise UserError(f'The test file has no column "{name}".')
    joined = with_steps(
        replace(source, table=concatenate_tables(source.table, other_table)), dataset.steps, dataset
    )
    other_table = joined.table.take(slice(dataset.table.row_count, None))
    assignment = np.full((1, joined.table.row_count), UNUSED, dtype=np.int32)
    assignment[0, joined.usable_rows] = np.where(
        joined.usable_rows < dataset.table.row_count, TRAINING_ONLY, 0
    )
    if not (assignment == 0).any():
        raise UserError(
            "No row of the test file has a value for the target"
            + (" and passes the filters." if plan.filter_names else ".")
        )
    assignment[0, dataset.table.row_count :][
        find_training_duplicates(experiment, dataset.usable_rows, other_table)
    ] = UNUSED
    if not (assignment == 0).any():
        raise UserError("Every row of the test file is in the training table too. Choose rows that are new.")
    return replace(experiment, dataset=joined), Split(SplitMethod.TEST_FILE, assignment, 1)


def find_training_duplicates(experiment: Experiment, training_rows: Indices, other_table: Table) -> Mask:
    """Return a mask of the rows of `other_table` that duplicate one of `training_rows`.

    `other_table` must contain the input and target columns.
    """
    row_count = experiment.dataset.table.row_count
    inputs, targets = (
        [concatenate_column(c, other_table) for c in columns]
        for columns in (experiment.inputs, experiment.dataset.targets)
    )
    row_groups = run_to_completion(
        find_duplicate_groups(
            inputs, targets, np.append(training_rows, row_count + np.arange(other_table.row_count))
        )
    )
    return (
        np.zeros(other_table.row_count, dtype=bool)
        if row_groups is None
        else row_groups.groups[row_count:] < row_count
    )
