"""Collects the licence notices of everything in the bundle into one file."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from scripts.bundle.contents import Entry

_LICENSE_FILE_PATTERN = re.compile(r"(^|/)(licen[cs]e|copying|notice)(?!.*\.pyc?$)", re.IGNORECASE)


def write_notices(entries: list[Entry], directory: Path) -> Path:
    """Write the notices of the distributions and system packages that `entries` come from."""
    sources = {Path(source) for _, source, _ in entries if source and source != "-"}
    notices = {
        **dict(_iter_interpreter_notices(sources)),
        **dict(_iter_distribution_notices(sources)),
        **dict(_iter_debian_notices(sources)),
    }
    path = directory / "THIRD-PARTY-NOTICES.txt"
    sections = (f"{title}\n{'=' * len(title)}\n\n{text}" for title, text in notices.items())
    path.write_text("\n\n\n".join(sections), encoding="utf-8")
    return path


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _iter_interpreter_notices(sources: set[Path]) -> Iterator[tuple[str, str]]:
    """Yield Python's licence and, for a conda build, those of the libraries that come with it."""
    prefix = Path(sys.base_prefix)
    candidates = [*Path(sysconfig.get_path("stdlib")).glob("LICENSE*"), *prefix.glob("LICENSE*")]
    yield f"Python {sys.version.split()[0]}", _read_text(candidates[0])
    for record_path in prefix.glob("conda-meta/*.json"):
        record = json.loads(_read_text(record_path))
        if not sources.isdisjoint(prefix / name for name in record["files"]):
            paths = Path(record["extracted_package_dir"], "info", "licenses").rglob("*")
            texts = [_read_text(path) for path in paths if path.is_file()]
            yield f"{record['name']} {record['version']}", "\n\n".join([record["license"], *texts])


def _iter_distribution_notices(sources: set[Path]) -> Iterator[tuple[str, str]]:
    for distribution in sorted(metadata.distributions(), key=lambda distribution: distribution.name.lower()):
        files = distribution.files or []
        # PyInstaller's bootloader is part of each executable.
        if distribution.name == "pyinstaller" or not sources.isdisjoint(
            Path(file.locate()) for file in files
        ):
            fields = distribution.metadata
            texts = [
                _read_text(Path(file.locate())) for file in files if _LICENSE_FILE_PATTERN.search(str(file))
            ]
            summary = [
                fields.get("License-Expression") or fields.get("License"),
                *fields.get_all("Project-URL", []),
            ]
            yield f"{distribution.name} {distribution.version}", "\n\n".join(filter(None, [*summary, *texts]))


def _iter_debian_notices(sources: set[Path]) -> Iterator[tuple[str, str]]:
    """Yield the copyright file of each Debian package that supplies a bundled library."""
    patterns = [
        f"*/{path.name}" for path in sources if path.parts[1] in ("lib", "usr") and ".so." in path.name
    ]
    if patterns and shutil.which("dpkg"):
        matches = subprocess.run(["dpkg", "--search", *patterns], capture_output=True, text=True).stdout
        for package in sorted({line.partition(":")[0] for line in matches.splitlines()}):
            yield package, _read_text(Path("/usr/share/doc", package, "copyright"))
