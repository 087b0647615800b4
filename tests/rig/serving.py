"""The gateway on a loopback port: in a thread, which is quick, or as the real command in a process."""

import asyncio
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

import httpx2
import uvicorn


def eventually(check, seconds=15):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"Still {value!r} after {seconds} s"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Prompt(uvicorn.Server):
    """Uvicorn's own sleeps for a tenth of a second at a time, twice or more on its way out."""

    stop = None

    async def main_loop(self):
        self.stop = partial(asyncio.get_running_loop().call_soon_threadsafe, (stopping := asyncio.Event()).set)
        if not await self.on_tick(0):
            await stopping.wait()

    async def shutdown(self, sockets=None):
        for listener in self.servers:
            listener.close()
        # A connection that was accepted a moment ago is not listed yet.
        await asyncio.sleep(0.002)
        for connection in list(self.server_state.connections):
            connection.shutdown()
        while self.server_state.connections or self.server_state.tasks:
            await asyncio.sleep(0.002)
        await self.lifespan.shutdown()


@contextmanager
def in_thread():
    from govsite.asgi import application

    config = uvicorn.Config(application, port=0, lifespan="on", log_config=None, ws="websockets-sansio")
    server = _Prompt(config)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.stop or not thread.is_alive())
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        if server.stop:
            server.stop()
        thread.join()


@contextmanager
def in_process(env, *arguments, port=None):
    """Yields the process, with its address as `url`."""
    port = port or free_port()
    command = [sys.executable, "-m", "govsite", "serve", "--port", str(port), *arguments]
    with subprocess.Popen(command, env=env) as process:
        try:
            process.url = f"http://127.0.0.1:{port}"
            eventually(lambda: process.poll() is not None or _ready(process.url), 60)
            assert process.poll() is None, f"serve exited with {process.returncode}"
            yield process
        finally:
            process.terminate()


def _ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/healthz", verify=False, trust_env=False).is_success
    return False
