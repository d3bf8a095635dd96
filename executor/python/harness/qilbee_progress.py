"""Reports progress, as records in the logs' pipe that the executor takes out."""

import json
import math
import os
import time
from typing import Any

import qilbee_job

PREFIX = b"\0qilbee-progress "
# One write of this size reaches a pipe whole, whatever else writes to it.
MAX_RECORD_BYTES = 4096
# More than the 1 KiB that is shown. The executor masks before it cuts, so no secret escapes by being cut in two.
MAX_MESSAGE_BYTES = 1536
# A step of less than a hundredth is left out if it comes this soon after the last report.
QUIET_SECONDS = 0.05

# The last report: when it was made, and its done, total and message.
last: tuple[float, float, float, object] = (-math.inf, 0, 0, None)


def amount(value: Any) -> float:  # noqa: ANN401
    try:
        number = float(value or 0)
    except (TypeError, ValueError, OverflowError):
        return 0
    return number if 0 <= number < math.inf else 0


def record(done: float, total: float, message: str) -> bytes:
    start = message[:MAX_MESSAGE_BYTES].encode(errors="replace")[:MAX_MESSAGE_BYTES]
    report = {"done": done, "total": total, "message": start.decode(errors="ignore")}
    written = PREFIX + json.dumps(report, ensure_ascii=False).encode() + b"\n"
    return written if len(written) <= MAX_RECORD_BYTES else record(done, total, "")


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Says how far the call has got, to whoever is following it. It never raises."""
    global last
    if not qilbee_job.current:  # a new interpreter, which has not inherited the pipe
        return
    try:
        now, done, total = time.monotonic(), amount(done), amount(total)
        message = "" if message is None else str(message)
        then, before, *rest = last
        is_small = abs(done - before) < (total or done) / 100 and done != total
        if not (is_small and now - then < QUIET_SECONDS and rest == [total, message]):
            last = now, done, total, message
            os.write(qilbee_job.LOGS, record(done, total, message))
    except Exception:
        pass
