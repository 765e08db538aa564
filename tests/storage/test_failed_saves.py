"""A failed save leaves the existing file intact. The saves run in subprocesses."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from neurosim import api
from neurosim.core.errors import UserError
from neurosim.core.progress import StopRequested
from neurosim.storage import save_project

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits and permissions")

SCRIPT_PREAMBLE = """
import os, sys
from dataclasses import replace
from pathlib import Path
from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.storage import load_project, save_project

os.chdir(sys.argv[1])
path = Path("study.h5")
project = replace(run_to_completion(load_project(path)), notes="new")

def try_saving():
    try:
        run_to_completion(save_project(project, path))
    except UserError as error:
        print(error)
"""


def start_subprocess(project_path, code):
    command = [sys.executable, "-c", SCRIPT_PREAMBLE + code, project_path.parent]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes)


def run_subprocess(project_path, code):
    with start_subprocess(project_path, code) as child:
        output, errors = child.communicate(timeout=60)
    assert (child.returncode, errors) == (0, "")
    return output.splitlines()


@pytest.mark.parametrize("fraction", [1e-9, 0.81])
def test_killed_save_preserves_file(project, saved_path, fraction):
    original_bytes = saved_path.read_bytes()
    code = f"""
for progress in save_project(project, path):
    if progress.fraction >= {fraction}:
        print("midway", flush=True)
        input()
"""
    with start_subprocess(saved_path, code) as child:
        assert child.stdout.readline() == "midway\n"
        child.kill()
    assert saved_path.read_bytes() == original_bytes
    assert len(list(saved_path.parent.iterdir())) == 2
    api.save(replace(project, notes="later"), saved_path)
    assert list(saved_path.parent.iterdir()) == [saved_path]
    assert api.load(saved_path).notes == "later"


@posix_only
def test_full_disk_preserves_file(saved_path):
    original_bytes = saved_path.read_bytes()
    code = f"""
import resource
for size_limit in (0, 600, 5000, {len(original_bytes) // 2}, {len(original_bytes) - 100}):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, resource.RLIM_INFINITY))
    try_saving()
"""
    messages = run_subprocess(saved_path, code)
    assert len(messages) == 5
    assert all("File too large. Nothing was overwritten" in message for message in messages)
    assert saved_path.read_bytes() == original_bytes
    assert list(saved_path.parent.iterdir()) == [saved_path]


@posix_only
def test_read_only_directory_preserves_file(saved_path):
    original_bytes = saved_path.read_bytes()
    saved_path.parent.chmod(0o555)
    # Root ignores permissions, so the subprocess switches to the user "nobody".
    (message,) = run_subprocess(saved_path, "if os.geteuid() == 0:\n    os.setuid(65534)\ntry_saving()")
    saved_path.parent.chmod(0o755)
    assert "Permission denied. Nothing was overwritten" in message
    assert saved_path.read_bytes() == original_bytes


@posix_only
def test_save_replaces_file_open_in_another_process(project, saved_path):
    code = """
import h5py
with h5py.File(path) as file:
    print("open", flush=True)
    input()
    print(len(file["runs"]))
"""
    with start_subprocess(saved_path, code) as viewer:
        assert viewer.stdout.readline() == "open\n"
        assert len(api.load(saved_path).runs) == 2
        api.save(project.without_run(1), saved_path)
        assert viewer.communicate("\n", timeout=60) == ("2\n", "")
    assert len(api.load(saved_path).runs) == 1


def test_stopped_save_preserves_file(project, saved_path):
    original_bytes = saved_path.read_bytes()
    steps = save_project(replace(project, notes="new"), saved_path)
    next(progress for progress in steps if progress.fraction)
    with pytest.raises(StopRequested):
        steps.throw(StopRequested())
    assert saved_path.read_bytes() == original_bytes
    assert list(saved_path.parent.iterdir()) == [saved_path]


def test_save_to_missing_directory_raises_user_error(project, tmp_path):
    with pytest.raises(UserError, match="Could not write"):
        api.save(project, tmp_path / "absent" / "study.h5")
