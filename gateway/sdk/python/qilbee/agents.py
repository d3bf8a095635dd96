"""Gives tools to a model, and runs its calls under IDs that let an agent resume with no second effect."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _json
from ._turns import ModelCall, describe, read_turn
from .errors import Refused, ResultErased, ToolFailed

if TYPE_CHECKING:
    from . import AsyncClient, Client
    from .types import Receipt

__all__ = ["AsyncTools", "Definition", "Result", "Tools", "invocation_id"]

MAX_RESULT_BYTES = 32 * 1024

# The refusals that a model can mend. Any other, such as overloaded, is for the program.
_INPUT_REFUSALS = {"invalid_input", "invalid_request", "limit_exceeded", "unknown_file"}


def invocation_id(conversation: str, turn: int, position: int) -> str:
    """Gives the ID of a turn's call. The first call of a turn has position 0."""
    _check_place(conversation, turn)
    return "agent-" + hashlib.sha256(f"{turn}:{position}:{conversation}".encode()).hexdigest()[:32]


def _check_place(conversation: object, turn: object) -> None:
    if not isinstance(conversation, str) or not conversation:
        raise ValueError("conversation must be a string that names this conversation and no other")
    if type(turn) is not int or turn < 0:
        raise ValueError("turn must be an integer, 0 or more")


@dataclass(frozen=True)
class Definition:
    """A tool as a model sees it. renamed maps each changed property name to the tool's own."""

    name: str
    description: str
    input_schema: dict[str, Any]
    renamed: Mapping[str, str]


@dataclass(frozen=True)
class Result:
    """What a model is told of a call."""

    text: str
    is_error: bool = False


class _BadCall(Exception):
    """The model's call cannot be sent."""


class _Definitions:
    def __init__(self, hits: Sequence[Mapping[str, Any]] | None) -> None:
        if any("input_schema" not in hit for hit in hits or ()):
            raise Refused("invalid_request", "the server gives no tool definitions: upgrade it")
        self.definitions = {
            hit["tool"]: Definition(hit["tool"], hit["description"], hit["input_schema"], hit.get("renamed", {}))
            for hit in hits or ()
        }

    @property
    def names(self) -> list[str]:
        """The tools' names. Save them, to resume with the same tools."""
        return list(self.definitions)

    def anthropic(self) -> list[Any]:
        """Gives the `tools` of Anthropic's Messages API."""
        return [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in self.definitions.values()
        ]

    def openai(self) -> list[Any]:
        """Gives the `tools` of OpenAI's Chat Completions API."""
        return [{"type": "function", "function": function} for function in self._functions()]

    def openai_responses(self) -> list[Any]:
        """Gives the `tools` of OpenAI's Responses API."""
        # Strict mode would make every optional parameter required.
        return [{"type": "function", **function, "strict": False} for function in self._functions()]

    def _functions(self) -> list[dict[str, Any]]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
            for tool in self.definitions.values()
        ]

    def _input(self, name: str, arguments: object) -> dict[str, Any]:
        if name not in self.definitions:
            raise _BadCall(f"there is no tool {name!r}; the tools are {', '.join(self.definitions)}")
        if isinstance(arguments, str):
            try:
                # Some models send no text at all for a tool that has no parameters.
                arguments = _json.decode(arguments.encode().strip() or b"{}")
            except (ValueError, RecursionError) as error:
                raise _BadCall(f"the arguments are not valid JSON: {error}") from None
        if not isinstance(arguments, Mapping):
            raise _BadCall("the arguments must be a JSON object")
        renamed = self.definitions[name].renamed
        own = _json.Written({renamed.get(key, key): value for key, value in arguments.items()})
        if len(own) < len(arguments):
            raise _BadCall("an argument is given under two names")
        return own

    def _failure(self, name: str, error: Exception, id: str, place: str) -> Result:
        """Gives the error as a result, or raises it if the model must not act on it."""
        if isinstance(error, ResultErased):
            return Result("The call succeeded, but its result has been erased. Do not repeat it.")
        if isinstance(error, Refused) and error.code == "idempotency_conflict":
            # The server's advice to choose a new ID could repeat an effect here.
            raise _conflict(place, id, re.sub(r"\W*choose a new ID.*", "", error.message)) from None
        if isinstance(error, Refused) and error.code not in {*_INPUT_REFUSALS, "not_started"}:
            raise error
        renamed = self.definitions[name].renamed if name in self.definitions else {}
        return Result(_cut(f"Error: {_in_known_names(str(error), renamed)}"), is_error=True)


class Tools(_Definitions):
    """A set of tools for a model. `Client.tools` makes one."""

    def __init__(self, client: Client, hits: Sequence[Mapping[str, Any]] | None) -> None:
        super().__init__(hits)
        self._client = client

    @classmethod
    def fetch(cls, client: Client, names: Iterable[str] | None, query: str, limit: int) -> Tools:
        """Gets the definitions of the named tools, or of those that a query finds, in one request."""
        names = _listed(names)
        if names == [] and not query:
            return cls(client, [])
        return cls(client, client.search(query, limit, tools=names, schemas=True)["hits"])

    def run(self, message: object, *, conversation: str, turn: int) -> list[Any]:
        """Runs the calls in a model's message in order, and gives the messages to add to the history after it.

        Save the message first. To resume, pass it again with the same conversation and turn: calls that were made
        give their results again. The list is empty if the model called nothing.

        A failure, or a refusal of the input, becomes a result for the model. OutcomeUnknown and other refusals,
        such as idempotency_conflict, are raised, since a model would answer them by calling again in a new turn.
        """
        calls, place = _read_calls(message, conversation, turn), describe(conversation, turn)
        results = [self.answer(call.name, call.arguments, id=id, place=place) for id, call in calls]
        return _result_messages([call for _, call in calls], results)

    def answer(self, name: str, arguments: object, *, id: str, place: str = "this turn") -> Result:
        """Runs one call, as `run` does, for a framework's adapter. The arguments are a mapping or JSON text."""
        try:
            output = self._client.call(name, self._input(name, arguments), id=id)
        except (_BadCall, ToolFailed, Refused, ResultErased) as error:
            if _lacks_receipt(error):
                with _unless_unused():
                    raise _conflict(place, id, _unrepeatable(self._client.status(id), error)) from None
            return self._failure(name, error, id, place)
        return _success(output)


class AsyncTools(_Definitions):
    """Tools, for an AsyncClient."""

    def __init__(self, client: AsyncClient, hits: Sequence[Mapping[str, Any]] | None) -> None:
        super().__init__(hits)
        self._client = client

    @classmethod
    async def fetch(cls, client: AsyncClient, names: Iterable[str] | None, query: str, limit: int) -> AsyncTools:
        """See Tools.fetch."""
        names = _listed(names)
        if names == [] and not query:
            return cls(client, [])
        return cls(client, (await client.search(query, limit, tools=names, schemas=True))["hits"])

    async def run(self, message: object, *, conversation: str, turn: int) -> list[Any]:
        """See Tools.run."""
        calls, place = _read_calls(message, conversation, turn), describe(conversation, turn)
        results = [await self.answer(call.name, call.arguments, id=id, place=place) for id, call in calls]
        return _result_messages([call for _, call in calls], results)

    async def answer(self, name: str, arguments: object, *, id: str, place: str = "this turn") -> Result:
        """See Tools.answer."""
        try:
            output = await self._client.call(name, self._input(name, arguments), id=id)
        except (_BadCall, ToolFailed, Refused, ResultErased) as error:
            if _lacks_receipt(error):
                with _unless_unused():
                    raise _conflict(place, id, _unrepeatable(await self._client.status(id), error)) from None
            return self._failure(name, error, id, place)
        return _success(output)


def _listed(names: Iterable[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _lacks_receipt(error: Exception) -> bool:
    """Whether the error is for the model, and says nothing of an earlier call under the ID (I12)."""
    return isinstance(error, _BadCall) or (isinstance(error, Refused) and error.code in _INPUT_REFUSALS)


@contextmanager
def _unless_unused() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.code != "not_found":
            raise


def _unrepeatable(earlier: Receipt, cause: Exception) -> str:
    return f"it called {earlier.get('tool')}, and now: {cause}"


def _conflict(place: str, id: str, cause: str) -> Refused:
    advice = "Run the saved turn unchanged, with the same tools. Under another conversation or turn it would run again."
    return Refused("idempotency_conflict", f"{place} does not repeat its earlier call {id} ({cause}). {advice}")


def _success(output: object) -> Result:
    return Result(_cut(output if isinstance(output, str) and output else _json.encode(output).decode()))


def _in_known_names(text: str, renamed: Mapping[str, str]) -> str:
    """Replaces a tool's own names where a schema's complaint has them, and explains any that other words have."""
    known = {own: given for given, own in renamed.items()}
    if not known:
        return text
    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    if text.startswith("invalid_input"):
        text = re.sub(rf"""(?:(?<=at /)|(?<=['"]))({names})(?=['"/:])""", lambda found: known[found[1]], text)
    left = dict.fromkeys(re.findall(rf"(?<!\w)(?:{names})(?!\w)", text))
    return "".join(f"({own} is your argument {known[own]}) " for own in left) + text


def _cut(text: str) -> str:
    data = text.encode(errors="replace")
    if len(data) <= MAX_RESULT_BYTES:
        return data.decode()
    kept = data[:MAX_RESULT_BYTES].decode(errors="ignore")
    return f"{kept}\n[cut: the result has {len(data)} bytes, and only the first {MAX_RESULT_BYTES} are shown]"


def _read_calls(message: object, conversation: str, turn: int) -> list[tuple[str, ModelCall]]:
    _check_place(conversation, turn)
    return [(invocation_id(conversation, turn, position), call) for position, call in enumerate(read_turn(message))]


def _result_messages(calls: Sequence[ModelCall], results: Sequence[Result]) -> list[Any]:
    pairs = [(call.model_id, result) for call, result in zip(calls, results, strict=True)]
    if not calls:
        return []
    if calls[0].kind == "function":
        return [{"role": "tool", "tool_call_id": id, "content": result.text} for id, result in pairs]
    if calls[0].kind == "function_call":
        return [{"type": "function_call_output", "call_id": id, "output": result.text} for id, result in pairs]
    blocks = [
        {"type": "tool_result", "tool_use_id": id, "content": result.text, "is_error": result.is_error}
        for id, result in pairs
    ]
    return [{"role": "user", "content": blocks}]
