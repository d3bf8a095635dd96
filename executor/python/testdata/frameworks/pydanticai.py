from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, Tool
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from shop import Order, cost


def _refuse(name: str) -> str:
    """Always fails."""
    raise ModelRetry(name)


# Neither the provider's package nor its key is here.
agent = Agent("openai:gpt-5", deps_type=dict, toolsets=[FunctionToolset([Tool(_refuse, name="refuse")])])


def helper():
    pass


@agent.tool_plain(name="price-order")
def total(order: Order, discount: int = 0) -> dict:
    """Prices an order.

    Args:
        discount: In euros
    """
    return cost(order, discount)


@agent.tool
async def greet(ctx: RunContext[dict], name: str) -> str:
    """Greets."""
    print("greeting")
    return f"Hello, {ctx.deps['user'] if name == 'service' else name}"


def _listed():
    shown = []

    def model(_messages, info):
        shown.extend(info.function_tools)
        return ModelResponse([TextPart("done")])

    agent.run_sync("", model=FunctionModel(model), deps={})
    return {tool.name: {"description": tool.description, "schema": tool.parameters_json_schema} for tool in shown}
