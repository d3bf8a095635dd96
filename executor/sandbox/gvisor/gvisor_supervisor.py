"""Process 1 in gVisor: starts the job as another user, and reports how it ended. See instance.go.

Its standard input is a socket to the executor. System calls are slow here, so it imports little.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import resource
import sys

import relay

OPEN_FILES = 256
STACK_BYTES = 8 << 20
DROP_FROM_BOUNDING_SET = 24
# The job's descriptor for its result, and the one after it, with which it says that it is ready.
RESULT, READY = 3, 4


def setting(name: str) -> list[str]:
    return [word.partition("=")[2] for word in sys.argv[1:] if word.startswith(name + "=")]


def drop_privileges() -> None:
    limits = {
        # gVisor goes on counting this process as the supervisor's.
        resource.RLIMIT_NPROC: int(setting("processes")[0]) - 1,
        resource.RLIMIT_NOFILE: OPEN_FILES,
        resource.RLIMIT_STACK: STACK_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    for limit, value in limits.items():
        resource.setrlimit(limit, (value, value))
    prctl, capability = ctypes.CDLL(None).prctl, 0
    while prctl(DROP_FROM_BOUNDING_SET, ctypes.c_ulong(capability)) == 0:  # until one that the kernel lacks
        capability += 1
    user = int(setting("user")[0])
    os.setgroups([])
    os.setresgid(user, user, user)
    os.setresuid(user, user, user)


def become_job(stdin: int, logs: int, result: int, ready: int) -> None:
    # Each source is at least its target, and they are in order, so none is overwritten before it is used.
    for target, source in enumerate((stdin, logs, logs, result, ready)):
        os.dup2(source, target)
        os.set_inheritable(target, True)
    os.closerange(READY + 1, ready + 2)
    os.setsid()
    drop_privileges()
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    command, environment = setting("command"), dict(pair.split("=", 1) for pair in setting("variable"))
    if ready_variable := setting("ready"):
        environment[ready_variable[0]] = str(READY)
    else:
        # The command cannot wait, so this does, for one byte that comes before its input.
        os.close(READY)
        if not os.read(0, 1):
            return
    os.execve(command[0], command, environment)


def start_job(streams: list[int]) -> int:
    """Returns once the job's process waits for its input, or has ended."""
    is_ready, ready = os.pipe()
    if (job := os.fork()) == 0:
        try:
            become_job(*streams, ready)  # type: ignore[call-arg]
        except BaseException as error:
            print(repr(error), file=sys.stderr)
        os._exit(1)
    for descriptor in (*streams, ready):
        os.close(descriptor)
    os.read(is_ready, 1)
    os.close(is_ready)
    return job


def wait_for(job: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == job:
            return os.waitstatus_to_exitcode(status)


def kill_everything() -> None:
    try:
        while True:
            os.kill(-1, _signal.SIGKILL)
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        pass


def main() -> None:
    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, 0)
    control.send(b"started")
    job = start_job([relay.receive_descriptor(control) for _ in ("stdin", "logs", "result")])
    # The job does nothing until it has its input, so it cannot take an address first.
    relay.start(setting("address"), control)
    control.send(b"ready")
    status = wait_for(job)
    kill_everything()
    control.send(b"%d" % status)
    # The executor measures the sandbox, and then kills it.
    control.recv(1)
    os._exit(0)


if __name__ == "__main__":
    main()
