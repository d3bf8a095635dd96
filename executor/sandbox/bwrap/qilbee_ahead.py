"""Starts a command ahead of its job, for a program that waits: see sandbox.Program."""

import os
import select
import time

from qilbee_interference import Kills
from qilbee_meter import private_memory
from qilbee_watch import CONTROL, JOB_ENDED, poller

# Makes the ID of a process's processor-time clock, as clock_getcpuclockid does.
CLOCK_SHIFT, SCHEDULER_CLOCK = 3, 2


class Ahead:
    """A command that has started. None of its job's code has run, so its word is good."""

    def __init__(self, job: int, ready_pipe: int, kills: Kills) -> None:
        """Returns once the command is waiting for its input, or has ended."""
        while True:
            events = dict(poller(ready_pipe, *kills.sources).poll())
            kills.receive(events)
            if events.keys() & {ready_pipe, JOB_ENDED, CONTROL}:
                break
        self.job = job
        self.waiting = ready_pipe in events and bool(os.read(ready_pipe, 1))
        os.close(ready_pipe)
        self.bytes = private_memory(str(job), share=False)

    def was_killed(self) -> bool:
        """One that ended by itself as it started would do so again, so its job is told of that."""
        return self.waiting and bool(select.select([JOB_ENDED], [], [], 0)[0])

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.job << CLOCK_SHIFT | SCHEDULER_CLOCK)
