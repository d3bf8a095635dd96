"""Takes a language's steps to prepare a template, and finds whether jobs forked from it would then share anything."""

import ctypes
import gc
import importlib
import json
import os
import resource
import signal
import sys
import time
from typing import Any, NoReturn

import qilbee_meter
import supervisor

TIMEOUT_SECONDS = 20
# How long a thread or a process that a step has told to end may take.
SETTLE_SECONDS = 0.2
HUGE_PAGE_BYTES, MADV_COLLAPSE = 2 << 20, 25


def give_up(*_: object) -> NoReturn:
    raise TimeoutError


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


def private_bytes() -> int:
    return qilbee_meter.read_sizes("/proc/self/status")["RssAnon"]


def check_step(before: dict[str, object], memory_limit: int) -> None:
    # The memory counts towards each job's, which may have no use for what the step loaded.
    if private_bytes() > memory_limit // 2:
        raise MemoryError("it took over half of a job's memory")
    deadline = time.monotonic() + SETTLE_SECONDS
    while changed := [name for name, now in resources().items() if now != before[name]]:
        if time.monotonic() > deadline:
            raise RuntimeError(f"it changed the {changed[0]}")
        time.sleep(SETTLE_SECONDS / 20)


def restart(settings: dict[str, Any]) -> NoReturn:
    supervisor.kill_everything()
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


def share_memory() -> int:
    """Makes this process's memory cheap to fork, and returns its size."""
    gc.collect()
    gc.freeze()  # or a job's first collection would copy every page
    # A fork copies one entry for a huge page, in place of 512. A kernel before 6.1 refuses, which does no harm.
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    with open("/proc/self/maps") as maps:
        regions = [line.split() for line in maps]
    for addresses, access, _, _, _, *name in regions:
        start, end = (int(address, 16) for address in addresses.split("-"))
        if access == "rw-p" and name in ([], ["[heap]"]):
            for page in range(start + -start % HUGE_PAGE_BYTES, end - HUGE_PAGE_BYTES + 1, HUGE_PAGE_BYTES):
                madvise(page, HUGE_PAGE_BYTES, MADV_COLLAPSE)
    return private_bytes()
