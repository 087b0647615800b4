"""The catalog's defects in who is asking, and in who must approve."""

from evals.controls.edits import Edit, Mutant


def _mutant(name: str, what: str, *edits: tuple[str, str, str]) -> Mutant:
    return Mutant(name, what, tuple(Edit(target=f"gateway.{where}", old=old, new=new) for where, old, new in edits))


_QUESTION = "policy.decide:apply_rules", "rule.question)"

PEOPLE_MUTANTS = (
    _mutant(
        "rule-approvers-ignored",
        "A call goes to its tool's approvers, whomever a rule names.",
        (*_QUESTION, 'replace(rule.question, approvers=""))'),
    ),
    _mutant(
        "rule-quorum-ignored",
        "One vote is enough, whatever a rule's quorum.",
        (*_QUESTION, "replace(rule.question, quorum=1))"),
    ),
    _mutant(
        "anyone-confirms",
        "Anyone who may use an agent confirms a call that is another person's to confirm.",
        (
            "runtime.state.approvers:members_of",
            "(name,) if name and policy.may_use(name, run.agent) else ()",
            "tuple(each for g in policy.snapshot.agents[run.agent].used_by for each in policy.members(g))",
        ),
    ),
    _mutant(
        "old-approvers-count",
        "A vote counts although the rule that chose its voter no longer matches.",
        ("policy.controls.approvers:have_changed", "key.startswith(NAMING)", "False"),
    ),
)
