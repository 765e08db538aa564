import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor

import neurosim
from benchmarks.honesty.kinds.intervals import SCENARIOS, measure_scenario
from neurosim.analysis.scale_model import Covariate, fit_scale_model

FAST_SETTINGS = {"members": 2, "hidden": (16,), "epochs": 60, "folds": 3}


def predict_columns(project, columns):
    return {name: np.array(values) for name, values in neurosim.predict(project, columns).as_dict().items()}


def test_scale_model_matches_gamma_regression():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=2000)
    magnitudes = np.array([1, 2, 4, 8])[levels] * rng.uniform(0.1, 2, 2000)
    covariates = [Covariate(rng.normal(size=2000), 4), Covariate(levels, 4, level_count=4)]
    fit = fit_scale_model(magnitudes, covariates, np.zeros(2000))
    indicators = np.eye(4)[levels]
    expected = GammaRegressor(alpha=0).fit(indicators, magnitudes).predict(indicators)
    assert {term.covariate_index for term in fit.terms} == {1}
    assert np.exp(fit.log_scales) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "scenario", ["noise by category", "noise by an input without effect", "log-normal prices"]
)
def test_every_subgroup_is_covered(scenario):
    assert [item for item in measure_scenario(scenario, 600, 3) if not item.is_acceptable] == []


def test_untested_run_follows_noise_by_category(tmp_path):
    rng, simulate_table = np.random.default_rng(0), SCENARIOS["noise by category"]
    project = neurosim.train(simulate_table(rng, 1000), "y", hidden=(16,), epochs=40, test="none")
    neurosim.save(project, tmp_path / "untested.h5")
    output = predict_columns(neurosim.load(tmp_path / "untested.h5"), simulate_table(rng, 3000))
    is_covered = (output["low"] <= output["y"]) & (output["y"] <= output["high"])
    assert 0.82 < is_covered[output["supplier"] == "B"].mean() < 0.96
    assert 0.82 < is_covered[output["supplier"] != "B"].mean() < 0.96


def test_skewed_noise_gives_asymmetric_interval():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 2000)
    project = neurosim.train({"x": x, "y": x + rng.exponential(1, 2000)}, "y", preset="linear")
    output = predict_columns(project, {"x": [5.0]})
    # The 5% and 95% quantiles of the exponential distribution.
    assert [*output["low"], *output["high"]] == pytest.approx([5 - np.log(0.95), 5 - np.log(0.05)], abs=0.25)


@pytest.mark.parametrize(("shift", "expected"), [(0, 0), (-1, -21)])
def test_only_non_negative_target_is_clipped(shift, expected):
    x = np.linspace(0, 10, 50)
    project = neurosim.train({"x": x, "y": 2 * x + shift + 0.2 * (np.arange(50) % 2)}, "y", preset="linear")
    output = predict_columns(project, {"x": [-10.0]})
    assert [*output["predicted_y"], *output["low"]] == pytest.approx([expected] * 2, rel=0.05)


@pytest.mark.parametrize("scale", [1e-130, 1.0, 1e130])
def test_interval_follows_proportional_noise_in_any_unit(scale):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, 1000)
    project = neurosim.train(
        {"x": scale * x, "y": scale * x * rng.normal(1, 0.1, 1000)}, "y", preset="linear"
    )
    output = predict_columns(project, {"x": [2 * scale, 8 * scale]})
    assert (output["high"] - output["low"]) / scale == pytest.approx([0.66, 2.63], rel=0.2)


@pytest.mark.parametrize("test", ["kfold", "holdout"])
def test_unknown_or_blank_label_gets_a_wider_interval(test):
    rng = np.random.default_rng(0)
    towns, x = np.append(rng.integers(60, size=1400), np.arange(100, 200)), rng.normal(size=1500)
    y = x + rng.normal(size=200)[towns] + rng.normal(0, 0.1, 1500)
    columns = {"town": [f"Town {town}" for town in towns], "x": x, "y": y}
    project = neurosim.train(columns, "y", preset="linear", test=test, folds=5, same_entities=True)
    output = predict_columns(project, {"town": ["Town 5", "Elsewhere", ""], "x": [0.0] * 3})
    known_width, *other_widths = output["high"] - output["low"]
    assert known_width < 0.7 and other_widths == pytest.approx([3.3, 3.3], rel=0.4)
