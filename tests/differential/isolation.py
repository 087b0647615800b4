"""Runs a server in a network namespace that has only loopback, where the files of a folder are served at `SITE`.

Each copy of a server therefore sees the same address, and none can call home. The namespace's first process is this
file, which imports only the standard library.
"""

import argparse
import fcntl
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

UNSHARE = ["unshare", "--map-root-user", "--net"]
SITE_PORT, SERVER_PORT = 8100, 8200
SITE = f"http://127.0.0.1:{SITE_PORT}"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolated(command, site, listener=None):
    """Connections to `listener`, a socket that the command must inherit, reach the server's `SERVER_PORT`."""
    bridge = ["--listener", str(listener.fileno())] if listener else []
    return [*UNSHARE, sys.executable, "-IS", __file__, "--site", str(site), *bridge, "--", *map(str, command)]


class _Files(SimpleHTTPRequestHandler):
    extensions_map = {".html": "text/html; charset=utf-8", "": "application/json"}

    def do_POST(self):
        """Answers with the request's body, which shows what a server made of its arguments."""
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _bridge(listener):
    while True:
        outside, _ = listener.accept()
        inside = socket.socket()
        while inside.connect_ex(("127.0.0.1", SERVER_PORT)):
            time.sleep(0.05)
        _start(_copy, outside, inside)
        _start(_copy, inside, outside)


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _start(job, *arguments):
    threading.Thread(target=job, args=arguments, daemon=True).start()


def _main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--site", required=True)
    parser.add_argument("--listener", type=int)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    _start(ThreadingHTTPServer(("127.0.0.1", SITE_PORT), partial(_Files, directory=options.site)).serve_forever)
    if options.listener:
        _start(_bridge, socket.socket(fileno=options.listener))
    return subprocess.call(options.command)


if __name__ == "__main__":
    sys.exit(_main())
