"""Sends a composite's request to the executor: the frames of its files, and then its JSON."""

import functools
import json
import socket
from collections.abc import Mapping
from typing import Any

import qilbee_job
import qilbee_output


def encode(tool: str, arguments: Mapping[str, object], attach: qilbee_output.Attach) -> bytes:
    request = qilbee_job.current
    too_large = ValueError(f"the input of {tool} is over this tool's limit of {request['output_bytes']} bytes")
    try:
        encoded = qilbee_output.encode(arguments, request["output_bytes"], request["nesting"], attach)
    except qilbee_output.NotJSONError as error:
        raise TypeError(f"the input{error.place[:200]} of {tool} {error}") from None
    except qilbee_output.FilesTooLargeError as error:
        raise ValueError(f"the input of {tool} {error}") from None
    except qilbee_output.TooLargeError:
        raise too_large from None
    if len(encoded) > request["output_bytes"]:
        raise too_large
    return b'{"tool":%s,"input":%s}' % (json.dumps(tool[:80]).encode(), encoded)


class Request:
    """Connects only once it has something to send."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self.is_connected = connection, False

    def write(self, part: bytes | bytearray | memoryview) -> None:
        if not self.is_connected:
            self.connection.connect(("127.0.0.1", qilbee_job.current["children_port"]))
            self.is_connected = True
        self.connection.sendall(part)

    @functools.cached_property
    def outbox(self) -> qilbee_output.Attach:
        import qilbee_outbox

        return qilbee_outbox.Outbox(self.write).add

    def attach(self, value: object, key: object) -> object:
        return self.outbox(value, key)


def ask(tool: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    with socket.socket() as connection:
        connection.settimeout(None)  # whatever default the tool has set
        request = Request(connection)
        request.write(encode(tool, arguments, request.attach))
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as reply:
            return dict(json.load(reply))
