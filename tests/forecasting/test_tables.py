"""Tests on generated tables in the layouts that real series have."""

from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim import UserError
from neurosim.cli import main
from neurosim.forecasting.series_layout import AmbiguousSeriesError
from neurosim.forecasting.series_preparation import prepare_series

SAMPLES = Path(__file__).parents[1] / "samples" / "series"
FAST_SETTINGS = {"forecast": True, "hidden": (4,), "members": 1, "epochs": 3}
DAYS = np.arange("2024-01-01", "2024-12-31", dtype="datetime64[D]")


def train_sample(name, **settings):
    return neurosim.train(SAMPLES / f"{name}.csv", **FAST_SETTINGS | settings)


def forecast_sample(name, horizon, **settings):
    return neurosim.forecast(train_sample(name, **settings), horizon).as_dict()


def prepare_columns(columns, **settings):
    return prepare_series(neurosim.prepare(columns, "sales", forecast=True, **settings).experiment)


def test_daily_series_keeps_its_weekly_and_yearly_seasons():
    project = train_sample("yearly0")
    forecast = neurosim.forecast(project, 365).values[:, 0]
    assert np.round(neurosim.results(project)["series"][0]["seasons"]).tolist() == [7, 365]
    assert forecast[-1] == pytest.approx(97, abs=5)
    # Repeating the last 364 days keeps the weekdays, and has the noise of those days, about 4.7.
    last_year = project.dataset.table["sales"].values[-364:]
    assert np.sqrt(np.mean((forecast[:364] - last_year) ** 2)) < 6


def test_absent_days_are_asked_about_and_can_be_zero():
    with pytest.raises(AmbiguousSeriesError, match="--absent zero"):
        train_sample("intermittent_nozero")
    output = forecast_sample("intermittent_nozero", 3, absent="zero")
    assert output["date"] == ["2024-01-31", "2024-02-01", "2024-02-02"]
    assert output["predicted_sales"] == pytest.approx([1.1] * 3, abs=0.3)
    assert output["low"] == [0, 0, 0] and min(output["high"]) > 4
    output = forecast_sample("intermittent_nozero", 1, absent="missing")
    assert output["date"] == ["2024-01-31"] and output["predicted_sales"][0] == pytest.approx(8.5, abs=2)


def test_year_and_month_columns_give_the_time():
    project = train_sample("year_month_newest_first")
    output = neurosim.forecast(project, 2).as_dict()
    assert (output["date"], output["year"], output["month"]) == (
        ["2024-01-01", "2024-02-01"],
        [2024] * 2,
        [1, 2],
    )
    assert output["predicted_sales"][0] == pytest.approx(302, abs=5)
    predicted = neurosim.predict(project, {"year": [2024, 2024], "month": [2, 1]}).values[:, 0]
    assert predicted.tolist() == output["predicted_sales"][::-1]


def test_iso_weeks_give_the_time():
    output = forecast_sample("iso_week_newest_first", 2)
    assert (output["date"], output["week"]) == (["2024-01-01", "2024-01-08"], ["2024-W01", "2024-W02"])
    assert output["predicted_sales"][0] == pytest.approx(360, abs=8)


@pytest.mark.parametrize(
    ("columns", "expected_times"),
    [
        (
            {"Year": [2020] * 4 + [2021] * 4, "Quarter": ["Q1", "Q2", "Q3", "Q4"] * 2},
            ["2020-01-01", "2021-10-01"],
        ),
        (
            {"year": [2020] * 4 + [2021] * 4, "week": [50, 51, 52, 53, 1, 2, 3, 4]},
            ["2020-12-07", "2021-01-25"],
        ),
        (
            {
                "Jahr": [2020] * 4 + [2021] * 4,
                "Monat": ["Sep", "Okt", "Nov", "Dez", "Jan", "Feb", "März", "Apr"],
            },
            ["2020-09-01", "2021-04-01"],
        ),
        (
            {"date": DAYS[[0] * 4 + [1] * 4], "hour": [0, 6, 12, 18] * 2},
            ["2024-01-01", "2024-01-02 18:00:00"],
        ),
        (
            {"date": DAYS[[0] * 4 + [1] * 4], "time": ["00:30", "06:30", "12:30", "18:30"] * 2},
            ["2024-01-01 00:30:00", "2024-01-02 18:30:00"],
        ),
        (
            {"year": [2024] * 8, "month": [2] * 4 + [3] * 4, "day": [26, 27, 28, 29, 1, 2, 3, 4]},
            ["2024-02-26", "2024-03-04"],
        ),
    ],
)
def test_time_parts_sort_shuffled_rows(columns, expected_times):
    order = np.random.default_rng(0).permutation(8)
    shuffled = {name: [values[row] for row in order] for name, values in columns.items()} | {
        "sales": order + 0.5
    }
    prepared = prepare_columns(shuffled)
    (series,) = prepared.series
    assert [series.time.format_cell(0), series.time.format_cell(-1)] == expected_times
    assert series.table["sales"].values.tolist() == (np.arange(8) + 0.5).tolist()
    assert not prepared.layout.inputs


def test_forecast_with_a_quarter_of_the_baseline_error_is_called_better():
    summary = neurosim.results(train_sample("december_peak"))
    assert summary["horizon_error"] < 0.3 * summary["horizon_guess_error"]
    assert summary["verdict"].startswith("Clearly better than the baseline")


def test_transactions_are_asked_about_and_summed(capsys):
    assert main(["train", str(SAMPLES / "orders.csv"), "--forecast"]) == 2
    assert "--aggregate sum" in capsys.readouterr().err
    assert forecast_sample("orders", 1, aggregate="sum")["predicted_sales"][0] == pytest.approx(484, rel=0.05)
    assert forecast_sample("orders", 1, aggregate="mean")["predicted_sales"][0] == pytest.approx(50, rel=0.05)


def test_sums_over_a_period_leave_out_partial_periods():
    prepared = prepare_columns(
        {"date": DAYS[14:345], "sales": np.full(331, 2.0)}, aggregate="sum", period="month"
    )
    assert (prepared.series[0].table["sales"].values / 2).tolist() == [29, 31, 30, 31, 30, 31, 31, 30, 31, 30]
    assert "only in part is left out: 2024-01-01 and 2024-12-01" in " ".join(prepared.notes)


def test_timestamped_transactions_are_summed_by_day():
    seconds = np.sort(np.random.default_rng(0).integers(0, 20 * 86_400, 300))
    columns = {
        "time": np.datetime64("2024-01-01T00:00:00") + seconds.astype("timedelta64[s]"),
        "sales": np.ones(300),
    }
    with pytest.raises(AmbiguousSeriesError, match="summed or averaged") as error:
        prepare_columns(columns)
    (series,) = prepare_columns(columns, **error.value.choices["Sum each day"]).series
    assert series.table["sales"].values.tolist() == np.bincount(seconds // 86_400).tolist()


def test_two_shops_are_forecast_separately_and_in_total(tmp_path):
    project = train_sample("two_shops")
    neurosim.save(project, tmp_path / "shops.h5")
    output = neurosim.forecast(neurosim.load(tmp_path / "shops.h5"), 1, total=True).as_dict()
    north, south, total = output["predicted_sales"]
    assert output["shop"] == ["north", "south", "Total"]
    assert (north, south, total) == pytest.approx((280, 2800, north + south), rel=0.03)
    assert (
        output["high"][1] - south
        <= output["high"][2] - total
        <= output["high"][0] + output["high"][1] - total + 1e-9
    )
    predicted = neurosim.predict(
        project, {"month": ["2022-01"] * 3, "shop": ["South", "east", "north"]}
    ).as_dict()
    np.testing.assert_array_equal(predicted["predicted_sales"], [south, np.nan, north])
    assert "not seen in training" in predicted["warnings"][1]
    errors = {series["label"]: series["error"] for series in neurosim.results(project)["series"]}
    assert 3 * errors["north"] < errors["south"] < 100


def test_aggregation_and_filters_replace_series_detection():
    assert forecast_sample("two_shops", 1, aggregate="sum")["predicted_sales"] == pytest.approx(
        [3080], rel=0.03
    )
    output = forecast_sample("two_shops", 1, where='[shop] = "north"')
    assert output["predicted_sales"] == pytest.approx([280], rel=0.03)


def test_repeated_years_are_the_time_of_several_series():
    output = forecast_sample("panel_by_year", 1)
    assert (output["year"], output["country"]) == ([2024] * 3, ["A", "B", "C"])
    assert output["predicted_output"] == pytest.approx([37, 77, 117], abs=1)


def test_two_columns_can_identify_a_series():
    columns = {
        "date": np.repeat(DAYS[:10], 4),
        "store": [1, 1, 2, 2] * 10,
        "item": ["tea", "rice"] * 20,
        "sales": np.arange(40) / 2,
    }
    assert prepare_columns(columns).labels == ("rice / 1", "rice / 2", "tea / 1", "tea / 2")


def test_short_constant_and_ended_series_do_not_fail_the_others():
    rng = np.random.default_rng(0)
    series = {
        "long": (DAYS[:60], rng.normal(100, 2, 60)),
        "new": (DAYS[58:60], [7.0, 7.5]),
        "constant": (DAYS[:60], np.full(60, 3.0)),
        "ended": (DAYS[:30], rng.normal(20, 1, 30)),
    }
    columns = {
        "date": np.concatenate([days for days, _ in series.values()]),
        "shop": [label for label, (days, _) in series.items() for _ in days],
        "sales": np.concatenate([values for _, values in series.values()]),
    }
    predictions = neurosim.forecast(neurosim.train(columns, "sales", **FAST_SETTINGS), 1, total=True)
    output = predictions.as_dict()
    expected = {"long": 100, "new": 7.3, "constant": 3, "ended": 20, "Total": 110.3}
    assert dict(zip(output["shop"], output["predicted_sales"], strict=True)) == pytest.approx(
        expected, rel=0.05
    )
    assert output["date"][output["shop"].index("ended")] == "2024-01-31"
    assert "leaves out 1 series" in predictions.notes[1]


@pytest.mark.parametrize(
    ("name", "expected_times"),
    [
        ("six_day_week", ["2024-05-24", "2024-05-25", "2024-05-27", "2024-05-28"]),
        ("opening_hours", [f"2024-01-31 {hour:02}:00:00" for hour in range(9, 17)] + ["2024-02-01 09:00:00"]),
        ("daily_offset", ["2024-03-25", "2024-03-26"]),
        ("last_business_day", ["2024-03-29", "2024-04-30", "2024-05-31", "2024-06-28"]),
    ],
)
def test_forecast_times_follow_the_calendar_of_the_table(name, expected_times):
    assert next(iter(forecast_sample(name, len(expected_times), test="none").values())) == expected_times


def test_closed_day_gets_no_prediction():
    output = neurosim.predict(train_sample("six_day_week"), {"date": ["2024-05-26", "2024-05-27"]}).as_dict()
    np.testing.assert_allclose(output["predicted_sales"], [np.nan, 100], rtol=0.05)
    assert "never has this weekday" in output["warnings"][0]


def test_local_clock_time_is_kept_across_daylight_saving():
    with_offsets, without_offsets = map(train_sample, ("dst_offset", "dst_clock_time"))
    assert (
        neurosim.results(with_offsets)["test_error"] == neurosim.results(without_offsets)["test_error"] < 2.4
    )
    output = neurosim.forecast(with_offsets, 20).as_dict()
    assert output["time"][np.diff(output["predicted_load"]).argmax() + 1] == "2024-10-30 08:00:00"


def test_non_negative_series_stops_at_zero():
    output = forecast_sample("falling", 30)
    assert output["predicted_units"][-1] == min(output["low"]) == 0 < output["high"][-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"series_column": "sales"}, "cannot be the series column"),
        ({"series_column": "absent"}, 'no column "absent"'),
        ({"known_input": "month"}, "cannot be a known input"),
        ({"period": "year", "aggregate": "sum"}, "shorter period"),
        ({"series_column": ()}, "--series-column"),
    ],
)
def test_invalid_layout_raises_user_error(settings, message):
    with pytest.raises(UserError, match=message):
        train_sample("two_shops", **settings)
