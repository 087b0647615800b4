"""The first process of an isolated program's namespaces:  inside.py SOCKET PORTS COMMAND...

It listens on each of PORTS, hands those sockets to the test over the Unix socket SOCKET, and runs the command.
"""

import fcntl
import socket
import struct
import subprocess
import sys

SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP = 0x8913, 0x8914, 1
IFREQ = struct.Struct("16sH22x")


def start_loopback():
    """In a new namespace every interface is down, loopback too."""
    with socket.socket() as control:
        for _, name in socket.if_nameindex():
            _, flags = IFREQ.unpack(fcntl.ioctl(control, SIOCGIFFLAGS, IFREQ.pack(name.encode(), 0)))
            if flags & IFF_UP:
                sys.exit(f"This is no new network namespace: {name} is up.")
        fcntl.ioctl(control, SIOCSIFFLAGS, IFREQ.pack(b"lo", IFF_UP))


def hand_over(descriptor, ports):
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    with socket.socket(fileno=descriptor) as test:
        socket.send_fds(test, [b"isolated"], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()


if __name__ == "__main__":
    descriptor, ports, *command = sys.argv[1:]
    start_loopback()
    hand_over(int(descriptor), map(int, ports.split()))
    sys.exit(subprocess.call(command))
