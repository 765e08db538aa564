"""Formula columns and merges in exported models, which receive only the source columns."""

import subprocess
from functools import cache

import numpy as np
import openpyxl
import pytest

import neurosim
from neurosim.data.editing import with_column_types
from neurosim.data.table import ColumnType
from tests.data.formulas.random_formulas import generate_columns, generate_formulas
from tests.exports import cases
from tests.exports.models.test_onnx_renderer import assert_onnx_predictions_match
from tests.exports.models.test_python_renderer import assert_script_predictions_match
from tests.exports.models.test_xlsx_renderer import (
    fill_batch_sheet,
    get_input_cells,
    get_output_values,
    read_batch_sheet,
    set_cell_from_text,
)

PORTABLE_FORMULAS = {
    "ratio": "[x] / ([count] - 2)",
    "chained": "IFERROR(LN([ratio]), -1) + 1e-40 * [y] * 1.00000001",
    "later": "[start] + [count]",
    "month": "MONTH([end])",
    "logic": "OR(ISBLANK([x]), [y] > 100) + AND([x] > 0, [count] > 5) + QUARTER([start])",
    "area": 'IFERROR([town], "none") & "/" & UPPER([code])',
    "prefix": "LEFT([code], 2)",
    "parts": 'IF([x] > 0, RIGHT([town], 3), MID([town], 3, 3)) & " " & WEEKDAY([start])',
    "flags": 'CONTAINS([town], "o p") + 2 * ([town] = "north") + 4 * ([level] >= "medium")',
    "digits": 'IFERROR(VALUE(IF([x] > 0, "1.5e1", [code])), 2)',
}
TEXT_FORMULAS = {"length": "LEN([town]) + VALUE(RIGHT([code], 2)) + ([town] = [code])"}


@cache
def train_with_formulas(is_portable):
    columns = generate_columns(200)
    columns |= {"level": ["low", "high", "medium", "low"] * 50, "target": np.linspace(1, 9, 200) ** 2}
    formulas = {
        f"random{index}": formula
        for index, formula in enumerate(generate_formulas(1))
        if not is_portable
        or not any(name in formula for name in ("LEN(", "VALUE(", "[town]=", "=[code]", "=[town]"))
        if "[" in formula
    }
    formulas |= PORTABLE_FORMULAS | ({} if is_portable else TEXT_FORMULAS)
    merge = {"town": {"Oslo": "north", "Århus": "north"}, "prefix": {"C-": "other"}}
    dataset = neurosim.prepare(columns, "target", derive=formulas, merge=merge, ignore=["x", "code"]).dataset
    project = neurosim.train(
        with_column_types(dataset, ["month"], ColumnType.CATEGORY), **cases.FAST_SETTINGS
    )
    ensemble = project.get_run().model.ensemble
    weights = np.random.default_rng(1).normal(0, 0.1, ensemble.flatten_parameters().size).astype(np.float32)
    return cases.with_ensemble(project, ensemble.with_parameters(weights))


def make_input_rows(row_count):
    columns = generate_columns(row_count) | {"level": ["medium"] * row_count}
    rows = [{name: str(values[row]) for name, values in columns.items()} for row in range(row_count)]
    rows[0] |= {"x": "", "town": "n/a", "start": "", "level": ""}
    rows[1] |= {"count": "2", "town": " OSLO ", "code": "ab-55", "level": "HIGH"}
    rows[2] |= {"town": "Rio Paulo", "code": "", "y": "", "end": ""}
    return rows


def test_python_model_computes_the_steps(tmp_path):
    predictions, details, _ = assert_script_predictions_match(
        train_with_formulas(False), tmp_path, make_input_rows(30)
    )
    assert len(set(predictions)) == 30
    assert "ratio is blank; a typical value was used." in details[1]["warnings"]
    assert not any(warning.startswith("code ") for warning in details[1]["warnings"])


def test_onnx_model_computes_the_steps(tmp_path):
    session = assert_onnx_predictions_match(train_with_formulas(True), tmp_path, make_input_rows(30))
    assert [tensor.name for tensor in session.get_inputs()] == list(make_input_rows(3)[0])


def test_onnx_refuses_a_function_that_it_cannot_express(tmp_path):
    with pytest.raises(neurosim.UserError, match=r"ONNX has no operator for .*Export a Python file"):
        neurosim.export(train_with_formulas(False), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_workbook_computes_the_steps(tmp_path):
    project, rows = train_with_formulas(False), make_input_rows(4)
    path = cases.export_project(project, tmp_path / "model.xlsx")
    workbook = openpyxl.load_workbook(path)
    cells = get_input_cells(workbook["Predict"])
    for index, row in enumerate([{}, *rows, rows[3] | {"x": "heavy"}]):
        for name, text in row.items():
            set_cell_from_text(cells[name][1], text)
        if index == 0:
            fill_batch_sheet(workbook["Batch"], rows)
        workbook.save(tmp_path / f"row{index}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "out"]
    subprocess.run([*command, *tmp_path.glob("row*.xlsx")], check=True, capture_output=True, timeout=600)
    cached, default, *outputs, invalid = (
        get_output_values(openpyxl.load_workbook(file, data_only=True)["Predict"])
        for file in (path, *sorted((tmp_path / "out").iterdir()))
    )
    expected = cases.compute_reference_predictions(project, rows, tmp_path)
    names = [name for name in expected if name != "warnings"]
    cases.assert_predictions_match(dict(zip(names, zip(*outputs, strict=True), strict=True)), expected)
    batch_sheet = openpyxl.load_workbook(tmp_path / "out" / "row0.xlsx", data_only=True)["Batch"]
    cases.assert_predictions_match(read_batch_sheet(batch_sheet, names, len(rows)), expected)
    assert cached == pytest.approx(default)
    assert invalid[0] == "Check the inputs"
