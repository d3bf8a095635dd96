"""A stand-in for a weather service, so that the example needs no account. Its argument is a port."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

CELSIUS = {"Lisbon": 19.5, "Oslo": -3.0}
REPORTS: dict[str, int] = {}  # each report's number, by its idempotency key


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        city = parse_qs(urlsplit(self.path).query).get("city", [""])[0]
        if self.headers["Authorization"] != "Bearer example-token":
            self.send_error(401)
        elif city not in CELSIUS:
            self.send_error(404)
        else:
            self.send_json(200, {"celsius": CELSIUS[city]})

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer example-token":
            self.send_error(401)
        else:
            self.send_json(201, {"id": REPORTS.setdefault(self.headers["Idempotency-Key"], len(REPORTS) + 1)})

    def send_json(self, status: int, value: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8470), Handler)
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
