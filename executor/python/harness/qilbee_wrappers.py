"""Looks through decorators, partials and callable instances for the function that they stand for."""

import ast
import contextlib
import functools
import inspect
import itertools
import types
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import qilbee_annotations

Function = Callable[..., Any]

MAX_LAYERS = 32
READING_METHODS = ("get", "items", "keys", "values", "copy")


def is_instance(function: Function) -> bool:
    return not isinstance(function, type) and isinstance(type(function).__call__, types.FunctionType)


def layers(function: Function) -> Iterator[Function]:
    """The function, and each one that it says it calls, outermost first."""
    for _ in range(MAX_LAYERS):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif isinstance(function, types.MethodType):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif is_instance(function):
            function = type(function).__call__
        else:
            return


def innermost(function: Function) -> Function:
    return list(layers(function))[-1]


def docstring(function: Function) -> str:
    for layer in layers(function):
        own = getattr(layer, "__dict__", {}).get("__doc__")
        if is_instance(layer) and not own:
            own = type(layer).__call__.__doc__
        elif isinstance(layer, types.FunctionType):
            own = layer.__doc__
        # These two would inherit Python's own docstrings.
        is_generic = isinstance(layer, functools.partial) or getattr(layer, "__name__", "") == "__call__"
        text = own or (None if is_generic else inspect.getdoc(layer))
        if isinstance(text, str) and text:
            return inspect.cleandoc(text)
    return ""


def held_functions(wrapper: Function) -> dict[str, Function]:
    """The functions that a closure or an instance holds, by the expressions that name them in its code."""
    held: dict[str, Any] = {}
    if isinstance(wrapper, types.FunctionType):
        for name, cell in zip(wrapper.__code__.co_freevars, wrapper.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # an empty cell
                held[name] = cell.cell_contents
    elif is_instance(wrapper):
        held = {f"self.{name}": value for name, value in getattr(wrapper, "__dict__", {}).items()}
    return {
        name: value
        for name, value in held.items()
        if value is not wrapper and callable(value) and inspect.isfunction(innermost(value))
    }


def changes(node: ast.AST, names: set[str]) -> bool:
    if isinstance(node, ast.Name):
        return node.id in names and not isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Subscript):
        return ast.unparse(node.value) in names and not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Attribute) and ast.unparse(node.value) in names and node.attr not in READING_METHODS


class Forwarding(NamedTuple):
    """How a wrapper that takes only *args and **kwargs passes them on to the function that it holds."""

    target: Function
    # The arguments that it adds: how many go before *args, and which by name.
    positions: int
    names: frozenset[str]
    # Whether its source shows that the caller's arguments arrive unchanged.
    is_exact: bool


@functools.cache
def definition(function: types.FunctionType) -> ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | None:
    """Asks the loader, since inspect would give the source of the function that a wrapper stands for."""
    names = function.__globals__
    try:
        tree = ast.parse(names["__loader__"].get_source(names["__name__"]))
    except Exception:
        return None
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)) and starred(node.args):
            first = [*getattr(node, "decorator_list", ()), node][0]
            if (first.lineno, getattr(node, "name", "<lambda>")) == (
                function.__code__.co_firstlineno,
                function.__code__.co_name,
            ):
                return node
    return None


def starred(taken: ast.arguments) -> list[str]:
    return [star + given.arg for star, given in (("*", taken.vararg), ("**", taken.kwarg)) if given]


def assigned_key(node: ast.AST) -> str | None:
    """The name in kwargs["name"] = value, or in kwargs.setdefault("name", value)."""
    key = None
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        key = node.slice
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "setdefault" and node.args:
        key = node.args[0]
    return str(key.value) if isinstance(key, ast.Constant) else None


def forwarding(wrapper: Function) -> Forwarding | None:
    held = held_functions(wrapper)
    function = type(wrapper).__call__ if is_instance(wrapper) else wrapper
    if not held or not isinstance(function, types.FunctionType):
        return None
    if function.__code__.co_argcount + function.__code__.co_kwonlyargcount > is_instance(wrapper):
        return None
    source = definition(function)
    if not source:
        return None
    body = [source.body] if isinstance(source, ast.Lambda) else source.body
    stars, nodes = starred(source.args), [node for part in body for node in ast.walk(part)]
    found, passed_to = set(), []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name, *parts = (ast.unparse(part) for part in (call.func, *call.args))
        if name not in held and parts and parts[0] in held:  # as in pool.submit(function, *args, **kwargs)
            name, *parts = parts
        leading = list(itertools.takewhile(lambda part: not part.startswith("*"), parts))
        rest = parts[len(leading) :] + [ast.unparse(keyword) for keyword in call.keywords if not keyword.arg]
        if name in held:
            found.add((name, len(leading), frozenset(k.arg for k in call.keywords if k.arg), rest == stars))
            passed_to += [name] if rest else []
    if not passed_to:
        return None
    ways = sorted(way for way in found if way[0] == passed_to[-1])
    name, positions, names, is_exact = ways[0]
    is_changed = any(changes(node, {star.lstrip("*") for star in stars}) for node in nodes)
    if is_exact and not is_changed and len(ways) == len(set(passed_to)) == 1:
        return Forwarding(held[name], positions, names, is_exact=True)
    return Forwarding(held[name], positions, names.union(filter(None, map(assigned_key, nodes))), is_exact=False)


def forwarded_to(wrapper: Function) -> Function | None:
    found = forwarding(wrapper)
    return found.target if found and found.is_exact else None


def supplied(function: Function) -> set[str]:
    """The parameters that decorators fill in, which a caller must leave out."""
    names: set[str] = set()
    for layer in reversed(list(all_layers(function))):
        found = forwarding(layer)
        if found and found.is_exact:
            names |= added_by(found, names)
    return names


def added_by(found: Forwarding, already: Collection[str] = ()) -> set[str]:
    parameters = qilbee_annotations.signature(declared(found.target)).parameters
    return {*[name for name in parameters if name not in already][: found.positions], *found.names}


def declared(function: Function, depth: int = 0) -> Function:
    """A callable with the signature that function really takes. It is function itself unless a decorator hides that."""
    if depth == MAX_LAYERS or getattr(function, "__signature__", None):
        return function
    if isinstance(function, functools.partial):
        inner = declared(function.func, depth + 1)
        return function if inner is function.func else functools.partial(inner, *function.args, **function.keywords)
    if isinstance(function, types.MethodType):
        inner = declared(function.__func__, depth + 1)
        return function if inner is function.__func__ else types.MethodType(inner, function.__self__)
    if hasattr(function, "__wrapped__"):
        inner = declared(function.__wrapped__, depth + 1)
        return function if inner is function.__wrapped__ else inner
    target = forwarded_to(function)
    return declared(target, depth + 1) if target else function


def all_layers(function: Function) -> Iterator[Function]:
    """Its layers, and those that a decorator hides."""
    for _ in range(MAX_LAYERS):
        for layer in layers(function):
            yield layer
            if not hasattr(layer, "__wrapped__") and (target := forwarded_to(layer)):
                function = target
                break
        else:
            return


def needs_positions(function: Function) -> bool:
    """Whether a decorator takes its arguments only by position, whatever the function below it allows."""
    *decorators, _ = all_layers(function)
    for layer in decorators:
        flags = getattr(getattr(layer, "__code__", None), "co_flags", 0)
        is_singledispatch = hasattr(layer, "dispatch") and hasattr(layer, "registry")
        if is_singledispatch or flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) == inspect.CO_VARARGS:
            return True
    return False


def validated(function: Function) -> Function | None:
    """The function whose arguments pydantic's validate_call checks, if that is among the decorators."""
    return next((layer.raw_function for layer in all_layers(function) if hasattr(layer, "raw_function")), None)
