"""Imports packages in a template, and finds whether calls forked from it would then share anything."""

import gc
import importlib
import os
import signal
import site
import sys
from typing import NoReturn

TIMEOUT_SECONDS = 20


def give_up(*_: object) -> NoReturn:
    raise TimeoutError


def resources() -> tuple[object, ...]:
    """The threads, processes, descriptors and shared memory that a fork would lose or share."""
    with open("/proc/self/maps") as maps:
        # The C library maps a table of its own read-only, from a file.
        shared = [line for line in maps if line.split()[1].endswith("s") and "/gconv/" not in line]
    processes = [name for name in os.listdir("/proc") if name.isdigit()]
    return os.listdir("/proc/self/task"), processes, os.listdir("/proc/self/fd"), shared


def has_own_generator() -> bool:
    """Whether there is a random generator beside those that each fork seeds again."""
    import random

    kinds: tuple[type, ...] = (random.Random,)
    seeded = [vars(random)["_inst"]]
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += (numpy_random.BitGenerator,)
        seeded.append(numpy_random.mtrand._rand._bit_generator)
    found = (it for it in gc.get_objects() if issubclass(type(it), kinds) and type(it) is not random.SystemRandom)
    return any(all(it is not known for known in seeded) for it in found)


def load(folder: str) -> bool:
    """Imports each package in a folder, and says whether this process is still fit to fork."""
    before = resources()
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIMEOUT_SECONDS)
    try:
        site.addsitedir(folder)
        for name in sorted(os.listdir(folder)):
            if os.path.exists(os.path.join(folder, name, "__init__.py")):
                importlib.import_module(name)
        if "numpy" in sys.modules:
            importlib.import_module("numpy.random")  # which numpy itself leaves until it is used
        return resources() == before and not has_own_generator()
    except BaseException:
        return False
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
