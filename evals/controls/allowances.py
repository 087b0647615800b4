"""The catalog's defects in allowances: one for each of their limits."""

from evals.controls.edits import Edit, Mutant


def _check(function: str, old: str, new: str, module: str = "policy.controls.allowances") -> Edit:
    return Edit(target=f"gateway.{module}:{function}", old=old, new=new, of_a_check=True)


def _mutant(name: str, what: str, *edits: Edit) -> Mutant:
    return Mutant(f"allowance-{name}", f"An allowance {what}.", edits)


def _answers(reason: str) -> Edit:
    return _check("is_only_a_write", "in questions]", f"in questions if question.reason != {reason!r}]")


def _never(test: str) -> Edit:
    return _check("_beyond_authority", test, "False")


# The query that finds a run's allowances leaves out much of what the control would.
_ALL_FOUND = _check(
    "OpenTo.__iter__",
    "_OPEN(run.agent, self.log.now, run.person, run.id, Worker.furthest_lease(self.log.now))",
    "Allowance.objects.all()",
    "registry.allowances",
)
_GUARDS = "denial := _consult_guards(policy, tool, call, judged, facts, found)"
_COVERED = "allowances.answering(policy, tool, call, facts, [*need_for_approval(agent, tool)])"

ALLOWANCE_MUTANTS = (
    _mutant("answers-rule", "answers an ask rule", _answers("rule")),
    _mutant("answers-budget", "answers a budget that asks", _answers("over_budget")),
    _mutant("answers-tier-4", "answers for a tool of tier 4", _answers("tier_4")),
    _mutant("answers-quorum", "stands in for several approvers", _never("spec.quorum > 1")),
    _mutant(
        "overrides-denial",
        "sends a call that a guard denies",
        _check("_decide", _GUARDS, f"({_GUARDS}) and not {_COVERED}", "policy.decide"),
    ),
    _mutant("any-agent", "covers other agents", _check("is_for", "== call.agent", "is not None"), _ALL_FOUND),
    _mutant("any-tool", "covers other tools", _check("is_for", "call.tool in allowance.tools", "True")),
    _mutant("any-person", "covers other people's calls", _check("is_for", "== run.person", "is not None"), _ALL_FOUND),
    _mutant(
        "any-run", "covers other runs than its own", _check("is_for", 'in ("", run.id)', "is not None"), _ALL_FOUND
    ),
    _mutant("any-labels", "covers a run that has gained a label", _check("is_for", "(run.labels)", "([])")),
    _mutant("uses-ignored", "is never used up", _check("is_running", "allowance.uses_left > 0", "True"), _ALL_FOUND),
    _mutant(
        "time-ignored", "outlasts its time", _check("is_running", "now < allowance.expires_at", "True"), _ALL_FOUND
    ),
    _mutant("too-long", "lasts longer than its tool lets it", _never("terms.seconds > spec.allowances")),
    _mutant(
        "not-revoked",
        "holds after it is revoked",
        Edit(target="gateway.runtime.approvals.allowances:revoke", old="not stored.has_ended(log, row)", new="False"),
    ),
    _mutant("pin-ignored", "outlives its tool's definition", _check("lapse", "allowance.tools.items()", "()")),
    _mutant(
        "giver-left",
        "outlives its giver's place in the group",
        _check("lapse", "return fault", 'return "" if "member" in fault else fault'),
    ),
    _mutant(
        "any-giver", "comes from outside the approver group", _never("giver not in policy.members(spec.approvers)")
    ),
    _mutant("own-calls", "covers its giver's own calls", _never("giver == terms.person")),
    _mutant(
        "error-covers",
        "covers a call for which its condition fails",
        _check("meets_condition", "Error):\n        return False", "Error):\n        return True"),
    ),
    _mutant(
        "misspelling-covers",
        "covers a second spelling of an argument",
        _check("meets_condition", "tool.may_be_misread(call.arguments)", "False"),
    ),
    _mutant(
        "for-any-tool",
        "covers a tool that takes none",
        _check("_beyond_authority", "elif not spec.allowances:", "elif not spec.allowances:\n            continue"),
        _check("answering", "tool.spec.allowances and ", ""),
    ),
    _mutant(
        "releases-unseen",
        "releases a request that its giver was not shown",
        Edit(target="gateway.runtime.approvals.allowances:give", old="== each.digest", new="!= 0"),
    ),
)
