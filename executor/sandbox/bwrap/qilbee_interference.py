"""Measures what is done to a job from outside its sandbox: time kept from it, and processes killed.

The supervisor does this, so the job has no say in it.
"""

import _socket
import contextlib
import errno
import fcntl
import functools
import os
import resource
import select
import signal
import struct
import time
from collections.abc import Callable
from typing import Any

import confine

# Samples this far apart mean that the supervisor was not running either.
GAP_SECONDS = 0.1
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")

# The standard library's ways to the reported system calls, but for those that repeat an interrupted one already.
REPORTED_FUNCTIONS = {
    os: ("kill", "killpg"),
    signal: ("pthread_kill", "raise_signal", "pidfd_send_signal"),
    resource: ("setrlimit", "prlimit"),
}

DESCRIPTOR = struct.Struct("i")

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


def read_threads(stats: dict[str, list[bytes]]) -> dict[str, list[bytes]]:
    """The stat of each thread, given that of each process."""
    threads = dict(stats)
    for pid, stat in stats.items():
        if stat and stat[17] != b"1":  # the number of threads
            with contextlib.suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    threads[thread] = read_stat(f"/proc/{pid}/task/{thread}/stat")
    return threads


def count_processors(threads: set[str]) -> int:
    """How many processors these threads could use at once."""
    if len(threads) < 2:
        return len(threads)
    affinities = []
    for thread in threads:
        with contextlib.suppress(OSError):
            affinities.append(os.sched_getaffinity(int(thread)))
    taken: set[int] = set()
    for allowed in sorted(affinities, key=len):
        if free := allowed - taken:
            taken.add(min(free))
    return len(taken)


class Delay:
    """The time for which the job was ready to run, less the time in which it would have
    got as much processor time on an idle machine.

    That covers other work on the machine, a quota, and time stolen by a hypervisor. A job that sleeps
    is not ready, and one whose own processes compete gets the processor time, so neither is delayed.
    """

    def __init__(self, started: float) -> None:
        self.sampled = started
        self.cpu_seconds = 0.0
        self.processors = 1
        self.lost = 0.0
        # Load can fall on one thread, which the job then waits for. So each has a count too.
        self.lost_by_thread: dict[str, float] = {}
        self.thread_seconds: dict[str, float] = {}

    def sample(self, stats: dict[str, list[bytes]], cpu_seconds: float, ended: bool) -> None:
        now = time.monotonic()
        elapsed, self.sampled = now - self.sampled, now
        threads = read_threads(stats)
        # One that has just ended was runnable.
        runnable = {thread for thread, stat in threads.items() if not stat or stat[0] == b"R"}
        processors = count_processors(runnable)
        # A job is ready when it starts and when it ends, which no sample would show.
        if runnable or elapsed > GAP_SECONDS or ended or not self.thread_seconds:
            self.lost += elapsed
        self.lost -= (cpu_seconds - self.cpu_seconds) / max(processors, self.processors)
        self.cpu_seconds, self.processors = cpu_seconds, max(1, processors)

        used = {thread: sum(map(int, stat[11:13])) / TICKS_PER_SECOND for thread, stat in threads.items() if stat}
        if processors == len(runnable):  # or they may have waited for each other
            for thread in used.keys() & self.thread_seconds.keys():
                lost = (elapsed if thread in runnable else 0) - max(0, used[thread] - self.thread_seconds[thread])
                self.lost_by_thread[thread] = self.lost_by_thread.get(thread, 0) + lost
        self.thread_seconds = used

    def seconds(self, cpu_seconds: float) -> float:
        unsampled = (cpu_seconds - self.cpu_seconds) / self.processors
        return max(0.0, self.lost - unsampled, *self.lost_by_thread.values())


def uninterrupted(function: Callable[..., object], /, *arguments: object) -> object:
    while True:
        try:
            return function(*arguments)
        except InterruptedError as error:
            if error.errno != errno.EINTR:  # a signal's handler raised it
                raise


REPEATING_FUNCTIONS = [
    (module, name, functools.partial(uninterrupted, getattr(module, name)))
    for module, names in REPORTED_FUNCTIONS.items()
    for name in vars(module).keys() & names
]


class Kills:
    """Finds whether a process of a graded job died of a SIGKILL that the job did not send.

    A wait status does not name the sender. So a seccomp filter reports to a listener each of the job's
    system calls that can lead to a SIGKILL, before it takes effect. A signal can interrupt a call that
    waits for the listener, which a tool does not expect. So no other job has the filter.
    """

    def __init__(self, kernel: confine.Kernel, settings: dict[str, Any]) -> None:
        self.kernel = kernel
        self.calls_with_pid = settings["calls_with_pid"]
        self.is_following = self.awaits_listener = False
        # What to wait on: nothing, or the inbox and then the listener.
        self.sources: list[int] = []
        self.targets: set[str] = set()
        # Whether the job may have killed processes that are not among the targets.
        self.untargeted = True
        self.pidfds: dict[str, int] = {}
        self.from_outside = False

    def connect(self) -> None:
        """The job is forked before anyone knows whether it is graded. It sends its listener this way."""
        self.inbox, self.outbox = _socket.socketpair()

    def enter_job(self, graded: bool) -> None:
        """Runs in the job, before any of its own code."""
        if graded:
            listener = self.kernel.report_kills()
            rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, DESCRIPTOR.pack(listener))] if listener >= 0 else []
            self.outbox.sendmsg([b"."], rights)
            if rights:
                os.close(listener)
            for module, name, replacement in REPEATING_FUNCTIONS:
                setattr(module, name, replacement)
        self.inbox.close()
        self.outbox.close()

    def follow(self) -> None:
        self.sources, self.untargeted, self.awaits_listener = [self.inbox.fileno()], False, True
        self.is_following = True
        self.outbox.close()

    def receive(self, events: dict[int, int]) -> None:
        event = events.get(self.sources[0], 0) if self.sources else 0
        if not event & select.POLLIN:
            # A listener hangs up as the job's last process starts to exit. Polling it would then spin.
            if event & select.POLLHUP:
                self.sources = []
            return
        if not self.awaits_listener:
            self.note_call(self.sources[0])
            return
        message, rights, _, _ = self.inbox.recvmsg(1, _socket.CMSG_LEN(DESCRIPTOR.size))
        self.sources = [DESCRIPTOR.unpack(data)[0] for _, _, data in rights]
        # With no message, the job was killed before it began.
        self.untargeted, self.awaits_listener = bool(message) and not rights, False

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

    def note_end(self, pid: int | str, wait_status: int) -> None:
        if not self.untargeted and wait_status == signal.SIGKILL and str(pid) not in self.targets:
            self.from_outside = True

    def sample(self, stats: dict[str, list[bytes]]) -> None:
        """Follows the processes that the job waits for itself. From Linux 6.15, a pidfd keeps their status."""
        if self.untargeted:
            return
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
