"""Makes calls, waits for them, and reads their receipts."""

import math
import re
import secrets
import time
from typing import Any

from . import _json
from ._arguments import Document
from ._retry import Kind, Request
from ._session import Session
from .errors import OutcomeUnknown, Refused, ResultErased, ToolFailed
from .types import CallInput, Receipt

# The most seconds that one request asks a server to wait.
LONG_POLL = 30
OPEN = ("running", "pending_or_unknown")
FINAL = ("succeeded", "failed", "cancelled", "not_started", "abandoned")


def new_id() -> str:
    return secrets.token_hex(13)


def check_id(id: object) -> None:
    if not isinstance(id, str):
        raise Refused("invalid_request", f"an ID must be a str, not {type(id).__name__}")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}", id):
        rule = "must be 1 to 128 of A-Z a-z 0-9 _ . : -, starting with a letter or digit"
        raise Refused("invalid_request", f"ID {id[:140]!r} {rule}")


def wait_ms(seconds: float) -> int:
    return math.ceil(min(max(seconds, 0), LONG_POLL) * 1000)


async def _receipt(session: Session, method: str, target: str, kind: Kind, id: str, **rest: Any) -> Receipt:
    def recognizes(reply: dict[str, Any]) -> bool:
        return reply.get("id") == id and reply.get("state") in OPEN + FINAL

    receipt: Receipt = await session.send(Request(method, target, kind, recognizes=recognizes, id=id, **rest))
    return receipt


async def invoke(
    session: Session, tool: str, input: Document, id: str | None, wait: float | None, **options: object
) -> Receipt:
    """`options` are further members of the request. Those that are None are left out."""
    own_id, call_id = id is not None, new_id() if id is None else id
    check_id(call_id)
    envelope = {"tool": tool, **{name: value for name, value in options.items() if value is not None}}
    if not own_id:
        envelope["generated_id"] = True

    async def send(encoded: bytes) -> Receipt:
        deadline = None if wait is None else time.monotonic() + wait
        head = _json.encode({**envelope, "wait_ms": wait_ms(LONG_POLL if wait is None else wait)})
        body, target = b'%b,"input":%b}' % (head[:-1], encoded), session.target("invocations", call_id)
        receipt = await _receipt(session, "PUT", target, Kind.CALL, call_id, body=body, own_id=own_id)
        return await _await(session, receipt, deadline)

    return await input.send_as_input(session, send)


async def _await(session: Session, receipt: Receipt, deadline: float | None) -> Receipt:
    """With no deadline, it waits while the call is running, and for the patience while its state is unknown."""
    id, known_at = receipt["id"], time.monotonic()
    while receipt["state"] in OPEN:
        now = time.monotonic()
        if deadline is not None:
            left = deadline - now
        elif receipt["state"] == "running":
            left = LONG_POLL
        else:
            left = known_at + session.patience - now
        if left <= 0:
            break
        was_running = receipt["state"] == "running"
        try:
            receipt = await _receipt(
                session, "GET", session.target("invocations", id, wait_ms=wait_ms(left)), Kind.POLL, id
            )
        except OutcomeUnknown as unknown:
            unknown.receipt = receipt
            raise
        if was_running:
            known_at = time.monotonic()
    return receipt


async def status(session: Session, id: str, wait: float) -> Receipt:
    deadline, target = time.monotonic() + wait, session.target("invocations", id, wait_ms=wait_ms(wait))
    return await _await(session, await _receipt(session, "GET", target, Kind.READ, id, own_id=True), deadline)


async def cancel(session: Session, id: str) -> Receipt:
    return await _receipt(session, "POST", session.target("invocations", id, "cancel"), Kind.WRITE, id, own_id=True)


async def input_of(session: Session, id: str) -> Any:
    target = session.target("invocations", id, "input")
    given: CallInput = await session.send(Request("GET", target, recognizes=lambda reply: "input" in reply))
    return given["input"]


def output_of(receipt: Receipt) -> Any:
    """Returns a call's output, or raises the reason that it has none."""
    id, failure = receipt["id"], receipt.get("error")
    match receipt["state"]:
        case "succeeded" if receipt.get("payload_erased"):
            raise ResultErased(receipt)
        case "succeeded":
            return receipt.get("output")
        case "failed" | "cancelled":
            raise ToolFailed(receipt)
        case "not_started":
            cause = f" ({failure['code']}: {failure['message']})" if failure else ""
            advice = f"nothing ran{cause}, and the ID {id} is used up: call again under a new one"
            raise Refused("not_started", advice, receipt=receipt)
        case state:
            reason = f": {receipt['reason']}" if receipt.get("reason") else ""
            raise OutcomeUnknown(id, f"the call is {state}{reason}", receipt=receipt)
