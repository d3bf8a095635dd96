"""Process 1 of the namespaces that runsc runs in. It writes what the executor delivers: see launcher.go.

When it ends, the kernel ends every process below it, and frees their files. It ends with runsc, or with the executor.
It runs outside gVisor, so it reads nothing that a job writes.
"""

import ctypes
import json
import os
import signal
import sys
from io import BufferedReader

EXECUTOR = 3
NO_SUID_OR_DEV, NO_EXEC, RECURSIVE, PRIVATE = 2 | 4, 8, 1 << 14, 1 << 18


def mount(kind: bytes, target: str, flags: int) -> None:
    if ctypes.CDLL(None, use_errno=True).mount(kind, target.encode(), kind, ctypes.c_ulong(flags), None) < 0:
        sys.exit(f"mount {target}: {os.strerror(ctypes.get_errno())}")


def with_parents(path: str) -> bytes:
    encoded = path.encode()
    os.makedirs(os.path.dirname(encoded) or b".", exist_ok=True)
    return encoded


def take_delivery(stream: BufferedReader) -> None:
    if not (line := stream.readline()):
        os._exit(0)
    delivery = json.loads(line)
    for folder in delivery.get("folders", ()):
        os.makedirs(folder)
    for entry in delivery.get("files", ()):
        with open(with_parents(entry["path"]), "xb") as file:
            file.write(stream.read(entry["size"]))
    for path, target in delivery.get("links", {}).items():
        os.symlink(target.encode(), with_parents(path))
    os.write(EXECUTOR, b"\n")


def end_with(runsc: int) -> None:
    while True:
        pid, _ = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        if pid == runsc:
            os._exit(0)


def main() -> None:
    bundle, *command = sys.argv[1:]
    # Closes whatever the executor inherited from its own parent, and passed on unawares.
    os.closerange(EXECUTOR + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    os.set_inheritable(EXECUTOR, False)
    os.umask(0o022)
    mount(b"none", "/", RECURSIVE | PRIVATE)
    mount(b"proc", "/proc", NO_SUID_OR_DEV | NO_EXEC)
    mount(b"tmpfs", bundle, NO_SUID_OR_DEV)
    os.chdir(bundle)
    with open(EXECUTOR, "rb") as stream:
        take_delivery(stream)
        runsc = os.posix_spawn(command[0], command, {"TMPDIR": bundle})
        os.close(0)  # the supervisor's socket
        signal.signal(signal.SIGCHLD, lambda *_: end_with(runsc))
        end_with(runsc)
        while True:
            take_delivery(stream)


if __name__ == "__main__":
    main()
