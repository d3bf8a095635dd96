"""What the two MCP frameworks share: turning a server's answer into a call's output or failure."""

import asyncio
import json
import logging
import traceback
import warnings
from collections.abc import Coroutine
from typing import Any

import qilbee_adapter
import qilbee_call
import qilbee_job
import qilbee_progress
from qilbee_adapter import Schema, Tool
from qilbee_files import FILE_FORMATS
from qilbee_models import FILE_TITLES
from qilbee_output import Content

FRAMEWORKS = ("mcp", "fastmcp")
SERVER_LOGGERS = (
    "mcp.server.lowlevel.server",
    "mcp.server.mcpserver.server",
    "fastmcp.server.server",
    "fastmcp.server.context.to_client",
    "fastmcp.tools.tool_manager",
    "fastmcp.fastmcp.tools.tool_manager",
)


def on_the_wire(model: Any) -> dict[str, Any]:
    """The SDK's versions name a model's fields differently, but agree on its JSON."""
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))


def unwrapped(schema: Schema) -> Schema:
    """MCP puts a result that is not an object under the key "result"."""
    return {**schema["properties"]["result"], "$defs": schema.get("$defs", {})}


async def log_message(message: Any) -> None:
    data = message.data
    if isinstance(data, dict) and data.keys() == {"msg", "extra"} and not data["extra"]:  # as FastMCP sends text
        data = data["msg"]
    qilbee_adapter.log(f"{message.level}:", data)


async def on_progress(progress: float, total: float | None, message: str | None) -> None:
    qilbee_progress.progress(progress, total, message)


async def report_progress(
    _context: object, progress: float, total: float | None = None, message: str | None = None
) -> None:
    """Replaces a context's method, whose notification would wait for as long as the tool blocks the event loop."""
    qilbee_progress.progress(progress, total, message)


def promises_files(schema: object) -> bool:
    """Whether an output schema has bytes or paths as text, so that the framework would refuse a file there."""
    if isinstance(schema, dict):
        marks = (str(schema.get("format")), str(schema.get("title")))
        return marks[0] in FILE_FORMATS or marks[1] in FILE_TITLES or promises_files(list(schema.values()))
    return isinstance(schema, list) and any(map(promises_files, schema))


def structured(value: object, *, wrapped: bool) -> tuple[str, Any]:
    """Sends a result's files, before a framework makes text of them. Returns its text and structured content."""
    if isinstance(value, (list, tuple)):
        value = [on_the_wire(item) if type(item).__name__ == "TextContent" else item for item in value]
    text = qilbee_call.reply(value, qilbee_job.current).decode()
    return text, {"result": json.loads(text)} if wrapped else json.loads(text)


def silence_servers() -> None:
    """Keeps a call's logs to what the tool says. The receipt has the request and the traceback already."""
    for name in SERVER_LOGGERS:
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", "The logging capability is deprecated")


def run(session: Coroutine[Any, Any, Any]) -> Any:
    """Takes a lifespan's exception out of the task groups that it rose through."""
    silence_servers()
    try:
        return asyncio.run(session)
    except Exception as raised:
        error = raised
    while len(group := getattr(error, "exceptions", ())) == 1:
        error = group[0]  # type: ignore[misc]
    raise error


def own_error(tool: Tool, error: BaseException) -> BaseException:
    """The exception that the server has wrapped, or its refusal of the arguments."""
    while error.__cause__ and qilbee_adapter.raising_package(error) in FRAMEWORKS:
        error = error.__cause__
    if qilbee_adapter.is_validation_error(error) and is_about_arguments(tool, error):
        return qilbee_adapter.refusal(error)
    return error


def is_about_arguments(tool: Tool, error: BaseException) -> bool:
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    by_framework = qilbee_adapter.raising_package(error) in FRAMEWORKS and "convert_result" not in functions
    return by_framework and not qilbee_adapter.came_through(error, tool.function)


def output(tool: Tool, result: dict[str, Any], raised: BaseException | None, wrapped: bool) -> object:
    """A result's structured content, or else its one text or file, or else its blocks of content."""
    content = result["content"]
    if result.get("isError"):
        raise own_error(tool, raised) if raised else RuntimeError("\n".join(block.get("text", "") for block in content))
    if "structuredContent" in result:
        return result["structuredContent"].get("result") if wrapped else result["structuredContent"]
    if len(content) == 1 and content[0]["type"] == "text":
        return content[0]["text"]
    files: Any = qilbee_adapter.with_blocks_as_files(content)
    return files[0] if len(files) == 1 and isinstance(files[0], Content) else files or None
