"""When to repeat a request, and what is known once it has failed for good (I12). No I/O happens here."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import OutcomeUnknown, QilbeeError, Refused

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
# These can come before any ID is looked up. A call gets the second set only once its ID has been found unused.
_BEFORE_LOOKUP = {"unavailable", "overloaded", "restore_pending", "misdirected", "internal"}
_NO_CAPACITY = {"no_executor", "disk_full", "packages_unavailable"}


class Kind(enum.Enum):
    READ = enum.auto()  # or a transfer of a file, which is as harmless to repeat
    WRITE = enum.auto()
    CALL = enum.auto()
    POLL = enum.auto()  # a read of something that a server has accepted


@dataclass
class Request:
    method: str
    target: str
    kind: Kind = Kind.READ
    body: bytes = b""
    # Whether a successful reply is Qilbee's answer to this request.
    recognizes: Callable[[dict[str, Any]], object] = bool
    # The ID that it is about, and whether the caller chose that, and so may have sent it before.
    id: str = ""
    own_id: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    # The longest silence, in seconds. It is above any wait that is asked of a server.
    timeout: float = 120


class Failure(Exception):
    """How one attempt failed. `unsent` is whether it is known not to have left this process."""

    def __init__(self, refusal: Refused, *, unsent: bool = False) -> None:
        self.refusal, self.unsent = refusal, unsent


class Retries:
    """The failures of one request."""

    def __init__(self, request: Request, patience: float) -> None:
        self._request, self._patience = request, patience
        self._deadline: float | None = None
        self._backoff = FIRST_PAUSE
        # The latest failure that left an attempt's fate unknown.
        self._doubt: Refused | None = None

    def renew(self) -> None:
        """Starts the patience again, after an attempt that got further than any before it."""
        self._deadline = None

    def pause_after(self, failure: Failure, now: float) -> float | None:
        """Returns how long to wait before the next attempt, or None if there is to be none."""
        last = failure.refusal
        if last.code in ("outcome_unknown", "internal"):
            self._doubt = last
        if self._deadline is None:
            self._deadline = now + self._patience
        # A server that cannot be reached is waited for only if it may hold the request.
        awaited = last.code == "unavailable" and (self._doubt is not None or self._request.kind is Kind.POLL)
        transient = last is self._doubt or last.retry_after > 0 or awaited
        pause = max(self._backoff, last.retry_after)
        self._backoff = min(2 * self._backoff, LONGEST_PAUSE)
        return pause if transient and now + pause < self._deadline else None

    def conclude(self, failure: Failure) -> QilbeeError:
        """Turns the last failure into the caller's error."""
        request, last, doubt = self._request, failure.refusal, self._doubt
        if request.kind is Kind.POLL:
            return OutcomeUnknown(request.id, f"it was accepted, but its state cannot be read: {last.message}")
        if request.kind is Kind.READ:
            if last.code == "outcome_unknown":
                last = Refused("unavailable", last.message, retry_after=last.retry_after)
        elif doubt is last:
            return OutcomeUnknown(request.id, last.message)
        elif doubt:
            return OutcomeUnknown(request.id, f"{doubt.message}; a later attempt failed with {last}")
        inconclusive = last.code in _BEFORE_LOOKUP or (last.code in _NO_CAPACITY and request.kind is not Kind.CALL)
        if request.own_id and inconclusive:
            fate = "was not sent" if failure.unsent else "changed nothing"
            return OutcomeUnknown(request.id, f"this request {fate}, but an earlier one may have run: {last}")
        return last
