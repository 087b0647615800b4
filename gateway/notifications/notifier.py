"""Notifications in a serving process: one thread that looks, and one for each channel that has something to send."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing

from django.db import connection

from gateway.audit.log import Kind
from gateway.audit.tail import Event, Tail
from gateway.notifications import outbox, scanner
from gateway.notifications.channels.channel import Channel
from gateway.notifications.channels.configured import channels
from gateway.notifications.sending import send_next

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
# For what no entry announces: an expiry that draws near, and an alarm.
LOOK_SECONDS = 5.0
TIDY_SECONDS = 3600
STOP_SECONDS = 3


@asynccontextmanager
async def notifying(tail: Tail) -> AsyncIterator[None]:
    """With no channel set, it starts nothing and reads nothing."""
    if not (among := channels()):
        yield
        return
    notifier = Notifier(among)
    await asyncio.to_thread(notifier.start)
    try:
        with tail.listening(notifier.notice):
            yield
    finally:
        await asyncio.to_thread(notifier.stop)


class Notifier:
    """Its threads are daemons, so a channel that hangs cannot hold up a stop. The outbox keeps what they had."""

    def __init__(self, among: Sequence[Channel]) -> None:
        self._channels = among
        self._changed, self._stopping = threading.Event(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="govsite-notifier", daemon=True)
        self._senders: dict[str, threading.Thread] = {}
        self._next_look = self._next_tidy = 0.0
        self._busy = False

    def start(self) -> None:
        # Before the first call is served, which would otherwise be taken for history.
        with closing(connection):
            scanner.begin()
        self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        self._watcher.join(STOP_SECONDS)
        for sender in list(self._senders.values()):
            sender.join(max(deadline - time.monotonic(), 0))

    def notice(self, events: list[Event]) -> None:
        if any(event.approval or event.action or event.kind == Kind.POLICY for event in events):
            self._changed.set()

    def _watch(self) -> None:
        pause = 0.0
        with closing(connection):
            while not self._stopping.wait(pause):
                began = time.thread_time()
                try:
                    self._tick()
                    # Calls share the interpreter, so under a flood of news it looks less often.
                    pause = max(TICK_SECONDS, 10 * (time.thread_time() - began))
                except Exception as error:
                    logger.error("Notifications have to wait: %s", error)
                    connection.close()
                    pause = LOOK_SECONDS

    def _tick(self) -> None:
        now = time.monotonic()
        if self._changed.is_set() or now >= self._next_look:
            self._changed.clear()
            self._next_look, self._busy = now + LOOK_SECONDS, True
            self._look()
        if self._busy:
            self._busy = outbox.waiting().filter(channel__in=[channel.name for channel in self._channels]).exists()
        if self._busy:
            self._hand_out(outbox.due())
        if now >= self._next_tidy:
            outbox.forget_old()
            self._next_tidy = now + TIDY_SECONDS

    def _look(self) -> None:
        scanner.sound_alarms(self._channels)
        try:
            if scanner.follow_log(self._channels):
                self._changed.set()
        except Exception as error:
            # What is queued must still go out: it may be the alarm about this very damage.
            logger.error("The audit log cannot be read for notifications: %s", error)
            connection.close()

    def _hand_out(self, turns: dict[str, list[str]]) -> None:
        for channel in self._channels:
            last = self._senders.get(channel.name)
            if channel.name in turns and not (last and last.is_alive()):
                sender = threading.Thread(target=self._send, args=[channel], name="govsite-sender", daemon=True)
                sender.start()
                self._senders[channel.name] = sender

    def _send(self, channel: Channel) -> None:
        try:
            with closing(connection):
                for recipient in outbox.due().get(channel.name, ()):
                    if not self._stopping.is_set():
                        send_next(channel, recipient)
        except Exception as error:
            logger.error("Notifications by %s have to wait: %s", channel.name, error)
