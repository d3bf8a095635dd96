"""Samples the memory and the processor time of a job, from its supervisor."""

import os

from qilbee_interference import TICKS_PER_SECOND, Delay, Kills, read_stat

SCRATCH_FOLDERS = ("/tmp", "/dev/shm")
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

    def __init__(self, memory_limit: int, delay: Delay, kills: Kills, cpu_before: float) -> None:
        self.cpu_before = cpu_before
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
        return max(0.0, max(sum(self.ticks.values()), self.tree_ticks) / TICKS_PER_SECOND - self.cpu_before)

    def delay_seconds(self) -> float:
        return self.delay.seconds(self.cpu_seconds())
