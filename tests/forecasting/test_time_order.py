"""Tests against look-ahead leakage in training, testing, search and prediction."""

import numpy as np
import pytest

import neurosim
from neurosim import UserError, operations
from neurosim.cli import main
from neurosim.core.progress import StopRequested

FAST_SETTINGS = {"forecast": True, "hidden": (4,), "members": 2, "epochs": 10}
MONTHS = np.arange("2000-01", "2010-01", dtype="datetime64[M]").astype("datetime64[D]")


def make_sales_series(missing_indices=()):
    rng, steps = np.random.default_rng(0), np.arange(120)
    values = 100 + steps + 15 * np.sin(np.pi * steps / 6) + rng.normal(0, 2, 120)
    values[list(missing_indices)] = np.nan
    return {"month": MONTHS, "sales": values.round(2)}


def select_rows(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def predict_columns(project, columns):
    return neurosim.predict(project, columns).as_dict()


@pytest.fixture(scope="module")
def project():
    return neurosim.train(select_rows(make_sales_series(), slice(96)), "sales", **FAST_SETTINGS)


@pytest.mark.parametrize(
    ("operation", "settings"),
    [
        (neurosim.train, {}),
        (neurosim.train, {"test": "kfold", "folds": 3}),
        (neurosim.tune, {"smallest": 2, "largest": 3, "folds": 2}),
    ],
)
def test_future_values_do_not_leak_into_earlier_predictions(operation, settings):
    first = make_sales_series(missing_indices=(5, 40, 83, 89)) | {
        "price": np.random.default_rng(1).random(120)
    }
    first["price"][88:90] = np.nan
    second = {name: values.copy() for name, values in first.items()}
    second["sales"][90:] *= -50
    second["price"][90:] += 1000
    original, perturbed = (
        operation(columns, "sales", **FAST_SETTINGS | settings).get_run().out_of_fold
        for columns in (first, second)
    )
    is_before_change = original.rows <= 90
    assert 89 not in original.rows and is_before_change.sum() > 3
    for name in ("predictions", "linear_predictions", "naive_predictions"):
        np.testing.assert_array_equal(
            getattr(original, name)[is_before_change], getattr(perturbed, name)[is_before_change]
        )
    assert not np.array_equal(original.predictions, perturbed.predictions)


def test_future_values_of_any_series_change_no_earlier_rolling_origin_forecast():
    rng = np.random.default_rng(0)
    first = {
        "month": np.repeat(MONTHS, 2),
        "shop": ["a", "b"] * 120,
        "promotion": rng.integers(0, 2, 240),
        "sales": np.repeat(make_sales_series()["sales"], 2) + rng.normal(0, 3, 240),
    }
    second = first | {"sales": np.where(np.arange(240) >= 200, 7 * first["sales"], first["sales"])}
    original, perturbed = (
        neurosim.train(columns, "sales", **FAST_SETTINGS, test="kfold", folds=3).get_run().series.backtest
        for columns in (first, second)
    )
    # The lag table has two rows per step, and an origin is the number of known steps.
    is_earlier = original.rows // 2 - original.lead_times + 1 <= 100
    assert original.folds[is_earlier].max() == 2 and original.lead_times[is_earlier].max() > 12
    np.testing.assert_array_equal(original.predictions[is_earlier], perturbed.predictions[is_earlier])
    assert (original.predictions != perturbed.predictions)[~is_earlier].all()


def test_fold_networks_predict_from_run_table():
    run = neurosim.train(make_sales_series(), "sales", **FAST_SETTINGS, test="kfold", folds=2).get_run()
    recomputed = [
        model.predict(run.effective_experiment.dataset.table, rows) for model, rows in run.get_fold_models()
    ]
    # The out-of-fold predictions combine these with smoothing, and the noise has a standard deviation of 2.
    np.testing.assert_allclose(np.concatenate(recomputed), run.out_of_fold.predictions, atol=4)
    assert run.split.get_training_rows(1).max() < run.split.get_test_rows(1).min()


def test_shuffled_and_duplicate_rows_are_repaired_and_reported():
    rows = np.random.default_rng(0).permutation([*range(30), *range(31, 120), 7])
    sorted_project, shuffled_project = (
        neurosim.train(x, "sales", **FAST_SETTINGS)
        for x in (make_sales_series(missing_indices=[30]), select_rows(make_sales_series(), rows))
    )
    assert neurosim.forecast(sorted_project, 5).as_dict() == neurosim.forecast(shuffled_project, 5).as_dict()
    notes = " ".join(shuffled_project.get_run().series.notes)
    assert "sorted" in notes and "averaged: 2000-08-01" in notes and "without a row (2002-07-01)" in notes


def test_later_segment_uses_training_series_as_history(project):
    full_predictions = neurosim.predict(project, make_sales_series())
    later_predictions = predict_columns(project, select_rows(make_sales_series(), slice(119, 95, -1)))
    assert later_predictions["month"][0] == "2009-12-01"
    assert later_predictions["predicted_sales"][::-1] == full_predictions.as_dict()["predicted_sales"][96:]
    assert np.abs(np.subtract(later_predictions["predicted_sales"], later_predictions["sales"])).max() < 8
    assert later_predictions["predicted_sales"][-1] == pytest.approx(
        neurosim.forecast(project, 1).values[0, 0]
    )
    assert "On the 24 rows with a known target" in full_predictions.notes[1]
    assert (
        np.isnan(full_predictions.values[:13]).all()
        and "Not enough history" in full_predictions.as_dict()["warnings"][12]
    )


def test_prediction_ignores_current_and_future_target_values(project):
    first, second = (
        make_sales_series(missing_indices=(103, 104)),
        make_sales_series(missing_indices=(103, 104)),
    )
    second["sales"][105:] = 9999
    original, perturbed = (predict_columns(project, columns) for columns in (first, second))
    np.testing.assert_array_equal(original["high"][:106], perturbed["high"][:106])
    assert "3 steps after the last known value" in original["warnings"][105]
    assert "estimated at 2 of" in original["warnings"][106]
    assert "outside the training range" in perturbed["warnings"][106]


def test_rows_with_only_timestamps_are_forecast(project):
    expected, actual = (
        neurosim.forecast(project, 6).as_dict(),
        predict_columns(project, {"month": MONTHS[96:102]}),
    )
    assert all(actual[name] == expected[name] for name in ("month", "predicted_sales", "low", "high"))
    assert actual["warnings"][0] == ""


def test_renamed_target_column_requires_mapping(project):
    renamed = {"month": MONTHS[96:], "units sold": make_sales_series()["sales"][96:]}
    with pytest.raises(UserError, match='no column "sales"'):
        neurosim.predict(project, renamed)
    mapped = neurosim.predict(project, renamed, mapping={"sales": "units sold"})
    np.testing.assert_array_equal(mapped.values, neurosim.predict(project, make_sales_series()).values[96:])


def test_disjoint_segment_requires_warmup_rows(project):
    actual = predict_columns(
        project,
        {
            "month": MONTHS[:30].astype("datetime64[M]") + np.timedelta64(360, "M"),
            "sales": make_sales_series()["sales"][:30],
        },
    )
    assert np.isnan(actual["predicted_sales"]).tolist() == [True] * 13 + [False] * 17


def test_rejects_rows_with_different_spacing(project):
    with pytest.raises(UserError, match=r"steps of 1 month.*steps of 1 day"):
        predict_columns(
            project, {"month": MONTHS[-1] + np.arange(20).astype("timedelta64[D]"), "sales": np.arange(20.0)}
        )


def test_series_without_timestamps_is_aligned_by_overlap():
    values = make_sales_series()["sales"]
    project = neurosim.train({"sales": values[:96]}, **FAST_SETTINGS)
    full_predictions, overlapping, disjoint = (
        neurosim.predict(project, {"sales": values[first:]}) for first in (0, 88, 96)
    )
    np.testing.assert_array_equal(overlapping.values, full_predictions.values[88:])
    assert np.isnan(disjoint.values[0]) and np.isfinite(disjoint.values[-1])
    assert neurosim.forecast(project, 2).as_dict()["step"] == [97, 98]


def test_stopped_training_returns_partial_run():
    progress_generator = operations.train_project(
        neurosim.prepare(make_sales_series(), "sales", **FAST_SETTINGS | {"epochs": 100_000})
    )
    while next(progress_generator).partial is None:
        pass
    with pytest.raises(StopIteration) as stop_iteration:
        while True:
            progress_generator.throw(StopRequested())
    assert not stop_iteration.value.value.is_complete and stop_iteration.value.value.series is not None


def test_forecast_command_uses_saved_project(project, tmp_path):
    project_path, output_path = tmp_path / "sales.h5", tmp_path / "out.csv"
    neurosim.save(project, project_path)
    assert main(["forecast", str(project_path), "--steps", "3", "--out", str(output_path)]) == 0
    header, *rows = (line.split(",") for line in output_path.read_text("utf-8-sig").splitlines())
    assert header == ["month", "predicted_sales", "low", "high", "warnings"]
    assert [row[0] for row in rows] == ["2008-01-01", "2008-02-01", "2008-03-01"]
    assert [float(row[1]) for row in rows] == neurosim.forecast(project, 3).values[:, 0].tolist()
    assert main(["forecast", str(project_path), "--steps", "0", "--out", str(output_path)]) == 2
