"""Applies the colour scheme and the text size to the application, switchable at run time."""

from dataclasses import asdict
from functools import cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontInfo, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from neurosim.core.files import get_resource_path
from neurosim.plots.palette import DARK, LIGHT, Colors

THEME_MODES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
TEXT_SCALES = (1.0, 1.25, 1.5)
# Points at a text scale of 1, by placeholder of the style sheet.
_FONT_SIZES = {"display_size": 21, "figure_size": 15, "title_size": 13, "lead_size": 11, "caption_size": 9}


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = "system"
        self.colors = LIGHT
        QApplication.setStyle("Fusion")
        _configure_font()
        self.text_scale, self._base_font = 1.0, QApplication.font()
        QApplication.styleHints().colorSchemeChanged.connect(self._update_colors)
        self._apply_style()

    def set_mode(self, mode: str) -> None:
        self.mode = mode if mode in THEME_MODES else "system"
        self._update_colors()

    def set_text_scale(self, scale: float) -> None:
        """Multiply all font sizes by `scale`, or by 1 if it is not in `TEXT_SCALES`."""
        scale = scale if scale in TEXT_SCALES else 1.0
        if scale != self.text_scale:
            self.text_scale, font = scale, QFont(self._base_font)
            font.setPointSizeF(font.pointSizeF() * scale)
            QApplication.setFont(font)
            self._apply_style()
            self.changed.emit()

    def _update_colors(self) -> None:
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        colors = DARK if self.mode == "dark" or (self.mode == "system" and system_is_dark) else LIGHT
        if colors is not self.colors:
            self.colors = colors
            self._apply_style()
            self.changed.emit()

    def _apply_style(self) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        style_sheet = Template(get_resource_path("resources", "style.qss").read_text(encoding="utf-8"))
        icon_directory = get_resource_path("resources", "icons").as_posix()
        # Clearing the style sheet first is five times faster than replacing it directly.
        application.setStyleSheet("")
        application.setPalette(_build_palette(self.colors))
        font_sizes = {name: f"{size * self.text_scale:g}pt" for name, size in _FONT_SIZES.items()}
        application.setStyleSheet(
            style_sheet.substitute(asdict(self.colors) | font_sizes, icons=icon_directory)
        )


@cache
def get_theme() -> Theme:
    return Theme()


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    """Set a dynamic property that the style sheet selects on, and repolish `widget`."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def _configure_font() -> None:
    font = QApplication.font()
    # DejaVu Sans, the usual fallback on Linux, is too wide for a small screen.
    if QFontInfo(font).family() == "DejaVu Sans":
        font.setFamilies(["Inter", "Noto Sans", "Liberation Sans", "DejaVu Sans"])
    font.setPointSizeF(max(font.pointSizeF(), 10))
    QApplication.setFont(font)


def _build_palette(colors: Colors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colors.surface), QColor(colors.window))
    text_roles = (role.WindowText, role.Text, role.ButtonText)
    for color, roles in (
        (colors.text, (*text_roles, role.ToolTipText, role.HighlightedText)),
        (colors.surface, (role.Base, role.ToolTipBase)),
        (colors.stripe, (role.AlternateBase,)),
        (colors.muted, (role.PlaceholderText,)),
        (colors.accent, (role.Link, role.LinkVisited, role.Accent)),
        (colors.accent_soft, (role.Highlight,)),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(colors.faint))
    return palette
