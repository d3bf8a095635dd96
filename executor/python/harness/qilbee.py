"""What a tool may import: its progress, its invocation ID, and calls of the children that it declares."""

import os
from collections.abc import Mapping
from typing import Any

import qilbee_job
from qilbee_progress import progress

__all__ = ["CallError", "call", "invocation_id", "progress"]

# What the package of this name has outside a sandbox, beside the above.
_CLIENT = "AsyncClient Client NotShipped OutcomeUnknown QilbeeError Refused ResultErased ToolFailed"


def __getattr__(name: str) -> object:
    if name in _CLIENT.split():
        # An import would replace an AttributeError's message with its own.
        raise ImportError(
            f"qilbee.{name} is not in a sandbox, where a tool has no key for the server: call another tool with "
            "qilbee.call, which raises qilbee.CallError, and list it in calls = [...] under [tool.qilbee]"
        )
    raise AttributeError(f"module 'qilbee' has no attribute {name!r}")


class CallError(Exception):
    """A child gave no output.

    `state` is its receipt's, `code` says why, and `exception` names the class
    that it raised, then the bases. `id` is None if the call was refused.
    """

    def __init__(self, tool: str, answer: dict[str, Any]) -> None:
        super().__init__(tool, answer)
        failure = answer.get("error", {})
        self.tool = tool
        self.id: str | None = answer.get("id")
        self.state: str = answer["state"]
        self.code: str | None = failure.get("code")
        self.message: str = failure.get("message", "")
        self.exception: list[str] = failure.get("exception", [])

    def __str__(self) -> str:
        cause = self.message.removeprefix("qilbee.CallError: ")
        return f"child {self.tool} {self.state}" + (f": {cause}" if cause else "")


def invocation_id() -> str:
    """The call's ID, to give to a service as an idempotency key."""
    try:
        return os.environ["QILBEE_INVOCATION_ID"]
    except KeyError:
        raise RuntimeError("there is no invocation ID here: ask for it in a function, not at the top level") from None


def call(tool: str, input: Mapping[str, object] | None = None, /, **arguments: object) -> Any:  # noqa: ANN401
    """Calls a child with keyword arguments, and returns its output or raises CallError."""
    if not qilbee_job.current["children_port"]:
        raise RuntimeError(
            f"{tool} cannot be called here: list it in calls = [...] under [tool.qilbee] in the inline metadata, "
            "and call it from a function, not at the top level"
        )
    import qilbee_children

    answer = qilbee_children.ask(tool, {**(input or {}), **arguments})
    if answer["state"] != "succeeded":
        raise CallError(tool, answer)
    return answer.get("output")
