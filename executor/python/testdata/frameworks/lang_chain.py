from typing import Annotated

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from shop import Order, cost


def helper():
    pass


@tool("price-order", parse_docstring=True)
def total(order: Order, discount: int = 0) -> dict:
    """Prices an order.

    Args:
        order: What is wanted.
        discount: In euros
    """
    return cost(order, discount)


@tool
async def greet(
    name: str,
    user: Annotated[str, InjectedToolArg],
    call: Annotated[str, InjectedToolCallId],
    config: RunnableConfig,
) -> str:
    """Greets."""
    print("greeting", call, config["tags"])
    return f"Hello, {user if name == 'service' else name}"


class Refuse(BaseTool):
    name: str = "refuse"
    description: str = "Always fails."
    handle_tool_error: bool = True

    def _run(self, name: str) -> str:
        raise ToolException(name) if name == "no" else NotImplementedError(name)

    async def _arun(self, name: str) -> str:
        return "it ran twice"


@tool
def reply(status: str, call: Annotated[str, InjectedToolCallId] = "") -> ToolMessage:
    """Answers with a message."""
    return ToolMessage(call, status=status, tool_call_id=call)


def _listed():
    shown = [convert_to_openai_tool(tool)["function"] for tool in (total, greet, reply, Refuse())]
    return {tool["name"]: {"description": tool["description"], "schema": tool["parameters"]} for tool in shown}
