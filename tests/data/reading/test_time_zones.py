"""Dates with a time zone keep their clock time, unless the training table was converted to UTC."""

import numpy as np
import pytest

from neurosim.core.progress import run_to_completion
from neurosim.data.reading import ReadOptions, read_text


def read_first_column(cells, reference_dataset=None, **options):
    text = "time;y\n" + "".join(f"{cell};{index % 7}.5\n" for index, cell in enumerate(cells))
    dataset = run_to_completion(read_text(text, ReadOptions(**options), reference_dataset))
    return dataset, dataset.table.columns[0]


@pytest.mark.parametrize(
    ("text", "utc_time"),
    [
        ("2024-03-14T15:05:00+05:30", "09:35"),
        ("2024-03-14 15:05-0800", "23:05"),
        ("2024-03-14 15:05:00+01", "14:05"),
        ("2024-03-14 15:05:00+10", "05:05"),
        ("2024-03-14T15:05Z", "15:05"),
        ("2024-03-14 15:05:00 UTC", "15:05"),
        ("2024/03/14 03:05:00 PM GMT+1", "14:05"),
        ("2024/03/14 03:05:00\u202fPM UTC+5:30", "09:35"),
        ("Thu, 14 Mar 2024 15:05:00 +0100", "14:05"),
        ("Thu Mar 14 2024 15:05:00 GMT+0100 (Central European Standard Time)", "14:05"),
        ("2024-03-14T15:05+01:00[Europe/Paris]", "14:05"),
        ("2024-03-14 3:05 PM EDT", None),
    ],
)
def test_time_zone_formats(text, utc_time):
    assert read_first_column([text] * 3)[1].format_cell(0) == "2024-03-14 15:05:00"
    expected = f"2024-03-14 {utc_time}:00" if utc_time else text
    assert read_first_column([text] * 3, convert_to_utc=True)[1].format_cell(0) == expected


@pytest.mark.parametrize(("convert_to_utc", "expected"), [(False, "09:00:00"), (True, "07:00:00")])
def test_new_rows_follow_the_training_table(convert_to_utc, expected):
    cells = [f"2024-06-0{day} 09:00+02:00" for day in range(1, 6)]
    dataset, _ = read_first_column(cells, convert_to_utc=convert_to_utc)
    assert ("UTC" if convert_to_utc else "local clock time") in dataset.read_notes[0]
    assert read_first_column(cells, dataset)[1].format_cell(0) == f"2024-06-01 {expected}"


def test_large_file_keeps_clock_time():
    seconds = np.arange(45_000) * 3600
    zones = ["+05:30", "-0800", "+01", "Z", "-03:30"]
    times = np.datetime_as_string(seconds.astype("datetime64[s]"))
    _, column = read_first_column([time + zones[index % 5] for index, time in enumerate(times)])
    np.testing.assert_array_equal(column.values, seconds)
