"""Finds system fonts for the characters that matplotlib's DejaVu Sans, the font of reports, lacks."""

import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from neurosim.exports.report.blocks import format_code_point, sanitize_text

PRIMARY_FAMILY = "DejaVu Sans"
PRIMARY_FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_PRIMARY_FONT_PATH = str(PRIMARY_FONT_DIRECTORY / "DejaVuSans.ttf")
_MISSING_FONT_NOTE = (
    "This computer has no font for some characters, so they appear as codes such as {code}. "
    "Install a font for their script and export again, or export a web page."
)


@cache
def _list_font_paths() -> tuple[str, ...]:
    """Return the primary font, then the system's fonts, with regular sans-serif faces first."""

    def rank_path(path: str) -> tuple[bool, bool, str]:
        name = Path(path).stem.lower()
        return any(word in name for word in ("bold", "italic", "light", "thin")), "sans" not in name, name

    # A last-resort font maps every character to a placeholder.
    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return _PRIMARY_FONT_PATH, *sorted(paths, key=rank_path)


@cache
def _read_character_blocks(path: str) -> dict[int, int]:
    """Return the font's coverage as a bit mask for each block of 256 code points."""
    try:
        code_points = FT2Font(path).get_charmap()
    except OSError, RuntimeError:  # A damaged file, or a font without outlines.
        return {}
    masks: dict[int, int] = {}
    for code_point in code_points:
        masks[code_point >> 8] = masks.get(code_point >> 8, 0) | 1 << (code_point & 255)
    return masks


@cache
def _find_font_path(character: str) -> str | None:
    block, bit = divmod(ord(character), 256)
    # Format characters and variation selectors are invisible, so they need no glyph.
    is_invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
    if is_invisible or _read_character_blocks(_PRIMARY_FONT_PATH).get(block, 0) >> bit & 1:
        return _PRIMARY_FONT_PATH
    masks = {path: _read_character_blocks(path).get(block, 0) for path in _list_font_paths()}
    # The font with the most complete block keeps the letters of a word in one font, which shaping needs.
    paths = (path for path, mask in masks.items() if mask >> bit & 1)
    return max(paths, key=lambda path: masks[path].bit_count(), default=None)


@cache
def _register_font(path: str) -> str:
    """Add the font to matplotlib, whose cached list may be older than the font, and return its family."""
    font_manager.fontManager.addfont(path)
    return font_manager.ttfFontProperty(FT2Font(path)).name


def find_fallback_families(text: str) -> list[str]:
    """Return the font families that `text` needs besides the primary one."""
    paths = dict.fromkeys(map(_find_font_path, sorted(set(text))))
    return [_register_font(path) for path in paths if path not in (None, _PRIMARY_FONT_PATH) and path]


class GlyphSubstitution:
    """Replaces the characters that no font has by their code points, and records them."""

    def __init__(self) -> None:
        self._missing_characters: set[str] = set()

    def sanitize_text(self, text: str) -> str:
        text = sanitize_text(text)
        missing = {character for character in set(text) if _find_font_path(character) is None}
        self._missing_characters |= missing
        return text.translate({ord(character): format_code_point(character) for character in missing})

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._missing_characters:
            return ()
        return (_MISSING_FONT_NOTE.format(code=format_code_point(min(self._missing_characters))),)
