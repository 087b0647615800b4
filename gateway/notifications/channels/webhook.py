"""A webhook, signed as the Standard Webhooks specification has it."""

import asyncio
import base64
import hmac
import time

import httpx2
from django.conf import settings

from gateway.notifications.audience import Audience
from gateway.notifications.channels import channel
from gateway.notifications.channels.channel import EVERYONE, Undelivered
from gateway.notifications.matters import Matter
from gateway.notifications.wording import Message
from gateway.policy.values import dump
from gateway.policy.written.specs import REQUESTER


class Webhook:
    name = "webhook"

    def recipients(self, matter: Matter, audience: Audience) -> list[str]:
        return [] if matter.groups == (REQUESTER,) else [EVERYONE]

    def send(self, message: Message, recipient: str) -> None:
        body, now = dump(message.payload).encode(), int(time.time())
        headers = {
            "content-type": "application/json",
            "webhook-id": message.label,
            "webhook-timestamp": str(now),
            "webhook-signature": " ".join(sign(k, message.label, now, body) for k in settings.GOVSITE_WEBHOOK["keys"]),
        }
        try:
            status = asyncio.run(_post(settings.GOVSITE_WEBHOOK["url"], headers, body))
        except TimeoutError:
            raise Undelivered(f"GOVSITE_WEBHOOK_URL did not answer in {channel.TIMEOUT_SECONDS} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise Undelivered(f"GOVSITE_WEBHOOK_URL cannot be reached: {type(error).__name__}.") from None
        if not 200 <= status < 300:
            raise Undelivered(f"GOVSITE_WEBHOOK_URL answered HTTP {status}.", final=status == 410)


def sign(key: bytes, label: str, timestamp: int, body: bytes) -> str:
    return "v1," + base64.b64encode(hmac.digest(key, f"{label}.{timestamp}.".encode() + body, "sha256")).decode()


async def _post(url: str, headers: dict[str, str], body: bytes) -> int:
    """Asynchronous for the sake of one deadline, which a reply that trickles in cannot stretch. No body is read."""
    async with (
        httpx2.AsyncClient(timeout=None, follow_redirects=False) as client,
        asyncio.timeout(channel.TIMEOUT_SECONDS),
        client.stream("POST", url, headers=headers, content=body) as answer,
    ):
        return answer.status_code
