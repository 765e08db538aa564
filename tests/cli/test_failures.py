"""Interruption, unwritable outputs and closed pipes."""

import os
import subprocess
import sys
import threading

import pytest

import neurosim
from neurosim import api
from neurosim.cli import main
from neurosim.core.files import get_resource_path
from neurosim.core.progress import run_to_completion
from neurosim.engine import training
from neurosim.engine.fit_group import FitGroup
from neurosim.exports.tables.writers import write_table

IRIS = str(get_resource_path("resources", "samples", "iris.csv"))


def test_keyboard_interrupt_while_a_worker_runs_a_batch_exits_with_130(monkeypatch):
    has_started, may_finish = threading.Event(), threading.Event()

    def run_blocking_loop():
        has_started.set()
        may_finish.wait(0.3)
        yield

    def interrupt_group(fit_group: FitGroup, executor, deadline):
        network_batch = fit_group.network_batches[0]
        network_batch._training_loop = run_blocking_loop()
        executor.submit(network_batch.train_until, 0)
        has_started.wait(10)
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "_advance_group", interrupt_group)
    assert main(["train", IRIS]) == 130


def test_unwritable_output_is_refused_before_training(monkeypatch, tmp_path, capsys):
    output_path = tmp_path / "p.h5"
    output_path.touch(0o444)
    monkeypatch.setattr(api, "train", lambda *_, **__: pytest.fail("training started"))
    assert main(["train", IRIS, "--out", str(output_path)]) == 2
    assert "read-only" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [output_path]


def test_export_does_not_replace_the_source_workbook(tmp_path, capsys):
    workbook_path, project_path = tmp_path / "iris.xlsx", tmp_path / "p.h5"
    run_to_completion(write_table(neurosim.read(IRIS).table, workbook_path))
    original_bytes = workbook_path.read_bytes()
    neurosim.save(neurosim.train(workbook_path, preset="linear", test="none"), project_path)
    assert main(["export", str(project_path), "--out", str(workbook_path)]) == 2
    assert "table was read from" in capsys.readouterr().err
    assert workbook_path.read_bytes() == original_bytes


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("argument", ["--json", "--help"])
def test_closed_pipe_exits_without_a_traceback(argument):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as closed_pipe:
        command = [sys.executable, "-m", "neurosim", "inspect", IRIS, argument]
        result = subprocess.run(command, stdout=closed_pipe, stderr=subprocess.PIPE, text=True, check=False)
    assert "Error" not in result.stderr
    assert result.returncode in (0, 141)
