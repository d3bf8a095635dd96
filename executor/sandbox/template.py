"""Process 1 of a bubblewrap: a warm interpreter that makes a sandbox for each job.

It runs no job's code, and reads no job's descriptors: it is handed them, forks,
and closes them. The fork is confined, and becomes that one job's supervisor.
"""

import gc
import importlib
import json
import os
import signal
import site
import socket
import sys
from typing import Any, NoReturn

import confine
import supervisor

REQUESTS = 3


def preload(folder: str) -> bool:
    """Imports each package in a folder, and says whether this process is still fit to fork."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.putenv(name, "1")
    site.addsitedir(folder)
    try:
        for name in sorted(os.listdir(folder)):
            if os.path.exists(os.path.join(folder, name, "__init__.py")):
                importlib.import_module(name)
        if "numpy" in sys.modules:
            importlib.import_module("numpy.random")  # which numpy itself leaves until it is used
    except BaseException:
        return False
    return len(os.listdir("/proc/self/task")) == 1


def start_over(settings: dict[str, Any]) -> NoReturn:
    """Leaves the importing to each job."""
    os.execv(sys.executable, [*sys.orig_argv[:-1], json.dumps({**settings, "preload": ""})])


def become_supervisor(descriptors: list[int], kernel: confine.Kernel, settings: dict[str, Any]) -> NoReturn:
    try:
        stdin, logs, result, control = descriptors
        for target, source in enumerate((stdin, logs, logs, result, control)):
            os.dup2(source, target)
        os.closerange(supervisor.CONTROL + 1, max(descriptors) + 1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        supervisor.main(kernel, settings)
    except BaseException as error:
        print(repr(error), file=sys.stderr)
    os._exit(1)


def main() -> None:
    # Closes whatever the executor inherited from its own parent, and passed on unawares.
    os.closerange(REQUESTS + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    settings = json.loads(sys.argv[1])
    for name in settings["imports"]:
        importlib.import_module(name)
    if settings["preload"] and not preload(settings["preload"]):
        start_over(settings)
    os.environ.clear()
    kernel, requests = confine.Kernel(settings), socket.socket(fileno=REQUESTS)
    # A signal for which a process 1 has a handler does reach it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.collect()
    gc.freeze()  # or a job's first collection would copy every page

    # The executor closes its end to stop this, and all that is below it.
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if kernel.fork_apart() == 0:
            become_supervisor(descriptors, kernel, settings)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


if __name__ == "__main__":
    main()
