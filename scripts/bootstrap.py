"""Implementation of scripts/start and scripts/test: install dependencies, then run or test neurosim."""

import ctypes
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
UV_VENV = ROOT / ".uv"
BIN_NAME = "Scripts" if os.name == "nt" else "bin"
BIN_DIRECTORY = VENV / BIN_NAME
PYTHON = BIN_DIRECTORY / ("python.exe" if os.name == "nt" else "python")

# The system libraries that Qt loads on Linux, with the Debian package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
# The tests use LibreOffice to recalculate exported workbooks.
TEST_PROGRAMS = {"soffice": "libreoffice-calc-nogui"}
CHECKS = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])


def log_message(message: str) -> None:
    print(f"neurosim: {message}", file=sys.stderr, flush=True)


def run_command(command: list[str | Path], working_directory: Path | None = None) -> bool:
    """Run `command` and return whether it exited with status 0."""
    try:
        return subprocess.call(command, cwd=working_directory) == 0
    except OSError:
        return False


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def find_uv() -> str | None:
    return shutil.which("uv") or shutil.which("uv", path=UV_VENV / BIN_NAME)


def find_missing_packages(for_tests: bool) -> list[str]:
    missing = [package for library, package in QT_LIBRARIES.items() if not can_load(library)]
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        missing.append("fonts-dejavu-core")
    if not find_uv() and not importlib.util.find_spec("ensurepip"):
        missing.append("python3-venv")
    if for_tests:
        missing += [package for program, package in TEST_PROGRAMS.items() if not shutil.which(program)]
    return missing


def install_packages(packages: list[str]) -> None:
    """Install system `packages`. Failure is not fatal, because this desktop may not need them."""
    if not shutil.which("apt-get"):
        log_message(f"if what follows fails, install your system's equivalents of: {' '.join(packages)}")
        return
    sudo_prefix = [] if os.geteuid() == 0 else ["sudo"]
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *packages]
    log_message(
        f"some system packages are missing. Installing them with:\n  {shlex.join([*sudo_prefix, *install])}"
    )
    # One unreachable repository makes the update fail, but the installation may still succeed.
    run_command([*sudo_prefix, "apt-get", "update", "--quiet"])
    if not run_command([*sudo_prefix, "env", "DEBIAN_FRONTEND=noninteractive", *install]):
        log_message("that did not work. If what follows fails, ask an administrator to run that command.")


def require_command(command: list[str | Path]) -> None:
    if not run_command(command, ROOT):
        sys.exit("neurosim: the installation failed; the reason is above.")


def install_neurosim(for_tests: bool) -> None:
    """Make .venv with uv, which downloads the Python of .python-version if the machine lacks it.

    A stamp file holds the fingerprint of the last installation, and is written only after success.
    """
    version = (ROOT / ".python-version").read_text().strip()
    fingerprint = version + hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / ("installed-for-tests" if for_tests else "installed")
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == fingerprint:
        return
    log_message(f"installing Python {version} and the libraries into {VENV}. This is needed only once.")
    if not find_uv():
        require_command([sys.executable, "-m", "venv", "--clear", UV_VENV])
        require_command([UV_VENV / BIN_NAME / "python", "-m", "pip", "install", "--quiet", "uv"])
    # Some libraries have no wheel for Windows on Arm, which runs the x86-64 build.
    python_request = f"cpython-{version}-windows-x86_64-none" if os.name == "nt" else version
    require_command([find_uv(), "venv", "--clear", "--python", python_request, VENV])
    # Building a library that has no wheel is slow, and fails without its C headers.
    install = [find_uv(), "pip", "install", "--python", PYTHON, "--compile-bytecode", "--only-binary=:all:"]
    require_command([*install, "--editable", ".[test]" if for_tests else "."])
    for stamp_path in (stamp, VENV / "installed"):
        stamp_path.write_text(fingerprint)


def start_application(arguments: list[str]) -> int:
    command = [PYTHON, ROOT / "main.py", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    return subprocess.call(command)


def run_checks(arguments: list[str]) -> int:
    """Run every check, even after a failure, and return the exit status."""
    failed = []
    for name, *options in (*CHECKS, ["pytest", "--numprocesses=2", *arguments]):
        log_message(shlex.join([name, *options]))
        if not run_command([BIN_DIRECTORY / name, *options], ROOT):
            failed.append(shlex.join([name, *options]))
    if failed:
        log_message(f"failed: {'; '.join(failed)}")
    return 1 if failed else 0


def main(action: str, *arguments: str) -> int:
    for_tests = action == "test"
    if sys.platform == "linux" and (packages := find_missing_packages(for_tests)):
        install_packages(packages)
    install_neurosim(for_tests)
    return (run_checks if for_tests else start_application)(list(arguments))


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
