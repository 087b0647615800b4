"""Values, and differences between them, as a page shows them: as text, with nothing hidden."""

import difflib
import json
from collections.abc import Callable

from django.contrib import admin
from django.db.models import Model
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from gateway.policy.values import Json, JsonObject
from gateway.policy.visible import visible

_LINE_CLASSES = {"+": "added", "-": "removed", "@": "gap"}


def block(value: Json) -> SafeString:
    text = visible(value, keep="\n") if isinstance(value, str) else "\n".join(_lines(value))
    return format_html('<pre class="value">{}</pre>', text)


def column(name: str, label: str = "") -> Callable[[Model], str]:
    """A read-only field that shows a JSON or free-text column."""

    @admin.display(description=label or name.replace("_", " "))
    def show(row: Model) -> str:
        value = getattr(row, name)
        return "-" if value in (None, "", [], {}) else block(value)

    show.__name__ = f"shown_{name}"
    return show


def diff(old: Json, new: Json) -> SafeString:
    lines = list(difflib.unified_diff(_lines(old), _lines(new), lineterm="", n=4))[3:]
    rows = ((_LINE_CLASSES.get(line[0], "same"), "…" if line[0] == "@" else line) for line in lines)
    return format_html('<pre class="value diff">{}</pre>', format_html_join("", '<span class="{}">{}\n</span>', rows))


def badge(text: str, tone: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone, visible(text))


def noting_off(name: object, active: bool) -> str:
    return str(name) if active else f"{name} (off)"


def without_secrets(document: JsonObject) -> JsonObject:
    """A snapshot without its sealed secrets and its keys' digests."""
    keys = {name: key | {"digest": "…"} for name, key in document.get("keys", {}).items()}
    return document | {"secrets": dict.fromkeys(document.get("secrets", {}), "…"), "keys": keys}


def _lines(value: Json) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return visible(value, keep="\n").splitlines()
    text = json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True, default=str)
    return visible(text, keep="\n").split("\n")
