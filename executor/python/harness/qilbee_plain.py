"""Calls a plain function, one that no framework has made a tool of."""

import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from qilbee_output import SCALARS

PLAIN_HINTS = (None, Any, object, *SCALARS)
PLAIN_GENERICS = (list, typing.Union, types.UnionType, Sequence, Iterable, Iterator)


def is_plain(hint: object, names: dict[str, Any], depth: int = 0) -> bool:
    """Whether JSON is surely what a hint asks for already."""
    if isinstance(hint, str):
        try:
            return depth < 8 and is_plain(eval(hint, names), names, depth + 1)
        except Exception:
            return False
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Literal:
        return all(type(part) in SCALARS for part in parts)
    if origin is typing.Annotated:
        return is_plain(parts[0], names, depth)
    if origin in PLAIN_GENERICS or (origin in (dict, Mapping) and parts[:1] in ((), (str,), (Any,))):
        return all(is_plain(part, names, depth) for part in parts)
    return hint in PLAIN_HINTS


def takes_plain_json(function: Callable[..., object]) -> bool:
    """Spares most calls the modules that build arguments."""
    inner = getattr(function, "__wrapped__", function)
    if not isinstance(inner, types.FunctionType) or hasattr(inner, "__wrapped__"):
        return False
    try:
        hints = inner.__annotations__
    except Exception:  # from Python 3.14, this evaluates them
        return False
    return all(is_plain(hint, inner.__globals__) for name, hint in hints.items() if name != "return")


def positional_only(function: Callable[..., object], arguments: dict[str, Any]) -> list[object]:
    """Takes out of arguments those that cannot be passed by name."""
    code = getattr(function, "__code__", None)
    if isinstance(code, types.CodeType) and not code.co_posonlyargcount and not hasattr(function, "__wrapped__"):
        return []
    import qilbee_annotations  # slow to import, and seldom needed

    parameters = qilbee_annotations.signature(function).parameters.values()
    return [arguments.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]


def call(function: Callable[..., object], request: dict[str, Any]) -> object:
    arguments = request["input"]
    if arguments and not takes_plain_json(function):
        import qilbee_hints

        arguments = qilbee_hints.build_arguments(function, request["text"])
    positional = positional_only(function, arguments)
    return function(*positional, **arguments)
