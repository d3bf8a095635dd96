"""JSON that keeps each number as it was written, and its digests (section 1 of the specification)."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

Object = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Number:
    """A number that Python would not write back the same, such as 1E+2, 0.10 or -0."""

    text: str


def loads(data: bytes) -> Object:
    """Read one JSON object, or raise ValueError."""
    try:
        value = json.loads(
            data.decode(), parse_int=_integer, parse_float=Number, parse_constant=_constant, object_pairs_hook=_object
        )
        dumps(value)  # A lone surrogate has no UTF-8, so this refuses it.
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("the JSON is not an object")
    return value


def dumps(value: object, *, canonical: bool = False) -> bytes:
    """Write JSON. Keys are sorted only for a digest, since a tool's output must keep its order."""
    if isinstance(value, Number):
        return value.text.encode()
    if isinstance(value, list):
        return b"[%b]" % b",".join(dumps(item, canonical=canonical) for item in value)
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be")) if canonical else list(value)
        return b"{%b}" % b",".join(dumps(key) + b":" + dumps(value[key], canonical=canonical) for key in keys)
    return json.dumps(value, ensure_ascii=False).encode()


def digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(dumps(value, canonical=True)).hexdigest()


def field(message: Object, name: str, kind: type[T]) -> T:
    """Read a field, or raise ValueError. A sender leaves out what is empty, zero or false."""
    value = message.get(name)
    if value is None:
        return kind()
    if type(value) is not kind:
        raise ValueError(f"{name} has the wrong type")
    return value


def _integer(text: str) -> int | Number:
    return int(text) if len(text) < 19 and text != "-0" else Number(text)  # 18 digits always fit SQLite.


def _constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not JSON")


def _object(pairs: list[tuple[str, object]]) -> Object:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has a duplicate key")
    return members
