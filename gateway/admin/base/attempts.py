"""One run of an admin page's POST."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from django.http import HttpRequest

from gateway.policy.problems import Problem
from gateway.policy.written.sections import SECTIONS
from gateway.registry.changes import Change, Item

ATTEMPT = "govsite.attempt"


@dataclass
class Attempt:
    """A refused one is rolled back, and run again with a form that reports `problems`."""

    change: Change
    # Whether it comes from the row's own page, which shows its drift.
    whole_row: bool
    problems: list[Problem] = field(default_factory=list)
    # Those in which the page's rows appear.
    sections: Collection[str] = tuple(SECTIONS)

    @cached_property
    def drifted(self) -> set[Item]:
        return set(self.change.drift_found(self.sections))


def attempt_of(request: HttpRequest) -> Attempt:
    attempt: Attempt = request.META[ATTEMPT]
    return attempt


def problems_of(request: HttpRequest) -> list[Problem]:
    return attempt_of(request).problems if ATTEMPT in request.META else []
