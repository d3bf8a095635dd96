"""Finds tools, and lists what a scope holds."""

from collections.abc import AsyncGenerator, Iterable
from datetime import datetime, timezone

from ._retry import Request
from ._session import Session
from .errors import Refused
from .types import CallSummary, Found, Tool


async def search(session: Session, query: str, limit: int, tools: Iterable[str] | None, schemas: bool) -> Found:
    names = tools if tools is None or isinstance(tools, str) else ",".join(tools)
    if names == "":  # which the server would take for no filter
        raise Refused("invalid_request", "tools is empty: name one, or leave it out")
    target = session.target("search", q=query or None, limit=limit, tool=names, schemas=schemas or None)
    found: Found = await session.send(Request("GET", target, recognizes=lambda reply: "released" in reply))
    return found


async def tool(session: Session, name: str) -> Tool:
    target = session.target("tools", name)
    found: Tool = await session.send(Request("GET", target, recognizes=lambda reply: reply.get("name") == name))
    return found


def calls(
    session: Session, since: datetime | None, until: datetime | None, **filters: str | None
) -> AsyncGenerator[CallSummary, None]:
    for name, at in ("since", since), ("until", until):
        if at is not None and not isinstance(at, datetime):
            raise TypeError(f"{name} must be a datetime, such as datetime.now() - timedelta(hours=1), not {at!r}")
    times = {name: at.astimezone(timezone.utc).isoformat() for name, at in (("since", since), ("until", until)) if at}
    return session.pages("calls", **filters, **times)
