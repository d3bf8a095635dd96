"""An agent's whole loop, through the official Python client. Usage: agent.py http|stdio."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

CASES = [{"input": {"text": "two  words"}, "expected": 2}]
WRONG = 'def run(text: str) -> int:\n    """Count the words in a text."""\n    return len(text.split(" "))\n'
RIGHT = WRONG.replace('split(" ")', "split()")
DRAW = """import time
from pathlib import Path
from qilbee import progress
def run(höhe: int, seconds: float = 0):
    progress(1, 2, "half")
    time.sleep(seconds)
    Path("a.gif").write_bytes(b"GIF89a")
    return {"image": Path("a.gif"), "text": "x" * höhe}
"""


def connect(transport: str) -> Client:
    if transport == "stdio":
        return Client(StdioServerParameters(command="qilbee", args=["mcp", "--author"], env=dict(os.environ)))
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['QILBEE_TOKEN']}"}, timeout=60)
    url = f"{os.environ['QILBEE_URL']}/v1/scopes/{os.environ['QILBEE_SCOPE']}/mcp"
    return Client(streamable_http_client(url, http_client=http))


def require(holds: bool, about: object) -> None:
    if not holds:
        sys.exit(f"unexpected: {about!s:.1000}")


async def read_results(client: Client) -> None:
    """A renamed argument as a string gives a long result, with an image."""
    listed = next(tool for tool in (await client.list_tools()).tools if tool.name == "draw")
    require("hohe" in listed.input_schema["properties"], listed)
    result = await client.call_tool("draw", {"hohe": "40000", "seconds": None})
    require([part.type for part in result.content] == ["text", "text", "resource_link", "image"], result)
    head, piece, link, _ = (part.model_dump() for part in result.content)
    answer = json.loads(head["text"])
    where = {"invocation_id": answer["invocation_id"], "offset": answer["cut"]["next_offset"]}
    rest = (await client.call_tool("get_receipt", where)).content[1].model_dump()
    require(json.loads(piece["text"] + rest["text"])["output"]["text"] == "x" * 40000, rest)
    file = (await client.read_resource(link["uri"])).contents[0].model_dump()
    require(file["blob"] == "R0lGODlh", file)


async def interrupt(client: Client, state: str) -> None:
    """Cancels a request once its tool has reported progress."""

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        if message == "half":
            call.cancel()

    arguments = {"name": "draw", "input": {"höhe": 1, "seconds": 3}, "invocation_id": "2"}
    call = asyncio.create_task(client.call_tool("call_tool", arguments, progress_callback=on_progress))
    await asyncio.wait([call])
    require(call.cancelled(), call)
    receipt = (await client.call_tool("get_receipt", {"invocation_id": "2"})).structured_content
    require(receipt["state"] == state, receipt)


async def main(transport: str) -> None:
    async with connect(transport) as client:

        async def expect(tool: str, arguments: dict[str, object], text: str, *, error: bool = False) -> None:
            result = await client.call_tool(tool, arguments)
            said = json.dumps(result.structured_content)
            if result.is_error != error or text not in said:
                sys.exit(f"{tool} said {said}; want {text}")

        await expect("search_tools", {"query": "counting words"}, '"hits": []')
        await expect("propose_tool", {"name": "words", "source": WRONG, "cases": CASES}, '"output": 3', error=True)
        await expect("propose_tool", {"name": "words", "source": RIGHT, "cases": CASES}, '"stage": "released"')
        await expect("search_tools", {"query": "counting words"}, '"tool": "words"')
        await expect("call_tool", {"name": "words", "input": {"text": "a b c"}, "invocation_id": "1"}, '"output": 3')
        await expect("get_receipt", {"invocation_id": "1"}, '"output": 3')
        if "words" not in [tool.name for tool in (await client.list_tools()).tools]:
            sys.exit("the released tool is not listed")
        await expect("words", {"text": "a"}, '"output": 1')
        again = {"name": "words", "input": '{"text": "a b c"}', "invocation_id": "1"}
        await expect("call_tool", dict(again), '"repeat": true')
        await expect("describe_tool", {"name": "words"}, '"examples": [{')
        await expect("add_case", {"name": "words", "invocation_id": "1"}, '"added": true')
        cases = [{"input": {"höhe": 1}, "succeeds": True}]
        await expect("propose_tool", {"name": "draw", "source": DRAW, "cases": cases}, '"stage": "released"')
        await read_results(client)
        await interrupt(client, "cancelled" if transport == "stdio" else "succeeded")


asyncio.run(main(sys.argv[1]))
