"""Tests of scripts/bootstrap.py, with subprocess calls recorded instead of executed."""

import importlib.util
import os
from pathlib import Path

import pytest

SCRIPT_PATH = Path(__file__).parents[1] / "scripts" / "bootstrap.py"


@pytest.fixture
def bootstrap(tmp_path):
    """The script, imported as a module from an otherwise empty checkout."""
    (tmp_path / "scripts").mkdir()
    (script_copy := tmp_path / "scripts" / SCRIPT_PATH.name).write_bytes(SCRIPT_PATH.read_bytes())
    (tmp_path / "pyproject.toml").write_text("first")
    (tmp_path / ".python-version").write_text("3.14\n")
    spec = importlib.util.spec_from_file_location("bootstrap", script_copy)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.commands, module.failing = [], "nothing"

    def record_command(command, directory=None):
        module.commands.append(line := " ".join(Path(command[0]).stem.split() + list(map(str, command[1:]))))
        if "uv venv" in line:
            module.BIN_DIRECTORY.mkdir(parents=True, exist_ok=True)
            module.PYTHON.touch()
        return module.failing not in line

    module.run_command, module.find_uv = record_command, lambda: "uv"
    return module


def get_install_targets(bootstrap):
    return [line.split()[-1] for line in bootstrap.commands if "uv pip install" in line]


def test_reinstalls_only_when_requirements_change(bootstrap):
    for for_tests in (False, False, True, True, False):
        bootstrap.install_neurosim(for_tests)
    assert get_install_targets(bootstrap) == [".", ".[test]"]
    (bootstrap.ROOT / "pyproject.toml").write_text("second")
    bootstrap.install_neurosim(False)
    assert get_install_targets(bootstrap) == [".", ".[test]", "."]


def test_failed_installation_is_retried(bootstrap):
    bootstrap.failing = "pip install"
    with pytest.raises(SystemExit, match="installation failed"):
        bootstrap.install_neurosim(False)
    bootstrap.failing = "nothing"
    bootstrap.install_neurosim(False)
    assert get_install_targets(bootstrap) == [".", "."]


def test_environment_is_remade_with_the_version_in_the_version_file(bootstrap):
    for version in ("3.14", "3.14", "3.15"):
        (bootstrap.ROOT / ".python-version").write_text(version)
        bootstrap.install_neurosim(False)
    first_command, second_command = (line for line in bootstrap.commands if "uv venv --clear" in line)
    assert "3.14" in first_command and "3.15" in second_command


def test_uv_is_installed_when_absent(bootstrap):
    bootstrap.find_uv = lambda: (
        "uv" if any(line.endswith("--quiet uv") for line in bootstrap.commands) else None
    )
    bootstrap.install_neurosim(False)
    assert "-m venv" in bootstrap.commands[0]
    assert get_install_targets(bootstrap) == ["."]


@pytest.mark.parametrize(("user_id", "prefix"), [(0, ""), (1000, "sudo ")])
def test_system_packages_are_announced_and_use_sudo_unless_root(
    bootstrap, monkeypatch, capsys, user_id, prefix
):
    monkeypatch.setattr(os, "geteuid", lambda: user_id, raising=False)
    monkeypatch.setattr(bootstrap.shutil, "which", lambda name: name)
    bootstrap.install_packages(["libegl1"])
    assert f"  {prefix}apt-get install --yes --no-install-recommends libegl1" in capsys.readouterr().err
    assert [line.startswith("sudo") for line in bootstrap.commands] == [bool(prefix)] * 2


def test_all_checks_run_and_any_failure_sets_exit_code(bootstrap):
    assert bootstrap.run_checks(["-k", "storage"]) == 0
    bootstrap.failing, bootstrap.commands = "mypy", []
    assert bootstrap.run_checks(["-k", "storage"]) == 1
    assert bootstrap.commands[-1] == "pytest --numprocesses=2 -k storage"
