"""Parquet, SPSS, Stata and SAS files, and the merged cells and hidden rows of workbooks."""

from datetime import UTC, date, datetime, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

import neurosim
from neurosim.core.errors import UserError
from neurosim.data.reading import statistical_formats


def get_cells(dataset):
    rows = range(dataset.table.row_count)
    return {column.name: list(map(column.format_cell, rows)) for column in dataset.table.columns}


def test_parquet_types(tmp_path):
    columns = {
        "x": pa.array([0.1, None], pa.float32()),
        "day": [date(2024, 1, 31), None],
        "at": pa.array([datetime(2024, 1, 1, 12, tzinfo=UTC)] * 2, pa.timestamp("ns", "+05:30")),
        "took": [timedelta(hours=26), timedelta(seconds=5)],
        "ok": [True, None],
        "tags": [[1], []],
        "size": pa.DictionaryArray.from_arrays([1, 0], ["z", "a"], ordered=True),
    }
    pa.parquet.write_table(pa.table(columns), tmp_path / "table")
    dataset = neurosim.read(tmp_path / "table")
    assert get_cells(dataset) == {
        "x": ["0.1", ""],
        "day": ["2024-01-31", ""],
        "at": ["2024-01-01 17:30:00"] * 2,
        "took": ["26:00:00", "0:00:05"],
        "ok": ["TRUE", ""],
        "size": ["a", "z"],
    }
    assert dataset.table["size"].labels == ("z", "a") and '"tags"' in dataset.read_notes[0]
    (tmp_path / "table").write_bytes((tmp_path / "table").read_bytes()[:-20])
    with pytest.raises(UserError, match="Parquet"):
        neurosim.read(tmp_path / "table")


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_statistical_formats(suffix, request, monkeypatch):
    monkeypatch.setattr(statistical_formats, "_BATCH_CELL_COUNT", 4)
    dataset = neurosim.read(request.config.rootpath / "tests" / "samples" / f"survey.{suffix}")
    assert get_cells(dataset) == {
        "age": ["31", "", "45", "52"],
        "day": ["2024-01-31", "2024-02-01", "2024-02-02", "2024-02-03"],
        "scale": ["1", "4", "7", "2"],
        "answer": ["2", "1", "", "2"] if suffix == "xpt" else ["agree", "oppose", "", "agree"],
    }
    assert dataset.table["answer"].labels == (() if suffix == "xpt" else ("oppose", "agree"))


def test_merged_cells_and_hidden_rows(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    rows = [["Prices"], ["region", "size", "price"], *([None, index + 0.5, index % 4] for index in range(6))]
    for row in [[], *rows, ["Source: a survey"]]:
        sheet.append([None, *row])
    sheet["B4"], sheet["B7"], sheet.row_dimensions[5].hidden = "north", "south", True
    for cell_range in ("B2:D2", "B4:B6", "B7:B9", "B10:D10"):
        sheet.merge_cells(cell_range)
    workbook.save(tmp_path / "table.xlsx")
    dataset = neurosim.read(tmp_path / "table.xlsx")
    assert get_cells(dataset)["region"] == ["north"] * 3 + ["south"] * 3
    assert any("Read 1 row that the sheet hides" in note for note in dataset.read_notes)
