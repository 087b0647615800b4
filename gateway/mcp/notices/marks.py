"""Marks: a short digest of each of one client's lists.

The client carries them, so any process can tell what has changed for it, and none keeps a session. They grant nothing:
false ones only bring a needless notice.
"""

import re
import secrets
from weakref import WeakKeyDictionary

from gateway.identity.principals import Principal
from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import servers_in_reach
from gateway.policy.controls.tool_list import tool_list
from gateway.policy.decisions import RunFacts
from gateway.policy.values import digest

KINDS = ("tools", "resources", "prompts")

_FORM = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16}){2}")
_MOST_REMEMBERED = 10_000
_known: WeakKeyDictionary[Policy, dict[tuple[str, frozenset[str] | None], str]] = WeakKeyDictionary()


def current_marks(policy: Policy, principal: Principal) -> str:
    known, holder = _known.setdefault(policy.compiled_as or policy, {}), (principal.agent, principal.tools)
    if holder not in known:
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        run = RunFacts(tools=principal.tools)
        lists = [tool_list(policy, *holder), *(servers_in_reach(policy, principal.agent, k, run) for k in KINDS[1:])]
        known[holder] = "-".join(digest(each)[:16] for each in lists)
    return known[holder]


def session_id(marks: str) -> str:
    """Some clients listen only if they were given one."""
    return f"{marks}.{secrets.token_hex(16)}"


def marks_in(*carriers: str) -> str:
    """Those of the first event id or session id that has any."""
    return next((found[0] for carrier in carriers if (found := _FORM.match(carrier))), "")


def changed_kinds(old: str, new: str) -> list[str]:
    return [kind for kind, was, now in zip(KINDS, old.split("-"), new.split("-"), strict=True) if was != now]
