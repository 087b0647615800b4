"""Who must approve a call: the groups that its rules name, or else its tool's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gateway.policy.compiled import Policy
from gateway.policy.decisions import NAMING, Deny, Question, Reason
from gateway.policy.written.specs import REQUESTER, Registry, ToolSpec

GROUP_IN_THE_WAY = (
    f"A group is named {REQUESTER}, which also means a call's own person. An admin must rename the group, "
    "and write its new name in `approvers` wherever it is meant."
)


def quorums_for(approvers: str, quorum: int, questions: Sequence[Question]) -> dict[str, int]:
    """How many members of each group. `approvers` and `quorum` are the tool's."""
    named: dict[str, int] = {}
    for question in questions:
        if question.approvers:
            named[question.approvers] = max(question.quorum, named.get(question.approvers, 1))
    least = max((question.quorum for question in questions if not question.approvers), default=1)
    return {
        group: needed if group == REQUESTER and named else max(needed, least)
        for group, needed in (named or {approvers: quorum}).items()
    }


def with_a_group(tool: ToolSpec, questions: tuple[Question, ...]) -> tuple[Question, ...]:
    """One person is no quorum. Where rules name only the requester, a rule's quorum is of the tool's group."""
    if {question.approvers for question in questions if question.approvers} != {REQUESTER}:
        return questions
    return tuple(
        replace(each, approvers=tool.approvers, quorum=max(each.quorum, tool.quorum)) if each.quorum > 1 else each
        for each in questions
    )


def nobody_could_approve(policy: Policy, tool: ToolSpec, questions: Sequence[Question], person: str) -> Deny | None:
    needed = quorums_for(tool.approvers, tool.quorum, questions).get(REQUESTER) if questions else None
    if needed and REQUESTER in policy.snapshot.groups:
        # The policy may be from when that was a name like any other, and must not come to let people confirm.
        return Deny(Reason.NO_APPROVER, GROUP_IN_THE_WAY)
    if not needed or (person and needed == 1):
        return None
    rule = next((each.rule for each in questions if each.approvers == REQUESTER or each.quorum > 1), "")
    if person:
        return Deny(Reason.NO_APPROVER, f"It needs {needed} approvers, and only its own person may confirm it.", rule)
    message = "The person that it is made for must confirm it, and this key is in nobody's name. Use a key of theirs."
    return Deny(Reason.NO_APPROVER, message, rule)


def have_changed(answered: frozenset[str] | None, questions: Sequence[Question]) -> bool:
    """Whether a rule that chose the call's approvers no longer does, so that others must now answer its questions."""
    if not (answered and questions):
        return False
    return any(key.startswith(NAMING) for key in answered.difference(question.key for question in questions))


def naming(questions: Iterable[Question]) -> set[str]:
    """The keys of those that bear on who must approve."""
    return {question.key for question in questions if question.key.startswith(NAMING)}


def approver_groups(registry: Registry) -> set[str]:
    """All that any tool or rule names, switched on or not. `REQUESTER` can be among them."""
    of_rules = (rule.approvers for rule in registry.rules.values() if rule.approvers)
    return {*of_rules, *(tool.approvers for tool in registry.tools.values())}
