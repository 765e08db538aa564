import numpy as np
import pytest

from neurosim import api
from neurosim.data.binning import encode_bins, fit_bin_edges, get_default_bin_count


def test_bins_are_ramps_between_quantiles():
    edges = fit_bin_edges(np.array([8, np.nan, 0, 1, 2, 4]), 2)
    assert edges == (0, 2, 8)
    features = encode_bins(np, np.array([-5, 1, 5, 100.0]), edges)
    assert np.array(features).tolist() == [[0, 0.5, 1, 1], [0, 0, 0.5, 1]]


@pytest.mark.parametrize("values", [[np.nan], [3, 3], [0, 1, 1, 0], [0, 0.3, 0.1 + 0.2]])
def test_fewer_than_three_distinct_values_get_no_bins(values):
    assert fit_bin_edges(np.array(values, float), 8) == ()


def test_bins_of_a_large_table_are_limited():
    assert get_default_bin_count(1000, 8) == 12
    assert get_default_bin_count(100_000, 200) == get_default_bin_count(2_000_000, 20) == 0


@pytest.mark.parametrize(
    ("settings", "feature_count"),
    [
        ({}, 11),
        ({"preset": "classic"}, 1),
        ({"preset": "linear"}, 1),
        ({"learning_rate": 0.1}, 1),
        ({"bins": 4}, 5),
    ],
)
def test_only_the_default_network_gets_automatic_bins(settings, feature_count):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    assert api.prepare({"x": x, "y": y}, "y", **settings).experiment.feature_count == feature_count
