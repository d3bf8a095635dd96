"""Finding a server, and trusting it."""

import json
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import pytest
from support import TOKEN, receipt, scripted

from qilbee import Client, Refused


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    for name in ("URL", "TOKEN", "SCOPE", "CA_FILE"):
        monkeypatch.delenv(f"QILBEE_{name}", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".qilbee/dev").mkdir(parents=True)
    return tmp_path / ".qilbee"


def test_the_order_of_discovery(home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(Refused, match="no server is configured"):
        Client()
    (home / "dev/client.json").write_text(json.dumps({"url": "http://dev.test", "token": TOKEN}))
    assert repr(Client()) == "Client(url='http://dev.test', scope='default')"
    (home / "client.json").write_text(json.dumps({"url": "http://login.test", "token": TOKEN, "scope": "saved"}))
    assert (Client().url, Client().scope, Client("http://dev.test/").scope) == ("http://login.test", "saved", "default")
    with pytest.raises(Refused, match="there is no key"):
        Client("http://another.test")
    monkeypatch.setenv("QILBEE_SCOPE", "named")
    assert (Client().scope, Client(scope="given").scope) == ("named", "given")


@pytest.mark.parametrize(("url", "token"), [(f"http://a:{TOKEN}@b.test", "t"), ("http://b.test", f"{TOKEN}\nX: y")])
def test_a_bad_setting_is_not_quoted(url: str, token: str) -> None:
    with pytest.raises(Refused, match="invalid_request") as raised:
        Client(url, token)
    assert TOKEN not in repr(raised.value)


@pytest.fixture
def tls(tmp_path: Path) -> ssl.SSLContext:
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1,DNS:qilbee.test"
    subprocess.run([*command.split(), "-addext", names], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    return context


def test_a_private_authority(
    connect: Callable[..., Client], tls: ssl.SSLContext, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    with scripted(receipt("succeeded"), tls=tls) as (url, seen):
        with pytest.raises(Refused, match="QILBEE_CA_FILE"):
            connect(url, TOKEN).call("t")
        monkeypatch.setenv("QILBEE_CA_FILE", str(tmp_path / "ca"))
        client = connect(url, TOKEN)
        assert client.call("t", id="c") == client.call("t", id="c") == 1
    assert seen[0].port == seen[1].port


def test_a_proxy_gets_a_tunnel(
    connect: Callable[..., Client], tls: ssl.SSLContext, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with self.request.makefile("rb") as head:
                asked.append(list(iter(head.readline, b"\r\n"))[0].split()[:2])  # noqa: RUF015
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with scripted(receipt("succeeded"), tls=tls) as (url, _), socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("QILBEE_CA_FILE", str(tmp_path / "ca"))
        assert connect("https://qilbee.test", TOKEN).call("t", id="c") == 1
    assert asked == [[b"CONNECT", b"qilbee.test:443"]]


def test_importing_loads_no_network_code() -> None:
    check = "import sys, qilbee; assert not {'ssl', 'asyncio', 'h11'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
