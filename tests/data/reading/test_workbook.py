import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter

from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data.reading import AmbiguousFormatError, ReadOptions, read_file, workbook
from neurosim.exports.tables.writers import format_tsv

ROWS = [
    ["code", "day", "weight", "sold"],
    ["007", date(2024, 1, 31), 1.234, True],
    ["012", datetime(2024, 2, 1, 9, 30), "2,5", False],
    ["300", date(2024, 2, 2), "#DIV/0!", True],
]
EXPECTED = (
    "code\tday\tweight\tsold\n007\t2024-01-31 00:00:00\t1.234\tTRUE\n"
    "012\t2024-02-01 09:30:00\t2.5\tFALSE\n300\t2024-02-02 00:00:00\t\tTRUE\n"
)


@pytest.fixture
def save_workbook(tmp_path):
    def write_sheets(**sheets):
        excel_workbook = openpyxl.Workbook()
        excel_workbook.remove(excel_workbook.active)
        for name, rows in sheets.items():
            sheet = excel_workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        excel_workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write_sheets


def test_detects_offset_table_on_later_sheet(save_workbook):
    path = save_workbook(
        Empty=[], Notes=[["Read me"], ["Made by hand"]], Data=[[], [], *([None, *row] for row in ROWS)]
    )
    dataset = run_to_completion(read_file(path))
    assert format_tsv(dataset.table) == EXPECTED
    assert (dataset.resolved_options.sheet, dataset.resolved_options.header_row) == ("Data", 3)
    assert dataset.sheets == ("Empty", "Notes", "Data")


def test_sheet_option_selects_sheet(save_workbook):
    path = save_workbook(First=ROWS, Second=[["a"], [1]])
    assert run_to_completion(read_file(path, ReadOptions(sheet="second"))).table.names == ("a",)
    with pytest.raises(UserError, match="First and Second"):
        run_to_completion(read_file(path, ReadOptions(sheet="Third")))


def test_formula_without_cached_result_raises(save_workbook):
    path = save_workbook(Data=[["a", "b"], [1, 2], [3, "=A3*2"]])
    with pytest.raises(AmbiguousFormatError, match="cell B3") as error_info:
        run_to_completion(read_file(path))
    assert run_to_completion(read_file(path, error_info.value.alternatives[0].options)).table[
        "b"
    ].missing.tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize("result", [0, 6])
def test_placeholder_zero_formula_results_are_rejected(tmp_path, result):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as excel_workbook:
        sheet = excel_workbook.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write(1, 0, 3)
        sheet.write_formula(1, 1, "=A2*2", None, result)
    if result:
        assert run_to_completion(read_file(tmp_path / "book.xlsx")).table["b"].values[0] == 6
    else:
        with pytest.raises(UserError, match="B2 has no saved result"):
            run_to_completion(read_file(tmp_path / "book.xlsx"))


def test_oversized_sheet_extent_is_rejected_before_loading(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"constant_memory": True}) as excel_workbook:
        sheet = excel_workbook.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD5000", 1)
    with pytest.raises(UserError, match="stray cells"):
        run_to_completion(read_file(tmp_path / "book.xlsx"))


def test_uncompressed_size_is_limited(save_workbook, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(UserError, match="unpacked"):
        run_to_completion(read_file(save_workbook(Data=ROWS)))


def test_corrupt_and_non_workbook_archives_are_rejected(save_workbook, tmp_path):
    path = save_workbook(Data=ROWS)
    path.write_bytes(path.read_bytes()[:900])
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("a.txt", "hello")
    for invalid_path in (path, tmp_path / "other.zip"):
        with pytest.raises(UserError, match="not a workbook"):
            run_to_completion(read_file(invalid_path))


def save_ods(path, *extra_rows):
    cell = '<table:table-cell office:value-type="{}" {}><text:p>{}</text:p></table:table-cell>'.format
    rows = [cell("string", "", "a"), cell("float", 'office:value="1.5"', "1,5")]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows) + "".join(extra_rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<d><table:table table:name="S">{body}</table:table></d>')
    return path


def test_ods_extent_counts_only_non_empty_cells(tmp_path):
    empty_cells = '<table:table-cell table:number-columns-repeated="1000"/>'
    empty_rows = f'<table:table-row table:number-rows-repeated="1000000">{empty_cells}</table:table-row>'
    distant_row = (
        f'<table:table-row>{empty_cells}<table:table-cell office:value-type="float"/></table:table-row>'
    )
    assert run_to_completion(read_file(save_ods(tmp_path / "a.ods", empty_rows))).table[
        "a"
    ].values.tolist() == [1.5]
    with pytest.raises(UserError, match='stray cells far from the table on sheet "S"'):
        run_to_completion(read_file(save_ods(tmp_path / "b.ods", empty_rows, distant_row)))
