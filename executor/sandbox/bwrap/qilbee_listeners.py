"""Listens at the addresses of a job's services, in its network namespace, which has only a loopback."""

import _socket
import errno
import struct
from fcntl import ioctl
from time import sleep

BACKLOG = 256
SET_ADDRESS, SET_NETMASK = 0x8916, 0x891C
LOOPBACK_INDEX = 1
# An IPv6 address can be bound only once the kernel has dealt with it, which it does in the background.
BIND_TRIES, BIND_PAUSE_SECONDS = 5000, 0.001


def add_address(handle: _socket.socket, host: str, alias: int) -> None:
    packed = _socket.inet_pton(handle.family, host)
    if handle.family == _socket.AF_INET6:
        ioctl(handle, SET_ADDRESS, struct.pack("16sIi", packed, 128, LOOPBACK_INDEX))
        return
    for request, value in ((SET_ADDRESS, packed), (SET_NETMASK, b"\xff" * 4)):
        ioctl(handle, request, struct.pack("16sH2x4s16x", b"lo:%d" % alias, _socket.AF_INET, value))


def bind(listener: _socket.socket, host: str, port: int) -> None:
    for _ in range(BIND_TRIES):
        try:
            return listener.bind((host, port))
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
        sleep(BIND_PAUSE_SECONDS)
    raise OSError(f"the loopback did not take the address {host}")


def listen(addresses: list[tuple[str, int]]) -> list[_socket.socket]:
    """Needs the capabilities that a job loses, to add an address and to bind a port under 1024."""
    listeners, present = [], {"::1"}
    for host, port in addresses:
        try:
            listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        except OSError as error:
            if error.errno != errno.EAFNOSUPPORT:
                raise
            # A kernel with no IPv6 must not keep the job from its other services.
            listener, host, port = _socket.socket(), "127.0.0.1", 0
        if host not in present and not host.startswith("127."):
            add_address(listener, host, len(present))
            present.add(host)
        bind(listener, host, port)
        listener.listen(BACKLOG)
        listeners.append(listener)
    return listeners
