"""Standard streams whose code page, such as cp1252 on a Windows pipe, lacks some of our characters."""

import codecs
import io
import sys

_ERROR_HANDLER_NAME = "neurosim.transliterate"
_ASCII_SPELLINGS = str.maketrans(
    {
        "−": "-",
        "–": "-",
        "×": "x",
        "·": "*",
        "²": "^2",
        "→": "->",
        "≤": "<=",
        "≥": ">=",
        "ε": "epsilon",
        "Σ": "sum ",
    }
)


def configure_streams() -> None:
    """Make standard output and error spell unencodable symbols in ASCII, and escape other characters."""
    codecs.register_error(_ERROR_HANDLER_NAME, _transliterate_characters)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER_NAME)


def _transliterate_characters(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    characters = error.object[error.start : error.end]
    return characters.translate(_ASCII_SPELLINGS).encode("ascii", "backslashreplace"), error.end
