"""Round-trip tests of random tables in random CSV dialects."""

import csv
import io
import random
from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.data.reading import (
    AmbiguousFormatError,
    ReadOptions,
    delimited,
    labels,
    raw_table,
    read_file,
    read_text,
)
from neurosim.data.table import format_exact_number
from neurosim.exports.tables.writers import format_tsv

WORDS = ["red", "dark blue", "a,b", "x;y", 'say "hi"', "two\nlines", "Ünï", "Тверь", "it's", "R&D <1>", "p|q"]
NAMES = ["weight", "Вес, кг", "rest SBP", "a;b", "km/h", "größe", "x_1", "price ($)", "kind"]
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]


def generate_column(rng, row_count, separators, date_format):
    """Return (source text, expected display text) pairs for a random column."""
    column_type = rng.choice(["decimal", "decimal", "whole", "word", "date"])
    if column_type == "word":
        return [(word, word) for word in rng.choices(rng.sample(WORDS, 3), k=row_count)]
    if column_type == "date":
        days = [date(2020, 1, 25) + timedelta(rng.randrange(2000) * bool(row)) for row in range(row_count)]
        return [(day.strftime(date_format), day.isoformat()) for day in days]
    scale, decimal_count = 10 ** rng.randint(1, 7), rng.choice([1, 2, 4]) * (column_type == "decimal")
    values = [round(rng.uniform(-scale, scale), decimal_count) for _ in range(row_count)]
    format_spec = f",.{decimal_count}f" if decimal_count else ".0f"
    cells = [
        (format(value, format_spec).translate(separators), format_exact_number(value)) for value in values
    ]
    if rng.random() < 0.3:
        cells[rng.randrange(row_count)] = (rng.choice(["NA", "?", "#N/A"]), "")
    return cells


def generate_csv(rng, row_count):
    thousands_separator, decimal = rng.choice(
        [("", "."), ("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]
    )
    separators, date_format = (
        str.maketrans({",": thousands_separator, ".": decimal}),
        rng.choice(DATE_FORMATS),
    )
    names = rng.sample(NAMES, rng.randint(2, 7))
    columns = [generate_column(rng, row_count, separators, date_format) for _ in names]
    file = io.StringIO()
    writer = csv.writer(
        file,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    if rng.random() < 0.3:
        writer.writerows([["Survey of 2024"] + [""] * rng.choice([0, len(names) - 1]), []])
    writer.writerows(
        [names, *zip(*([source_text for source_text, _ in cells] for cells in columns), strict=True)]
    )
    return file.getvalue(), {
        name: [expected_text for _, expected_text in cells]
        for name, cells in zip(names, columns, strict=True)
    }


def format_table(table):
    return {
        column.name: [column.format_cell(row) for row in range(table.row_count)] for column in table.columns
    }


@pytest.fixture
def small_blocks(monkeypatch):
    """Shrink the block sizes, so that all but the first rows of a small file use the pyarrow reader."""
    for name, size in (("_FIRST_BLOCK_SIZE", 2000), ("_BLOCK_SIZE", 1500), ("_MIN_ARROW_FILE_SIZE", 0)):
        monkeypatch.setattr(delimited, name, size)
    monkeypatch.setattr(raw_table, "_DEDUPLICATION_SAMPLE_SIZE", 5)


@pytest.mark.parametrize("seed", range(150))
def test_small_file_round_trip(tmp_path, seed):
    rng = random.Random(seed)
    content, expected = generate_csv(rng, rng.randint(6, 30))
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    assert format_table(run_to_completion(read_file(path)).table) == expected


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_large_file_round_trip(small_blocks, seed):
    content, expected = generate_csv(random.Random(seed), 300)
    assert format_table(run_to_completion(read_text(content)).table) == expected


@pytest.mark.parametrize(
    "late_text",
    [
        "007,1",
        "12345678901234567890,1",
        "1e3,+2",
        "(5),26%",
        " 3 , 4 ",
        "",
        ",",
        "Total,9",
        "NA,nan",
        "1.,.5",
        "0x1F,1_0",
    ],
)
def test_arrow_reader_matches_fallback_on_irregular_cells(request, late_text):
    content = "a,b\n" + "".join(f"{row % 17},{row}.5\n" for row in range(900)) + late_text + "\n"
    options = ReadOptions(unreadable_as_missing=True)
    expected = format_tsv(run_to_completion(read_text(content, options)).table)
    request.getfixturevalue("small_blocks")
    assert format_tsv(run_to_completion(read_text(content, options)).table) == expected


@pytest.mark.parametrize(
    ("late_text", "expected_message"), [("12 kg,1", 'has "12 kg"'), ("1,2,3", "has 3 cells")]
)
def test_error_in_later_block_reports_row_number(small_blocks, late_text, expected_message):
    with pytest.raises(AmbiguousFormatError, match=f"Row 1,503 {expected_message}"):
        run_to_completion(
            read_text("a,b\n" + "1,2.5\n" * 1000 + "\n" + "1,2.5\n" * 500 + late_text + "\n1,2\n")
        )


@pytest.mark.parametrize("separators", [",.", ".,"])
def test_arrow_reader_parses_thousands_separators(small_blocks, separators):
    values = [round(random.Random(row).uniform(-9, 9) * 10 ** (row % 8), 2) for row in range(400)]
    lines = [f"{value:,.2f};{round(value):,}".translate(str.maketrans(",.", separators)) for value in values]
    table = run_to_completion(read_text("\n".join(["cost;whole", *lines]))).table
    assert table["cost"].values.tolist() == values
    assert table["whole"].values.tolist() == list(map(round, values))


@pytest.mark.parametrize(
    "late_text",
    ["", "NA", "soon", "2024-02-30", "2024-03-01T10:15", "2024-03-01 10:15:30.25", "31.12.2024", "12345"],
)
@pytest.mark.parametrize("zone", ["", "Z", "+02:00"])
def test_arrow_reader_matches_fallback_on_dates(request, late_text, zone):
    rows = [f"2024-01-{1 + row % 28:02} 08:{row % 60:02}:00{zone},{row}" for row in range(300)]
    content = "\n".join(["day,b", *rows[:250], f"{late_text},7", *rows[250:]])
    options = ReadOptions(unreadable_as_missing=True)
    expected = run_to_completion(read_text(content, options)).table["day"].values
    request.getfixturevalue("small_blocks")
    np.testing.assert_array_equal(
        run_to_completion(read_text(content, options)).table["day"].values, expected
    )


def test_leading_dates_in_text_column_stay_labels(small_blocks):
    cells = [f"2024-01-{1 + row % 28:02}" for row in range(400)] + ["open", "closed"] * 300
    table = run_to_completion(read_text("\n".join(["state,b", *(f"{cell},1" for cell in cells)]))).table
    assert format_table(table)["state"] == cells


def test_identifier_repeated_in_later_block_is_deduplicated(small_blocks, monkeypatch):
    monkeypatch.setattr(labels, "MAX_CATEGORIES", 10)
    names = [f"C{row}" for row in range(900)]
    names[-2] = names[600]
    column = run_to_completion(read_text("\n".join(["id,b", *(f"{name},1" for name in names)]))).table["id"]
    assert (len(column.labels), column.values[-2]) == (899, column.values[600])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_large_file_predictions_preserve_source_text(request, tmp_path, suffix):
    project = neurosim.train({"x": np.arange(30) / 7, "y": np.arange(30) % 7 / 3}, hidden=(), test="none")
    rows = [f"{row / 4:.2f},1.{row % 20},{row},2024-01-31T08:{row % 60:02}" for row in range(400)]
    rows[200:203] = ["NA,007,12E3,", ",,,", "1e2,1.50,007,2024-02-01"]
    rows[300] = '2.50,1.10,5,"2024-02-02"\n'
    (tmp_path / "rows.csv").write_text("\n".join(["x,section,code,day", *rows, "Total,9,9,"]))

    def predict_and_read_output(name):
        neurosim.predict(project, tmp_path / "rows.csv", out=(out := tmp_path / f"{name}{suffix}"))
        return out.read_text() if suffix == ".csv" else list(openpyxl.load_workbook(out).active.values)

    expected = predict_and_read_output("small")
    assert "1e2,1.50,007," in expected if suffix == ".csv" else expected[201][2] == "12E3"
    request.getfixturevalue("small_blocks")
    assert predict_and_read_output("large") == expected
