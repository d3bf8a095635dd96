import asyncio
from pathlib import Path
from typing import Any

import pytest
from agents import (
    Agent,
    AgentsException,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunHooks,
    Runner,
    SQLiteSession,
)
from agents_support import PAYMENTS, World, check_resumed, conversation, pay, world
from openai import AsyncOpenAI
from qilbee.agents import Tools, invocation_id
from qilbee.openai_agents import CallStopped, with_tools

import qilbee

__all__ = ["conversation", "world"]


def run(folder: Path, conversation: str, input: Any, form: str = "responses", **options: Any) -> None:
    async def main() -> None:
        async with qilbee.AsyncClient() as client, AsyncOpenAI() as llm:
            tools = qilbee.Client().tools(["pay"]) if form == "chat" else await client.tools(["pay"])
            model = (OpenAIChatCompletionsModel if form == "chat" else OpenAIResponsesModel)("scripted", llm)
            agent = Agent(name="payer", model=None if form == "default" else model)
            agent = with_tools(agent, tools, turns=SQLiteSession(conversation, folder / "turns.db"))
            options.setdefault("session", SQLiteSession(conversation, folder / "history.db"))
            if form == "stream":
                stream = Runner.run_streamed(agent, input, **options)
                async for _ in stream.stream_events():
                    pass
                assert stream.final_output == "done"
            else:
                assert (await Runner.run(agent, input, **options)).final_output == "done"

    asyncio.run(main())


@pytest.mark.parametrize(
    ("form", "repeat_ids"), [("default", False), ("responses", True), ("chat", True), ("stream", True)]
)
def test_a_killed_agent_resumes(world: World, conversation: str, tmp_path: Path, form: str, repeat_ids: bool) -> None:
    world.script(*PAYMENTS, repeat_ids=repeat_ids)
    world.run(run, tmp_path, conversation, "pay", form, kill_after="bob")
    world.run(run, tmp_path, conversation, [], form, kill_after="dee")
    world.run(run, tmp_path, conversation, [], form)
    check_resumed(world)


def test_neither_fewer_tools_nor_new_input_skip_an_open_turn(world: World, conversation: str, tmp_path: Path) -> None:
    world.script(*PAYMENTS)
    world.run(run, tmp_path, conversation, "pay", kill_after="bob")
    turns, history = (SQLiteSession(conversation, tmp_path / name) for name in ("turns.db", "history.db"))
    agent = Agent(name="payer", model=OpenAIResponsesModel("scripted", AsyncOpenAI()))
    with pytest.raises(AgentsException, match="may have run"):
        asyncio.run(Runner.run(with_tools(agent, Tools(qilbee.Client(), []), turns=turns), [], session=history))
    run(tmp_path, conversation, "are you there?")
    check_resumed(world)


def test_forgetting_the_history_repeats_no_turn(
    client: qilbee.Client, world: World, conversation: str, tmp_path: Path
) -> None:
    world.script([pay("ann")], [], [pay("ann"), pay("nobody")], repeat_ids=True)
    for _ in range(2):
        run(tmp_path, conversation, "pay", session=SQLiteSession("empty"))
    assert world.payments == ["ann", "ann"]
    assert len(world.results()) == 2
    assert "no such payee" in world.results()[1]
    assert client.call("pay", {"payee": "ann"}, id=invocation_id(conversation, 1, 0))["payment"] == 2


@pytest.mark.parametrize("form", ["responses", "stream"])
def test_a_conflict_reaches_the_program(
    client: qilbee.Client, world: World, conversation: str, tmp_path: Path, form: str
) -> None:
    world.script([pay("cy"), pay("bob")])
    client.call("pay", {"payee": "ann"}, id=invocation_id(conversation, 0, 1))
    for input in "pay", list[Any]():
        with pytest.raises(CallStopped) as raised:
            run(tmp_path, conversation, input, form)
        assert isinstance(raised.value.error, qilbee.Refused)
        assert raised.value.error.code == "idempotency_conflict"
    assert len(world.requests) == 1

    run(tmp_path, conversation, raised.value.answer("not paid"), form)
    assert world.payments == ["ann", "cy"]
    assert len(world.results()) == 2
    assert "not paid" in world.results()


def test_a_turn_stopped_before_its_calls_is_not_resumed(world: World, conversation: str, tmp_path: Path) -> None:
    class Veto(RunHooks[None]):
        async def on_llm_end(self, *_: Any, **__: Any) -> None:
            raise PermissionError

    world.script([pay("thief")])
    with pytest.raises(PermissionError):
        run(tmp_path, conversation, "pay", hooks=Veto())
    run(tmp_path, conversation, "hello")
    assert (world.payments, len(world.requests)) == ([], 2)


def test_sharing_the_session_is_refused(world: World, conversation: str, tmp_path: Path) -> None:
    with pytest.raises(AgentsException, match="a session of its own"):
        run(tmp_path, conversation, "pay", session=SQLiteSession(conversation, tmp_path / "turns.db"))
    assert world.requests == []
