"""Reads type hints as shapes. What it does not recognise accepts any JSON, and its schema says so."""

import collections
import contextlib
import functools
import inspect
import json
import sys
import types
import typing
from collections import abc
from collections.abc import Callable
from typing import Any

import qilbee_annotations
import qilbee_job
import qilbee_values
import qilbee_wrappers
from qilbee_results import file_kind, is_model
from qilbee_shapes import (
    ANY,
    KINDS,
    Array,
    BuildError,
    Dictionary,
    Field,
    Fields,
    Items,
    NamedRow,
    Opaque,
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


def is_field(value: object) -> bool:
    """Whether it is what pydantic 2's Field returns."""
    return isinstance(value, getattr(sys.modules.get("pydantic.fields"), "FieldInfo", ())) and hasattr(
        value, "metadata"
    )


def module_names(owner: object) -> dict[str, Any]:
    return vars(sys.modules.get(getattr(owner, "__module__", "")) or sys.modules[qilbee_job.MODULE])


class Hints:
    """Reads the hints of one scope: a function's, or a class's with its type arguments."""

    def __init__(self, names: dict[str, Any], numbers: qilbee_values.WrittenNumbers) -> None:
        self.names, self.numbers = names, numbers
        self.variables: dict[object, Shape] = {}
        self.aliases: dict[object, Recursion] = {}
        # Whether validate_call will apply these hints' markers.
        self.delegated = False

    def within(self, owner: object, variables: dict[object, Shape]) -> "Hints":
        own = {name: value for name, value in vars(owner).items() if isinstance(value, type)}
        parameters = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
        hints = Hints(module_names(owner) | own | parameters, self.numbers)
        hints.variables = variables
        # pydantic validates a dict or a tuple again, and trusts an instance of a dataclass.
        hints.delegated = self.delegated and not hasattr(owner, "__dataclass_fields__")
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
            return Opaque(text)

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
        if isinstance(hint, Shape):
            return hint
        if hint is Any or hint is object or hint is inspect.Parameter.empty:
            return ANY
        origin: Hint = typing.get_origin(hint) or hint
        parts = typing.get_args(hint)
        if hint is None:
            return NULL
        if isinstance(hint, typing.TypeVar):
            return self.variables.get(hint, Opaque(hint.__name__) if hint.__bound__ or hint.__constraints__ else ANY)
        if qualifier(hint) == "Annotated":
            return self.marked(parts[0], parts[1:])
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
            if (origin.__module__, origin.__name__) == ("pydantic.types", "JsonValue"):
                return ANY
            return self.alias(origin, lambda: self.shape(origin.__value__[parts] if parts else origin.__value__))
        if not isinstance(origin, type):
            return Opaque(getattr(origin, "__name__", str(origin)))
        if origin is tuple and Ellipsis not in parts and hint not in (tuple, typing.Tuple):  # noqa: UP006
            items = [self.shape(part) for part in parts if part != ()]
            return Row(items, len(items))
        if origin is typing.IO and parts == (bytes,):
            origin = typing.BinaryIO
        if kind := file_kind(origin):
            import qilbee_files

            return qilbee_files.shape_of(origin, kind, lambda: self.of_class(hint, origin, parts))
        return self.of_class(hint, origin, parts)

    def of_class(self, hint: Hint, origin: type, parts: tuple[Hint, ...]) -> Shape:
        shape = self.container(origin, parts) or self.record(origin, parts) or self.single(origin, parts)
        is_pydantics = hasattr(origin, "__get_pydantic_core_schema__") or hasattr(origin, "__pydantic_validator__")
        if is_pydantics and not is_model(origin) and "pydantic" in sys.modules:
            return self.validated(hint, [], shape)
        return shape

    def marked(self, hint: Hint, markers: abc.Iterable[object]) -> Shape:
        import qilbee_markers

        validated = functools.partial(self.validated, self.evaluate(hint))
        return qilbee_markers.apply(self.shape(hint), markers, validated, delegated=self.delegated)

    def validated(self, hint: Hint, markers: list[object], shape: Shape) -> Shape:
        import qilbee_models

        if not self.delegated:
            return qilbee_models.Validated(hint, markers, shape)
        return qilbee_models.Delegated(hint, markers, shape)

    def container(self, kind: type, parts: tuple[Hint, ...]) -> Shape | None:
        first, second, *_ = *parts, Any, Any
        if kind in ARRAYS:
            return Array(ARRAYS[kind], self.shape(first))
        if kind in OBJECTS:
            return Dictionary(OBJECTS[kind], self.shape(first), self.shape(second))
        if kind is collections.Counter:
            return Dictionary(kind, self.shape(first), self.shape(int))
        if kind in (abc.Iterable, abc.Collection):
            # A string or an object is iterable too, so only items that need building ask for an array.
            item = self.shape(first)
            return Items(item) if item.plain else Array(list, item)
        return None

    def single(self, kind: type, parts: tuple[Hint, ...]) -> Shape:
        if kind is int:
            return qilbee_values.Integer(self.numbers)
        if kind in KINDS:
            return Scalar(kind)
        return qilbee_values.shape_of(kind, parts, self.numbers)

    def record(self, kind: type[Any], parts: tuple[Hint, ...]) -> Shape | None:
        if is_model(kind):
            import qilbee_models

            return qilbee_models.Model(kind, functools.cache(lambda: self.within(kind, {}).model_contents(kind)))
        variables = dict(zip(getattr(kind, "__parameters__", ()), map(self.shape, parts), strict=False))
        if hasattr(kind, "__dataclass_fields__"):
            return Record(kind, lambda output: self.dataclass_fields(kind, variables, output))
        if issubclass(kind, dict) and hasattr(kind, "__required_keys__"):
            return Record(kind, lambda output: self.within(kind, variables).typed_dict_fields(kind, output))
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return NamedRow(kind, lambda _: self.within(kind, variables).parameters(kind))
        return None

    def member(self, name: str, hint: Hint, default: object, outer: abc.Iterable[object] = ()) -> tuple[str, Field]:
        """A parameter as a member of an object, with what any pydantic Field in its hint or default says."""
        written = self.evaluate(hint)
        base, *markers = typing.get_args(written) if qualifier(written) == "Annotated" else (hint,)
        markers += outer
        if is_field(default):
            markers, default = [*markers, default], inspect.Parameter.empty
        infos = [marker for marker in markers if is_field(marker)]
        if not infos:
            return name, self.field(self.marked(base, markers) if markers else self.shape(hint), default)
        import qilbee_markers

        shape, key = self.marked(base, markers), qilbee_markers.alias(infos) or name
        source = next((info for info in reversed(infos) if not info.is_required()), None)
        if default is not inspect.Parameter.empty or source is None:
            field = self.field(shape, default)
        else:
            field = Field(shape, False, {}) if source.default_factory else self.field(shape, source.default)
            field = field._replace(make_default=functools.partial(qilbee_markers.default, source, shape))
        return key, field._replace(parameter=name)

    def field(self, shape: Shape, default: object) -> Field:
        notes = Schema()
        # "limit: int = None" is common, and means that None is allowed.
        if default is None and not shape.fits(None):
            shape = Union([shape, NULL])
        if type(default) in KINDS or not (shape.plain or isinstance(default, (type, abc.Iterator))):
            with contextlib.suppress(ValueError):
                notes["default"] = qilbee_values.as_json(default)
        return Field(shape, default is inspect.Parameter.empty, notes)

    def parameters(self, function: Callable[..., object]) -> Fields:
        named: dict[str, Field] = {}
        others = None
        for name, parameter in qilbee_annotations.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                others, hint = self.shape(parameter.annotation), self.evaluate(parameter.annotation)
                if getattr(typing.get_origin(hint), "__name__", "") == "Unpack":
                    unpacked = self.shape(typing.get_args(hint)[0])
                    if isinstance(unpacked, Record):
                        named, others = named | unpacked.fields.named, ANY
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                key, field = self.member(name, parameter.annotation, parameter.default)
                named[key] = field
        return Fields(named, others)

    def dataclass_fields(self, kind: type, variables: dict[object, Shape], output: bool) -> Fields:
        import dataclasses

        hints = self.within(kind, variables)
        if not output:
            return hints.parameters(kind)
        shapes = {
            field.name: hints.member(field.name, field.type, field.default)[1].shape
            for field in dataclasses.fields(kind)
        }
        return Fields({name: Field(shape, True, {}) for name, shape in shapes.items()})

    def typed_dict_fields(self, kind: type[Any], output: bool) -> Fields:
        named = {}
        for name, written in qilbee_annotations.of_class(kind).items():
            hint, required = self.evaluate(written), name in kind.__required_keys__
            # The class cannot see a qualifier that is inside a string.
            markers: list[object] = []
            while found := qualifier(hint):
                required = {"Required": True, "NotRequired": False}.get(found, required)
                hint, *inner = typing.get_args(hint)
                markers = inner + markers
            key, field = self.member(name, hint, inspect.Parameter.empty, markers)
            named[name if output else key] = field._replace(required=required and field.required)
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

    def __init__(self, outermost: Callable[..., object]) -> None:
        self.function, self.numbers = qilbee_wrappers.declared(outermost), qilbee_values.WrittenNumbers()
        self.outermost = outermost
        self.validated = qilbee_wrappers.validated(outermost)
        self.hints = Hints(module_names(qilbee_wrappers.innermost(self.function)), self.numbers)
        self.hints.delegated = self.validated is not None
        self.input = Record(self.function, lambda _: self.hints.parameters(self.function))

    @functools.cached_property
    def output(self) -> Shape:
        # A decorator that hides its function makes no promise to return what that returns.
        if self.function is not self.outermost:
            return ANY
        if isinstance(self.function, type):
            return self.hints.shape(self.function)
        return self.hints.shape(qilbee_annotations.signature(self.function).return_annotation)

    def arguments(self, request_text: str) -> dict[str, object]:
        sent = json.loads(request_text, parse_float=self.numbers.parse)["input"]
        try:
            members = self.input.build_members(sent)
        except BuildError as error:
            raise qilbee_job.InputError(f"input{error.place[:200]} {error}") from error.__cause__
        # validate_call reads aliases and Field defaults itself.
        return members if self.validated else self.input.arguments(members)

    def take_positional(self, arguments: dict[str, object]) -> list[object]:
        """Takes out of arguments those that cannot be passed by name."""
        parameters = qilbee_annotations.signature(self.function).parameters.values()
        taken = [p for p in parameters if p.kind is p.POSITIONAL_ONLY]
        if qilbee_wrappers.needs_positions(self.outermost):
            taken += [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        if taken:
            supplied = qilbee_wrappers.supplied(self.outermost)
            taken = [p for p in taken if p.name not in supplied]
        while taken and taken[-1].name not in arguments:
            taken.pop()
        return [arguments.pop(parameter.name, parameter.default) for parameter in taken]
