"""The language of the tools. A source is a JSON object such as {"do": "echo"}, with an optional description.

No tool in it can reach a file, the network or a process, which is why this executor can do without a sandbox.
"""

import secrets
from threading import Event

from tiny_evidence import CallError
from tiny_json import Object, digest, field, loads

VERBS = ["echo", "random", "fail", "wait"]
RUNTIME = {"name": "tiny", "harness": "tiny.v1", "digest": digest(VERBS)}  # Change it if tools behave differently.


def load(source: str) -> Object:
    """Read a tool, or raise ValueError."""
    tool = loads(source.encode())
    if tool.get("do") not in VERBS:
        raise ValueError(f'"do" must be one of {", ".join(VERBS)}')
    return {"do": tool["do"], "description": field(tool, "description", str)}


def run(tool: Object, arguments: object, wall_ms: int, cancelled: Event) -> object:
    """Give the tool's output, or raise CallError."""
    match tool["do"]:
        case "echo":
            return arguments
        case "random":
            return secrets.token_hex(16)
        case "wait":
            cancelled.wait(wall_ms / 1000)
            raise CallError("timeout", f"the tool ran for over {wall_ms} ms")
        case _:
            raise CallError("exception", "the tool failed, as its source says to")
