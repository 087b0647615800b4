"""A loopback proxy in front of the tests' PostgreSQL, which a test can cut or freeze."""

import asyncio
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    def __init__(self, url):
        self._target = urlsplit(url)
        self._mode = "open"
        self._writers = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._accept, "127.0.0.1", 0))
        account, at, _ = self._target.netloc.rpartition("@")
        netloc = f"{account}{at}127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = self._target._replace(netloc=netloc).geturl()

    def set(self, mode):
        """`cut` closes every connection, `frozen` keeps them and passes nothing, and `open` starts afresh."""
        self._run(self._set(mode))

    def close(self):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _set(self, mode):
        self._mode = mode
        while mode != "frozen" and self._writers:
            self._writers.pop().close()

    async def _stop(self):
        self._server.close()
        await self._set("cut")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    async def _accept(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection(self._target.hostname, self._target.port or 5432)
        self._writers += [writer, far_writer]
        if self._mode == "cut":
            await self._set("cut")
        await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))

    async def _pass(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                if self._mode == "open":
                    writer.write(data)
        writer.close()
