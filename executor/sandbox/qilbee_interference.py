"""Measures what is done to a job from outside its sandbox: time kept from it, and processes killed.

The supervisor does this, so the job has no say in it.
"""

import _thread
import contextlib
import fcntl
import os
import signal
import struct
import time
from typing import Any

import confine

# Samples this far apart mean that the supervisor was not running either.
GAP_SECONDS = 0.1

# The ioctls and structures of linux/seccomp.h and linux/pidfd.h.
NOTIFICATION_RECEIVE, NOTIFICATION = 0xC0502100, struct.Struct("Q8xi12xi44x")  # ID, system call, first argument
NOTIFICATION_SEND, RESPONSE, CONTINUE = 0xC0182101, struct.Struct("Q12xI"), 1  # ID, flags
PIDFD_GET_INFO, PIDFD_INFO, INFO_EXIT = 0xC040FF0B, struct.Struct("Q52xi"), 8  # mask, wait status


def read_stat(path: str) -> list[bytes]:
    """The fields of a stat file in /proc, from the state on. There are none if the process has gone."""
    try:
        with open(path, "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def is_runnable(pid: str, stat: list[bytes]) -> bool:
    """Whether a process has a thread that is running or waiting for a processor. One that just ended had."""
    if not stat or stat[0] == b"R":
        return True
    if stat[17] == b"1":  # the number of threads
        return False
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return True
    return any(read_stat(f"/proc/{pid}/task/{thread}/stat")[:1] == [b"R"] for thread in threads)


class Delay:
    """The time for which the job was ready to run, less the processor time that it got.

    That covers other work on the machine, a quota, and time stolen by a hypervisor. A job that sleeps
    is not ready, and one whose own processes compete gets the processor time, so neither is delayed.
    """

    def __init__(self, started: float) -> None:
        self.sampled = started
        self.ready = 0.0

    def sample(self, stats: dict[str, list[bytes]]) -> None:
        now = time.monotonic()
        elapsed, self.sampled = now - self.sampled, now
        if elapsed > GAP_SECONDS or any(is_runnable(pid, stat) for pid, stat in stats.items()):
            self.ready += elapsed

    def seconds(self, cpu_seconds: float) -> float:
        return max(0.0, self.ready - cpu_seconds)


class Kills:
    """Finds whether a process of the job died of a SIGKILL that the job did not send.

    A wait status does not name the sender. So a seccomp filter reports to the listener
    each of the job's system calls that can lead to a SIGKILL, before it takes effect.
    """

    def __init__(self, kernel: confine.Kernel, listener: int | None, settings: dict[str, Any]) -> None:
        self.kernel = kernel
        self.listener = listener
        self.calls_with_pid = settings["calls_with_pid"]
        self.targets: set[str] = set()
        # Whether the job may have killed processes that are not among the targets.
        self.untargeted = listener is None
        self.pidfds: dict[str, int] = {}
        self.from_outside = False

    def note_call(self, listener: int) -> None:
        """Notes what the job is about to kill, and lets it."""
        with contextlib.suppress(OSError):  # the caller was interrupted
            received = fcntl.ioctl(listener, NOTIFICATION_RECEIVE, bytes(NOTIFICATION.size))
            request, call, target = NOTIFICATION.unpack(received)
            # A thread's ID names its whole process. One that is not positive names a group.
            if call in self.calls_with_pid and target > 0:
                with contextlib.suppress(OSError):
                    self.targets.update(os.listdir(f"/proc/{target}/task"))
            else:
                self.untargeted = True
            fcntl.ioctl(listener, NOTIFICATION_SEND, RESPONSE.pack(request, CONTINUE))

    def allow_all(self) -> None:
        """Answers the listener from now on in a thread, since the supervisor's own kills are reported too."""

        def answer(listener: int) -> None:
            while True:
                self.note_call(listener)

        if self.listener is not None:
            _thread.start_new_thread(answer, (self.listener,))

    def note_end(self, pid: str, wait_status: int) -> None:
        if wait_status == signal.SIGKILL and not self.untargeted and pid not in self.targets:
            self.from_outside = True

    def sample(self, stats: dict[str, list[bytes]]) -> None:
        """Follows the processes that the job waits for itself. From Linux 6.15, a pidfd keeps their status."""
        for pid, stat in stats.items():
            if stat[:1] == [b"Z"]:
                self.note_end(pid, int(stat[49]))
            elif pid not in self.pidfds:
                with contextlib.suppress(OSError):
                    self.pidfds[pid] = self.kernel.open_process(int(pid))
        for pid in self.pidfds.keys() - stats.keys():
            pidfd = self.pidfds.pop(pid)
            with contextlib.suppress(OSError):
                mask, wait_status = PIDFD_INFO.unpack(fcntl.ioctl(pidfd, PIDFD_GET_INFO, PIDFD_INFO.pack(INFO_EXIT, 0)))
                if mask & INFO_EXIT:
                    self.note_end(pid, wait_status)
            os.close(pidfd)
