"""Loads a source without what its top level would start: a server, an agent's run, or a client that demands a key."""

import functools
import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

import qilbee_job

Function = Callable[..., object]
Replacements = dict[str, Callable[[Function], Function]]

RUN_RESULT = "the result of a run at import"


def skipped(_original: Function) -> Function:
    return lambda *_args, **_kwargs: None


def skipped_async(_original: Function) -> Function:
    async def skip(*_args: object, **_kwargs: object) -> None:
        pass

    return skip


def without_result(_original: Function) -> Function:
    from qilbee_adapter import Unavailable

    return lambda *_args, **_kwargs: Unavailable(RUN_RESULT)


def with_deferred_model(original: Function) -> Function:
    return functools.wraps(original)(lambda *args, **kwargs: original(*args, **kwargs | {"defer_model_check": True}))


SERVING: Replacements = dict.fromkeys(
    ("run_async", "run_stdio_async", "run_sse_async", "run_http_async", "run_streamable_http_async"), skipped_async
)
SERVING["run"] = skipped
# For each module, a class of it, and how to replace that class's methods.
REPLACEMENTS: dict[str, tuple[str, Replacements]] = {
    "mcp.server.fastmcp.server": ("FastMCP", SERVING),
    "mcp.server.mcpserver.server": ("MCPServer", SERVING),
    "fastmcp.server.server": ("FastMCP", SERVING),
    "pydantic_ai.agent": ("Agent", {"__init__": with_deferred_model}),
    "smolagents.agents": ("MultiStepAgent", {"run": without_result}),
}

originals: list[tuple[type, str, Function]] = []


def replace_methods(module: types.ModuleType) -> None:
    class_name, replacements = REPLACEMENTS[module.__name__]
    owner: Any = getattr(module, class_name, None)
    for name, replace in replacements.items():
        if original := getattr(owner, name, None):
            originals.append((owner, name, original))
            setattr(owner, name, replace(original))


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        replace_methods(module)


class Finder:
    """Waits for the source to import a framework, which most never do."""

    def find_spec(self, name: str, path: Any, _target: object = None) -> importlib.machinery.ModuleSpec | None:  # noqa: ANN401
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in REPLACEMENTS else None
        if spec and spec.origin:
            spec.loader = Loader(name, spec.origin)
        return spec


def load(request: dict[str, Any]) -> types.ModuleType:
    for name in REPLACEMENTS.keys() & sys.modules.keys():  # preloaded
        replace_methods(sys.modules[name])
    finder = Finder()
    sys.meta_path.insert(0, finder)
    try:
        return qilbee_job.load(request)
    finally:
        sys.meta_path[:] = [other for other in sys.meta_path if other is not finder]
        for owner, name, original in originals:
            setattr(owner, name, original)
