"""Finds the tools that a source has marked with a framework, and the one that a name stands for."""

import sys
import types
from typing import TYPE_CHECKING

import qilbee_modules

if TYPE_CHECKING:
    from qilbee_adapter import Adapter, Tool

# By the module which shows that the source uses the framework.
ADAPTERS = {
    "mcp.server.fastmcp": "qilbee_adapter_mcp",
    "mcp.server.mcpserver": "qilbee_adapter_mcp",
    "fastmcp.tools": "qilbee_adapter_fastmcp",
    "langchain_core.tools.base": "qilbee_adapter_langchain",
    "agents.tool_context": "qilbee_adapter_openai",
    "pydantic_ai.toolsets": "qilbee_adapter_pydanticai",
    "smolagents.tools": "qilbee_adapter_smolagents",
}


def adapters() -> "list[Adapter]":
    names = dict.fromkeys(adapter for module, adapter in ADAPTERS.items() if module in sys.modules)
    return [__import__(name) for name in names]


def is_own(module: object) -> bool:
    return isinstance(module, types.ModuleType) and qilbee_modules.is_inside(vars(module).get("__file__"))


def tools_in(*modules: types.ModuleType) -> "list[Tool]":
    """Those of the modules' variables, and of the lists that these hold, each once."""
    in_use = adapters()
    if not in_use:
        return []
    values: dict[int, object] = {}
    for value in [value for module in modules for value in vars(module).values()]:
        values.update((id(item), item) for item in (value if type(value) in (list, tuple) else [value]))
    found: dict[tuple[str, int], Tool] = {}
    for adapter in in_use:
        for tool in adapter.tools(list(values.values())):
            found.setdefault((tool.name, id(tool.function or tool.origin)), tool)
    return list(found.values())


def reachable(module: types.ModuleType) -> "list[Tool]":
    """The tools of the source's own variables, or if it has none, those of the modules beside it."""
    if not adapters():
        return []
    return tools_in(module) or tools_in(*filter(is_own, list(sys.modules.values())))


def resolve(module: types.ModuleType, tools: "list[Tool]", wanted: str) -> "Tool | None":
    """Takes a variable's name, a tool's, or its function's. None means a plain function, if anything."""
    value = vars(module).get(wanted)
    matches = [tool for tool in tools if value is not None and (value is tool.origin or value is tool.function)]
    matches += [tool for tool in tools if value is type(tool.origin) and is_own(sys.modules.get(value.__module__))]
    if matches:
        return next((tool for tool in matches if tool.name == wanted), matches[0])
    if isinstance(value, types.FunctionType) and value.__module__ == module.__name__:
        return None
    matches = [tool for tool in tools if tool.name == wanted]
    matches += [tool for tool in tools if getattr(tool.function, "__name__", None) == wanted]
    return matches[0] if matches else None


def selector(module: types.ModuleType, tools: "list[Tool]", tool: "Tool") -> str | None:
    """The name under which a revision finds the tool again."""
    variables = [name for name, value in vars(module).items() if value is tool.origin or value is tool.function]
    candidates = [*variables, tool.name, getattr(tool.function, "__name__", tool.name)]
    return next((name for name in candidates if resolve(module, tools, name) is tool), None)
