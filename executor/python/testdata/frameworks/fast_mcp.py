from contextlib import asynccontextmanager
from typing import Annotated

from fastmcp import Client, Context, FastMCP
from shop import Order, cost


@asynccontextmanager
async def lifespan(_server):
    yield {"greeting": "Hello"}


server = FastMCP("shop", lifespan=lifespan, mask_error_details=True)


def helper():
    pass


@server.tool(name="price-order")
def total(order: Order, discount: Annotated[int, "In euros"] = 0) -> dict[str, int]:
    """Prices an order."""
    return cost(order, discount)


@server.tool
async def greet(name: str, ctx: Context) -> str:
    """Greets."""
    await ctx.info("greeting")
    await ctx.report_progress(1, 2)
    if name == "service":
        await ctx.session.list_roots()
    return f"{ctx.request_context.lifespan_context['greeting']}, {name}"


async def _listed():
    async with Client(server) as client:
        shown = [tool.model_dump(by_alias=True) for tool in await client.list_tools()]
    return {tool["name"]: {"description": tool["description"], "schema": tool["inputSchema"]} for tool in shown}


server.run(transport="http")
