"""Runs Qilbee's tools in a LangChain agent, so that a run that resumes from its checkpoint repeats no effect."""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any

import langchain.agents
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from typing_extensions import NotRequired

from ._turns import check_complete, describe
from .agents import AsyncTools, Result, Tools, invocation_id

__all__ = ["create_agent"]

# LangGraph has no public way to give a graph a default durability, or to read a run's. If it renames one of these
# keys, _conversation refuses every run.
_DURABILITY = "__pregel_durability"
_CHECKPOINTER = "__pregel_checkpointer"


def create_agent(
    model: str | BaseChatModel,
    tools: Tools | AsyncTools,
    *,
    other_tools: Sequence[Any] = (),
    middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    **options: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Is langchain.agents.create_agent, with a checkpoint of each model turn written before its calls run.

    It needs a checkpointer, and a run's thread_id names the conversation. Resume with `agent.invoke(None, config)`.
    What Tools.run raises, the agent raises, whatever its middleware does with errors.
    """
    # The first middleware is the outermost: it sees the model's final answer, and nothing catches what it raises.
    agent = langchain.agents.create_agent(model, other_tools, middleware=[_Qilbee(tools), *middleware], **options)
    if not isinstance(agent.checkpointer, BaseCheckpointSaver):
        return agent  # it can run only inside another graph, whose checkpointer and durability are then checked
    return agent.with_config(configurable={_DURABILITY: "sync"})


class _State(AgentState[Any]):
    # Turns are counted here because messages can be trimmed or summarised.
    qilbee_turn: NotRequired[Annotated[int, PrivateStateAttr]]
    # From the model's ID of each of the last turn's calls to its invocation ID.
    qilbee_calls: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]


@dataclass
class _Attempt:
    """Passes from the outermost middleware to the tool and back, past any middleware between them."""

    id: str | None
    place: str = ""
    error: Exception | None = None


_attempt: ContextVar[_Attempt] = ContextVar("qilbee_attempt")
_ToolAnswer = ToolMessage | Command[Any]


class _Qilbee(AgentMiddleware[_State, Any, Any]):
    state_schema = _State

    def __init__(self, tools: Tools | AsyncTools) -> None:
        self._names = set(tools.definitions)
        self.tools = [
            _Tool(name=tool.name, description=tool.description, args_schema=tool.input_schema, source=tools)
            for tool in tools.definitions.values()
        ]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        conversation, turn = _conversation(), _next_turn(request.state)
        return self._number(handler(request), conversation, turn)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        conversation, turn = _conversation(), _next_turn(request.state)
        return self._number(await handler(request), conversation, turn)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolAnswer]
    ) -> _ToolAnswer:
        with _attempting(request, self._names):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolAnswer]]
    ) -> _ToolAnswer:
        with _attempting(request, self._names):
            return await handler(request)

    def _number(self, response: ModelResponse[Any], conversation: str, turn: int) -> ExtendedModelResponse[Any]:
        """Gives the calls their invocation IDs, which go into the same checkpoint as the model's message."""
        ids = {}
        for message in response.result:
            if isinstance(message, AIMessage):
                _make_call_ids_distinct(message)
                ids = {
                    call["id"]: invocation_id(conversation, turn, position)
                    for position, call in enumerate(message.tool_calls)
                    if call["name"] in self._names
                }
                if ids:
                    check_complete(message.response_metadata)
        return ExtendedModelResponse(response, Command(update={"qilbee_turn": turn, "qilbee_calls": ids}))


def _conversation() -> str:
    config = get_config()["configurable"]
    if not config.get(_CHECKPOINTER) or config.get("thread_id") is None:
        raise ValueError("an agent with Qilbee's tools needs a checkpointer and a thread_id, to keep its turns")
    if config.get(_DURABILITY) != "sync":
        raise ValueError('an agent with Qilbee\'s tools needs durability="sync", to save each turn before its calls')
    # An agent inside another graph counts its own turns, in its parent's thread.
    parent = config.get("checkpoint_ns", "").rpartition("|")[0]
    return f"{config['thread_id']}|{parent}" if parent else str(config["thread_id"])


def _next_turn(state: Any) -> int:
    """Refuses to go on past a call that has no result, since the model would make it again under a new ID."""
    answered = set()
    for message in reversed(state["messages"]):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            ids = state.get("qilbee_calls", {})
            if open_calls := [ids[call["id"]] for call in message.tool_calls if call["id"] in ids.keys() - answered]:
                raise ValueError(
                    f"the calls {', '.join(open_calls)} may have run, and have no result in this thread: resume with "
                    "None as the input from the checkpoint before the new input, or add a ToolMessage for each"
                )
            break
    return int(state.get("qilbee_turn", -1)) + 1


def _make_call_ids_distinct(message: AIMessage) -> None:
    """Replaces an ID that is missing or repeated within a turn, since LangChain tells calls apart by nothing else."""
    seen = set()
    blocks = [block for block in message.content if isinstance(block, dict)]
    for call in message.tool_calls:
        old = call["id"]
        if not old or old in seen:
            call["id"] = f"call_{uuid.uuid4().hex}"
            # Some providers' messages hold each call again as a block of content.
            copies = [(block, key) for block in blocks for key in ("id", "call_id") if old and block.get(key) == old]
            for block, key in copies[1:2]:
                block[key] = call["id"]
        seen.add(call["id"])


@contextmanager
def _attempting(request: ToolCallRequest, names: set[str]) -> Iterator[None]:
    place = describe(get_config()["configurable"].get("thread_id"), request.state.get("qilbee_turn"))
    attempt = _Attempt(request.state.get("qilbee_calls", {}).get(request.tool_call["id"]), place)
    if attempt.id and (name := request.tool_call["name"]) not in names:
        # LangChain would tell the model that there is no such tool, and so to make the call in another way.
        raise ValueError(f"the call {attempt.id} may have run: resume with {name} among the tools")
    token = _attempt.set(attempt)
    try:
        yield
    finally:
        _attempt.reset(token)
    if attempt.error:
        raise attempt.error  # other middleware turned it into a message for the model


@contextmanager
def _invocation() -> Iterator[str]:
    attempt = _attempt.get(_Attempt(None))
    try:
        if attempt.id is None:
            raise ValueError("this call was not in the model's turn, so it has no invocation ID")
        yield attempt.id
    except Exception as error:
        attempt.error = error
        raise
    attempt.error = None


class _Tool(BaseTool):
    source: Tools | AsyncTools
    handle_tool_error: bool = True

    # LangChain would pass the arguments as keywords, where one named "self" or "config" collides with its own.
    def _to_args_and_kwargs(self, tool_input: object, tool_call_id: str | None) -> tuple[Any, dict[str, Any]]:
        return (tool_input,), {}

    def _run(self, arguments: object) -> str:
        with _invocation() as id:
            if isinstance(self.source, AsyncTools):
                raise TypeError("these tools are an AsyncClient's: run the agent with ainvoke or astream")
            result = self.source.answer(self.name, arguments, id=id, place=_attempt.get().place)
        return _content(result)

    async def _arun(self, arguments: object) -> str:
        if isinstance(self.source, Tools):
            return str(await super()._arun(arguments))
        with _invocation() as id:
            result = await self.source.answer(self.name, arguments, id=id, place=_attempt.get().place)
        return _content(result)


def _content(result: Result) -> str:
    if result.is_error:
        raise ToolException(result.text)
    return result.text
