import asyncio
import time
from pathlib import Path
from typing import Any

import pytest
from agents_support import PAYMENTS, World, check_resumed, conversation, pay, world
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, before_model
from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command
from qilbee.agents import Tools, invocation_id
from qilbee.langchain import create_agent

import qilbee

__all__ = ["conversation", "world"]

ASK: Any = {"messages": [{"role": "user", "content": "pay"}]}


def thread(conversation: str) -> Any:
    return {"configurable": {"thread_id": conversation}}


def agent(tools: Any = None, *, responses: bool = False, **options: Any) -> Any:
    model = ChatOpenAI(model="scripted", use_responses_api=responses)
    options.setdefault("checkpointer", InMemorySaver())
    return create_agent(model, tools or qilbee.Client().tools(["pay"]), **options)


def other() -> None:
    """Does nothing."""


class SlowSaver(SqliteSaver):
    """Makes a call overtake its turn's checkpoint, unless the graph waits for that."""

    def put(self, *args: Any, **options: Any) -> Any:
        time.sleep(0.1)
        return super().put(*args, **options)


def program(path: Path, conversation: str) -> None:
    with SlowSaver.from_conn_string(str(path)) as saver:
        payer, config = agent(checkpointer=saver), thread(conversation)
        started = payer.get_state(config).values
        assert payer.invoke(None if started else {"messages": "pay"}, config)["messages"][-1].text == "done"


@pytest.mark.parametrize("repeat_ids", [False, True])
def test_a_killed_agent_resumes(world: World, conversation: str, tmp_path: Path, repeat_ids: bool) -> None:
    world.script(*PAYMENTS, repeat_ids=repeat_ids)
    world.run(program, tmp_path / "db", conversation, kill_after="bob")
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver, pytest.raises(ValueError, match="may have run"):
        agent(Tools(qilbee.Client(), []), other_tools=[other], checkpointer=saver).invoke(None, thread(conversation))
    world.run(program, tmp_path / "db", conversation)
    program(tmp_path / "db", conversation)  # a finished conversation does not begin again
    check_resumed(world)


@pytest.mark.parametrize("asynchronous_client", [False, True])
def test_ainvoke_with_repeated_ids_in_blocks(world: World, conversation: str, asynchronous_client: bool) -> None:
    async def run() -> None:
        async with qilbee.AsyncClient() as client:
            tools = await client.tools(["pay"]) if asynchronous_client else None
            await agent(tools, responses=True).ainvoke(ASK, thread(conversation))

    world.script(*PAYMENTS, repeat_ids=True)
    asyncio.run(run())
    check_resumed(world)


def test_forgetting_the_history_repeats_no_turn(client: qilbee.Client, world: World, conversation: str) -> None:
    @before_model
    def summarise(*_: Any) -> dict[str, Any]:
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("go on")]}

    world.script([pay("ann")], [pay("ann")], [], [pay("ann")], repeat_ids=True)
    forgetful = agent(middleware=[summarise])
    for _ in range(2):
        forgetful.invoke(ASK, thread(conversation))
    assert world.payments == ["ann"] * 3
    assert client.call("pay", {"payee": "ann"}, id=invocation_id(conversation, 3, 0))["payment"] == 3


def test_errors_reach_the_model(world: World, conversation: str) -> None:
    world.script([pay("nobody"), ("pay", {"self": 1, "config": 2})])
    messages = agent().invoke(ASK, thread(conversation))["messages"]
    assert [message.status for message in messages[2:4]] == ["error", "error"]
    assert "no such payee" in world.results()[0]


def test_a_conflict_reaches_the_program(world: World, conversation: str) -> None:
    world.script([pay("ann")], [], [pay("bob")])
    config = thread(conversation)
    agent().invoke(ASK, config)
    # It has lost the checkpoints, and its middleware gives every error to the model.
    second = agent(middleware=[ToolRetryMiddleware(max_retries=0, retry_on=(Exception,))])
    for input in ASK, None:
        with pytest.raises(qilbee.Refused) as raised:
            second.invoke(input, config)
        assert raised.value.code == "idempotency_conflict"
    assert (world.payments, len(world.requests)) == (["ann"], 3)

    (call,) = second.get_state(config).values["messages"][-1].tool_calls
    second.update_state(config, {"messages": [ToolMessage("not paid", tool_call_id=call["id"])]}, as_node="tools")
    second.invoke(None, config)
    assert world.results() == ["not paid"]


def test_a_call_waits_for_approval_and_new_input_cannot_skip_it(world: World, conversation: str) -> None:
    world.script([pay("ann")], [], [pay("bob")])
    careful, config = agent(middleware=[HumanInTheLoopMiddleware({"pay": True})]), thread(conversation)
    careful.invoke(ASK, config)
    assert world.payments == []
    careful.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    careful.invoke(ASK, config)
    with pytest.raises(ValueError, match=invocation_id(conversation, 2, 0)):
        careful.invoke(ASK, config)
    assert world.payments == ["ann"]


def test_an_inner_agent_has_its_own_ids(world: World, conversation: str) -> None:
    def delegate() -> str:
        """Ask another agent."""
        return str(agent(checkpointer=None).invoke(ASK)["messages"][-1].text)

    inner: tuple[Any, ...] = [("delegate", {})], [pay("ann")], []
    world.script([pay("ann")], *inner, *inner)
    agent(other_tools=[delegate]).invoke(ASK, thread(conversation))
    assert world.payments == ["ann"] * 3


def test_a_run_that_would_not_save_its_turns_is_refused(world: World, conversation: str) -> None:
    with pytest.raises(ValueError, match="checkpointer"):
        agent(checkpointer=None).invoke(ASK, thread(conversation))
    with pytest.raises(ValueError, match="durability"):
        agent().invoke(ASK, thread(conversation), durability="async")
    assert world.requests == []
