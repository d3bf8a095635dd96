"""What a client concludes from each kind of reply (I12)."""

import asyncio
import hashlib
import json
import multiprocessing
import re
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from qilbee.agents import Tools
from qilbee.types import File
from support import LOST, TOKEN, Seen, problem, receipt, reply, scripted

from qilbee import AsyncClient, Client, OutcomeUnknown, QilbeeError, Refused, ResultErased, ToolFailed, _problem

Connect = Callable[..., Client]
DONE = receipt("succeeded")


@pytest.mark.parametrize(
    "first",
    [
        LOST,
        reply(200, b'{"id":"c","state":"succeeded"} ', cut=1),
        reply(404, b"<html>", "text/html"),
        reply(200, {}),
        receipt("succeeded", id="another", output=2),
        problem(500, "internal"),
        problem(404, "not_found", type="about:blank"),
        problem(429, "not_found"),
        reply(307, b"", headers="Location: /elsewhere\r\n"),
    ],
    ids=range(9),
)
def test_a_doubtful_reply_is_followed_by_the_same_request(connect: Connect, first: bytes) -> None:
    with scripted(first, DONE) as (url, seen):
        assert connect(url, TOKEN).call("t", {"a": 1}, id="c") == 1
    assert [(request.path, request.body) for request in seen] == [(seen[0].path, seen[0].body)] * 2


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ([problem(422, "invalid_input")], Refused),
        ([problem(503, "no_executor")], Refused),
        ([receipt("not_started")], Refused),
        ([problem(429, "overloaded", 9)], OutcomeUnknown),
        ([problem(503, "restore_pending")], OutcomeUnknown),
        ([LOST, problem(422, "invalid_input")], OutcomeUnknown),
        ([receipt("running"), problem(404, "not_found")], OutcomeUnknown),
        ([receipt("pending_or_unknown")], OutcomeUnknown),
        ([receipt("abandoned")], OutcomeUnknown),
        ([f"Bearer {TOKEN}\r\n\r\n".encode()], OutcomeUnknown),
        ([receipt("running"), LOST, receipt("cancelled")], ToolFailed),
        ([receipt("succeeded", payload_erased=True)], ResultErased),
    ],
    ids=range(12),
)
def test_verdicts_under_the_callers_id(connect: Connect, script: list[bytes], error: type[QilbeeError]) -> None:
    patience = 5 if error is ToolFailed else 0.12
    with scripted(*script) as (url, _), pytest.raises(error) as raised:
        connect(url, TOKEN, patience=patience).call("t", id="c")
    assert getattr(raised.value, "id", "c") == "c"
    assert TOKEN not in str(raised.getrepr(style="native"))


def test_a_generated_id_was_never_sent_before(connect: Connect) -> None:
    with scripted(problem(429, "overloaded", 99)) as (url, seen), pytest.raises(Refused) as raised:
        connect(url, TOKEN).call("t")
    assert (raised.value.retry_after, json.loads(seen[0].body)["generated_id"]) == (99, True)
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        client = connect(f"http://127.0.0.1:{down.getsockname()[1]}", TOKEN)
        with pytest.raises(Refused, match="cannot reach"):
            client.call("t")
        with pytest.raises(OutcomeUnknown, match="was not sent"):
            client.call("t", id="c")


def test_a_connection_is_kept_unless_the_server_closes_it(connect: Connect) -> None:
    closing = reply(200, {"id": "c", "state": "succeeded"}, headers="Connection: close\r\n")
    with scripted(DONE, closing, DONE) as (url, seen):
        client = connect(url, TOKEN, patience=0)
        for _ in range(3):
            client.call("t", id="c")
    assert seen[0].port == seen[1].port != seen[2].port


def test_a_forked_child_leaves_its_parents_connection_working() -> None:
    async def parent(url: str) -> None:
        async with AsyncClient(url, TOKEN) as client:
            await client.call("t", id="c")
            child = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(client.call("t", id="c")))
            child.start()
            child.join()
            await asyncio.wait_for(client.call("t", id="c"), 10)

    with scripted(DONE) as (url, seen):
        asyncio.run(parent(url))
    assert seen[0].port == seen[2].port != seen[1].port


def test_a_download_goes_on_after_a_cut_and_is_checked(connect: Connect, tmp_path: Path) -> None:
    file = File(name="f", media_type="", size=6, digest=f"sha256:{hashlib.sha256(b'abcdef').hexdigest()}")
    kind = "application/octet-stream"
    with scripted(reply(200, b"abcdef", kind, cut=2), reply(200, b"abcdef", kind), reply(200, b"abcdeX", kind)) as it:
        client = connect(it[0], TOKEN)
        assert list(client.stream(file)) == [b"abcd", b"ef"]
        with pytest.raises(Refused, match="digest"):
            client.download(file, tmp_path / "f")
    assert not list(tmp_path.iterdir())


def test_events_go_on_after_a_cut(connect: Connect) -> None:
    first = b'event: logs\nid: 1\ndata: {"logs":"a"}\n\nevent: later\ndata: ?\n\nevent: logs\nid: 2\nda'
    second = b': alive\n\nevent: end\r\ndata: {"state":"failed"}\r\n\r\n'
    with scripted(reply(200, first, "text/event-stream"), reply(200, second, "text/event-stream")) as (url, seen):
        assert list(connect(url, TOKEN).events("c")) == [{"logs": "a"}, {"state": "failed"}]
    assert seen[1].headers["Last-Event-ID"] == "1"


def test_a_list_goes_past_an_empty_page(connect: Connect) -> None:
    pages = [{"items": [{"name": "a"}], "next": "1&"}, {"items": None, "next": "2"}, {"items": [{"name": "b"}]}]
    with scripted(*(reply(200, page) for page in pages)) as (url, seen):
        assert [tool["name"] for tool in connect(url, TOKEN).list_tools()] == ["a", "b"]
    assert seen[1].path.endswith("cursor=1%26")


def test_a_batch_outlasts_overload_and_follows_earlier_attempts(connect: Connect) -> None:
    refused = set[str]()
    # An earlier run used more new IDs than one run may.
    unstarted = ["b-1", "b-1.try2", "b-1.try3", "b-1.try4"]

    def answer(request: Seen) -> bytes:
        id = request.id
        if id in ("b-2", "b-3") and id not in refused:
            refused.add(id)
            return problem(429, "overloaded", 1)
        return receipt("not_started" if id in unstarted else "succeeded", id)

    with scripted(answer) as (url, _):
        results = list(connect(url, TOKEN, patience=0).batch("t", [{}] * 40, id="b"))
    assert [result.id for result in results if result.output] == ["b-1.try5", *(f"b-{n}" for n in range(2, 41))]


def test_a_batch_sends_each_input_as_it_was_given(connect: Connect) -> None:
    def inputs() -> Iterator[dict[str, object]]:
        reused: dict[str, object] = {"file": b"a"}
        for reused["n"] in range(3):
            yield reused

    with scripted(lambda request: receipt("succeeded", request.id)) as (url, seen):
        list(connect(url, TOKEN).batch("t", inputs(), id="b"))
    file = {"name": "data", "base64": "YQ=="}
    sent = {request.id: json.loads(request.body)["input"] for request in seen}
    assert sent == {f"b-{n + 1}": {"file": file, "n": n} for n in range(3)}


def test_a_model_hears_of_no_refusal_while_its_call_may_have_run() -> None:
    hits = [{"tool": "t", "description": "", "input_schema": {}}]
    # A request that was read too slowly is refused before its ID is looked up.
    with scripted(problem(408, "invalid_request"), DONE) as (url, _), pytest.raises(Refused, match="conflict"):
        Tools(Client(url, TOKEN), hits).answer("t", {}, id="c")


def test_leaving_a_batch_sends_no_more(connect: Connect) -> None:
    def answer(request: Seen) -> bytes:
        return receipt("failed" if request.id == "b-1" else "running", request.id)

    with scripted(answer) as (url, seen):
        results = connect(url, TOKEN).batch("t", [{}] * 2000, id="b")
        assert next(results).number == 1
        results.close()
    assert sum(request.method == "PUT" for request in seen) < 100


def test_the_codes_are_the_servers(checkout: Path) -> None:
    table = re.findall(r"contracts\.(\w+): +http\.Status", (checkout / "contracts/problem/problem.go").read_text())
    ours = {code.replace("_", "") for codes in _problem.CODES.values() for code in codes.split()}
    assert ours == {name.lower() for name in table}
