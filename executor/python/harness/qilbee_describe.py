"""Checks a source, finds its function, and derives its schemas and examples."""

import ast
import inspect
import json
import types
from typing import Any

import qilbee_imports
import qilbee_job
import qilbee_signature

COMMAND = "__main__"


def parse(request: dict[str, Any]) -> ast.Module:
    return ast.parse(qilbee_job.SourceLoader().get_source(qilbee_job.MODULE), qilbee_job.filename(request))


def defined_functions(module: types.ModuleType, tree: ast.Module) -> list[str]:
    """Only the source shows that a function is there, if its decorator does not use functools.wraps."""
    written = {node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))}

    def is_defined(name: str, value: object) -> bool:
        # A click command stands for the program, as main does.
        if not callable(value) or type(value).__module__.startswith("click."):
            return False
        return name in written or (inspect.isfunction(inspect.unwrap(value)) and value.__module__ == module.__name__)

    return [name for name, value in vars(module).items() if is_defined(name, value)]


def public_functions(module: types.ModuleType, tree: ast.Module) -> list[str]:
    """Leaves out main, the file's own decorators, and a function's second name."""
    decorators = {
        ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
        for node in ast.walk(tree)
        for decorator in getattr(node, "decorator_list", ())
    }
    public: dict[int, str] = {}
    for name in defined_functions(module, tree):
        if not name.startswith("_") and name != "main" and name not in decorators:
            public.setdefault(id(vars(module)[name]), name)
    return list(public.values())


def choose(module: types.ModuleType, tree: ast.Module, tool: str, wanted: str) -> str:
    defined = defined_functions(module, tree)
    if wanted:
        value = vars(module).get(wanted)
        if callable(value) and getattr(value, "__module__", "") != "qilbee":
            return wanted
        problem = f"there is no function {wanted!r}; the file defines: {', '.join(defined) or 'none'}"
        raise qilbee_job.JobError("invalid_source", problem)

    for name in (tool.replace("-", "_"), "run"):
        if name in defined:
            return name
    public = public_functions(module, tree)
    if len(public) == 1:
        return public[0]
    if public:
        problem = f"more than one function could be the tool ({', '.join(public)}); choose one with --function"
    else:
        problem = f"the file defines no public function to call; name one {tool.replace('-', '_')} or run"
    raise qilbee_job.JobError("invalid_source", problem)


def examine(request: dict[str, Any]) -> dict[str, Any]:
    tree = parse(request)
    qilbee_imports.check(request)
    if request["function"] == COMMAND:
        import qilbee_command

        return qilbee_command.describe(request, tree)
    module = qilbee_job.load(request)
    if request["list_tools"]:
        return {"tools": [{"name": name, "function": name} for name in public_functions(module, tree)]}
    name = choose(module, tree, request["tool"], request["function"])
    return qilbee_signature.describe(module, name, getattr(module, name))


def describe(request: dict[str, Any]) -> bytes:
    return json.dumps(examine(request), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def main() -> None:
    qilbee_job.serve(describe)
