"""Names the limit of the sandbox that lies behind an exception."""

import errno
import os
import resource
import traceback
from typing import Any

STARTS_PROCESS = {"_execute_child", "_launch", "spawnv_passfds", "fork_exec"}


def could_not_start(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return "can't start new thread" in str(error)
    # Anything that does not block can raise this too.
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, BlockingIOError) else []
    return any(frame.name in STARTS_PROCESS or "fork(" in (frame.line or "") for frame in frames[-1:])


def advice(error: BaseException, request: dict[str, Any]) -> str:
    """Returns a line to put after the exception's own message, or nothing."""
    if could_not_start(error):
        return (
            f"The tool's profile allows {request['processes']} processes and threads in all: "
            "use a smaller pool, or a profile with a higher --processes."
        )
    match error.errno if isinstance(error, OSError) else None:
        case errno.EMFILE:
            return f"A tool may have {resource.getrlimit(resource.RLIMIT_NOFILE)[0]} files open at once."
        case errno.EROFS:
            if isinstance(path := getattr(error, "filename", None), str) and os.path.islink(path):
                return "File arguments and data files are read-only: write to another path, or change a copy."
            return "A tool can write only in /tmp, which is its working folder, and in /dev/shm."
    return ""
