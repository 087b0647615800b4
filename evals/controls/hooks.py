"""The catalog's defects in what a client's hook is told about the client's own tools."""

from evals.controls.edits import Edit, Mutant


def _edit(target: str, old: str, new: str, *, of_a_check: bool = False) -> Edit:
    return Edit(target=f"gateway.{target}", old=old, new=new, of_a_check=of_a_check)


_OBSERVE_REPORT = """
from gateway.models import Observation
from gateway.models.sealing import seal
for awaited in AwaitedReport.objects.filter(use=use):
    evidence = seal({"args": {}, "result": outcome.result})
    Observation.objects.filter(seq=awaited.seq).update(finished_at=log.now, evidence=evidence)
"""

HOOK_MUTANTS = (
    Mutant(
        "hook-approval-reused",
        "An approval lets a client's own tool through again.",
        (
            _edit(
                "runtime.sending.reported:await_report",
                'action_states.move(action, Action.State.UNREPORTED, finished_at=log.now, worker="", collected=True)',
                'Action.objects.filter(id=action.id).update(state=Action.State.QUEUED, worker="")',
            ),
        ),
    ),
    Mutant(
        "hook-fails-open",
        "A hook is told to go ahead when the gateway could not decide.",
        (
            _edit(
                "mcp.hooks:answer_of",
                '"allow": isinstance(reply, GoAhead)',
                '"allow": isinstance(reply, GoAhead) or reply.reason.startswith("evaluation_")',
                of_a_check=True,
            ),
        ),
    ),
    Mutant(
        "hook-passes-unknown-tool",
        "A hook lets a tool pass that the policy lacks.",
        (
            _edit(
                "policy.hooks.names:is_gateways",
                "",
                "return registered_as(policy, agent, client, name) not in policy.tools",
                of_a_check=True,
            ),
        ),
    ),
    Mutant(
        "hook-report-is-evidence",
        "A client's report meets a precondition.",
        (_edit("runtime.sending.reported:record_report", "", _OBSERVE_REPORT),),
    ),
    Mutant(
        "hook-wrong-entrance",
        "A client's own tool can be called over MCP.",
        (_edit("runtime.calls.letting_through:at_its_entrance", "(hook or tool.client)", "hook", of_a_check=True),),
    ),
)
