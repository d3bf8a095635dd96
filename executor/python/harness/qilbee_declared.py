"""Finds a source's calls of tools that it has not declared as its children."""

import ast
import json


def spellings(tree: ast.Module) -> set[str]:
    """The ways in which the source can name qilbee.call."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {f"{alias.asname or alias.name}.call" for alias in node.names if alias.name == "qilbee"}
        elif isinstance(node, ast.ImportFrom) and node.module == "qilbee":
            found |= {alias.asname or "call" for alias in node.names if alias.name in ("call", "*")}
    return found


def problems(tree: ast.Module, declared: list[str], of_module: str = "") -> list[str]:
    names = spellings(tree)
    undeclared: dict[str, int] = {}
    calls = [node for node in ast.walk(tree) if names and isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: call.lineno):
        match call.args or [keyword.value for keyword in call.keywords if keyword.arg in ("tool", "name")]:
            case [ast.Constant(value=str(child)), *_] if ast.unparse(call.func) in names and child not in declared:
                undeclared.setdefault(child, call.lineno)
    setting = f"calls = {json.dumps([*declared, *undeclared])}"
    return [
        f"line {line}{of_module} calls the tool {child!r}, which is not declared: "
        f"add it to `{setting}` under `[tool.qilbee]` in the `# /// script` block"
        for child, line in undeclared.items()
    ]
