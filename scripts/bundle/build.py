"""Builds the application for this system into dist/, or with --wine the Windows installer on Linux."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.bundle import wine
from scripts.bundle.contents import ROOT, VERSION

BUNDLE_DIRECTORY = Path(__file__).parent
MAX_DOWNLOAD_BYTES = 130_000_000
_DOWNLOAD_SUFFIXES = {"win32": "windows-setup.exe", "linux": "linux.tar.xz", "darwin": "macos.zip"}


def get_download_path(platform: str) -> Path:
    return ROOT / "dist" / f"neurosim-{VERSION}-{_DOWNLOAD_SUFFIXES[platform]}"


def parse_platform(description: str) -> str:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--wine", action="store_true", help="use the Windows application, under Wine")
    return "win32" if parser.parse_args().wine else sys.platform


def freeze_application(platform: str) -> Path:
    """Run PyInstaller and return its output directory."""
    output_directory = Path("build", platform)
    arguments = ["-m", "PyInstaller", "--noconfirm", "--log-level=WARN", "scripts/bundle/neurosim.spec"]
    arguments += [f"--distpath={output_directory}", f"--workpath={output_directory / 'work'}"]
    is_native = platform == sys.platform
    if subprocess.call([sys.executable, *arguments], cwd=ROOT) if is_native else wine.run_python(*arguments):
        sys.exit("PyInstaller failed; the reason is above.")
    return ROOT / output_directory


def pack_windows_installer(directory: Path, download_path: Path) -> None:
    definitions = {
        "VERSION": VERSION,
        "APPLICATION": directory / "neurosim",
        "ICON": directory / "work" / "neurosim" / "neurosim.ico",
        "OUTPUT": download_path,
    }
    # Debian's NSIS has 64-bit stubs, which need no 32-bit Wine. The Windows build has only 32-bit ones.
    options = [] if sys.platform == "win32" else ["-XTarget amd64-unicode"]
    options += [f"-D{name}={value}" for name, value in definitions.items()]
    subprocess.run(["makensis", "-V2", *options, BUNDLE_DIRECTORY / "installer.nsi"], check=True)


def pack_linux_archive(directory: Path, download_path: Path) -> None:
    shutil.copy(BUNDLE_DIRECTORY / "add-to-menu", directory / "neurosim")
    subprocess.run(
        ["tar", "--owner=0", "--group=0", "-I", "xz -T0 --x86 --lzma2", "-cf", download_path, "neurosim"],
        cwd=directory,
        check=True,
    )


def pack_macos_archive(directory: Path, download_path: Path) -> None:
    subprocess.run(
        ["ditto", "-c", "-k", "--keepParent", directory / "neurosim.app", download_path], check=True
    )


def main() -> None:
    platform = parse_platform(__doc__)
    download_path = get_download_path(platform)
    download_path.parent.mkdir(exist_ok=True)
    pack = {"win32": pack_windows_installer, "linux": pack_linux_archive, "darwin": pack_macos_archive}[
        platform
    ]
    pack(freeze_application(platform), download_path)
    byte_count = download_path.stat().st_size
    print(f"{download_path}: {byte_count / 1e6:.0f} MB")
    if byte_count > MAX_DOWNLOAD_BYTES:
        sys.exit(f"The download exceeds {MAX_DOWNLOAD_BYTES=:,}.")


if __name__ == "__main__":
    main()
