"""Installs the download that scripts.bundle.build made, does a whole job with it, and uninstalls it.

The application runs in a directory with spaces and non-Latin letters, with no Python on its PATH.
On Linux, run this under `xvfb-run -a`; it needs xdotool and desktop-file-utils.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from neurosim.exports.formats import EXPORT_FORMATS
from scripts.bundle import wine
from scripts.bundle.build import get_download_path, parse_platform
from scripts.bundle.contents import ROOT

_SAMPLE_DIRECTORY = ROOT / "resources" / "samples"
_UNINSTALL_KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\neurosim"


def wait_until(condition: Callable[[], object], timeout_seconds: float = 120) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition!r} is still false after {timeout_seconds=}"
        time.sleep(0.02)


class Application:
    """The Linux application, unpacked in `directory`."""

    def __init__(self, directory: Path, download_path: Path) -> None:
        self.directory, self.download_path = directory, download_path
        self.command_path = self.window_path = directory / "neurosim" / "neurosim"
        self.launcher: list[str] = []
        self.environment = os.environ | {"PATH": "", "PYTHONPATH": "", "NEUROSIM_HOME": "home"}

    def run_program(self, *command: str | Path, check: bool = True) -> str:
        # Windows programs under Wine need pipes, not files, as their standard streams.
        process = subprocess.run(
            [*self.launcher, *command],
            input=b"",
            capture_output=True,
            cwd=self.directory,
            env=self.environment,
        )
        assert not (check and process.returncode), (
            f"{command=} failed: {process.stderr.decode(errors='replace')}"
        )
        return process.stdout.decode(errors="replace")

    def run_command(self, *arguments: str) -> dict:
        return json.loads(self.run_program(self.command_path, *arguments, "--json"))

    def install(self) -> None:
        subprocess.run(["tar", "-xf", self.download_path], cwd=self.directory, check=True)
        environment = os.environ | {"XDG_DATA_HOME": str(self.directory)}
        subprocess.run([self.command_path.with_name("add-to-menu")], env=environment, check=True)
        subprocess.run(
            ["desktop-file-validate", self.directory / "applications" / "neurosim.desktop"], check=True
        )

    def uninstall(self) -> None:
        shutil.rmtree(self.directory / self.command_path.relative_to(self.directory).parts[0])

    def stop_window(self, process: subprocess.Popen) -> None:
        process.kill()


class MacApplication(Application):
    def install(self) -> None:
        subprocess.run(["ditto", "-x", "-k", self.download_path, self.directory], check=True)
        self.command_path = self.directory / "neurosim.app" / "Contents" / "MacOS" / "neurosim"
        self.window_path = self.command_path.with_name("neurosim-window")


class WindowsApplication(Application):
    def __init__(self, directory: Path, download_path: Path) -> None:
        super().__init__(directory, download_path)
        self.command_path = directory / "neurosim" / "neurosim.exe"
        self.window_path = self.command_path.with_name("neurosim-window.exe")
        self.environment["PATH"] = str(Path(os.environ.get("SYSTEMROOT", ""), "System32"))
        self.windows_directory = str(self.command_path.parent)
        if sys.platform != "win32":
            self.launcher = [shutil.which("wine") or "wine"]
            self.environment = wine.build_environment() | {"PYTHONPATH": "", "NEUROSIM_HOME": "home"}
            self.windows_directory = wine.to_windows_path(self.command_path.parent)

    def read_registry(self) -> str:
        keys = (_UNINSTALL_KEY, r"HKCU\Software\Classes\.h5", r"HKCU\Environment")
        return "".join(self.run_program("reg", "query", key, "/s", check=False) for key in keys)

    def install(self) -> None:
        # NSIS takes the rest of its command line, unquoted, as the directory. The second pass is an upgrade.
        for _ in range(2):
            self.run_program(self.download_path, "/S", *f"/D={self.windows_directory}".split(" "))
        if self.launcher:
            # Wine's C runtime lacks functions that NumPy calls, and a copy beside the program overrides it.
            shutil.copy(wine.PYTHON_DIRECTORY / "ucrtbase.dll", self.command_path.parent)
        registry_text = self.read_registry()
        assert all(text in registry_text for text in ("DisplayVersion", "neurosim.Project", "Path")), (
            registry_text
        )

    def uninstall(self) -> None:
        self.command_path.with_name("ucrtbase.dll").unlink(missing_ok=True)
        self.run_program(self.command_path.with_name("uninstall.exe"), "/S")
        wait_until(lambda: not self.command_path.parent.exists())
        assert "neurosim" not in self.read_registry()

    def stop_window(self, process: subprocess.Popen) -> None:
        self.run_program("taskkill", "/f", "/im", self.window_path.name)


def write_tables(directory: Path) -> None:
    for name in ("penguins", "sunspots"):
        shutil.copy(_SAMPLE_DIRECTORY / f"{name}.csv", directory)
    pyarrow.parquet.write_table(
        pyarrow.csv.read_csv(_SAMPLE_DIRECTORY / "penguins.csv"), directory / "penguins.parquet"
    )
    shutil.copy(ROOT / "tests" / "samples" / "survey.sav", directory)
    (directory / "large.csv").write_text("x,y\n" + "".join(f"{row},{row % 7}.5\n" for row in range(400_000)))


def verify_commands(application: Application) -> None:
    run_command, directory = application.run_command, application.directory
    write_tables(directory)
    results = run_command(
        "train",
        "penguins.csv",
        "--target",
        "species",
        "--derive",
        "ratio = [bill_length_mm] / [bill_depth_mm]",
        "--out",
        "έργο 1.h5",
    )
    assert results["test_error"] < 0.05, results
    for name in ("predictions.csv", "predictions.xlsx"):
        run_command("predict", "έργο 1.h5", "penguins.csv", "--out", name)
    with (directory / "predictions.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["predicted_species"] == "Adelie"
    for name in ("predictions.xlsx", "penguins.parquet"):
        assert run_command("inspect", name)["rows"] == 344
    assert run_command("inspect", "survey.sav")["rows"] > 1
    assert run_command("inspect", "large.csv")["rows"] == 400_000
    for suffix in EXPORT_FORMATS:
        run_command("export", "έργο 1.h5", "--out", f"export{suffix}")
        assert (directory / f"export{suffix}").stat().st_size > 1000
    run_command("train", "sunspots.csv", "--forecast", "--test", "holdout", "--out", "series.h5")
    run_command("forecast", "series.h5", "--steps", "3")


def verify_window(application: Application) -> None:
    """Open the project, and check that the window keeps running and logs no error."""
    home_directory, start_time = application.directory / "home", time.monotonic()
    command = [*application.launcher, application.window_path, "έργο 1.h5"]
    with subprocess.Popen(command, cwd=application.directory, env=application.environment) as process:
        try:
            if sys.platform == "linux":
                search = ["xdotool", "search", "--onlyvisible", "--name", "neurosim"]
                wait_until(lambda: subprocess.run(search, capture_output=True).stdout)
                print(f"The window appeared after {time.monotonic() - start_time:.1f} s.")
            # Opening a project adds it to the recent files.
            wait_until((home_directory / "preferences.ini").exists)
            time.sleep(5)
            assert process.poll() is None and not (home_directory / "errors.log").exists()
        finally:
            application.stop_window(process)


def main() -> None:
    platform = parse_platform(__doc__)
    application_class = {"linux": Application, "darwin": MacApplication, "win32": WindowsApplication}[
        platform
    ]
    with tempfile.TemporaryDirectory(" Данные 数据") as directory:
        application = application_class(Path(directory), get_download_path(platform))
        application.install()
        verify_commands(application)
        verify_window(application)
        application.uninstall()
        assert Path(directory, "home", "preferences.ini").exists()
    print("The application works.")


if __name__ == "__main__":
    main()
