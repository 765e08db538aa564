"""Escaping functions that make Qt display user-supplied text literally."""

import html


def escape_tooltip(text: str) -> str:
    """Escape `text` for a tooltip, which Qt parses as HTML."""
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape `&` in `text` for buttons, menus and tabs, which treat it as a mnemonic."""
    return text.replace("&", "&&")
