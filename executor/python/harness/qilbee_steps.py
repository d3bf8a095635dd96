"""Takes qilbee_preload's steps in the interpreter that will run the job itself, so nothing they leave is shared."""

import contextlib
import json
import os
import signal
from collections.abc import Iterator
from typing import NoReturn

import qilbee_preload
import qilbee_random

TIMEOUT_SECONDS = 20
# Among the skipped steps, this stands for all of them.
EVERY_STEP = "*"


def give_up(*_: object) -> NoReturn:
    raise SystemExit("it took too long")  # which a library is less likely to catch than an Exception


def resident_bytes() -> int:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@contextlib.contextmanager
def without_logs() -> Iterator[None]:
    """Nothing reads them until there is a job."""
    logs = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(logs, 1)
        os.dup2(logs, 2)
        os.close(logs)


def take(plan: str, memory_limit: int, skipped: list[str]) -> str | None:
    """Returns the name of a step that failed. This interpreter is then unfit for a job."""
    if EVERY_STEP in skipped:
        return None

    def check() -> None:
        if not signal.getitimer(signal.ITIMER_REAL)[0]:  # the step may have caught that, and gone on half done
            give_up()
        if resident_bytes() > memory_limit // 2:
            raise MemoryError("it took over half of the job's memory")

    step = EVERY_STEP
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIMEOUT_SECONDS)
    try:
        with without_logs():
            for following in qilbee_preload.prepare(json.loads(plan), skipped):
                check()
                step = following
            qilbee_random.renew_now()
            check()
    except BaseException:
        # Each new start repeats the steps before, so one that was slow, or a third failure, ends them.
        is_last = len(skipped) >= 2 or not signal.getitimer(signal.ITIMER_REAL)[0]
        return EVERY_STEP if is_last else step
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    return None
