"""Each text format variant parses to the same table, or raises one `AmbiguousFormatError`."""

from dataclasses import replace

import numpy as np
import pytest

from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data import limits
from neurosim.data.reading import AmbiguousFormatError, ReadOptions, read_file, read_text
from neurosim.exports.tables.writers import format_tsv

NAMES = ["city", "weight", "size"]
ROWS = [["Köln", 1234.5, 3], ["New York", -5, 14], ["Köln", 12.25, 9], ["New York", 0.5, 1], ["Köln", 7, 40]]


def make_lines(separator=",", format_weight=str, header=True):
    rows = [separator.join([city, format_weight(weight), str(size)]) for city, weight, size in ROWS]
    return [separator.join(NAMES)] * header + rows


def join_lines(*parts, end="\n"):
    return end.join(line for part in parts for line in ([part] if isinstance(part, str) else part)) + end


def read_dataset(content, **options):
    return run_to_completion(read_text(content, ReadOptions(**options)))


def get_format_error(content):
    with pytest.raises(AmbiguousFormatError) as error_info:
        read_dataset(content)
    return error_info.value


def read_with_alternative(content, alternative_index):
    return run_to_completion(
        read_text(content, get_format_error(content).alternatives[alternative_index].options)
    )


def make_european_formatter(thousands_separator):
    return lambda value: f"{value:,}".translate(str.maketrans({",": thousands_separator, ".": ","}))


EXPECTED_TSV = join_lines(make_lines("\t"))
EQUIVALENT_VARIANTS = {
    "windows line ends": join_lines(make_lines(), end="\r\n"),
    "old mac line ends": join_lines(make_lines(), end="\r"),
    "double spacing": join_lines(make_lines(), end="\r\r\n"),
    "no last line end": join_lines(make_lines()).strip(),
    "blank rows": join_lines("", make_lines()[:3], "", "  ", ",,", make_lines()[3:], ",,", ""),
    "empty trailing columns": join_lines([f"{line},," for line in make_lines()]),
    "trailing separator on rows only": join_lines(make_lines()[0], [f"{line}," for line in make_lines()[1:]]),
    "semicolons": join_lines(make_lines(";")),
    "bars": join_lines(make_lines("|")),
    "separator line": join_lines("sep=;", make_lines(";")),
    "quoted": join_lines(['"' + line + '"' for line in make_lines('","')]),
    "padded": join_lines(make_lines(" ,  ")),
    "aligned": join_lines(make_lines("    ")).replace("New York", '"New York"'),
    "title": join_lines("Shipments in 2024, by city", "", make_lines()),
    "title with separators": join_lines("Shipments;;", ";;", make_lines(";")),
    "export details": join_lines("Exported,2024-01-31", "Rows,5", "", make_lines()),
    "comments": join_lines(
        "# from the scale, uncorrected", "# units: kg", make_lines()[:3], "# paused", make_lines()[3:]
    ),
    "numpy header": "# " + join_lines(make_lines()),
    "units": join_lines(make_lines()[0], ",kg,[m]", make_lines()[1:]),
    "dashes for units": join_lines(make_lines()[0], ",-,-", make_lines()[1:]),
    "group names": join_lines("Where,Measured,Measured", make_lines()),
    "header repeated": join_lines(make_lines()[:3], make_lines()[0], make_lines()[3:]),
    "orange": join_lines(make_lines("\t")[0], "d\tc\tc", "\t\tclass", make_lines("\t")[1:]),
    "unlabelled sums": join_lines(make_lines(), ",1249.25,67"),
    "subtotal": join_lines(make_lines()[:3], "Subtotal,1229.5,17", make_lines()[3:]),
    "footnote": join_lines(make_lines(), "", "Source: the port authority"),
    **{
        word: join_lines(make_lines(), f"{word},1249.25,67") for word in ("Total", "Summe", "Итого", "Σύνολο")
    },
    "decimal comma": join_lines(make_lines(";", make_european_formatter(""))),
    "thousands points": join_lines(make_lines(";", make_european_formatter("."))),
    "thousands spaces": join_lines(make_lines(";", make_european_formatter("\u00a0"))),
    "thousands commas": join_lines(make_lines(",", lambda value: f'"{value:,}"')),
    "quoted decimal comma": join_lines(
        make_lines(",", lambda value: f'"{make_european_formatter("")(value)}"')
    ),
    "minus sign": join_lines(make_lines()).replace("-5", "−5"),
    "brackets": join_lines(make_lines()).replace("-5", "(5)"),
    "trailing minus": join_lines(make_lines()).replace("-5", "5-"),
    "exponents": join_lines(make_lines(",", lambda value: f"{value:.6E}")),
    "units in cells": join_lines(make_lines(",", lambda value: f"{value} kg")),
    "currency": join_lines(make_lines(";", lambda value: f"{make_european_formatter('.')(value)} €")),
    "arff": join_lines(
        "% comment\n@RELATION r\n@attribute city {Köln,'New York'}\n@attribute 'weight' real",
        "@attribute size INTEGER\n@data",
        [line.replace("New York", "'New York'") for line in make_lines(", ", header=False)[:-1]],
        "{1 7, 2 40}\n%",
    ),
}


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_variant_parses_to_expected_table(variant):
    dataset = read_dataset(EQUIVALENT_VARIANTS[variant])
    assert format_tsv(dataset.table) == EXPECTED_TSV
    assert [column.column_type for column in dataset.table.columns] == ["category", "number", "number"]


@pytest.mark.parametrize(
    ("variant", "expected_message"),
    [("title", "Shipments in 2024"), ("units", "kg [m]"), ("Summe", "row 7"), ("footnote", "Source")],
)
def test_read_notes_report_skipped_rows(variant, expected_message):
    assert expected_message in " ".join(read_dataset(EQUIVALENT_VARIANTS[variant]).read_notes)


def test_options_disable_row_skipping():
    assert (
        read_dataset(EQUIVALENT_VARIANTS["Total"], keep_all_rows=True).table["city"].format_cell(5) == "Total"
    )
    assert (
        read_dataset(
            EQUIVALENT_VARIANTS["group names"], header_row=1, unreadable_as_missing=True
        ).table.names[0]
        == "Where"
    )


def test_a_last_row_that_only_resembles_a_total_is_kept():
    assert (
        read_dataset(
            join_lines("firm,sector,price", "BP,oil,4", "Shell,oil,5", "Total,oil,6")
        ).table.row_count
        == 3
    )
    assert read_dataset(join_lines(make_lines(), "Köln,,")).table.row_count == 6


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_files_and_exact_paths(tmp_path, encoding):
    directory = tmp_path / "Данные 数据"
    directory.mkdir()
    (directory / "data1.csv").write_text("a,b\n1,2\n")
    (directory / "data[1].csv").write_text(join_lines(make_lines()), encoding)
    assert format_tsv(run_to_completion(read_file(directory / "data[1].csv")).table) == EXPECTED_TSV


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1250", "Łódź"), ("cp1251", "Тверь"), ("cp1252", "Genève"), ("cp1253", "Αθήνα")]
)
@pytest.mark.parametrize("ascii_row_count", [0, 30_000])
def test_legacy_encoding_error_previews_alternatives(tmp_path, encoding, word, ascii_row_count):
    path = tmp_path / "table.csv"
    path.write_text("city,size\n" + "Amsterdam,1\n" * ascii_row_count + f"{word},{'2' * 12}\n", encoding)
    with pytest.raises(AmbiguousFormatError, match="--encoding") as error_info:
        run_to_completion(read_file(path))
    alternative = next(
        alternative
        for alternative in error_info.value.alternatives
        if alternative.label.endswith(f": {word}")
    )
    assert run_to_completion(read_file(path, alternative.options)).table["city"].format_cell(-1) == word


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_no_header_keeps_every_row(separator):
    content = join_lines(make_lines(separator, header=False)).replace("New York", "NY")
    dataset = read_dataset(content)
    assert dataset.table.names == ("column 1", "column 2", "column 3")
    assert dataset.table["column 3"].values.tolist() == [3, 14, 9, 1, 40]


def test_semicolon_separator_with_commas_in_every_cell():
    assert read_dataset("1,5;2,25\n3,5;4,75\n5,5;6,5\n").table.columns[1].values.tolist() == [2.25, 4.75, 6.5]
    assert read_dataset("Вес, кг;Рост, см\n61,5;170,5\n72,5;181,5\n").table.names == ("Вес, кг", "Рост, см")


def test_spaces_mixed_with_tabs():
    table = read_dataset(
        '18.0   8   ?\t"ford torino"\n15.0   6   95.0\t"buick"\n16.5   4   90.0\t"fiat 124"\n'
    ).table
    assert [column.format_cell(0) for column in table.columns] == ["18", "8", "", "ford torino"]


@pytest.mark.parametrize("header", ["land,2019,2020,2021", "0,1,2,3"])
def test_numbers_as_column_names(header):
    assert read_dataset(join_lines(header, "1,5,3,9", "7,2,8,1", "4,4,1,6", "3,9,2,2")).table.names == tuple(
        header.split(",")
    )


def test_header_detection_in_text_only_table():
    rows = ["red,small,yes", "blue,small,no", "red,large,no", "blue,large,yes"]
    assert read_dataset(join_lines("colour,size,sold", rows)).table.names == ("colour", "size", "sold")
    assert read_dataset(join_lines(rows)).table.row_count == 4


def test_single_column_files():
    assert read_dataset("w\n1 kg\n2 kg\n3 kg\n5 kg\n8 kg\n").table["w"].values.tolist() == [1, 2, 3, 5, 8]
    assert read_dataset("x\n88\n84\n").table["x"].values.tolist() == [88, 84]
    assert read_dataset("home town\nNew York\nSan Diego\nNew York\n").table.names == ("home town",)
    assert read_dataset("wind speed\n1.5\n\n2.5\n3\n").table["wind speed"].missing.tolist() == [
        False,
        True,
        False,
        False,
    ]


def test_single_column_with_commas_is_ambiguous():
    content = "12,5\n13,25\n9,0\n"
    assert read_with_alternative(content, 0).table.columns[0].values.tolist() == [12.5, 13.25, 9]
    assert read_with_alternative(content, 1).table.columns[1].values.tolist() == [5, 25, 0]


def test_ambiguous_decimal_mark_raises():
    content = "a;b\n1,234;1\n5,678;2\n"
    assert 'Row 2 has "1,234" in column "a"' in str(get_format_error(content))
    assert "--decimal" in str(get_format_error(content))
    assert [read_with_alternative(content, index).table["a"].values[0] for index in (0, 1)] == [1234, 1.234]


def test_one_late_cell_determines_decimal_mark():
    dataset = read_dataset("a;b\n" + "1,234;1\n" * 500 + "1,234;0,5\n")
    assert dataset.table["a"].values[0] == 1.234
    assert dataset.resolved_options.decimal == ","


def test_percentages():
    assert read_dataset("a,b\n26%,1\n7.5 %,2\n").table["a"].values.tolist() == [0.26, 0.075]


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "#NULL!", "#DIV/0!", "NaN", "-"])
def test_missing_markers_leave_a_column_numeric(marker):
    column = read_dataset(f"a,b\n{marker},1\n2.5,2\n{marker},3\n{marker},4\n").table["a"]
    np.testing.assert_array_equal(column.values, [np.nan, 2.5, np.nan, np.nan])


def test_na_and_none_are_labels_in_categorical_column():
    assert read_dataset("a,b\nNA,1\nEU,2\nnone,3\n?,4\nEU,5\n").table["a"].labels == ("EU", "NA", "none")


@pytest.mark.parametrize("cell", ["12 kg", "inf", "1e999"])
@pytest.mark.parametrize("row", [0, 3])
def test_unreadable_number_raises_with_alternatives(cell, row):
    cells = ["1.5", "2", "7", "4", "9"]
    cells[row] = cell
    content = join_lines("a,b", [f"{value},{index}" for index, value in enumerate(cells)])
    assert f'Row {row + 2} has "{cell}" in column "a"' in str(get_format_error(content))
    assert np.flatnonzero(read_with_alternative(content, 0).table["a"].missing).tolist() == [row]
    assert read_with_alternative(content, 1).table["a"].format_cell(row) == cell


def test_ragged_row_raises_with_alternatives():
    content = join_lines(make_lines()[:3], "Köln,1", make_lines()[3:])
    assert "Row 4 has 2 cells" in str(get_format_error(content))
    assert format_tsv(read_with_alternative(content, 0).table) == EXPECTED_TSV
    assert read_with_alternative(content, 1).table["size"].missing.tolist() == [
        False,
        False,
        True,
        False,
        False,
        False,
    ]
    assert len(get_format_error(join_lines(make_lines(), "Köln,1,5,2")).alternatives) == 1


@pytest.mark.parametrize(
    "day",
    ["2024-01-31", "31.01.2024", "31/01/2024", "1/31/2024", "2024/01/31", "31 Jan 2024", "January 31, 2024"],
)
def test_date_formats(day):
    assert read_dataset(f"day;b\n{day};1\n{day} 2:30 PM;2\n").table["day"].values.tolist() == [
        1706659200,
        1706711400,
    ]


def test_ambiguous_dates_raise_with_alternatives():
    content = "day,b\n01/02/2024,1\n03/04/2024,2\n"
    assert [read_with_alternative(content, index).table["day"].format_cell(0) for index in (0, 1)] == [
        "2024-01-02",
        "2024-02-01",
    ]
    assert read_dataset(content + "13/04/2024,3\n").table["day"].format_cell(0) == "2024-02-01"


def test_serial_dates_are_parsed_in_date_named_column():
    assert read_dataset("order date,b\n45322,1\n45323,2\n").table["order date"].format_cell(0) == "2024-01-31"


@pytest.mark.parametrize("header", ['"",a,b', "a,b"])
def test_row_names_from_r(header):
    dataset = read_dataset(join_lines(header, '"3",1.5,2', '"17",2.5,8', '"18",0.5,3'))
    assert dataset.table.names[1:] == ("a", "b")
    assert dataset.roles[0] == "id"


def test_digit_codes_are_preserved():
    table = read_dataset("code,card,y\n007,12345678901234567890,1\n120,12345678901234567891,2\n").table
    assert [table["code"].format_cell(0), table["card"].format_cell(1)] == ["007", "12345678901234567891"]


def test_names_are_made_unique_and_otherwise_exact():
    names = read_dataset("a,a,a (2),km/h #<&{,重さ,a\n1,2,3,4,5,6\n").table.names
    assert names == ("a", "a (3)", "a (2)", "km/h #<&{", "重さ", "a (4)")


def test_label_variants_merge_unless_disabled():
    content = "sex,y\nmale,1\nMale ,2\nmale,3\nfemale,4\n"
    assert read_dataset(content).table["sex"].labels == ("female", "male")
    assert '"Male"' in read_dataset(content).read_notes[0]
    assert len(read_dataset(content, merge_labels=False).table["sex"].labels) == 3


def test_declared_types_and_roles():
    dataset = read_dataset("a\tb\tc\nd\tc\tc\nclass\tmeta\t\n0\t1\t2\n1\t3\t5\n")
    assert (dataset.table["a"].column_type, dataset.roles) == ("category", ("target", "ignored", "input"))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        ("a,b\n", "no rows"),
        ("```csv\na,b\n1,2\n```\n", "code fence"),
        ('{"a": [1, 2]}', "JSON"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Row 2 opens a quotation mark"),
    ],
)
def test_non_tabular_content_is_rejected(content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_dataset(content)


def test_missing_file_and_unknown_encoding(tmp_path):
    with pytest.raises(UserError, match="Could not read"):
        run_to_completion(read_file(tmp_path / "gone.csv"))
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(UserError, match="not an encoding"):
        run_to_completion(read_file(tmp_path / "a.csv", replace(ReadOptions(), encoding="klingon")))


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS"])
def test_size_limits_are_enforced(monkeypatch, limit):
    monkeypatch.setattr(limits, f"MAX_{limit}", 2)
    with pytest.raises(UserError, match=f"limit is 2 {limit.lower()}"):
        read_dataset(EXPECTED_TSV)
