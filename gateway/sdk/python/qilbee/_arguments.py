"""Sends a document that has paths or bytes in it, in the forms that the qilbee command would."""

import base64
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from . import _files, _json
from ._session import Session
from .errors import Refused
from .types import File

T = TypeVar("T")

# The default limit on an input, and the highest that a profile can set.
INLINE_BYTES, MAX_INPUT_BYTES = 1 << 20, 16 << 20
# With a number, it holds a file's place in an encoded document.
_MARK = secrets.token_hex(16)


def _source(value: object) -> Path | bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return Path(value) if isinstance(value, os.PathLike) else _json.no_form(value)


class Document:
    """A JSON document. It is encoded at once, so a bad one is refused early, and later changes to it are not sent."""

    def __init__(self, value: object, *, is_input: bool = True) -> None:
        self._sources: list[Path | bytes] = []
        self._files: dict[Path | bytes, _files.LocalFile] = {}
        self._without_files = _json.encode(value, self._mark, exact=is_input and not isinstance(value, _json.Written))

    def _mark(self, file: object) -> str:
        self._sources.append(_source(file))
        return f"{_MARK}{len(self._sources) - 1}"

    def _with_files(self, form: Callable[[Path | bytes], object]) -> bytes:
        marks = re.compile(rf'"{_MARK}(\d+)"'.encode())
        return marks.sub(lambda mark: _json.encode(form(self._sources[int(mark[1])])), self._without_files)

    @property
    def size(self) -> int:
        """About how much memory sending it takes."""
        return len(self._without_files) + (INLINE_BYTES if self._sources else 0)

    async def send_as_input(self, session: Session, send: Callable[[bytes], Awaitable[T]]) -> T:
        """Sends small files inline and others as objects, and then the other form if that one is refused."""
        if not self._sources:
            return await send(self._without_files)
        if small := await session.network.offload(lambda: self._inline(INLINE_BYTES)):
            try:
                return await send(small)
            except Refused as refusal:
                if refusal.code not in ("limit_exceeded", "idempotency_conflict"):
                    raise
        try:
            return await self.send_with_uploads(session, send)
        except Refused as refusal:
            # An older tool or executor takes no objects, and nor does an ID that was first used inline.
            if small or refusal.code not in ("invalid_input", "idempotency_conflict", "no_executor"):
                raise
            if not (large := await session.network.offload(lambda: self._inline(MAX_INPUT_BYTES))):
                raise
            try:
                return await send(large)
            except Refused as second:
                raise (refusal if second.code == "limit_exceeded" else second) from None

    async def send_with_uploads(self, session: Session, send: Callable[[bytes], Awaitable[T]]) -> T:
        """Uploads only if the server lacks a file. That refusal uses up no ID."""
        encoded = await session.network.offload(lambda: self._with_files(self._object))
        try:
            return await send(encoded)
        except Refused as refusal:
            if refusal.code != "unknown_file" or not self._files:
                raise
        for local in self._files.values():
            await _files.put(session, local)
        return await send(encoded)

    def _object(self, source: Path | bytes) -> File:
        if source not in self._files:
            self._files[source] = _files.describe(source)
        return self._files[source].file

    def _inline(self, limit: int) -> bytes | None:
        def form(source: Path | bytes) -> dict[str, str]:
            local = self._files[source]
            with local.open() as content:
                return {"name": local.file["name"], "base64": base64.b64encode(content.read(limit)).decode()}

        if sum(self._object(source)["size"] for source in self._sources) * 4 // 3 > limit:
            return None
        encoded = self._with_files(form)
        return encoded if len(encoded) <= limit else None
