"""Arranges a template's memory so that a fork copies and faults less. A kernel that refuses a step is only slower."""

import contextlib
import ctypes
import gc
import os

import qilbee_meter

HUGE_PAGE_BYTES, MADV_COLLAPSE = 2 << 20, 25
# The files whose code every fork runs.
INTERPRETER = ("python3", "libpython3", "libc.so")


def size() -> int:
    return qilbee_meter.read_sizes("/proc/self/status")["RssAnon"]


def use_huge_pages(libc: ctypes.CDLL, start: int, end: int) -> None:
    """A fork copies one entry of the page table for a huge page, in place of 512."""
    for page in range(start + -start % HUGE_PAGE_BYTES, end - HUGE_PAGE_BYTES + 1, HUGE_PAGE_BYTES):
        libc.madvise(ctypes.c_size_t(page), ctypes.c_size_t(HUGE_PAGE_BYTES), MADV_COLLAPSE)


def keep_mapped(address: int) -> None:
    """A fork must fault a file's pages in again, unless the mapping has been written to. This changes no byte."""
    with contextlib.suppress(OSError), open("/proc/self/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), os.pread(memory.fileno(), 1, address), address)


def arrange() -> None:
    gc.collect()
    gc.freeze()  # or a job's first collection would copy every page
    libc = ctypes.CDLL(None)
    with contextlib.suppress(AttributeError):  # only glibc has it
        libc.malloc_trim(0)
    with open("/proc/self/maps") as maps:
        regions = [line.split() for line in maps]
    for addresses, access, _, _, _, *name in regions:
        start, end = (int(address, 16) for address in addresses.split("-"))
        if access == "rw-p" and name in ([], ["[heap]"]):
            use_huge_pages(libc, start, end)
        elif access in ("r-xp", "r--p") and os.path.basename(" ".join(name)).startswith(INTERPRETER):
            keep_mapped(start)
