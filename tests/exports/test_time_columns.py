"""Times and booleans keep their form in prediction files and exported models."""

import runpy
from datetime import timedelta

import openpyxl
import pytest

import neurosim
from neurosim.cli import main


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("times")
    rows = (
        f"{8 + n // 4}:{n % 4 * 15:02},{n % 3 + 1}.5K,{str(n % 2 == 0).upper()},0:{10 + n}:07\n"
        for n in range(40)
    )
    (directory / "table.csv").write_text("start,size,member,finish\n" + "".join(rows))
    neurosim.save(
        neurosim.train(directory / "table.csv", "finish", members=1, test="holdout"), directory / "p.h5"
    )
    return directory


def run_prediction(directory, name):
    main(["predict", str(directory / "p.h5"), str(directory / "table.csv"), "--out", str(directory / name)])
    return directory / name


def test_prediction_files_and_python_model_agree(directory):
    predicted = neurosim.read(run_prediction(directory, "out.csv")).table["predicted_finish"]
    assert predicted.number_format.is_time
    assert "8:00,1.5K,TRUE,0:10:07," in (directory / "out.csv").read_text()
    header, row, *_ = openpyxl.load_workbook(run_prediction(directory, "out.xlsx")).active.values
    assert row[:3] == (timedelta(hours=8), 1500, True) and row[2] is True
    assert row[header.index("predicted_finish")].total_seconds() == pytest.approx(predicted.values[0])
    main(["export", str(directory / "p.h5"), "--out", str(directory / "model.py")])
    predict = runpy.run_path(str(directory / "model.py"))["predict"]
    seconds = predict({"start": "8:00 AM", "size": "1.5K", "member": "TRUE"})
    assert seconds == pytest.approx(predicted.values[0], abs=0.51)
