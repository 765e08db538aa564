import numpy as np
import pytest

from neurosim.analysis.seasonality import fit_seasonal_profiles, sum_seasonal_effects
from neurosim.analysis.smoothing import filter_series, run_smoothing_filter
from neurosim.analysis.smoothing_search import fit_smoothing_model, is_intermittent
from neurosim.core.progress import run_to_completion


def forecast_series(values, horizon, periods=()):
    model = run_to_completion(fit_smoothing_model(values, periods))
    states = run_to_completion(filter_series(model, values))
    return states.forecast_values(np.array(len(values)), np.arange(1, horizon + 1))


def test_filter_matches_worked_values():
    # alpha 0.5, beta 0.25, phi 0.5, gamma 0.5, drift 1. The errors are 2, none and -4.
    levels, trends, seasonals = run_smoothing_filter(
        [14.0, np.nan, 12.125], [True, False, True], (0.5, 0.25, 0.5, 0.5, 1.0), 10.0, 2.0, 2
    )
    assert levels == [10, 13, 14.75, 13.625]
    assert trends == [2, 1.5, 0.75, -0.875]
    assert seasonals == [0, 0, 1, 0, -1.5]


def test_two_seasons_are_recovered_despite_missing_values():
    rng, steps = np.random.default_rng(0), np.arange(1100)
    expected = 10 * np.sin(2 * np.pi * steps / 365.25) + np.array([-2, -1, 0, 0, 0, 1, 2])[steps % 7]
    values = np.where(rng.random(1100) < 0.1, np.nan, 0.01 * steps + expected + rng.normal(size=1100))
    profiles = fit_seasonal_profiles(values, steps, (7, 365.25))
    assert np.sqrt(np.mean((sum_seasonal_effects(profiles, steps) - expected) ** 2)) < 0.4


def test_noise_rarely_has_a_season():
    noise = np.random.default_rng(0).standard_normal((100, 60))
    profiles = [
        profile for values in noise for profile in fit_seasonal_profiles(values, np.arange(60), (12,))
    ]
    # Plain monthly means of five years would have a standard deviation of 0.43 in every series.
    assert len(profiles) < 25 and np.mean([profile.effects.std() for profile in profiles]) < 0.43


def test_trend_is_damped_unless_the_history_supports_it():
    rng = np.random.default_rng(0)
    steady, _ = forecast_series(100 + 2 * np.arange(60) + rng.normal(size=60), 100)
    assert steady[-1] == pytest.approx(100 + 2 * 159, rel=0.05)
    recent, _ = forecast_series(
        np.append(np.full(50, 100), 100 + 2 * np.arange(10)) + rng.normal(0, 0.3, 60), 200
    )
    assert recent[0] > 118 and recent[-1] < 118 + 0.5 * 2 * 200


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_forecast_is_independent_of_the_unit(unit):
    values = 50 + np.random.default_rng(0).normal(size=48).cumsum() + 5 * (np.arange(48) % 4)
    np.testing.assert_allclose(
        np.divide(forecast_series(values * unit, 6, (4,)), unit), forecast_series(values, 6, (4,)), rtol=1e-6
    )


def test_only_scattered_zeros_are_intermittent():
    demand = np.random.default_rng(0).poisson(0.4, 200).astype(float)
    assert is_intermittent(demand)
    assert not is_intermittent(np.sort(demand)) and not is_intermittent(demand + 1)


def test_recent_burst_of_growth_is_not_compounded():
    values = np.append(100 + np.random.default_rng(0).normal(size=12), [130, 200, 330, 560])
    forecast, _ = forecast_series(values, 10)
    # Compounding the last rate of 70% a step would give 113,000.
    assert 560 < forecast[-1] < 5000
