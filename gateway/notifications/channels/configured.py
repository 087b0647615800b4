"""The channels that the host's variables switch on. Nothing in the database can add one, or point one elsewhere."""

from django.conf import settings

from gateway.notifications.channels.channel import Channel
from gateway.notifications.channels.chat import Chat
from gateway.notifications.channels.mail import Mail
from gateway.notifications.channels.webhook import Webhook


def chats() -> list[Chat]:
    targets = {"": settings.GOVSITE_CHAT_URL, **settings.GOVSITE_CHAT_GROUPS}
    return [Chat(url, group) for group, url in targets.items() if url]


def channels() -> list[Channel]:
    return [*([Mail()] if settings.GOVSITE_EMAIL else []), *([Webhook()] if settings.GOVSITE_WEBHOOK else []), *chats()]
