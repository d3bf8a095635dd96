"""The asyncio client. Its methods only hand over to the logic that it shares with Client."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _calls, _catalog, _events, _files, _ship
from ._arguments import Document
from ._asyncio import AsyncioNetwork
from ._config import discover
from ._files import StrPath
from ._session import Session
from .results import BatchResult, Event, Shipped
from .types import CallSummary, File, Found, Receipt, Release, Tool

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .agents import AsyncTools


class AsyncClient:
    """Is Client for asyncio. Cancelling a task stops its waiting, and not its call."""

    def __init__(
        self, url: str | None = None, token: str | None = None, scope: str | None = None, *, patience: float = 10.0
    ) -> None:
        self._session = Session(discover(url, token, scope), AsyncioNetwork(), patience)

    @property
    def url(self) -> str:
        return self._session.config.url

    @property
    def scope(self) -> str:
        return self._session.config.scope

    def __repr__(self) -> str:
        return f"AsyncClient(url={self.url!r}, scope={self.scope!r})"

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the idle connections."""
        self._session.pool.close()

    async def call(
        self, tool: str, input: Mapping[str, object] | None = None, *, id: str | None = None, wait: float | None = None
    ) -> Any:
        """Runs a tool at most once under `id`, and returns its output. A Path or bytes in the input is a file.

        It waits for `wait` seconds, or by default for as long as the call is
        running. It raises ToolFailed, Refused, OutcomeUnknown or ResultErased.
        """
        return _calls.output_of(await self.invoke(tool, input, id=id, wait=wait))

    async def invoke(
        self,
        tool: str,
        input: Mapping[str, object] | None = None,
        *,
        id: str | None = None,
        wait: float | None = None,
        expected_release: int | None = None,
        expected_artifact: str | None = None,
    ) -> Receipt:
        """Is like `call`, but returns the receipt, whatever its state."""
        expected = {"expected_release": expected_release, "expected_artifact": expected_artifact}
        return await _calls.invoke(self._session, tool, Document({} if input is None else input), id, wait, **expected)

    def batch(
        self, tool: str, inputs: Iterable[Mapping[str, object]], *, id: str, wait: float | None = None
    ) -> AsyncGenerator[BatchResult, None]:
        """Calls a tool with each input, many at a time, while it is iterated. It yields the results in order.

        Input 7 has the ID `{id}-7`, so repeating a batch finishes it and runs nothing twice.
        An error that every input would get is raised, after the results of the calls in flight.
        """
        from ._batch import Batch

        return Batch(tool, inputs, id, wait).results(self._session)

    async def status(self, id: str, *, wait: float = 0) -> Receipt:
        """Returns a call's receipt, after waiting up to `wait` seconds for it to end."""
        return await _calls.status(self._session, id, wait)

    async def cancel(self, id: str) -> Receipt:
        """Asks that a call stop. It has stopped only if the receipt is final."""
        return await _calls.cancel(self._session, id)

    async def input(self, id: str) -> Any:
        """Returns what a call was given."""
        return await _calls.input_of(self._session, id)

    def events(self, id: str) -> AsyncGenerator[Event, None]:
        """Yields a call's logs and progress as they come, and last its final state."""
        return _events.follow(self._session, id)

    async def upload(self, source: StrPath | bytes, *, name: str | None = None) -> File:
        """Stores a file, and returns the object that stands for it in an input."""
        return await _files.upload(self._session, source, name)

    async def download(self, file: File, to: StrPath) -> Path:
        """Writes a file to a path, which it replaces only once the digest has been checked."""
        return await _files.download(self._session, file, to)

    async def read(self, file: File) -> bytes:
        """Returns a file's bytes, checked against its digest."""
        return await _files.read(self._session, file)

    def stream(self, file: File) -> AsyncGenerator[bytes, None]:
        """Yields a file's bytes. They are checked at the end, so discard them after an error."""
        return _files.stream(self._session, file)

    async def ship(
        self,
        tool: str,
        source: StrPath,
        *,
        cases: Iterable[Mapping[str, object]] | None = None,
        **options: Unpack[_ship.ShipOptions],
    ) -> Shipped:
        """Evaluates a revision, given as text or as a Path, and releases it or raises NotShipped.

        Without `cases`, it takes the source's doctests. The cases that the tool holds must pass too.
        A file's extension picks the language. Text is Python, unless `file` names it like "add.ts".
        """
        return await _ship.ship(self._session, tool, source, cases, options)

    async def search(
        self, query: str = "", limit: int = 10, *, tools: Iterable[str] | None = None, schemas: bool = False
    ) -> Found:
        """Finds released tools by a query, best first, or else by the names in `tools`. `schemas` adds schemas."""
        return await _catalog.search(self._session, query, limit, tools, schemas)

    async def tools(self, names: Iterable[str] | None = None, *, query: str = "", limit: int = 10) -> AsyncTools:
        """Returns the named tools, or those that a search finds, for an agent loop."""
        from .agents import AsyncTools

        return await AsyncTools.fetch(self, names, query, limit)

    async def tool(self, name: str) -> Tool:
        """Returns a tool's state, with its current release."""
        return await _catalog.tool(self._session, name)

    def list_tools(self, *, state: str = "active") -> AsyncGenerator[Tool, None]:
        """Yields the tools that are active, draft or archived."""
        return self._session.pages("tools", state=state)

    def list_releases(self, tool: str) -> AsyncGenerator[Release, None]:
        """Yields a tool's releases."""
        return self._session.pages("tools", tool, "releases")

    def list_calls(
        self,
        *,
        tool: str | None = None,
        caller: str | None = None,
        state: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncGenerator[CallSummary, None]:
        """Yields the final calls, newest first."""
        return _catalog.calls(self._session, since, until, tool=tool, caller=caller, state=state)

    def list_open_calls(self) -> AsyncGenerator[Receipt, None]:
        """Yields the calls that are not final, oldest first."""
        return self._session.pages("invocations")
