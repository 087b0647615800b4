"""Runs a program that would call home, in a network namespace that has nothing but loopback.

It gets none of this process's environment, and reaches only the test's own servers.
Where namespaces cannot be had, the test fails before the program starts.
"""

import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from tests.agents import inside

# The user namespace lets anyone make the others. The process namespace ends whatever the program leaves running.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]


class Sandbox:
    """A `home`, and a `project` folder to work in."""

    def __init__(self, folder):
        self.folder = folder
        self.home, self.project, self.bin, self.tmp = (folder / name for name in ("home", "project", "bin", "tmp"))
        for each in (self.home, self.project, self.bin, self.tmp):
            each.mkdir(parents=True)

    def write(self, path, text):
        """`path` is relative to `home`."""
        (path := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    @contextmanager
    def start(self, command, *, env, ports):
        """Yields the Program. `ports` maps each port that it may use to the address of the server behind it."""
        assert Path(command[0]).is_absolute(), "A program from PATH would be the machine's own copy."
        assert shutil.which(UNSHARE[0]), "Isolation needs Linux, and unshare from util-linux."
        path = os.pathsep.join([str(self.bin), os.defpath])
        env = {"HOME": str(self.home), "TMPDIR": str(self.tmp), "PATH": path, "LANG": "C.UTF-8", **env}
        log = self.folder / "output"
        ours, theirs = socket.socketpair()
        with ExitStack() as stack:
            stack.enter_context(ours)
            with theirs, log.open("wb") as output:
                first = [sys.executable, "-IS", inside.__file__, str(theirs.fileno()), " ".join(map(str, ports))]
                process = subprocess.Popen(
                    [shutil.which(UNSHARE[0]), *UNSHARE[1:], *first, *command],
                    cwd=self.project,
                    env=env,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
            stack.enter_context(process)
            stack.callback(process.kill)
            program = Program(process, log)
            isolated, listeners, _, _ = socket.recv_fds(ours, 16, len(ports))
            assert isolated, f"No network namespace could be made, so nothing was run. {program.output}"
            for listener, url in zip(listeners, ports.values(), strict=True):
                stack.enter_context(_bridge(socket.socket(fileno=listener), urlsplit(url).port))
            yield program


class Program:
    def __init__(self, process, log):
        self.process, self.log = process, log

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def finish(self, seconds=90):
        """What it printed, once it has succeeded."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        assert self.process.returncode == 0, f"Its exit code is {self.process.returncode}.\n{self.output}"
        return self.output


@contextmanager
def _bridge(listener, port):
    """Joins each connection to a socket inside the namespace with one to a loopback port outside it."""

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=_relay, args=(listener.accept()[0], port), daemon=True).start()

    with listener:
        (thread := threading.Thread(target=accept)).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def _relay(inner, port):
    with suppress(OSError), inner, socket.create_connection(("127.0.0.1", port)) as outer:
        while True:
            for source in select.select([inner, outer], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (outer if source is inner else inner).sendall(data)
