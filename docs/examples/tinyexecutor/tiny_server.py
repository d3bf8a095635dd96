"""An example executor for Qilbee: python tiny_server.py FOLDER PORT

It keeps its state in FOLDER, and prints its URL once it listens. Port 0 is any free one. Register it with
`qilbee executor register tiny --url URL < FOLDER/identity.json`.
"""

import argparse
import hmac
import os
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tiny_evidence import Identity
from tiny_executor import Executor, RefusalError
from tiny_journal import Journal
from tiny_json import Object, dumps, loads

METHODS = {"info", "describe", "dispatch", "status", "cancel", "answer", "unacknowledged", "acknowledge", "recall"}
MAX_BODY = 16 << 20


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # Requests come side by side, and the default is 5.

    def __init__(self, executor: Executor, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)  # Off loopback, it would need HTTPS.
        self.executor = executor


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 30

    def do_POST(self) -> None:
        try:
            self._send(200, "application/json", self._answer())
        except RefusalError as refusal:
            self._refuse(refusal.status, refusal.code, str(refusal))
        except ValueError as error:
            self._refuse(400, "invalid_request", str(error))

    def _answer(self) -> Object:
        executor = self.server.executor
        size = int(self.headers.get("Content-Length", 0))
        # Read it even to refuse it: closing over unread bytes resets the connection, and the refusal is lost.
        body = self.rfile.read(size) if 0 <= size <= MAX_BODY else None
        given, wanted = self.headers.get("Authorization", ""), f"Bearer {executor.identity.credential}"
        if not hmac.compare_digest(given.encode(), wanted.encode()):
            raise RefusalError(401, "unauthenticated", "the credential is missing or wrong")
        if body is None:
            raise RefusalError(413, "limit_exceeded", "the request is too large")
        method = self.path.removeprefix("/v1/")
        if method not in METHODS:
            raise RefusalError(404, "not_found", "there is no such method")
        request = loads(body)
        with executor.lock:
            reply: Object = getattr(executor, method)(request)
        return reply

    def _refuse(self, status: int, code: str, detail: str) -> None:
        problem = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
        self._send(status, "application/problem+json", problem)

    def _send(self, status: int, media_type: str, reply: Object) -> None:
        body = dumps(reply)
        with suppress(ConnectionError):  # A platform that hung up will ask again.
            self.send_response_only(status)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")  # So no request is lost to an idle connection that times out.
            self.end_headers()
            self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("port", type=int)
    arguments = parser.parse_args()
    os.umask(0o077)  # The folder holds the key, and callers' results.
    arguments.folder.mkdir(parents=True, exist_ok=True)
    executor = Executor(Identity(arguments.folder), Journal(arguments.folder / "journal.db"))
    with Server(executor, arguments.port) as server, suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
