"""The supervisor's work once it has forked its job: waiting for that, holding it to its limits, and reporting."""

import math
import select
import signal
import struct
from os import WNOHANG, kill, read, wait, waitpid, waitstatus_to_exitcode, write
from resource import RUSAGE_CHILDREN, getrusage
from time import monotonic

from qilbee_interference import Delay, Kills
from qilbee_meter import Meter

# The supervisor's descriptors: a pidfd of the job, and its socket to the executor.
JOB_ENDED, CONTROL = 0, 4
SAMPLE_SECONDS = 0.02
SIGKILL = int(signal.SIGKILL)
# The fields of wireReport, in report.go.
pack_report = struct.Struct("=??idddq").pack


def poller(*more: int) -> "select.poll":
    events = select.poll()
    for descriptor in (JOB_ENDED, CONTROL, *more):
        events.register(descriptor, select.POLLIN)
    return events


poll_without_kills, ONLY_JOB_ENDED = poller().poll, [(JOB_ENDED, select.POLLIN)]


def read_line() -> list[bytes]:
    """The words of the executor's next line, or none once it has closed its end. Each line is a packet of its own."""
    return read(CONTROL, 256).split()


def reap(job: int, kills: Kills) -> int | None:
    """Collects the processes that have ended. Returns the job's status if it has."""
    while True:
        pid, status = waitpid(-1, WNOHANG)
        if pid == 0:
            return None
        kills.note_end(pid, status)
        if pid == job:
            return waitstatus_to_exitcode(status)


def wait_for(kills: Kills, seconds: float) -> dict[int, int]:
    """Waits for the job's end, the executor, or a kill, which it lets go on. Returns the events."""
    ready = dict(poller(*kills.sources).poll(seconds * 1000))
    kills.receive(ready)
    return ready


def wait_briefly(job: int, kills: Kills, until: float) -> int | None:
    """Gives the job's status, if it ends before there is anything to sample or to obey."""
    while (left := until - monotonic()) > 0:
        if not kills.sources:  # as for any job that is not graded
            has_ended = poll_without_kills(left * 1000) == ONLY_JOB_ENDED
            return reap(job, kills) if has_ended else None
        ready = wait_for(kills, left)
        if JOB_ENDED in ready:
            return reap(job, kills)
        if CONTROL in ready:
            break
    return None


def watch(job: int, meter: Meter, cpu_limit: float) -> int | None:
    """Waits for the job's status, or gives None if the job must be stopped.

    The executor closes its end to stop the job at once, or sends a line to give it overtime.
    """
    deadline, least_delay, allowance, timeout = math.inf, 0.0, 0.0, 0.0
    while meter.peak <= meter.memory_limit and meter.cpu_seconds() <= cpu_limit:
        ready, timeout = wait_for(meter.kills, timeout), SAMPLE_SECONDS
        status = reap(job, meter.kills)
        meter.sample(ended=status is not None)
        if status is not None:
            return status
        if CONTROL in ready:
            if not (overtime := read_line()):
                return None
            left, least_delay, allowance = map(float, overtime)
            deadline = monotonic() + left
        delay = max(least_delay, meter.delay_seconds())
        if monotonic() >= deadline + delay + min(delay, allowance):
            return None
    return None


def kill_everything() -> None:
    # Were they left to die with this process, their usage would not be counted.
    try:
        while True:
            kill(-1, SIGKILL)
            wait()
    except (ProcessLookupError, ChildProcessError):
        pass


def follow(job: int, kills: Kills, memory_limit: int, has_host_files: bool, cpu_before: float) -> None:
    """Waits for the job to start and to end, ends what is left of it, and tells the executor what it used."""
    if not (start := read_line()):
        return
    started, meter = int(start[0]) / 1e9, None
    if start[2] == b"true" and not kills.is_following:
        kills.follow()
    status = wait_briefly(job, kills, started + SAMPLE_SECONDS)
    if status is None:
        meter = Meter(memory_limit, Delay(started), kills, cpu_before)
        status = watch(job, meter, float(start[1]))
    seconds = monotonic() - started
    kill_everything()
    usage = getrusage(RUSAGE_CHILDREN)
    # The kernel's peak includes the pages of mapped files, once for each mapping. Samples leave those out.
    cpu, peak = max(0.0, usage[0] + usage[1] - cpu_before), 0 if has_host_files else usage[2] << 10
    delay = seconds - cpu
    if meter:
        cpu, peak = max(cpu, meter.cpu_seconds()), max(peak, meter.peak)
        # A job that was stopped is held to the figure by which it was.
        delay = meter.delay_seconds() if status is None else meter.delay.seconds(cpu)
    write(CONTROL, pack_report(status is not None, kills.from_outside, status or 0, seconds, cpu, delay, peak))
