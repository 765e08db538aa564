"""A table with its column roles, task and read options."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.core.progress import ProgressGenerator, run_to_completion
from neurosim.data.drift import can_order_rows, find_drift_column
from neurosim.data.leakage import find_leaking_inputs, leaks_target
from neurosim.data.read_options import ReadOptions
from neurosim.data.row_groups import RowGroups, find_duplicate_groups, find_row_groups
from neurosim.data.steps import Step
from neurosim.data.table import Column, ColumnType, Table


class Role(StrEnum):
    INPUT = "input"
    TARGET = "target"
    ID = "id"
    IGNORED = "ignored"


class Task(StrEnum):
    CLASSIFICATION = "classes"
    REGRESSION = "numbers"


@dataclass(frozen=True)
class MissingValueCode:
    """A sentinel cell text, such as -200, that marks a missing value in one column."""

    column: str
    text: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with one role per column, the learning task, and the options that it was read with."""

    table: Table
    roles: tuple[Role, ...]
    task: Task
    name: str = "table"
    # The source path, used only to read the file again with other options.
    source: str = ""
    read_options: ReadOptions = ReadOptions()  # noqa: RUF009
    # Messages about what the reader inferred or skipped.
    read_notes: tuple[str, ...] = ()
    excluded_rows: tuple[int, ...] = ()
    # `read_options` with the inferred values filled in.
    resolved_options: ReadOptions = ReadOptions()  # noqa: RUF009
    # The source text of a pasted table, used instead of `source`.
    pasted_text: str = ""
    sheets: tuple[str, ...] = ()
    # Names of the columns whose type the user set.
    retyped_columns: tuple[str, ...] = ()
    # Already applied to `table`; stored so that they are also applied to prediction inputs.
    missing_codes: tuple[MissingValueCode, ...] = ()
    # Names of the integer columns that were inferred to hold codes, and converted to categories.
    inferred_code_columns: tuple[str, ...] = ()
    # Names of the inputs that all but restate the target and that the user declared to be known beforehand.
    confirmed_inputs: tuple[str, ...] = ()
    # Already applied to `table` and `excluded_rows`. See `preparation.py`.
    steps: tuple[Step, ...] = ()
    # The source columns that a step merged or ordered, as they were before it.
    original_columns: tuple[Column, ...] = ()
    # Those of `excluded_rows` that only a filter step excludes.
    filtered_rows: tuple[int, ...] = ()

    @cached_property
    def _role_by_column(self) -> dict[Column, Role]:
        return dict(zip(self.table.columns, self.roles, strict=True))

    def get_role(self, name: str) -> Role:
        return self._role_by_column[self.table[name]]

    def get_columns_by_role(self, role: Role) -> tuple[Column, ...]:
        return tuple(
            column
            for column, column_role in zip(self.table.columns, self.roles, strict=True)
            if column_role is role
        )

    @property
    def inputs(self) -> tuple[Column, ...]:
        return self.get_columns_by_role(Role.INPUT)

    @property
    def targets(self) -> tuple[Column, ...]:
        return self.get_columns_by_role(Role.TARGET)

    @cached_property
    def usable_rows(self) -> Indices:
        """The indices of the rows that have all target values and are not excluded."""
        is_usable = np.ones(self.table.row_count, dtype=bool)
        is_usable[list(self.excluded_rows)] = False
        for target in self.targets:
            is_usable &= ~target.missing
        return np.flatnonzero(is_usable)

    @property
    def is_classification(self) -> bool:
        return self.task is Task.CLASSIFICATION

    @cached_property
    def class_count(self) -> int:
        """The number of classes among the usable rows; 0 for regression."""
        has_classes = self.is_classification and self.targets
        return len(np.unique(self.targets[0].values[self.usable_rows])) if has_classes else 0

    def find_row_groups(self) -> ProgressGenerator[RowGroups | None]:
        """Compute and cache `row_groups`, with progress."""
        if "row_groups" not in self.__dict__:
            self.__dict__["row_groups"] = yield from find_row_groups(
                self.get_columns_by_role(Role.ID),
                self.get_columns_by_role(Role.IGNORED),
                self.inputs,
                self.targets,
                self.usable_rows,
                self.class_count,
            )
        return self.row_groups

    @cached_property
    def row_groups(self) -> RowGroups | None:
        """The repeated measurements or duplicates that a split keeps together by default."""
        return run_to_completion(self.find_row_groups())

    @cached_property
    def duplicate_groups(self) -> RowGroups | None:
        return run_to_completion(find_duplicate_groups(self.inputs, self.targets, self.usable_rows))

    @cached_property
    def ordering_dates(self) -> tuple[Column, ...]:
        """The date columns, of any role, along which a test can run forward in time."""
        return tuple(
            column
            for column in self.table.columns
            if column.column_type is ColumnType.DATE
            and can_order_rows(column, self.usable_rows)
            # If the classes were collected one after another, earlier rows lack the later classes.
            and not (self.class_count and leaks_target(column, self.targets[0], True, self.usable_rows))
        )

    def find_drift_column(self, groups: Indices | None) -> Column | None:
        """Return the date column along which the target drifts, given the `groups` of the rows."""
        return find_drift_column(
            self.ordering_dates, self.inputs, self.targets, self.is_classification, self.usable_rows, groups
        )

    @cached_property
    def drift_column(self) -> Column | None:
        if not self.ordering_dates:
            return None
        return self.find_drift_column(self.row_groups.groups if self.row_groups else None)

    @cached_property
    def leaking_inputs(self) -> tuple[Column, ...]:
        """The inputs that all but restate a target."""
        return find_leaking_inputs(self.inputs, self.targets, self.is_classification, self.usable_rows)


@dataclass(frozen=True, eq=False)
class PredictionDataset(Dataset):
    """Prediction inputs that retain their source text, so that the output can repeat it unchanged."""

    # The source text of the columns that the source stores as text.
    verbatim_columns: tuple[Column, ...] = ()
