"""Runs a tool in a test's own process."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _tool

if TYPE_CHECKING:
    from ._client import Client

__all__ = ["LocalRun", "local_run"]


@dataclass(eq=False)
class LocalRun:
    """What a tool is given, and the children that it has called and the progress that it has reported."""

    id: str
    stand_ins: Mapping[str, Callable[..., object]]
    client: Client | None
    reaches_server: bool
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    progress: list[tuple[float, float | None, str | None]] = field(default_factory=list)


@contextmanager
def local_run(
    stand_ins: Mapping[str, Callable[..., object]] | None = None, *, id: str | None = None, client: Client | None = None
) -> Iterator[LocalRun]:
    """Within it, `qilbee.call` goes to a child's stand-in. With stand-ins, only `client` lets it reach a server."""
    run = LocalRun(id or _tool.invocation_id(), stand_ins or {}, client, stand_ins is None or client is not None)
    _tool.runs.append(run)
    try:
        yield run
    finally:
        _tool.runs.remove(run)
