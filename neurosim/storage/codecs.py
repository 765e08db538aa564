"""Serialization of dataclasses to and from a tree, driven by their type annotations.

A tree contains dicts, lists, arrays, strings, numbers and None. Shared references are preserved in both
directions. A tree can select a class only among those that an annotation names.
"""

from dataclasses import is_dataclass
from enum import StrEnum
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Any, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.data.splits import SplitMethod
from neurosim.storage.errors import SchemaError, require_valid
from neurosim.storage.stored_names import get_stored_names
from neurosim.storage.validation import validate_record

Tree = Any
# A Python keyword, so it cannot collide with a field name.
TAG = "class"
# Completed conversions, keyed by (id of the source object, codec).
_Memo = dict[tuple[int, object], Any]
_ARRAY_TYPES = {Array: ("array", "biuf"), Indices: ("indices", "iu"), Mask: ("mask", "b")}
# Enums that format 1 declares as "str" in its schema.
_ENUMS_DECLARED_AS_STR = (SplitMethod,)


class _Codec(Protocol):
    """Serializes the values of one annotation. `str(codec)` is its entry in the schema."""

    def serialize(self, value: Any, memo: _Memo) -> Tree: ...

    def deserialize(self, node: Tree, memo: _Memo) -> Any: ...


class _ScalarCodec:
    def __init__(self, value_type: type) -> None:
        self.value_type = value_type

    def __str__(self) -> str:
        return self.value_type.__name__

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        return self.value_type(value)

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        if type(node) is not self.value_type:
            raise SchemaError(f"a value is not of type {self}")
        return node


class _EnumCodec:
    def __init__(self, value_type: type[StrEnum]) -> None:
        self.members = {member.value: member for member in value_type}
        self.is_declared_as_str = value_type in _ENUMS_DECLARED_AS_STR

    def __str__(self) -> str:
        return "str" if self.is_declared_as_str else self._format_values()

    def _format_values(self) -> str:
        return " | ".join(f'"{value}"' for value in sorted(self.members))

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        return self.members[value].value

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        if not (isinstance(node, str) and node in self.members):
            raise SchemaError(f"a value is not one of {self._format_values()}")
        return self.members[node]


class _ArrayCodec:
    def __init__(self, name: str, dtype_kinds: str) -> None:
        self.name, self.dtype_kinds = name, dtype_kinds

    def __str__(self) -> str:
        return self.name

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        array = np.asarray(value)
        if array.dtype.kind not in self.dtype_kinds:
            raise TypeError(f"An array of {array.dtype} cannot be stored as {self}.")
        return array

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        is_valid = isinstance(node, np.ndarray) and node.dtype.kind in self.dtype_kinds
        require_valid(is_valid, "an array has the wrong type")
        return node


class _TupleCodec:
    def __init__(self, items: tuple[Any, ...]) -> None:
        self.is_variadic = items[-1] is ...
        self.codecs = [_get_codec(item) for item in items if item is not ...]

    def __str__(self) -> str:
        return f"[{', '.join([*map(str, self.codecs), *['...'] * self.is_variadic])}]"

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        if (key := (id(value), self)) not in memo:
            codecs = self.codecs * len(value) if self.is_variadic else self.codecs
            memo[key] = [codec.serialize(item, memo) for codec, item in zip(codecs, value, strict=True)]
        return memo[key]

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        if (key := (id(node), self)) not in memo:
            require_valid(isinstance(node, list), "a list is missing")
            codecs = self.codecs * len(node) if self.is_variadic else self.codecs
            require_valid(len(codecs) == len(node), "a list has the wrong length")
            memo[key] = tuple(
                [codec.deserialize(item, memo) for codec, item in zip(codecs, node, strict=True)]
            )
        return memo[key]


class _DataclassCodec:
    def __init__(self, value_type: Any) -> None:
        self.value_type = value_type
        self.tag, self.field_names = get_stored_names(value_type)

    def __str__(self) -> str:
        return self.tag

    @cached_property
    def codecs(self) -> dict[str, _Codec]:
        hints = get_type_hints(self.value_type)
        return {stored_name: _get_codec(hints[name]) for name, stored_name in self.field_names.items()}

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        if (key := (id(value), self)) not in memo:
            stored = {
                stored_name: self.codecs[stored_name].serialize(getattr(value, name), memo)
                for name, stored_name in self.field_names.items()
            }
            memo[key] = {TAG: self.tag, **stored}
        return memo[key]

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        if (key := (id(node), self)) not in memo:
            require_valid(_get_tag(node) == self.tag, f"a {self} is missing")
            require_valid(node.keys() - {TAG} == self.codecs.keys(), f"a {self} has missing or unknown parts")
            values = {
                name: self.codecs[stored_name].deserialize(node[stored_name], memo)
                for name, stored_name in self.field_names.items()
            }
            try:
                memo[key] = self.value_type(**values)
                validate_record(memo[key])
            except UserError as error:
                raise SchemaError(str(error).removesuffix(".")) from error
            except (LookupError, ArithmeticError, ValueError) as error:
                raise SchemaError(f"the parts of a {self} do not fit together") from error
        return memo[key]


class _OptionalCodec:
    def __init__(self, codec: _Codec) -> None:
        self.codec = codec

    def __str__(self) -> str:
        return f"{self.codec} | None"

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        return None if value is None else self.codec.serialize(value, memo)

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        return None if node is None else self.codec.deserialize(node, memo)


class _UnionCodec:
    """A union of dataclasses, discriminated by their tags."""

    def __init__(self, value_types: list[Any]) -> None:
        self.codecs = {
            get_stored_names(value_type).class_name: _get_codec(value_type) for value_type in value_types
        }

    def __str__(self) -> str:
        return " | ".join(sorted(self.codecs))

    def serialize(self, value: Any, memo: _Memo) -> Tree:
        return self.codecs[get_stored_names(type(value)).class_name].serialize(value, memo)

    def deserialize(self, node: Tree, memo: _Memo) -> Any:
        if (tag := _get_tag(node)) not in self.codecs:
            raise SchemaError(f"a part is not one of {self}")
        return self.codecs[tag].deserialize(node, memo)


def _get_tag(node: Tree) -> str:
    tag = node.get(TAG) if isinstance(node, dict) else None
    return tag if isinstance(tag, str) else ""


@cache
def _get_codec(annotation: Any) -> _Codec:
    if annotation in (bool, int, float, str):
        return _ScalarCodec(annotation)
    if annotation in _ARRAY_TYPES:
        return _ArrayCodec(*_ARRAY_TYPES[annotation])
    if is_dataclass(annotation):
        return _DataclassCodec(annotation)
    origin, type_args = get_origin(annotation), get_args(annotation)
    if origin is tuple:
        return _TupleCodec(type_args)
    if origin in (Union, UnionType):
        value_types = [type_arg for type_arg in type_args if type_arg is not NoneType]
        if len(value_types) == 1 or all(map(is_dataclass, value_types)):
            codec = _get_codec(value_types[0]) if len(value_types) == 1 else _UnionCodec(value_types)
            return _OptionalCodec(codec) if NoneType in type_args else codec
    if isinstance(annotation, type) and issubclass(annotation, StrEnum):
        return _EnumCodec(annotation)
    raise TypeError(f"A field of type {annotation} cannot be stored in a project.")


def to_tree(value: object, value_type: type) -> Tree:
    return _get_codec(value_type).serialize(value, {})


def from_tree(tree: Tree, value_type: type) -> Any:
    return _get_codec(value_type).deserialize(tree, {})
