"""Calls a tool's function, and turns what it returns into JSON."""

import json
import math
import types
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    ItemsView,
    Iterator,
    KeysView,
    Mapping,
    Sequence,
    ValuesView,
)
from typing import Any

import qilbee_job

CONTAINERS = (Mapping, Sequence, Iterator, KeysView, ValuesView, ItemsView)


class NotJSONError(Exception):
    """Gathers the place of the value at fault as it rises."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.place = ""


class TooLargeError(Exception):
    pass


class Converter:
    """Copies a value as plain JSON types. It gives up once the copy cannot fit,
    which is what ends an endless generator."""

    def __init__(self, size_limit: int, nesting_limit: int) -> None:
        self.room = size_limit
        self.nesting_limit = nesting_limit

    def convert(self, value: object, depth: int = 0) -> object:
        self.room -= len(value) if isinstance(value, str) else 1
        if self.room < 0:
            raise TooLargeError
        if value is None or isinstance(value, (int, float, str)):
            return self.scalar(value)
        if not isinstance(value, CONTAINERS) or isinstance(value, (bytes, bytearray)):
            raise NotJSONError(f"is of type {type(value).__name__}, which JSON cannot hold")
        if depth == self.nesting_limit:
            raise NotJSONError(f"is nested past the limit of {depth} levels, or contains itself")
        if isinstance(value, Mapping):
            return self.members(value, depth)
        return [self.member(index, item, depth) for index, item in enumerate(value)]

    def scalar(self, value: object) -> object:
        if isinstance(value, float) and not math.isfinite(value):
            raise NotJSONError(f"is {value}, which JSON cannot hold")
        if isinstance(value, str) and not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise NotJSONError("has a lone surrogate, which is not text") from None
        return value

    def members(self, mapping: Mapping[object, object], depth: int) -> dict[str, object]:
        members: dict[str, object] = {}
        for key, item in mapping.items():
            if key is not None and not isinstance(key, (int, float, str)):
                raise NotJSONError(f"has a key of type {type(key).__name__}, which JSON cannot hold")
            self.scalar(key)
            name = key if isinstance(key, str) else json.dumps(key)
            if name in members:
                raise NotJSONError(f"has two keys that are both {name!r} in JSON")
            members[name] = self.member(name, item, depth)
        return members

    def member(self, key: int | str, item: object, depth: int) -> object:
        try:
            return self.convert(item, depth + 1)
        except NotJSONError as error:
            error.place = f"[{key!r}]{error.place}"
            raise


def positional_only(function: Callable[..., object], arguments: dict[str, Any]) -> list[object]:
    """Takes out of arguments those that cannot be passed by name."""
    code = getattr(function, "__code__", None)
    if isinstance(code, types.CodeType) and not code.co_posonlyargcount and not hasattr(function, "__wrapped__"):
        return []
    import inspect  # slow to import, and seldom needed

    parameters = inspect.signature(function).parameters.values()
    return [arguments.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]


async def finish(value: object, size_limit: int) -> object:
    if isinstance(value, Awaitable):
        value = await value
    if not isinstance(value, AsyncIterator):
        return value
    items = []
    async for item in value:
        items.append(item)
        if len(items) > size_limit:
            raise TooLargeError
    return items


def call(request: dict[str, Any]) -> bytes:
    function = getattr(qilbee_job.load(request), request["function"])
    arguments, size_limit = request["input"], request["output_bytes"]
    positional = positional_only(function, arguments)
    value = function(*positional, **arguments)
    try:
        if isinstance(value, (Awaitable, AsyncIterator)):
            import asyncio

            value = asyncio.run(finish(value, size_limit))
        plain = Converter(size_limit, request["nesting"]).convert(value)
    except NotJSONError as error:
        raise qilbee_job.JobError("invalid_output", f"the tool ran, but output{error.place[:200]} {error}") from None
    except TooLargeError:
        raise qilbee_job.JobError("output_limit", "") from None
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()


def main() -> None:
    qilbee_job.serve(call)
