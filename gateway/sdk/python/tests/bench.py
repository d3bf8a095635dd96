"""Times a call through each client against a bare keep-alive request, in turns."""

import asyncio
import http.client
import json
import os
import secrets
import statistics
import time
from urllib.parse import urlsplit

from qilbee import AsyncClient, Client

WARM_UP, ROUNDS = 30, 300


async def main() -> None:
    client, async_client = Client(), AsyncClient()
    source = "def echo(n: int) -> int:\n    'Gives back n.'\n    return n\n"
    client.ship("echo", source, cases=[{"input": {"n": 1}, "expected": 1}])
    connection = http.client.HTTPConnection(urlsplit(client.url).netloc)
    headers = {"Authorization": f"Bearer {os.environ['QILBEE_TOKEN']}", "Content-Type": "application/json"}

    async def bare(id: str) -> object:
        body = json.dumps({"tool": "echo", "input": {"n": 1}}).encode()
        connection.request("PUT", f"/v1/scopes/default/invocations/{id}", body, headers)
        return json.load(connection.getresponse())["output"]

    async def blocking(id: str) -> object:
        return client.call("echo", {"n": 1}, id=id)

    async def awaited(id: str) -> object:
        return await async_client.call("echo", {"n": 1}, id=id)

    ways = [("http.client", bare), ("Client", blocking), ("AsyncClient", awaited)]
    times: dict[str, list[float]] = {name: [] for name, _ in ways}
    # On a busy machine, this says more than the medians can.
    processor = dict.fromkeys(times, 0.0)
    for turn in range(WARM_UP + ROUNDS):
        for name, call in ways[turn % 3 :] + ways[: turn % 3]:
            id, began, used = secrets.token_hex(8), time.perf_counter(), time.process_time()
            assert await call(id) == 1
            times[name].append((time.perf_counter() - began) * 1000)
            processor[name] += (time.process_time() - used) * 1000 / ROUNDS * (turn >= WARM_UP)
    medians = {name: statistics.median(taken[WARM_UP:]) for name, taken in times.items()}
    for name, median in medians.items():
        extra = median - medians["http.client"]
        print(f"{name:12} median {median:.2f} ms ({extra:+.2f}), own processor time {processor[name]:.2f} ms a call")
    await async_client.close()


asyncio.run(main())
