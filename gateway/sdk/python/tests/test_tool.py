"""The names that a tool imports, outside a sandbox and inside one."""

import ast
import inspect
from pathlib import Path

import pytest
from qilbee.testing import local_run

import qilbee
from qilbee import AsyncClient, Client, Refused, ToolFailed, _tool


def double_twice(n: int) -> object:
    qilbee.progress(1, 2)
    return qilbee.call("double", n=qilbee.call("double", {"n": n}))


def test_children_go_to_stand_ins() -> None:
    with local_run({"double": lambda n: 2 * n}, id="run-1") as run:
        assert (double_twice(3), qilbee.invocation_id()) == (12, "run-1")
    assert (run.calls, run.progress) == ([("double", {"n": 3}), ("double", {"n": 6})], [(1, 2, None)])
    assert qilbee.invocation_id() != "run-1"


def test_a_stand_in_fails_as_a_real_child_does(client: Client) -> None:
    source = "def double(n: int) -> int:\n    'Doubles.'\n    return 2 * n + 0 // n\n"
    client.ship("double", source, cases=[{"input": {"n": 1}, "expected": 2}])
    assert double_twice(3) == 12
    with pytest.raises(qilbee.CallError) as real:
        double_twice(0)
    with local_run({"double": lambda n: 0 // n}), pytest.raises(qilbee.CallError) as stood_in:
        double_twice(0)
    assert {**vars(real.value), "id": "", "message": ""} == {**vars(stood_in.value), "id": "", "message": ""}
    with pytest.raises(qilbee.CallError) as refused:
        qilbee.call("double", n="x")
    assert (refused.value.state, refused.value.code, refused.value.id) == ("not_started", "invalid_input", None)


def interface(*paths: Path) -> dict[str, object]:
    """Maps __all__, and each name in it, to its signature. A class's has its methods' and its attributes' names."""

    def signature(node: ast.AST) -> object:
        if isinstance(node, ast.FunctionDef):
            return node.name, ast.unparse(node.args), node.returns and ast.unparse(node.returns)
        stored = {n.attr for n in ast.walk(node) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
        return stored, [signature(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.FunctionDef)]

    nodes = [node for path in paths for node in ast.parse(path.read_text()).body]
    listing = next(node for node in nodes if isinstance(node, ast.Assign) and ast.unparse(node).startswith("__all__"))
    defined = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return {name: signature(defined[name]) for name in ast.literal_eval(listing.value)}


def test_the_sandbox_has_the_same_names_and_signatures(checkout: Path) -> None:
    harness = checkout / "executor/python/harness"
    assert interface(harness / "qilbee.py", harness / "qilbee_progress.py") == interface(Path(_tool.__file__))
    assert set(_tool.__all__) <= set(qilbee.__all__)


def test_the_sandbox_says_why_it_has_no_client(client: Client) -> None:
    source = "def fetch(name: str = 'call') -> None:\n    'Imports.'\n    exec(f'from qilbee import {name}')\n"
    client.ship("fetch", source, cases=[{"input": {}, "succeeds": True}])
    for name in set(qilbee.__all__) - set(_tool.__all__):
        with pytest.raises(ToolFailed, match=f"{name} is not in a sandbox"):
            client.call("fetch", {"name": name})
    with pytest.raises(Refused, match="Client is not in a sandbox"):
        client.ship("early", f"from qilbee import Client\n{source}", cases=[{"input": {}, "succeeds": True}])


def test_a_tool_may_list_qilbee_among_its_dependencies(client: Client) -> None:
    source = '# /// script\n# dependencies = ["qilbee>=0.1"]\n# ///\nimport qilbee\n\n'
    source += "def own() -> bool:\n    'Has an ID.'\n    return bool(qilbee.invocation_id())\n"
    client.ship("own", source, cases=[{"input": {}, "expected": True}])


def test_both_clients_have_the_same_methods() -> None:
    def methods(kind: type) -> dict[str, object]:
        public = {name: method for name, method in vars(kind).items() if callable(method) and name[0] != "_"}
        return {name: (inspect.signature(method).parameters, method.__doc__) for name, method in public.items()}

    assert methods(Client) == methods(AsyncClient)
