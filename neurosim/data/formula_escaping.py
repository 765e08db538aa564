"""The apostrophe that keeps a spreadsheet from evaluating a cell of a CSV file as a formula."""

import re

# Leading apostrophes are part of the pattern, so that escaping is reversible.
_FORMULA_PATTERN = re.compile(r"'*(?:\s*[=+\-@＝＋－＠].|[\t\r])", re.DOTALL)
_SIGNED_NUMBER_PATTERN = re.compile(r"[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?")


def _needs_escaping(text: str) -> bool:
    return bool(_FORMULA_PATTERN.match(text)) and not _SIGNED_NUMBER_PATTERN.fullmatch(text)


def escape_formula(text: str) -> str:
    return f"'{text}" if _needs_escaping(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _needs_escaping(text[1:]) else text
