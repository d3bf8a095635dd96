"""The blocking client. Its methods only hand over to the logic that it shares with AsyncClient."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _calls, _catalog, _events, _files, _ship
from ._arguments import Document
from ._blocking import BlockingNetwork, iterate, run
from ._config import discover
from ._files import StrPath
from ._session import Session
from .results import BatchResult, Event, Shipped
from .types import CallSummary, File, Found, Receipt, Release, Tool

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .agents import Tools


class Client:
    """Calls one scope of a Qilbee server. Threads can share it.

    What is left out is found as the qilbee command finds it. A request that
    fails for a passing reason is repeated, under its ID, for `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, scope: str | None = None, *, patience: float = 10.0
    ) -> None:
        self._session = Session(discover(url, token, scope), BlockingNetwork(), patience)

    @property
    def url(self) -> str:
        return self._session.config.url

    @property
    def scope(self) -> str:
        return self._session.config.scope

    def __repr__(self) -> str:
        return f"Client(url={self.url!r}, scope={self.scope!r})"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections."""
        self._session.pool.close()

    def call(
        self, tool: str, input: Mapping[str, object] | None = None, *, id: str | None = None, wait: float | None = None
    ) -> Any:
        """Runs a tool at most once under `id`, and returns its output. A Path or bytes in the input is a file.

        It waits for `wait` seconds, or by default for as long as the call is
        running. It raises ToolFailed, Refused, OutcomeUnknown or ResultErased.
        """
        return _calls.output_of(self.invoke(tool, input, id=id, wait=wait))

    def invoke(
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
        return run(_calls.invoke(self._session, tool, Document({} if input is None else input), id, wait, **expected))

    def batch(
        self, tool: str, inputs: Iterable[Mapping[str, object]], *, id: str, wait: float | None = None
    ) -> Generator[BatchResult, None, None]:
        """Calls a tool with each input, many at a time, while it is iterated. It yields the results in order.

        Input 7 has the ID `{id}-7`, so repeating a batch finishes it and runs nothing twice.
        An error that every input would get is raised, after the results of the calls in flight.
        """
        from ._batch import Batch

        return Batch(tool, inputs, id, wait).results_from_thread(self._session)

    def status(self, id: str, *, wait: float = 0) -> Receipt:
        """Returns a call's receipt, after waiting up to `wait` seconds for it to end."""
        return run(_calls.status(self._session, id, wait))

    def cancel(self, id: str) -> Receipt:
        """Asks that a call stop. It has stopped only if the receipt is final."""
        return run(_calls.cancel(self._session, id))

    def input(self, id: str) -> Any:
        """Returns what a call was given."""
        return run(_calls.input_of(self._session, id))

    def events(self, id: str) -> Generator[Event, None, None]:
        """Yields a call's logs and progress as they come, and last its final state."""
        return iterate(_events.follow(self._session, id))

    def upload(self, source: StrPath | bytes, *, name: str | None = None) -> File:
        """Stores a file, and returns the object that stands for it in an input."""
        return run(_files.upload(self._session, source, name))

    def download(self, file: File, to: StrPath) -> Path:
        """Writes a file to a path, which it replaces only once the digest has been checked."""
        return run(_files.download(self._session, file, to))

    def read(self, file: File) -> bytes:
        """Returns a file's bytes, checked against its digest."""
        return run(_files.read(self._session, file))

    def stream(self, file: File) -> Generator[bytes, None, None]:
        """Yields a file's bytes. They are checked at the end, so discard them after an error."""
        return iterate(_files.stream(self._session, file))

    def ship(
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
        return run(_ship.ship(self._session, tool, source, cases, options))

    def search(
        self, query: str = "", limit: int = 10, *, tools: Iterable[str] | None = None, schemas: bool = False
    ) -> Found:
        """Finds released tools by a query, best first, or else by the names in `tools`. `schemas` adds schemas."""
        return run(_catalog.search(self._session, query, limit, tools, schemas))

    def tools(self, names: Iterable[str] | None = None, *, query: str = "", limit: int = 10) -> Tools:
        """Returns the named tools, or those that a search finds, for an agent loop."""
        from .agents import Tools

        return Tools.fetch(self, names, query, limit)

    def tool(self, name: str) -> Tool:
        """Returns a tool's state, with its current release."""
        return run(_catalog.tool(self._session, name))

    def list_tools(self, *, state: str = "active") -> Generator[Tool, None, None]:
        """Yields the tools that are active, draft or archived."""
        return iterate(self._session.pages("tools", state=state))

    def list_releases(self, tool: str) -> Generator[Release, None, None]:
        """Yields a tool's releases."""
        return iterate(self._session.pages("tools", tool, "releases"))

    def list_calls(
        self,
        *,
        tool: str | None = None,
        caller: str | None = None,
        state: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Generator[CallSummary, None, None]:
        """Yields the final calls, newest first."""
        return iterate(_catalog.calls(self._session, since, until, tool=tool, caller=caller, state=state))

    def list_open_calls(self) -> Generator[Receipt, None, None]:
        """Yields the calls that are not final, oldest first."""
        return iterate(self._session.pages("invocations"))
