"""What every way of sending has in common."""

from typing import Protocol

from gateway.notifications.audience import Audience
from gateway.notifications.matters import Matter
from gateway.notifications.wording import Message

TIMEOUT_SECONDS = 10
# The recipient of a channel that people share.
EVERYONE = ""


class Undelivered(Exception):
    """Its text is logged and shown, so it quotes no address, reply or library's error: each can hold a secret."""

    def __init__(self, text: str, *, final: bool = False) -> None:
        super().__init__(text)
        self.final = final


class Channel(Protocol):
    name: str

    def recipients(self, matter: Matter, audience: Audience) -> list[str]: ...
    def send(self, message: Message, recipient: str) -> None: ...
