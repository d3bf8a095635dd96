"""Finds the functions of a file's other tools that the chosen tool cannot reach by name."""

import ast
import types
from collections.abc import Iterable, Mapping

import qilbee_frameworks

Function = ast.FunctionDef | ast.AsyncFunctionDef
# By the name of each function, the names of the tools that call it.
OtherTools = Mapping[str, set[str]]


def other_tools(module: types.ModuleType, chosen: str) -> OtherTools:
    """The marked tools that do not share the chosen one's function. If none is chosen, that is all of them."""
    tools = qilbee_frameworks.reachable(module)
    marked = qilbee_frameworks.resolve(module, tools, chosen)
    others: dict[str, set[str]] = {}
    for tool in tools:
        others.setdefault(getattr(tool.function, "__name__", tool.name), set()).add(tool.name)
    taken = {chosen, marked.name} if marked else {chosen}
    return {function: names for function, names in others.items() if function != chosen and not names & taken}


def mentions(nodes: Iterable[ast.AST]) -> set[str]:
    """Text counts too, since a server or getattr can find a function by it."""
    found = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name) | ast.Constant(value=str(name)):
                found.add(name)
    return found


def unreachable(trees: Iterable[ast.Module], others: OtherTools | None) -> list[Function]:
    """Before the source is loaded, others is None, and any decorated function may be another tool's."""
    statements = [node for tree in trees for node in tree.body]
    # A second decorator could hand the function to something else, such as a server's resources.
    names = {
        node: {node.name, *(others or {}).get(node.name, ())}
        for node in statements
        if isinstance(node, Function) and len(node.decorator_list) == 1 and (others is None or node.name in others)
    }
    mentioned = mentions(node for node in statements if node not in names)
    for node, own in names.items():
        mentioned |= mentions([*node.decorator_list, node.args]) - own
    while reached := [node for node, own in names.items() if own & mentioned]:
        mentioned |= mentions(reached)
        names = {node: own for node, own in names.items() if node not in reached}
    return list(names)
