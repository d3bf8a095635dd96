"""Reads the markers of an Annotated hint, and pydantic's Field: descriptions, constraints and validators."""

import contextlib
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from qilbee_hints import is_field
from qilbee_results import is_a
from qilbee_shapes import JSON, KINDS, Array, BuildError, Dictionary, Noted, Remark, Schema, Shape, View, with_notes
from qilbee_values import as_json

Marker = Any
# Gives the shape in which pydantic applies some markers to another.
Validate = Callable[[list[Marker], Shape], Shape]

JSON_TYPES: dict[type, str] = {**KINDS, list: "array", dict: "object"}
EXTRA_KEYWORDS = {"enum": list, "format": str, "examples": list, "example": object, "deprecated": bool}


class Rule(NamedTuple):
    """What a constraint of annotated_types means."""

    attribute: str
    holds: Callable[[Any, Any], object]
    words: str
    # The schema's keyword, for each JSON type that has one.
    keywords: dict[str, str]


def for_numbers(keyword: str) -> dict[str, str]:
    return {"integer": keyword, "number": keyword}


def for_lengths(prefix: str) -> dict[str, str]:
    return {"string": prefix + "Length", "array": prefix + "Items", "object": prefix + "Properties"}


def is_multiple(value: object, step: object) -> bool:
    """Goes by the digits, as the schema does: 0.3 is a multiple of 0.1."""
    return Fraction(str(value)) % Fraction(str(step)) == 0


RULES = {
    "Gt": Rule("gt", operator.gt, "be greater than {}", for_numbers("exclusiveMinimum")),
    "Ge": Rule("ge", operator.ge, "be at least {}", for_numbers("minimum")),
    "Lt": Rule("lt", operator.lt, "be less than {}", for_numbers("exclusiveMaximum")),
    "Le": Rule("le", operator.le, "be at most {}", for_numbers("maximum")),
    "MultipleOf": Rule("multiple_of", is_multiple, "be a multiple of {}", for_numbers("multipleOf")),
    "MinLen": Rule("min_length", lambda value, n: len(value) >= n, "have a length of at least {}", for_lengths("min")),
    "MaxLen": Rule("max_length", lambda value, n: len(value) <= n, "have a length of at most {}", for_lengths("max")),
    "Predicate": Rule("func", lambda value, test: test(value), "pass {}", {}),
}


class Constraint(NamedTuple):
    rule: Rule
    limit: Any

    def __str__(self) -> str:
        return self.rule.words.format(
            getattr(self.limit, "__name__", "its test") if callable(self.limit) else self.limit
        )

    def keywords(self, shape: Shape) -> dict[str, str]:
        is_number = type(self.limit) in (int, float) and math.isfinite(self.limit)
        # The length of a file is not that of the JSON which carries it.
        return self.rule.keywords if is_number and "file" not in shape.name.split(" | ") else {}

    def suits(self, shape: Shape) -> bool:
        """False for one that no value of the shape could be checked against, such as a minimum for a list."""
        samples: tuple[JSON, ...] = (0,) if "number" in self.rule.keywords else ("", [], {})
        is_keyword = self.rule.keywords and type(self.limit) in (int, float)
        return not (is_keyword and shape.plain) or any(map(shape.fits, samples))


def in_words(constraints: list[Constraint]) -> Schema:
    return {"description": Remark(" ".join(f"It must {each}." for each in constraints))} if constraints else {}


def constraint(marker: Marker) -> Constraint | None:
    for name, rule in RULES.items():
        if is_a(marker, "annotated_types", name):
            return Constraint(rule, getattr(marker, rule.attribute))
    return None


class Constrained(Noted):
    """A shape with constraints of annotated_types, which a tool may use without pydantic."""

    def __init__(self, target: Shape, constraints: list[Constraint], delegated: bool) -> None:
        super().__init__(target, {})
        self.constraints, self.delegated, self.plain = constraints, delegated, False

    def schema(self, view: View) -> Schema:
        schema = self.target.schema(view)
        choices = [choice for choice in schema.get("anyOf", [schema]) if choice.get("type") != "null"]
        unsaid = []
        for each in self.constraints:
            keywords = each.keywords(self.target)
            for choice in choices:
                for keyword in (keyword for kind, keyword in keywords.items() if choice.get("type", kind) == kind):
                    strictest = max if keyword.startswith(("min", "exclusiveMin")) else min
                    choice[keyword] = strictest(each.limit, choice.get(keyword, each.limit))
            if not keywords or any("type" in choice and choice["type"] not in keywords for choice in choices):
                unsaid.append(each)
        return schema if view.output else with_notes(schema, in_words(unsaid))

    def build(self, value: JSON) -> object:
        built = self.target.build(value)
        if built is None or self.delegated:
            return built
        kind = JSON_TYPES.get(type(built))
        for each in self.constraints:
            keywords, limit = each.keywords(self.target), each.limit
            if kind and keywords and kind not in keywords:  # as in the schema, a minimum says nothing of a text
                continue
            if is_a(built, "decimal", "Decimal") and isinstance(limit, float):
                limit = Fraction(str(limit)) if math.isfinite(limit) else limit
            with contextlib.suppress(TypeError, ValueError):  # as when only one of two times has a zone
                if each.rule.holds(built, limit):
                    continue
            raise BuildError(self.name, f"got {value!r:.80} (it must {each})")
        return built


def flatten(markers: Iterable[Marker]) -> Iterator[Marker]:
    for marker in markers:
        if is_field(marker):
            yield from flatten(marker.metadata)
            yield marker
        elif getattr(marker, "__is_annotated_types_grouped_metadata__", False) is True:
            yield from flatten(marker)
        elif marker is not None:
            yield marker


def notes_of(marker: Marker) -> Schema | None:
    """The schema keywords of a marker that only informs, or else None."""
    text = marker if isinstance(marker, str) else getattr(marker, "documentation", None)
    if isinstance(text, str):
        return {"description": text}
    if is_a(marker, "annotated_types", "Unit"):
        return {"description": Remark(f"The unit is {marker.unit}.")}
    if not is_field(marker):
        return None
    given = {"examples": marker.examples, "deprecated": bool(getattr(marker, "deprecated", None))}
    notes: Schema = {"description": marker.description} if marker.description else {}
    extra = marker.json_schema_extra if isinstance(marker.json_schema_extra, dict) else {}
    for keyword, value in ({key: value for key, value in given.items() if value} | extra).items():
        # What is given as extra is often no valid schema, as with required=True.
        if isinstance(value, EXTRA_KEYWORDS.get(keyword, ())):
            with contextlib.suppress(ValueError):
                notes[keyword] = as_json(value)
    return notes


def is_pydantics(marker: Marker) -> bool:
    hooks = ("__get_pydantic_core_schema__", "__get_pydantic_json_schema__")
    is_known = type(marker).__module__.startswith("pydantic.") or any(hasattr(marker, hook) for hook in hooks)
    return is_known and "pydantic" in sys.modules


def apply(shape: Shape, markers: Iterable[Marker], validated: Validate, *, delegated: bool) -> Shape:
    """The shape under its markers. delegated says that validate_call will check them."""
    checks: list[Marker] = []
    notes: list[Schema] = []
    for marker in flatten(markers):
        informs, bound = notes_of(marker), constraint(marker)
        if informs is not None:
            notes.append(informs)
            if is_field(marker) and marker.discriminator:
                checks.append(sys.modules["pydantic"].Field(discriminator=marker.discriminator))
        elif (bound.suits(shape) or any(map(is_pydantics, checks))) if bound else is_pydantics(marker):
            checks.append(marker)
        else:
            if isinstance(getattr(marker, "help", None), str):
                notes.append({"description": marker.help})
            name = getattr(marker, "__name__", type(marker).__name__)
            notes.append({"description": Remark(f"Its marker {name} is not applied.")})
    shape = checked(shape, checks, validated, delegated)
    # Remarks go last, so that a later description replaces only an earlier one.
    for each in sorted(notes, key=lambda each: isinstance(each.get("description"), Remark)):
        shape = Noted(shape, each)
    return shape


def checked(shape: Shape, checks: list[Marker], validated: Validate, delegated: bool) -> Shape:
    if not checks:
        return shape
    constraints = [found for found in map(constraint, checks) if found]
    # A bound on plain JSON, or a container's length, is only a schema keyword. The value then stays as it was sent.
    is_simple = len(constraints) == len(checks) and (shape.plain or isinstance(shape, (Array, Dictionary)))
    if is_simple or "pydantic" not in sys.modules:
        return Constrained(shape, constraints, delegated)
    unsaid = [each for each in constraints if not each.keywords(shape)]
    return Noted(validated(checks, shape), in_words(unsaid))


def alias(fields: list[Marker]) -> str | None:
    for field in reversed(fields):
        given = field.validation_alias or field.alias
        for choice in getattr(given, "choices", [given]):
            if isinstance(choice, str):
                return choice
    return None


def default(field: Marker, shape: Shape, arguments: dict[str, object]) -> object:
    if getattr(field, "default_factory_takes_validated_data", False):
        value = field.default_factory(arguments)
    else:
        value = field.get_default(call_default_factory=True)
    return shape.build(value) if field.validate_default and shape.fits(value) else value
