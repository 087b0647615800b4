"""The offer for a call that has a recipient."""

from collections.abc import Iterator

from gateway.policy.cel.functions import values
from gateway.policy.offers.candidates import REPEATS, Candidate, Case, listed
from gateway.policy.offers.conditions import quoted


def same_recipient(case: Case) -> Iterator[Candidate]:
    recipients = values(case.arguments, list(case.role.kinds.recipients))
    if recipients and case.role.open:
        # A number may be an amount, which is paid again with each call.
        has_amount = any(type(case.arguments[name]) in (int, float) or "amount" in name for name in case.held())
        yield Candidate(
            kind="recipient",
            tools=(case.tool.name,),
            when=case.varying(),
            what=f"use {case.tool.name} for {listed(list(map(quoted, recipients)))} with any other wording",
            caution=case.caution(runs_code=False) or (REPEATS if has_amount else ""),
            recommended=not (case.deletes or has_amount),
        )
