"""Conversion between a tree of dicts, lists, arrays and scalars and an HDF5 file.

A dict or list that contains arrays at any depth is a group, with its scalars in one JSON attribute. One
without arrays is a JSON text dataset. A node that occurs twice is stored once and hard-linked.
"""

import io
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o, h5p, h5s, h5t

from neurosim.core.arrays import Array
from neurosim.core.progress import YIELD_SECONDS, Progress, ProgressGenerator
from neurosim.storage import checksum
from neurosim.storage.codecs import TAG, Tree
from neurosim.storage.errors import SchemaError, require_valid

_VERSION_ATTRIBUTE = b"neurosim_format"
_FIELDS_ATTRIBUTE = b"fields"
_MAX_DEPTH = 40
# Exceptions that h5py and json raise for malformed content.
_READ_ERRORS = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)


def write_tree(tree: Tree, version: int, path: Path) -> ProgressGenerator[None]:
    with _DeferredErrorFile(path, "r+") as output:
        with h5py.File(output, "w", libver=("v110", "v110"), userblock_size=checksum.HEADER_SIZE) as file:
            file.attrs[_VERSION_ATTRIBUTE] = version
            progress = _ByteProgress(_count_array_bytes(tree, set()))
            for size in _Writer(file.id).write_group(file["/"].id, b"", tree):
                output.raise_deferred_error()
                yield from progress.add_bytes(size)
        output.raise_deferred_error()


def read_version(file: BinaryIO) -> int | None:
    """Return the format version, or None if `file` is not HDF5 or has no integer version attribute."""
    try:
        with h5py.File(file, "r") as hdf5_file:
            attribute = h5a.open(hdf5_file.id, _VERSION_ATTRIBUTE)
            is_number = attribute.shape == () and attribute.dtype.kind in "iu"
            return int(hdf5_file.attrs[_VERSION_ATTRIBUTE]) if is_number else None
    except _READ_ERRORS:
        return None


def read_tree(file: BinaryIO) -> ProgressGenerator[Tree]:
    try:
        with h5py.File(file, "r") as hdf5_file:
            return (yield from _Reader(checksum.get_file_size(file)).read_group(hdf5_file["/"].id, 0))
    except _READ_ERRORS as error:
        raise SchemaError("a part of it cannot be read") from error


class _DeferredErrorFile(io.FileIO):
    """Defers write errors, such as a full disk, because HDF5 cannot close a file after one."""

    _deferred_error: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        try:
            while remaining:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self._deferred_error = error.with_traceback(None)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._deferred_error = error
            return 0

    def raise_deferred_error(self) -> None:
        if self._deferred_error is not None:
            raise self._deferred_error


class _ByteProgress:
    def __init__(self, total_bytes: int) -> None:
        self.total_bytes, self.processed_bytes, self.next_report_time = max(total_bytes, 1), 0, 0.0

    def add_bytes(self, byte_count: int) -> Iterator[Progress]:
        self.processed_bytes += byte_count
        if time.monotonic() >= self.next_report_time:
            yield Progress("", min(1.0, self.processed_bytes / self.total_bytes))
            self.next_report_time = time.monotonic() + YIELD_SECONDS


class _Writer:
    """Writes a tree with h5py's low-level API, which is several times faster for many small nodes."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.paths: dict[int, bytes] = {}
        self.dataset_properties, self.group_properties = (
            h5p.create(h5p.DATASET_CREATE),
            h5p.create(h5p.GROUP_CREATE),
        )
        self.dataset_properties.set_obj_track_times(False)
        self.group_properties.set_obj_track_times(False)

    def write_group(self, group: Any, path: bytes, node: Tree) -> Iterator[int]:
        """Write the children of `node` into `group`, yielding each dataset's size in bytes."""
        scalars = {}
        for key, child in node.items() if isinstance(node, dict) else _enumerate_keys(node):
            name = key.encode()
            if not isinstance(child, np.ndarray) and not (child and isinstance(child, dict | list)):
                scalars[key] = child
            elif id(child) in self.paths:
                group.links.create_hard(name, self.file, self.paths[id(child)])
            else:
                child_path = self.paths[id(child)] = path + b"/" + name
                if isinstance(child, np.ndarray):
                    yield self._write_dataset(group, name, child)
                elif _contains_arrays(child):
                    yield from self.write_group(
                        h5g.create(group, name, gcpl=self.group_properties), child_path, child
                    )
                else:
                    yield self._write_dataset(group, name, _encode_json(child))
        if scalars:
            text = _encode_json(scalars)
            h5a.create(group, _FIELDS_ATTRIBUTE, h5t.py_create(text.dtype), h5s.create(h5s.SCALAR)).write(
                text
            )

    def _write_dataset(self, group: Any, name: bytes, array: Array) -> int:
        datatype, space = h5t.py_create(array.dtype), h5s.create_simple(array.shape)
        dataset = h5d.create(group, name, datatype, space, dcpl=self.dataset_properties)
        dataset.write(h5s.ALL, h5s.ALL, np.asarray(array, order="C"), datatype)
        return array.nbytes


class _Reader:
    def __init__(self, file_bytes: int) -> None:
        self.progress = _ByteProgress(file_bytes)
        self.nodes: dict[int, Tree] = {}

    def read_group(self, group: Any, depth: int) -> ProgressGenerator[Tree]:
        require_valid(depth < _MAX_DEPTH, "its groups are nested without end")
        members = (
            _decode_json(self._read_fields_attribute(group)) if h5a.exists(group, _FIELDS_ATTRIBUTE) else {}
        )
        require_valid(isinstance(members, dict), "a group's fields are unreadable")
        links: list[tuple[bytes, int, int]] = []
        group.links.iterate(lambda name, link: links.append((name, link.type, link.u)), info=True)
        for name, link_type, address in links:
            require_valid(link_type == h5l.TYPE_HARD, "it has a link to another place or file")
            if address not in self.nodes:
                member = h5o.open(group, name)
                if isinstance(member, h5g.GroupID):
                    self.nodes[address] = yield from self.read_group(member, depth + 1)
                else:
                    self.nodes[address] = yield from self._read_dataset(member)
            members[name.decode()] = self.nodes[address]
        return members if TAG in members else [members[key] for key, _ in _enumerate_keys(list(members))]

    def _read_fields_attribute(self, group: Any) -> Array:
        attribute = h5a.open(group, _FIELDS_ATTRIBUTE)
        text = self._allocate_array(attribute.shape, attribute.dtype)
        attribute.read(text)
        return text

    def _read_dataset(self, dataset: Any) -> ProgressGenerator[Tree]:
        require_valid(isinstance(dataset, h5d.DatasetID), "it has a part of an unknown kind")
        properties = dataset.get_create_plist()
        is_contiguous = properties.get_layout() == h5d.CONTIGUOUS and not properties.get_external_count()
        require_valid(is_contiguous, "it has data that is packed or kept in another file")
        array = self._allocate_array(dataset.shape, dataset.dtype)
        require_valid(dataset.get_storage_size() == array.nbytes, "it declares data that it does not hold")
        dataset.read(h5s.ALL, h5s.ALL, array)
        yield from self.progress.add_bytes(array.nbytes)
        return _decode_json(array) if array.dtype.kind == "S" else array

    def _allocate_array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        require_valid(dtype.kind in "biufS", "it has data of an unknown type")
        byte_count = math.prod(shape) * dtype.itemsize
        require_valid(
            self.progress.processed_bytes + byte_count <= self.progress.total_bytes,
            "it declares more data than it holds",
        )
        return np.empty(shape, dtype)


def _enumerate_keys(items: list[Tree]) -> list[tuple[str, Tree]]:
    """Pair `items` with 1-based keys, zero-padded so that HDF5 viewers list them in order."""
    digit_count = len(str(len(items)))
    return [(f"{number:0{digit_count}}", item) for number, item in enumerate(items, 1)]


def _get_container_children(node: Tree) -> list[Tree]:
    """Return the children of `node` that are dicts, lists or arrays."""
    children = node.values() if isinstance(node, dict) else node
    return [child for child in children if isinstance(child, (dict, list, np.ndarray))]


def _contains_arrays(node: Tree) -> bool:
    return isinstance(node, np.ndarray) or any(map(_contains_arrays, _get_container_children(node)))


def _count_array_bytes(node: Tree, visited_ids: set[int]) -> int:
    if id(node) in visited_ids:
        return 0
    visited_ids.add(id(node))
    return (
        node.nbytes
        if isinstance(node, np.ndarray)
        else sum(_count_array_bytes(child, visited_ids) for child in _get_container_children(node))
    )


def _encode_json(node: Tree) -> Array:
    # A file name that the operating system could not decode contains surrogates.
    text = json.dumps(node, ensure_ascii=False).encode(errors="surrogatepass")
    return np.array(text, h5py.string_dtype("utf-8", len(text)))


def _decode_json(text: Array) -> Tree:
    return json.loads(text.item())
