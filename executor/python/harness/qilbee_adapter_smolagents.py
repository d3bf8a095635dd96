"""Tools of smolagents: @tool, and Tool's subclasses and instances, alone or in an agent."""

import inspect
import types
from typing import Any

import qilbee_adapter
import qilbee_files
import qilbee_job
import smolagents
import smolagents.tools
from qilbee_adapter import Description, Schema, Tool
from qilbee_hints import NULL, Signature
from qilbee_shapes import Array, BuildError, Shape, Union, View, with_notes

# smolagents has these besides JSON's types.
OTHER_TYPES = {"any", "image", "audio"}
SCALAR_TYPES = ("string", "integer", "number", "boolean")
DEFAULT_TOOLS = "smolagents.default_tools"


def standard(declared: Any) -> Any:
    """Rewrites an input's declaration as JSON Schema, which has no "nullable" and fewer types."""
    if not isinstance(declared, dict):
        return declared
    schema: Schema = {key: value for key, value in declared.items() if key not in ("type", "nullable")}
    given = declared.get("type", "any")
    kinds = [given] if isinstance(given, str) else list(given)
    if declared.get("nullable"):
        kinds.append("null")
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
        if "anyOf" in schema:
            schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    if OTHER_TYPES.isdisjoint(kinds):
        schema["type"] = kinds[0] if len(kinds) == 1 else list(dict.fromkeys(kinds))
    for key in schema.keys() & {"items", "additionalProperties"}:
        schema[key] = standard(schema[key])
    for key in schema.keys() & {"anyOf", "prefixItems"}:
        schema[key] = list(map(standard, schema[key]))
    if "properties" in schema:
        schema["properties"] = {name: standard(member) for name, member in schema["properties"].items()}
    return schema


def takes_file(shape: Shape) -> bool:
    if isinstance(shape, Union):
        return any(map(takes_file, shape.choices))
    return takes_file(shape.item) if isinstance(shape, Array) else isinstance(shape, qilbee_files.File)


def file_shapes(tool: Any) -> dict[str, Shape]:
    """The inputs that take files. smolagents declares a Path or bytes only as an object, so the hints decide."""
    shapes: dict[str, Shape] = {}
    for name, declared in tool.inputs.items():
        if declared["type"] == "image":
            shapes[name] = qilbee_files.OpenedFile("Image", qilbee_files.open_image)
        elif declared["type"] == "audio":
            shapes[name] = qilbee_files.SavedFile(str)
        elif declared["type"] not in SCALAR_TYPES:
            field = Signature(inspect.unwrap(tool.forward)).input.fields.named.get(name)
            if field and takes_file(field.shape):
                shapes[name] = field.shape
    return shapes


class SmolagentsTool(Tool):
    def describe(self) -> Description:
        tool = qilbee_adapter.instance_of(self.origin)
        required = [name for name, declared in tool.inputs.items() if not declared.get("nullable")]
        schema = {"type": "object", "properties": tool.inputs, "required": required, "additionalProperties": False}
        schema = standard(schema)
        for name, shape in file_shapes(tool).items():
            declared = tool.inputs[name]
            taken = Union([shape, NULL]) if declared.get("nullable") else shape
            notes = {"description": declared["description"]}
            schema["properties"][name] = with_notes(taken.schema(View(output=False)), notes)
        return Description(tool.description, schema)

    def call(self, arguments: dict[str, Any]) -> object:
        tool = qilbee_adapter.instance_of(self.origin)
        shapes = file_shapes(tool)
        # Its check knows only JSON's types.
        others = types.SimpleNamespace(inputs={name: d for name, d in tool.inputs.items() if name not in shapes})
        try:
            smolagents.tools.validate_tool_arguments(others, {n: v for n, v in arguments.items() if n not in shapes})
        except (TypeError, ValueError) as error:
            raise qilbee_job.InputError(str(error)) from error
        try:
            files = {n: shapes[n].build_at(n, v) for n, v in arguments.items() if n in shapes and v is not None}
        except BuildError as error:
            raise qilbee_job.InputError(f"input{error.place[:200]} {error}") from None
        return tool(**arguments | files)


def tools(values: list[object]) -> list[Tool]:
    agents: list[Any] = [value for value in values if isinstance(value, smolagents.MultiStepAgent)]
    # The rest of an agent's tools are the library's, such as final_answer.
    held = [tool for agent in agents for tool in agent.tools.values() if type(tool).__module__ != DEFAULT_TOOLS]
    values = values + held
    found: list[Any] = [value for value in values if isinstance(value, smolagents.Tool)]
    found += [
        kind for kind in qilbee_adapter.classes_without_instances(values, smolagents.Tool) if hasattr(kind, "name")
    ]
    return [SmolagentsTool(tool.name, tool, getattr(tool.forward, "__wrapped__", None)) for tool in found]
