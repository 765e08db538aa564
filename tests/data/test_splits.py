import numpy as np
import pytest

from neurosim import UserError
from neurosim.data.splits import Splitter, compute_holdout_size, make_split


def make_splitter(row_count, **options):
    return Splitter(row_count, np.arange(row_count), **options)


@pytest.mark.parametrize(("row_count", "expected_size"), [(150, 45), (5, 2), (15, 5), (2, 1)])
def test_holdout_sizes(row_count, expected_size):
    assert compute_holdout_size(row_count, 0.3) == expected_size
    assert len(make_split(make_splitter(row_count), "holdout", 0).get_test_rows(0)) == expected_size


def test_fold_sizes():
    split = make_split(make_splitter(23), "kfold", 0, fold_count=5)
    assert [len(split.get_test_rows(fold)) for fold in range(5)] == [5, 5, 5, 4, 4]


@pytest.mark.parametrize("method", ["holdout", "repeated", "kfold", "loo"])
@pytest.mark.parametrize("seed", range(5))
def test_folds_partition_rows_and_are_stratified(method, seed):
    rng = np.random.default_rng(seed)
    strata = rng.choice(3, 120, p=[0.7, 0.25, 0.05])
    row_indices = np.flatnonzero(rng.random(120) < 0.9)
    split = make_split(Splitter(120, row_indices, strata), method, seed)
    for fold in range(split.fold_count):
        training, test = split.get_training_rows(fold), split.get_test_rows(fold)
        assert sorted([*training, *test]) == row_indices.tolist()
        expected_counts = np.bincount(strata[row_indices], minlength=3) * len(test) / len(row_indices)
        assert np.abs(np.bincount(strata[test], minlength=3) - expected_counts).max() < 1.5


@pytest.mark.parametrize("method", ["holdout", "repeated", "kfold", "loo"])
def test_folds_do_not_split_groups(method):
    groups = np.random.default_rng(0).integers(25, size=200)
    split = make_split(make_splitter(200, strata=groups % 2, groups=groups), method, 0)
    for fold in range(split.fold_count):
        assert len(split.get_test_rows(fold))
        assert not set(groups[split.get_test_rows(fold)]) & set(groups[split.get_training_rows(fold)])


@pytest.mark.parametrize("method", ["holdout", "kfold", "loo"])
def test_time_series_folds_train_only_on_earlier_rows(method):
    split = make_split(make_splitter(50, is_time_ordered=True), method, 0)
    assert all(
        split.get_training_rows(fold).max() + 1 == split.get_test_rows(fold).min()
        for fold in range(split.fold_count)
    )
    assert split.get_test_rows(split.fold_count - 1).max() == 49


def test_split_is_determined_by_seed():
    first, repeated, other = (
        make_split(make_splitter(40), "kfold", seed).assignment.tolist() for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_more_folds_than_rows_are_rejected():
    with pytest.raises(UserError, match="12 folds need 12 rows, but only 8"):
        make_split(make_splitter(8), "kfold", 0, fold_count=12)
