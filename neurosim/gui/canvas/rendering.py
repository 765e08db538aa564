"""PNG and SVG rendering of figures in the light theme. Requires a QApplication but no window."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QBuffer, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator

from neurosim.gui.canvas.pyqtgraph_canvas import PyqtgraphCanvas
from neurosim.gui.theme import get_theme
from neurosim.plots.figure import Figure
from neurosim.plots.palette import LIGHT

DEFAULT_SIZE = (720, 420)
_PIXEL_RATIO = 2


@contextmanager
def _open_offscreen_canvas(
    figure: Figure, size: tuple[int, int], pixel_ratio: float
) -> Iterator[PyqtgraphCanvas]:
    get_theme()
    canvas = PyqtgraphCanvas()
    canvas.pixel_ratio = pixel_ratio
    try:
        canvas.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        canvas.resize(*size)
        canvas.show()
        canvas.draw_figure(figure, LIGHT)
        # pyqtgraph measures axis labels only when it paints them.
        for _ in range(2):
            canvas.grab()
            canvas.plot_layout.layout.activate()
            canvas.centralWidget.layout.activate()
        yield canvas
    finally:
        canvas.hide()
        canvas.deleteLater()


def _paint_figure(figure: Figure, size: tuple[int, int], device: QPaintDevice) -> None:
    with (
        _open_offscreen_canvas(figure, size, device.devicePixelRatioF()) as canvas,
        QPainter(device) as painter,
    ):
        for item in canvas.scene().items():
            if hasattr(item, "setExportMode"):
                item.setExportMode(True, {"antialias": True})
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        canvas.render(painter, QRectF(0, 0, *size), canvas.viewport().rect())


def render_image(figure: Figure, size: tuple[int, int] = DEFAULT_SIZE) -> QImage:
    """Render `figure` at `size` with a device pixel ratio of 2, for print resolution."""
    image = QImage(QSize(*size) * _PIXEL_RATIO, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PIXEL_RATIO)
    image.fill(LIGHT.surface)
    _paint_figure(figure, size, image)
    return image


def render_png(figure: Figure, size: tuple[int, int] = DEFAULT_SIZE) -> bytes:
    buffer = QBuffer()
    render_image(figure, size).save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def render_svg(figure: Figure, size: tuple[int, int] = DEFAULT_SIZE) -> bytes:
    buffer, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setSize(QSize(*size))
    generator.setViewBox(QRectF(0, 0, *size))
    generator.setResolution(96)
    generator.setTitle(figure.title)
    generator.setDescription("")
    _paint_figure(figure, size, generator)
    return bytes(buffer.data().data())
