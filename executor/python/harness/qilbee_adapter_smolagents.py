"""Tools of smolagents: @tool, and Tool's subclasses and instances, alone or in an agent."""

from typing import Any

import qilbee_adapter
import qilbee_job
import smolagents
import smolagents.tools
from qilbee_adapter import Description, Schema, Tool

# smolagents has these besides JSON's types.
OTHER_TYPES = {"any", "image", "audio"}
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


class SmolagentsTool(Tool):
    def describe(self) -> Description:
        tool = qilbee_adapter.instance_of(self.origin)
        required = [name for name, declared in tool.inputs.items() if not declared.get("nullable")]
        schema = {"type": "object", "properties": tool.inputs, "required": required, "additionalProperties": False}
        return Description(tool.description, standard(schema))

    def call(self, arguments: dict[str, Any]) -> object:
        tool = qilbee_adapter.instance_of(self.origin)
        try:
            smolagents.tools.validate_tool_arguments(tool, arguments)
        except (TypeError, ValueError) as error:
            raise qilbee_job.InputError(str(error)) from error
        return tool(**arguments)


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
