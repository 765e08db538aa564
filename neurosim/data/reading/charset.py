"""Opening of text files, and the question about an encoding other than Unicode."""

import io
import re
from dataclasses import replace
from pathlib import Path

from neurosim.core.errors import UserError
from neurosim.data.limits import MAX_LINE_CHARACTERS
from neurosim.data.read_options import ENCODINGS, AmbiguousFormatError, ReadAlternative, ReadOptions

_SAMPLE_BYTES = 1 << 18
# Short enough to fit on a button.
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,4}[\x80-\xff][A-Za-z\x80-\xff]{0,9}")


def open_text(path: Path, options: ReadOptions) -> io.TextIOWrapper:
    """Open `path` in `options.encoding`, or else in that of its byte-order mark, or else in UTF-8."""
    from charset_normalizer.utils import identify_sig_or_bom

    with path.open("rb") as file:
        encoding = options.encoding or identify_sig_or_bom(file.read(4))[0] or "utf-8"
    try:
        return path.open(encoding=encoding, newline="\n")
    except LookupError:
        raise UserError(f'"{encoding}" is not an encoding. Try utf-8 or cp1252.') from None


def build_encoding_error(path: Path, options: ReadOptions) -> UserError:
    """Build an error whose alternatives show the first non-ASCII word in each common encoding."""
    with path.open("rb") as file:
        lines = enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), b""), 1)
        line_number, line = next(((index, line) for index, line in lines if not line.isascii()), (1, b""))
        next_bytes = file.read(_SAMPLE_BYTES)
    if bytes(8) in line + next_bytes:
        return UserError(f"{path.name} is not a table: it holds neither text nor a workbook.")
    word = match[0] if (match := _NON_ASCII_WORD.search(line)) else b""
    alternatives, decoded_texts = [], set()
    for name, region in ENCODINGS.items():
        decoded_text = (line + next_bytes).decode(name, "replace")
        # Encodings that decode the rest of the file identically need only one alternative.
        is_duplicate = decoded_text in decoded_texts and len(next_bytes) < _SAMPLE_BYTES
        if not is_duplicate and name != options.encoding and "\ufffd" not in decoded_text[:-1]:
            alternatives.append(
                ReadAlternative(f"{region}: {word.decode(name, 'ignore')}", replace(options, encoding=name))
            )
        decoded_texts.add(decoded_text)
    return AmbiguousFormatError(
        f"{path.name} is not in the {options.encoding or 'UTF-8'} encoding.",
        f"Choose the encoding in which this word from line {line_number:,} looks right.",
        "--encoding NAME, such as cp1252 (Western European), cp1250 (Central European) or cp1251 (Cyrillic)",
        *alternatives,
    )
