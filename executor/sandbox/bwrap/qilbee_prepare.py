"""Takes a language's steps to prepare a template, and finds whether jobs forked from it would then share anything."""

import importlib
import json
import os
import resource
import signal
import sys
import time
from typing import Any, NoReturn

import qilbee_memory
import qilbee_watch
import supervisor

TIMEOUT_SECONDS = 20
# How long a thread or a process that a step has told to end may take.
SETTLE_SECONDS = 0.2


def give_up(*_: object) -> NoReturn:
    raise SystemExit("it took too long")  # which a library is less likely to catch than an Exception


def resources() -> dict[str, object]:
    """What a fork would lose or share."""
    with open("/proc/self/maps") as maps:
        # The C library maps a table of its own read-only, from a file.
        shared = [line for line in maps if line.split(None, 2)[1].endswith("s") and "/gconv/" not in line]
    # A library can do without what it has cached in the home folder.
    files = [name for name in os.listdir("/tmp") if name not in (".cache", ".config")] + os.listdir("/dev/shm")
    return {
        "threads": os.listdir("/proc/self/task"),
        "processes": [name for name in os.listdir("/proc") if name.isdigit()],
        "open files": os.listdir("/proc/self/fd"),
        "shared memory": shared,
        "files": files,
        "working folder": os.getcwd(),
    }


def check_step(before: dict[str, object], memory_limit: int) -> None:
    if not signal.getitimer(signal.ITIMER_REAL)[0]:  # the step may have caught that, and gone on half done
        give_up()
    # The memory counts towards each job's, which may have no use for what the step loaded.
    if qilbee_memory.size() > memory_limit // 2:
        raise MemoryError("it took over half of a job's memory")
    deadline = time.monotonic() + SETTLE_SECONDS
    while changed := [name for name, now in resources().items() if now != before[name]]:
        if time.monotonic() > deadline:
            raise RuntimeError(f"it changed the {changed[0]}")
        time.sleep(SETTLE_SECONDS / 20)


def restart(settings: dict[str, Any]) -> NoReturn:
    qilbee_watch.kill_everything()
    arguments = [*sys.orig_argv[:-1], json.dumps(settings)]
    os.execve(sys.executable, arguments, {**settings["environment"], "LD_BIND_NOW": "1"})


def take_steps(settings: dict[str, Any]) -> None:
    """Returns once each step has been taken, or has been left to the jobs."""
    deadline = settings.setdefault("deadline", time.monotonic() + TIMEOUT_SECONDS)
    # Each step that was skipped has its reason, which shows in the template's command line.
    skipped, step = settings.setdefault("skipped", {}), None
    before, unlimited = resources(), resource.getrlimit(resource.RLIMIT_DATA)
    signal.signal(signal.SIGALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(0.001, deadline - time.monotonic()))
        resource.setrlimit(resource.RLIMIT_DATA, (supervisor.data_limit(settings), unlimited[1]))
        for following in importlib.import_module(settings["preparer"]).prepare(settings["plan"], skipped):
            check_step(before, settings["memory_bytes"])
            step = following
        check_step(before, settings["memory_bytes"])
        return
    except BaseException as error:
        reason = repr(error)[:200]
        is_last = step is None or step in skipped or time.monotonic() >= deadline
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_DATA, unlimited)
    os.chdir("/tmp")
    restart({**settings, "preparer": ""} if is_last else {**settings, "skipped": {**skipped, step: reason}})
