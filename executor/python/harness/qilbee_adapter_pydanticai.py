"""Tools of PydanticAI: Tool, toolsets of functions, and those of an Agent."""

import asyncio
import contextlib
import dataclasses
import inspect
import json
from typing import Any

import pydantic
import pydantic_ai
import pydantic_ai.messages
import qilbee_adapter
import qilbee_job
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, FunctionToolset
from pydantic_ai.usage import RunUsage
from qilbee_adapter import CALL_ID, Description, Tool, Unavailable, UnavailableError


class Context(pydantic_ai.RunContext):  # type: ignore[misc]
    async def emit(self, event: object, /) -> object:
        qilbee_adapter.log(event)
        return event


def make_context(agent: Any = None) -> Any:
    deps = None if agent and agent.deps_type is type(None) else Unavailable("the run's deps")
    return Context(deps=deps, model=Unavailable("the run's model"), usage=RunUsage(), tool_call_id=CALL_ID)


class ToolsetTool(Tool):
    def __init__(self, toolset: Any, context: Any, tool: Any, declared: Any) -> None:
        super().__init__(tool.tool_def.name, declared or tool, getattr(declared, "function", None))
        self.toolset, self.tool = toolset, tool
        self.context = dataclasses.replace(context, tool_name=self.name)

    def describe(self) -> Description:
        return Description(self.tool.tool_def.description, self.tool.tool_def.parameters_json_schema)

    async def validate(self, arguments: dict[str, Any]) -> object:
        validator, built = self.tool.args_validator, self.with_files(arguments)
        try:
            if built == arguments:
                validated = validator.validate_json(json.dumps(arguments))
            else:  # JSON cannot hold bytes
                validated = validator.validate_python(built, strict=False)
            check = getattr(self.tool, "args_validator_func", None)
            if check and inspect.isawaitable(checking := check(self.context, **validated)):
                await checking
        except pydantic.ValidationError as error:
            raise qilbee_adapter.refusal(error) from error
        except pydantic_ai.ModelRetry as error:
            raise qilbee_job.InputError(error.message) from error
        return validated

    async def invoke(self, arguments: dict[str, Any]) -> object:
        validated = await self.validate(arguments)
        if self.tool.tool_def.kind == "unapproved":
            raise pydantic_ai.ApprovalRequired
        async with self.toolset:
            return await self.toolset.call_tool(self.name, validated, self.context, self.tool)

    def call(self, arguments: dict[str, Any]) -> object:
        try:
            result: Any = asyncio.run(self.invoke(arguments))
        except pydantic_ai.ApprovalRequired:
            raise qilbee_adapter.needs_approval(self) from None
        if not isinstance(result, pydantic_ai.messages.ToolReturn):
            return result
        if qilbee_adapter.has_files(result.content):
            return {"return_value": result.return_value, "content": result.content}
        return result.return_value


def prepare_without_deps(tool: Any) -> None:
    """Leaves a tool as it was declared, if only a run's deps could say how to change it."""
    prepare_tool_def = tool.prepare_tool_def

    async def prepare(context: object) -> object:
        try:
            return await prepare_tool_def(context)
        except UnavailableError:
            return tool.tool_def

    tool.prepare_tool_def = prepare


async def listed(toolset: Any, context: object) -> list[Tool]:
    if isinstance(toolset, CombinedToolset):
        return [tool for member in toolset.toolsets for tool in await listed(member, context)]
    leaves: list[Any] = []
    toolset.apply(leaves.append)
    # Any other kind has its tools elsewhere, such as on an MCP server.
    if not all(isinstance(leaf, FunctionToolset) for leaf in leaves):
        return []
    declared = {name: tool for leaf in leaves for name, tool in leaf.tools.items()}
    for tool in declared.values():
        prepare_without_deps(tool)
    with contextlib.suppress(UnavailableError):
        named = await toolset.get_tools(context)
        return [ToolsetTool(toolset, context, tool, declared.get(name)) for name, tool in named.items()]
    return []


def tools(values: list[object]) -> list[Tool]:
    # Agents come first, since the same tool may need approval in an agent and not by itself.
    agents: list[Any] = [value for value in values if isinstance(value, pydantic_ai.Agent)]
    toolsets = [(toolset, make_context(agent)) for agent in agents for toolset in agent.toolsets]
    toolsets += [(value, make_context()) for value in values if isinstance(value, AbstractToolset)]
    toolsets += [(FunctionToolset([value]), make_context()) for value in values if isinstance(value, pydantic_ai.Tool)]
    return [tool for toolset, context in toolsets for tool in asyncio.run(listed(toolset, context))]
