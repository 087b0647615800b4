"""Real `govsite serve` processes, forked from one that has done the imports, which take seconds."""

import gc
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

_SLOW_IMPORTS = (
    *("govsite.asgi", "govsite.urls", "govsite.schema", "gateway.management.commands.serve"),
    *("gateway.runtime.jobs.periodic", "httpcore2", "encodings.idna", "uvicorn.loops.uvloop", "uvicorn.lifespan.on"),
    *("uvicorn.protocols.http.auto", "uvicorn.protocols.websockets.websockets_sansio_impl"),
)


class Gateway:
    def __init__(self, forks):
        self._forks = forks
        print(file=forks.stdin, flush=True)
        self._pid, self.alive = int(forks.stdout.readline()), True
        announced = forks.stdout.readline()
        assert announced.startswith("Dashboard:"), f"serve did not start: {announced}"
        self.url = announced.split()[1].rstrip("/")
        forks.stdout.readline()

    def kill(self):
        self.alive = False
        os.kill(self._pid, signal.SIGKILL)
        assert int(self._forks.stdout.readline()) == -signal.SIGKILL, "The gateway had died by itself"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.alive:
            self.kill()


@contextmanager
def fork_server(env):
    """Yields a function that starts a gateway. One runs at a time."""
    command = [sys.executable, "-m", __name__]
    options = {"cwd": Path(__file__).parents[2], "env": env | {"DJANGO_SETTINGS_MODULE": "govsite.settings"}}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options) as forks:
        yield lambda: Gateway(forks)


def _warm_up():
    """What each child would otherwise load or compile as it starts, or for its first page."""
    from django.conf import settings
    from django.db.migrations.loader import MigrationLoader
    from django.template.loader import get_template
    from django.urls import reverse

    MigrationLoader(None)
    reverse("admin:index")
    for folder in settings.TEMPLATES[0]["DIRS"]:
        for template in folder.rglob("*.html"):
            get_template(str(template.relative_to(folder)))


def _fork_for_each_line():
    """Nothing here opens the database or starts a thread, so a child inherits only code."""
    from govsite.console import main

    for module in _SLOW_IMPORTS:
        import_module(module)
    _warm_up()
    gc.freeze()
    while sys.stdin.readline():
        if (child := os.fork()) == 0:
            print(os.getpid(), flush=True)
            sys.exit(main(["serve", "--port", "0"]))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _fork_for_each_line()
