"""Runs Qilbee's tools in an OpenAI Agents agent, so that a run that resumes from its session repeats no effect.

The framework adds a model's turn to the session only after the turn's tools have run. So this adapter saves the turn
in a second session before its first call. If the next run's history lacks that turn's results, the adapter gives the
framework the saved turn in place of asking the model.
"""

from __future__ import annotations

import asyncio
import json
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agents import Agent, AgentsException, FunctionTool, Model, ModelResponse, MultiProvider, Session, Usage
from agents.items import TResponseInputItem, TResponseOutputItem, TResponseStreamEvent
from agents.tool_context import ToolContext
from openai.types.responses import Response, ResponseCompletedEvent, ResponseFunctionToolCall
from pydantic import TypeAdapter

from ._turns import check_complete, describe
from .agents import AsyncTools, Tools, invocation_id

__all__ = ["CallStopped", "with_tools"]

_Context = TypeVar("_Context")
_OUTPUT = TypeAdapter(list[TResponseOutputItem])


def with_tools(agent: Agent[_Context], tools: Tools | AsyncTools, *, turns: Session) -> Agent[_Context]:
    """Gives a copy of the agent that has the tools, for one conversation.

    turns is a session that only this agent uses and nothing trims, and its ID names the conversation. Run the agent
    with another session for its history, and resume with `Runner.run(agent, [], session=session)`.
    """
    model = agent.model if isinstance(agent.model, Model) else MultiProvider().get_model(agent.model)
    saving = _SavingModel(model, tools, turns)
    functions = [
        FunctionTool(tool.name, tool.description, tool.input_schema, saving.invoke, strict_json_schema=False)
        for tool in tools.definitions.values()
    ]
    return agent.clone(model=saving, model_settings=agent.model_settings, tools=[*agent.tools, *functions])


class CallStopped(AgentsException):
    """Ends a run where Tools.run would raise. `error` is what it would raise, such as OutcomeUnknown."""

    def __init__(self, error: Exception, call: ResponseFunctionToolCall) -> None:
        super().__init__(str(error))
        self.error = error
        self._call = call

    def answer(self, text: str) -> list[TResponseInputItem]:
        """Gives the input for a run that goes on with this text as the call's result, in place of asking again."""
        call = self._call
        return [
            {"type": "function_call", "call_id": call.call_id, "name": call.name, "arguments": call.arguments},
            {"type": "function_call_output", "call_id": call.call_id, "output": text},
        ]


@dataclass
class _Turn:
    number: int
    output: list[TResponseOutputItem]
    # The model's IDs of its calls to Qilbee. A resumed agent may have other tools, so its names cannot tell.
    ours: list[str] = field(default_factory=list)
    saved: bool = False
    saving: asyncio.Lock = field(default_factory=asyncio.Lock)

    def calls(self) -> list[ResponseFunctionToolCall]:
        return [item for item in self.output if isinstance(item, ResponseFunctionToolCall)]


class _SavingModel(Model):
    def __init__(self, model: Model, tools: Tools | AsyncTools, turns: Session) -> None:
        self._model, self._tools, self._turns = model, tools, turns
        self._turn = _Turn(-1, [])

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        *args: Any,
        **options: Any,
    ) -> ModelResponse:
        last = await self._load(options)
        if output := self._resume(last, input):
            return ModelResponse(output, Usage(), response_id=None)
        response = await self._model.get_response(system_instructions, input, *args, **options)
        await self._begin(last, response.output)
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        *args: Any,
        **options: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        last = await self._load(options)
        if output := self._resume(last, input):
            response = Response.model_construct(id=None, output=output, status="completed")
            yield ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)
            return
        async for event in self._model.stream_response(system_instructions, input, *args, **options):
            if isinstance(event, ResponseCompletedEvent):
                await self._begin(last, event.response.output)
            yield event

    def get_retry_advice(self, request: Any) -> Any:
        return self._model.get_retry_advice(request)

    async def close(self) -> None:
        await self._model.close()

    async def invoke(self, context: ToolContext[Any], arguments: str) -> str:
        turn = self._turn
        calls = turn.calls()
        position = next((i for i, call in enumerate(calls) if call.call_id == context.tool_call_id), None)
        if position is None:
            raise AgentsException("this call is not in the agent's last turn: do not replace the agent's model")
        # The turn is saved only now, so that one which a guardrail stopped is never resumed.
        async with turn.saving:
            if not turn.saved:
                await self._save(turn)
                turn.saved = True
        name, id = context.tool_name, invocation_id(self._turns.session_id, turn.number, position)
        place = describe(self._turns.session_id, turn.number)
        try:
            if isinstance(self._tools, AsyncTools):
                return (await self._tools.answer(name, arguments, id=id, place=place)).text
            return (await asyncio.to_thread(self._tools.answer, name, arguments, id=id, place=place)).text
        except Exception as error:
            raise CallStopped(error, calls[position]) from error

    def _resume(self, last: _Turn, history: str | list[TResponseInputItem]) -> list[TResponseOutputItem]:
        """Gives what is left of the last turn, if one of its calls to Qilbee has no result in the history."""
        items: list[Any] = [] if isinstance(history, str) else history
        answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
        if answered.issuperset(last.ours):
            return []
        for call in last.calls():
            if call.call_id in set(last.ours) - answered and call.name not in self._tools.definitions:
                raise AgentsException(f"a call of {call.name} may have run: resume with it among the tools")
        self._turn = last
        return [item for item in last.output if getattr(item, "call_id", None) not in answered]

    async def _begin(self, last: _Turn, output: list[TResponseOutputItem]) -> None:
        if last.output:
            # The model has seen the last turn's results, so a history that later loses them must not bring it back.
            await self._save(_Turn(last.number, []))
        self._turn = _Turn(last.number + 1, output)
        check_complete(*(call for call in self._turn.calls() if call.name in self._tools.definitions))
        for call in self._turn.calls():
            # The framework skips or refuses a call whose ID it has seen.
            call.call_id = f"call_{uuid.uuid4().hex}"
            if call.name in self._tools.definitions:
                self._turn.ours.append(call.call_id)

    async def _load(self, options: dict[str, Any]) -> _Turn:
        if options.get("previous_response_id") or options.get("conversation_id"):
            raise AgentsException("an agent with Qilbee's tools needs its history in a session, and not at OpenAI")
        items: list[Any] = await self._turns.get_items(limit=1)
        if not items:
            return _Turn(-1, [])
        try:
            saved = json.loads(items[0]["content"])
            return _Turn(saved["qilbee_turn"], _OUTPUT.validate_python(saved["output"]), saved["ours"], saved=True)
        except (KeyError, TypeError, ValueError) as error:
            raise AgentsException("turns must be a session of its own, apart from the run's history") from error

    async def _save(self, turn: _Turn) -> None:
        items = [item.model_dump(mode="json", by_alias=True, exclude_unset=True) for item in turn.output]
        content = json.dumps({"qilbee_turn": turn.number, "output": items, "ours": turn.ours})
        await self._turns.add_items([{"role": "assistant", "content": content}])
