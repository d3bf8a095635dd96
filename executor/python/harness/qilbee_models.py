"""The shapes that pydantic validates and describes: its models, its types, and hints with its markers."""

import contextlib
import functools
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from qilbee_files import FILE_FORMATS, file_schema, stored_schema
from qilbee_results import FILE_CLASSES
from qilbee_shapes import JSON, BuildError, Remark, Schema, Shape, View, with_notes

Adapter = Any  # a pydantic.TypeAdapter, or None

SUBSCHEMA = ("items", "additionalProperties", "propertyNames", "contains")
SUBSCHEMA_LISTS = ("anyOf", "allOf", "prefixItems")
# The frameworks' classes whose instances may leave as files.
FILE_TITLES = {"BinaryContent", "BinaryImage", *(name for (_, name), kind in FILE_CLASSES.items() if kind == "block")}
# Titles only repeat names, and the others refer to what inlining removes.
DROPPED = ("$defs", "$ref", "discriminator", "title")
# Validators that get a value before it is of its hinted type.
EARLY_VALIDATORS = ("BeforeValidator", "WrapValidator", "PlainValidator")
MAX_RE2_REPEATS = 1000
# Special groups, possessive repeats, class operators, and any escape that RE2 lacks or reads as ASCII only.
BEYOND_RE2 = re.compile(r"\(\?(?!:|P<|[ims]+[:)])|[*+?}]\+|\{,|\[\[|&&|--|\\[^dDsSnrtfvA!-/:-@\[-`{-~]")


def suits_re2(pattern: str) -> bool:
    """Errs towards no, which loses little: pydantic still applies the pattern."""
    if BEYOND_RE2.search(pattern):
        return False
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return math.prod(max(int(count), 1) for count in re.findall(r"(\d+),?\}", pattern)) <= MAX_RE2_REPEATS


class Inliner:
    """Rewrites pydantic's schema as one that the validator takes."""

    def __init__(self, definitions: dict[str, Schema], view: View, *, files: bool = True) -> None:
        self.definitions, self.view, self.files = definitions, view, files

    def inline(self, given: JSON) -> JSON:
        if not isinstance(given, dict):
            return given
        if self.view.output and given.get("title") in FILE_TITLES:
            return {}
        schema = {key: value for key, value in given.items() if key not in DROPPED and not is_unbounded(value)}
        # Once a choice is loosened, a value may fit two.
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if "pattern" in schema and not suits_re2(schema["pattern"]):
            del schema["pattern"]
        if not all(map(suits_re2, schema.get("patternProperties", ()))):
            del schema["patternProperties"]
            schema.pop("additionalProperties", None)
        for keyword, value in schema.items():
            if keyword in SUBSCHEMA:
                schema[keyword] = self.inline(value)
            elif keyword in SUBSCHEMA_LISTS:
                schema[keyword] = [self.inline(member) for member in value]
            elif keyword in ("properties", "patternProperties"):
                schema[keyword] = {name: self.inline(member) for name, member in value.items()}
        if self.files and schema.get("format") in FILE_FORMATS:
            notes = {key: schema[key] for key in ("description", "default") if key in schema}
            # A path that names no file stays text, as does what a serializer writes.
            file = {"anyOf": [stored_schema(), {"type": "string"}]} if self.view.output else file_schema()
            return with_notes(file, notes)
        return self.definition(given["$ref"]) | schema if "$ref" in given else schema

    def definition(self, reference: str) -> Schema:
        target = self.definitions.get(reference.removeprefix("#/$defs/"), {})
        return self.view.expand(reference, lambda: self.inline(target))


def is_unbounded(value: JSON) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


class Model(Shape):
    plain = False

    def __init__(self, kind: type[Any], contents: Callable[[], Shape]) -> None:
        self.kind, self.name, self.contents = kind, kind.__name__, contents

    def schema(self, view: View) -> Schema:
        try:
            given = self.kind.model_json_schema(mode="serialization" if view.output else "validation")
        except Exception:  # a field of an arbitrary type has no schema
            return {}
        return dict(Inliner(given.get("$defs", {}), view).inline(given))

    def fits(self, value: JSON) -> bool:
        return isinstance(value, dict) or "root" in self.kind.model_fields

    def prepare(self, value: JSON) -> object:
        return self.contents().prepare(value)

    def build(self, value: JSON) -> object:
        try:
            # A strict model would refuse a date as text, which is the only way that JSON has.
            return self.kind.model_validate(self.prepare(value), strict=False)
        except ValueError as error:
            raise BuildError(self.name, complaints(error)) from error


class Validated(Shape):
    """A hint that is not a model, which pydantic validates. target is its shape without pydantic."""

    plain = False

    def __init__(self, hint: object, markers: Sequence[object], target: Shape) -> None:
        self.hint, self.markers, self.target, self.name = hint, markers, target, target.name
        self.takes_raw = any(type(marker).__name__ in EARLY_VALIDATORS for marker in markers)

    @functools.cached_property
    def adapter(self) -> Adapter:
        """None if pydantic cannot build the type, as with an ndarray, or a typing.TypedDict before Python 3.12."""
        return adapter_of(self.hint, self.markers)

    @functools.cached_property
    def fallback(self) -> Adapter:
        """Applies the markers to what target builds. None if pydantic cannot do that either."""
        return adapter_of(Any, [sys.modules["pydantic"].BeforeValidator(self.target.build), *self.markers])

    def schema(self, view: View) -> Schema:
        # pydantic does not write the output, so its serializers say nothing about it.
        if view.output:
            return self.target.schema(view)
        if self.adapter:
            with contextlib.suppress(Exception):
                given = self.adapter.json_schema()
                return dict(Inliner(given.get("$defs", {}), view).inline(given))
        notes = {} if self.adapter or self.fallback else {"description": Remark("pydantic cannot apply its markers.")}
        return with_notes(self.target.schema(view), notes)

    def fits(self, value: JSON) -> bool:
        return self.takes_raw or self.target.fits(value)

    def prepare(self, value: JSON) -> object:
        return self.target.prepare(value)

    def build(self, value: JSON) -> object:
        try:
            if self.adapter:
                return self.adapter.validate_python(self.prepare(value), strict=False)
            return self.fallback.validate_python(value) if self.fallback else self.target.build(value)
        except ValueError as error:
            raise BuildError(self.name, complaints(error)) from error


class Delegated(Validated):
    """A hint that validate_call will validate. Its validators must not run twice."""

    def build(self, value: JSON) -> object:
        # The constructor of a pydantic dataclass runs its validators too.
        if self.takes_raw or hasattr(self.hint, "__pydantic_validator__"):
            return self.prepare(value)
        return self.target.build(value)


def adapter_of(hint: object, markers: Sequence[object]) -> Adapter:
    # pydantic's own engine refuses a pattern that looks ahead or behind.
    for config in (None, {"regex_engine": "python-re"}):
        with contextlib.suppress(Exception):
            adapter = sys.modules["pydantic"].TypeAdapter(
                Annotated[(hint, *markers)] if markers else hint, config=config
            )
            return adapter if getattr(adapter, "pydantic_complete", True) else None
    return None


def refused_arguments(error: Exception, function: Callable[..., object]) -> bool:
    """Whether validate_call raised the error about the arguments of function, and not in its body or of its result."""
    if type(error).__name__ != "ValidationError" or not hasattr(error, "errors"):
        return False
    import traceback

    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(frame.f_code is getattr(function, "__code__", None) for frame in frames):
        return False
    # The two validations raise the same error. Only the second has the function's result in hand.
    last = frames[-1]
    in_pydantic = last.f_globals.get("__name__", "").endswith("._validate_call")
    return in_pydantic and last.f_code.co_name == "__call__" and "res" not in last.f_locals


def complaints(error: ValueError) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in error.errors()[:5])
