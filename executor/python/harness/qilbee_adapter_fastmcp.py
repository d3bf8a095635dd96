"""Tools of FastMCP, from version 2.

A call goes through FastMCP's own client, in memory, so the server's lifespan, middleware and context are the real ones.
"""

import asyncio
import inspect
import sys
import types
from typing import Any

import fastmcp
import fastmcp.tools
import qilbee_file_search
import qilbee_mcp_results
from qilbee_adapter import Description, Schema, Tool

IS_VERSION_2 = fastmcp.__version__.startswith("2.")


class ServerTool(Tool):
    def __init__(self, server: Any, name: str, tool: Any, function: Any) -> None:
        super().__init__(name, tool, function)
        self.server, self.tool = server, tool
        self.output_schema = getattr(tool, "output_schema", None) or {}
        self.wrapped = bool(self.output_schema.get("x-fastmcp-wrap-result"))
        self.takes_files = hasattr(server, "add_middleware") and not getattr(server, "strict_input_validation", False)
        self.promises_files = False
        # The arguments that hold files, which a client cannot send.
        self.files: dict[str, object] = {}
        self.raised: Exception | None = None

    def describe(self) -> Description:
        shown = qilbee_mcp_results.on_the_wire(self.tool.to_mcp_tool())
        output = shown.get("outputSchema")
        if output and self.wrapped:
            output = qilbee_mcp_results.unwrapped(output)
        return Description(shown.get("description"), shown["inputSchema"], output)

    def input_schema(self) -> Schema:
        return dict(self.tool.parameters)

    def keep(self, value: object) -> object:
        """Returns what FastMCP is to take for the tool's result."""
        result_class = sys.modules[fastmcp.tools.Tool.__module__].ToolResult
        value = list(value) if inspect.isgenerator(value) else value
        is_bare = not isinstance(value, result_class) and type(value).__name__ != "CallToolResult"
        if not is_bare or not (self.promises_files or qilbee_file_search.holds_file(value)):
            return value
        self.wrapped = self.wrapped or self.promises_files or not self.output_schema
        text, content = qilbee_mcp_results.structured(value, wrapped=self.wrapped)
        return result_class(content=text, structured_content=content)

    def watch_results(self) -> None:
        """Gets between the function and FastMCP's conversion of what it returns."""
        if not IS_VERSION_2:
            convert = fastmcp.tools.Tool.convert_result
            fastmcp.tools.Tool.convert_result = lambda tool, value: convert(
                tool, self.keep(value) if getattr(tool, "fn", None) is self.function else value
            )
            return
        # Version 2 has no such step. It calls the function through pydantic.
        module: Any = sys.modules["fastmcp.tools.tool"]
        get_adapter = module.get_cached_typeadapter

        async def call(adapter: Any, arguments: object) -> object:
            value = adapter.validate_python(arguments)
            return self.keep(await value if inspect.isawaitable(value) else value)

        def watched(function: Any) -> object:
            adapter = get_adapter(function)
            if getattr(function, "__name__", "") != getattr(self.function, "__name__", None):
                return adapter
            return types.SimpleNamespace(validate_python=lambda arguments: call(adapter, arguments))

        module.get_cached_typeadapter = watched

    async def intercept(self, context: Any, call_next: Any) -> object:
        """Middleware that puts in the files, and keeps the exception, of which a client gets only text."""
        try:
            if self.files and context.method == "tools/call" and context.message.name == self.name:
                context.message.arguments |= self.files
            answer = await call_next(context)
            if context.method == "tools/list" and self.promises_files:
                # The executor checks the result against the schema that allows files.
                return [tool.model_copy(update={"output_schema": None}) for tool in answer]
            return answer
        except Exception as error:
            if context.method == "tools/call":
                self.raised = error
            raise

    async def request(self, arguments: dict[str, Any]) -> object:
        if hasattr(self.server, "add_middleware"):  # from 2.9
            self.server.add_middleware(self.intercept)
        handlers = {"log_handler": qilbee_mcp_results.log_message, "progress_handler": qilbee_mcp_results.on_progress}
        async with fastmcp.Client(self.server, **handlers) as client:
            return await client.call_tool_mcp(self.name, arguments)

    def call(self, arguments: dict[str, Any]) -> object:
        self.promises_files = qilbee_mcp_results.promises_files(self.output_schema)
        if (built := self.with_files(arguments)) is not arguments:
            self.files = {name: value for name, value in built.items() if value != arguments[name]}
        self.watch_results()
        fastmcp.Context.report_progress = qilbee_mcp_results.report_progress
        result = qilbee_mcp_results.on_the_wire(qilbee_mcp_results.run(self.request(arguments)))
        return qilbee_mcp_results.output(self, result, self.raised, self.wrapped)


async def function_of(tool: Any) -> Any:
    """From version 3, a mounted server's tool is listed as a stand-in, which has no function."""
    while getattr(tool, "_server", None) and getattr(tool, "_original_name", None):
        tool = await tool._server.get_tool(tool._original_name)
    return getattr(tool, "fn", None)


async def listed(server: Any) -> list[Tool]:
    """Starts no lifespan, which may need the network that a push lacks."""
    if hasattr(server, "get_tools"):  # version 2
        named = {name: tool for name, tool in (await server.get_tools()).items() if getattr(tool, "enabled", True)}
    else:  # which lists every version of a tool, and gets the newest
        named = {t.name: await server.get_tool(t.name) or t for t in await server.list_tools(run_middleware=False)}
    return [ServerTool(server, name, tool, await function_of(tool)) for name, tool in named.items()]


def mounted_on(server: Any) -> list[object]:
    mounted = []
    for holder in getattr(server, "providers", None) or getattr(server, "_mounted_servers", ()):
        while hasattr(holder, "_inner"):
            holder = holder._inner
        mounted.append(getattr(holder, "server", None))
    return mounted


def is_marked(value: object) -> bool:
    mark = getattr(value, "__dict__", {}).get("__fastmcp__")
    return isinstance(value, fastmcp.tools.Tool) or getattr(mark, "type", None) == "tool"


def tools(values: list[object]) -> list[Tool]:
    # A file that only uses FastMCP's client may lack the packages that its server needs.
    has_servers = "fastmcp.server.server" in sys.modules
    servers = [value for value in values if has_servers and isinstance(value, fastmcp.FastMCP)]
    mounted = {id(child) for server in servers for child in mounted_on(server)}
    servers = [server for server in servers if id(server) not in mounted]
    if not servers and (marked := list(filter(is_marked, values))):
        servers = [fastmcp.FastMCP("tools")]
        for tool in marked:
            servers[0].add_tool(tool)
    return [tool for server in servers for tool in asyncio.run(listed(server))]
