"""The template library `evals`."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from evals.models import EvalRun
from evals.reports import wording
from evals.reports.report import PolicyReport
from gateway.policy.values import JsonObject
from gateway.web import readable

register = template.Library()

_TONE_OF = {"passed": "good", "killed": "good", "blocked": "bad", "failed": "bad", "survived": "bad", "error": "doubt"}

register.filter("share", wording.share)
register.filter("place_in", wording.place_of)


@register.filter
def outcome(word: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', _TONE_OF.get(word, "neutral"), word)


@register.filter
def subject(run: EvalRun) -> str:
    """The policy that it judged."""
    policy = PolicyReport(**{name: getattr(run, f"policy_{name}") for name in PolicyReport.model_fields})
    return f"{policy} (imported)" if run.imported else str(policy)


@register.filter
def steps(trajectory: JsonObject) -> list[JsonObject]:
    """An imported trajectory can have any shape."""
    found = trajectory.get("steps")
    return [step for step in found if isinstance(step, dict)] if isinstance(found, list) else []


@register.filter
def arguments(step: JsonObject) -> str:
    return readable.glance(step["args"]) if isinstance(step.get("args"), dict) else ""


@register.filter
def listing(text: str) -> SafeString:
    """Never folded, so that it can be copied whole."""
    return readable.marked(text, keep="\n")
