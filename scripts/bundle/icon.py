"""The application's icon in the format of Windows or macOS."""

import sys
from pathlib import Path

from PIL import Image
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from scripts.bundle.contents import ROOT

_SIZE_PIXELS = 1024


def write_icon(directory: Path) -> Path:
    image = QImage(_SIZE_PIXELS, _SIZE_PIXELS, QImage.Format.Format_RGBA8888)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(ROOT / "resources" / "icons" / "application.svg")).render(painter)
    path = directory / ("neurosim.icns" if sys.platform == "darwin" else "neurosim.ico")
    Image.frombytes("RGBA", (_SIZE_PIXELS, _SIZE_PIXELS), bytes(image.constBits())).save(path)
    return path
