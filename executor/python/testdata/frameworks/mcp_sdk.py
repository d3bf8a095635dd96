from contextlib import asynccontextmanager
from typing import Annotated

from pydantic import Field
from shop import Order, cost

try:
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server


@asynccontextmanager
async def lifespan(_server):
    yield {"greeting": "Hello"}


server = Server("shop", lifespan=lifespan)


class Bundle(Order):
    parts: list["Bundle"] = Field([])


def helper():
    pass


@server.tool(name="price-order")
def total(order: Bundle, discount: Annotated[int, Field(description="In euros")] = 0):
    """Prices an order."""
    return cost(order, discount)


@server.tool()
async def greet(name: str, ctx: Context) -> str:
    """Greets."""
    await ctx.info("greeting")
    await ctx.report_progress(1, 2)
    if name == "service":
        await ctx.session.list_roots()
    return f"{ctx.request_context.lifespan_context['greeting']}, {name}"


async def _listed():
    shown = [tool.model_dump(by_alias=True) for tool in await server.list_tools()]
    return {tool["name"]: {"description": tool["description"], "schema": tool["inputSchema"]} for tool in shown}


server.run("streamable-http")
