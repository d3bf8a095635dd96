"""A shape is what a type hint means for JSON: its schema, and how a value is built.
These are the shapes that hold others. qilbee_hints makes shapes from hints."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

Schema = dict[str, Any]
JSON = Any

KINDS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
# Each use of a class repeats its schema, so classes that all refer to each other would pass any limit of size.
MAX_EXPANSIONS = 150


class BuildError(Exception):
    """Gathers the place of the value at fault as it rises."""

    def __init__(self, wanted: str, reason: object) -> None:
        super().__init__(f"is not a valid {wanted}: {reason}")
        self.place = ""


class View:
    """The state of writing one schema, for an input or for an output."""

    def __init__(self, *, output: bool) -> None:
        self.output = output
        self.open: list[object] = []
        self.expansions = 0

    def expand(self, definition: object, write: Callable[[], Schema]) -> Schema:
        """Cuts recursion off, since the validator refuses a schema that refers to itself."""
        if definition in self.open or self.expansions == MAX_EXPANSIONS:
            return {}
        self.expansions += 1
        self.open.append(definition)
        try:
            return write()
        finally:
            self.open.pop()


def is_kind(value: JSON, kind: str) -> bool:
    found = KINDS.get(type(value)) or ("array" if isinstance(value, list) else "object")
    if (found, kind) == ("number", "integer"):
        return bool(value.is_integer())
    return found == kind or (found, kind) == ("integer", "number")


def any_of(choices: Iterable[Schema]) -> Schema:
    distinct: list[Schema] = []
    for choice in choices:
        distinct += [s for s in (choice["anyOf"] if list(choice) == ["anyOf"] else [choice]) if s not in distinct]
    if not all(distinct):
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


class Remark(str):
    """A description that Qilbee wrote. An author's own goes before it, and does not replace it."""


def joined(first: str, second: str) -> str:
    return f"{first} {second}" if first.endswith((".", "!", "?")) else f"{first}. {second}"


def with_notes(schema: Schema, notes: Schema) -> Schema:
    merged = schema | notes
    old, new = schema.get("description"), notes.get("description")
    if old and isinstance(new, Remark):
        merged["description"] = type(old)(joined(old, new))
    elif new and isinstance(old, Remark):
        merged["description"] = joined(new, old)
    return merged


class Shape:
    """By itself, any JSON, as it was sent."""

    name = "value"
    # Whether the hint asks only for JSON, so that preparing a value is all that it needs.
    plain = True

    def schema(self, view: View) -> Schema:
        return {}

    def fits(self, value: JSON) -> bool:
        """Whether the value has the structure that the input schema asks for."""
        return True

    def build(self, value: JSON) -> object:
        return value

    def prepare(self, value: JSON) -> object:
        """Builds only what pydantic could not: files, and numbers from their written digits. Refuses no misfit."""
        return value

    def build_at(self, key: int | str, value: JSON) -> object:
        try:
            return self.build(value)
        except BuildError as error:
            error.place = f"[{key!r}]{error.place}"
            raise

    def misfit(self, value: JSON) -> BuildError:
        return BuildError(self.name, f"got {json.dumps(value, ensure_ascii=False):.80}")


ANY = Shape()


class Scalar(Shape):
    def __init__(self, kind: type) -> None:
        self.name, self.kind = "None" if kind is type(None) else kind.__name__, KINDS[kind]

    def schema(self, view: View) -> Schema:
        return {"type": self.kind}

    def fits(self, value: JSON) -> bool:
        return is_kind(value, self.kind)


class Opaque(Shape):
    """A hint that nothing can be built for. The schema says so."""

    def __init__(self, name: str) -> None:
        self.name = name

    def schema(self, view: View) -> Schema:
        remark = Remark(f"The tool gets this as plain JSON, not checked or converted to {self.name:.200}.")
        return {} if view.output else {"description": remark}


class Recursion(Shape):
    """An alias where it appears inside itself."""

    target = ANY

    def fits(self, value: JSON) -> bool:
        return self.target.fits(value)

    def build(self, value: JSON) -> object:
        return self.target.build(value)

    def prepare(self, value: JSON) -> object:
        return self.target.prepare(value)


class Noted(Shape):
    """Another shape, with schema keywords that only inform."""

    def __init__(self, target: Shape, notes: Schema) -> None:
        self.target, self.notes = target, notes
        self.name, self.plain = target.name, target.plain

    def schema(self, view: View) -> Schema:
        return with_notes(self.target.schema(view), self.notes)

    def fits(self, value: JSON) -> bool:
        return self.target.fits(value)

    def build(self, value: JSON) -> object:
        return self.target.build(value)

    def prepare(self, value: JSON) -> object:
        return self.target.prepare(value)


class Union(Shape):
    """A value becomes the first choice that it fits and that can be built from it."""

    def __init__(self, choices: list[Shape]) -> None:
        self.choices = choices
        self.name = " | ".join(choice.name for choice in choices)
        self.plain = all(choice.plain for choice in choices)

    def schema(self, view: View) -> Schema:
        schemas = [choice.schema(view) for choice in self.choices]
        # What describes the T of an Optional[T] describes the whole, and that is where clients look.
        others = [schema for schema in schemas if schema != {"type": "null"}]
        notes = {"description": others[0].pop("description")} if len(others) == 1 and "description" in others[0] else {}
        return any_of(schemas) | notes

    def fits(self, value: JSON) -> bool:
        return any(choice.fits(value) for choice in self.choices)

    def build(self, value: JSON) -> object:
        errors = []
        for choice in self.fitting(value):
            try:
                return choice.build(value)
            except BuildError as error:
                errors.append(error)
        raise max(errors, key=lambda error: len(error.place), default=self.misfit(value))

    def prepare(self, value: JSON) -> object:
        return next(iter(self.fitting(value)), ANY).prepare(value)

    def fitting(self, value: JSON) -> list[Shape]:
        found = [choice for choice in self.choices if choice.fits(value)]
        # 1.0 fits both of int | float, and has no reason to change.
        return [ANY] if len(found) > 1 and found[0].plain and found[1].plain else found


class Array(Shape):
    def __init__(self, kind: type[Any], item: Shape) -> None:
        self.kind, self.item = kind, item
        self.name, self.plain = kind.__name__, kind is list and item.plain

    def schema(self, view: View) -> Schema:
        items = self.item.schema(view)
        return {"type": "array", "items": items} if items else {"type": "array"}

    def fits(self, value: JSON) -> bool:
        return isinstance(value, list) and all(map(self.item.fits, value))

    def build(self, value: JSON) -> object:
        if not isinstance(value, list):
            raise self.misfit(value)
        items = [self.item.build_at(index, item) for index, item in enumerate(value)]
        try:
            return self.kind(items)
        except TypeError as error:
            raise BuildError(self.name, error) from None

    def prepare(self, value: JSON) -> object:
        return list(map(self.item.prepare, value)) if isinstance(value, list) else value


class Items(Shape):
    """An Iterable of plain JSON, which a string or an object is too."""

    def __init__(self, item: Shape) -> None:
        self.array = Array(list, item)

    def build(self, value: JSON) -> object:
        return self.prepare(value)

    def prepare(self, value: JSON) -> object:
        return self.array.prepare(value)


class Row(Shape):
    """A tuple with a shape for each position, of which the first few are required."""

    name, plain = "tuple", False

    def __init__(self, items: list[Shape], required: int) -> None:
        self.items, self.required = items, required

    def schema(self, view: View) -> Schema:
        prefix = {"prefixItems": [item.schema(view) for item in self.items]} if self.items else {}
        return {"type": "array", **prefix, "minItems": self.required, "maxItems": len(self.items)}

    def has_length(self, value: JSON) -> bool:
        return isinstance(value, list) and self.required <= len(value) <= len(self.items)

    def fits(self, value: JSON) -> bool:
        return self.has_length(value) and all(self.items[index].fits(item) for index, item in enumerate(value))

    def build(self, value: JSON) -> tuple[object, ...]:
        if not self.has_length(value):
            raise self.misfit(value)
        return tuple(self.items[index].build_at(index, item) for index, item in enumerate(value))

    def prepare(self, value: JSON) -> object:
        return [self.items[i].prepare(item) for i, item in enumerate(value)] if self.has_length(value) else value


class Dictionary(Shape):
    def __init__(self, kind: type[Any], key: Shape, member: Shape) -> None:
        self.kind, self.key, self.member = kind, key, member
        self.has_text_keys = key.plain and key.fits("")
        self.name, self.plain = kind.__name__, kind is dict and self.has_text_keys and member.plain

    def schema(self, view: View) -> Schema:
        schema: Schema = {"type": "object"}
        if members := self.member.schema(view):
            schema["additionalProperties"] = members
        # In words, because the check for breaking changes cannot reason about propertyNames.
        if not self.has_text_keys:
            schema["description"] = Remark(f"Each key is the text of: {json.dumps(self.key.schema(view))}")
        return schema

    def fits(self, value: JSON) -> bool:
        return isinstance(value, dict) and all(map(self.member.fits, value.values()))

    def build(self, value: JSON) -> object:
        if not isinstance(value, dict):
            raise self.misfit(value)
        built = self.kind()
        for text, member in value.items():
            key = self.build_key(text)
            if key in built:
                raise BuildError(self.name, f"the key {text!r:.80} is the same {self.key.name} as an earlier one")
            built[key] = self.member.build_at(text, member)
        return built

    def build_key(self, text: str) -> object:
        try:
            if self.key.fits(text):
                return self.key.build(text)
            spelled = json.loads(text)
            if type(spelled) in KINDS and self.key.fits(spelled):
                return self.key.build(spelled)
        except (BuildError, ValueError):
            pass
        raise BuildError(self.name, f"the key {text!r:.80} is not a valid {self.key.name}")

    def prepare(self, value: JSON) -> object:
        return {key: self.member.prepare(item) for key, item in value.items()} if isinstance(value, dict) else value


class Field(NamedTuple):
    shape: Shape
    required: bool
    # Schema keywords that only inform, such as the default.
    notes: Schema
    # The parameter's own name, if the member has an alias.
    parameter: str = ""
    # Makes a default that Python would not supply, from the other arguments.
    make_default: Callable[[dict[str, object]], object] | None = None


class Fields(NamedTuple):
    named: dict[str, Field]
    # The shape of any other member, or None if there may be no other.
    others: Shape | None = None


class Record(Shape):
    """An object with named members: a function's arguments, a TypedDict or a dataclass.
    Its fields are read late, since they may lead back to it."""

    plain = False

    def __init__(self, kind: Callable[..., object], read: Callable[[bool], Fields]) -> None:
        self.kind, self.read = kind, read
        self.name = getattr(kind, "__name__", "input")

    @cached_property
    def fields(self) -> Fields:
        return self.read(False)

    def shape_of(self, name: str) -> Shape | None:
        field = self.fields.named.get(name)
        return field.shape if field else self.fields.others

    def schema(self, view: View) -> Schema:
        return view.expand(self.kind, lambda: self.write(view))

    def write(self, view: View) -> Schema:
        named, others = self.read(True) if view.output else self.fields
        properties = {name: field.shape.schema(view) | field.notes for name, field in named.items()}
        documented = self.documented([field.parameter or name for name, field in named.items()])
        for name, field in named.items():
            text = documented.get(field.parameter or name)
            if text and isinstance(properties[name].get("description", Remark()), Remark):
                properties[name] = with_notes(properties[name], {"description": text})
        schema: Schema = {
            "type": "object",
            "properties": properties,
            "required": [name for name, field in named.items() if field.required],
        }
        # An output may have more: it can be of a subclass, and a later release can add a field.
        if not view.output:
            schema["additionalProperties"] = others.schema(view) if others else False
        return schema

    def documented(self, names: list[str]) -> dict[str, str]:
        import qilbee_docstrings  # only a push needs it

        return qilbee_docstrings.descriptions(self.kind, names)

    def fits(self, value: JSON) -> bool:
        return (
            isinstance(value, dict)
            and all(name in value for name, field in self.fields.named.items() if field.required)
            and all((shape := self.shape_of(name)) and shape.fits(member) for name, member in value.items())
        )

    def build_members(self, value: JSON) -> dict[str, object]:
        if not isinstance(value, dict):
            raise self.misfit(value)
        # The schema of a tool that was pushed before aliases were read has the parameters' own names.
        named = self.fields.named
        own = {field.parameter: key for key, field in named.items() if field.parameter and field.parameter not in named}
        for name, key in own.items():
            if name in value and key in value:
                raise BuildError(self.name, f"{name!r} and {key!r} are the same parameter")
        shapes = {name: self.shape_of(own.get(name) or name) or ANY for name in value}
        return {
            name: s.prepare(value[name]) if s.plain else s.build_at(name, value[name]) for name, s in shapes.items()
        }

    def arguments(self, members: dict[str, object]) -> dict[str, object]:
        """The built members under their parameters' names, with the defaults that a Field gives."""
        named = self.fields.named
        aliased = {name: field.parameter for name, field in named.items() if field.parameter}
        arguments = {aliased.get(name, name): member for name, member in members.items()}
        for name, field in named.items():
            if field.make_default and (field.parameter or name) not in arguments:
                arguments[field.parameter or name] = field.make_default(arguments)
        return arguments

    def build(self, value: JSON) -> object:
        return self.construct(self.build_members(value))

    def construct(self, members: dict[str, object]) -> object:
        arguments = self.arguments(members)
        try:
            return self.kind(**arguments)
        except (ValueError, AssertionError, TypeError) as error:
            # As in pydantic, the first two refuse a value. A TypeError does only if the constructor never ran.
            if isinstance(error, TypeError) and error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise BuildError(self.name, f"{type(error).__name__}: {error}") from error

    def prepare(self, value: JSON) -> object:
        if not isinstance(value, dict):
            return value
        return {name: (self.shape_of(name) or ANY).prepare(member) for name, member in value.items()}


class NamedRow(Record):
    """A NamedTuple. It comes as an object or an array, and leaves as an array, like any tuple."""

    @cached_property
    def row(self) -> Row:
        fields = self.fields.named.values()
        return Row([field.shape for field in fields], sum(field.required for field in fields))

    def write(self, view: View) -> Schema:
        if view.output:
            return self.row.schema(view) | {"minItems": len(self.row.items)}
        return any_of([super().write(view), self.row.schema(view)])

    def fits(self, value: JSON) -> bool:
        return super().fits(value) or self.row.fits(value)

    def build(self, value: JSON) -> object:
        if not isinstance(value, list):
            return super().build(value)
        return self.construct(dict(zip(self.fields.named, self.row.build(value), strict=False)))

    def prepare(self, value: JSON) -> object:
        return self.row.prepare(value) if isinstance(value, list) else super().prepare(value)
