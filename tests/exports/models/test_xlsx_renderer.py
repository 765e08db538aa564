"""Tests of the exported workbook, with inputs entered and recalculated in one LibreOffice process."""

import subprocess
import zipfile
from contextlib import suppress
from datetime import datetime

import numpy as np
import openpyxl
import pytest

import neurosim
from neurosim.core.errors import UserError
from neurosim.data.samples import SAMPLES
from tests.exports import cases


def get_input_cells(sheet):
    """Return each input's (name, value, hint, warning) cells, keyed by input name."""
    rows = [row[1:5] for row in sheet.iter_rows()]
    first = next(index for index, row in enumerate(rows) if row[0].value == "Input") + 1
    last = next(index for index in range(first, len(rows)) if rows[index][0].value is None)
    return {row[0].value: row for row in rows[first:last]}


def get_output_values(sheet):
    cells = [row[1:3] for row in sheet.iter_rows(min_row=4, values_only=True)]
    return [value for _, value in cells[: cells.index((None, None))]]


def set_cell_from_text(cell, text):
    cell.value = text or None
    if cell.number_format == "@":
        cell.data_type = "s" if text else "n"
        return
    for parse in (float, datetime.fromisoformat):
        with suppress(ValueError):
            cell.value = parse(text)
            return


def fill_batch_sheet(sheet, rows):
    names = [cell.value for cell in sheet[3]]
    for row_number, row in enumerate(rows, 4):
        for name, text in row.items():
            set_cell_from_text(sheet.cell(row_number, names.index(name) + 1), text)


def read_batch_sheet(sheet, names, row_count):
    header, *rows = sheet.iter_rows(min_row=3, max_row=3 + row_count, values_only=True)
    return {
        name: [np.nan if (x := row[header.index(name)]) in ("Check the inputs", None) else x for row in rows]
        for name in names
    }


def build_penguins_scenario():
    path = next(sample.path for sample in SAMPLES if sample.key == "penguins")
    project = neurosim.train(path, "species", epochs=1, test="none")
    return project, [{column.name: column.format_cell(200) for column in project.dataset.inputs}]


@pytest.fixture(scope="module")
def load_recalculated(tmp_path_factory):
    """A loader that returns a scenario's project, its rows, and one recalculated sheet per row."""
    output_directory, rows = tmp_path_factory.mktemp("workbooks"), cases.make_input_rows(1)
    scenarios = {
        case: (cases.train_case(case), [rows[index % 3], rows[4]]) for index, case in enumerate(cases.CASES)
    }
    scenarios |= {
        f"tied {case}": (cases.make_tied_project(case), rows[4:]) for case in cases.TIED_PRE_ACTIVATIONS
    }
    scenarios["offset"] = (cases.train_case("offset"), rows)
    scenarios["mistake"] = (cases.train_case("wta"), [rows[4] | {"start": "heavy"}])
    scenarios["untouched"] = (cases.train_case("pairwise"), [{}])
    deep_project = neurosim.train(
        scenarios["offset"][0], hidden=(3,) * 7, activation="silu", epochs=1, test="none"
    )
    scenarios["deep"] = (deep_project, rows[4:])
    scenarios["default"] = build_penguins_scenario()
    for name, (project, entered_rows) in scenarios.items():
        workbook = openpyxl.load_workbook(cases.export_project(project, output_directory / f"{name}.xlsx"))
        cells = get_input_cells(workbook["Predict"])
        for index, row in enumerate(entered_rows):
            for column, text in row.items():
                set_cell_from_text(cells[column][1], text)
            if index == 0:
                fill_batch_sheet(workbook["Batch"], entered_rows)
            # openpyxl discards cached values, which forces LibreOffice to recalculate.
            workbook.save(output_directory / f"typed {name} {index}.xlsx")
    profile = f"-env:UserInstallation={(output_directory / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", output_directory / "out"]
    subprocess.run(
        [*command, *output_directory.glob("typed *")], check=True, capture_output=True, timeout=600
    )

    def load_scenario(name, sheet="Predict"):
        project, entered_rows = scenarios[name]
        paths = [
            output_directory / "out" / f"typed {name} {index}.xlsx" for index in range(len(entered_rows))
        ]
        return project, entered_rows, [openpyxl.load_workbook(path, data_only=True)[sheet] for path in paths]

    return load_scenario


@pytest.mark.parametrize(
    "scenario", [*cases.CASES, *(f"tied {case}" for case in cases.TIED_PRE_ACTIVATIONS), "deep", "default"]
)
def test_predictions_match_reference(scenario, load_recalculated, tmp_path):
    project, rows, sheets = load_recalculated(scenario)
    expected = cases.compute_reference_predictions(project, rows, tmp_path)
    actual = [
        [np.nan if v in ("Check the inputs", None) else v for v in get_output_values(sheet)]
        for sheet in sheets
    ]
    cases.assert_predictions_match(
        dict(zip([name for name in expected if name != "warnings"], zip(*actual, strict=True), strict=True)),
        expected,
    )
    names = [name for name in expected if name != "warnings"]
    cases.assert_predictions_match(read_batch_sheet(sheets[0].parent["Batch"], names, len(rows)), expected)
    if scenario == "default":
        assert project.get_run().model.ensemble.member_count == 8
        assert (
            project.get_run().model.ensemble.layer_sizes[1:-1]
            == project.experiment.resolve_architecture().hidden_sizes
        )


def test_warnings_appear_in_input_rows(load_recalculated):
    sheets = load_recalculated("offset")[2]
    missing_warnings, _, unseen_warnings, missing_offset_warnings, regular_warnings = (
        {k: row[3].value for k, row in get_input_cells(s).items()} for s in sheets
    )
    assert (
        "blank" in missing_warnings[cases.FORMULA_COLUMN] and "blank" in missing_warnings[cases.QUOTE_COLUMN]
    )
    assert (
        "not a label" in unseen_warnings[cases.MARKUP_COLUMN]
        and "outside the training range" in unseen_warnings[cases.WEIGHT_COLUMN]
    )
    assert "no answer" in missing_offset_warnings["start"]
    assert not any(regular_warnings.values())
    assert [bool(sheet["E4"].value) for sheet in sheets] == [True] * 4 + [False]
    batch_sheet = sheets[0].parent["Batch"]
    batch_warnings = read_batch_sheet(batch_sheet, ["warnings"], 5)["warnings"]
    assert [isinstance(text, str) for text in batch_warnings] == [True] * 4 + [False]
    assert f"start: {missing_offset_warnings['start']}" in batch_warnings[3]
    assert not any(cell.value for cell in batch_sheet[9])


def test_inputs_are_ordered_by_importance_except_on_the_batch_sheet(tmp_path):
    columns = dict(zip("abc", np.random.default_rng(0).normal(size=(3, 80)), strict=True))
    columns["y"] = columns["a"] + 9 * columns["b"] - 3 * columns["c"]
    project = neurosim.train(columns, "y", preset="linear", test="none")
    workbook = openpyxl.load_workbook(cases.export_project(project, tmp_path / "model.xlsx"))
    assert list(get_input_cells(workbook["Predict"])) == ["b", "c", "a"]
    assert [cell.value for cell in workbook["Batch"][3][:4]] == ["a", "b", "c", "predicted_y"]


def test_text_in_numeric_input_yields_no_prediction(load_recalculated):
    sheet = load_recalculated("mistake")[2][0]
    assert get_output_values(sheet)[0] == "Check the inputs"
    assert get_input_cells(sheet)["start"][3].value.startswith("Type a number")


@pytest.mark.parametrize("name", ["Predict", "Calculation"])
def test_cached_values_match_recalculated_values(name, load_recalculated, tmp_path):
    project, _, (computed,) = load_recalculated("untouched", name)
    stored = openpyxl.load_workbook(cases.export_project(project, tmp_path / "model.xlsx"), data_only=True)[
        name
    ]
    cached_values, recalculated_values = (
        [cell for row in sheet.values for cell in row if cell is not None] for sheet in (stored, computed)
    )
    assert len(cached_values) > 25
    for cached_value, recalculated_value in zip(cached_values, recalculated_values, strict=True):
        assert cached_value == (
            pytest.approx(recalculated_value, abs=1e-9)
            if isinstance(recalculated_value, float)
            else recalculated_value
        )


def test_user_text_is_not_a_formula_and_labels_have_list_validation(tmp_path):
    path = cases.export_project(cases.train_case("wta"), tmp_path / "model.xlsx")
    workbook = openpyxl.load_workbook(path)
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert {*cases.SPECIAL_CHARACTER_COLUMNS, *cases.COLORS, *cases.CLASSES} <= {
        c.value for c in cells if c.data_type == "s"
    }
    assert not {"=1+1", "=2+2", "=3+3"} & {str(cell.value) for cell in cells if cell.data_type == "f"}
    assert not [name for name in zipfile.ZipFile(path).namelist() if "vba" in name.lower()]
    coordinate = get_input_cells(workbook["Predict"])[cases.MARKUP_COLUMN][1].coordinate
    rule = next(
        rule for rule in workbook["Predict"].data_validations.dataValidation if coordinate in rule.sqref
    )
    sheet, choices = rule.formula1.split("!")
    assert {row[0].value for row in workbook[sheet][choices]} == set(cases.COLORS)


def test_rejects_dates_before_1900(tmp_path):
    days = [f"{1850 + index}-06-01" for index in range(60)]
    project = neurosim.train(
        {"day": days, "y": np.sin(np.arange(60))}, "y", inputs=["day"], **cases.FAST_SETTINGS
    )
    with pytest.raises(UserError, match="before March 1900"):
        cases.export_project(project, tmp_path / "model.xlsx")
    assert not list(tmp_path.iterdir())
