"""Process 1 of a sandbox: starts the job, measures it, and outlives all of it.

The kernel keeps the job from signalling process 1, and the seccomp filter from
tracing or starving it. It speaks to the executor over a socket, which, unlike
a pipe, cannot be reopened through /proc. It never reads the job's input.
"""

import contextlib
import importlib
import io
import json
import math
import os
import resource
import select
import signal
import socket
import sys
import time
from typing import Any, BinaryIO, NoReturn

import confine
from qilbee_interference import TICKS_PER_SECOND, Delay, Kills, read_stat

CONTROL = 4
SCRATCH_FOLDERS = ("/tmp", "/dev/shm")
SAMPLE_SECONDS = 0.02
OPEN_FILES = 256
STACK_BYTES = 8 << 20
INODE_BYTES = 1 << 10


def read_sizes(path: str) -> dict[str, int]:
    """Reads the 'Name: N kB' lines of a file in /proc, as bytes."""
    try:
        with open(path, "rb") as file:
            rows = [line.split() for line in file if line.endswith(b" kB\n")]
    except OSError:
        return {}
    return {
        row[0][:-1].decode(): int(row[1]) << 10
        for row in rows
        if len(row) == 3 and row[1].isdigit() and row[0].isascii()
    }


def private_memory(pid: str, share: bool) -> int:
    """With share, pages that a fork has not copied are split among their users."""
    try:
        # The first thread can exit and leave the others holding the memory.
        for thread in os.listdir(f"/proc/{pid}/task"):
            folder = f"/proc/{pid}/task/{thread}"
            status = read_sizes(f"{folder}/status")
            if "RssAnon" in status:
                shares = read_sizes(f"{folder}/smaps_rollup") if share else {}
                return shares.get("Pss_Anon", status["RssAnon"]) + status["VmPTE"] + status["VmSwap"]
    except OSError:
        pass
    return 0


def scratch_memory() -> int:
    usages = map(os.statvfs, SCRATCH_FOLDERS)
    return sum((u.f_blocks - u.f_bfree) * u.f_frsize + (u.f_files - u.f_ffree) * INODE_BYTES for u in usages)


class Meter:
    """Samples every process but this one, which catches what rusage misses:
    their sum, and those whose parent chose not to wait for them."""

    def __init__(self, memory_limit: int, delay: Delay, kills: Kills) -> None:
        self.memory_limit = memory_limit
        self.delay = delay
        self.kills = kills
        self.peak = 0
        self.ticks: dict[str, int] = {}
        # This has the children that were waited for, which may have come and gone between samples.
        self.tree_ticks = 0

    def sample(self, ended: bool) -> None:
        pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
        stats = {pid: read_stat(f"/proc/{pid}/stat") for pid in pids}
        self.kills.sample(stats)
        for pid, stat in stats.items():
            self.ticks[pid] = max(self.ticks.get(pid, 0), sum(map(int, stat[11:13])))
        reaped = int(sum(os.times()[2:4]) * TICKS_PER_SECOND)
        living = sum(int(ticks) for stat in stats.values() for ticks in stat[11:15])
        self.tree_ticks = max(self.tree_ticks, reaped + living)
        self.delay.sample(stats, self.cpu_seconds(), ended)
        scratch = scratch_memory()
        held = scratch + sum(private_memory(pid, share=False) for pid in pids)
        # Working out shares walks the page tables, so it is done only when it matters.
        if held > self.peak and len(pids) > 1:
            held = scratch + sum(private_memory(pid, share=True) for pid in pids)
        self.peak = max(self.peak, held)

    def cpu_seconds(self) -> float:
        return max(sum(self.ticks.values()), self.tree_ticks) / TICKS_PER_SECOND

    def delay_seconds(self) -> float:
        return self.delay.seconds(self.cpu_seconds())


def write_sources(stdin: BinaryIO, count: int, folder: int) -> None:
    """Copies the job's sources from its input, and then gives up the only way to write them."""
    for _ in range(count):
        path, text = (stdin.read(int(size)) for size in stdin.readline().split())
        parts = path.split(b"/")
        for depth in range(1, len(parts)):
            with contextlib.suppress(FileExistsError):
                os.mkdir(b"/".join(parts[:depth]), dir_fd=folder)
        with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o444, dir_fd=folder), "wb") as file:
            file.write(text)
    os.close(folder)


def become_job(sources: int, kills: Kills, settings: dict[str, Any]) -> None:
    """Gets ready, and then waits for its input: a line that describes the job, its sources, and the rest."""
    command, memory, processes = settings["command"], settings["memory_bytes"], settings["processes"]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.close(CONTROL)
    # A fork seeds the standard library's generator again, but not this one.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    for limit, value in (
        # A backstop between samples. Thread stacks count here in full, used or not.
        (resource.RLIMIT_DATA, memory + processes * STACK_BYTES),
        (resource.RLIMIT_STACK, STACK_BYTES),
        (resource.RLIMIT_NPROC, processes + 1),
        (resource.RLIMIT_NOFILE, OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(limit)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(limit, (allowed, allowed))
    # A command inherits the descriptor and not the buffer, so nothing may be read ahead of it.
    stdin = io.BufferedReader(io.FileIO(0, closefd=False), 1) if command else sys.stdin.buffer
    count, graded, entry = stdin.readline().decode().rstrip("\n").split(" ")
    kills.enter_job(graded == "true")
    write_sources(stdin, int(count), sources)
    if command:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(command[0], command, settings["environment"])
    importlib.import_module(entry).main()


def reap(job: int, kills: Kills) -> int | None:
    """Collects the processes that have ended. Returns the job's status if it has."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        kills.note_end(str(pid), status)
        if pid == job:
            return os.waitstatus_to_exitcode(status)


def read_line() -> list[bytes]:
    """The words of the executor's next line, or none once it has closed its end. Each line is a packet of its own."""
    return os.read(CONTROL, 256).split()


def watch(job: int, job_ended: int, meter: Meter, cpu_limit: float) -> int | None:
    """Waits for the job's status, or gives None if the job must be stopped.

    The executor closes its end to stop the job at once, or sends a line to give it overtime.
    """
    deadline, least_delay, allowance = math.inf, 0.0, 0.0
    while meter.peak <= meter.memory_limit and meter.cpu_seconds() <= cpu_limit:
        events = select.poll()
        for descriptor in (job_ended, CONTROL, *meter.kills.sources):
            events.register(descriptor, select.POLLIN)
        ready = dict(events.poll(SAMPLE_SECONDS * 1000))
        meter.kills.receive(ready)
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
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        while True:
            os.kill(-1, signal.SIGKILL)
            os.wait()


def say_ready(ports: list[int]) -> None:
    """Hands the executor a listener on each port, and keeps none."""
    if not ports:
        os.write(CONTROL, b".")
        return
    listeners = [socket.create_server(("127.0.0.1", port), backlog=OPEN_FILES) for port in ports]
    with socket.socket(fileno=os.dup(CONTROL)) as control:
        socket.send_fds(control, [b"."], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()


def main(kernel: confine.Kernel, settings: dict[str, Any], join_files: range) -> NoReturn:
    # When memory runs out, the kernel then kills a job, not the executor. The job's /proc is read-only.
    confine.write("/proc/self/oom_score_adj", b"1000")
    sources = kernel.set_up()
    kernel.lock_down()
    for join_file in join_files:
        os.write(join_file, b"0")
        os.close(join_file)
    say_ready(settings["ports"])
    # With no such file, the executor first puts this process in its cgroup. The job inherits it.
    if not os.read(CONTROL, 1):
        os._exit(0)
    kills = Kills(kernel, settings)
    # The job waits until this process has closed its copy of sources, which /proc would let it open.
    closed, closing = os.pipe()
    job = os.fork()
    if job == 0:
        os.close(closing)
        os.read(closed, 1)
        os.close(closed)
        become_job(sources, kills, settings)
        os._exit(0)
    for descriptor in (sources, closed, closing):
        os.close(descriptor)
    os.closerange(0, CONTROL)

    if not (start := read_line()):
        os._exit(0)
    started, cpu_limit = map(float, start[:2])
    if start[2] == b"true":
        kills.follow()
    meter = Meter(settings["memory_bytes"], Delay(started), kills)
    status = watch(job, kernel.open_process(job), meter, cpu_limit)
    seconds = time.monotonic() - started
    kill_everything()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = max(usage.ru_utime + usage.ru_stime, meter.cpu_seconds())
    report = {
        "status": status,
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        # A job that was stopped is held to the figure by which it was.
        "delay_seconds": meter.delay_seconds() if status is None else meter.delay.seconds(cpu_seconds),
        "peak_bytes": max(usage.ru_maxrss << 10, meter.peak),
        "killed": meter.kills.from_outside,
    }
    os.write(CONTROL, json.dumps(report).encode())
    os._exit(0)
