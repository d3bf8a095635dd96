"""Checks a source, finds its function, and derives its schemas and examples."""

import ast
import inspect
import json
import types
from typing import Any

import qilbee_declared
import qilbee_imports
import qilbee_job
import qilbee_signature


def check_source(request: dict[str, Any]) -> None:
    """Refuses now what would otherwise fail only in the call that reaches it."""
    try:
        tree = ast.parse(qilbee_job.SourceLoader().get_source(qilbee_job.MODULE), qilbee_job.filename(request))
    except (SyntaxError, ValueError):
        return  # loading it reports this, with the line
    problems = qilbee_imports.problems(tree) + qilbee_declared.problems(tree, request.get("calls") or [])
    if problems:
        raise qilbee_job.JobError("invalid_source", "\n".join(problems))


def choose(module: types.ModuleType, tool: str, wanted: str) -> str:
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and inspect.isfunction(inspect.unwrap(value)) and value.__module__ == module.__name__
    ]
    if wanted:
        value = vars(module).get(wanted)
        if callable(value) and getattr(value, "__module__", "") != "qilbee":
            return wanted
        problem = f"there is no function {wanted!r}; the file defines: {', '.join(defined) or 'none'}"
        raise qilbee_job.JobError("invalid_source", problem)

    for name in (tool.replace("-", "_"), "run"):
        if name in defined:
            return name
    public = [name for name in defined if not name.startswith("_") and name != "main"]
    if len({id(vars(module)[name]) for name in public}) == 1:
        return public[0]
    if public:
        problem = f"more than one function could be the tool ({', '.join(public)}); choose one with --function"
    else:
        problem = f"the file defines no public function to call; name one {tool.replace('-', '_')} or run"
    raise qilbee_job.JobError("invalid_source", problem)


def describe(request: dict[str, Any]) -> bytes:
    check_source(request)
    module = qilbee_job.load(request)
    name = choose(module, request["tool"], request["function"])
    description = qilbee_signature.describe(module, name, getattr(module, name))
    return json.dumps(description, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def main() -> None:
    qilbee_job.serve(describe)
