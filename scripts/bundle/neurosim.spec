# The PyInstaller specification of the application on Windows, Linux and macOS. Run it through scripts.bundle.build.

import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

sys.path.insert(0, str(Path(SPECPATH).parents[1]))
from scripts.bundle import contents, icon, licenses

work_directory = Path(workpath)
analysis = Analysis(
    [str(contents.ROOT / "main.py")],
    pathex=[str(contents.ROOT)],
    datas=[*contents.list_resources(), *copy_metadata("neurosim")],
    hiddenimports=[*collect_submodules("neurosim"), *collect_submodules("pyreadstat"), *contents.HIDDEN_IMPORTS],
    excludes=contents.EXCLUDED_MODULES,
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
    # An exported Python model holds copies of some functions, which are read from their source files.
    # python-docx opens its templates through the directory of its modules.
    module_collection_mode={"docx": "pyz+py", "neurosim.data": "pyz+py", "neurosim.exports": "pyz+py"},
)
binaries, datas = contents.select_files(analysis.binaries, analysis.datas)
notices_path = licenses.write_notices([*analysis.pure, *binaries], work_directory)
datas.append((notices_path.name, str(notices_path), "DATA"))

archive = PYZ(analysis.pure)
options = {"exclude_binaries": True, "upx": False}
if sys.platform != "linux":
    options["icon"] = str(icon.write_icon(work_directory))
if sys.platform == "win32":
    options["version"] = contents.build_version_resource()
executables = [EXE(archive, analysis.scripts, name="neurosim", console=True, **options)]
if sys.platform != "linux":
    # On Windows it has no console window; on macOS the first executable is the one that Finder starts.
    executables.insert(0, EXE(archive, analysis.scripts, name="neurosim-window", console=False, **options))
directory = COLLECT(*executables, binaries, datas, name="neurosim", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        directory,
        name="neurosim.app",
        icon=options["icon"],
        bundle_identifier="neurosim.application",
        version=contents.VERSION,
        info_plist={
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "14.0",
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "Project or table",
                    "CFBundleTypeExtensions": ["h5", "hdf5", "csv", "tsv", "xlsx", "xls", "ods"],
                    "CFBundleTypeRole": "Editor",
                    # Offered under Open With, without becoming the default.
                    "LSHandlerRank": "Alternate",
                }
            ],
        },
    )
