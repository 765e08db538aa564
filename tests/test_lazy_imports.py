"""Slow-loading libraries are imported only by the operations that need them."""

import os
import subprocess
import sys
from pathlib import Path

import neurosim
from neurosim.core.files import get_resource_path

IRIS_PATH = get_resource_path("resources", "samples", "iris.csv")
SLOW_IMPORTS = {"docx", "matplotlib", "onnx", "pyarrow", "scipy", "typst", "xlsxwriter"}


def get_imported_modules(script, directory):
    environment = os.environ | {"NEUROSIM_HOME": str(directory), "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", f"import sys\n{script}\nprint(*sys.modules)", IRIS_PATH]
    process = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, cwd=directory, env=environment
    )
    return set(process.stdout.splitlines()[-1].split())


def test_window_and_pages_avoid_slow_imports(tmp_path):
    script = """
from PySide6.QtWidgets import QApplication
from neurosim.gui.app import open_window
from neurosim.gui.page_registry import PAGES
application = QApplication([])
window = open_window(None)
for key in PAGES:
    window.get_page(key)
window.release_resources()
"""
    module_names = get_imported_modules(script, tmp_path)
    assert "pyqtgraph" in module_names and not module_names & SLOW_IMPORTS


def test_predicting_small_file_avoids_slow_imports(tmp_path):
    neurosim.save(neurosim.train(IRIS_PATH, preset="linear", test="none"), tmp_path / "project.h5")
    script = "from neurosim.cli import main\n"
    script += "assert main(['predict', 'project.h5', sys.argv[1], '--out', 'answers.csv']) == 0"
    module_names = get_imported_modules(script, tmp_path)
    assert "h5py" in module_names and not module_names & (SLOW_IMPORTS | {"PySide6"})
