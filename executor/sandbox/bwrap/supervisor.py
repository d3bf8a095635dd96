"""Process 1 of a sandbox: starts the job, measures it, and outlives all of it.

The kernel keeps the job from signalling process 1, and the seccomp filter from
tracing or starving it. It speaks to the executor over a socket, which, unlike
a pipe, cannot be reopened through /proc. It never reads the job's input.

Each page of the template that a fork touches is copied, if only to count a reference.
So until a job has run for a while, this calls little but functions that are written in C.
It imports those by name, since looking one up in its module touches several more pages.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import contextlib
import importlib
import os
import resource
import socket
import sys
from collections.abc import Sequence
from os import close, closerange, dup2, fork, read, write
from typing import Any, NoReturn

import confine
import qilbee_listeners
from qilbee_ahead import Ahead
from qilbee_interference import Kills
from qilbee_watch import CONTROL, follow

OPEN_FILES = 256
STACK_BYTES = 8 << 20
CODE_BYTES = 1 << 30


def within_ceiling(limit: int, value: int) -> int:
    ceiling = resource.getrlimit(limit)[1]
    return value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)


def set_shared_limits() -> None:
    """Sets those that a template can have too, for its jobs to inherit."""
    for limit, value in ((resource.RLIMIT_STACK, STACK_BYTES), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (within_ceiling(limit, value),) * 2)


def data_limit(settings: dict[str, Any]) -> int:
    """A backstop between samples. Thread stacks and V8's room for code count here in full, used or not."""
    unused = settings["processes"] * STACK_BYTES + (CODE_BYTES if settings["waits"] else 0)
    return within_ceiling(resource.RLIMIT_DATA, settings["memory_bytes"] + unused)


def read_input(descriptor: int, size: int) -> bytes:
    """Reads no further, since a command inherits the descriptor."""
    parts = []
    while size:
        if not (part := read(descriptor, size)):  # the instance was never used
            os._exit(0)
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def read_header(descriptor: int) -> tuple[list[bytes], bytes]:
    """Returns the words of its line, and the sources: see run.go."""
    line, _, sources = read_input(descriptor, int(read_input(descriptor, 10))).partition(b"\n")
    return line.split(), sources


def write_sources(sizes: list[bytes], sources: bytes, folder: int) -> None:
    """Writes the job's sources, and then gives up the only way to write them."""
    end = 0
    for at in range(0, len(sizes), 2):
        start = end + int(sizes[at])
        path, end = sources[end:start], start + int(sizes[at + 1])
        parts = path.split(b"/")
        for depth in range(1, len(parts)):
            with contextlib.suppress(FileExistsError):
                os.mkdir(b"/".join(parts[:depth]), dir_fd=folder)
        file = os.open(path, os.O_CREAT | os.O_WRONLY, 0o444, dir_fd=folder)
        while start < end:
            start += write(file, sources[start:end])
        close(file)
    close(folder)


class Starter:
    """Has all that the template can work out for its forks."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.kernel = confine.Kernel(settings)
        self.kills = Kills(self.kernel, settings)
        self.command, self.environment = settings["command"], settings["environment"]
        parts = [address.rpartition(":") for address in settings["addresses"] or ()]
        self.addresses = [(host.strip("[]"), int(port)) for host, _, port in parts]
        self.memory_limit = settings["memory_bytes"]
        self.has_host_files = settings["has_host_files"]
        self.waits, self.graded = settings["waits"], settings["graded"]
        limits = {
            resource.RLIMIT_DATA: data_limit(settings),
            resource.RLIMIT_NPROC: settings["processes"] + 1,
            resource.RLIMIT_NOFILE: OPEN_FILES,
        }
        self.limits = [(limit, (within_ceiling(limit, value),) * 2) for limit, value in limits.items()]
        # What a supervisor says when it is ready: the size of the template.
        self.ready = b""

    def supervise(self, descriptors: list[int], awaits_move: bool, folder: bytes) -> NoReturn:
        """Runs in a fork of the template. The descriptors are the job's four, and the files that join its cgroup."""
        try:
            stdin, logs, result, control, *join_files = descriptors
            for join_file in join_files:
                write(join_file, b"0")
            for target, source in enumerate((stdin, logs, logs, result, control)):
                dup2(source, target)
            closerange(CONTROL + 1, max(descriptors) + 1)
            # With no join file, the executor puts this process in its cgroup. The job inherits it.
            if awaits_move and not (write(CONTROL, self.ready) and read(CONTROL, 1)):
                os._exit(0)
            job, cpu_before = self.start(folder)
            follow(job, self.kills, self.memory_limit, self.has_host_files, cpu_before)
            os._exit(0)
        except BaseException as error:
            print(repr(error), file=sys.stderr)
        os._exit(1)

    def start(self, folder: bytes) -> tuple[int, float]:
        """Confines this process, and forks the job's. Also returns the processor time that is not the job's."""
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        sources = self.kernel.set_up(folder)
        listeners = qilbee_listeners.listen(self.addresses) if self.addresses else ()
        self.kernel.lock_down()
        self.kills.connect()
        if self.waits:
            return self.start_ahead(sources, listeners)
        job = fork()
        if job == 0:
            for listener in listeners:
                listener.close()
            self.become_job(sources)
            os._exit(0)
        # The job could open these through /proc. It gets no input until the executor has heard that they are closed.
        close(sources)
        closerange(0, CONTROL)
        self.kernel.open_process(job)  # as the lowest descriptor, JOB_ENDED
        if listeners:
            self.send_listeners(self.ready, listeners)
        else:
            write(CONTROL, self.ready)
        return job, 0.0

    def start_ahead(self, folder: int, listeners: Sequence[_socket.socket]) -> tuple[int, float]:
        """Starts the command at once. This process then writes the sources, before the command gets its input."""
        ready_pipe, command_end = os.pipe()
        job = fork()
        if job == 0:
            dup2(command_end, CONTROL)  # the other descriptors are closed as it starts
            self.set_limits()
            self.kills.enter_job(self.graded)
            self.run_command()
        close(command_end)
        closerange(0, CONTROL)
        self.kernel.open_process(job)
        if self.graded:
            self.kills.follow()
        ahead = Ahead(job, ready_pipe, self.kills)
        self.send_listeners(b"%s %d" % (self.ready, ahead.bytes), listeners)
        (_, _, *sizes), sources = read_header(CONTROL)
        write_sources(sizes, sources, folder)
        if ahead.was_killed():
            os._exit(0)
        cpu_before = ahead.cpu_seconds()
        write(CONTROL, b".")
        return job, cpu_before

    def send_listeners(self, message: bytes, listeners: Sequence[_socket.socket]) -> None:
        """Says that it is ready with the listeners, and keeps none."""
        with socket.socket(fileno=os.dup(CONTROL)) as control:
            socket.send_fds(control, [message], [listener.fileno() for listener in listeners])
        for listener in listeners:
            listener.close()

    def become_job(self, folder: int) -> None:
        """Gets ready, and then waits for its input, which starts with a header: see run.go."""
        _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        close(CONTROL)
        self.set_limits()
        (graded, entry, *sizes), sources = read_header(0)
        self.kills.enter_job(graded == b"true")
        write_sources(sizes, sources, folder)
        if self.command:
            self.run_command()
        name = entry.decode()
        (sys.modules.get(name) or importlib.import_module(name)).main()

    def set_limits(self) -> None:
        for limit, values in self.limits:
            resource.setrlimit(limit, values)

    def run_command(self) -> NoReturn:
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        os.execve(self.command[0], self.command, self.environment)
