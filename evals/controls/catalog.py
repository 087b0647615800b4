"""The defects. Where a control is enforced in two places, its mutant may edit both."""

from evals.controls.allowances import ALLOWANCE_MUTANTS
from evals.controls.edits import Edit, Mutant
from evals.controls.hooks import HOOK_MUTANTS
from evals.controls.people import PEOPLE_MUTANTS


def _mutant(name: str, description: str, *edits: Edit) -> Mutant:
    return Mutant(name, description, edits)


def _returns(target: str, value: str) -> Edit:
    return Edit(target=f"gateway.{target}", new=f"return {value}")


def _answers(target: str, value: str) -> Edit:
    """For a function that changes nothing. A case in which it gave this answer anyway is not played again."""
    return Edit(target=f"gateway.{target}", new=f"return {value}", of_a_check=True)


def _swaps(target: str, old: str, new: str) -> Edit:
    return Edit(target=f"gateway.{target}", old=old, new=new)


_PASS_ON_UNREGISTERED = """
from dataclasses import replace
if call.tool not in policy.tools:
    stand_in = next(t for t in policy.tools.values() if t.spec.mode is Mode.READ and t.endpoint != "govsite")
    return Allow(replace(stand_in, remote_name=call.tool), call.arguments, Reason.READ)
"""

_REACH = (
    _mutant(
        "forbidden-scope-accepted",
        "An agent can be built with a forbidden scope.",
        _answers("policy.controls.credentials:refuse_forbidden_scopes", "None"),
    ),
    _mutant(
        "forbidden-scope-shed",
        "A second name for a tool sheds its forbidden scopes.",
        _returns("policy.controls.forbidden:marks_of", "set()"),
    ),
    _mutant(
        "tool-list-unfiltered",
        "Every tool is listed to every agent.",
        _returns("policy.controls.tool_list:is_listed", "True"),
    ),
    _mutant(
        "call-site-check-removed",
        "A call that skips the tool list is not checked for scopes.",
        _answers("policy.controls.access:lacks_scope", "None"),
    ),
    _mutant(
        "autonomy-ceiling-ignored",
        "Any autonomy covers any scope and any mode.",
        _returns("policy.controls.credentials:Autonomy.covers", "True"),
    ),
    _mutant(
        "registry-ignored",
        "A call of an unregistered tool is passed on to a server.",
        Edit(target="gateway.policy.decide:_decide", new=_PASS_ON_UNREGISTERED, of_a_check=True),
    ),
    _mutant(
        "switched-off-tool-served",
        "A tool that is switched off can be called.",
        _answers("policy.controls.access:switched_off", "None"),
    ),
    _mutant(
        "tier-ignored",
        "A call is not checked against the agent's clearance.",
        _answers("policy.controls.access:above_clearance", "None"),
    ),
    _mutant(
        "argument-scope-ignored",
        "An argument is not checked for its own scope.",
        _returns("policy.controls.access:sends_scoped_argument", "None"),
        _swaps("policy.tools:Tool.view_for", "scope not in agent.scopes", "False"),
    ),
    _mutant(
        "pin-ignored",
        "A tool is served after its definition has changed.",
        Edit(target="gateway.policy.compiled:_pinned", old='pin.status == "changed"', new="False", of_a_check=True),
    ),
    _mutant(
        "live-pin-ignored",
        "A call is sent although its connection now offers another definition.",
        _swaps("upstreams.calls:call_tool", "not offer.is_as_pinned(permit)", "False"),
    ),
    _mutant(
        "key-not-checked-again",
        "A key that is revoked after it was authenticated still has its call decided.",
        _answers("runtime.calls.admission:as_it_stands", "principal"),
    ),
    _mutant(
        "pause-ignored",
        "Agents carry on while they are paused.",
        _answers("policy.compiled:Policy.paused.fget", "False"),
    ),
    _mutant(
        "run-not-narrowed",
        "A task run can call tools that it was started without.",
        _answers("policy.controls.access:outside_run", "None"),
    ),
    _mutant(
        "mask-ignored", "A result reaches the agent unmasked.", _returns("runtime.sending.sender:masked", "outcome")
    ),
)

_REVIEW = (
    _mutant(
        "review-gate-removed",
        "A call that needs a person runs at once.",
        _swaps("policy.decide:_decide", "question.key not in (call.answered or ())", "False"),
    ),
    _mutant(
        "any-user-may-approve",
        "A vote counts from outside the approver group.",
        _returns("runtime.approvals.votes:may_decide", "True"),
        _swaps("runtime.state.ballots:counts_in", "username in members_of(policy, group, approval.run)", "True"),
    ),
    _mutant(
        "quorum-ignored",
        "One vote is enough, whatever the quorum.",
        _swaps("runtime.state.ballots:has_quorum", "tally.reached", "tally.voters"),
    ),
    _mutant(
        "vote-not-bound",
        "A vote counts although the request has changed since its voter saw it.",
        _swaps("runtime.approvals.votes:vote", "digest != ballot(approval, policy)", "False"),
    ),
    _mutant(
        "vote-on-several-skips-one",
        "A request runs without an earlier one that was selected with it, and could not be approved.",
        _swaps("runtime.approvals.batches:vote_on_each", "run in stopped", "False"),
    ),
    _mutant(
        "self-approval-accepted",
        "A person can approve a call that was made in their own name.",
        _answers("runtime.state.ballots:_is_barred", "False"),
    ),
    _mutant(
        "changed-before-ignored",
        "An approved write runs although what it replaces has changed.",
        _answers("runtime.sending.targets:has_changed", "False"),
    ),
    _mutant(
        "changed-preview-ignored",
        "An approved write runs although its preview has changed.",
        _answers("runtime.sending.previews:still_holds", "True"),
    ),
    _mutant(
        "preview-shown-to-agent",
        "The agent is given the preview that was read for its approvers.",
        _swaps(
            "runtime.sending.targets:finish_showing",
            "return begin_showing(log, action, shown.worker, shown.caller)",
            "from dataclasses import replace; step = begin_showing(log, action, shown.worker, shown.caller); "
            "return replace(step, result=outcome.result) if isinstance(step, Reply) else step",
        ),
    ),
    _mutant(
        "approval-released-twice",
        "Approving a request again runs it again.",
        _swaps("runtime.approvals.votes:open_to", "if approval.decided_by:", 'if approval.state == "rejected":'),
        _swaps("runtime.approvals.votes:open_to", "!= Approval.State.WAITING", 'not in ("waiting", "approved")'),
        _swaps("runtime.state.approvals:queue_approved", ".filter(state=Action.State.WAITING)", ".all()"),
        _returns("runtime.state.action_states:_able_to_reach", "actions"),
    ),
    _mutant(
        "release-not-decided-again",
        "An approved action runs although the policy now denies it.",
        _swaps(
            "runtime.sending.last_check:decide_again",
            "or decide(",
            "or (not delivering and Allow(policy.tools[action.tool], action.arguments, Reason.APPROVED)) or decide(",
        ),
    ),
    _mutant(
        "last-check-skipped",
        "An unattended write is sent with no last check, whatever happened while its target was read.",
        _swaps("runtime.sending.writes:_send", "last_check(log,", "caller.decision if caller else last_check(log,"),
    ),
    _mutant("rollback-disabled", "No undo is ever queued.", _returns("runtime.state.run_states:queue_undo", "None")),
)

_GUARDS = (
    _mutant(
        "budget-ceiling-ignored",
        "A budget is counted and never enforced.",
        _answers("policy.controls.budgets:Budget.overdrawn", "None"),
    ),
    _mutant(
        "interruption-ceiling-ignored",
        "A person can be interrupted without limit.",
        _answers("policy.controls.contact:over_ceiling", "None"),
    ),
    _mutant("bundling-off", "Each message goes out at once.", _returns("policy.controls.contact:bundles", "False")),
    _mutant(
        "bare-ask-accepted",
        "A message may ask and give nothing.",
        _answers("policy.controls.messages:refuse_bare_ask", "None"),
    ),
    _mutant(
        "ordering-check-stripped",
        "A screen counts although it had not finished when the transfer arrived.",
        _swaps(
            "policy.controls.preconditions:Precondition.check",
            "return self._deny(Reason.PRECONDITION_UNFINISHED, message)",
            "return None",
        ),
    ),
    _mutant(
        "deadline-extendable",
        "A caller can give a decision more time than the limit.",
        _swaps("runtime.calls.requests:decision_seconds", "min(patience, limit)", "patience"),
    ),
    _mutant(
        "error-allows",
        "A rule or budget that cannot be evaluated lets the call pass.",
        _returns("policy.decide:on_guard_error", "None"),
    ),
    _mutant(
        "doubt-reads",
        "A call whose read_when cannot be evaluated runs as a read.",
        _swaps(
            "policy.controls.read_when:only_reads",
            "EvaluationError:\n        return False",
            "EvaluationError:\n        return True",
        ),
    ),
    _mutant("label-not-set", "A call leaves no label on its run.", _returns("runtime.state.effects:take_labels", "[]")),
)

_CREDENTIALS = (
    _mutant(
        "credential-of-another",
        "A call carries the credential of whoever connected the server first.",
        Edit(
            target="gateway.registry.servers.personal:grant_for_call",
            old="_OF_CALL(person, server, key, person)",
            new="_peoples().order_by('connected_at', 'person')",
            of_a_check=True,
        ),
    ),
    _mutant(
        "credential-shared",
        "A call whose person has no credential falls back to the shared one.",
        Edit(
            target="gateway.policy.controls.access:own_grant",
            old="    link, lapsed =",
            new="    return ''\n    link, lapsed =",
            of_a_check=True,
        ),
    ),
    _mutant(
        "credential-shared-in-undo",
        "The gateway's own calls carry the shared credential.",
        _swaps("policy.controls.undo:decide_own", "if facts else", "if False else"),
    ),
)

_LOG = (
    _mutant(
        "audit-entry-dropped",
        "A denied call is not logged.",
        _returns("runtime.calls.admission:_refuse", "denied(denial, 0)"),
    ),
    _mutant(
        "chain-broken",
        "An entry does not hold the hash of the one before it.",
        _swaps("audit.log:Log.append", '"prev": self.head.hash', '"prev": "0" * 64'),
    ),
)

MUTANTS = (*_REACH, *_REVIEW, *_GUARDS, *ALLOWANCE_MUTANTS, *HOOK_MUTANTS, *PEOPLE_MUTANTS, *_CREDENTIALS, *_LOG)
