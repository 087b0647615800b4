"""The template library `govsite`. Text from agents, servers and people goes through `marked`, `prose` or `readable`."""

from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from gateway.models import Action, Run
from gateway.runtime.jobs.erasure import ERASED
from gateway.web import highlighting, readable

register = template.Library()

# The stylesheet gives each tone a symbol as well as a colour. Any other word is neutral.
_TONES = {
    "good": ("allow", "approved", "done", "completed", "undone", "up", "rolled_back", "active", "connected"),
    "open": ("ask", "running", "waiting", "staged", "queued", "bundled", "sending", "applying", "awaiting_review"),
    "bad": ("deny", "rejected", "refused", "failed", "down", "lapsed"),
    "doubt": ("unknown", "interrupted", "conflict", "withheld", "rollback_incomplete"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}

register.filter("readable", readable.readable)
register.filter("glance", readable.glance)
register.filter("highlighted", highlighting.highlighted)
register.filter("diff_rows", highlighting.diff_rows)


@register.filter
def marked(text: object) -> SafeString:
    return readable.marked(str(text))


@register.filter
def lines(text: object) -> SafeString:
    """All of them, with none folded away."""
    return readable.marked(str(text), "\n")


@register.filter
def prose(text: object) -> SafeString:
    return readable.prose(str(text))


@register.filter
def no_arguments(action: Action) -> str:
    """What stands in their place. A call whose arguments are gone must not read as one that had none."""
    return "The arguments have been erased." if action.detail == ERASED else "No arguments"


@register.filter
def badge(word: object) -> SafeString:
    tone = _TONE_OF.get(str(word), "neutral")
    return format_html('<span class="badge {}">{}</span>', tone, marked(str(word).replace("_", " ")))


@register.filter
def run_badge(run: Run) -> SafeString:
    """A run stays `completed` until all of it is undone, which must not look like success."""
    return badge("rollback_incomplete" if run.rollback_by and run.state == Run.State.COMPLETED else run.state)


@register.filter
def when(moment: datetime) -> SafeString:
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    now = timezone.now()
    if abs(moment - now) < timedelta(minutes=1):
        roughly = "just now" if moment <= now else "in under a minute"
    else:
        roughly = f"{timesince(moment, now, depth=1)} ago" if moment < now else f"in {timesince(now, moment, depth=1)}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, roughly)
