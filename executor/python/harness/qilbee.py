"""What a composite tool imports, to call the children that it declares."""

import json
import socket
from collections.abc import Mapping
from typing import Any

import qilbee_job
import qilbee_output

__all__ = ["CallError", "call"]


class CallError(Exception):
    """A child gave no output.

    `state` is its receipt's, `code` says why, and `exception` names the class
    that it raised, then the bases. `id` is None if the call was refused.
    """

    def __init__(self, tool: str, answer: dict[str, Any]) -> None:
        super().__init__(tool, answer)
        failure = answer.get("error", {})
        self.tool = tool
        self.id: str | None = answer.get("id")
        self.state: str = answer["state"]
        self.code: str | None = failure.get("code")
        self.message: str = failure.get("message", "")
        self.exception: list[str] = failure.get("exception", [])

    def __str__(self) -> str:
        cause = self.message.removeprefix("qilbee.CallError: ")
        return f"child {self.tool} {self.state}" + (f": {cause}" if cause else "")


def encode(tool: str, arguments: Mapping[str, object]) -> bytes:
    request = qilbee_job.current
    too_large = ValueError(f"the input of {tool} is over this tool's limit of {request['output_bytes']} bytes")
    try:
        encoded = qilbee_output.encode(arguments, request["output_bytes"], request["nesting"])
    except qilbee_output.NotJSONError as error:
        raise TypeError(f"the input{error.place[:200]} of {tool} {error}") from None
    except qilbee_output.TooLargeError:
        raise too_large from None
    if len(encoded) > request["output_bytes"]:
        raise too_large
    return b'{"tool":%s,"input":%s}' % (json.dumps(tool[:80]).encode(), encoded)


def call(tool: str, input: Mapping[str, object] | None = None, /, **arguments: object) -> Any:  # noqa: ANN401
    """Calls a child with keyword arguments, and returns its output or raises CallError."""
    port = qilbee_job.current["children_port"]
    if not port:
        raise RuntimeError(
            f"{tool} cannot be called here: list it in calls = [...] under [tool.qilbee] in the inline metadata, "
            "and call it from a function, not at the top level"
        )
    message = encode(tool, {**(input or {}), **arguments})
    with socket.socket() as connection:
        connection.settimeout(None)  # whatever default the tool has set
        connection.connect(("127.0.0.1", port))
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as reply:
            answer = json.load(reply)
    if answer["state"] != "succeeded":
        raise CallError(tool, answer)
    return answer.get("output")
