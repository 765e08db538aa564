"""SVG icons from resources/icons, rendered in the theme's colours."""

from functools import cache

from PySide6.QtCore import QObject, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractButton, QLabel

from neurosim.core.files import get_resource_path
from neurosim.gui.theme import get_theme

_ICON_SIZE_PIXELS = 96


@cache
def _render_pixmap(name: str, color: str, has_padding: bool) -> QPixmap:
    svg_bytes = get_resource_path("resources", "icons", f"{name}.svg").read_bytes()
    pixmap = QPixmap(_ICON_SIZE_PIXELS * 5 // 4 if has_padding else _ICON_SIZE_PIXELS, _ICON_SIZE_PIXELS)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        renderer = QSvgRenderer(svg_bytes.replace(b"currentColor", color.encode()))
        renderer.render(painter, QRectF(0, 0, _ICON_SIZE_PIXELS, _ICON_SIZE_PIXELS))
    return pixmap


def make_icon(name: str, color: str = "muted", has_padding: bool = False) -> QIcon:
    """Return the icon `name`. `color` is a field of `Colors` or a colour name such as "white".

    `has_padding` adds space on the right, for an icon that precedes text.
    """
    colors = get_theme().colors
    icon = QIcon(_render_pixmap(name, getattr(colors, color, color), has_padding))
    icon.addPixmap(_render_pixmap(name, colors.faint, has_padding), QIcon.Mode.Disabled)
    icon.addPixmap(_render_pixmap(name, colors.accent, has_padding), QIcon.Mode.Selected)
    return icon


class _IconThemeBinding(QObject):
    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self.name_and_color = ("", "")
        get_theme().changed.connect(self.apply_icon)

    def apply_icon(self) -> None:
        owner = self.parent()
        if isinstance(owner, QLabel):
            owner.setPixmap(
                make_icon(*self.name_and_color).pixmap(owner.maximumSize(), owner.devicePixelRatioF())
            )
        elif isinstance(owner, QAction):
            owner.setIcon(make_icon(*self.name_and_color, has_padding=bool(owner.property("beside_text"))))
        elif isinstance(owner, QAbstractButton):
            owner.setIcon(make_icon(*self.name_and_color, has_padding=bool(owner.text())))
            if owner.text():
                owner.setIconSize(QSize(20, 16))


def set_icon(owner: QAbstractButton | QAction | QLabel, name: str, color: str = "muted") -> None:
    """Set an icon on `owner` that updates with the theme. A QLabel must have a fixed size."""
    binding = owner.findChild(
        _IconThemeBinding, options=Qt.FindChildOption.FindDirectChildrenOnly
    ) or _IconThemeBinding(owner)
    binding.name_and_color = (name, color)
    binding.apply_icon()
