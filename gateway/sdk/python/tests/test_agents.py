import asyncio
import json
import os
import runpy
import socket
import sys
from pathlib import Path
from typing import Any

import anthropic
import openai
import pytest
from agents_support import PAYMENTS, World, check_resumed, conversation, pay, world
from qilbee.agents import MAX_RESULT_BYTES, AsyncTools, Tools, invocation_id

import qilbee

__all__ = ["conversation", "world"]

EXAMPLES = Path(os.environ.get("QILBEE_CHECKOUT", ""), "gateway/sdk/python/examples")
ASK: Any = [{"role": "user", "content": "pay"}]


def calls(*made: tuple[str, object]) -> list[dict[str, object]]:
    return [{"type": "function_call", "call_id": "c", "name": name, "arguments": text} for name, text in made]


def test_the_id_is_the_documented_hash() -> None:
    assert invocation_id("ticket-7", 3, 1) == "agent-b17e101c5a619569badcfa680f046fa0"
    for name, turn in ("", 0), (None, 0), ("c", -1), ("c", 1.0), ("c", True):
        with pytest.raises(ValueError, match="must be"):
            invocation_id(name, turn, 0)  # type: ignore[arg-type]


@pytest.mark.parametrize("api", ["anthropic", "openai", "openai_responses"])
def test_a_turn_runs_once_in_any_form(client: qilbee.Client, world: World, conversation: str, api: str) -> None:
    tools = client.tools(["pay"])
    world.script([("pay", {"payee": "ann", "grosse": 2**70}), pay("nobody")])
    reply: Any
    if api == "anthropic":
        reply = anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=ASK, tools=tools.anthropic())
        part = reply.content
    elif api == "openai":
        reply = openai.OpenAI().chat.completions.create(model="m", messages=ASK, tools=tools.openai())
        part = reply.choices[0].message
    else:
        reply = openai.OpenAI().responses.create(model="m", input=ASK, tools=tools.openai_responses())
        part = reply.output
    assert '"grosse"' in json.dumps(world.requests[0]["tools"])

    first, *others = (tools.run(form, conversation=conversation, turn=0) for form in (reply, part, reply.to_dict()))
    assert others == [first, first]
    assert world.payments == ["ann"]
    paid, failed = first[0]["content"] if api == "anthropic" else first
    key = "output" if api == "openai_responses" else "content"
    assert json.loads(paid[key]) == {"payment": 1, "size": 2**70}
    assert "no such payee" in failed[key]
    assert api != "anthropic" or (paid["is_error"], failed["is_error"]) == (False, True)


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("pay", '{"payee": "a', "not valid JSON"),
        ("pay", '{"payee": "ann", "grosse": NaN}', "not valid JSON"),
        ("pay", '{"payee": "ann", "grosse": 1e999}', "not valid JSON"),
        ("pay", '{"payee": "\\ud800"}', "Error"),
        pytest.param("pay", "[" * 100_000, "not valid JSON", id="deep"),
        ("pay", '["ann"]', "must be a JSON object"),
        ("pay", '{"payee": "ann", "grosse": 1, "größe": 2}', "two names"),
        ("pay", '{"payee": 7}', "payee"),
        ("pay", "", "payee"),
        ("../keys", "{}", "there is no tool"),
    ],
)
def test_a_bad_call_is_answered_and_keeps_its_position(
    client: qilbee.Client, world: World, conversation: str, name: str, arguments: str, told: str
) -> None:
    bad, _ = client.tools(["pay"]).run(calls((name, arguments), pay("bob")), conversation=conversation, turn=0)
    assert bad["output"].startswith("Error: ")
    assert told in bad["output"]
    assert client.call("pay", {"payee": "bob"}, id=invocation_id(conversation, 0, 1))["payment"] == 1
    assert world.payments == ["bob"]


def test_only_the_set_can_be_run(client: qilbee.Client, world: World, conversation: str) -> None:
    (result,) = Tools(client, []).run(calls(pay("ann")), conversation=conversation, turn=0)
    assert "there is no tool" in result["output"]
    assert world.payments == []


def test_a_call_that_ran_is_never_answered_as_unmade(client: qilbee.Client, world: World, conversation: str) -> None:
    async def without_tools() -> None:
        async with qilbee.AsyncClient() as other:
            await AsyncTools(other, []).run(calls(pay("ann")), conversation=conversation, turn=0)

    tools = client.tools(["pay"])
    tools.run(calls(pay("ann")), conversation=conversation, turn=0)
    with pytest.raises(qilbee.Refused, match=r"idempotency_conflict.*there is no tool"):
        asyncio.run(without_tools())
    with pytest.raises(qilbee.Refused, match=r"idempotency_conflict.*not valid JSON"):
        tools.run(calls(("pay", "{")), conversation=conversation, turn=0)
    assert world.payments == ["ann"]


def test_a_long_result_is_cut(client: qilbee.Client, world: World, conversation: str) -> None:
    (result,) = client.tools(["pay"]).run(calls(pay("verbose")), conversation=conversation, turn=0)
    kept, mark = result["output"].split("\n")
    assert MAX_RESULT_BYTES - 3 < len(kept.encode()) <= MAX_RESULT_BYTES
    assert mark.startswith("[cut: ")


def test_another_call_at_the_same_place_is_raised(client: qilbee.Client, world: World, conversation: str) -> None:
    async def run() -> None:
        async with qilbee.AsyncClient() as other:
            tools = await other.tools(["pay"])
            assert await tools.run(calls(pay("ann")), conversation=conversation, turn=0) == first
            await tools.run(calls(pay("bob"), pay("cy")), conversation=conversation, turn=0)

    first = client.tools(["pay"]).run(calls(pay("ann")), conversation=conversation, turn=0)
    with pytest.raises(qilbee.Refused) as raised:
        asyncio.run(run())
    assert raised.value.code == "idempotency_conflict"
    assert world.payments == ["ann"]


def test_an_unknown_outcome_is_raised(client: qilbee.Client, world: World, conversation: str) -> None:
    hits = client.search(tools=["pay"], schemas=True)["hits"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = qilbee.Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "token", "default", patience=0)
        with pytest.raises(qilbee.OutcomeUnknown) as raised:
            Tools(away, hits).run(calls(pay("ann")), conversation=conversation, turn=0)
    assert raised.value.id == invocation_id(conversation, 0, 0)


def example(name: str, folder: Path, conversation: str) -> None:
    os.chdir(folder)
    sys.path.insert(0, str(EXAMPLES))
    sys.argv = [name, "scripted", conversation, "pay an invoice"]
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.mark.parametrize("repeat_ids", [False, True])
@pytest.mark.parametrize("name", ["anthropic_agent.py", "openai_agent.py"])
def test_a_killed_example_resumes(world: World, conversation: str, tmp_path: Path, name: str, repeat_ids: bool) -> None:
    world.script(*PAYMENTS, repeat_ids=repeat_ids)
    world.run(example, name, tmp_path, conversation, kill_after="bob")
    world.run(example, name, tmp_path, conversation)
    check_resumed(world)
