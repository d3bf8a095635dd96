"""Tools of the OpenAI Agents SDK: @function_tool and FunctionTool, alone or in an Agent."""

import asyncio
import dataclasses
import inspect
import json
from typing import Any

import agents
import agents._debug
import agents.tool
import qilbee_adapter
import qilbee_job
from agents.tool_context import ToolContext
from qilbee_adapter import CALL_ID, Description, Tool, Unavailable


def let_errors_through(tool: Any) -> None:
    """By default the SDK gives a model text in place of the tool's exception."""
    if hasattr(agents.tool, "set_function_tool_failure_error_function"):
        agents.tool.set_function_tool_failure_error_function(tool, None)
        tool.timeout_behavior = "raise_exception"
    elif inspect.isfunction(invoke := tool.on_invoke_tool):  # older versions keep the setting in a closure
        cells = dict(zip(invoke.__code__.co_freevars, invoke.__closure__ or (), strict=True))
        if "failure_error_function" in cells:
            cells["failure_error_function"].cell_contents = None
    # Otherwise a refusal does not say which argument is at fault.
    agents._debug.DONT_LOG_TOOL_DATA = False


def make_context(name: str, text: str) -> Any:
    given = {"tool_name": name, "tool_call_id": CALL_ID, "tool_arguments": text}
    known = {field.name for field in dataclasses.fields(ToolContext)}
    return ToolContext(Unavailable("the run's context"), **{key: given[key] for key in given.keys() & known})


async def objection(guardrails: list[Any] | None, kind: str, **data: object) -> str | None:
    """Runs the guardrails that an agent's runner would, and words the first objection."""
    for guardrail in guardrails or ():
        verdict = await guardrail.run(getattr(agents, kind)(agent=Unavailable("the agent"), **data))
        if verdict.behavior["type"] != "allow":
            reason = verdict.behavior.get("message", verdict.output_info)
            return f"the guardrail {guardrail.get_name()} objects: {reason}"
    return None


class AgentsTool(Tool):
    origin: Any

    @property
    def takes_files(self) -> bool:  # type: ignore[override]
        """A FunctionTool that was made by hand parses the text of its arguments itself."""
        return self.function is not None and hasattr(agents.tool, "_parse_function_tool_json_input")

    def pass_files(self, arguments: dict[str, Any], text: str) -> None:
        """The SDK takes arguments only as JSON, which cannot hold bytes."""
        built = self.with_files(arguments)
        if built is not arguments:
            parse = agents.tool._parse_function_tool_json_input
            agents.tool._parse_function_tool_json_input = lambda **given: (
                built if given["input_json"] == text else parse(**given)
            )

    def describe(self) -> Description:
        return Description(self.origin.description, self.origin.params_json_schema)

    async def check_approval(self, context: object, arguments: dict[str, Any]) -> None:
        needed = getattr(self.origin, "needs_approval", False)
        if callable(needed):
            needed = needed(context, arguments, CALL_ID)
        if await needed if inspect.isawaitable(needed) else needed:
            raise qilbee_adapter.needs_approval(self)

    async def invoke(self, arguments: dict[str, Any]) -> object:
        tool, text = self.origin, json.dumps(arguments)
        self.pass_files(arguments, text)
        context = make_context(self.name, text)
        await self.check_approval(context, arguments)
        guardrails = getattr(tool, "tool_input_guardrails", None)
        if reason := await objection(guardrails, "ToolInputGuardrailData", context=context):
            raise qilbee_job.InputError(reason)
        if hasattr(agents.tool, "invoke_function_tool"):  # which applies the tool's timeout
            output = await agents.tool.invoke_function_tool(function_tool=tool, context=context, arguments=text)
        else:
            output = await tool.on_invoke_tool(context, text)
        guardrails = getattr(tool, "tool_output_guardrails", None)
        if reason := await objection(guardrails, "ToolOutputGuardrailData", context=context, output=output):
            raise RuntimeError(reason)
        return output

    def call(self, arguments: dict[str, Any]) -> object:
        let_errors_through(self.origin)
        try:
            return qilbee_adapter.with_blocks_as_files(asyncio.run(self.invoke(arguments)))
        except agents.ModelBehaviorError as error:
            cause = error.__cause__
            if cause and qilbee_adapter.is_validation_error(cause) and not qilbee_adapter.came_through(error, None):
                raise qilbee_adapter.refusal(cause) from cause
            raise


def function_of(tool: Any) -> Any:
    wrapped = getattr(tool.on_invoke_tool, "_get_wrapped_callable", lambda: None)()
    return wrapped if callable(wrapped) else None


def tools(values: list[object]) -> list[Tool]:
    held = [tool for value in values if isinstance(value, agents.Agent) for tool in value.tools]
    # An agent that serves as another's tool is a run of a model, and no code of the source's.
    held = [tool for tool in held if not getattr(tool, "_is_agent_tool", False)]
    found: list[Any] = [value for value in values + held if isinstance(value, agents.FunctionTool)]
    return [AgentsTool(tool.name, tool, function_of(tool)) for tool in found if getattr(tool, "is_enabled", True)]
