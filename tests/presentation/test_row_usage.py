import re

import numpy as np
import pytest

from neurosim import api
from neurosim.data.editing import build_dataset, with_excluded_rows
from neurosim.presentation.row_usage import compute_row_usage


def make_project(**settings):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    y[:3] = np.nan
    dataset = with_excluded_rows(build_dataset({"x": x, "y": y}), [2, 50])
    return api.prepare(dataset, hidden=(2,), epochs=2, **settings)


@pytest.mark.parametrize("test", ["holdout", "repeated", "kfold", "loo", "none"])
def test_usage_counts_sum_to_the_row_count(test):
    usage = compute_row_usage(make_project(test=test))
    assert (
        "100 rows read = 2 left out by you + 2 left out for having no target + 96 used" in usage.count_summary
    )
    assert sum(map(int, re.findall(r"(\d+) (?:training|validation|test)", usage.split_summary))) == 96


def test_row_usage_matches_the_training_split():
    for test, label in (("holdout", "Test"), ("kfold", "Test in fold 1")):
        prepared_project = make_project(test=test, members=1, folds=3)
        usage, run = compute_row_usage(prepared_project), api.train(prepared_project).get_run()
        row_labels = np.array(usage.labels)[usage.codes]
        assert np.flatnonzero(row_labels == label).tolist() == sorted(
            run.out_of_fold.rows[run.out_of_fold.folds == 0]
        )
        assert row_labels[[0, 2]].tolist() == ["Left out: no target", "Left out: by you"]
