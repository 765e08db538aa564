"""Tests of forecast accuracy on synthetic series and on the sunspot benchmark."""

import numpy as np
import pytest

import neurosim
from neurosim import UserError
from neurosim.core.files import get_resource_path
from neurosim.presentation.forecasting import build_forecast_diagnostics, summarize_series

FAST_SETTINGS = {"forecast": True, "hidden": (8,), "members": 2, "epochs": 20}
STEPS = np.arange(164)
NOISE = np.random.default_rng(0).standard_normal(164)
# The true mean and the noise standard deviation of each series.
SYNTHETIC_SERIES = {
    "line": (10 + 0.5 * STEPS, 2.0),
    "growth": (10 * 1.02**STEPS, 0.3 * 1.02**STEPS),
    "week": (50 + 4.0 * np.array([0, 1, 1, 2, 5, 9, 3])[STEPS % 7], 1.0),
    "trend and season": (100 + 0.8 * STEPS + 10 * np.sin(np.pi * STEPS / 6), 2.0),
    "noise": (np.full(164, -5.0), 1.0),
}


def train_and_forecast(values, horizon=24, **settings):
    project = neurosim.train({"y": values}, "y", **FAST_SETTINGS | settings)
    columns = neurosim.forecast(project, horizon).as_dict()
    return np.array([columns[name] for name in ("predicted_y", "low", "high")])


@pytest.mark.parametrize("kind", SYNTHETIC_SERIES)
def test_forecast_tracks_true_mean(kind):
    mean, noise_std = SYNTHETIC_SERIES[kind]
    forecast, low, high = train_and_forecast((mean + noise_std * NOISE)[:140], test="none")
    assert np.sqrt(np.mean(((forecast - mean[140:]) / np.broadcast_to(noise_std, 164)[140:]) ** 2)) < 1
    assert (low < mean[140:]).all() and (mean[140:] < high).all()


def test_short_series_trend_is_extrapolated():
    values = (10 + 3 * STEPS + NOISE)[:12]
    np.testing.assert_allclose(train_and_forecast(values, 6, epochs=None)[0], 10 + 3 * STEPS[12:18], atol=4)


def test_random_walk_interval_grows_with_square_root_of_horizon():
    _, low, high = train_and_forecast(np.random.default_rng(2).standard_normal(600).cumsum(), 25, test="none")
    assert (np.diff(high - low) >= 0).all()
    np.testing.assert_allclose((high - low)[[0, 8, 24]], 2 * 1.645 * np.array([1, 3, 5]), rtol=0.2)


def test_intervals_achieve_coverage_across_series():
    is_covered = []
    for seed in range(12):
        values = np.random.default_rng(seed).standard_normal(106).cumsum() + 0.3 * np.arange(106)
        _, low, high = train_and_forecast(values[:100], 6)
        is_covered.append((low <= values[100:]) & (values[100:] <= high))
    assert 0.8 <= np.mean(is_covered) < 1


def test_network_outperforms_linear_baseline_on_logistic_map():
    values = [0.3]
    for _ in range(249):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    summary = neurosim.results(neurosim.train({"y": values}, "y", lags=2, members=2, hidden=(32,)))
    assert summary["test_error"] < 0.3 * summary["linear_error"]


def test_network_outperforms_linear_baseline_on_sunspots():
    years, counts = np.loadtxt(
        get_resource_path("resources", "samples", "sunspots.csv"), delimiter=",", skiprows=1
    ).T
    project = neurosim.train({"year": years[:256], "sunspots": counts[:256]}, lags=12, test_share=35 / 256)
    summary = neurosim.results(project) | summarize_series(project.get_run())
    scores = {name: summary[f"{name}_error"] ** 2 / 1535 for name in ("test", "guess", "linear")}
    assert (scores["guess"], scores["linear"]) == pytest.approx((0.416, 0.126), abs=0.001)
    assert scores["test"] < 0.12
    assert summary["arv"] == pytest.approx(summary["test_error"] ** 2 / counts[221:256].var())
    assert summary["time_column"] == "year"
    assert not any("year" in name for name in project.get_run().model.encoder.feature_names)


def test_white_noise_is_diagnosed_as_no_skill():
    run = neurosim.train({"y": NOISE}, "y", **FAST_SETTINGS).get_run()
    assert any(
        "no better than the mean" in diagnostic.message for diagnostic in build_forecast_diagnostics(run)
    )


def test_exogenous_feature_uses_only_lagged_values():
    exogenous = np.random.default_rng(3).standard_normal(164)
    settings = FAST_SETTINGS | {"epochs": 150}
    lagged_project = neurosim.train(
        {"x": exogenous, "y": 3 * np.roll(exogenous, 4) + 0.3 * NOISE}, "y", **settings
    )
    contemporaneous_project = neurosim.train(
        {"x": exogenous, "y": 3 * exogenous + 0.3 * NOISE}, "y", **settings
    )
    assert 4 in lagged_project.get_run().series.models[0].lag_spec.exogenous_features[0].lags
    assert (
        neurosim.results(lagged_project)["test_error"]
        < 1
        < 2.4
        < neurosim.results(contemporaneous_project)["test_error"]
    )
    first, second = neurosim.forecast(lagged_project, 2).as_dict()["warnings"]
    assert not first and "x are not known" in second
    future_inputs = {
        "x": np.append(exogenous, np.full(8, 1.5)),
        "y": np.append(lagged_project.dataset.table["y"].values, [np.nan] * 8),
    }
    np.testing.assert_allclose(neurosim.predict(lagged_project, future_inputs).values[-4:], 4.5, atol=1.2)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"y": NOISE[:5]}, {}, "7 different times"),
        ({"y": NOISE[:30]}, {"lags": 25}, "too few for 25 past values"),
        ({"y": ["a", "b"] * 20}, {}, "Only numbers"),
        ({"t": STEPS, "y": np.where(STEPS < 150, 1.5, 2.5)}, {}, "nothing to learn"),
        ({"y": NOISE}, {"time_column": "y"}, "both the target and the time"),
        ({"x": ["a", "b"] * 82, "y": NOISE}, {"time_column": "x"}, "neither dates nor numbers"),
        ({"y": NOISE}, {"test": "repeated"}, "latest rows"),
        ({"y": NOISE}, {"log_target": True}, "no logarithm"),
    ],
)
def test_invalid_series_raises_user_error(columns, settings, message):
    with pytest.raises(UserError, match=message):
        neurosim.train(columns, "y", **FAST_SETTINGS | settings)


def test_forecast_rejects_tabular_run_and_invalid_horizon():
    with pytest.raises(UserError, match="not a forecast"):
        neurosim.forecast(neurosim.train({"x": STEPS / 2, "y": NOISE}, hidden=(), test="none"), 3)
    project = neurosim.train({"y": NOISE}, **FAST_SETTINGS)
    for horizon in (0, 10_001):
        with pytest.raises(UserError, match="from 1 to 10,000"):
            neurosim.forecast(project, horizon)


def test_verdict_and_errors_describe_the_requested_horizon():
    values = np.random.default_rng(4).standard_normal(900).cumsum()
    project = neurosim.train({"y": values}, "y", **FAST_SETTINGS | {"epochs": 1})
    near, far = (neurosim.results(project.with_settings(horizon=horizon)) for horizon in (2, 30))
    assert "up to 30 steps ahead" in far["verdict"] and near["test_error"] == far["test_error"]
    # The last value of a random walk has a mean squared error of (horizon + 1) / 2 over all lead times.
    assert near["horizon_guess_error"] == pytest.approx(1.5**0.5, rel=0.25)
    assert far["horizon_guess_error"] == pytest.approx(15.5**0.5, rel=0.35)
    assert "no signal" in far["findings"]
    assert "does not reach 500 steps" in neurosim.results(project.with_settings(horizon=500))["verdict"]


@pytest.mark.parametrize("length", [7, 14])
def test_short_series_rests_on_smoothing(length):
    summary = neurosim.results(neurosim.train({"y": 50 + NOISE[:length].cumsum()}, "y", **FAST_SETTINGS))
    assert summary["series"][0]["network_weight"] == 0 and "useful" not in summary["findings"]


def test_shared_network_gets_the_weight_where_it_tests_better():
    values = [np.random.default_rng(0).uniform(0.2, 0.8, 8)]
    for _ in range(79):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    columns = {"t": np.repeat(np.arange(80), 8), "unit": list("abcdefgh") * 80, "y": np.ravel(values)}
    summary = neurosim.results(neurosim.train(columns, "y", forecast=True, lags=2, members=1))
    assert np.mean([series["network_weight"] for series in summary["series"]]) > 0.7
    assert summary["test_error"] < 0.5 * summary["linear_error"]


def test_automatic_test_leaves_two_years_to_learn_the_season_from():
    weeks = np.datetime64("2022-01-03") + STEPS[:120].astype("timedelta64[W]")
    values = 100 + 20 * np.sin(2 * np.pi * STEPS[:120] / 52) + NOISE[:120]
    summary = neurosim.results(neurosim.train({"week": weeks, "y": values}, "y", **FAST_SETTINGS))
    assert summary["tested_horizon"] == 20 and summary["horizon_error"] < 2.5
