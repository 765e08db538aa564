"""The file's length and CRC-32 checksum, stored as text in the HDF5 user block.

One checksum covers data, names and structure, and is verified before any of them is read.
"""

import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.storage.errors import ProjectFileError

HEADER_SIZE = 512
_MAGIC = b"neurosim project\n"
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LENGTH_PATTERN = re.compile(re.escape(_MAGIC) + rb"bytes (\d{1,20})\n")
_BLOCK_SIZE = 1 << 22
_DAMAGED_MESSAGE = (
    "is damaged, or was changed by another program: it no longer matches its checksum. Use another copy."
)


def write_checksum(path: Path) -> ProgressGenerator[None]:
    with path.open("rb+") as file:
        header = yield from _compute_header(file)
        file.seek(0)
        file.write(header)


def verify_checksum(file: BinaryIO) -> ProgressGenerator[None]:
    if (yield from _compute_header(file)) != _read_prefix(file, HEADER_SIZE):
        raise ProjectFileError(_DAMAGED_MESSAGE)


def check_length(file: BinaryIO) -> None:
    header, length = _read_prefix(file, HEADER_SIZE), get_file_size(file)
    if not header:
        raise ProjectFileError("is empty. Copy or download it again.")
    length_match = _LENGTH_PATTERN.match(header)
    is_header_truncated = length < HEADER_SIZE and header.startswith(_MAGIC[:length])
    if is_header_truncated or (length_match and length < int(length_match[1])):
        raise ProjectFileError(f"is cut short: it ends after {length:,} bytes. Copy or download it again.")


def build_unrecognized_file_error(file: BinaryIO) -> ProjectFileError:
    """Return the error that describes a `file` in which HDF5 finds no project."""
    prefix = _read_prefix(file, 2 * HEADER_SIZE)
    if prefix.startswith(_MAGIC):
        return ProjectFileError(_DAMAGED_MESSAGE)
    if any(prefix.startswith(_HDF5_SIGNATURE, offset) for offset in (0, HEADER_SIZE)):
        return ProjectFileError("is an HDF5 file from another program, not a neurosim project.")
    return ProjectFileError("is not a neurosim project. If it is a table, open it as data.")


def get_file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read_prefix(file: BinaryIO, size: int) -> bytes:
    file.seek(0)
    return file.read(size)


def _compute_header(file: BinaryIO) -> ProgressGenerator[bytes]:
    length, checksum = get_file_size(file), 0
    file.seek(HEADER_SIZE)
    while block := file.read(_BLOCK_SIZE):
        checksum = zlib.crc32(block, checksum)
        yield Progress("Checking", file.tell() / length)
    return (_MAGIC + f"bytes {length}\ncrc32 {checksum:08x}\n".encode()).ljust(HEADER_SIZE, b"\0")
