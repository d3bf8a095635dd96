"""Uses a library once in a template, so that what it loads and caches on first use is there for every call."""

import dataclasses
import functools
import importlib
import io
import json
import sys
import types
from collections.abc import Callable
from typing import Any

import qilbee_call
import qilbee_frameworks
import qilbee_plain


def without_trace(warm_up: Callable[[], None]) -> None:
    """Puts back the settings that a tool could notice."""
    events: Any = sys.modules.get("asyncio.events") or types.SimpleNamespace(_event_loop_policy=None)
    root = sys.modules["logging"].root if "logging" in sys.modules else None
    policy, events._event_loop_policy = events._event_loop_policy, None
    handlers, level = (root.handlers[:], root.level) if root else ([], 0)
    warm_up()
    events._event_loop_policy = policy
    if root:
        root.handlers[:] = handlers
        root.setLevel(level)


def call(function: Callable[..., object], arguments: dict[str, object]) -> None:
    # The interpreter specialises a function only once it has run several times.
    for _ in range(10):
        request = {"input": arguments, "text": json.dumps({"input": arguments}), "output_bytes": 1 << 20, "nesting": 8}
        qilbee_call.reply(qilbee_plain.call(function, request), request)


def harness() -> None:
    @dataclasses.dataclass
    class Row:
        values: list[float]

    def plain(n: int, text: str) -> list[object]:
        return [n, {text: [1.5, None, True]}]

    def built(row: Row) -> Row:
        return row

    for name in ("qilbee", "qilbee_children", "qilbee_file_advice", "qilbee_limits"):
        importlib.import_module(name)
    compile("def f(n: int = 1) -> str:\n    return f'{n}'", "", "exec")
    call(built, {"row": {"values": [1.5]}})
    for value in (1, 1.5, "", None, True, [1], {"n": 1}):
        call(lambda value: value, {"value": value})
    call(plain, {"n": 1, "text": "a"})


def asyncio() -> None:
    async def wait() -> dict[str, int]:
        await sys.modules["asyncio"].sleep(0)
        return {"n": 1}

    call(wait, {})


def pydantic() -> None:
    library = sys.modules["pydantic"]
    fields = {"n": (int, library.Field(ge=0)), "names": (list[str] | None, None), "share": (float, 0.5)}
    model = library.create_model("Row", **fields)

    def built(row: object) -> object:
        return row

    built.__annotations__ = {"row": model}
    call(built, {"row": {"n": 1, "names": ["a"]}})


def numpy() -> None:
    importlib.import_module("numpy.ma")  # which numpy leaves until one of many functions needs it
    call(lambda: sys.modules["numpy"].arange(4.0).reshape(2, 2).mean(axis=0), {})


def pandas() -> None:
    table = sys.modules["pandas"].read_csv(io.StringIO("name,n\na,1\nb,2.5"))
    table.describe().to_csv()
    table.to_string()
    call(lambda: table.groupby("name").sum().reset_index().to_dict("records"), {})
    call(lambda: table, {})


def matplotlib() -> None:
    for name in ("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg", "PIL.PngImagePlugin"):
        importlib.import_module(name)


def requests() -> None:
    library = sys.modules["requests"]
    library.Request("POST", "https://example.com/", params={"a": 1}, json={}).prepare()
    for name in ("netrc", "encodings.idna"):
        importlib.import_module(name)


def httpx() -> None:
    importlib.import_module("httpcore")


def add(a: int, b: float = 1) -> dict[str, float]:
    """Adds two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return {"sum": a + b}


@functools.wraps(add)
async def add_without_thread(a: int, b: float = 1) -> dict[str, float]:
    """Some frameworks call a plain function in a thread, which then stays."""
    return add(a, b)


def use_tool(holder: object) -> None:
    module = types.ModuleType("warm")
    vars(module)["holder"] = holder
    qilbee_frameworks.tools_in(module)[0].call({"a": 1})


def server(module: str, class_name: str) -> Callable[[], None]:
    def warm_up() -> None:
        made = getattr(sys.modules[module], class_name)("warm")
        made.tool()(add_without_thread)
        use_tool(made)

    return warm_up


def decorator(module: str, name: str, function: Callable[..., object] = add) -> Callable[[], None]:
    return lambda: use_tool(getattr(importlib.import_module(module), name)(function))


# By the module that shows the library to be in use.
WARM_UPS: dict[str, Callable[[], None]] = {
    "sys": harness,
    "asyncio": asyncio,
    "pydantic": pydantic,
    "numpy": numpy,
    "pandas": pandas,
    "matplotlib.figure": matplotlib,
    "requests": requests,
    "httpx": httpx,
    "mcp.server.fastmcp": server("mcp.server.fastmcp", "FastMCP"),
    "mcp.server.mcpserver": server("mcp.server.mcpserver", "MCPServer"),
    "fastmcp.server.server": server("fastmcp.server.server", "FastMCP"),
    "langchain_core.tools.base": decorator("langchain_core.tools", "tool"),
    "agents.tool_context": decorator("agents", "function_tool"),
    "pydantic_ai.toolsets": decorator("pydantic_ai", "Tool", add_without_thread),
    "smolagents.tools": decorator("smolagents", "tool"),
}
