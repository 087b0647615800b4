"""Serving the site with uvicorn, for `serve` and `demo`."""

import http.client
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace

import uvicorn
from django.conf import settings
from django.db import connection

from gateway.audit import alarms
from gateway.audit.fingerprints import KeysDiffer, join
from gateway.audit.log import read_head
from gateway.audit.stored import verify_head
from gateway.management.base import INTEGRITY_FAILURE, Failure
from gateway.management.connections import Connection
from gateway.management.workers import Config, Workers
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.runtime.gateway import DRAIN_SECONDS
from gateway.runtime.jobs import open_files
from gateway.telemetry.shared_counts import shared_counts
from gateway.upstreams.stdio.pinned_files import drift

CRASH = 5
# uvloop takes one connection from a listening socket in each turn of its loop, and under load a turn is long.
ACCEPTED_AT_ONCE = 16
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(host: str, port: int, workers: int = 1, on_ready: Callable[[str], None] | None = None) -> None:
    """Blocks until SIGINT or SIGTERM. `on_ready` is called in a thread, with the address, once `/healthz` answers."""
    check_integrity()
    connection.close()
    open_files.raise_limit()
    config = Config(
        "govsite.asgi:application",
        workers=workers,
        lifespan="on",
        http=Connection,
        ws="websockets-sansio",
        ws_max_size=4096,
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=settings.GOVSITE_TRUSTED_PROXIES,
        # Longer than clients and proxies keep an idle connection, so that none sends a call into a closing one.
        timeout_keep_alive=75,
        timeout_lame_duck=settings.GOVSITE_STOP_DELAY_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    stopped = threading.Event()
    with _listen(host, port) as listener, ExitStack() as copies:
        if on_ready:
            bound, port = listener.getsockname()[:2]
            address = (_LOOPBACK_OF.get(bound, bound), port)
            threading.Thread(target=_announce, args=(*address, on_ready, stopped), daemon=True).start()
        try:
            _run(config, [listener, *(copies.enter_context(listener.dup()) for _ in range(ACCEPTED_AT_ONCE - 1))])
        finally:
            stopped.set()


def check_integrity() -> None:
    if not (at_head := verify_head(read_head())):
        alarms.record_part_check(at_head)
        raise Failure(f"The audit log does not verify. {at_head.fault} Run `govsite audit verify`.", INTEGRITY_FAILURE)
    try:
        join("serve")
    except KeysDiffer as error:
        raise Failure(str(error), INTEGRITY_FAILURE) from None
    try:
        policy = current_policy()
    except PolicyTampered as error:
        alarms.record_part_check(replace(at_head, fault=str(error)))
        raise
    for name, server in policy.snapshot.servers.items():
        if server.active and (drifted := drift(server.pinned_files, server.cwd)):
            raise Failure(f"Server {name} {drifted}.", INTEGRITY_FAILURE)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, UnicodeError) as error:
        raise Failure(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Each connection inherits it. Linux then drops one whose client has stopped reading, or has vanished.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, settings.GOVSITE_CLIENT_SECONDS * 1000)
    return listener


def _run(config: uvicorn.Config, listeners: list[socket.socket]) -> None:
    if config.workers > 1:
        with shared_counts() if settings.GOVSITE_METRICS_TOKEN else nullcontext():
            Workers(config, sockets=listeners).run()
        return
    server = uvicorn.Server(config)
    # After a clean shutdown uvicorn raises the signal again, which would make it look like a crash.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, SystemExit):
        server.run(sockets=listeners)
    if not server.started:
        raise Failure("The gateway did not start.", CRASH)


def _announce(host: str, port: int, on_ready: Callable[[str], None], stopped: threading.Event) -> None:
    while not _healthy(host, port):
        if stopped.wait(0.1):
            return
    on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")


def _healthy(host: str, port: int) -> bool:
    with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(host, port)) as probe:
        probe.request("GET", "/healthz")
        return probe.getresponse().status == 200
    return False
