import csv
from datetime import datetime

import numpy as np
import openpyxl
import pytest

import neurosim
from neurosim.core.errors import UserError
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.exports.tables import writers
from neurosim.exports.tables.writers import format_tsv, write_table

LABELS = ("=1+1", "007", 'a,"b"\nТверь <&>', "-1", "@SUM(A1)", "x;=2", "-2+3")
TABLE = Table(
    (
        Column("=name", ColumnType.TEXT, np.array([0, 1, 2, 3, 4, 5, 6, -1], dtype=np.int32), LABELS),
        Column("amount", ColumnType.NUMBER, np.array([-5, 0.1 + 0.2, np.nan, 1e-30, 3, 1e22, 0, 2.5])),
        Column("day", ColumnType.DATE, np.array([1706659200.0] * 7 + [np.nan])),
    )
)


@pytest.fixture(params=["row by row", "in bulk"], autouse=True)
def writer_backend(request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(writers, "_CHUNK_CELL_COUNT", 6)


def test_csv_round_trips_values_and_escapes_formulas(tmp_path):
    run_to_completion(write_table(TABLE, tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf'=name,amount,day\r\n")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        names, amounts, days = zip(*list(csv.reader(file))[1:], strict=True)
    assert names == ("'=1+1", *LABELS[1:4], "'@SUM(A1)", "x;=2", "'-2+3", "")
    assert (amounts[0], days[0], days[-1]) == ("-5", "2024-01-31", "")
    np.testing.assert_array_equal([float(text or "nan") for text in amounts], TABLE["amount"].values)


def test_xlsx_round_trips_values_without_formulas(tmp_path):
    run_to_completion(write_table(TABLE, tmp_path / "out.xlsx"))
    names, amounts, days = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in names] == ["=name", *LABELS[:3], -1, *LABELS[4:], None]
    assert all(cell.data_type != "f" for cell in names)
    assert [cell.value for cell in amounts[1:5]] == [-5, 0.1 + 0.2, None, 1e-30]
    assert days[1].value == datetime(2024, 1, 31)


def test_tsv_escapes_formulas():
    assert format_tsv(TABLE.take(slice(0, 1))) == "'=name\tamount\tday\n'=1+1\t-5\t2024-01-31\n"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_stopped_write_preserves_existing_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    progress_generator = write_table(TABLE, tmp_path / name)
    next(progress_generator)
    with pytest.raises(StopRequested):
        progress_generator.throw(StopRequested())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_rejects_unknown_suffix_and_oversized_table(tmp_path):
    with pytest.raises(UserError, match="End the name with"):
        run_to_completion(write_table(TABLE, tmp_path / "out.txt"))
    with pytest.raises(UserError, match="at most 1,048,575 rows"):
        run_to_completion(
            write_table(Table((Column("a", ColumnType.NUMBER, np.zeros(1_048_576)),)), tmp_path / "out.xlsx")
        )


def test_csv_reads_back_with_the_same_names_and_labels(tmp_path):
    labels = ["=1+1", "-low", "+high", "@home", "'=quoted", "'plain", "it's", "-"]
    table = make_table({"=name": labels * 2, "-delta": np.arange(16.0)})
    run_to_completion(write_table(table, tmp_path / "out.csv"))
    restored = neurosim.read(tmp_path / "out.csv").table
    assert restored.names == table.names
    assert [restored["=name"].format_cell(row) for row in range(7)] == labels[:7]


def test_decimal_comma_csv_uses_semicolons_and_reads_back(tmp_path):
    run_to_completion(write_table(TABLE, tmp_path / "out.csv", ","))
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        names, amounts, _ = zip(*list(csv.reader(file, delimiter=";"))[1:], strict=True)
    assert (names[5], amounts[-1]) == ("x;=2", "2,5")
    np.testing.assert_array_equal(
        neurosim.read(tmp_path / "out.csv").table["amount"].values, TABLE["amount"].values
    )
