"""A throwaway PostgreSQL server on a free loopback port, from the system's package.

`python -m tests.rig.postgresql COMMAND...` runs a command with GOVSITE_TEST_DATABASE_URL pointing at one.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.rig.programs import output_of, program
from tests.rig.serving import eventually, free_port


class Server:
    def __init__(self, folder, *, fsync):
        # Debian keeps these off the PATH.
        packaged = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), reverse=True)
        self._programs = Path(program("initdb", *packaged)).resolve().parent
        self._folder, self._owner = folder, {}
        password, port = secrets.token_hex(16), free_port()
        self.url = f"postgres://postgres:{password}@127.0.0.1:{port}/postgres"
        self._options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync={fsync} -c max_connections=300"
        if sys.platform == "linux":
            # After a kill it would sync its files one by one, which takes seconds.
            self._options += " -c recovery_init_sync_method=syncfs"
        Path(folder, "password").write_text(password)
        if os.geteuid() == 0:
            # It refuses to run as root.
            self._owner = {"user": "nobody", "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        options = ["-Ddata", "-Upostgres", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync"]
        output_of(self._programs / "initdb", *options, cwd=folder, **self._owner)

    def start(self):
        """As a child of this process. One that pg_ctl starts may never be reaped, and so keep its folder locked."""
        command = [self._programs / "postgres", "-Ddata", *self._options.split()]
        with Path(self._folder, "log").open("w") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._owner)
        eventually(self._answers, 120)

    def load(self, url):
        """Copy another server's database, which is much quicker than migrating."""
        dump = Path(self._folder, "dump")
        output_of(self._programs / "pg_dump", "--format=custom", "--no-sync", f"--file={dump}", url)
        output_of(self._programs / "pg_restore", "--single-transaction", "--no-owner", f"--dbname={self.url}", dump)

    def processes(self):
        return psutil.Process(self._process.pid).children()

    def kill(self, first):
        """SIGKILL for all its processes. Listing them takes a while, so those listed ahead of time go `first`."""
        psutil.Process(self._process.pid).suspend()
        for child in first:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        for child in (children := self.processes()):
            child.kill()
        # A stopped parent reaps none, so their ids stay theirs.
        eventually(lambda: all(child.status() == psutil.STATUS_ZOMBIE for child in children))
        self._process.kill()
        self._process.wait()

    def stop(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, Path(self._folder, "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


@contextmanager
def running(*, fsync=False):
    with tempfile.TemporaryDirectory(prefix="govsite-postgresql-") as folder:
        own = Server(folder, fsync=fsync)
        try:
            own.start()
            yield own
        finally:
            own.stop()


@contextmanager
def server():
    """Yields its URL."""
    with running() as own:
        yield own.url


if __name__ == "__main__":
    with server() as url:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"GOVSITE_TEST_DATABASE_URL": url}))
