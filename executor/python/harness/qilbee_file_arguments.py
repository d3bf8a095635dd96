"""Gives files to a framework's tool, at the places where its schema asks for a path or for bytes."""

from pathlib import Path

import qilbee_job
from qilbee_files import FILE_FORMATS, File, SavedFile
from qilbee_shapes import JSON, BuildError, Schema

BYTES, PATH = File(bytes), SavedFile(Path)


def choices(schemas: list[JSON], definitions: Schema) -> list[Schema]:
    """The schemas that a value may be meant for, with references and unions opened."""
    found: list[Schema] = []
    pending = list(schemas)
    for schema in pending:
        if isinstance(schema, dict) and not any(schema is other for other in found):
            found.append(schema)
            pending += [choice for keyword in ("anyOf", "oneOf", "allOf") for choice in schema.get(keyword, ())]
            pending.append(definitions.get(schema.get("$ref", "").removeprefix("#/$defs/")))
    return found


def schema_at(schema: Schema, key: int | str) -> JSON:
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    prefix = schema.get("prefixItems", ())
    return prefix[key] if key < len(prefix) else schema.get("items")


def build(value: JSON, schemas: list[JSON], definitions: Schema) -> object:
    if not isinstance(value, (dict, list)) or not (schemas := choices(schemas, definitions)):
        return value
    formats = [schema["format"] for schema in schemas if schema.get("format") in FILE_FORMATS]
    if formats and BYTES.fits(value):
        # As text, a path also suits a str whose schema only has the format.
        return BYTES.build(value) if formats[0] == "binary" else str(PATH.build(value))
    built = {}
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            built[key] = build(member, [schema_at(schema, key) for schema in schemas], definitions)
        except BuildError as error:
            error.place = f"[{key!r}]{error.place}"
            raise
    return built if isinstance(value, dict) else list(built.values())


def build_all(arguments: dict[str, JSON], schema: Schema) -> JSON:
    try:
        return build(arguments, [schema], schema.get("$defs", {}))
    except BuildError as error:
        raise qilbee_job.InputError(f"input{error.place[:200]} {error}") from None
