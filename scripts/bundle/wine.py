"""Runs Windows Python under Wine on Linux: `python -m scripts.bundle.wine -m pytest tests/core`.

The first call builds the environment in build/wine. It needs wine, wine64, binutils and micromamba.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WINE_DIRECTORY = ROOT / "build" / "wine"
PYTHON_DIRECTORY = WINE_DIRECTORY / "python"
SITE_PACKAGES = PYTHON_DIRECTORY / "Lib" / "site-packages"
SYSTEM_DIRECTORY = WINE_DIRECTORY / "prefix" / "drive_c" / "windows" / "system32"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()

_DISABLED_MODULES = "mscoree,mshtml=;winemenubuilder.exe,winedbg.exe,wbemprox=d"
_NATIVE_MODULES = "mscms,ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1=n,b"
_COLOR_FUNCTIONS = (
    "GetColorProfileFromHandle",
    "CloseColorProfile",
    "WcsCreateIccProfile",
    "OpenColorProfileW",
)


def to_windows_path(path: Path) -> str:
    return "Z:" + str(path.resolve()).replace("/", "\\")


def build_environment(*search_directories: Path) -> dict[str, str]:
    """Return the environment variables of Wine, with `search_directories` on the Windows PATH."""
    return os.environ | {
        "WINEPREFIX": str(WINE_DIRECTORY / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{_DISABLED_MODULES};{_NATIVE_MODULES}",
        "WINEPATH": ";".join(map(to_windows_path, search_directories)),
        "PYTHONPATH": to_windows_path(ROOT),
        "LC_ALL": "C.UTF-8",
    }


def run_python(*arguments: str) -> int:
    prepare_wine()
    environment = build_environment(PYTHON_DIRECTORY, PYTHON_DIRECTORY / "Library" / "bin")
    return subprocess.call(["wine", PYTHON_DIRECTORY / "python.exe", *arguments], cwd=ROOT, env=environment)


def prepare_wine() -> None:
    """Install Windows Python, and the project's dependencies whenever pyproject.toml has changed."""
    if not PYTHON_DIRECTORY.exists():
        _create_conda_environment(PYTHON_DIRECTORY, f"python={PYTHON_VERSION}")
    stamp_path, project_text = WINE_DIRECTORY / "installed.toml", (ROOT / "pyproject.toml").read_text()
    if not stamp_path.exists() or stamp_path.read_text() != project_text:
        extras = ",".join(
            tomllib.loads(project_text)["project"]["optional-dependencies"].keys() - {"benchmarks"}
        )
        target = [
            "--target",
            SITE_PACKAGES,
            "--python-platform",
            "windows",
            "--python-version",
            PYTHON_VERSION,
        ]
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--only-binary=:all:"]
        subprocess.run([*install, *target, "--editable", f".[{extras}]"], cwd=ROOT, check=True)
        stamp_path.write_text(project_text)
    if not (SYSTEM_DIRECTORY / "icuuc.dll").exists():
        for command in (["wineboot", "--init"], ["wine", "winecfg", "-v", "win10"]):
            subprocess.run(command, env=build_environment(), check=True)
        _link_missing_system_libraries()


def _create_conda_environment(directory: Path, *arguments: str) -> None:
    create = ["micromamba", "create", "--quiet", "--yes", "--platform=win-64", "--channel=conda-forge"]
    subprocess.run([*create, "--prefix", directory, *arguments], check=True)


def _link_missing_system_libraries() -> None:
    """Add the DLLs that Windows has and Wine 8 lacks to Wine's system32, from where nothing is bundled."""
    _link_library("bcryptprimitives", {"ProcessPrng": "advapi32.SystemFunction036"})
    _link_library("mscms", dict.fromkeys(_COLOR_FUNCTIONS, "return_zero"))
    _create_conda_environment(WINE_DIRECTORY / "icu", "--no-deps", "icu")
    icu_directory = WINE_DIRECTORY / "icu" / "Library" / "bin"
    version = next(icu_directory.glob("icuuc[0-9]*.dll")).stem.removeprefix("icuuc")
    for name in ("icuuc", "icudt"):
        shutil.copy(icu_directory / f"{name}{version}.dll", SYSTEM_DIRECTORY)
    imports = subprocess.check_output(["objdump", "-p", SITE_PACKAGES / "PySide6" / "Qt6Core.dll"], text=True)
    symbols = re.findall(r"\b(?:ucnv|UCNV)_\w+", imports)
    _link_library("icuuc", {symbol: f"icuuc{version}.{symbol}_{version}" for symbol in symbols})


def _link_library(name: str, exports: dict[str, str]) -> None:
    """Link `name`.dll, each of whose `exports` is forwarded to "dll.symbol" or is "return_zero"."""
    definition = "".join(f"{symbol} = {target}\n" for symbol, target in exports.items())
    (WINE_DIRECTORY / "stub.def").write_text(f"LIBRARY {name}.dll\nEXPORTS\n{definition}")
    (WINE_DIRECTORY / "stub.s").write_text(".text\n.globl return_zero\nreturn_zero: xor %eax, %eax\nret\n")
    library_path = SYSTEM_DIRECTORY / f"{name}.dll"
    for command in (
        ["as", "-o", "stub.o", "stub.s"],
        ["objcopy", "-O", "pe-x86-64", "stub.o", "stub.obj"],
        ["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library_path, "stub.obj", "stub.def"],
    ):
        subprocess.run(command, cwd=WINE_DIRECTORY, check=True)


if __name__ == "__main__":
    sys.exit(run_python(*sys.argv[1:]))
