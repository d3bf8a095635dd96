"""A scripted server, for the replies that a real one does not give on demand."""

import asyncio
import inspect
import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

TOKEN = "qb_secret_token"
LOST = b""


@dataclass
class Seen:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    port: int

    @property
    def id(self) -> str:
        return unquote(self.path.partition("?")[0].rpartition("/")[2])


def reply(status: int, body: object, media_type: str = "application/json", headers: str = "", cut: int = 0) -> bytes:
    """`cut` is how many of the body's last bytes never come."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers += "Connection: close\r\n" if cut else ""
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {media_type}\r\nContent-Length: {len(content)}\r\n{headers}\r\n"
    return head.encode() + content[: len(content) - cut]


def problem(status: int, code: str, retry_after: int = 0, **members: object) -> bytes:
    document = {"title": "T", "status": status, "code": code, "detail": "no", **members}
    return reply(status, document, "application/problem+json", f"Retry-After: {retry_after}\r\n")


def receipt(state: str, id: str = "c", **members: object) -> bytes:
    status = 202 if state in ("running", "pending_or_unknown") else 200
    return reply(status, {"id": id, "tool": "t", "state": state, "output": 1, "error": None, **members})


@contextmanager
def scripted(
    *script: bytes | Callable[[Seen], bytes], tls: ssl.SSLContext | None = None
) -> Iterator[tuple[str, list[Seen]]]:
    """Gives each reply in turn, and then the last one again. It yields its URL and the requests so far."""
    seen: list[Seen] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self) -> None:
            with suppress(ConnectionError):  # a client may hang up
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            pass

        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Seen(self.command, self.path, dict(self.headers), body, self.client_address[1])
            seen.append(request)
            step = script[min(len(seen), len(script)) - 1]
            response = step if isinstance(step, bytes) else step(request)
            self.close_connection = not response or b"Connection: close" in response
            self.wfile.write(response)

        do_GET = do_PUT = do_POST = answer  # noqa: N815

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


class Awaited:
    """Gives an AsyncClient the form of a Client, so that one test covers both."""

    def __init__(self, client: object, loop: asyncio.AbstractEventLoop) -> None:
        self._client, self._loop = client, loop

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def method(*args: object, **kwargs: object) -> Any:
            result = getattr(self._client, name)(*args, **kwargs)
            return self._iterate(result) if inspect.isasyncgen(result) else self._loop.run_until_complete(result)

        return method

    def _iterate(self, items: Any) -> Iterator[Any]:
        try:
            while True:
                yield self._loop.run_until_complete(anext(items))
        except StopAsyncIteration:
            return
        finally:
            self._loop.run_until_complete(items.aclose())
