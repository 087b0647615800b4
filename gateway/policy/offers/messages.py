"""The offer for a call that has a recipient."""

import re
from collections.abc import Iterator

from gateway.policy.cel.functions import values
from gateway.policy.offers.candidates import REPEATS, Candidate, Case, listed
from gateway.policy.offers.conditions import quoted
from gateway.policy.values import Json

_AMOUNT = re.compile("amount|price|total|cost|quantity", re.IGNORECASE)
_NUMBER = re.compile(r"\D{0,4}\d[\d ,]*(\.\d{1,4})?\D{0,4}")


def same_recipient(case: Case) -> Iterator[Candidate]:
    recipients = values(case.arguments, list(case.role.kinds.recipients))
    if recipients and case.role.open:
        has_amount = _has_amount({name: case.arguments[name] for name in case.held(*case.role.kinds.recipients)})
        yield Candidate(
            kind="recipient",
            tools=(case.tool.name,),
            when=case.varying(),
            what=f"use {case.tool.name} for {listed(list(map(quoted, recipients)))} with any other wording",
            caution=case.caution(runs_code=False) or (REPEATS if has_amount else ""),
            recommended=not (case.deletes or has_amount),
        )


def _has_amount(value: Json) -> bool:
    """Any number may be one, also in text or deep down, and is then paid again with each call."""
    if isinstance(value, dict):
        return any(_AMOUNT.search(name) or _has_amount(each) for name, each in value.items())
    if isinstance(value, list):
        return any(map(_has_amount, value))
    return bool(_NUMBER.fullmatch(value)) if isinstance(value, str) else type(value) in (int, float)
