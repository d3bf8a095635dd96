"""The Network of Client, and the way to run coroutines over it."""

import os
import socket
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TypeVar, cast

from ._network import CHUNK_BYTES, Address

T = TypeVar("T")


def run(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("a coroutine of the blocking client suspended")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield run(anext(items))
    except StopAsyncIteration:
        return
    finally:
        run(items.aclose())


class BlockingStream:
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._process = os.getpid()

    async def send(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        self._socket.sendall(data)

    async def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        return self._socket.recv(CHUNK_BYTES // 4)

    def is_reusable(self) -> bool:
        if self._process != os.getpid():  # after a fork, it is the parent's
            return False
        try:
            self._socket.settimeout(0)
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def close(self) -> None:
        self._socket.close()


class BlockingNetwork:
    async def connect(self, address: Address) -> BlockingStream:
        connected = address.open_socket()
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if address.tls:
            connected = address.tls.wrap_socket(connected, server_hostname=address.host)
        return BlockingStream(connected)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()
