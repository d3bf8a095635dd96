"""Listens at the addresses of a job's services, on gVisor's loopback, and carries each connection to the executor.

A listener cannot leave gVisor's network stack. So each has a socket on which it asks for connections: see listener.go.
"""

import _socket
import _thread
import os
import struct

BACKLOG = 256
CHUNK_BYTES = 64 << 10
THREAD_STACK_BYTES = 256 << 10
DESCRIPTOR = struct.Struct("i")
LOOPBACK_INDEX = 1
# From linux/netlink.h, linux/rtnetlink.h and linux/if_addr.h.
NEW_ADDRESS, REQUEST_WITH_REPLY, LOCAL_ADDRESS = 20, 1 | 4, 2


def receive_descriptor(channel: _socket.socket) -> int:
    _, rights, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(DESCRIPTOR.size))
    if not rights:
        raise ConnectionError("the executor has closed its end")
    return int(DESCRIPTOR.unpack(rights[0][2])[0])


def receive_socket(channel: _socket.socket, kind: int) -> _socket.socket:
    received = _socket.socket(_socket.AF_UNIX, kind, 0, receive_descriptor(channel))
    received.setblocking(True)
    return received


def add_address(family: int, host: str) -> None:
    packed = _socket.inet_pton(family, host)
    body = struct.pack("BBBBIHH", family, 8 * len(packed), 0, 0, LOOPBACK_INDEX, 4 + len(packed), LOCAL_ADDRESS)
    header = struct.pack("IHHII", 16 + len(body) + len(packed), NEW_ADDRESS, REQUEST_WITH_REPLY, 0, 0)
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)
    kernel.send(header + body + packed)
    error = -struct.unpack_from("16xi", kernel.recv(4096))[0]
    kernel.close()
    if error:
        raise OSError(error, f"add the address {host}: {os.strerror(error)}")


def copy(source: _socket.socket, target: _socket.socket) -> None:
    """Each socket is closed when neither direction refers to it any more."""
    try:
        while data := source.recv(CHUNK_BYTES):
            target.sendall(data)
    except OSError:
        pass
    try:  # noqa: SIM105  # contextlib is slow to import
        target.shutdown(_socket.SHUT_WR)
    except OSError:
        pass


def serve(listener: _socket.socket, channel: _socket.socket) -> None:
    while True:
        try:
            inner = _socket.socket(listener.family, _socket.SOCK_STREAM, 0, listener._accept()[0])  # type: ignore[attr-defined]
        except ConnectionError:
            continue
        try:
            channel.send(b"?")
            outer = receive_socket(channel, _socket.SOCK_STREAM)
        except ConnectionError:  # the service has ended
            return
        inner.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        _thread.start_new_thread(copy, (inner, outer))
        _thread.start_new_thread(copy, (outer, inner))
        del inner, outer


def start(addresses: list[str], control: _socket.socket) -> None:
    _thread.stack_size(THREAD_STACK_BYTES)
    present = {"::1"}
    for address in addresses:
        host, _, port = address.replace("[", "").replace("]", "").rpartition(":")
        listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        if host not in present and not host.startswith("127."):
            add_address(listener.family, host)
            present.add(host)
        listener.bind((host, int(port)))
        listener.listen(BACKLOG)
        _thread.start_new_thread(serve, (listener, receive_socket(control, _socket.SOCK_SEQPACKET)))
