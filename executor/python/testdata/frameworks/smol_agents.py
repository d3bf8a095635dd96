from smolagents import CodeAgent, Model, Tool, tool
from smolagents.models import get_tool_json_schema


def helper():
    pass


@tool
def repeat(text: str, times: int = 2) -> str:
    """Repeats a text.

    Args:
        text: What to repeat.
        times: How often.
    """
    return text * times


class Divide(Tool):
    name = "divide"
    description = "Divides what setup has prepared."
    inputs = {"by": {"type": "integer", "description": "The divisor."}}
    output_type = "number"

    def setup(self):
        self.dividend = 12

    def forward(self, by):
        return self.dividend / by


def _listed():
    shown = [get_tool_json_schema(tool)["function"] for tool in (repeat, Divide())]
    return {tool["name"]: {"description": tool["description"], "schema": tool["parameters"]} for tool in shown}


CodeAgent(tools=[repeat], model=Model()).run("Say it twice.")
