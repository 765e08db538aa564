"""Prediction inputs are parsed with the column types of the training dataset."""

import pytest

from neurosim.core.progress import run_to_completion
from neurosim.data.editing import build_dataset, with_column_types, with_missing_code
from neurosim.data.reading import AmbiguousFormatError, ReadOptions, read_text
from neurosim.data.table import ColumnType

HEADER = "id;day;dose;ward;sex;outcome"
ROWS = [
    "A1;25/01/2024;1,5;1;male;well",
    "A2;01/02/2024;1,234;2;female;ill",
    "A3;03/02/2024;-200;1;male;well",
    "A4;04/03/2024;NA;3+;female;ill",
    "A5;05/03/2024;2;2;male;well",
]


@pytest.fixture(scope="module")
def training_dataset():
    dataset = run_to_completion(read_text("\n".join([HEADER, *ROWS]), ReadOptions(text_columns=("ward",))))
    return with_missing_code(dataset, ["dose"], "-200")


def read_dataset(content, reference_dataset, **options):
    return run_to_completion(read_text(content, ReadOptions(**options), reference_dataset))


def get_row_cells(dataset, row):
    return [(column.column_type, column.format_cell(row)) for column in dataset.table.columns]


@pytest.mark.parametrize("row", range(len(ROWS)))
@pytest.mark.parametrize("header", [HEADER + "\n", ""])
def test_single_row_parses_as_in_training_table(training_dataset, row, header):
    dataset = read_dataset(header + ROWS[row], training_dataset)
    assert (dataset.table.row_count, dataset.roles) == (1, training_dataset.roles)
    assert get_row_cells(dataset, 0) == get_row_cells(training_dataset, row)


def test_name_and_label_matching_ignores_case_and_order(training_dataset):
    dataset = read_dataset(" SEX ,note,Ward,dose\nMALE,007,2.0,3\nother,26%,NA,4\n", training_dataset)
    assert [text for _, text in get_row_cells(dataset, 0)] == ["male", "007", "2", "3"]
    assert [text for _, text in get_row_cells(dataset, 1)] == ["other", "26%", "", "4"]
    assert dataset.roles == ("input", "ignored", "input", "input")


def test_passthrough_columns_never_raise(training_dataset):
    dataset = read_dataset(
        "dose,extra,seen\n1,5,01/02/2024\n2,12 kg,03/04/2024\n3,7,soon\n", training_dataset
    )
    assert [dataset.table["extra"].format_cell(1), dataset.table["seen"].format_cell(0)] == [
        "12 kg",
        "01/02/2024",
    ]


def test_unreadable_input_raises(training_dataset):
    with pytest.raises(AmbiguousFormatError, match='Row 2 has "high"'):
        read_dataset("dose,sex\nhigh,male\n", training_dataset)


def test_unreadable_first_row_is_not_a_unit_row(training_dataset):
    with pytest.raises(AmbiguousFormatError, match='Row 2 has "high"'):
        read_dataset("dose,sex\nhigh,male\n2,female\n3,female\n", training_dataset)


def test_empty_and_skipped_rows_preserve_row_indices(training_dataset):
    dataset = read_dataset(
        "dose,sex\n1,male\n,\n2,male,x,y\n3,female\n,\n", training_dataset, uneven_rows="skip"
    )
    assert [dataset.table["dose"].format_cell(row) for row in range(dataset.table.row_count)] == [
        "1",
        "",
        "",
        "3",
    ]
    assert dataset.excluded_rows == (2,)


def test_a_last_row_with_only_its_identifier_is_kept(training_dataset):
    assert (
        read_dataset("id,dose,sex\nB1,1,male\nB2,2,male\nB3,3,male\nB4,,\n", training_dataset).table.row_count
        == 4
    )


def test_numeric_codes_follow_retyped_reference_columns():
    training = build_dataset({"code": [1, 2, 1], "day": [20240131, 20240201, 20240305], "y": [1, 5, 9]})
    training = with_column_types(
        with_column_types(training, ["code"], ColumnType.CATEGORY), ["day"], ColumnType.DATE
    )
    dataset = build_dataset({"code": ["2.0"], "day": [20240131]}, reference_dataset=training)
    assert get_row_cells(dataset, 0) == [("category", "2"), ("date", "2024-01-31")]


def test_mapped_column_uses_reference_type(training_dataset):
    dataset = read_dataset("gender,dose\nFemale,1\n", training_dataset)
    assert get_row_cells(
        build_dataset({"sex": dataset.table["gender"]}, reference_dataset=training_dataset), 0
    ) == [("category", "female")]


def test_only_training_unit_is_accepted():
    training = build_dataset({"w": [f"{value} kg" for value in (3, 9, 4, 12, 7)], "y": [1, 2, 1, 2, 1]})
    assert read_dataset("w\n8 kg\n9\n", training).table["w"].values.tolist() == [8, 9]
    with pytest.raises(AmbiguousFormatError, match="8 lb"):
        read_dataset("w\n8 lb\n", training)


@pytest.mark.parametrize(
    ("last_line", "expected_row_count"), [("Total Recall,113", 4), ("Total running time,351", 3)]
)
def test_total_prefix_is_footer_only_with_sum(last_line, expected_row_count):
    text = f"film,minutes\nAlien,117\nBrazil,132\nCasablanca,102\n{last_line}"
    assert read_dataset(text, read_dataset(text, None)).table.row_count == expected_row_count
