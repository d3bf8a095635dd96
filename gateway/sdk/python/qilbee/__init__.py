"""The client of a Qilbee server, and what a tool imports when it runs outside a sandbox."""

import importlib
from typing import TYPE_CHECKING

from ._tool import CallError, call, invocation_id, progress
from .errors import NotShipped, OutcomeUnknown, QilbeeError, Refused, ResultErased, ToolFailed

__all__ = [
    "AsyncClient",
    "CallError",
    "Client",
    "NotShipped",
    "OutcomeUnknown",
    "QilbeeError",
    "Refused",
    "ResultErased",
    "ToolFailed",
    "call",
    "invocation_id",
    "progress",
]

if TYPE_CHECKING:
    from ._async_client import AsyncClient
    from ._client import Client
else:

    def __getattr__(name: str) -> object:
        """Imports a client when it is first named, since ssl and asyncio are slow to load."""
        module = {"Client": "._client", "AsyncClient": "._async_client"}.get(name)
        if module is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(module, __name__), name)
