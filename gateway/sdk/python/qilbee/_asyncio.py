"""The Network of AsyncClient."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TypeVar, cast

from ._network import CHUNK_BYTES, CONNECT_SECONDS, Address

T = TypeVar("T")


class AsyncioStream(asyncio.Protocol):
    """Unlike a StreamReader, it keeps what arrived before a reset, such as the early refusal of a large body."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._process = os.getpid()
        self._received = bytearray()
        self._ended = self._full = False
        self._error: Exception | None = None
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended, self._error = True, self._error or exc
        self._changed.set()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if len(self._received) > CHUNK_BYTES:
            self._transport.pause_reading()
        self._changed.set()

    def pause_writing(self) -> None:
        self._full = True

    def resume_writing(self) -> None:
        self._full = False
        self._changed.set()

    async def send(self, data: bytes, timeout: float) -> None:
        if self._received or self._transport.is_closing():
            raise BrokenPipeError("the server took no more of the request")
        self._transport.write(data)
        while self._full and not self._ended and not self._received:
            await self._change(timeout)

    async def receive(self, timeout: float) -> bytes:
        while not self._received and not self._ended:
            await self._change(timeout)
        if not self._received and self._error:
            raise self._error
        data = bytes(self._received)
        self._received.clear()
        if len(data) > CHUNK_BYTES and not self._ended:
            self._transport.resume_reading()
        return data

    async def _change(self, timeout: float) -> None:
        self._changed.clear()
        timer = self._loop.call_later(timeout, self._time_out)
        try:
            await self._changed.wait()
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        self._error = TimeoutError("timed out")
        self._transport.abort()

    def is_reusable(self) -> bool:
        return self._loop is asyncio.get_running_loop() and not self._received and not self._transport.is_closing()

    def close(self) -> None:
        if self._process != os.getpid():  # a fork shares the parent's selector, which would stop watching the socket
            return
        with contextlib.suppress(RuntimeError):  # its loop has been closed
            self._transport.abort()


class AsyncioNetwork:
    async def connect(self, address: Address) -> AsyncioStream:
        try:
            return await asyncio.wait_for(self._connect(address), CONNECT_SECONDS)
        except asyncio.TimeoutError:  # which is no OSError in Python 3.10
            raise TimeoutError("timed out") from None

    async def _connect(self, address: Address) -> AsyncioStream:
        connect = asyncio.get_running_loop().create_connection
        if address.proxy:
            tunnel = await asyncio.to_thread(address.open_socket)
            return (await connect(AsyncioStream, sock=tunnel, ssl=address.tls, server_hostname=address.host))[1]
        return (await connect(AsyncioStream, address.host, address.port, ssl=address.tls))[1]

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)
