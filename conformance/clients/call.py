"""Makes one call, and prints what the client concluded."""

import asyncio
import json
import sys

from qilbee import AsyncClient, Client, OutcomeUnknown, Refused, ToolFailed


async def call_async(arguments: dict[str, object], call_id: str | None, patience: float) -> object:
    async with AsyncClient(patience=patience) as client:
        return await client.call("post", arguments, id=call_id)


def verdict(form: str, arguments: dict[str, object], call_id: str | None, patience: float) -> str:
    try:
        if form == "async":
            output = asyncio.run(call_async(arguments, call_id, patience))
        else:
            output = Client(patience=patience).call("post", arguments, id=call_id)
    except ToolFailed as error:
        return f"failed {error.code}"
    except Refused as error:
        return f"refused {error.code}"
    except OutcomeUnknown as error:
        return f"unknown {error.id}"
    return f"succeeded {output}"


print(verdict(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3] or None, int(sys.argv[4]) / 1000), end="")
