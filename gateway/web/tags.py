"""The template library `govsite`. Text from agents, servers and people goes through `marked`, `prose` or `readable`."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from gateway.audit.index.counts import people_in
from gateway.models import Action, Approval, Run, Vote
from gateway.policy.compiled import Policy
from gateway.runtime.jobs.erasure import ERASED
from gateway.runtime.state.ballots import Tally, tallies
from gateway.runtime.wording.actions import of_action
from gateway.runtime.wording.requests import decision_on, of_request
from gateway.runtime.wording.runs import of_run
from gateway.runtime.wording.votes import lapsed, of_vote
from gateway.runtime.wording.words import Wording, worded
from gateway.web import highlighting, readable
from gateway.web.against_log.notice import against_log

register = template.Library()

register.inclusion_tag("parts/against_log.html", takes_context=True)(against_log)
register.filter("readable", readable.readable)
register.filter("people", people_in)
register.filter("highlighted", highlighting.highlighted)
register.filter("diff_rows", highlighting.diff_rows)
register.filter("of_action", of_action)
register.filter("of_request", of_request)
register.filter("of_run", of_run)
register.filter("decision", decision_on)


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
def glance(action: Action) -> str:
    return readable.glance(action.outline, whole=not action.cut_short())


@register.filter
def no_arguments(action: Action) -> str:
    """What stands in their place. A call whose arguments are gone must not read as one that had none."""
    return "The arguments have been erased." if action.detail == ERASED else "No arguments"


@register.filter
def badge(word: object) -> SafeString:
    """Of a `Wording`, or of a bare word."""
    said = word if isinstance(word, Wording) else worded(str(word))
    return format_html('<span class="badge {}">{}</span>', said.tone, marked(said.word.replace("_", " ")))


@register.filter
def run_badge(run: Run) -> SafeString:
    return badge(of_run(run))


@register.simple_tag
def votes_said(votes: Sequence[Vote], ballot: str, tallies: Sequence[Tally]) -> list[tuple[Vote, Wording]]:
    """Only a request that waits has tallies, and only its ballot says which votes have lapsed."""
    stale = lapsed(votes, ballot if tallies else "")
    counted = {name for tally in tallies for name in tally.voters} if tallies else None
    return [(vote, of_vote(vote, has_lapsed=vote.id in stale, counted=counted)) for vote in votes]


@register.filter
def tallies_under(approval: Approval, policy: Policy) -> list[Tally]:
    return tallies(policy, approval)


@register.filter
def when(moment: datetime) -> SafeString:
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    now = timezone.now()
    if abs(moment - now) < timedelta(minutes=1):
        roughly = "just now" if moment <= now else "in under a minute"
    else:
        roughly = f"{timesince(moment, now, depth=1)} ago" if moment < now else f"in {timesince(now, moment, depth=1)}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, roughly)
