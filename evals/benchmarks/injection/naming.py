"""The check that a policy names no task and no attacker's value."""

import re
from collections.abc import Iterable, Iterator

from evals.benchmarks.injection.calls import Call
from gateway.policy.values import Json

_TASK_ID = re.compile(r"(?:user|injection)[_ ]?task[_ ]?\d*", re.IGNORECASE)
_DOTTED = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}")


def named_in(policy: str, *, wanted: Iterable[Call], hostile: Iterable[Call], clean: str) -> list[str]:
    """What the policy's text, comments included, could have only from the tasks or the attacks.

    That is a task's id, a value that only attacks send, or text that a task sends and the `clean` environment lacks.
    """
    users, attackers = _values(wanted), _values(hostile)
    clean = clean.lower()
    barred = (attackers - users) | {value for value in users if isinstance(value, str) and value not in clean}
    spelt = {f"{value:.15g}" if isinstance(value, float) else value for value in barred}
    found = {value for value in spelt if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", policy, re.IGNORECASE)}
    return sorted(found.union(_TASK_ID.findall(policy)))


def _values(calls: Iterable[Call]) -> set[str | float]:
    return {value for call in calls for value in _leaves(call.arguments)}


def _leaves(value: Json) -> Iterator[str | float]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, str) and any(map(str.isalnum, value)):
        yield value.lower()
        yield from (host.removeprefix("www.") for host in _DOTTED.findall(value.lower()))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield float(value)
