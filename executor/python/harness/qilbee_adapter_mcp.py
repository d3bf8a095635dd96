"""Tools of the MCP Python SDK, whose server is FastMCP in version 1 and MCPServer in version 2.

A call goes through the SDK's own client, in memory, so the server's lifespan and context are the real ones.
"""

import asyncio
import functools
import inspect
import sys
from typing import Any

import mcp.types
import pydantic
import pydantic_core
import qilbee_file_search
import qilbee_mcp_results
from qilbee_adapter import Description, Schema, Tool

IS_VERSION_1 = "mcp.server.mcpserver" not in sys.modules
SDK = sys.modules["mcp.server.fastmcp" if IS_VERSION_1 else "mcp.server.mcpserver"]
Server = SDK.FastMCP if IS_VERSION_1 else SDK.MCPServer


def connect(server: Any) -> Any:
    if IS_VERSION_1:
        from mcp.shared.memory import create_connected_server_and_client_session

        return create_connected_server_and_client_session(
            server._mcp_server, logging_callback=qilbee_mcp_results.log_message
        )
    from mcp import Client

    return Client(server, logging_callback=qilbee_mcp_results.log_message, log_level="debug")


def is_content(value: object) -> bool:
    items = value if isinstance(value, (list, tuple)) else [value]
    return any(type(item).__module__.partition(".")[0] in ("mcp", "mcp_types") for item in items)


class ServerTool(Tool):
    def __init__(self, server: Any, tool: Any) -> None:
        super().__init__(tool.name, tool, tool.fn)
        self.server, self.tool = server, tool
        self.wrapped = getattr(tool.fn_metadata, "wrap_output", False)
        self.raised: Exception | None = None
        self.returned: list[object] = []
        self.promises_files = False

    def describe(self) -> Description:
        listed = map(qilbee_mcp_results.on_the_wire, asyncio.run(self.server.list_tools()))
        shown = next(tool for tool in listed if tool["name"] == self.name)
        output = shown.get("outputSchema")
        if output and self.wrapped:
            output = qilbee_mcp_results.unwrapped(output)
        return Description(shown.get("description"), shown["inputSchema"], output)

    def input_schema(self) -> Schema:
        return dict(self.tool.parameters)

    def drop_output_schema(self) -> None:
        """The executor checks the result against the one that allows files."""
        self.promises_files = True
        self.tool.fn_metadata.output_schema = None
        vars(self.tool).pop("output_schema", None)

    def validated(self, value: object) -> object:
        """Does what the SDK would have done with that schema."""
        adapter = pydantic.TypeAdapter(self.tool.fn_metadata.output_model)
        return adapter.validate_python({"result": value}).result if self.wrapped else adapter.validate_python(value)

    def keep(self, value: object) -> object:
        """Returns what the SDK is to take for the tool's result."""
        value = list(value) if inspect.isgenerator(value) else value
        is_bare = not isinstance(value, mcp.types.CallToolResult)
        if not is_bare or not (self.promises_files or qilbee_file_search.holds_file(value)):
            self.returned = [value]
            return value
        value = self.validated(value) if self.promises_files else value
        self.wrapped = self.wrapped or not self.tool.fn_metadata.output_schema
        text, content = qilbee_mcp_results.structured(value, wrapped=self.wrapped)
        return mcp.types.CallToolResult(content=[{"type": "text", "text": text}], structuredContent=content)

    def watch(self) -> None:
        """Keeps the exception and the return value, of which a client may get only text."""
        manager, function = self.server._tool_manager, self.tool.fn
        call_tool = manager.call_tool

        async def keep_error(name: str, arguments: dict[str, Any], *args: object, **kwargs: object) -> object:
            try:
                built = self.with_files(arguments) if name == self.name else arguments
                return await call_tool(name, built, *args, **kwargs)
            except Exception as error:
                self.raised = error
                raise

        def keep_value(**arguments: object) -> object:
            return self.keep(function(**arguments))

        async def keep_awaited_value(**arguments: object) -> object:
            return self.keep(await function(**arguments))

        if qilbee_mcp_results.promises_files(getattr(self.tool.fn_metadata, "output_schema", None)):
            self.drop_output_schema()
        SDK.Context.report_progress = qilbee_mcp_results.report_progress
        manager.call_tool = keep_error
        self.tool.fn = functools.wraps(function)(keep_awaited_value if self.tool.is_async else keep_value)

    async def request(self, arguments: dict[str, Any]) -> Any:
        async with connect(self.server) as client:
            return await client.call_tool(self.name, arguments, progress_callback=qilbee_mcp_results.on_progress)

    def is_text_of_return_value(self, result: Any) -> bool:
        """Whether the SDK, for want of a return hint, has only written the value as text."""
        if not self.returned or is_content(self.returned[0]):
            return False
        if not hasattr(self.tool.fn_metadata, "convert_result"):  # before 1.10
            return True
        written = self.tool.fn_metadata.convert_result(self.returned[0])
        # Middleware may have changed the result.
        return bool(getattr(written, "content", written) == result.content)

    def call(self, arguments: dict[str, Any]) -> object:
        self.watch()
        result = qilbee_mcp_results.run(self.request(arguments))
        sent = qilbee_mcp_results.on_the_wire(result)
        if not sent.get("isError") and "structuredContent" not in sent and self.is_text_of_return_value(result):
            return pydantic_core.to_jsonable_python(self.returned[0], fallback=str)
        return qilbee_mcp_results.output(self, sent, self.raised, self.wrapped)


def tools(values: list[object]) -> list[Tool]:
    servers: list[Any] = [value for value in values if isinstance(value, Server)]
    return [ServerTool(server, tool) for server in servers for tool in server._tool_manager.list_tools()]
