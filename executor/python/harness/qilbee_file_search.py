"""Finds the files in a value that pydantic or a framework would otherwise write as text, or refuse."""

import collections
import dataclasses
import enum
import functools
import os
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from qilbee_output import SCALARS
from qilbee_results import as_file, file_kind, is_model

Value = Any

SEQUENCES = (list, tuple, set, frozenset, collections.deque)
VALUE_MODULES = ("datetime", "decimal", "uuid")
# The markers by which an author says how pydantic is to write a value.
SERIALIZERS = ("PlainSerializer", "WrapSerializer", "EncodedBytes")


def has_serializer(hint: object) -> bool:
    return type(hint).__name__ in SERIALIZERS or any(map(has_serializer, typing.get_args(hint)))


def default_fields(kind: Value) -> dict[str, object]:
    """The hints of the fields that a model writes, and for which its author has chosen no form."""
    if not hasattr(kind, "__pydantic_decorators__"):  # it only has the methods of a model
        return {}
    decorators, config = kind.__pydantic_decorators__, kind.model_config
    chosen = {name for serializer in decorators.field_serializers.values() for name in serializer.info.fields}
    if decorators.model_serializers or "*" in chosen or config.get("json_encoders") or config.get("ser_json_bytes"):
        return {}
    fields = kind.model_fields.items()
    hints = {name: f.annotation for name, f in fields if not f.exclude and not any(map(has_serializer, f.metadata))}
    hints |= {name: field.return_type for name, field in kind.model_computed_fields.items()}
    return {name: hint for name, hint in hints.items() if name not in chosen and not has_serializer(hint)}


def may_hold_file(hint: Value, seen: set[type]) -> bool:
    """Errs towards yes. A no spares the search of every instance."""
    origin: Value = typing.get_origin(hint)
    parts = typing.get_args(hint)
    if origin is typing.Annotated:
        return may_hold_file(parts[0], seen)
    if origin in (*SEQUENCES, dict, typing.Union, types.UnionType) and parts:
        return any(may_hold_file(part, seen) for part in parts if part is not ...)
    if origin or not isinstance(hint, type):
        return origin is not typing.Literal
    if not is_model(hint) or file_kind(hint):
        return hint not in SCALARS and hint.__module__ not in VALUE_MODULES and not issubclass(hint, enum.Enum)
    if hint in seen:
        return False
    seen.add(hint)
    has_extras = getattr(hint, "model_config", {}).get("extra") == "allow"
    return has_extras or any(may_hold_file(inner, seen) for inner in default_fields(hint).values())


@functools.cache
def open_fields(kind: Value) -> list[str]:
    return [name for name, hint in default_fields(kind).items() if may_hold_file(hint, set())]


def members_of(model: Value) -> dict[str, object]:
    members = {name: getattr(model, name, None) for name in open_fields(model.__class__)}
    return members | (getattr(model, "__pydantic_extra__", None) or {})


def parts_of(value: Value) -> Iterable[object]:
    if isinstance(value, SEQUENCES):
        return value
    if isinstance(value, Mapping):
        return value.values()
    if hasattr(type(value), "__dataclass_fields__"):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return ()


def is_only_a_path(value: object) -> bool:
    """A model often has a Path that is a setting or a name, and that stays text."""
    if not isinstance(value, os.PathLike):
        return False
    import qilbee_paths

    return not hasattr(value, "open") or not qilbee_paths.is_file(value)


def holds_file(value: object, *, in_model: bool = False) -> bool:
    pending, seen = [(value, in_model)], {}
    while pending:
        value, in_model = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value  # which keeps its id from being used again
        if as_file(value) and not (in_model and is_only_a_path(value)):
            return True
        if is_model(type(value)):
            pending += [(part, True) for part in members_of(value).values() if type(part) not in SCALARS]
        else:
            pending += [(part, in_model) for part in parts_of(value) if type(part) not in SCALARS]
    return False


def with_paths_as_text(value: Value) -> object:
    if is_only_a_path(value):
        return str(value)
    if as_file(value):
        return value
    if isinstance(value, (set, frozenset)):
        return set(map(with_paths_as_text, value))
    if isinstance(value, SEQUENCES):
        return list(map(with_paths_as_text, value))
    if isinstance(value, Mapping):
        return {str(key) if isinstance(key, os.PathLike) else key: with_paths_as_text(v) for key, v in value.items()}
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: with_paths_as_text(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def fields_with_files(model: Value) -> dict[str, object]:
    """By name, the fields that must be kept from pydantic."""
    members = members_of(model).items()
    return {name: with_paths_as_text(member) for name, member in members if holds_file(member, in_model=True)}


def merged(model: Value, dumped: dict[str, object], kept: dict[str, object]) -> dict[str, object]:
    """Puts those fields back in their places in a dump."""
    kind = type(model)
    keys = {name: field.serialization_alias or name for name, field in kind.model_fields.items()}
    keys |= {name: name for name in model.model_extra or ()}
    keys |= {name: field.alias or name for name, field in kind.model_computed_fields.items()}
    return {
        key: kept[name] if name in kept else dumped[key] for name, key in keys.items() if name in kept or key in dumped
    }
