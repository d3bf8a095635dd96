from agents import Agent, RunContextWrapper, ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail
from shop import Order, cost


def helper():
    pass


@function_tool(name_override="price-order", strict_mode=False)
def total(order: Order, discount: int = 0) -> dict:
    """Prices an order.

    Args:
        discount: In euros
    """
    return cost(order, discount)


@function_tool(failure_error_function=lambda _context, _error: "Sorry")
async def greet(ctx: RunContextWrapper, name: str) -> str:
    """Greets."""
    print("greeting")
    return f"Hello, {ctx.context.user if name == 'service' else name}"


@tool_input_guardrail
def never(_data):
    return ToolGuardrailFunctionOutput.reject_content("not today")


def _refuse(name: str = "anyone") -> str:
    """In strict mode, name is required."""
    return name


agent = Agent(
    name="shop", tools=[total, greet, function_tool(_refuse, name_override="refuse", tool_input_guardrails=[never])]
)


def _listed():
    return {tool.name: {"description": tool.description, "schema": tool.params_json_schema} for tool in agent.tools}
