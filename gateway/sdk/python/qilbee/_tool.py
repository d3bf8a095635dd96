"""What a tool imports, for when it runs outside a sandbox. The sandbox has its own module with these names."""

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .errors import OutcomeUnknown, Refused

if TYPE_CHECKING:
    from ._client import Client
    from .testing import LocalRun

__all__ = ["CallError", "call", "invocation_id", "progress"]

# The innermost is last. It is no context variable, since a tool may call its children from threads.
runs: list["LocalRun"] = []


class CallError(Exception):
    """A child gave no output.

    `state` is its receipt's, `code` says why, and `exception` names the class
    that it raised, then the bases. `id` is None if the call was refused.
    """

    def __init__(self, tool: str, answer: dict[str, Any]) -> None:
        super().__init__(tool, answer)
        failure = answer.get("error") or {}
        self.tool = tool
        self.id: str | None = answer.get("id")
        self.state: str = answer["state"]
        self.code: str | None = failure.get("code")
        self.message: str = failure.get("message", "")
        self.exception: list[str] = failure.get("exception") or []

    def __str__(self) -> str:
        cause = self.message.removeprefix("qilbee.CallError: ")
        return f"child {self.tool} {self.state}" + (f": {cause}" if cause else "")


def invocation_id() -> str:
    """The call's ID, to give to a service as an idempotency key. Outside a local run, each one is new."""
    return runs[-1].id if runs else f"local-{os.urandom(10).hex()}"


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Says how far the call has got. Here, only a local run keeps it."""
    if runs:
        runs[-1].progress.append((done, total, message))


def call(tool: str, input: Mapping[str, object] | None = None, /, **arguments: object) -> Any:
    """Calls a child with keyword arguments, and returns its output or raises CallError."""
    arguments = {**(input or {}), **arguments}
    if runs:
        runs[-1].calls.append((tool, arguments))
        if tool in runs[-1].stand_ins:
            return _call_stand_in(tool, arguments)
        if not runs[-1].reaches_server:
            advice = "add one, or give local_run a client to call the real tool"
            raise AssertionError(f"the child {tool!r} has no stand-in among {sorted(runs[-1].stand_ins)}: {advice}")
    # With no server configured, this raises Refused, which a tool must not mistake for its child's failure.
    client = (runs and runs[-1].client) or _default_client(*(os.environ.get(name) for name in _ENVIRONMENT))
    try:
        receipt = client.invoke(tool, arguments)
    except Refused as refusal:
        failure = {"code": refusal.code, "message": refusal.message}
        raise CallError(tool, {"state": "not_started", "error": failure}) from None
    except OutcomeUnknown as unknown:
        raise CallError(tool, {"id": unknown.id, "state": "pending_or_unknown"}) from unknown
    if receipt["state"] != "succeeded":
        raise CallError(tool, dict(receipt))
    return receipt.get("output")


def _call_stand_in(tool: str, arguments: Mapping[str, object]) -> Any:
    try:
        return runs[-1].stand_ins[tool](**arguments)
    except AssertionError:  # the test's own, which the tool must not catch as a child's failure
        raise
    except Exception as error:
        classes = [kind.__name__ for kind in type(error).__mro__[:-1]]
        failure = {"code": "exception", "message": f"{classes[0]}: {error}", "exception": classes}
        id = f"{invocation_id()}.{len(runs[-1].calls)}"
        raise CallError(tool, {"id": id, "state": "failed", "error": failure}) from error


_ENVIRONMENT = ("QILBEE_URL", "QILBEE_TOKEN", "QILBEE_SCOPE", "QILBEE_CA_FILE", "HOME")


@functools.lru_cache(maxsize=1)
def _default_client(*environment: str | None) -> "Client":
    """Keeps its connections until the environment changes, as it may from test to test."""
    from ._client import Client

    return Client()
