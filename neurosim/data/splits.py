"""Hold-out and cross-validation splits: stratified, grouped or in time order."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError

TRAINING_ONLY = -1
UNUSED = -2
# In one fold of a forward split: neither a training row nor a test row. The final model trains on it.
WITHHELD = -3
# A fold of a forward split tests on one in this many of the groups that also have earlier rows.
_PURGE_CYCLE = 3


class SplitMethod(StrEnum):
    """A test method: the value of the `test` setting once "auto" is resolved."""

    HOLDOUT = "holdout"
    REPEATED_HOLDOUT = "repeated"
    KFOLD = "kfold"
    LEAVE_ONE_OUT = "loo"
    TEST_FILE = "file"
    NONE = "none"

    @property
    def has_single_test_set(self) -> bool:
        return self in (SplitMethod.HOLDOUT, SplitMethod.TEST_FILE)

    @property
    def retests_rows(self) -> bool:
        """Whether a row can be in more than one test fold, so that its errors are correlated."""
        return self == SplitMethod.REPEATED_HOLDOUT

    @property
    def supports_forecasting(self) -> bool:
        return self not in (SplitMethod.REPEATED_HOLDOUT, SplitMethod.TEST_FILE)

    @property
    def min_row_count(self) -> int:
        """The minimum number of usable rows in the training table."""
        return 2 if self in (SplitMethod.NONE, SplitMethod.TEST_FILE) else 4


@dataclass(frozen=True, eq=False)
class Split:
    """The assignment of table rows to test folds."""

    method: SplitMethod
    # Shape (repeats, table rows); each value is a fold index, TRAINING_ONLY, UNUSED or WITHHELD.
    assignment: Array
    fold_count: int
    # Whether each fold trains only on earlier rows.
    is_time_ordered: bool = False

    @property
    def row_indices(self) -> Indices:
        return np.flatnonzero(self.assignment[0] != UNUSED)

    @property
    def tests_final_model(self) -> bool:
        """Whether the single fold's model is the final model, which otherwise is refitted on all rows."""
        return self.method.has_single_test_set and not self.is_time_ordered

    @property
    def final_rows(self) -> Indices:
        return self.get_training_rows(0) if self.tests_final_model else self.row_indices

    def get_test_rows(self, fold: int) -> Indices:
        return np.flatnonzero(self._get_repeat_assignment(fold) == fold)

    def get_training_rows(self, fold: int) -> Indices:
        fold_indices = self._get_repeat_assignment(fold)
        return np.flatnonzero(
            (fold_indices >= TRAINING_ONLY)
            & (fold_indices < fold if self.is_time_ordered else fold_indices != fold)
        )

    def restrict_to_rows(self, row_indices: Indices) -> Split | None:
        """Return this split restricted to `row_indices`.

        Return None if that would add a row, or leave a fold without training rows or test rows.
        """
        assignment = np.full_like(self.assignment, UNUSED)
        assignment[:, row_indices] = self.assignment[:, row_indices]
        fold_indices = assignment[:, row_indices]
        is_complete = (fold_indices != UNUSED).all() and len(
            np.unique(fold_indices[fold_indices >= 0])
        ) == self.fold_count
        can_train = not self.fold_count or (fold_indices.min(axis=1) < fold_indices.max(axis=1)).all()
        return replace(self, assignment=assignment) if is_complete and can_train else None

    def preserves_groups(self, groups: Indices | None) -> bool:
        """Return whether no fold has rows of one of `groups` among both its training and test rows."""
        if groups is None:
            return True
        if self.is_time_ordered:
            return not any(
                np.isin(groups[self.get_test_rows(fold)], groups[self.get_training_rows(fold)]).any()
                for fold in range(self.fold_count)
            )
        _, first_indices, inverse = np.unique(
            groups[self.row_indices], return_index=True, return_inverse=True
        )
        fold_indices = self.assignment[:, self.row_indices]
        return bool((fold_indices == fold_indices[:, first_indices[inverse]]).all())

    def _get_repeat_assignment(self, fold: int) -> Array:
        return self.assignment[fold if len(self.assignment) > 1 else 0]


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits `row_indices`. `strata`, `groups` and `times` have one value per table row."""

    table_row_count: int
    row_indices: Indices
    strata: Indices | None = None
    groups: Indices | None = None
    # Whether the rows are a time series, oldest first.
    is_time_ordered: bool = False
    # For a table with drift: the dates that order the rows, with undated rows first.
    times: Array | None = None

    @property
    def is_ordered(self) -> bool:
        return self.is_time_ordered or self.times is not None

    @property
    def unit_count(self) -> int:
        """The number of indivisible units: groups if there are any, otherwise rows."""
        return len(self.row_indices) if self.groups is None else len(np.unique(self.groups[self.row_indices]))

    @property
    def unit_noun(self) -> str:
        return "rows" if self.groups is None else "groups"

    def assign_folds(self, fold_count: int, rng: np.random.Generator) -> Indices:
        """Return a fold index per row. Fold sizes and per-class counts differ by at most one unit."""
        ranks = self._rank_units(rng)
        return ranks * fold_count // (ranks.max() + 1) if self.is_ordered else ranks % fold_count

    def sample_holdout(self, fraction: float, rng: np.random.Generator) -> Mask:
        """Return a mask of a stratified `fraction` of the rows, or of the latest rows of a time series."""
        ranks = self._rank_units(rng)
        unit_count = int(ranks.max()) + 1
        holdout_size = compute_holdout_size(unit_count, fraction)
        if self.is_ordered:
            return ranks >= unit_count - holdout_size
        return (ranks * holdout_size + rng.integers(unit_count)) % unit_count < holdout_size

    def _rank_units(self, rng: np.random.Generator) -> Indices:
        """Return the rank of each row's unit in a random order sorted by stratum and group size."""
        if self.is_time_ordered:
            return np.arange(len(self.row_indices))
        if self.times is not None:
            return self._rank_units_by_time(self.times[self.row_indices])
        first_indices = unit_indices = np.arange(len(self.row_indices))
        keys: list[Array] = []
        if self.groups is not None:
            _, first_indices, unit_indices, sizes = np.unique(
                self.groups[self.row_indices], return_index=True, return_inverse=True, return_counts=True
            )
            keys.append(np.log2(sizes).astype(int))
        if self.strata is not None:
            keys.append(self.strata[self.row_indices[first_indices]])
        order = rng.permutation(len(first_indices))
        for key in keys:
            order = order[np.argsort(key[order], kind="stable")]
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return ranks[unit_indices]

    def _rank_units_by_time(self, times: Array) -> Indices:
        """Return the rank of each row's unit by its mean time."""
        units = self.row_indices if self.groups is None else self.groups[self.row_indices]
        _, unit_indices, sizes = np.unique(units, return_inverse=True, return_counts=True)
        return np.argsort(np.argsort(np.bincount(unit_indices, times) / sizes, kind="stable"))[unit_indices]


def compute_holdout_size(row_count: int, fraction: float) -> int:
    """Return `row_count` * `fraction`, rounded half up and clamped to [1, `row_count` - 1]."""
    return min(max(int(round(row_count * fraction, 9) + 0.5), 1), row_count - 1)


def make_split(
    splitter: Splitter,
    method: SplitMethod,
    seed: int,
    fold_count: int = 10,
    repeat_count: int = 5,
    test_fraction: float = 0.3,
) -> Split:
    """Split the rows of `splitter` by any `method` but `TEST_FILE`, which needs a second table."""
    method, rng = SplitMethod(method), np.random.default_rng(seed)
    if method != SplitMethod.NONE and splitter.unit_count < 2:
        raise UserError(
            f"A test needs at least two {splitter.unit_noun}: one to train on and one to test on."
        )
    if splitter.is_time_ordered and not method.supports_forecasting:
        raise UserError("A series can only be split in time order. Choose hold-out or K-fold.")
    if splitter.times is not None and method in (SplitMethod.HOLDOUT, SplitMethod.KFOLD):
        is_holdout = method == SplitMethod.HOLDOUT
        return _make_forward_split(
            splitter, method, *((1, test_fraction) if is_holdout else (fold_count, 0.5)), rng
        )
    match method:
        case SplitMethod.NONE:
            fold_indices = np.full((1, len(splitter.row_indices)), TRAINING_ONLY)
        case SplitMethod.HOLDOUT:
            fold_indices = _assign_holdouts(splitter, 1, test_fraction, rng)
        case SplitMethod.REPEATED_HOLDOUT:
            fold_indices = _assign_holdouts(splitter, repeat_count, test_fraction, rng)
        case SplitMethod.KFOLD:
            fold_indices = _assign_disjoint_folds(splitter, fold_count, rng)
        case SplitMethod.LEAVE_ONE_OUT:
            fold_indices = _assign_disjoint_folds(splitter, None, rng)
        case _:
            raise ValueError(f"make_split does not support method={method!r}.")
    return _build_split(splitter, method, fold_indices, splitter.is_time_ordered)


def _build_split(
    splitter: Splitter, method: SplitMethod, fold_indices: Array, is_time_ordered: bool
) -> Split:
    assignment = np.full((len(fold_indices), splitter.table_row_count), UNUSED, dtype=np.int32)
    assignment[:, splitter.row_indices] = fold_indices
    return Split(method, assignment, int(fold_indices.max(initial=-1)) + 1, is_time_ordered)


def _make_forward_split(
    splitter: Splitter, method: SplitMethod, fold_count: int, test_fraction: float, rng: np.random.Generator
) -> Split:
    """Test on the latest `test_fraction` of the rows, in up to `fold_count` periods of whole dates."""
    assert splitter.times is not None
    times = splitter.times[splitter.row_indices]
    ranks = np.searchsorted(np.sort(times), times)
    if not ranks.any():
        raise UserError("Too few dates to test forward in time. Set the test order to Random.")
    history_count = min(len(times) - compute_holdout_size(len(times), test_fraction), int(ranks.max()))
    is_tested, fold_indices = ranks >= history_count, np.full(len(times), TRAINING_ONLY)
    periods = (ranks[is_tested] - history_count) * fold_count // (len(times) - history_count)
    fold_indices[is_tested] = np.unique(periods, return_inverse=True)[1]
    if splitter.groups is None:
        return _build_split(splitter, method, fold_indices[None], True)
    return _build_split(
        splitter, method, _purge_groups(fold_indices, splitter.groups[splitter.row_indices], rng), True
    )


def _purge_groups(fold_indices: Indices, groups: Indices, rng: np.random.Generator) -> Array:
    """Return (folds, rows) fold indices in which no group is both trained and tested on.

    Of the groups with both earlier rows and test rows, a fold tests on some, and trains on the others.
    """
    group_indices = np.unique(groups, return_inverse=True)[1]
    group_order = rng.permutation(group_indices.max() + 1)
    assignment = np.full((fold_indices.max() + 1, len(groups)), WITHHELD, dtype=np.int32)
    for fold, fold_assignment in enumerate(assignment):
        is_earlier, is_tested = fold_indices < fold, fold_indices == fold
        shared_groups = group_order[
            np.isin(group_order, np.intersect1d(group_indices[is_earlier], group_indices[is_tested]))
        ]
        tested_groups = shared_groups[fold % min(_PURGE_CYCLE, max(1, len(shared_groups))) :: _PURGE_CYCLE]
        is_in_tested_group = np.isin(group_indices, tested_groups)
        fold_assignment[is_earlier & ~is_in_tested_group] = TRAINING_ONLY
        fold_assignment[is_tested & (is_in_tested_group | ~np.isin(group_indices, shared_groups))] = fold
        if TRAINING_ONLY not in fold_assignment:
            raise UserError("Too few groups to test forward in time. Set the test order to Random.")
    return assignment


def _assign_holdouts(
    splitter: Splitter, repeat_count: int, test_fraction: float, rng: np.random.Generator
) -> Array:
    """Return fold indices of shape (`repeat_count`, rows) for independent hold-outs."""
    masks = [splitter.sample_holdout(test_fraction, rng) for _ in range(repeat_count)]
    return np.where(masks, np.arange(repeat_count)[:, None], TRAINING_ONLY)


def _assign_disjoint_folds(splitter: Splitter, fold_count: int | None, rng: np.random.Generator) -> Array:
    """Return fold indices of shape (1, rows). If `fold_count` is None, each unit is its own fold."""
    # In a time series, the first half is training data for every fold.
    history_count = splitter.unit_count // 2 if splitter.is_time_ordered else 0
    unit_count = splitter.unit_count - history_count
    fold_count = fold_count or unit_count
    if fold_count > unit_count:
        raise UserError(
            f"{fold_count:,} folds need {fold_count:,} {splitter.unit_noun}, but only {unit_count:,} can be "
            "tested on."
        )
    tested_splitter = replace(splitter, row_indices=splitter.row_indices[history_count:])
    fold_indices = tested_splitter.assign_folds(fold_count, rng)
    return np.concatenate([np.full(history_count, TRAINING_ONLY), fold_indices])[None]
