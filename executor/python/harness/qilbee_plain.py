"""Calls a plain function, one that no framework has made a tool of."""

import gc
import types
import typing
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import qilbee_job
from qilbee_output import SCALARS

PLAIN_HINTS = (None, Any, object, *SCALARS)
PLAIN_GENERICS = (list, typing.Union, types.UnionType, Sequence, Iterable, Iterator)


def is_plain(hint: object, names: dict[str, Any], ints: bool, depth: int = 0) -> bool:
    """Whether JSON is surely what a hint asks for already. ints says whether to count int as such a hint."""
    if isinstance(hint, str):
        try:
            return depth < 8 and is_plain(eval(hint, names), names, ints, depth + 1)
        except Exception:
            return False
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Literal:
        return all(type(part) in SCALARS and (ints or type(part) is not int) for part in parts)
    if origin is typing.Annotated:
        return all(isinstance(marker, str) for marker in parts[1:]) and is_plain(parts[0], names, ints, depth)
    if origin in PLAIN_GENERICS or (origin in (dict, Mapping) and parts[:1] in ((), (str,), (Any,))):
        return all(is_plain(part, names, ints, depth) for part in parts)
    return ints if hint is int else hint in PLAIN_HINTS


def has_whole_float(parsed: object) -> bool:
    """Searches parsed JSON a level at a time, so that no Python code runs for each value."""
    level: list[Any] = [parsed]
    while level:
        if any(map(float.is_integer, filter(float.__instancecheck__, level))):
            return True
        level = gc.get_referents(*level)
    return False


def takes_as_sent(function: Callable[..., object], arguments: dict[str, Any]) -> bool:
    """Spares most calls the work of building arguments."""
    if not isinstance(function, types.FunctionType) or function.__closure__ or vars(function):
        return False
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    if function.__code__.co_posonlyargcount or any(type(default).__module__ != "builtins" for default in defaults):
        return False
    try:
        hints = function.__annotations__
    except Exception:  # from Python 3.14, this evaluates them
        return False
    names = function.__globals__
    # A hint whose name is not among the arguments may be that of **kwargs.
    return all(
        is_plain(hint, names, ints=False)
        or (is_plain(hint, names, ints=True) and not has_whole_float(arguments.get(name, arguments)))
        for name, hint in hints.items()
        if name != "return"
    )


def call(function: Callable[..., object], request: dict[str, Any]) -> object:
    if takes_as_sent(function, request["input"]):
        del request["text"]  # which may be large
        return function(**request["input"])
    import qilbee_hints

    signature = qilbee_hints.Signature(function)
    arguments = signature.arguments(request.pop("text"))
    positional = signature.take_positional(arguments)
    if not signature.validated:
        return function(*positional, **arguments)
    with RefusedArguments(signature.validated):
        result = function(*positional, **arguments)
    return awaited(result, signature.validated) if isinstance(result, Awaitable) else result


class RefusedArguments:
    """Turns validate_call's refusal of a function's arguments into the caller's mistake."""

    def __init__(self, validated: Callable[..., object]) -> None:
        self.validated = validated

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        import qilbee_models

        if isinstance(error, ValueError) and qilbee_models.refused_arguments(error, self.validated):
            raise qilbee_job.InputError(f"input is not valid: {qilbee_models.complaints(error)}") from error


async def awaited(result: Awaitable[object], validated: Callable[..., object]) -> object:
    """An async function's arguments are validated only once it is awaited."""
    with RefusedArguments(validated):
        return await result
