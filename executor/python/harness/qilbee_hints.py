"""Reads type hints as shapes. What it does not recognise accepts any JSON."""

import collections
import contextlib
import functools
import inspect
import json
import os
import sys
import types
import typing
from collections import abc
from collections.abc import Callable
from typing import Any

import qilbee_annotations
import qilbee_job
import qilbee_values
from qilbee_results import is_model
from qilbee_shapes import (
    ANY,
    KINDS,
    Array,
    BuildError,
    Dictionary,
    Field,
    Fields,
    NamedRow,
    Record,
    Recursion,
    Row,
    Scalar,
    Schema,
    Shape,
    Union,
)

Hint = Any

LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterator, abc.Generator)
ASYNC_LISTS = (abc.AsyncIterator, abc.AsyncGenerator, abc.AsyncIterable)
ARRAYS: dict[type, type] = {
    **dict.fromkeys(LISTS + ASYNC_LISTS, list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    **{kind: kind for kind in (tuple, frozenset, collections.deque)},
}
OBJECTS: dict[type, type] = {
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), dict),
    **{kind: kind for kind in (collections.OrderedDict, collections.defaultdict)},
}
# By name, since typing_extensions has its own.
QUALIFIERS = ("Annotated", "Required", "NotRequired", "ReadOnly", "Final")
NULL = Scalar(type(None))


def qualifier(hint: Hint) -> str:
    name = getattr(typing.get_origin(hint), "__name__", "")
    return name if name in QUALIFIERS else ""


def module_names(owner: object) -> dict[str, Any]:
    return vars(sys.modules.get(getattr(owner, "__module__", "")) or sys.modules[qilbee_job.MODULE])


class Hints:
    """Reads the hints of one scope: a function's, or a class's with its type arguments."""

    def __init__(self, names: dict[str, Any], numbers: qilbee_values.WrittenNumbers) -> None:
        self.names, self.numbers = names, numbers
        self.variables: dict[object, Shape] = {}
        self.aliases: dict[object, Recursion] = {}

    def within(self, owner: object, variables: dict[object, Shape]) -> "Hints":
        own = {name: value for name, value in vars(owner).items() if isinstance(value, type)}
        parameters = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
        hints = Hints(module_names(owner) | own | parameters, self.numbers)
        hints.variables = variables
        return hints

    def evaluate(self, hint: Hint) -> Hint:
        text = getattr(hint, "__forward_arg__", hint)
        if not isinstance(text, str):
            return hint
        try:
            try:
                return eval(text, self.names)
            except NameError:
                import qilbee_imports

                return eval(text, qilbee_imports.standard_names(text) | self.names)
        except Exception:
            return Any

    def alias(self, key: object, read: Callable[[], Shape]) -> Shape:
        if key in self.aliases:
            return self.aliases[key]
        recursion = self.aliases[key] = Recursion()
        shape = read()
        del self.aliases[key]
        if shape is not recursion:
            recursion.target = shape
        return shape

    def shape(self, hint: Hint) -> Shape:
        if isinstance(hint, (str, typing.ForwardRef)):
            return self.alias(getattr(hint, "__forward_arg__", hint), lambda: self.shape(self.evaluate(hint)))
        origin: Hint = typing.get_origin(hint) or hint
        parts = typing.get_args(hint)
        if hint is None:
            return NULL
        if isinstance(hint, typing.TypeVar):
            return self.variables.get(hint, ANY)
        if qualifier(hint):
            return self.shape(parts[0])
        if origin is typing.Literal:
            return qilbee_values.choice("Literal", parts)
        if origin is typing.Union or origin is types.UnionType:
            return Union([self.shape(part) for part in parts]) if parts else ANY
        if hasattr(hint, "__supertype__"):
            return self.shape(hint.__supertype__)
        if type(hint).__name__ == "InitVar":
            return self.shape(hint.type)
        if type(origin).__name__ == "TypeAliasType":
            return self.alias(origin, lambda: self.shape(origin.__value__[parts] if parts else origin.__value__))
        if not isinstance(origin, type):
            return ANY
        if origin is tuple and Ellipsis not in parts and hint not in (tuple, typing.Tuple):  # noqa: UP006
            items = [self.shape(part) for part in parts if part != ()]
            return Row(items, len(items))
        return self.container(origin, parts) or self.record(origin, parts) or self.single(origin, parts)

    def container(self, kind: type, parts: tuple[Hint, ...]) -> Shape | None:
        first, second, *_ = *parts, Any, Any
        if kind in ARRAYS:
            return Array(ARRAYS[kind], self.shape(first))
        if kind in OBJECTS:
            return Dictionary(OBJECTS[kind], self.shape(first), self.shape(second))
        if kind is collections.Counter:
            return Dictionary(kind, self.shape(first), Scalar(int))
        if kind in (abc.Iterable, abc.Collection):
            # A string or an object is iterable too, so only items that need building ask for an array.
            item = self.shape(first)
            return ANY if item.plain else Array(list, item)
        return None

    def single(self, kind: type, parts: tuple[Hint, ...]) -> Shape:
        if kind in KINDS:
            return Scalar(kind)
        if kind in (bytes, bytearray):
            import qilbee_files

            return qilbee_files.File(kind)
        if kind is os.PathLike or qilbee_values.extends(kind, "pathlib", "PurePath"):
            import pathlib

            import qilbee_files

            return qilbee_files.SavedFile(pathlib.Path if kind is os.PathLike else kind)
        return qilbee_values.shape_of(kind, parts, self.numbers)

    def record(self, kind: type[Any], parts: tuple[Hint, ...]) -> Shape | None:
        if is_model(kind):
            import qilbee_models

            return qilbee_models.Model(kind, functools.cache(lambda: self.within(kind, {}).model_contents(kind)))
        variables = dict(zip(getattr(kind, "__parameters__", ()), map(self.shape, parts), strict=False))
        if hasattr(kind, "__dataclass_fields__"):
            return Record(kind, lambda output: self.dataclass_fields(kind, variables, output))
        if issubclass(kind, dict) and hasattr(kind, "__required_keys__"):
            return Record(kind, lambda _: self.within(kind, variables).typed_dict_fields(kind))
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return NamedRow(kind, lambda _: self.within(kind, variables).parameters(kind))
        return None

    def field(self, hint: Hint, default: object) -> Field:
        shape, notes = self.shape(hint), Schema()
        # "limit: int = None" is common, and means that None is allowed.
        if default is None and not shape.fits(None):
            shape = Union([shape, NULL])
        if type(default) in KINDS or not (shape.plain or isinstance(default, (type, abc.Iterator))):
            with contextlib.suppress(ValueError):
                notes["default"] = qilbee_values.as_json(default)
        return Field(shape, default is inspect.Parameter.empty, notes)

    def parameters(self, function: Callable[..., object]) -> Fields:
        named, others = {}, None
        for name, parameter in qilbee_annotations.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                others = self.shape(parameter.annotation)
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                named[name] = self.field(parameter.annotation, parameter.default)
        return Fields(named, others)

    def dataclass_fields(self, kind: type, variables: dict[object, Shape], output: bool) -> Fields:
        import dataclasses

        hints = self.within(kind, variables)
        if not output:
            return hints.parameters(kind)
        shapes = {field.name: hints.field(field.type, field.default).shape for field in dataclasses.fields(kind)}
        return Fields({name: Field(shape, True, {}) for name, shape in shapes.items()})

    def typed_dict_fields(self, kind: type[Any]) -> Fields:
        named = {}
        for name, written in qilbee_annotations.of_class(kind).items():
            hint, required = self.evaluate(written), name in kind.__required_keys__
            # The class cannot see a qualifier that is inside a string.
            while found := qualifier(hint):
                required = {"Required": True, "NotRequired": False}.get(found, required)
                hint = typing.get_args(hint)[0]
            named[name] = Field(self.shape(hint), required, {})
        return Fields(named)

    def model_contents(self, kind: type[Any]) -> Shape:
        if getattr(kind, "__pydantic_root_model__", False):
            return self.shape(kind.model_fields["root"].annotation)
        named = {
            key: Field(self.shape(field.annotation), False, {})
            for name, field in kind.model_fields.items()
            for key in (name, field.validation_alias)
            if isinstance(key, str)
        }
        return Record(kind, lambda _: Fields(named))


class Signature:
    """The shapes of a function's input and output."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self.numbers = function, qilbee_values.WrittenNumbers()
        self.hints = Hints(module_names(function), self.numbers)
        self.input = Record(function, lambda _: self.hints.parameters(function))

    @functools.cached_property
    def output(self) -> Shape:
        return self.hints.shape(qilbee_annotations.signature(self.function).return_annotation)


def build_arguments(function: Callable[..., object], request_text: bytes) -> dict[str, object]:
    signature = Signature(function)
    sent = json.loads(request_text, parse_float=signature.numbers.parse)["input"]
    try:
        return signature.input.build_members(sent)
    except BuildError as error:
        raise ValueError(f"input{error.place[:200]} {error}") from None
