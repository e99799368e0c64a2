"""Dataclasses to JSON's types and back. Facts, plans, module arguments, records and heartbeats all pass here."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any, Literal, TypeVar

from .errors import SparkError

T = TypeVar("T")


class CodecError(SparkError):
    """The data is not of the wanted type."""


def encode(value: Any) -> Any:
    """Return a copy made of dict, list, str, int, float, bool and None."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, (str, int, float)):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {name: encode(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    raise TypeError(f"{type(value).__name__} cannot be encoded.")


def decode(kind: type[T], data: object) -> T:
    """Return the data as this type.

    Unknown keys are passed over and absent ones take their default, so two versions can read each other.
    """
    return typing.cast(T, _decode(kind, data, getattr(kind, "__name__", "The value")))


@cache
def _fields(kind: Any) -> dict[str, tuple[Any, bool]]:
    """Return the type of each field, and whether it is required."""
    hints = typing.get_type_hints(kind)
    return {
        field.name: (hints[field.name], field.default is field.default_factory is dataclasses.MISSING)
        for field in dataclasses.fields(kind)
    }


@cache
def _shape(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return a generic type's origin and its members."""
    return typing.get_origin(kind), typing.get_args(kind)


def _decode(kind: Any, data: Any, where: str) -> Any:
    if kind is Any or (type(data) is kind and not isinstance(data, (dict, list))):
        return data
    origin, members = _shape(kind)
    if origin in (typing.Union, types.UnionType):
        (present,) = (member for member in members if member is not types.NoneType)
        return None if data is None else _decode(present, data, where)
    if origin in (list, tuple) and isinstance(data, (list, tuple)):
        return origin(_decode(members[0], item, f"{where}[{index}]") for index, item in enumerate(data))
    if origin is dict and isinstance(data, Mapping):
        return {str(name): _decode(members[1], item, f"{where}[{name}]") for name, item in data.items()}
    if origin is Literal and data in members:
        return data
    if dataclasses.is_dataclass(kind) and isinstance(data, Mapping):
        return _decode_fields(kind, data, where)
    if origin is None and issubclass(kind, Enum) and data in [member.value for member in kind]:
        return kind(data)
    if (kind is float and type(data) is int) or (kind is str and isinstance(data, str)):
        return data
    # The value itself is left out, since it may be a secret.
    raise CodecError(f"{where} must be {kind if origin else kind.__name__}, and this {type(data).__name__} is not")


def _decode_fields(kind: Any, data: Mapping[str, Any], where: str) -> Any:
    found = {}
    for name, (member, is_required) in _fields(kind).items():
        if name in data:
            found[name] = _decode(member, data[name], f"{where}.{name}")
        elif is_required:
            raise CodecError(f"{where} lacks {name}")
    return kind(**found)


def prepare(kind: Any) -> None:
    """Read the annotations of a dataclass and of those in it now, which is most of a first decoding's work."""
    members = [member for member, _ in _fields(kind).values()] if hasattr(kind, "__dataclass_fields__") else []
    for member in members or typing.get_args(kind):
        prepare(member)
