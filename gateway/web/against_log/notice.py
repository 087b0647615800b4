"""The template tag `against_log`, which warns where the rows on a page differ from the log."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Model

from gateway.models import Action
from gateway.web.against_log import actions, allowances, requests, runs
from gateway.web.against_log.comparing import Difference

MOST_LISTED = 10

# A row, or several rows or ids.
Shown = Model | Iterable[Model | str] | None


def against_log(context: Any, *, whole: bool = False, **shown: Shown) -> dict[str, Any]:
    """`shown` has `requests`, `actions`, `runs` or `allowances`. `whole` is for a page that shows results too."""
    ids = {
        name: [str(row) for row in ([rows] if isinstance(rows, Model) else rows or ())] for name, rows in shown.items()
    }
    found = differences(ids, results=whole)
    differing = [each for each in found if not each.unchecked]
    return {
        "viewer": context.get("viewer"),
        "differences": differing[:MOST_LISTED],
        "more": len(differing[MOST_LISTED:]),
        "unchecked": list(dict.fromkeys(each.what for each in found if each.unchecked and whole)),
    }


def differences(ids: dict[str, list[str]], *, results: bool) -> list[Difference]:
    """Rows and entries are not read at one moment. What a change in between brought about does not come up twice."""
    first = set(_compare(ids, results))
    return [each for each in _compare(ids, results) if each in first] if first else []


def _compare(ids: dict[str, list[str]], results: bool) -> list[Difference]:
    comparers = {
        "requests": lambda some: requests.differences(some, results=results),
        "actions": lambda some: actions.differences(actions.read(Action.objects.filter(id__in=some))),
        "runs": runs.differences,
        "allowances": allowances.differences,
    }
    return [difference for name, some in ids.items() if some for difference in comparers[name](some)]
