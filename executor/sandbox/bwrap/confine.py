"""Gives a fork of the template namespaces of its own, and then takes its privileges away (E1, E2)."""

import ctypes
import os
import signal
import struct
from collections.abc import Callable
from typing import Any

NEW_NAMESPACES = 0x10000000 | 0x20000000 | 0x00020000 | 0x40000000 | 0x08000000  # user, PID, mount, network, IPC
CLONE_FLAGS = NEW_NAMESPACES | int(signal.SIGCHLD)
READ_ONLY, NO_SUID_OR_DEV, NO_EXEC, REMOUNT, BIND = 1, 2 | 4, 8, 32, 4096
DROP_FROM_BOUNDING_SET = 24
PIDFD_OPEN = 434  # on every architecture
CAPABILITY_VERSION = 0x20080522
UNIX = STREAM = 1
SET_INTERFACE_FLAGS, LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 0x1 | 0x8)
SET_MODE_FILTER, NEW_LISTENER = 1, 8
SHARED = b"/qilbee/shared"


def check(result: int, action: object) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{action}: {os.strerror(ctypes.get_errno())}")
    return result


def write(path: str, content: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    os.write(descriptor, content)
    os.close(descriptor)


def apparmor_profile() -> str:
    """Returns the name of the profile that confines this process, if one does."""
    try:
        with open("/proc/self/attr/apparmor/current") as file:
            name, _, mode = file.read().strip().rpartition(" ")
    except OSError:
        return ""
    return name if mode in ("(enforce)", "(mixed)") else ""


class Filter:
    """A seccomp program, at an address that the kernel can be given."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.code = ctypes.create_string_buffer(code := file.read())
        self.program = ctypes.create_string_buffer(struct.pack("HP", len(code) // 8, ctypes.addressof(self.code)))
        self.address = ctypes.addressof(self.program)


class Kernel:
    """Prepares all that it can in the template, since each fork pays for every page that it touches."""

    def __init__(self, settings: dict[str, Any]) -> None:
        # PyDLL keeps the interpreter's lock, so that it is in a known state on both sides of a clone.
        libc, word, text = ctypes.PyDLL(None, use_errno=True), ctypes.c_ulong, ctypes.c_char_p
        self.syscall, self.prctl, self.capset, self.mount_call = libc.syscall, libc.prctl, libc.capset, libc.mount
        self.socket, self.ioctl = libc.socket, libc.ioctl
        self.syscall.argtypes, self.prctl.argtypes = [word] * 6, [word] * 5
        self.mount_call.argtypes = [text, text, text, word, text]
        self.open_process: Callable[[int], int] = getattr(os, "pidfd_open", self.pidfd_open)
        self.clone_number, self.seccomp_number = settings["clone"], settings["seccomp"]
        self.source_dir = settings["source_dir"].encode()
        self.replaced = [(target.encode(), source.encode()) for target, source in settings["replaced"].items()]
        self.scratch_options = b"mode=0755,size=%d" % settings["scratch_bytes"]
        self.tmp_options = b"mode=0755,size=%d" % settings["tmp_bytes"]
        self.identity = b"%d %d 1" % (os.getuid(), os.getuid())
        with open("/proc/sys/kernel/cap_last_cap", "rb") as file:
            self.capabilities = range(int(file.read()) + 1)
        self.filter, self.reporting_filter = Filter("/qilbee/filter"), Filter("/qilbee/reporting-filter")
        self.no_capabilities = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0)), bytes(24)

    def fork_into_namespaces(self) -> int:
        """One clone, where fork and unshare would need a second fork to enter the PID namespace."""
        try:
            return check(self.syscall(self.clone_number, CLONE_FLAGS, 0, 0, 0, 0), "clone")
        except PermissionError as error:
            if profile := apparmor_profile():
                raise PermissionError(f"{error}, under the AppArmor profile {profile}") from error
            raise

    def pidfd_open(self, pid: int) -> int:
        """os.pidfd_open, which a Python built for older kernels lacks, as conda-forge's does."""
        return check(self.syscall(PIDFD_OPEN, pid, 0, 0, 0, 0), "pidfd_open")

    def mount(self, source: bytes, target: bytes, flags: int, options: bytes | None = None) -> None:
        check(self.mount_call(source, target, source, flags | NO_SUID_OR_DEV, options), target)

    def set_up(self, folder: bytes) -> int:
        """Returns the one descriptor through which the job's sources can be written."""
        # When memory runs out, the kernel then kills a job, not the executor. The job's /proc is read-only.
        write("/proc/self/oom_score_adj", b"1000")
        write("/proc/self/uid_map", self.identity)
        write("/proc/self/gid_map", self.identity)
        write("/proc/sys/user/max_user_namespaces", b"0")
        os.setsid()
        self.mount(b"proc", b"/proc", READ_ONLY | NO_EXEC)
        self.mount(b"tmpfs", b"/tmp", 0, self.tmp_options)
        self.mount(b"tmpfs", b"/dev/shm", 0, self.scratch_options)

        # The sources share a file system with /tmp, and so count as memory. The last mount hides their writable path.
        os.mkdir("/tmp/sources")
        os.mkdir("/tmp/scratch")
        sources = os.open("/tmp/sources", os.O_PATH)
        self.mount(b"/tmp/sources", self.source_dir, BIND)
        self.mount(b"/tmp/sources", self.source_dir, BIND | REMOUNT | READ_ONLY)
        self.mount(b"/tmp/scratch", b"/tmp", BIND)
        if folder:
            self.mount_host_files(folder)
        for target, source in self.replaced:
            self.mount(source, target, BIND)
        os.chdir("/tmp")
        handle = check(self.socket(UNIX, STREAM, 0), "socket")
        check(self.ioctl(handle, SET_INTERFACE_FLAGS, LOOPBACK_UP), "bring the loopback up")
        os.close(handle)
        return sources

    def mount_host_files(self, folder: bytes) -> None:
        """Takes this instance's folder, read-only like its template's, and hides the others: see hostfiles.go."""
        self.mount(b"%s/%s/inputs" % (SHARED, folder), b"/files", BIND)
        self.mount(b"%s/%s/sources" % (SHARED, folder), self.source_dir, BIND)
        self.mount(b"tmpfs", SHARED, READ_ONLY)

    def lock_down(self) -> None:
        for capability in self.capabilities:
            check(self.prctl(DROP_FROM_BOUNDING_SET, capability, 0, 0, 0), "drop a capability")
        check(self.capset(*self.no_capabilities), "capset")
        check(self.syscall(self.seccomp_number, SET_MODE_FILTER, 0, self.filter.address, 0, 0), "seccomp")

    def report_kills(self) -> int:
        """Returns the listener for this process's kills, or -1 in a container that has taken the one allowed."""
        address = self.reporting_filter.address
        return int(self.syscall(self.seccomp_number, SET_MODE_FILTER, NEW_LISTENER, address, 0, 0))
