"""Checks a source, finds its function, and derives its schemas and examples."""

import ast
import contextlib
import inspect
import json
import re
import traceback
import types
from typing import Any

import qilbee_imports
import qilbee_job
import qilbee_modules
import qilbee_reach
import qilbee_signature
import qilbee_startup
from qilbee_adapter import Schema, Tool
from qilbee_choice import Source
from qilbee_models import Inliner
from qilbee_shapes import View

COMMAND = "__main__"
MAIN_BLOCK = 'if __name__ == "__main__":'
AGENT_RUNS = {
    ("agents", "run"),
    ("langgraph", "invoke"),
    ("langgraph", "stream"),
    ("pydantic_ai", "run"),
}


def advice(error: Exception) -> str | None:
    """What to change in a file that does an agent's work as it is imported."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    calls = {(frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_name) for frame in frames}
    if calls & AGENT_RUNS or qilbee_startup.RUN_RESULT in str(error):
        return f"The file runs an agent as it is imported. Move that under {MAIN_BLOCK}"
    # The executor has its own advice for the KeyError of a missing variable.
    if re.search(r"api[ _-]?key", str(error), re.IGNORECASE) and not isinstance(error, (KeyError, NameError)):
        return (
            "The file needs an API key as it is imported. If the tool uses the key, name it with --secret NAME. "
            f"If only an agent does, build the agent under {MAIN_BLOCK}"
        )
    return None


def load(request: dict[str, Any]) -> types.ModuleType:
    try:
        return qilbee_startup.load(request)
    except Exception as error:
        remedy = advice(error)
        if remedy is None:
            raise
        failure = qilbee_job.explain(error, request)
        place = failure["traceback"].rpartition("Traceback (most recent call last):")[2].strip().partition("\n")[0]
        raise qilbee_job.JobError("invalid_source", f"{place}: {failure['message'][:2000]}\n{remedy}") from None


def inlined(schema: Schema, *, output: bool, files: bool = True) -> Schema:
    return dict(Inliner(schema.get("$defs", {}), View(output=output), files=files).inline(schema))


def doctests(module: types.ModuleType, name: str, tool: Tool) -> list[dict[str, Any]]:
    """A doctest can call a marked function only if its decorator has left it a function."""
    function: Any = tool.function
    if function and id(function) == id(vars(module).get(name)) and ">>>" in (function.__doc__ or ""):
        with contextlib.suppress(qilbee_job.JobError):
            return list(qilbee_signature.describe(module, name, function)["examples"])
    return []


def describe_marked(module: types.ModuleType, name: str, tool: Tool) -> dict[str, Any]:
    description = tool.describe()
    return {
        "function": name,
        "framework": type(tool).__module__.removeprefix("qilbee_adapter_"),
        "description": inspect.cleandoc(description.text or "").strip()[:4000],
        "input_schema": {"type": "object"} | inlined(description.input_schema, output=False, files=tool.takes_files),
        "output_schema": inlined(description.output_schema or {}, output=True),
        "examples": doctests(module, name, tool),
    }


def examine(request: dict[str, Any]) -> dict[str, Any]:
    path = qilbee_job.filename(request)
    tree = ast.parse(qilbee_job.sources()[path], f"{qilbee_modules.FOLDER}/{path}")
    passed_over = qilbee_imports.check(request)
    if request["function"] == COMMAND:
        import qilbee_command

        return qilbee_command.describe(request, tree)
    module = load(request)

    def check_imports_of(function: str) -> None:
        if passed_over:
            qilbee_imports.check(request, qilbee_reach.other_tools(module, function))

    # What a push now refuses must not stop a released function from moving.
    if request["load_only"] and callable(vars(module).get(request["function"])):
        check_imports_of(request["function"])
        return {}
    source = Source(module, tree)
    if request["list_tools"]:
        check_imports_of("")
        return {"tools": source.list_tools()}
    name = source.find(request["function"]) if request["function"] else source.choose(request["tool"])
    check_imports_of(name)
    if tool := source.marked(name):
        return describe_marked(source.module, name, tool)
    return qilbee_signature.describe(source.module, name, getattr(source.module, name))


def describe(request: dict[str, Any]) -> bytes:
    return json.dumps(examine(request), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def main() -> None:
    qilbee_job.serve(describe)
