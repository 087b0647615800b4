"""The OpenAI-compatible endpoint that a model judge and a model agent share."""

import re

import httpx2
from django.conf import settings

from gateway.policy.values import JsonObject

TIMEOUT_SECONDS = 180
MOST_TOKENS = 2048
# A model's reasoning counts towards its limit.
MOST_TOKENS_WITH_REASONING = 16384

# Reasoning models refuse `max_tokens`, `temperature` or both, and other endpoints ignore or refuse the newer name for
# the limit. Each words its refusal differently, so these are tried in turn.
_PARAMETERS: tuple[JsonObject, ...] = (
    {"max_tokens": MOST_TOKENS, "temperature": 0},
    {"max_completion_tokens": MOST_TOKENS_WITH_REASONING, "temperature": 0},
    {"max_tokens": MOST_TOKENS},
    {"max_completion_tokens": MOST_TOKENS_WITH_REASONING},
)
_REFUSED = (400, 422)
_INLINE_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)

# What last worked, by address and model.
_accepted: dict[tuple[str, str], JsonObject] = {}


class ModelError(Exception):
    """The endpoint gave no usable message."""


def complete(messages: list[JsonObject], **options: object) -> JsonObject:
    """The model's next message."""
    if not (settings.GOVSITE_MODEL_URL and settings.GOVSITE_MODEL):
        raise ModelError("This case needs a model. Set GOVSITE_MODEL_URL and GOVSITE_MODEL.")
    request = {"model": settings.GOVSITE_MODEL, "messages": messages} | options
    model = settings.GOVSITE_MODEL_URL, settings.GOVSITE_MODEL
    first = _accepted.get(model, _PARAMETERS[0])
    for parameters in (first, *(each for each in _PARAMETERS if each != first)):
        if (response := _post(parameters | request)).status_code not in _REFUSED:
            break
    message = _message_in(response)
    if message is None and parameters.get("max_tokens") == MOST_TOKENS:
        parameters = parameters | {"max_tokens": MOST_TOKENS_WITH_REASONING}
        message = _message_in(_post(parameters | request))
    if message is None:
        raise ModelError(f"The model used up {MOST_TOKENS_WITH_REASONING:,} tokens on reasoning. Choose another.")
    _accepted[model] = parameters
    return message


def _post(request: JsonObject) -> httpx2.Response:
    headers = {"Authorization": f"Bearer {settings.GOVSITE_MODEL_KEY}"} if settings.GOVSITE_MODEL_KEY else {}
    url = f"{settings.GOVSITE_MODEL_URL.rstrip('/')}/chat/completions"
    # The address, the key and an error's body may each hold a secret, so no message in this module repeats them.
    try:
        return httpx2.post(url, json=request, headers=headers, timeout=TIMEOUT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise ModelError(f"GOVSITE_MODEL_URL cannot be reached ({type(error).__name__}).") from None


def _message_in(response: httpx2.Response) -> JsonObject | None:
    """None if the model reached its limit before it began to answer."""
    if not response.is_success:
        raise ModelError(f"GOVSITE_MODEL_URL answered HTTP {response.status_code}. Check it, the model and the key.")
    try:
        choice = response.json()["choices"][0]
        message = {**choice["message"]}
    except (ValueError, LookupError, TypeError):
        raise ModelError("GOVSITE_MODEL_URL did not answer with a chat completion.") from None
    if isinstance(message.get("content"), str):
        message["content"] = _INLINE_REASONING.sub("", message["content"])
    answered = message.get("content") or message.get("tool_calls")
    return message if answered or choice.get("finish_reason") != "length" else None
