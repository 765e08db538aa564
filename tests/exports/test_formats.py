"""Tests of format selection, unsupported exports and the `export` command."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim.cli import main
from neurosim.core.errors import UserError
from neurosim.core.progress import StopRequested
from neurosim.engine.ensemble import Ensemble
from neurosim.exports import formats
from tests.exports import cases


@pytest.fixture
def project_path(tmp_path):
    neurosim.save(cases.train_case("wta"), tmp_path / "project.h5")
    return str(tmp_path / "project.h5")


def test_export_command_writes_file_and_reports_run_number(project_path, tmp_path, capsys):
    output_path = tmp_path / "Модель.PY"
    assert main(["export", project_path, "--out", str(output_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"run": 1, "out": str(output_path), "notices": []}
    assert "def predict(row)" in output_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "model.pptx"], "a report (.pdf, .docx, .html) or a model (.xlsx, .py, .onnx)"),
        (["--out", "nowhere/model.py"], "a folder that exists"),
        (["--out", "model.py", "--run", "7"], "no run 7"),
    ],
)
def test_invalid_arguments_exit_with_error_and_write_nothing(
    arguments, message, project_path, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main(["export", project_path, *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["project.h5"]


def test_export_imports_only_required_libraries(project_path, tmp_path):
    script = """
import sys
from neurosim.cli import main
assert main(["export", sys.argv[1], "--out", "model.py"]) == 0
assert not {"matplotlib", "typst", "docx", "onnx", "xlsxwriter"} & set(sys.modules)
assert main(["export", sys.argv[1], "--out", "report.pdf"]) == 0
assert not {"PySide6", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, project_path], check=True, cwd=tmp_path)
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("suffix", [".xlsx", ".py", ".onnx"])
def test_model_export_rejects_forecasting_run(suffix, tmp_path):
    with pytest.raises(UserError, match="save the forecast itself"):
        cases.export_project(cases.train_series_project(), tmp_path / f"model{suffix}")


@pytest.mark.parametrize("suffix", [".xlsx", ".py"])
def test_export_rejects_parameter_count_above_limit(suffix, tmp_path):
    project = cases.train_case("wta")
    oversized_layer = replace(
        project.get_run().model.ensemble.layers[0], weights=np.broadcast_to(0.0, (2, 1000, 1000))
    )
    with pytest.raises(UserError, match="takes up to 1,000,000"):
        cases.export_project(
            cases.with_ensemble(project, Ensemble((oversized_layer,))), tmp_path / f"model{suffix}"
        )


@pytest.mark.parametrize("suffix", formats.EXPORT_FORMATS)
def test_stopped_export_preserves_existing_file(suffix, tmp_path):
    path = tmp_path / f"old{suffix}"
    path.write_text("old")
    progress_generator = formats.export_run(cases.train_case("wta").get_run(), path)
    next(progress_generator), next(progress_generator)
    with pytest.raises(StopRequested):
        while True:
            progress_generator.throw(StopRequested())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
