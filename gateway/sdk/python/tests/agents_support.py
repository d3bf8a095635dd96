"""One loopback server that is both a scripted model, in three APIs, and the outside world that a tool changes."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

import qilbee

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
os.environ.update(LANGSMITH_TRACING_V2="false", OTEL_SDK_DISABLED="true")

# Importing the frameworks takes seconds, so each agent's process is forked from one that has done it.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["anthropic", "agents", "langchain.agents", "langchain_openai"])

SOURCE = '''
from urllib.request import urlopen

def pay(payee: str, größe: int = 1) -> dict:
    """Pay an invoice."""
    if payee == "nobody":
        raise LookupError("no such payee")
    if payee == "verbose":
        return {"note": "€" * 20000}
    with urlopen("URL/pay", payee.encode()) as reply:
        return {"payment": int(reply.read()), "size": größe}
'''

Call = tuple[str, Any]


def pay(payee: str) -> Call:
    return "pay", {"payee": payee}


class World(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.script()

    def script(self, *turns: list[Call], repeat_ids: bool = False) -> None:
        """Sets the calls of the model's next answers. After those it says "done"."""
        self.turns, self.repeat_ids = list(turns), repeat_ids
        self.requests: list[Any] = []
        self.payments: list[str] = []
        self.on_payment: Callable[[str], None] = lambda _: None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # as from a killed agent
            super().handle_error(request, client_address)

    def results(self) -> list[str]:
        """Gives the tools' results in the model's last request, and checks that each answers a call."""
        items = self.requests[-1].get("messages") or self.requests[-1]["input"]
        items = items + [part for item in items for part in item.get("tool_calls") or []]
        items += [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
        kinds = ("tool_use", "function", "function_call")
        calls = [item.get("call_id") or item["id"] for item in items if item.get("type") in kinds]
        keys = ("tool_use_id", "tool_call_id", "call_id")
        results = [item for item in items if item.get("type") not in kinds and item.keys() & keys]
        assert sorted(calls) == sorted(item[key] for item in results for key in keys if key in item)
        return [item.get("output") or item["content"] for item in results]

    def run(self, program: Callable[..., object], *args: object, kill_after: str | None = None) -> None:
        """Runs a program in a process, which is killed when that payee has been paid and before it can know."""
        process = PROCESSES.Process(target=_with_environment, args=(dict(os.environ), program, args))
        self.on_payment = lambda payee: process.kill() if payee == kill_after else None
        process.start()
        process.join(120)
        code = process.exitcode
        process.kill()
        assert code == (-signal.SIGKILL if kill_after else 0)


def _with_environment(environment: dict[str, str], program: Callable[..., object], args: tuple[object, ...]) -> None:
    os.environ.update(environment)
    program(*args)


class _Handler(BaseHTTPRequestHandler):
    server: World

    def do_POST(self) -> None:
        world, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/pay":
            with world.lock:
                world.payments.append(body)
                number = len(world.payments)
            world.on_payment(body)
            return self._send(str(number))
        world.requests.append(request := json.loads(body))
        turn = world.turns.pop(0) if world.turns else []
        calls = [("call_0" if world.repeat_ids else f"call_{uuid.uuid4().hex}", *call) for call in turn]
        form = {"/v1/messages": _message, "/v1/chat/completions": _completion, "/v1/responses": _response}[self.path]
        reply = {"id": uuid.uuid4().hex, "model": "scripted", **form(calls)}
        if request.get("stream"):
            event = {"type": "response.completed", "sequence_number": 0, "response": reply}
            return self._send(f"data: {json.dumps(event)}\n\n", "text/event-stream")
        return self._send(json.dumps(reply))

    def _send(self, text: str, media_type: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


def _text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _message(calls: list[tuple[str, str, Any]]) -> dict[str, Any]:
    blocks = [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in calls]
    content = [{"type": "text", "text": "paying" if calls else "done"}, *blocks]
    return {"type": "message", "role": "assistant", "content": content}


def _completion(calls: list[tuple[str, str, Any]]) -> dict[str, Any]:
    made = [{"type": "function", "id": id, "function": {"name": n, "arguments": _text(a)}} for id, n, a in calls]
    message = {"role": "assistant", **({"content": None, "tool_calls": made} if calls else {"content": "done"})}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}]}


def _response(calls: list[tuple[str, str, Any]]) -> dict[str, Any]:
    made = [{"type": "function_call", "call_id": id, "name": n, "arguments": _text(a)} for id, n, a in calls]
    content = [{"type": "output_text", "text": "done", "annotations": []}]
    done: dict[str, Any] = {"type": "message", "role": "assistant", "status": "completed", "content": content}
    output = [{"id": uuid.uuid4().hex, **item} for item in made or [done]]
    return {"object": "response", "status": "completed", "output": output}


_worlds: list[World] = []


@pytest.fixture
def world(client: qilbee.Client, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> World:
    """The server, with the tool `pay` released and the models' libraries pointed at it."""
    if not _worlds:
        server = World()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "pay.py").write_text(SOURCE.replace("URL", server.url), encoding="utf-8")
        (tmp_path / "pay.cases.jsonl").write_text('{"input": {"payee": "nobody"}, "raises": "LookupError"}')
        host = f"127.0.0.1:{server.server_port}"
        subprocess.run(["qilbee", "ship", "pay.py", "--allow-host", host], cwd=tmp_path, check=True)
        _worlds.append(server)
    server = _worlds[0]
    server.script()
    for name, url in ("ANTHROPIC", server.url), ("OPENAI", f"{server.url}/v1"):
        monkeypatch.setenv(f"{name}_BASE_URL", url)
        monkeypatch.setenv(f"{name}_API_KEY", "none")
    return server


@pytest.fixture
def conversation() -> str:
    return uuid.uuid4().hex


# The model pays Ann twice in one turn and once more in the next, and all three are meant.
PAYMENTS = [pay("ann"), pay("ann")], [pay("ann"), pay("bob"), pay("cy")], [pay("dee")]


def check_resumed(world: World) -> None:
    """Checks that each of PAYMENTS was made once, that the model saw each, and that it was asked nothing twice."""
    assert sorted(world.payments) == ["ann", "ann", "ann", "bob", "cy", "dee"]
    assert sorted(json.loads(result)["payment"] for result in world.results()) == [1, 2, 3, 4, 5, 6]
    assert len(world.requests) == len(PAYMENTS) + 1
