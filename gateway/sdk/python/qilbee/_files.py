"""Uploads and downloads, in chunks."""

import contextlib
import hashlib
import io
import os
import secrets
import stat
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ._media_types import MEDIA_TYPES
from ._network import CHUNK_BYTES
from ._retry import Request, Retries
from ._session import FAILURES, Session
from .errors import Refused
from .types import File

BYTES = "application/octet-stream"

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class LocalFile:
    source: Path | bytes
    file: File

    def open(self) -> BinaryIO:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")


def describe(source: StrPath | bytes, name: str | None = None) -> LocalFile:
    """Reads a file, to learn the object that stands for it."""
    if isinstance(source, bytes):
        name, hasher, size = name or "data", hashlib.sha256(source), len(source)
    else:
        source = Path(source)
        if not stat.S_ISREG(source.stat().st_mode):
            raise Refused("invalid_request", f"{source} is not a regular file")
        name, hasher, size = name or source.name, hashlib.sha256(), 0
        with source.open("rb") as content:
            while chunk := content.read(CHUNK_BYTES):
                hasher.update(chunk)
                size += len(chunk)
    # The mimetypes module reads this machine's tables, and so would give one input different digests on others.
    media_type = MEDIA_TYPES.get(name.rpartition(".")[2].lower(), BYTES) if "." in name else BYTES
    return LocalFile(source, File(name=name, media_type=media_type, size=size, digest=f"sha256:{hasher.hexdigest()}"))


async def upload(session: Session, source: StrPath | bytes, name: str | None) -> File:
    local = await session.network.offload(partial(describe, source, name))
    await put(session, local)
    return local.file


async def put(session: Session, local: LocalFile) -> None:
    file = local.file
    request = Request(
        "PUT",
        session.target("files", file["digest"], name=file["name"]),
        headers={"Content-Type": BYTES, "Content-Length": str(file["size"])},
        recognizes=lambda reply: reply.get("digest") == file["digest"],
    )

    async def chunks(content: BinaryIO) -> AsyncGenerator[bytes, None]:
        left = file["size"]
        while left:
            chunk = await session.network.offload(partial(content.read, min(left, CHUNK_BYTES)))
            if not chunk:
                raise Refused("invalid_request", f"{file['name']} changed while it was being read")
            left -= len(chunk)
            yield chunk

    async def attempt() -> None:
        with local.open() as content:
            async with contextlib.aclosing(chunks(content)) as body:
                await session.attempt(request, body)

    await session.repeat(request, attempt)


async def stream(session: Session, file: File) -> AsyncGenerator[bytes, None]:
    """Yields a file's bytes, each once even after a cut. It raises at the end if they are not the file's."""
    request = Request("GET", session.target("files", file["digest"]), headers={"Accept": BYTES})
    retries, hasher, given = Retries(request, session.patience), hashlib.sha256(), 0
    while True:
        try:
            with await session.pool.open(request.timeout) as exchange:
                await session.start(exchange, request)
                received = 0
                while chunk := await exchange.read():
                    received += len(chunk)
                    if received > file["size"]:
                        raise Refused("invalid_request", f"{file['digest']} is longer than {file['size']} bytes")
                    if received > given:
                        chunk, given = chunk[given - received :], received
                        hasher.update(chunk)
                        retries.renew()
                        yield chunk
            break
        except FAILURES as error:
            await session.recover(retries, error)
    if given != file["size"] or f"sha256:{hasher.hexdigest()}" != file["digest"]:
        raise Refused("unavailable", f"the bytes that arrived do not have the size and digest of {file['digest']}")


async def read(session: Session, file: File) -> bytes:
    content = io.BytesIO()
    async for chunk in stream(session, file):
        content.write(chunk)
    return content.getvalue()


async def download(session: Session, file: File, to: StrPath) -> Path:
    """Writes beside the path and then renames, so that the path never holds unchecked bytes."""
    path = Path(to)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the path of the file to write")
    unchecked = path.with_name(f".qilbee-{secrets.token_hex(8)}")
    try:
        with unchecked.open("xb") as content:
            async with contextlib.aclosing(stream(session, file)) as chunks:
                async for chunk in chunks:
                    await session.network.offload(partial(content.write, chunk))
        return unchecked.replace(path)
    finally:
        unchecked.unlink(missing_ok=True)
