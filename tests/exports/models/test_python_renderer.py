"""Tests of the exported Python model, executed in an interpreter without site-packages."""

import ast
import json
import runpy
import subprocess
import sys
from datetime import date

import numpy as np
import pytest

import neurosim
from tests.exports import cases

RUNNER_SCRIPT = """
import csv, json, runpy, sys
model = runpy.run_path(sys.argv[1])
rows = list(csv.DictReader(open(sys.argv[2], encoding="utf-8", newline="")))
print(json.dumps([[model["predict"](row), model["predict_details"](row)] for row in rows]))
"""


def assert_script_predictions_match(project, output_directory, rows):
    expected = cases.compute_reference_predictions(project, rows, output_directory)
    model = cases.export_project(project, output_directory / "model.py")
    command = [sys.executable, "-I", "-S", "-c", RUNNER_SCRIPT, model, output_directory / "rows.csv"]
    ast.parse((output_directory / "model.py").read_text(encoding="utf-8"), feature_version=(3, 9))
    predictions, details = zip(*json.loads(subprocess.check_output(command)), strict=True)
    cases.assert_predictions_match(
        {k: [row[k] for row in details] for k in details[0] if k != "warnings"}, expected
    )
    return predictions, details, expected


def load_exported_model(project, output_directory):
    return runpy.run_path(str(cases.export_project(project, output_directory / "model.py")))


@pytest.mark.parametrize("case", cases.CASES)
def test_predictions_match_reference(case, tmp_path):
    predictions, details, _ = assert_script_predictions_match(
        cases.train_case(case), tmp_path, cases.make_input_rows()
    )
    target = cases.CASES[case]["target"]
    assert len(set(map(str, predictions))) > 2
    if isinstance(target, str):
        assert predictions[5] == details[5][f"predicted_{target}"]
    else:
        assert predictions[5] == {name: details[5][f"predicted_{name}"] for name in target}


def test_cases_cover_all_classes_and_abstentions(tmp_path):
    seen = set()
    for case in ("wta", "sign", "order", "pairwise"):
        seen.update(
            cases.compute_reference_predictions(cases.train_case(case), cases.make_input_rows(), tmp_path)[
                "predicted_kind"
            ]
        )
    assert seen == {*cases.CLASSES, "No answer", "Not sure"}


@pytest.mark.parametrize("case", cases.TIED_PRE_ACTIVATIONS)
def test_tie_breaking_matches_reference(case, tmp_path):
    assert_script_predictions_match(cases.make_tied_project(case), tmp_path, cases.make_input_rows(0))


def test_warns_on_missing_unknown_and_out_of_range_values(tmp_path):
    details = load_exported_model(cases.train_case("offset"), tmp_path)["predict_details"]
    missing_warnings, _, unseen_warnings, missing_offset_warnings, regular_warnings = (
        details(row)["warnings"] for row in cases.make_input_rows(1)
    )
    assert "=1+1 is blank; a typical value was used." in missing_warnings
    assert "<b>x is not a label that the network learned." in unseen_warnings
    assert "Вес, кг is outside the training range; do not rely on this answer." in unseen_warnings
    assert missing_offset_warnings == ["start is blank, and there is no answer without it."]
    assert regular_warnings == []


def test_accepts_native_values_and_column_name_variants(tmp_path):
    model = load_exported_model(cases.train_case("activations"), tmp_path)
    string_row = model["EXAMPLE"] | {
        "=1+1": "",
        'a"b': "2",
        "day": "2021-03-04",
        "smoker": "TRUE",
        "Вес, кг": "50",
    }
    native_row = string_row | {
        "=1+1": None,
        'a"b': 2.0,
        "day": date(2021, 3, 4),
        "smoker": True,
        "Вес, кг": np.int64(50),
    }
    renamed_row = {f" {name.upper()} ": cell for name, cell in string_row.items()} | {
        "other": "x",
        None: ["y"],
    }
    formatted_row = string_row | {"=1+1": float("nan"), 'a"b': "2.0", "day": "4 March 2021", "Вес, кг": "$50"}
    assert {model["predict"](row) for row in (string_row, native_row, renamed_row, formatted_row)} == {
        model["predict"](string_row)
    }
    assert model["predict"](string_row) != model["predict"](model["EXAMPLE"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"start": "heavy"}, "Cannot read 'heavy' in column 'start'"), ({"day": "03/04/2021"}, "in two ways")],
)
def test_unparsable_cell_or_missing_column_raises_value_error(overrides, message, tmp_path):
    model = load_exported_model(cases.train_case("wta"), tmp_path)
    with pytest.raises(ValueError, match=message):
        model["predict"](model["EXAMPLE"] | overrides)
    with pytest.raises(ValueError, match="needs one column named '=1\\+1'"):
        model["predict"]({})


def test_parses_decimal_commas_and_units_of_training_table(tmp_path):
    (tmp_path / "table.csv").write_text("x;y\n" + "".join(f"{n % 9},25 kg;{n},5\n" for n in range(40)))
    project = neurosim.train(tmp_path / "table.csv", "y", inputs=["x"], **cases.FAST_SETTINGS)
    predict = load_exported_model(cases.with_random_weights(project), tmp_path)["predict"]
    assert predict({"x": "1,125 kg"}) == predict({"x": 1.125}) != predict({"x": 1125})
