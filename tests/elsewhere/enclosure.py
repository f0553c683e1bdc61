"""Run a command as an ordinary user in namespaces of its own: enclosure.py SETTINGS COMMAND...

SETTINGS is JSON: "mounts" maps paths to what replaces them, and "offline" takes the network away.

Debian's adbd gives a shell to anyone, on every interface and on vsock. A network namespace does not
hold vsock, so a seccomp filter refuses such sockets.
"""

import ctypes
import errno
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from pathlib import Path

USER_ID = 1000
_NEW_USER, _NEW_MOUNTS, _NEW_NETWORK = 0x10000000, 0x20000, 0x40000000
_BIND = 0x1000
_SET_FLAGS, _UP = 0x8914, 1
_PARENT_DEATH, _NO_NEW_PRIVILEGES, _SECCOMP, _FILTER = 1, 38, 22, 2
_SOCKET_CALL = 41  # On x86-64.

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def prctl(*arguments):
    checked(libc.prctl(*(ctypes.c_ulong(each) for each in (*arguments, 0, 0, 0, 0)[:5])))


def refuse_vsock():
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    program = [
        (load, 0, 0, 0),  # The call's number.
        (jump_if_equal, 0, 3, _SOCKET_CALL),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 0, 1, socket.AF_VSOCK),
        (give, 0, 0, 0x50000 | errno.EAFNOSUPPORT),
        (give, 0, 0, 0x7FFF0000),  # Allowed.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    prctl(_NO_NEW_PRIVILEGES, 1)
    prctl(_SECCOMP, _FILTER, ctypes.addressof(header))
    try:
        socket.socket(socket.AF_VSOCK).close()
    except OSError as fault:
        assert fault.errno == errno.EAFNOSUPPORT
    else:
        sys.exit("The filter lets vsock through.")


def main(settings, command):
    user, group = os.getuid(), os.getgid()
    checked(libc.unshare(_NEW_USER | _NEW_MOUNTS | _NEW_NETWORK * settings["offline"]))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{USER_ID} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{USER_ID} {group} 1")
    for target, source in settings["mounts"].items():
        checked(libc.mount(source.encode(), target.encode(), None, ctypes.c_ulong(_BIND), None))
    if settings["offline"]:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        refuse_vsock()
    prctl(_PARENT_DEATH, signal.SIGKILL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
