"""Calls a tool, and replies with what it returns as JSON."""

import functools
from collections.abc import AsyncIterator, Awaitable
from typing import Any

import qilbee_job
import qilbee_plain
import qilbee_startup
from qilbee_output import Attach, FilesTooLargeError, NotJSONError, TooLargeError, encode


def run(request: dict[str, Any]) -> object:
    if request["function"] == "__main__":
        import qilbee_command

        return qilbee_command.call(request)
    module = qilbee_startup.load(request)
    # A revision that was released as a plain function stays one, even if a framework marks it.
    if request["framework"]:
        import qilbee_frameworks

        tool = qilbee_frameworks.resolve(module, qilbee_frameworks.reachable(module), request["function"])
        if tool is None:
            raise qilbee_job.JobError("exception", f"the file no longer marks {request['function']} as a tool")
        return tool.call(request["input"])
    return qilbee_plain.call(getattr(module, request["function"]), request)


@functools.cache
def outbox() -> Attach:
    import qilbee_outbox

    return qilbee_outbox.Outbox(qilbee_job.write_result).add


def attach(value: object, key: object) -> object:
    return outbox()(value, key)


def reply(value: object, request: dict[str, Any]) -> bytes:
    size_limit = request["output_bytes"]
    try:
        if isinstance(value, (Awaitable, AsyncIterator)):
            import qilbee_async

            value = qilbee_async.result_of(value, size_limit)
        return encode(value, size_limit, request["nesting"], attach)
    except NotJSONError as error:
        raise qilbee_job.JobError("invalid_output", f"the tool ran, but output{error.place[:200]} {error}") from None
    except TooLargeError:
        raise qilbee_job.JobError("output_limit", "") from None
    except FilesTooLargeError as error:
        raise qilbee_job.JobError("output_limit", f"the tool ran, but its output {error}") from None


def call(request: dict[str, Any]) -> bytes:
    return reply(run(request), request)


def main() -> None:
    qilbee_job.serve(call)
