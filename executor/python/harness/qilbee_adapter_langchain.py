"""Tools of LangChain: @tool, StructuredTool, and BaseTool's subclasses and instances."""

import asyncio
import sys
import typing
from typing import Any

import pydantic
import qilbee_adapter
import qilbee_job
from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from qilbee_adapter import CALL_ID, Description, Tool, Unavailable


def make_config() -> Any:
    """Gives LangGraph's get_stream_writer the logs to write to."""
    config = ensure_config()
    if "langgraph.config" in sys.modules:
        from langgraph.runtime import Runtime

        services = {"context": Unavailable("the runtime's context"), "store": Unavailable("the store")}
        config["configurable"]["__pregel_runtime"] = Runtime(stream_writer=qilbee_adapter.log, **services)
    return config


def is_call_id(field: Any) -> bool:
    """Goes by the marker's name, since early versions have no such class."""
    return any(getattr(mark, "__name__", type(mark).__name__) == "InjectedToolCallId" for mark in field.metadata)


def injected_value(name: str, field: Any, config: object) -> object:
    if is_call_id(field):
        return CALL_ID
    kind = typing.get_origin(field.annotation) or field.annotation
    if getattr(kind, "__name__", "") != "ToolRuntime":
        return Unavailable(f"the injected argument {name}")
    services = {service: Unavailable(f"{name}.{service}") for service in ("state", "context", "store")}
    return kind(config=config, stream_writer=qilbee_adapter.log, tool_call_id=CALL_ID, **services)


def inject(tool: Any, arguments: dict[str, Any], config: object) -> dict[str, Any]:
    """Adds the arguments that LangChain hides from a model, and exempts them from validation."""
    full, shown = tool.get_input_schema(), tool.tool_call_schema
    if not hasattr(full, "model_fields") or not hasattr(shown, "model_fields"):
        return arguments
    hidden = {name: field for name, field in full.model_fields.items() if name not in shown.model_fields}
    if given := [name for name in hidden if name in arguments]:
        raise qilbee_job.InputError(f"input[{given[0]!r}] is an injected argument, which a caller cannot give")
    needed = {name: field for name, field in hidden.items() if field.is_required() or is_call_id(field)}
    values = {name: injected_value(name, field, config) for name, field in needed.items()}
    if values and tool.args_schema:
        exempt: dict[str, Any] = dict.fromkeys(values, (Any, ...))
        tool.args_schema = pydantic.create_model(full.__name__, __base__=full, **exempt)
    return arguments | values


def is_only_async(tool: Any) -> bool:
    """Decides before the call, since trying one body and then the other could repeat an effect."""
    if hasattr(tool, "coroutine") and hasattr(tool, "func"):
        return tool.func is None
    only_raises = type(tool)._run.__code__.co_names == ("NotImplementedError",)
    return only_raises and type(tool)._arun is not BaseTool._arun


def run(tool: Any, arguments: dict[str, Any]) -> object:
    config = make_config()
    arguments = inject(tool, arguments, config)
    # Otherwise the artifact is lost, or the content is made text.
    has_artifact, tool.response_format = tool.response_format == "content_and_artifact", "content"
    # Unlike invoke, run cannot mistake an argument named "type" for the envelope of a call.
    if is_only_async(tool):
        result = asyncio.run(tool.arun(arguments, config=config))
    else:
        result = tool.run(arguments, config=config)
    artifact = None
    if has_artifact:
        if not isinstance(result, tuple) or len(result) != 2:
            raise qilbee_job.JobError("exception", "a content_and_artifact tool must return a tuple of those two")
        result, artifact = result
    if isinstance(result, ToolMessage):
        if result.status == "error":
            raise qilbee_job.JobError("exception", f"the tool answered with the status error: {result.content}")
        result, artifact = result.content, result.artifact
    content, artifact = map(qilbee_adapter.with_blocks_as_files, (result, artifact))
    return {"content": content, "artifact": artifact} if qilbee_adapter.has_files(artifact) else content


class LangChainTool(Tool):
    def describe(self) -> Description:
        tool = qilbee_adapter.instance_of(self.origin)
        return Description(tool.description, convert_to_openai_tool(tool)["function"]["parameters"])

    def call(self, arguments: dict[str, Any]) -> object:
        tool = self.origin = qilbee_adapter.instance_of(self.origin)
        tool.handle_tool_error = tool.handle_validation_error = False
        try:
            return run(tool, self.with_files(arguments))
        except ValueError as error:
            by_langchain = qilbee_adapter.raising_package(error) == "langchain_core"
            is_refusal = by_langchain and not qilbee_adapter.came_through(error, None)
            if is_refusal and qilbee_adapter.is_validation_error(error):
                raise qilbee_adapter.refusal(error) from error
            raise


def tools(values: list[object]) -> list[Tool]:
    instances: list[Any] = [value for value in values if isinstance(value, BaseTool)]
    found: list[Tool] = [
        LangChainTool(tool.name, tool, getattr(tool, "func", None) or getattr(tool, "coroutine", None))
        for tool in instances
    ]
    classes: list[Any] = qilbee_adapter.classes_without_instances(values, BaseTool)
    names = [kind.model_fields["name"].default for kind in classes]
    return found + [LangChainTool(n, kind, None) for n, kind in zip(names, classes, strict=True) if isinstance(n, str)]
