"""Tools of FastMCP, from version 2.

A call goes through FastMCP's own client, in memory, so the server's lifespan, middleware and context are the real ones.
"""

import asyncio
import sys
from typing import Any

import fastmcp
import fastmcp.tools
import qilbee_mcp_results
from qilbee_adapter import Description, Tool


class ServerTool(Tool):
    def __init__(self, server: Any, name: str, tool: Any, function: Any) -> None:
        super().__init__(name, tool, function)
        self.server, self.tool = server, tool
        self.wrapped = bool((getattr(tool, "output_schema", None) or {}).get("x-fastmcp-wrap-result"))
        self.raised: Exception | None = None

    def describe(self) -> Description:
        shown = qilbee_mcp_results.on_the_wire(self.tool.to_mcp_tool())
        output = shown.get("outputSchema")
        if output and self.wrapped:
            output = qilbee_mcp_results.unwrapped(output)
        return Description(shown.get("description"), shown["inputSchema"], output)

    async def keep_error(self, context: Any, call_next: Any) -> object:
        """Middleware that keeps the exception, of which a client gets only text."""
        try:
            return await call_next(context)
        except Exception as error:
            if context.method == "tools/call":
                self.raised = error
            raise

    async def request(self, arguments: dict[str, Any]) -> object:
        if hasattr(self.server, "add_middleware"):  # from 2.9
            self.server.add_middleware(self.keep_error)
        handlers = {"log_handler": qilbee_mcp_results.log_message, "progress_handler": qilbee_mcp_results.log_progress}
        async with fastmcp.Client(self.server, **handlers) as client:
            return await client.call_tool_mcp(self.name, arguments)

    def call(self, arguments: dict[str, Any]) -> object:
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
