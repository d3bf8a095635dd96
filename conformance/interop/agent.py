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


def connect(transport: str) -> Client:
    if transport == "stdio":
        return Client(StdioServerParameters(command="qilbee", args=["mcp", "--author"], env=dict(os.environ)))
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {os.environ['QILBEE_TOKEN']}"}, timeout=60)
    url = f"{os.environ['QILBEE_URL']}/v1/scopes/{os.environ['QILBEE_SCOPE']}/mcp"
    return Client(streamable_http_client(url, http_client=http))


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


asyncio.run(main(sys.argv[1]))
