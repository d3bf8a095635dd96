"""Process 1 of a sandbox: starts the job, measures it, and outlives all of it.

The kernel keeps the job from signalling process 1, and the seccomp filter from
tracing or starving it. It speaks to the executor over a socket, which, unlike
a pipe, cannot be reopened through /proc. It never reads the job's input.

Each page of the template that a fork touches is copied, if only to count a reference.
So until a job has run for a while, this calls little but functions that are written in C.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import contextlib
import importlib
import math
import os
import resource
import select
import socket
import sys
import time
from typing import Any, NoReturn

import confine
from qilbee_interference import Delay, Kills
from qilbee_meter import Meter

CONTROL = 4
SAMPLE_SECONDS = 0.02
OPEN_FILES = 256
STACK_BYTES = 8 << 20
# Times are in nanoseconds, since floats are slower to print.
REPORT = b'{"status":%s,"wall":%d,"cpu":%d,"delay":%d,"peak_bytes":%d,"killed":%s}'


def within_ceiling(limit: int, value: int) -> int:
    ceiling = resource.getrlimit(limit)[1]
    return value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)


def set_shared_limits() -> None:
    """Sets those that a template can have too, for its jobs to inherit."""
    for limit, value in ((resource.RLIMIT_STACK, STACK_BYTES), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (within_ceiling(limit, value),) * 2)


def data_limit(settings: dict[str, Any]) -> int:
    """A backstop between samples. Thread stacks count here in full, used or not."""
    return within_ceiling(resource.RLIMIT_DATA, settings["memory_bytes"] + settings["processes"] * STACK_BYTES)


def read_input(size: int) -> bytes:
    """Reads no further, since a command inherits the descriptor."""
    parts = []
    while size:
        if not (part := os.read(0, size)):  # the instance was never used
            os._exit(0)
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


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
            start += os.write(file, sources[start:end])
        os.close(file)
    os.close(folder)


def reap(job: int, kills: Kills) -> int | None:
    """Collects the processes that have ended. Returns the job's status if it has."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        kills.note_end(pid, status)
        if pid == job:
            return os.waitstatus_to_exitcode(status)


def read_line() -> list[bytes]:
    """The words of the executor's next line, or none once it has closed its end. Each line is a packet of its own."""
    return os.read(CONTROL, 256).split()


def wait_for(job_ended: int, kills: Kills, seconds: float) -> dict[int, int]:
    """Waits for the job's end, the executor, or a kill, which it lets go on. Returns the events."""
    events = select.poll()
    for descriptor in (job_ended, CONTROL, *kills.sources):
        events.register(descriptor, select.POLLIN)
    ready = dict(events.poll(seconds * 1000))
    kills.receive(ready)
    return ready


def wait_briefly(job: int, job_ended: int, kills: Kills, until: float) -> int | None:
    """Gives the job's status, if it ends before there is anything to sample or to obey."""
    while (left := until - time.monotonic()) > 0:
        ready = wait_for(job_ended, kills, left)
        if job_ended in ready:
            return reap(job, kills)
        if CONTROL in ready:
            break
    return None


def watch(job: int, job_ended: int, meter: Meter, cpu_limit: float) -> int | None:
    """Waits for the job's status, or gives None if the job must be stopped.

    The executor closes its end to stop the job at once, or sends a line to give it overtime.
    """
    deadline, least_delay, allowance, timeout = math.inf, 0.0, 0.0, 0.0
    while meter.peak <= meter.memory_limit and meter.cpu_seconds() <= cpu_limit:
        ready, timeout = wait_for(job_ended, meter.kills, timeout), SAMPLE_SECONDS
        status = reap(job, meter.kills)
        meter.sample(ended=status is not None)
        if status is not None:
            return status
        if CONTROL in ready:
            if not (overtime := read_line()):
                return None
            left, least_delay, allowance = map(float, overtime)
            deadline = time.monotonic() + left
        delay = max(least_delay, meter.delay_seconds())
        if time.monotonic() >= deadline + delay + min(delay, allowance):
            return None
    return None


def kill_everything() -> None:
    # Were they left to die with this process, their usage would not be counted.
    try:
        while True:
            os.kill(-1, _signal.SIGKILL)
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        pass


def report(status: int | None, started: float, kills: Kills, meter: Meter | None) -> None:
    """Ends what is left of the job, and tells the executor what it used."""
    seconds = time.monotonic() - started
    kill_everything()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10
    delay = max(0.0, seconds - cpu)
    if meter:
        cpu, peak = max(cpu, meter.cpu_seconds()), max(peak, meter.peak)
        # A job that was stopped is held to the figure by which it was.
        delay = meter.delay_seconds() if status is None else meter.delay.seconds(cpu)
    ended, killed = b"null" if status is None else b"%d" % status, b"true" if kills.from_outside else b"false"
    os.write(CONTROL, REPORT % (ended, seconds * 1e9, cpu * 1e9, delay * 1e9, peak, killed))


class Starter:
    """Has all that the template can work out for its forks."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.kernel = confine.Kernel(settings)
        self.kills = Kills(self.kernel, settings)
        self.command, self.environment = settings["command"], settings["environment"]
        self.ports, self.memory_limit = settings["ports"], settings["memory_bytes"]
        limits = {
            resource.RLIMIT_DATA: data_limit(settings),
            resource.RLIMIT_NPROC: settings["processes"] + 1,
            resource.RLIMIT_NOFILE: OPEN_FILES,
        }
        self.limits = [(limit, (within_ceiling(limit, value),) * 2) for limit, value in limits.items()]
        # What a supervisor says when it is ready: the size of the template.
        self.ready = b""

    def supervise(self, descriptors: list[int], awaits_move: bool) -> NoReturn:
        """Runs in a fork of the template. The descriptors are the job's four, and the files that join its cgroup."""
        try:
            stdin, logs, result, control, *join_files = descriptors
            for join_file in join_files:
                os.write(join_file, b"0")
            for target, source in enumerate((stdin, logs, logs, result, control)):
                os.dup2(source, target)
            os.closerange(CONTROL + 1, max(descriptors) + 1)
            # With no join file, the executor puts this process in its cgroup. The job inherits it.
            if awaits_move and not (os.write(CONTROL, self.ready) and os.read(CONTROL, 1)):
                os._exit(0)
            self.follow(self.start())
            os._exit(0)
        except BaseException as error:
            print(repr(error), file=sys.stderr)
        os._exit(1)

    def start(self) -> int:
        """Confines this process, and forks the job's."""
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        sources = self.kernel.set_up()
        self.kernel.lock_down()
        self.kills.connect()
        job = os.fork()
        if job == 0:
            self.become_job(sources)
            os._exit(0)
        # The job could open these through /proc. It gets no input until the executor has heard that they are closed.
        os.close(sources)
        os.closerange(0, CONTROL)
        self.say_ready()
        return job

    def say_ready(self) -> None:
        """Hands the executor a listener on each port, and keeps none."""
        if not self.ports:
            os.write(CONTROL, self.ready)
            return
        listeners = [_socket.socket() for _ in self.ports]
        for listener, port in zip(listeners, self.ports, strict=True):
            listener.bind(("127.0.0.1", port))
            listener.listen(OPEN_FILES)
        with socket.socket(fileno=os.dup(CONTROL)) as control:
            socket.send_fds(control, [self.ready], [listener.fileno() for listener in listeners])
        for listener in listeners:
            listener.close()

    def become_job(self, folder: int) -> None:
        """Gets ready, and then waits for its input, which starts with a header: see run.go."""
        _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        os.close(CONTROL)
        for limit, values in self.limits:
            resource.setrlimit(limit, values)
        line, _, sources = read_input(int(read_input(10))).partition(b"\n")
        graded, entry, *sizes = line.split()
        self.kills.enter_job(graded == b"true")
        write_sources(sizes, sources, folder)
        if self.command:
            for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
                _signal.signal(ignored_by_python, _signal.SIG_DFL)
            os.execve(self.command[0], self.command, self.environment)
        name = entry.decode()
        (sys.modules.get(name) or importlib.import_module(name)).main()

    def follow(self, job: int) -> None:
        """Waits for the job to start and to end."""
        job_ended, meter = self.kernel.open_process(job), None
        if not (start := read_line()):
            return
        started = int(start[0]) / 1e9
        if start[2] == b"true":
            self.kills.follow()
        status = wait_briefly(job, job_ended, self.kills, started + SAMPLE_SECONDS)
        if status is None:
            meter = Meter(self.memory_limit, Delay(started), self.kills)
            status = watch(job, job_ended, meter, float(start[1]))
        report(status, started, self.kills, meter)
