import csv
import json
import shutil
import subprocess
import sys

import pytest

from neurosim.cli import main
from neurosim.core.files import get_resource_path

PENGUINS = get_resource_path("resources", "samples", "penguins.csv")
FAST_FLAGS = ["--hidden", "6,4", "--activation", "tanh", "--members", "1", "--folds", "3", "--epochs", "30"]


def run_json_command(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_predict_does_not_need_the_training_file(capsys, tmp_path):
    table, project, output_path = shutil.copy(PENGUINS, tmp_path), tmp_path / "p.h5", tmp_path / "answers.csv"
    project.write_text("an older file")
    summary = run_json_command(capsys, "train", table, "--target", "Species", "--out", project, *FAST_FLAGS)
    assert (summary["task"], summary["hidden"]) == ("classes", [6, 4])
    assert summary["test_error"] < 0.1 < summary["guess_error"] == pytest.approx(1 - 152 / 344, abs=0.001)
    (tmp_path / "penguins.csv").unlink()
    assert run_json_command(capsys, "predict", project, PENGUINS, "--out", output_path)["rows"] == 344
    rows = list(csv.DictReader(output_path.read_text(encoding="utf-8-sig").splitlines()))
    probability_names = [f"probability_{label}" for label in ("Adelie", "Chinstrap", "Gentoo")]
    assert list(rows[0])[-7:] == [
        "species",
        "predicted_species",
        "confidence",
        "warnings",
        *probability_names,
    ]
    assert sum(row["species"] == row["predicted_species"] for row in rows) > 320


def train_and_predict(capsys, directory, training_lines, new_lines, *flags):
    table, project, output_path = directory / "t.csv", directory / "p.h5", directory / "answers.csv"
    table.write_text("\n".join(training_lines))
    run_json_command(capsys, "train", table, "--out", project, "--members", "1", "--test", "none", *flags)
    table.write_text("\n".join(new_lines))
    run_json_command(capsys, "predict", project, table, "--out", output_path)
    return list(csv.reader(output_path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    "labels", [("1.0", "2.0"), ("+1", "-1"), ("007", "7"), ("TRUE", "FALSE"), ("NA", "EU"), ("Aa", "aa")]
)
def test_predicted_labels_keep_their_source_text(capsys, tmp_path, labels):
    training_lines = ["x,y", *(f"{row % 2 + row / 200},{labels[row % 2]}" for row in range(40))]
    rows = train_and_predict(capsys, tmp_path, training_lines, ["x", "0.1", "1.1"])
    assert (rows[1][1], rows[2][1]) == labels


def test_input_cells_are_written_verbatim(capsys, tmp_path):
    grades = ("poor", "average", "good")
    training_lines = [
        "grade,share,day,y",
        *(f"{grades[n % 3]},{n}%,{n + 1}.01.2024,{n % 7}.5" for n in range(28)),
    ]
    new_lines = [
        "grade,share,day,y,price,code",
        "POOR,26%,31.01.2024,pending,1.50,12345678901234567890",
        "good,NA,01.02.2024,?,1e5,007",
        "average,5%,02.02.2024,2.50,0.12345678901234567890,1",
    ]
    assert [
        ",".join(row[:6])
        for row in train_and_predict(capsys, tmp_path, training_lines, new_lines, "--epochs", "2")
    ] == new_lines


def test_folds_are_not_ignored_for_a_series(capsys):
    sunspots = get_resource_path("resources", "samples", "sunspots.csv")
    assert run_json_command(capsys, "train", sunspots, "--lags", "2", *FAST_FLAGS)["test"] == "kfold"


def test_tune_lists_its_candidates(capsys):
    summary = run_json_command(capsys, "tune", PENGUINS, "--sizes", "2-4", "--test", "none", *FAST_FLAGS)
    assert [candidate["hidden"] for candidate in summary["candidates"]] == [[2], [3], [4]]
    assert summary["best_hidden"] == min(summary["candidates"], key=lambda c: c["error"])["hidden"]
    assert summary["test_error"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.csv"], "absent.csv"),
        (["train", PENGUINS, "--target", "wings"], 'no column "wings"'),
        (["train", PENGUINS, "--hidden", "eight"], "Hidden neurons must be a whole number"),
        (["train", PENGUINS, "--activation", "cubic"], "one of tanh"),
        (["train", PENGUINS, "--out", PENGUINS], "would overwrite"),
        (["train", PENGUINS, "--out", "no/such/folder.h5"], "folder that exists"),
        (["train", PENGUINS, "--out", "answers.csv"], "End it with .h5"),
        (["tune", PENGUINS, "--sizes", "9-3"], "no sizes"),
        (["predict", PENGUINS, PENGUINS, "--out", "out.csv"], "project"),
        (["inspect", PENGUINS.parent], "a folder or a pipe"),
        (["inspect", get_resource_path("projects", "overfitting.h5")], "is not a table"),
        (["trian"], "neither a file nor a command"),
    ],
)
def test_user_error_exits_with_status_2_and_one_message(capsys, arguments, message):
    assert main(list(map(str, arguments))) == 2
    output = capsys.readouterr()
    assert not output.out
    assert message in output.err.splitlines()[-1]


def test_commands_never_import_qt():
    script = (
        "import sys; from neurosim.cli import main; main(sys.argv[1:]); sys.exit('PySide6' in sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, "train", PENGUINS, *FAST_FLAGS], capture_output=True, text=True
    )
    assert process.returncode == 0 and "Accuracy on test rows: " in process.stdout
