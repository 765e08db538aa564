import numpy as np
import pytest

from neurosim.data.editing import build_dataset
from neurosim.data.sampling import infer_sampling_interval
from neurosim.data.series import (
    describe_resampling,
    fill_forward,
    infer_time_column,
    resample_series,
)
from neurosim.data.table import Column, ColumnType


def make_date_column(*texts):
    return Column("when", ColumnType.DATE, np.array(texts, dtype="datetime64[s]").astype(float))


def make_number_column(*values, name="when"):
    return Column(name, ColumnType.NUMBER, np.array(values, dtype=float))


WEEKDAYS = [str(day) for day in np.busday_offset("2024-01-01", np.arange(10))]


@pytest.mark.parametrize(
    ("time", "expected_text", "expected_periods", "expected_times"),
    [
        (
            make_date_column("2023-11-01", "2023-12-01", "2024-01-01"),
            "1 month",
            (12,),
            ["2024-02-01", "2024-03-01"],
        ),
        (
            make_date_column("2023-11-30", "2023-12-31", "2024-01-31"),
            "1 month",
            (12,),
            ["2024-02-29", "2024-03-31"],
        ),
        (
            make_date_column("2022-12-28", "2023-01-28", "2023-02-28"),
            "1 month",
            (12,),
            ["2023-03-28", "2023-04-28"],
        ),
        (
            make_date_column("2023-04-01", "2023-07-01", "2023-10-01"),
            "1 quarter",
            (4,),
            ["2024-01-01", "2024-04-01"],
        ),
        (
            make_date_column("1900-07-01", "1901-07-01", "1902-07-01"),
            "1 year",
            (),
            ["1903-07-01", "1904-07-01"],
        ),
        (
            make_date_column("2024-01-07", "2024-01-14", "2024-01-28"),
            "1 week",
            (52,),
            ["2024-02-04", "2024-02-11"],
        ),
        (
            make_date_column("2024-02-26", "2024-02-27", "2024-02-28"),
            "1 day",
            (7, 365),
            ["2024-02-29", "2024-03-01"],
        ),
        (make_date_column(*WEEKDAYS), "1 weekday", (5, 261), ["2024-01-15", "2024-01-16"]),
        (
            make_date_column("2024-01-01T22", "2024-01-01T23"),
            "1 hour",
            (24, 168, 8766),
            ["2024-01-02", "2024-01-02 01:00:00"],
        ),
        (
            make_date_column(*np.busday_offset("2024-01-01", np.arange(24), weekmask="1111110")),
            "1 day (6 open a week)",
            (6, 313),
            ["2024-01-29", "2024-01-30"],
        ),
        (
            make_date_column(*(f"{day}T{hour}" for day in WEEKDAYS for hour in (10, 11, 12))),
            "1 hour (15 open a week)",
            (3, 15, 783),
            ["2024-01-15 10:00:00", "2024-01-15 11:00:00"],
        ),
        (
            make_date_column("2023-09-29", "2023-10-31", "2023-11-30", "2023-12-29", "2024-01-31"),
            "1 month",
            (12,),
            ["2024-02-29", "2024-03-29"],
        ),
        (
            make_date_column("2024-04-01", "2024-05-01", "2024-06-03", "2024-07-01"),
            "1 month",
            (12,),
            ["2024-08-01", "2024-09-02"],
        ),
        (make_number_column(0, 0.1, 0.2), "0.1", (), ["0.3", "0.4"]),
        (make_number_column(1990, 1995, 2005), "5", (), ["2010", "2015"]),
    ],
)
def test_future_times_follow_calendar(time, expected_text, expected_periods, expected_times):
    interval = infer_sampling_interval(time)
    future_times = Column("", time.column_type, interval.generate_future_times(time.values, 2))
    assert (interval.text, interval.seasonal_periods, interval.is_regular) == (
        expected_text,
        expected_periods,
        True,
    )
    assert [future_times.format_cell(0), future_times.format_cell(1)] == expected_times


def test_resampling_sorts_aggregates_and_fills_gaps():
    time, value = (
        make_number_column(5, 1, 2, 2, np.nan, 6),
        make_number_column(50, 10, 20, 30, 99, np.nan, name="y"),
    )
    series = resample_series(time, [value], infer_sampling_interval(time))
    assert series.time.values.tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(series.table["y"].values, [10, 25, np.nan, np.nan, 50, np.nan])
    assert series.step_indices.tolist() == [4, 0, 1, 1, -1, 5]
    assert fill_forward(series.table["y"]).values.tolist() == [10, 25, 25, 25, 50, 50]
    order_note, duplicate_note, gap_note, missing_note = describe_resampling(series, "y")
    assert (
        "sorted" in order_note
        and "averaged: 2." in duplicate_note
        and "(3 and 4)" in gap_note
        and "1 step (6)" in missing_note
    )


@pytest.mark.parametrize("times", [(0, 1.0, 2.7, 3.2, 5.9, 6.4), (1, 2, 3, 4, 5, 1e9)])
def test_irregular_times_count_as_one_step_each(times):
    interval = infer_sampling_interval(make_number_column(*times))
    assert not interval.is_regular
    assert resample_series(make_number_column(*times), [], interval).time.values.tolist() == list(times)


def test_time_column_priority_is_date_then_name_then_counter():
    rng = np.random.default_rng(0)
    columns = {
        "day": np.arange("2020-01-01", 30, dtype="datetime64[D]"),
        "Year": rng.permutation(30) + 1990,
        "n": np.arange(30),
        "month": np.arange(30) % 12 + 1,
        "price": rng.random(30),
        "y": np.arange(30) / 2,
    }
    for expected in ("day", "Year", "n"):
        assert infer_time_column(build_dataset(columns)).name == expected
        del columns[expected]
    assert infer_time_column(build_dataset(columns)) is None


def test_date_column_with_separate_hours_is_not_time_column():
    days = np.datetime64("2024-01-01") + (np.arange(72) // 24).astype("timedelta64[D]")
    table = {"Date": days, "Time": [f"{hour % 24}:00" for hour in range(72)], "y": np.sin(np.arange(72))}
    assert infer_time_column(build_dataset(table)) is None
