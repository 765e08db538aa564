"""What the bundled application includes and omits."""

import re
import sys
import tomllib
from pathlib import Path

from PyInstaller.depend.bindepend import get_imports

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VERSION = PROJECT["project"]["version"]

# (name in the bundle, source path, PyInstaller's type code)
type Entry = tuple[str, str, str]

HIDDEN_IMPORTS = ["matplotlib.backends.backend_svg"]
# Optional imports of our libraries, which a development environment may satisfy.
EXCLUDED_MODULES = [
    *("IPython", "OpenGL", "hypothesis", "mypy", "numba", "onnxruntime", "openpyxl", "pandas", "polars"),
    *(
        "pydoc_data",
        "pygments",
        "pytest",
        "readline",
        "rich",
        "scipy",
        "setuptools",
        "sklearn",
        "tkinter",
        "yaml",
    ),
    *(
        "PIL._avif",
        "PIL._webp",
        "PySide6.QtNetwork",
        "PySide6.QtTest",
        "PySide6.QtUiTools",
        "pyqtgraph.examples",
    ),
    *(f"pyarrow.{name}" for name in ("acero", "cuda", "dataset", "flight", "orc", "substrait", "tests")),
    *(f"pyarrow._{name}" for name in ("acero", "cuda", "dataset", "flight", "orc", "substrait")),
    *(f"pyarrow._{name}" for name in ("azurefs", "gcsfs", "hdfs", "s3fs")),
]
_UNUSED_FILE_PATTERN = re.compile(
    r"""
    ^PySide6/(Qt/)?(translations|plugins/(egl|generic|networkinformation|tls|wayland-graphics))
    | /plugins/imageformats/(?!(lib)?q(svg|ico)\.)
    | /plugins/platforms/(lib)?q(eglfs|linuxfb|minimal|vkkhr|vnc|direct2d)
    | /plugins/platformthemes/libqgtk | virtualkeyboard | opengl32sw
    | ^pyarrow/(include|includes|src|tests)/ | ^pyarrow/(.*flight|_dataset|.*\.lib$)
    | ^matplotlib/mpl-data/(sample_data|images)/ | ^pyqtgraph/(examples|icons/peegee)/
    | \.(pxd|pxi|pyi|pyx|h|cc)$ | direct_url\.json$
    # Every desktop has these, and its graphics drivers need its own versions.
    | ^libstdc\+\+ | ^libgcc_s
    """,
    re.VERBOSE,
)


def list_resources() -> list[tuple[str, str]]:
    """Return the (source, destination directory) of each resource that the wheel includes."""
    resources = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    return [
        (str(ROOT / source), destination if (ROOT / source).is_dir() else str(Path(destination).parent))
        for source, destination in resources.items()
    ]


def select_files(binaries: list[Entry], datas: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Drop the unused files, then the shared libraries that only those needed, and dangling links."""
    binaries, datas = (
        [entry for entry in entries if not _UNUSED_FILE_PATTERN.search(Path(entry[0]).as_posix())]
        for entries in (binaries, datas)
    )
    binaries = list(map(_prefer_interpreter_library, binaries))
    required_names = _find_required_libraries(binaries)
    binaries = [entry for entry in binaries if Path(entry[0]).name.lower() in required_names]
    return binaries, [
        entry for entry in datas if entry[2] != "SYMLINK" or Path(entry[1]).name.lower() in required_names
    ]


def _prefer_interpreter_library(entry: Entry) -> Entry:
    """Use Python's own copy of a library that Qt takes from the system, as Python may need the newer one."""
    name, _, type_code = entry
    path = Path(sys.base_prefix, "lib", name)
    return (name, str(path), type_code) if type_code == "BINARY" and path.is_file() else entry


def _find_required_libraries(binaries: list[Entry]) -> set[str]:
    """Return the lower-case names of Python, extension modules, Qt plug-ins and all that they link to."""
    sources = {Path(name).name.lower(): source for name, source, _ in binaries}
    pending = [
        (Path(name).name.lower(), source)
        for name, source, type_code in binaries
        if type_code == "EXTENSION" or re.search(r"plugins|python|\.framework", name.lower())
    ]
    required_names = {name for name, _ in pending}
    while pending:
        for dependency, _ in get_imports(pending.pop()[1]):
            if (name := Path(dependency).name.lower()) in sources and name not in required_names:
                required_names.add(name)
                pending.append((name, sources[name]))
    return required_names


def build_version_resource() -> object:
    """Return the version information that Windows shows in a file's properties and under Open with."""
    from PyInstaller.utils.win32 import versioninfo

    numbers = (*map(int, VERSION.split(".")), 0)
    texts = {
        "FileDescription": "neurosim",
        "ProductName": "neurosim",
        "FileVersion": VERSION,
        "ProductVersion": VERSION,
    }
    strings = [versioninfo.StringStruct(*item) for item in texts.items()]
    # US English in UTF-16.
    return versioninfo.VSVersionInfo(
        versioninfo.FixedFileInfo(numbers, numbers),
        [
            versioninfo.StringFileInfo([versioninfo.StringTable("040904B0", strings)]),
            versioninfo.VarFileInfo([versioninfo.VarStruct("Translation", [0x0409, 0x04B0])]),
        ],
    )
