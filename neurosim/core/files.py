"""Resource lookup and atomic file writes."""

import glob
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neurosim.core.errors import UserError

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# Virus scanners and synchronization clients lock a new file briefly.
_LOCK_RETRY_DELAYS_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.0)


def get_resource_path(*parts: str) -> Path:
    """Return a path under `resources`, `projects` or `docs`, in a wheel or in a checkout."""
    wheel_directory = _PACKAGE_DIRECTORY / "_bundled"
    return (wheel_directory if wheel_directory.is_dir() else _PACKAGE_DIRECTORY.parent).joinpath(*parts)


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `target` if the block completes without error."""
    resolved_path = Path(os.path.realpath(target))
    with _create_temporary_file(target) as temporary_path:
        creation_time = temporary_path.stat().st_mtime
        yield temporary_path
        with temporary_path.open("rb+") as temporary_file:
            os.fsync(temporary_file.fileno())
        with suppress(FileNotFoundError):
            temporary_path.chmod(resolved_path.stat().st_mode)
        _replace_when_unlocked(temporary_path, resolved_path)
    _remove_stale_temporary_files(resolved_path, creation_time)


def check_writable(target: Path) -> None:
    """Raise the `UserError` that `write_atomically(target)` would raise on entry."""
    with _create_temporary_file(target):
        pass


def check_not_source(target: Path, source: str) -> None:
    """Raise `UserError` if `target` is the file at `source`, from which a project's table was read."""
    if source and Path(source).exists() and target.exists() and target.samefile(source):
        raise UserError(
            f"{target.name} is the file that this project's table was read from, and writing would replace "
            "it. Choose another name."
        )


@contextmanager
def _create_temporary_file(target: Path) -> Iterator[Path]:
    """Yield an empty file beside `target`, remove it on exit, and convert OSError to `UserError`."""
    resolved_path = Path(os.path.realpath(target))
    temporary_path = resolved_path.with_name(
        f"{_get_temporary_prefix(resolved_path)}{os.urandom(4).hex()}.tmp"
    )
    try:
        temporary_path.touch(_get_temporary_file_mode(resolved_path), exist_ok=False)
        yield temporary_path
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise UserError(
            f"Could not write {target}: {reason}. Nothing was overwritten; try another place."
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _replace_when_unlocked(temporary_path: Path, target: Path) -> None:
    """Rename `temporary_path` to `target`. Windows raises PermissionError while either file is open."""
    for delay_seconds in _LOCK_RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            temporary_path.replace(target)
            return
        time.sleep(delay_seconds)
    raise UserError(
        f"Could not replace {target}. If it is open in another program, close it there and try again; "
        "otherwise choose another name. Nothing was overwritten."
    )


def _get_temporary_prefix(target: Path) -> str:
    """Return a short prefix that is specific to the whole name of `target`."""
    return f".{target.stem[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}"


def _remove_stale_temporary_files(target: Path, start_time: float) -> None:
    """Remove the temporary files of `target` that nothing has written since `start_time`."""
    for path in target.parent.glob(f"{glob.escape(_get_temporary_prefix(target))}????????.tmp"):
        with suppress(OSError):
            if path.stat().st_mtime <= start_time:
                path.unlink()


def _get_temporary_file_mode(target: Path) -> int:
    """Return permission bits for a temporary file that is as private as `target`.

    Raise OSError if `target` is read-only or not a regular file, because a rename would still replace it.
    """
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return 0o666
    if not stat.S_ISREG(mode):
        raise OSError("It is not an ordinary file")
    if not (mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError("The file is read-only")
    return stat.S_IMODE(mode) | 0o600
