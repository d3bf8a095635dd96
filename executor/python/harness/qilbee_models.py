"""The shape of a pydantic model, which validates and describes itself."""

import math
import re
from collections.abc import Callable
from typing import Any

from qilbee_files import file_schema
from qilbee_shapes import JSON, BuildError, Schema, Shape, View

SUBSCHEMA = ("items", "additionalProperties", "propertyNames", "contains")
SUBSCHEMA_LISTS = ("anyOf", "allOf", "prefixItems")
FILE_FORMATS = ("binary", "path", "file-path")
# Titles only repeat names, and the others refer to what inlining removes.
DROPPED = ("$defs", "$ref", "discriminator", "title")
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

    def __init__(self, definitions: dict[str, Schema], view: View) -> None:
        self.definitions, self.view = definitions, view

    def inline(self, given: JSON) -> JSON:
        if not isinstance(given, dict):
            return given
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
        if not self.view.output and schema.get("format") in FILE_FORMATS:
            return file_schema() | {key: schema[key] for key in ("description", "default") if key in schema}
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
            raise BuildError(self.name, complaints(error)) from None


def complaints(error: ValueError) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in error.errors()[:5])
