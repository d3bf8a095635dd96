"""A mistake is refused in words that say how to mend it, and never changes what runs."""

from pathlib import Path
from typing import Any

import pytest
from qilbee.testing import local_run

import qilbee
from qilbee import Client, Refused

SOURCE = '''
def measure(höhe: int, scale: float = 1.0) -> str:
    """Measures.

    >>> measure(1)
    '1 1.0'
    """
    if höhe < 0:
        raise ValueError("höhe is negative")
    return f"{höhe} {scale}"
'''


@pytest.fixture(scope="module", autouse=True)
def measure(client: Client) -> None:
    client.ship("measure", SOURCE, cases=[])  # which takes the doctests


def turn(**input: object) -> dict[str, Any]:
    return {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "measure", "input": input}]}


def test_a_large_float_keeps_its_value(client: Client, id: str) -> None:
    for n in 2**60, 2**73:
        assert client.call("measure", {"höhe": float(n), "scale": 1e300}) == f"{n} 1e+300"
    (result,) = client.tools(["measure"]).run(turn(hohe=1e23), conversation=id, turn=0)
    assert result["content"][0]["content"] == f"{10**23} 1.0"


def test_only_one_whole_turn_is_run(client: Client, id: str) -> None:
    tools, asked = client.tools(["measure"]), turn(hohe=1)
    user = {"role": "user", "content": "measure"}
    for wrong in [user, asked], [asked, asked], [user], user, ["text"], "text", asked["content"][0]:
        with pytest.raises(TypeError, match="one turn"):
            tools.run(wrong, conversation=id, turn=0)
    call = {"name": "measure", "arguments": "{}"}
    chat = {"role": "assistant", "tool_calls": [{"id": "a", "function": call}]}
    for cut in (
        {**turn(hohe=2), "stop_reason": "max_tokens"},
        {"choices": [{"message": chat, "finish_reason": "length"}]},
        {"status": "incomplete", "output": [{"type": "function_call", "call_id": "a", **call}]},
    ):
        with pytest.raises(Refused, match="cut off"):
            tools.run(cut, conversation=id, turn=0)
    for form in asked, [asked], asked["content"]:
        assert tools.run(form, conversation=id, turn=0)[0]["content"][0]["content"] == "1 1.0"
    with pytest.raises(Refused, match=f"turn 0 of conversation '{id}'.*saved turn unchanged") as conflict:
        tools.run(turn(hohe=2), conversation=id, turn=0)
    assert "new ID" not in str(conflict.value)


def test_a_model_is_told_the_names_that_it_knows(client: Client, id: str) -> None:
    tools = client.tools(["measure"])
    wrong, missing, raised = (
        tools.run(asked, conversation=id, turn=n)[0]["content"][0]["content"]
        for n, asked in enumerate([turn(hohe="x"), turn(), turn(hohe=-1)])
    )
    assert "/hohe" in wrong
    assert "hohe" in missing
    assert "höhe" not in wrong + missing
    assert "höhe is your argument hohe" in raised


def test_a_set_has_names(client: Client) -> None:
    assert (client.tools(["measure"]).names, client.tools([]).names) == (["measure"], [])


def test_a_missing_tool_names_the_scope(client: Client) -> None:
    with Client(scope="mistyped") as other:
        with pytest.raises(Refused, match='in scope "mistyped"'):
            other.call("measure")
        with pytest.raises(Refused, match='in scope "mistyped"'):
            other.tools(["measure"])


def test_a_mistyped_stand_in_reaches_no_server(client: Client) -> None:
    with local_run({"mesure": str}), pytest.raises(AssertionError, match=r"no stand-in.*mesure"):
        qilbee.call("measure", höhe=1)
    with local_run({"mesure": str}, client=client):
        assert qilbee.call("measure", höhe=1) == "1 1.0"


def test_a_wrong_type_is_named(client: Client) -> None:
    untyped: Any = client
    with pytest.raises(Refused, match="must be a str"):
        untyped.call("measure", id=7)
    with pytest.raises(Refused, match="must be a str"):
        untyped.status(7)
    with pytest.raises(TypeError, match="since must be a datetime"):
        untyped.list_calls(since="1h")
    with pytest.raises(TypeError, match="cases must be a list"):
        untyped.ship("measure", SOURCE, cases=Path("measure.cases.jsonl"))
