"""The processes that cases run in. They have a database in memory, no data folder, and no way to a real server."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import django
import django_stubs_ext
from cryptography.fernet import Fernet
from django.conf import settings

_LIMITS = (
    "GOVSITE_MAX_",
    "GOVSITE_MODEL",
    "GOVSITE_FORBIDDEN_SCOPES",
    "GOVSITE_CALLS_PER_MINUTE",
    "GOVSITE_DECISION_SECONDS",
    "GOVSITE_CONSENT_DAYS",
)
_MOST_WORKERS = 4


@contextmanager
def sandbox(workers: int | None = None) -> Iterator[ProcessPoolExecutor]:
    """Submit module-level functions to it, such as `playing.play`. The installation's limits hold there too."""
    limits = {name: getattr(settings, name) for name in dir(settings) if name.startswith(_LIMITS)}
    pool = ProcessPoolExecutor(
        workers or min(os.cpu_count() or 1, _MOST_WORKERS),
        # A fork would inherit the live database's connection.
        multiprocessing.get_context("spawn"),
        initializer=_enter,
        initargs=(limits,),
    )
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def is_sandbox() -> bool:
    return bool(settings.DATABASES["default"]["NAME"] == ":memory:")


def _enter(limits: dict[str, object]) -> None:
    # As the `govsite` command does.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        INSTALLED_APPS=["gateway", "django.contrib.auth", "django.contrib.contenttypes"],
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        TIME_ZONE="UTC",
        USE_I18N=False,
        GOVSITE_ENCRYPTION_KEY=Fernet.generate_key(),
        GOVSITE_LEASE_SECONDS=15,
        GOVSITE_PUBLIC_URL="https://govsite.example",
        **limits,
    )
    django_stubs_ext.monkeypatch()
    django.setup()


def _end_with_parent() -> None:
    """A pool's processes would wait for ever for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
