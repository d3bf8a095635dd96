"""Reads the calls in one turn of a model, in any of three APIs' forms, and refuses what is not one turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import Refused

_NOT_A_TURN = "expected one turn of a model, and not a history: its message, its response, or their list of items"


@dataclass(frozen=True)
class ModelCall:
    kind: str  # tells the APIs apart
    model_id: str  # only echoed back, since some are random and some repeat
    name: str
    arguments: object


def describe(conversation: object, turn: object) -> str:
    return f"turn {turn} of conversation {conversation!r}"


def read_turn(turn: object) -> list[ModelCall]:
    choices = _field(turn, "choices") or []
    if len(choices) > 1:
        raise TypeError("the completion has several choices: give the message of one")
    items = _items(_field(choices[0], "message") if choices else turn)
    calls = [call for item in items if (call := _call(item))]
    if len({call.kind for call in calls}) > 1:
        raise TypeError(_NOT_A_TURN)
    if calls:
        check_complete(*(turn if isinstance(turn, list | tuple) else [turn, *choices, *items]))
    return calls


def check_complete(*parts: object) -> None:
    """Refuses a turn that was cut off, since its last call may lack arguments and still fit the schema."""
    for part in parts:
        reasons = [_field(part, name) for name in ("stop_reason", "finish_reason", "status")]
        if any(it in ("max_tokens", "model_context_window_exceeded", "length", "incomplete") for it in reasons):
            advice = "discard it, and ask the model again with room for more tokens"
            raise Refused("invalid_request", f"the model's turn was cut off, so it was not run: {advice}")


def _field(item: object, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def _items(turn: object) -> Sequence[object]:
    if (output := _field(turn, "output")) is not None:
        turn = output
    if isinstance(turn, list | tuple):
        if all(map(_is_item, turn)):
            return turn
        if len(turn) > 1:
            raise TypeError(_NOT_A_TURN)
        turn = turn[0]
    if _field(turn, "role") != "assistant" or _field(turn, "function_call"):
        raise TypeError(_NOT_A_TURN)
    items = _parts(turn)
    if not all(map(_is_item, items)):
        raise TypeError(_NOT_A_TURN)
    return items


def _parts(message: object) -> Sequence[object]:
    parts = _field(message, "tool_calls") or _field(message, "content")
    return parts if isinstance(parts, list | tuple) else []


def _is_item(item: object) -> bool:
    """Whether it can be a part of one turn. A Responses API message can, since it holds no calls."""
    kind, role = _field(item, "type"), _field(item, "role")
    if role is not None:
        return kind == "message" and role == "assistant" and not any(map(_call, _parts(item)))
    if kind is None:
        return _call(item) is not None
    return kind not in ("tool_result", "function_call_output", "tool_call")


def _call(item: object) -> ModelCall | None:
    if (kind := _field(item, "type")) == "tool_use":
        return ModelCall(kind, _field(item, "id"), _field(item, "name"), _field(item, "input"))
    if kind == "function_call":
        return ModelCall(kind, _field(item, "call_id"), _field(item, "name"), _field(item, "arguments"))
    if (function := _field(item, "function")) is not None:
        return ModelCall("function", _field(item, "id"), _field(function, "name"), _field(function, "arguments"))
    return None
