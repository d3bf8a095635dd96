"""Calls, files, events and batches, on a real server."""

import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from qilbee import Client, OutcomeUnknown, Refused, ToolFailed

ECHO = """
import time, qilbee
from typing import Any

def echo(value: Any = None, fail: bool = False, hang: bool = False) -> Any:
    "Gives back a value."
    print("began", flush=True)
    qilbee.progress(1, 2, "half")
    if fail:
        raise KeyError("asked to")
    time.sleep(20 * hang)
    return value
"""
MIRROR = """
from pathlib import Path

def mirror(file: Path) -> Path:
    "Reverses a file."
    out = Path("out-" + file.name)
    out.write_bytes(file.read_bytes()[::-1])
    return out
"""


@pytest.fixture(scope="module", autouse=True)
def tools(client: Client) -> None:
    client.ship("echo", ECHO, cases=[{"input": {"value": 1}, "expected": 1}])
    client.ship("mirror", MIRROR, cases=[{"input": {"file": b"ab"}, "succeeds": True}])


def test_a_repeat_gives_the_receipt_and_another_input_a_conflict(either: Client, id: str) -> None:
    assert either.call("echo", {"value": "é"}, id=id) == "é"
    assert either.invoke("echo", {"value": "é"}, id=id) == either.status(id)
    assert either.input(id) == {"value": "é"}
    with pytest.raises(Refused, match="idempotency_conflict"):
        either.call("echo", {"value": 2}, id=id)
    with pytest.raises(Refused, match="release_mismatch"):
        either.invoke("echo", expected_release=9)
    with pytest.raises(Refused, match="not_found"):
        either.status("absent")


def test_a_failure_has_its_receipt_even_in_another_process(either: Client) -> None:
    with pytest.raises(ToolFailed, match="asked to") as raised:
        either.call("echo", {"fail": True})
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (copied.code, copied.receipt["logs"], str(copied)) == ("exception", "began\n", str(raised.value))


def test_integers_stay_exact(either: Client) -> None:
    value = {"small": -(2**64) - 1, "large": [10**5000 + 1, True, None, 0.1]}
    assert either.call("echo", {"value": value}) == value


@pytest.mark.parametrize("value", [float("nan"), [10**5000, float("inf")], {1}, "\ud800"], ids=range(4))
def test_what_is_not_json_is_refused(client: Client, value: object) -> None:
    with pytest.raises(Refused, match="not valid JSON"):
        client.call("echo", {"value": value})


def test_an_open_call_can_be_followed_and_cancelled(either: Client, id: str) -> None:
    with pytest.raises(OutcomeUnknown) as raised:
        either.call("echo", {"hang": True}, id=id, wait=0)
    assert raised.value.id == id
    assert id in [receipt["id"] for receipt in either.list_open_calls()]
    events = either.events(id)
    assert next(event["progress"] for event in events if "progress" in event)["message"] == "half"
    either.cancel(id)
    assert list(events)[-1] == {"state": "cancelled"}
    with pytest.raises(ToolFailed, match="cancelled"):
        either.call("echo", {"hang": True}, id=id)


@pytest.mark.parametrize("size", [0, 10, 3 << 20])
def test_a_path_goes_in_and_a_file_comes_out(either: Client, tmp_path: Path, id: str, size: int) -> None:
    content = (id.encode() * (size // 12 + 1))[:size]
    (tmp_path / "a b.CSV").write_bytes(content)
    file = either.call("mirror", {"file": tmp_path / "a b.CSV"}, id=id)
    assert either.download(file, tmp_path / "out").read_bytes() == either.read(file) == content[::-1]
    # The command takes it for the same request.
    subprocess.run(["qilbee", "call", "mirror", "--id", id, "--file", f"file={tmp_path}/a b.CSV"], check=True)
    uploaded = either.upload(content, name="b.png")
    assert (uploaded["media_type"], b"".join(either.stream(uploaded))) == ("image/png", content)


@pytest.mark.parametrize("form", ["inline", "object"])
def test_a_path_repeats_a_call_in_either_form(client: Client, tmp_path: Path, id: str, form: str) -> None:
    (path := tmp_path / "a.txt").write_text(id)
    if form == "inline":
        subprocess.run(["qilbee", "call", "mirror", "--id", id, "--file", f"file={path}"], check=True)
    else:
        client.call("mirror", {"file": client.upload(path)}, id=id)
    assert client.invoke("mirror", {"file": path}, id=id) == client.status(id)


def test_search_and_lists(either: Client) -> None:
    assert [hit["tool"] for hit in either.search("reverses a file", 1)["hits"] or ()] == ["mirror"]
    assert {"echo", "mirror"} <= {tool["name"] for tool in either.list_tools()}
    assert list(either.list_releases("echo")) == [either.tool("echo")["release"]]
    assert not list(either.list_calls(tool="echo", since=datetime.now() + timedelta(hours=1)))


def test_threads_share_a_client(client: Client) -> None:
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: client.call("echo", {"value": n}), range(24))) == list(range(24))


def test_the_command_and_a_client_finish_each_others_batch(either: Client, id: str) -> None:
    def command(count: int) -> list[tuple[str, object]]:
        lines = "".join(json.dumps(input) + "\n" for input in inputs[:count])
        output = subprocess.check_output(["qilbee", "call", "echo", "--each", "-", "--id", id], input=lines, text=True)
        return [(line["id"], line["output"]) for line in map(json.loads, output.splitlines())]

    inputs = [{"value": n} for n in range(45)]
    command(3)
    first = either.status(f"{id}-1")
    results = list(either.batch("echo", inputs[:42], id=id))
    assert results[0].receipt == first
    assert [(result.id, result.output) for result in results] == command(45)[:42]


def test_a_batch_goes_past_one_inputs_error_and_stops_at_everyones(either: Client, id: str) -> None:
    results = list(either.batch("echo", [{"fail": True}, {"wrong": 1}, {"value": Path("absent")}, {}], id=id))
    codes = [result.error and result.error.code for result in results]
    assert codes == ["exception", "invalid_input", "invalid_request", None]
    results = []
    with pytest.raises(Refused, match="not_found"):
        for result in either.batch("absent", [{}] * 500, id=f"{id}.b"):
            results.append(result)
    assert 0 < len(results) < 500
    with pytest.raises(Refused, match=r"input 2: .* not valid JSON"):
        either.batch("echo", [{}, {"value": float("nan")}], id=id)
