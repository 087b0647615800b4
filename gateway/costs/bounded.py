"""Work in a child process, which the system ends at a limit of time or memory.

Neither the library for expressions nor that for schemas can be interrupted, or told how much memory it may take.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from gateway.costs.ahead import Stopped, leave_lock, seconds_left
from gateway.costs.aside import AGENTS_AT_ONCE

T = TypeVar("T")

PROCESSOR_SECONDS = 20
MEMORY_MB = 200
# A child that has grown past this is not used again, as it might never give the memory back.
_KEPT_MB = 100
_LONGEST_SECONDS = 90
_NICENESS = 5
_MAIN = "import sys; sys.path[:] = sys.argv[1:]; from gateway.costs.bounded import serve; serve()"

_idle: list["subprocess.Popen[bytes]"] = []
# One more than agents can take, since pages and people's transactions need children too.
_places = threading.BoundedSemaphore(AGENTS_AT_ONCE + 1)


def bounded(work: Callable[..., T], *inputs: Any) -> T:
    """`work(*inputs)`, inside `worked_out`. All of them are pickled, and so is what it returns or raises."""
    if (seconds := min(seconds_left(), _LONGEST_SECONDS)) <= 0:
        raise Stopped("it ran out of time")
    leave_lock()
    if not _places.acquire(timeout=seconds):
        raise Stopped("it ran out of time")
    try:
        return _in_child(work, inputs, min(seconds_left(), _LONGEST_SECONDS))
    finally:
        _places.release()


def _in_child(work: Callable[..., T], inputs: tuple[Any, ...], seconds: float) -> T:
    request = pickle.dumps(inputs)
    try:
        child = _take_child()
    except OSError:
        raise Stopped("no process could be started for it") from None
    assert child.stdin and child.stdout
    reusable = False
    try:
        pickle.dump((seconds, PROCESSOR_SECONDS, work, request), child.stdin)
        child.stdin.flush()
        value, error, reusable = pickle.load(child.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        raise Stopped(_why_ended(child.wait())) from None
    finally:
        if reusable and not _idle:
            _idle.append(child)
        else:
            _end(child)
    if error:
        raise error
    return cast(T, value)


def _take_child() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        if (child := _idle.pop()).poll() is None:
            return child
        _end(child)
    # It needs none of the gateway's secrets, and must outlast a Ctrl-C while calls are finished.
    env = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "DYLD_", "TZ"))}
    return subprocess.Popen(
        [sys.executable, "-c", _MAIN, str(Path(__file__).parents[2]), *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    )


def _why_ended(status: int) -> str:
    if status == -signal.SIGALRM:
        return "it ran out of time"
    if status == -signal.SIGPROF:
        return f"it takes more than {PROCESSOR_SECONDS} s of the processor"
    return "its process failed" if status == 1 else f"it needs more than {MEMORY_MB} MB of memory"


def _end(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    with suppress(OSError), child:
        pass


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


def serve() -> None:
    """The child. Its own timers end it, so it stops even if the gateway has been killed."""
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Only Linux enforces it. Elsewhere it may be refused.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MB * 10**6,) * 2)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for timer in (signal.SIGALRM, signal.SIGPROF):
        signal.signal(timer, signal.SIG_DFL)
    with suppress(EOFError):
        while True:
            seconds, processor_seconds, work, request = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
            signal.setitimer(signal.ITIMER_PROF, processor_seconds)
            answer = _answer(work, request)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            sys.stdout.buffer.write(answer)
            sys.stdout.buffer.flush()


def _answer(work: Callable[..., Any], request: bytes) -> bytes:
    try:
        try:
            return pickle.dumps((work(*pickle.loads(request)), None, _is_small()))
        except MemoryError:
            raise
        except Exception as error:
            return pickle.dumps((None, error, _is_small()))
    except MemoryError:
        os.abort()


def _is_small() -> bool:
    """`getrusage` would count the gateway's memory, from before the child began."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() < _KEPT_MB * 10**6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < _KEPT_MB * 10**6
