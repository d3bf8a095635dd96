"""The methods of the protocol (section 6 of the specification). Each takes a request, and gives its reply."""

import resource
import secrets
import time
from threading import Condition, Event, Thread

from tiny_evidence import EMPTY, NO_USAGE, CallError, Identity, ticket_of
from tiny_journal import Journal
from tiny_json import Object, field
from tiny_language import RUNTIME, load, run
from tiny_rules import CEILING, admit, check_output, limit, supports

CAPACITY = 64


class RefusalError(Exception):
    """An answer that is not evidence, and says that the request changed nothing."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code = status, code


class Executor:
    """Call its methods with `lock` held, so that looking an operation up and recording it are one step."""

    def __init__(self, identity: Identity, journal: Journal) -> None:
        self.identity = identity
        self.lock = Condition()
        self._journal = journal
        self._epoch = secrets.token_hex(16)  # New at each start, since the journal may have been wiped or restored.
        self._running: dict[str, Event] = {}  # Setting an operation's event cancels it.
        for evidence in journal.running():
            journal.put(identity.report(ticket_of(evidence), "lost"))

    def info(self, request: Object) -> Object:
        return {
            "protocol": 1,
            "public_key": self.identity.public_key,
            "epoch": self._epoch,
            "runtime": RUNTIME,
            "ceiling": CEILING,
            "network": False,
            "capacity": CAPACITY,
            "held": len(self._running),
            "mark": self._journal.highest_mark(),
        }

    def describe(self, request: Object) -> Object:
        if not supports(field(request, "profile", dict)):
            raise RefusalError(409, "reference_mismatch", "this executor does not support the profile")
        if any(request.get(extra) for extra in ("packages", "modules", "files")):
            raise RefusalError(422, "invalid_source", "a tiny tool has no packages, modules or files")
        try:
            tool = load(field(request, "source", str))
        except ValueError as error:
            raise RefusalError(422, "invalid_source", str(error)) from None
        return {
            "function": field(request, "function", str) or "main",  # A source is one function, under any name.
            "description": tool["description"],
            "input_schema": {"type": "object"},
            "output_schema": {},
            "secrets": field(request, "secrets", list),
        }

    def dispatch(self, request: Object) -> Object:
        ticket = _ticket(request)
        if self._is_new(ticket):
            try:
                tool = admit(ticket, request)
                if len(self._running) >= CAPACITY:
                    raise CallError("executor_busy", "the executor is full")
            except CallError as error:
                self._record(request, self.identity.report(ticket, "not_started", error.result, NO_USAGE))
            else:
                self._record(request, self.identity.report(ticket, "running"))  # First, so a crash cannot hide a run.
                cancelled = self._running[ticket["operation"]] = Event()
                Thread(target=self._run, args=(ticket, tool, request, cancelled), daemon=True).start()
        return self._report(ticket, request)

    def status(self, request: Object) -> Object:
        ticket = _ticket(request)
        if field(request, "fence", bool) and self._is_new(ticket):
            error = CallError("executor_busy" if request.get("busy") else "not_received", "no dispatch was taken")
            self._record(request, self.identity.report(ticket, "not_started", error.result, NO_USAGE))
        return self._report(ticket, request)

    def cancel(self, request: Object) -> Object:
        ticket = _ticket(request)
        if self._is_new(ticket):
            self._record(request, self.identity.report(ticket, "cancelled", EMPTY, NO_USAGE))
        elif cancelled := self._running.get(ticket["operation"]):
            cancelled.set()
        return self._report(ticket, request)

    def answer(self, request: Object) -> Object:
        return {}  # No tiny tool calls another.

    def unacknowledged(self, request: Object) -> Object:
        return {"tickets": [ticket_of(each) for each in self._journal.unacknowledged(field(request, "after", str))]}

    def acknowledge(self, request: Object) -> Object:
        for name in field(request, "operations", list):
            self._journal.acknowledge(name, field(request, "mark", int))
        return {}

    def recall(self, request: Object) -> Object:
        entries = self._journal.recall(field(request, "mark", int), field(request, "operation", str))
        return {"entries": entries, "pruned": 0}

    def _is_new(self, ticket: Object) -> bool:
        """Only in our own epoch does a missing entry prove that the operation never arrived."""
        return ticket["epoch"] == self._epoch and self._journal.get(ticket["operation"]) is None

    def _record(self, request: Object, report: Object) -> None:
        self._journal.put(report, field(request, "memo", str))

    def _report(self, ticket: Object, request: Object) -> Object:
        name = ticket["operation"]
        self.lock.wait_for(lambda: name not in self._running, min(request.get("wait_ms") or 0, 60_000) / 1000)
        unknown = "absent" if ticket["epoch"] == self._epoch else "forgotten"
        return self._journal.get(name) or self.identity.report(ticket, unknown)

    def _run(self, ticket: Object, tool: Object, dispatch: Object, cancelled: Event) -> None:
        began = time.monotonic()
        try:
            output = run(tool, dispatch["input"], limit(dispatch, "wall_ms"), cancelled)
            check_output(output, dispatch)
            outcome, result = "succeeded", EMPTY | {"output": output}
        except CallError as error:
            outcome, result = ("cancelled", EMPTY) if cancelled.is_set() else ("failed", error.result)
        usage = {  # All three are measured, or no tool could be released. The memory is the whole executor's.
            "wall_ms": round((time.monotonic() - began) * 1000),
            "cpu_ms": round(time.thread_time() * 1000),
            "max_rss_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }
        with self.lock:
            self._journal.put(self.identity.report(ticket, outcome, result, usage))
            del self._running[ticket["operation"]]
            self.lock.notify_all()


def _ticket(request: Object) -> Object:
    # These are read later. A refusal must change nothing, so a bad one is refused now.
    field(request, "wait_ms", int)
    field(request, "secrets", dict)
    return ticket_of(field(request, "ticket", dict))
