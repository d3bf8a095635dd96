"""All that differs between the two clients: how to connect, move bytes and wait.

The logic is written once, as coroutines over a Network. The blocking one never suspends, so it needs no event loop.
"""

import base64
import http.client
import socket
import ssl
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from ._config import Config
from .errors import Refused

T = TypeVar("T")

CONNECT_SECONDS = 10
CHUNK_BYTES = 256 << 10


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: ssl.SSLContext | None
    proxy: SplitResult | None = field(repr=False)

    @classmethod
    def of(cls, config: Config) -> "Address":
        url = urlsplit(config.url)
        host, secure = url.hostname or "", url.scheme == "https"
        try:
            tls = ssl.create_default_context(cafile=config.ca_file or None) if secure else None
        except OSError as error:
            raise Refused("invalid_request", f"{config.ca_file} gives no PEM certificate: {error}") from None
        return cls(host, url.port or (443 if secure else 80), tls, _proxy_for(host) if secure else None)

    def open_socket(self) -> socket.socket:
        """Connects to the server, through the proxy's tunnel if there is a proxy. It blocks, and starts no TLS."""
        if not self.proxy:
            return socket.create_connection((self.host, self.port), CONNECT_SECONDS)
        if self.proxy.scheme != "http":
            raise OSError("HTTPS_PROXY must look like http://HOST:PORT")
        headers = {}
        if self.proxy.username:
            user = unquote(f"{self.proxy.username}:{self.proxy.password or ''}")
            headers["Proxy-Authorization"] = "Basic " + base64.b64encode(user.encode()).decode()
        tunnel = http.client.HTTPConnection(self.proxy.hostname or "", self.proxy.port or 80, timeout=CONNECT_SECONDS)
        tunnel.set_tunnel(self.host, self.port, headers)
        try:
            tunnel.connect()
        except http.client.HTTPException as error:
            tunnel.close()
            raise OSError("the proxy did not answer in HTTP") from error
        connected: socket.socket = tunnel.sock
        return connected


def _proxy_for(host: str) -> SplitResult | None:
    proxy = urllib.request.getproxies().get("https")
    if not proxy or host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


class Stream(Protocol):
    """A connection. Its failures, and a silence longer than `timeout` seconds, are OSError."""

    async def send(self, data: bytes, timeout: float) -> None: ...

    async def receive(self, timeout: float) -> bytes:
        """Returns no bytes at the end."""

    def is_reusable(self) -> bool:
        """Whether it is open, has nothing to read, and can be used from here."""

    def close(self) -> None: ...


class Network(Protocol):
    async def connect(self, address: Address) -> Stream: ...

    async def sleep(self, seconds: float) -> None: ...

    async def offload(self, work: Callable[[], T]) -> T:
        """Runs work that blocks, such as reading a file."""
