"""What expressions see of a tool's result."""

import json
from typing import NoReturn

from gateway.policy.values import Json, JsonObject


def value_of(result: JsonObject) -> Json:
    """The structured content, or else the text parsed as JSON, or else the text itself."""
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    text = "\n".join(part["text"] for part in result.get("content", ()) if part.get("type") == "text")
    try:
        return json.loads(text.removeprefix("\N{BYTE ORDER MARK}"), parse_constant=_refuse, parse_float=_finite)
    except (ValueError, RecursionError):
        return text


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    return float(text) if abs(float(text)) < float("inf") else _refuse(text)
