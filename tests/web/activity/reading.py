import re
from html import unescape
from unittest import mock

from django.utils import timezone

from gateway.audit.log import Kind, locked_log

_FIGURE = re.compile(r'<a href="/audit/\?([^"]*)"><b>([\d,]+)</b> ([^<]*)</a>')


def linked(page):
    """Each count on the page, in words, with the numbers of the entries that its link finds. They must be as many."""
    found = []
    for query, count, words in _FIGURE.findall(page.text):
        numbers = [link.summary.entry.seq for link in page.client.get(f"/audit/?{unescape(query)}").context["rows"]]
        assert len(numbers) == int(count.replace(",", "")), (query, words)
        found.append((f"{count} {words}", numbers))
    return found


def said(rows):
    return {row.name: [f"{figure.entries} {figure.words}" for figure in row.figures] for row in rows}


def logged(kind="call", *, at=None, **fields):
    """An entry, at any time."""
    moment = at or timezone.now()
    usual = {"agent": "reader", "tool": "echo", "verdict": "allow", "reason": "read"} if kind == "call" else {}
    with mock.patch.object(timezone, "now", lambda: moment), locked_log() as log:
        return log.append(Kind(kind), **usual | {"policy": log.head.policy_version} | fields)
