"""Times, magnitude suffixes, codes, missing-value tokens, headers and notes in text tables."""

import numpy as np
import pytest

from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data.reading import AmbiguousFormatError, ReadOptions, read_text

NAN = np.nan


def read_dataset(text, reference_dataset=None, **options):
    return run_to_completion(read_text(text, ReadOptions(**options), reference_dataset))


def make_text(cells, name="x"):
    return f"{name};y\n" + "".join(f"{cell};{index}.5\n" for index, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["09:30", "23:59", "NA"], [34_200, 86_340, NAN]),
        (["12:05 AM", "12:05 PM", "1:00 p.m."], [300, 43_500, 46_800]),
        (["0:51:59", "26:00:01", "-0:00:30"], [3119, 93_601, -30]),
        (["51:59", "1:12:11", "59:00"], [3119, 4331, 3540]),
        (["09:30", "09:30:15", "10:00:01"], [34_200, 34_215, 36_001]),
        (["1:02.5", "0:59.25", "2:00"], [62.5, 59.25, 120]),
        (["1 day, 2:00:00", "0 days 00:01:00", "-1 day, 23:00:00"], [93_600, 60, -3600]),
        (["1h 30m", "45m", "PT2H"], [5400, 2700, 7200]),
        (["96.9K", "1.74M", "950", "2.1B"], [96_900, 1_740_000, 950, 2.1e9]),
        (["$1.5m", "($2.5bn)", "$3"], [1.5e6, -2.5e9, 3]),
        ([" $-   ", "$   12.50", "- €"], [0, 12.5, 0]),
        (
            ["1.5", "***", "#N/B", "#¡VALOR!", "#######", "2", "3", "4", "5", "6"],
            [1.5, *[NAN] * 4, 2, 3, 4, 5, 6],
        ),
    ],
)
def test_numeric_notations(cells, expected):
    dataset = read_dataset(make_text(cells))
    np.testing.assert_array_equal(dataset.table["x"].values, expected)
    np.testing.assert_array_equal(read_dataset(make_text(cells[:1]), dataset).table["x"].values, expected[:1])


@pytest.mark.parametrize(
    "cells",
    [
        ["1B", "2B", "3B"],
        ["3M", "6M", "1Y"],
        ["*", "***", "**"],
        ["06:00", "14:00"] * 5,
        ["113803", "PC 17599", "373450", "A/5 21171"],
    ],
)
def test_codes_stay_labels(cells):
    assert set(read_dataset(make_text(cells)).table["x"].labels) == set(cells)


@pytest.mark.parametrize(("name", "unit"), [("temperature", "K"), ("length", "m")])
def test_unit_is_not_a_magnitude(name, unit):
    column = read_dataset(make_text([f"{300 + index}.5{unit}" for index in range(6)], name)).table[name]
    assert (column.values[0], column.unit) == (300.5, unit)


def test_plain_number_among_new_times_is_refused():
    with pytest.raises(AmbiguousFormatError, match="holds times"):
        read_dataset(make_text(["540"]), read_dataset(make_text(["9:00", "10:30"])))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Site,Before,,After,\n,kg,cm,kg,cm", ["Site", "Before kg", "Before cm", "After kg", "After cm"]),
        (
            ",Before,Before,After,After\nSite,kg,cm,kg,cm",
            ["Site", "Before kg", "Before cm", "After kg", "After cm"],
        ),
        (
            "Site,Sales,,Cost,\n,2019,2020,2019,2020",
            ["Site", "Sales 2019", "Sales 2020", "Cost 2019", "Cost 2020"],
        ),
        (
            "Site,Age,Rate us,,Visits\n,Response,Speed,Price,Response",
            ["Site", "Age", "Rate us Speed", "Rate us Price", "Visits"],
        ),
        ("Site,a,b,c,d\n,kg,cm,kg,cm", ["Site", "a", "b", "c", "d"]),
        ("Report,,,,\nSite,a,b,c,d", ["Site", "a", "b", "c", "d"]),
    ],
)
def test_two_row_headers(header, expected):
    text = header + "".join(f"\n{'AB'[index % 2]},{index}.5,7,{index * 3},1.5" for index in range(8))
    dataset = read_dataset(text)
    assert (list(dataset.table.names), dataset.table.row_count) == (expected, 8)
    assert list(read_dataset(text, dataset).table.names) == expected


def test_survey_with_one_answer():
    table = read_dataset(
        'Q1,Q2\nAge?,Travel?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n20,bus'
    ).table
    assert (table.names, table["Q1"].values.tolist()) == (("Q1", "Q2"), [20])


def test_scattered_notes_are_skipped():
    rows = "".join(f"n{index},{'ab'[index % 2]},{30 + index},yes\n" for index in range(12))
    assert (
        read_dataset(f"name,job,age,member\n{rows}Notes,,,\n,checked,,\n,,see,annex\n").table.row_count == 12
    )


def test_quoted_lines_are_split_unless_one_column_is_requested():
    text = '"size,rooms"\n"71,1"\n"58,five"\n"60,six"\n'
    assert read_dataset(text).table["size"].values.tolist() == [71, 58, 60]
    assert read_dataset(text, separator="none").table.names == ("size,rooms",)


def test_empty_columns_get_a_notice():
    assert read_dataset("a,b,,\n1,2,,\n3.5,4.5,,\n").read_notes == (
        "Dropped 2 empty columns without a name.",
    )


def test_arff_date_format_weights_and_label_order():
    header = "@relation r\n@attribute d date 'yyyy-dd-MM'\n@attribute c {z,'a b'} % note\n"
    header += "@attribute y real\n@data\n"
    table = read_dataset(header + "2024-01-02,'a b',1,{5}\n{0 2024-03-04, 2 7}, {2}\n?,z,2\n").table
    assert [table["d"].format_cell(index) for index in range(3)] == ["2024-02-01", "2024-04-03", ""]
    assert (table["c"].labels, table["y"].values.tolist()) == (("z", "a b"), [1, 7, 2])
    with pytest.raises(UserError, match="declared date format"):
        read_dataset(header + "2024-01-13,z,1\n")


def test_orange_headers():
    dataset = read_dataset("cD#y\tC#x\tmS#name\n1\t2\ta\n0\t3\tb\n")
    assert (dataset.table.names, dataset.roles) == (("y", "x", "name"), ("target", "input", "ignored"))
    table = read_dataset("x\ty\nc\tz a\\ b\n\tclass\n1\ta b\n2\tz\n").table
    assert table["y"].labels == ("z", "a b")
