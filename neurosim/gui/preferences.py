"""Persistent user preferences and the application data directory."""

import os
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

from neurosim.core.files import get_resource_path

_MAX_RECENT_FILE_COUNT = 8


def get_data_directory() -> Path:
    """Return the directory of preferences, autosaves and the log. NEUROSIM_HOME overrides it."""
    default_directory = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("NEUROSIM_HOME") or Path(default_directory, "neurosim"))


def get_log_path() -> Path:
    return get_data_directory() / "errors.log"


def open_preferences() -> QSettings:
    return QSettings(str(get_data_directory() / "preferences.ini"), QSettings.Format.IniFormat)


def is_bundled(path: Path) -> bool:
    """Return whether `path` is a bundled sample or example, which must be opened as a copy."""
    directories = (get_resource_path("projects"), get_resource_path("resources", "samples"))
    return any(path.resolve().is_relative_to(directory.resolve()) for directory in directories)


def get_recent_files() -> list[Path]:
    names = open_preferences().value("recent", [], list)
    assert isinstance(names, list)
    return [Path(name) for name in names]


def add_recent_file(path: Path) -> None:
    if not is_bundled(path):
        paths = dict.fromkeys([path.resolve(), *get_recent_files()])
        open_preferences().setValue(
            "recent", [str(recent_path) for recent_path in paths][:_MAX_RECENT_FILE_COUNT]
        )
        set_last_directory(path)


def remove_recent_file(path: Path) -> None:
    open_preferences().setValue(
        "recent", [str(recent_path) for recent_path in get_recent_files() if recent_path != path]
    )


def set_last_directory(file: Path) -> None:
    if not is_bundled(file):
        open_preferences().setValue("folder", str(file.resolve().parent))


def get_last_directory() -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    directory = Path(str(open_preferences().value("folder", documents)))
    return directory if directory.is_dir() else Path.home()
