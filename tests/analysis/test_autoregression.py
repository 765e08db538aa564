import numpy as np
import pytest

from neurosim.analysis.autoregression import TransformKind
from neurosim.analysis.autoregression_search import fit_autoregressive_model
from neurosim.core.progress import run_to_completion

STEPS = np.arange(200)
NOISE = np.random.default_rng(1).standard_normal(200)


def forecast_series(values, step_count):
    model = run_to_completion(fit_autoregressive_model(values))
    transformed = model.variance_transform.transform(np.append(values, np.full(step_count, np.nan)))
    return model.variance_transform.invert_transform(
        model.impute_series(transformed, len(model.weights))[-step_count:]
    )


def test_stationary_autoregression_matches_least_squares():
    values = np.zeros(200)
    for step in range(2, 200):
        values[step] = 1.2 * values[step - 1] - 0.6 * values[step - 2] + NOISE[step]
    model = run_to_completion(fit_autoregressive_model(values, order=2))
    inputs = np.column_stack([np.ones(197), values[2:-1], values[1:-2]])
    expected = np.linalg.lstsq(inputs, values[3:])[0]
    assert not model.is_integrated
    np.testing.assert_allclose([model.intercept, *model.weights[:2]], expected, atol=1e-8)


@pytest.mark.parametrize(
    "series",
    [
        3.0 * STEPS - 70,
        5 * 1.03**STEPS,
        0.5 * STEPS + np.array([4, -1, 0, 9, 2])[STEPS % 5],
        np.sin(STEPS / 2.7),
    ],
    ids=["line", "growth", "season", "sine"],
)
def test_noiseless_series_is_extrapolated(series):
    np.testing.assert_allclose(forecast_series(series[:150], 50), series[150:], rtol=1e-4, atol=1e-4)


def test_transform_and_season_are_detected():
    weekly = np.array([0, 1, 1, 2, 5, 9, 3])[STEPS % 7]
    exponential_model = run_to_completion(
        fit_autoregressive_model(np.exp(0.02 * STEPS + 0.1 * weekly + 0.03 * NOISE))
    )
    linear_model = run_to_completion(fit_autoregressive_model(20 + 0.5 * STEPS + 2 * NOISE))
    assert (exponential_model.variance_transform.kind, exponential_model.season) == (TransformKind.LOG, 7)
    assert (linear_model.variance_transform.kind, linear_model.season, linear_model.is_integrated) == (
        TransformKind.IDENTITY,
        1,
        True,
    )


def test_long_missing_span_does_not_bias_trend():
    values = np.where((STEPS > 20) & (STEPS < 150), np.nan, STEPS + NOISE)
    np.testing.assert_allclose(forecast_series(values, 10), np.arange(200, 210), atol=2)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_forecast_is_scale_equivariant(unit):
    values = np.exp(0.02 * STEPS + 0.05 * NOISE)
    np.testing.assert_allclose(
        forecast_series(values * unit, 10) / unit, forecast_series(values, 10), rtol=1e-8
    )
