"""Going through the log in order, and deciding each call, edit and release again."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from django.conf import settings

from evals.replay.allowances import PastAllowances, with_people_of
from evals.replay.doubts import doubts
from evals.replay.outbox import Message, Outbox
from evals.replay.past import Past, PastRun
from evals.replay.people import PastPeople
from evals.replay.records import Record, records
from evals.replay.report import Doubt, Report, Ruling
from evals.replay.sends import Sends
from gateway.audit.log import Kind
from gateway.models import Action, Run
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.controls.contact import over_ceiling
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.resources import FIND, decide_resource, resources_as_tools
from gateway.policy.decide import decide, mend, out_of_reach
from gateway.policy.decisions import Allow, Ask, Call, Charge, Decision, Deny, Reason

REPEATS = (Reason.JOINED, Reason.COLLECTED, Reason.REJECTED)
# Decisions that the gateway makes whatever the policy says.
NOT_THE_POLICYS: dict[str, str] = {
    Reason.PAUSED: "all agents paused",
    Reason.RATE_LIMITED: "rate limit",
    Reason.TOO_MANY_WAITING: "too many waiting",
    Reason.DEADLINE_EXCEEDED: "deadline",
    Reason.INVALID_KEY: "key no longer valid",
    Reason.NOT_CONNECTED: "server not connected",
    Reason.EVALUATION_ERROR: "fault in the gateway",
    Reason.NOT_SENT: "tool changed under the call",
    **dict.fromkeys(REPEATS, "repeat of an earlier request"),
}
_STAGED = Ruling(Ask.verdict, Reason.STAGED, "")


def replay(policy: Policy, *, since: datetime | None = None, agent: str = "") -> Report:
    """`since` and `agent` narrow the report. The whole log is still read, as budgets and runs reach back."""
    replayer = Replayer(policy, Report(since, agent))
    for record in records():
        replayer.take(record)
    return replayer.report


class Replayer:
    def __init__(self, policy: Policy, report: Report) -> None:
        self.policy, self.report, self.past = policy, report, Past()
        self._sends, self._outbox = Sends(policy, self.past), Outbox(self.past)
        self._allowances, self._people = PastAllowances(), PastPeople()
        # Actions that wait under the draft too. `answered` is what approvers see, or None if that is not known.
        self._asked: dict[str, Call] = {}
        # Actions that really waited in a bundle.
        self._bundled: set[str] = set()
        # What a run takes on by collecting a request's result.
        self._labels: dict[str, set[str]] = defaultdict(set)

    def take(self, record: Record) -> None:
        kind = record.role
        if self._outbox:
            released = {record["action"], *record["messages"]} if kind == Kind.RELEASE else set()
            for due in self._outbox.take_due(record.at, released):
                self._deliver(*due)
        match kind:
            case Kind.CALL | Kind.RELEASE | Kind.EDIT:
                self._decision(record)
            case Kind.POLICY:
                self._people.note(record)
                for budget, version in self.policy.snapshot.recounts.items():
                    if version == record["policy"]:
                        self.past.recount(budget)
            case Kind.OUTCOME:
                self._sends.settle(record)
            case Kind.ACTION:
                self._outbox.cancel(record["action"])
            case Kind.APPROVAL:
                self._allowances.note_release(record)
                self._submit_plan(record)
            case Kind.ALLOWANCE if record["event"] == "given":
                self.policy = with_people_of(record, self.policy)
                self._allowances.give(self.policy, record)
            case Kind.ALLOWANCE if record["event"] != "used":
                self._allowances.end(record["approval"])
            case Kind.RUN if record["review"]:
                tools = frozenset(record["tools"]) if "tools" in record.fields else None
                self.past.runs[record["run"]] = PastRun(record["run"], tools, record["review"] == Run.Review.TOGETHER)
            case Kind.RUN if record["follows"]:
                self.past.run(record["run"]).labels.update(*(self.past.run(each).labels for each in record["follows"]))
            case Kind.RUN if record["state"] == Run.State.COMPLETED:
                self.past.runs.pop(record["run"], None)

    def _decision(self, record: Record) -> None:
        action, kind, run = record["action"], record.role, self.past.run(record["run"])
        run.person, run.groups = self._people.behind(record)
        if kind == Kind.RELEASE and action in self._bundled:
            self._bundled.difference_update([action], record["messages"])
            self.report.pass_over(record, "delivery of a bundle")
        elif record["tool"] == CHECK_APPROVAL["name"]:
            self.report.pass_over(record, "check on a request")
            if record["verdict"] == Allow.verdict:
                request = record["approval"] or (record.payload() or {}).get("id", "")
                run.labels.update(self._labels.get(request, ()))
        elif what := NOT_THE_POLICYS.get(record.own_reason):
            self.report.pass_over(record, what)
        elif came_by_mcp(self.policy, record):
            self.report.pass_over(record, "call of a client's own tool over MCP")
        elif record["method"]:
            self._judge_resource(record)
        elif kind == Kind.CALL:
            self._bundled.update([action] if record["bundle"] else [])
            self._judge(record)
        elif (asked := self._asked.pop(action, None)) is None:
            self.report.pass_over(record, "approval that the draft would not have asked for")
        elif kind == Kind.EDIT:
            self._judge(record, replace(asked, answered=frozenset(), charged=False))
        else:
            self._judge(record, asked)

    def _judge(self, record: Record, asked: Call | None = None) -> None:
        run, arguments = self.past.run(record["run"]), record.payload()
        released = self._allowances.released(record)
        facts, given = self.past.facts(run, record.at), arguments or {}
        call = replace(asked, arguments=given) if asked else Call(record["agent"], record["tool"], given)
        if released or not (asked or run.staged):
            call, facts = replace(call, answered=None), replace(facts, allowances=self._allowances.open_to(record))
        decision: Decision | None
        if arguments is None:
            decision = out_of_reach(self.policy, call.agent, call.tool, facts.run)
        else:
            call = mend(self.policy, call, depth=settings.GOVSITE_MAX_JSON_DEPTH)
            decision = decide(self.policy, call, facts)
            if record.role == Kind.RELEASE and call.answered is None and not released:
                decision = decide(self.policy, _seen(call, decision), self.past.facts(run, record.at))
        if decision is None:
            self._assume(record, run, call, f"its arguments were {record.loss}")
        elif isinstance(decision, Ask) and self._allowances.is_unknown(record):
            self._assume(record, run, call, Doubt.CONDITION_ERASED)
        elif doubt := next(doubts(self.policy, self.past, run, record, decision), ""):
            self._assume(record, run, call, doubt)
        else:
            self._follow(record, run, call, decision)

    def _judge_resource(self, record: Record) -> None:
        if record["tool"] in FIND or record["method"] in FIND.values():
            self.report.pass_over(record, "search for the server of a resource or prompt")
            return
        run, arguments, policy = self.past.run(record["run"]), record.payload(), resources_as_tools(self.policy)
        run.person, call = record["person"], Call(record["agent"], record["tool"], arguments or {})
        decision = decide_resource(self.policy, call, self.past.facts(run, record.at))
        lost = f"its arguments were {record.loss}" if arguments is None else ""
        if call.tool in policy.tools and (doubt := lost or next(doubts(policy, self.past, run, record, decision), "")):
            self.report.cannot_judge(record, doubt)
            if record["verdict"] == Allow.verdict:
                run.labels.update(policy.tools[call.tool].spec.labels)
            return
        self.report.compare(record, Ruling(decision.verdict, decision.reason, decision.rule))
        if isinstance(decision, Allow):
            self._sends.accept(run, decision, record.at)

    def _follow(self, record: Record, run: PastRun, call: Call, decision: Decision) -> None:
        if isinstance(decision, Deny):
            self.report.compare(record, Ruling(decision.verdict, decision.reason, decision.rule))
            return
        staged = record.role == Kind.CALL and run.staged and decision.tool.spec.mode is not Mode.READ
        if staged and decision.tool.client:
            self.report.compare(record, Ruling(Deny.verdict, Reason.CANNOT_WAIT, ""))
            return
        self.report.compare(record, _STAGED if staged else Ruling(decision.verdict, decision.reason, decision.rule))
        if staged or isinstance(decision, Ask) or record.role == Kind.EDIT:
            self._asked[record["action"]] = _seen(call, decision)
        elif decision.queued:
            self._sends.accept(run, decision, record.at)
            same = record["bundle"] and Action.objects.filter(id=record["action"], due_at=decision.queued.due).exists()
            self._outbox.add(Message(run, call, record["action"] if same else ""), decision, record["seq"])
        else:
            sent = record["verdict"] == Allow.verdict and not record["bundle"]
            self._sends.send(run, decision, record.at, record["seq"] if sent else None)
            self._allowances.use(decision.allowance.id if decision.allowance else "")
            self._note_labels(record)

    def _assume(self, record: Record, run: PastRun, call: Call, why: str) -> None:
        self.report.cannot_judge(record, why)
        if record["verdict"] == Ask.verdict or record.role == Kind.EDIT:
            self._asked[record["action"]] = replace(call, answered=None)
        elif record["verdict"] == Allow.verdict and call.agent in self.policy.agents:
            self._sends.assume(run, self.policy.tools[call.tool], record, record.payload(), charged=call.charged)
            self._allowances.use(record["allowance"])
            self._note_labels(record)

    def _note_labels(self, record: Record) -> None:
        if record["action"] and (labels := self.policy.tools[record["tool"]].spec.labels):
            self._labels[record["approval"] or record["action"]].update(labels)

    def _submit_plan(self, record: Record) -> None:
        """Its approvers see the reasons that hold when the run finishes."""
        for action in record["actions"]:
            if (call := self._asked.get(action)) and call.answered is not None:
                decision = decide(self.policy, call, self.past.facts(self.past.run(record["run"]), record.at))
                if isinstance(decision, Ask):
                    self._asked[action] = _seen(call, decision)

    def _deliver(self, now: datetime, interruption: Charge, messages: list[Message]) -> None:
        going = []
        for message in messages:
            call = replace(message.call, answered=frozenset(), charged=True)
            decision = decide(self.policy, replace(call, delivering=True), facts := self.past.facts(message.run, now))
            if isinstance(decision, Ask):
                self._asked[message.action] = _seen(call, decision)
            elif isinstance(decision, Allow) and (contact := decision.tool.spec.contact):
                going += [] if over_ceiling(contact, interruption, facts, 0) else [(message.run, decision)]
        self.past.charge([interruption] if going else [], now)
        for run, allowed in going:
            self._sends.send(run, allowed, now, None)


def came_by_mcp(policy: Policy, record: Record) -> bool:
    """Of a client's own tool. What a hook asks for in vain is logged under a name that no registry can hold."""
    tool = policy.tools.get(record["tool"])
    return bool(tool and tool.client) and record.own_reason == Reason.UNKNOWN_TOOL


def _seen(call: Call, decision: Decision) -> Call:
    """The call, once its approvers have seen this decision's questions."""
    questions = decision.questions if isinstance(decision, Ask) else ()
    return replace(call, answered=frozenset(question.key for question in questions))
