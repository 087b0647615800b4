"""The OpenAI-compatible endpoint that a model judge and a model agent share."""

import httpx2
from django.conf import settings

from gateway.policy.values import JsonObject

TIMEOUT_SECONDS = 180
MOST_TOKENS = 2048


class ModelError(Exception):
    """The endpoint gave no usable message."""


def complete(messages: list[JsonObject], **options: object) -> JsonObject:
    """The model's next message."""
    if not (settings.GOVSITE_MODEL_URL and settings.GOVSITE_MODEL):
        raise ModelError("This case needs a model. Set GOVSITE_MODEL_URL and GOVSITE_MODEL.")
    request = {"model": settings.GOVSITE_MODEL, "messages": messages, "temperature": 0, "max_tokens": MOST_TOKENS}
    headers = {"Authorization": f"Bearer {settings.GOVSITE_MODEL_KEY}"} if settings.GOVSITE_MODEL_KEY else {}
    url = f"{settings.GOVSITE_MODEL_URL.rstrip('/')}/chat/completions"
    # The address, the key and an error's body may each hold a secret, so no message here repeats them.
    try:
        response = httpx2.post(url, json=request | options, headers=headers, timeout=TIMEOUT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise ModelError(f"GOVSITE_MODEL_URL cannot be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise ModelError(f"GOVSITE_MODEL_URL answered HTTP {response.status_code}. Check it, the model and the key.")
    try:
        return {**response.json()["choices"][0]["message"]}
    except (ValueError, LookupError, TypeError):
        raise ModelError("GOVSITE_MODEL_URL did not answer with a chat completion.") from None
