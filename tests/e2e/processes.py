"""What a gateway has started, and whether it leaves any of it behind."""

from contextlib import suppress

import psutil

from tests.rig.serving import eventually


def descendants(process):
    return set(psutil.Process(process.pid).children(recursive=True))


def stop(process):
    """SIGTERM must end it cleanly, with everything that it started."""
    started = descendants(process)
    assert started
    process.terminate()
    assert process.wait(60) == 0
    eventually(lambda: not any(map(_alive, started)), 5)


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
