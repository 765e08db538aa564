import numpy as np
import pytest
from scipy import stats

from neurosim.core.progress import run_to_completion
from neurosim.data.editing import build_dataset
from neurosim.data.exploration import bin_column, compute_correlations, find_rows
from neurosim.data.table import make_column
from neurosim.plots.exploration import build_target_by_bin_figure


@pytest.mark.parametrize("seed", range(12))
def test_bins_match_numpy_histogram(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=300).round(1) + rng.integers(-50, 50)) * 10.0 ** (seed - 6)
    bins = bin_column(make_column("x", np.append(values, np.nan)))
    assert bins.counts.tolist() == [*np.histogram(values, bins.edges)[0], 1]


def test_mean_interval_matches_students_t():
    values = np.array([1.0, 4, 2, 8, 5, 7])
    figure = build_target_by_bin_figure(make_column("g", ["a"] * 6), make_column("y", values), None)
    expected = stats.t.interval(0.95, 5, values.mean(), stats.sem(values))
    assert [figure.build_table()[name].values[0] for name in ("95% from", "95% to")] == pytest.approx(
        expected, abs=0.01
    )


def test_correlations_use_pairwise_complete_rows():
    x, y = [1, 2, 3, 4, np.nan], [2.0, 1, 5, 9, 100]
    columns = [make_column("x", x), make_column("y", y), make_column("constant", [1] * 5)]
    correlations = run_to_completion(compute_correlations(columns, np.arange(5)))
    assert correlations[0, 1] == pytest.approx(stats.pearsonr(x[:4], y[:4]).statistic)
    assert np.isnan(correlations[2]).all()


def test_find_matches_dates_and_times():
    table = build_dataset({"day": ["2024-01-05 10:00", "2024-01-06 11:00"], "start": ["9:30", "14:00"]}).table
    assert run_to_completion(find_rows(table, "2024-01-06")).tolist() == [1]
    assert run_to_completion(find_rows(table, "9:30 AM")).tolist() == [0]
