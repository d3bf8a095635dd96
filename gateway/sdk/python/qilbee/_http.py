"""HTTP/1.1 over kept connections. It says whether a failed request can have left, and follows no redirect."""

import ssl
import time
import weakref
from collections import deque
from collections.abc import AsyncIterable, Mapping
from urllib.parse import urlsplit

import h11

from ._config import Config
from ._network import CHUNK_BYTES, Address, Network, Stream

IDLE_SECONDS = 60
MAX_REPLY_BYTES = 128 << 20

Idle = deque[tuple[Stream, float]]


class NotSent(Exception):
    """There was never a connection."""


class Interrupted(Exception):
    """There was a connection, and no complete answer."""


class Exchange:
    """One request and its response. Leaving it as a context keeps the connection, if both were complete."""

    status: int
    headers: dict[str, str]

    def __init__(self, stream: Stream, idle: Idle, timeout: float) -> None:
        self._stream, self._idle, self._timeout = stream, idle, timeout
        self._parser = h11.Connection(h11.CLIENT)
        self._sent = False

    def __enter__(self) -> "Exchange":
        return self

    def __exit__(self, *_: object) -> None:
        if self._sent and self._parser.their_state is h11.DONE and not self._parser.trailing_data[0]:
            self._idle.append((self._stream, time.monotonic()))
        else:
            self._stream.close()

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    async def start(self, request: h11.Request, body: bytes | AsyncIterable[bytes]) -> None:
        """Sends the request, and reads the response's head. The body's length is in the request's headers."""
        self._sent = await self._send(self._parser.send(request) or b"", body)
        # A server may refuse before it has read the body, so there can be a response even if that was not sent.
        while not isinstance(head := await self._next(), h11.Response):
            pass
        self.status = head.status_code
        self.headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}

    async def _send(self, head: bytes, body: bytes | AsyncIterable[bytes]) -> bool:
        if isinstance(body, bytes):
            sent = await self._write(head + body[:CHUNK_BYTES])
            for start in range(CHUNK_BYTES, len(body), CHUNK_BYTES):
                sent = sent and await self._write(body[start : start + CHUNK_BYTES])
            return sent
        if not await self._write(head):
            return False
        async for chunk in body:
            if not await self._write(chunk):
                return False
        return True

    async def _write(self, data: bytes) -> bool:
        try:
            await self._stream.send(data, self._timeout)
        except TimeoutError as error:
            raise Interrupted(error) from None
        except OSError:
            return False
        return True

    async def _next(self) -> object:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                self._parser.receive_data(await self._stream.receive(self._timeout))
        except OSError as error:
            raise Interrupted(error) from None
        except h11.RemoteProtocolError:  # whose text may quote an echo of the request, with its token
            raise Interrupted("the response was cut short, or is not HTTP") from None
        return event

    async def read(self) -> bytes:
        """Returns the next part of the body, and then no bytes, once."""
        event = await self._next()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def read_all(self) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise Interrupted(f"the response is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        return bytes(body)


class Pool:
    """The connections to one server. Threads can share it, since a deque's operations are atomic."""

    def __init__(self, config: Config, network: Network) -> None:
        url = urlsplit(config.url)
        self._address, self._network, self._prefix = Address.of(config), network, url.path
        self._headers = [("Host", url.netloc), ("Authorization", f"Bearer {config.token}")]
        self._idle: Idle = deque()
        weakref.finalize(self, _close_all, self._idle)

    async def open(self, timeout: float) -> Exchange:
        while kept := _pop(self._idle):
            stream, since = kept
            if time.monotonic() - since < IDLE_SECONDS and stream.is_reusable():
                return Exchange(stream, self._idle, timeout)
            stream.close()
        try:
            return Exchange(await self._network.connect(self._address), self._idle, timeout)
        except ssl.SSLCertVerificationError as error:
            raise NotSent(f"{error}; name a private authority's certificate in QILBEE_CA_FILE") from None
        except (OSError, UnicodeError) as error:
            raise NotSent(error) from None

    def request(self, method: str, target: str, headers: Mapping[str, str]) -> h11.Request:
        return h11.Request(method=method, target=self._prefix + target, headers=[*self._headers, *headers.items()])

    def close(self) -> None:
        _close_all(self._idle)


def _pop(idle: Idle) -> tuple[Stream, float] | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: Idle) -> None:
    while kept := _pop(idle):
        kept[0].close()
