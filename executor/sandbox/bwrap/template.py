"""Process 1 of a bubblewrap: a warm interpreter that makes a sandbox for each job.

It runs no job's code, and reads no job's descriptors: it is handed them, forks,
and closes them. The fork is confined, and becomes that one job's supervisor.
"""

import contextlib
import importlib
import json
import os
import signal
import socket
import sys

import qilbee_memory
import qilbee_prepare
import supervisor

REQUESTS = 3
# "join" or "wait", and then the name of the instance's folder, if its job will have host files.
REQUEST_BYTES = 64
# A job's four descriptors, and a file that joins each of three cgroup hierarchies.
RIGHTS_BYTES = socket.CMSG_LEN(7 * 4)


def main() -> None:
    # Closes whatever the executor inherited from its own parent, and passed on unawares.
    os.closerange(REQUESTS + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    settings = json.loads(sys.argv[1])
    os.environ.clear()
    os.environ.update(settings["environment"])
    supervisor.set_shared_limits()
    for name in settings["imports"]:
        importlib.import_module(name)
    if settings["preparer"]:
        qilbee_prepare.take_steps(settings)
    starter, requests = supervisor.Starter(settings), socket.socket(fileno=REQUESTS)
    # A signal for which a process 1 has a handler does reach it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    qilbee_memory.arrange()
    starter.ready = b"%d" % qilbee_memory.size()

    while True:
        request, rights, _, _ = requests.recvmsg(REQUEST_BYTES, RIGHTS_BYTES)
        if not rights:  # the executor has closed its end, to stop this and all that is below it
            os._exit(0)
        descriptors = memoryview(rights[0][2]).cast("i").tolist()
        try:
            if starter.kernel.fork_into_namespaces() == 0:
                starter.supervise(descriptors, awaits_move=request[:4] == b"wait", folder=request[4:])
        except OSError as error:  # which must fail one job, and not all that are running
            with contextlib.suppress(OSError):
                os.write(descriptors[1], str(error).encode())
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    main()
