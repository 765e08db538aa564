import os
from contextlib import nullcontext
from pathlib import Path

import pytest

from neurosim.core.errors import UserError
from neurosim.core.files import write_atomically

REQUIRES_POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "final.csv"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(UserError, match="read-only"), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@REQUIRES_POSIX
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.csv")
    with pytest.raises(UserError, match="not an ordinary file"), write_atomically(path):
        pass
    assert path.is_fifo()


@REQUIRES_POSIX
def test_temporary_file_inherits_private_permissions(tmp_path):
    path = tmp_path / "patients.csv"
    path.touch(0o600)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert temporary_path.stat().st_mode & 0o777 == 0o600
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_save_keeps_the_temporary_file_of_another_target(tmp_path):
    with write_atomically(tmp_path / "study.html") as report_path:
        report_path.write_text("report")
        with write_atomically(tmp_path / "study.h5") as project_path:
            project_path.write_text("project")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["project", "report"]


@pytest.mark.parametrize(("locked_attempt_count", "expected_text"), [(2, "new"), (100, "old")])
def test_brief_lock_is_retried_and_lasting_lock_is_reported(
    tmp_path, monkeypatch, locked_attempt_count, expected_text
):
    (path := tmp_path / "model.xlsx").write_text("old")
    locks, replace_file = iter(range(locked_attempt_count)), Path.replace

    def replace_unless_locked(source, target):
        if next(locks, None) is not None:
            raise PermissionError
        return replace_file(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    expectation = pytest.raises(UserError, match="close it") if expected_text == "old" else nullcontext()
    with expectation, write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == [expected_text]
