"""A throwaway PostgreSQL server on a free loopback port, from the system's package.

`python -m tests.rig.postgresql COMMAND...` runs a command with GOVSITE_TEST_DATABASE_URL pointing at one.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.rig.programs import output_of, program
from tests.rig.serving import free_port


@contextmanager
def server():
    """Yields its URL."""
    # Debian keeps these off the PATH.
    packaged = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), reverse=True)
    programs = Path(program("initdb", *packaged)).resolve().parent
    with tempfile.TemporaryDirectory(prefix="govsite-postgresql-") as folder:
        password, port, owner = secrets.token_hex(16), free_port(), {}
        Path(folder, "password").write_text(password)
        if os.geteuid() == 0:
            # It refuses to run as root.
            owner = {"user": "nobody", "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")

        def run(name, *arguments):
            output_of(programs / name, "-D", "data", *arguments, cwd=folder, **owner)

        run("initdb", "-Upostgres", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off -c max_connections=300"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield f"postgres://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


if __name__ == "__main__":
    with server() as url:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"GOVSITE_TEST_DATABASE_URL": url}))
