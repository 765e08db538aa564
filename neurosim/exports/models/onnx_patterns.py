"""RE2 patterns with which an ONNX model matches text, regardless of case and padding."""

import re
from collections.abc import Iterable

_WHITESPACE = r"[\s\p{Z}]"


def escape_text(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def build_label_pattern(texts: Iterable[str]) -> str:
    """Return a regex for any of `texts`, ignoring case, padding and an integer's trailing ".0"."""

    def escape_label(text: str) -> str:
        words = map(escape_text, text.split())
        return f"{_WHITESPACE}+".join(words) + (r"(\.0*)?" if re.fullmatch(r"-?[0-9]+", text) else "")

    return f"(?i){_WHITESPACE}*({'|'.join(map(escape_label, texts))}){_WHITESPACE}*"


def build_substring_pattern(label: str, start: int, length: int) -> str:
    """Return a regex for stripped text whose `length` characters from `start` are `label` plus padding."""
    prefix, padding = rf"\S.{{{start - 1}}}" if start else "", length - len(label)
    if not label:
        return rf"(?s)\s*(\S.{{0,{start - 1}}}|{prefix}\s{{{length}}}.*)?\s*" if start else r"\s*"
    alternatives = (
        rf"\s{{{left}}}{escape_text(label)}(\s{{{padding - left}}}.*|\s*)" for left in range(padding + 1)
    )
    return rf"(?is)\s*{prefix}({'|'.join(alternatives)})"


def build_suffix_pattern(label: str, length: int) -> str:
    """Return a regex for stripped text whose last `length` characters are `label` plus padding."""
    return rf"(?is)(.*\s{{{length - len(label)}}}|\s*){escape_text(label)}\s*" if label else r"\s*"
