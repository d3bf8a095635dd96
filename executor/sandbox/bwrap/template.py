"""Process 1 of a bubblewrap: a warm interpreter that makes a sandbox for each job.

It runs no job's code, and reads no job's descriptors: it is handed them, forks,
and closes them. The fork is confined, and becomes that one job's supervisor.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
from typing import Any, NoReturn

import confine
import preload
import supervisor

REQUESTS = 3
# A job's four, and a file that joins each of three cgroup hierarchies.
MAX_DESCRIPTORS = 7


def restart_without_preload(settings: dict[str, Any]) -> NoReturn:
    """Leaves the importing to each job."""
    supervisor.kill_everything()
    os.execv(sys.executable, [*sys.orig_argv[:-1], json.dumps({**settings, "preload": ""})])


def become_supervisor(descriptors: list[int], kernel: confine.Kernel, settings: dict[str, Any]) -> NoReturn:
    try:
        stdin, logs, result, control, *join_files = descriptors
        kept = (stdin, logs, logs, result, control, *join_files)
        for target, source in enumerate(kept):
            os.dup2(source, target)
        os.closerange(len(kept), max(descriptors) + 1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        supervisor.main(kernel, settings, range(supervisor.CONTROL + 1, len(kept)))
    except BaseException as error:
        print(repr(error), file=sys.stderr)
    os._exit(1)


def main() -> None:
    # Closes whatever the executor inherited from its own parent, and passed on unawares.
    os.closerange(REQUESTS + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    settings = json.loads(sys.argv[1])
    for name in settings["imports"]:
        importlib.import_module(name)
    if settings["preload"] and not preload.load(settings["preload"]):
        restart_without_preload(settings)
    # Neither what started this process, nor what a preloaded package set, may reach a job.
    os.environ.clear()
    os.environ.update(settings["environment"])
    kernel, requests = confine.Kernel(settings), socket.socket(fileno=REQUESTS)
    # A signal for which a process 1 has a handler does reach it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.collect()
    gc.freeze()  # or a job's first collection would copy every page

    # The executor closes its end to stop this, and all that is below it.
    while descriptors := socket.recv_fds(requests, 1, MAX_DESCRIPTORS)[1]:
        try:
            if kernel.fork_into_namespaces() == 0:
                become_supervisor(descriptors, kernel, settings)
        except OSError as error:  # which must fail one job, and not all that are running
            with contextlib.suppress(OSError):
                os.write(descriptors[1], str(error).encode())
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


if __name__ == "__main__":
    main()
