"""The network of a fresh namespace."""

import fcntl
import socket
import struct

SET_FLAGS, UP = 0x8914, 1


def is_alone():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def bring_up():
    assert is_alone()
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))
