"""Follows a call's server-sent events, over any number of connections."""

import time
from collections.abc import AsyncGenerator, Iterator
from typing import cast

from . import _json
from ._http import Interrupted
from ._retry import Request, Retries
from ._session import FAILURES, Session
from .results import Event

# It allows for all of a call's logs in one event, with every byte escaped.
MAX_EVENT_BYTES = 1 << 20


class Parser:
    def __init__(self) -> None:
        self._line = b""
        self._fields: dict[bytes, bytes] = {}

    def feed(self, chunk: bytes) -> Iterator[dict[bytes, bytes]]:
        """Yields the fields of each event that a chunk completes."""
        *lines, self._line = (self._line + chunk).split(b"\n")
        for line in lines:
            name, _, value = line.removesuffix(b"\r").partition(b":")
            if name == b"data":
                self._fields[name] = self._fields.get(name, b"") + value + b"\n"
            elif name in (b"event", b"id"):
                self._fields[name] = value.strip()
            elif line in (b"", b"\r"):
                fields, self._fields = self._fields, {}
                yield fields
        if len(self._line) + len(self._fields.get(b"data", b"")) > MAX_EVENT_BYTES:
            raise Interrupted(f"an event is over the limit of {MAX_EVENT_BYTES >> 20} MiB")


async def follow(session: Session, id: str) -> AsyncGenerator[Event, None]:
    headers = {"Accept": "text/event-stream"}
    request = Request("GET", session.target("invocations", id, "events"), headers=headers)
    retries = Retries(request, session.patience)
    while True:
        try:
            with await session.pool.open(request.timeout) as exchange:
                await session.start(exchange, request)
                parser, began = Parser(), time.monotonic()
                while chunk := await exchange.read():
                    # A quiet call has nothing new to show for a stream that works.
                    if time.monotonic() - began > session.patience / 2:
                        retries.renew()
                    for fields in parser.feed(chunk):
                        # A later server may add other kinds.
                        if fields.get(b"event") in (b"logs", b"progress", b"end"):
                            if (event := _json.decode_object(fields.get(b"data", b""))) is None:
                                raise session.foreign(exchange)
                            yield cast(Event, event)
                        if fields.get(b"event") == b"end":
                            return
                        if fields.get(b"id", b"").isdigit():
                            headers["Last-Event-ID"] = fields[b"id"].decode()
                            retries.renew()
                raise Interrupted("the stream ended before the call did")
        except FAILURES as error:
            await session.recover(retries, error)
