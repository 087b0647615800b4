"""A run's entries, turned into the steps of a case."""

from collections import Counter
from datetime import datetime, timedelta

from evals.replay.masked import masked_trails
from evals.replay.records import Record
from evals.replay.replayer import NOT_THE_POLICYS, REPEATS, came_by_mcp
from gateway.audit.log import Kind
from gateway.models import Action, Run
from gateway.policy.builtin_tools.definitions import CHECK_APPROVAL
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Allow, Ask, Deny, Reason
from gateway.policy.values import JsonObject, value_of
from gateway.policy.written.durations import format_duration
from gateway.policy.written.specs import DEFAULT_APPROVERS, REQUESTER
from gateway.runtime.state.outcomes import Status
from gateway.runtime.state.replies import text_of

# A case has at most 1,000 steps, and one entry can add a few.
MOST_STEPS = 990


class Transcript:
    def __init__(self, policy: Policy, start: datetime, person: str = "") -> None:
        """`person` is the one in whose name the case makes its calls."""
        self.steps: list[JsonObject] = []
        # The verdict that each call really had, by its step's number.
        self.recorded: dict[int, str] = {}
        self.left_out: Counter[str] = Counter()
        self._policy, self._clock, self._person = policy, start, person
        # The groups that a call's or an edit's entry names, by the call's step.
        self._named: dict[int, list[str]] = {}
        # The steps that each call's entry, action, approval and allowance stand for.
        self._numbers: dict[int | str, list[int]] = {}
        self._in_flight: set[int] = set()
        # The latest call for each action. That is the one which a client's own tool runs on.
        self._latest: dict[str, int] = {}

    def take(self, record: Record) -> None:
        if len(self.steps) >= MOST_STEPS:
            self.left_out["entries beyond the steps that a case can have"] += 1
            return
        self._take(record)
        if record["verdict"] == Ask.verdict and record.own_reason not in REPEATS:
            for number in self._numbers.get(record["action"], ()):
                self._named[number] = list(record["approvers"])

    def _take(self, record: Record) -> None:
        match record.role:
            case Kind.CALL if record["tool"] == CHECK_APPROVAL["name"]:
                self._check(record)
            case Kind.CALL if record["method"]:
                self.left_out["requests for resources and prompts, which a case cannot make"] += 1
            case Kind.CALL if record["held"]:
                # A case holds no call, so it asks for the outcome that this one waited for.
                for number in self._numbers.get(record["action"], ()):
                    self._add(record, {"check": number})
            case Kind.CALL:
                self._call(record)
            case Kind.ALLOWANCE if record["event"] == "given":
                self._allow(record)
            case Kind.ALLOWANCE if record["event"] != "used" and record["approval"] in self._numbers:
                [given] = self._numbers[record["approval"]]
                self._add(record, {"revoke": "allowance", "given": given, "as": self.steps[given - 1]["as"]})
            case Kind.UNDO:
                self.left_out["the gateway's own before and undo calls and previews, which are sealed"] += 1
            case Kind.OUTCOME if not record["purpose"]:
                self._answer(record)
            case Kind.VOTE:
                self._vote(record)
            case Kind.EDIT if (arguments := record.payload()) is not None:
                self._as_person(record, "edit", args=arguments)
            case Kind.EDIT:
                self.left_out[f"edits whose arguments were {record.loss}"] += 1
            case Kind.ACTION if record["actor"] and not record["choice"]:
                self._as_person(record, "resolve", ran=record["state"] == Action.State.DONE)
            case Kind.APPROVAL if record["actions"]:
                self._numbers[record["approval"]] = [n for a in record["actions"] for n in self._numbers.get(a, ())]
                self._add(record, {"finish": "run"})
            case Kind.RUN if record["rollback"]:
                self._add(record, {"rollback": "run", "as": self._groups(record, list(self.recorded))[0]})
            case Kind.RUN if record["actor"] and record["state"] in (Run.State.COMPLETED, Run.State.APPLYING):
                self._add(record, {"finish": "run"})
            case Kind.RELEASE if self._is_clients(record) and (latest := self._latest.get(record["action"])):
                self._leave_to_client(record, latest)
            case Kind.RELEASE if record["messages"]:
                self._advance(record, at_least=1)

    def _call(self, record: Record) -> None:
        repeat = record.own_reason in REPEATS
        if not repeat and (what := NOT_THE_POLICYS.get(record.own_reason)):
            self.left_out[f"calls that the policy did not decide: {what}"] += 1
        elif (arguments := record.payload()) is None:
            self.left_out[f"calls whose arguments were {record.loss}"] += 1
        else:
            call = {"call": record["tool"], "args": arguments}
            call |= {"via": "mcp"} if came_by_mcp(self._policy, record) else {}
            number = self._add(record, call | {"expect": str(record["verdict"])})
            self.recorded[number], self._latest[record["action"]] = record["verdict"], number
            for key in filter(None, (record["seq"], record["action"], record["approval"])):
                self._numbers.setdefault(key, [number])
            if self._is_clients(record) and not repeat:
                self._leave_to_client(record, number)
            elif record["verdict"] == Allow.verdict and not repeat and record.own_reason != Reason.QUEUED:
                self._in_flight.add(number)

    def _is_clients(self, record: Record) -> bool:
        return bool((tool := self._policy.tools.get(record["tool"])) and tool.client)

    def _leave_to_client(self, record: Record, number: int) -> None:
        """It is unreported until a report follows."""
        self.recorded[number], step = record["verdict"], self.steps[number - 1]
        if record["verdict"] == Allow.verdict:
            self._numbers[record["seq"]] = [number]
            step |= {"lost": True, "expect": step.pop("expect")}

    def _check(self, record: Record) -> None:
        arguments = record.payload() or {}
        if record["verdict"] != Deny.verdict and (numbers := self._numbers.get(arguments.get("id", ""))):
            self._add(record, {"check": numbers[0]} | ({"withdraw": True} if arguments.get("withdraw") else {}))
        else:
            self.left_out["checks on requests that are not in the case"] += 1

    def _answer(self, record: Record) -> None:
        about = record["call"] if record["reported"] else record["action"] or record["call"]
        for number in self._numbers.get(about, ()):
            step, result = self.steps[number - 1], record.payload()
            # The expectation stays last, and a late outcome replaces a lost one.
            expect = step.pop("expect")
            step.pop("lost", None)
            if record["status"] == Status.UNKNOWN:
                step["lost"] = True
            elif record["status"] != Status.DONE:
                step["fails"] = text_of(result).replace("\0", "") if result else "It failed."
            elif result is None or result.get("isError"):
                self.left_out["results that were erased or withheld"] += 1
            else:
                step["returns"] = value_of(result)
                self.left_out.update("values that were masked" for _ in masked_trails(step["returns"]))
            step["expect"] = expect
            self._in_flight.discard(number)
            if step.get("held"):
                self._add(record, {"answer": number})

    def _vote(self, record: Record) -> None:
        if not (numbers := self._numbers.get(record["approval"])):
            self.left_out["votes on requests that are not in the case"] += 1
            return
        # A person of a case is in one group, so one who stood for several becomes several.
        for group in self._groups(record, numbers)[: None if record["approve"] else 1]:
            self._add(record, {"approve" if record["approve"] else "reject": numbers[0], "as": group})
        if record["digest"]:
            self.left_out["approvers' notes"] += 1

    def _allow(self, record: Record) -> None:
        """The case has this one run."""
        if (words := record.payload()) is None:
            self.left_out[f"allowances whose conditions were {record.loss}"] += 1
            return
        left = datetime.fromisoformat(record["until"]) - max(record.at, self._clock)
        terms = {"tools": record["tools"], "when": words["when"], "for": format_duration(left.total_seconds())}
        terms |= {name: record[name] for name in ("uses", "labels") if record[name]}
        terms |= {"person": self._person} if self._person else {}
        tool = self._policy.tools.get(record["tools"][0])
        group = tool.spec.approvers if tool else DEFAULT_APPROVERS
        step = {"allow": terms, "as": self._person if group == REQUESTER else group}
        self._numbers[record["approval"]] = [self._add(record, step)]

    def _as_person(self, record: Record, verb: str, **more: object) -> None:
        if numbers := self._numbers.get(record["action"]):
            self._add(record, {verb: numbers[0], "as": self._groups(record, numbers)[0], **more})

    def _groups(self, record: Record, numbers: list[int]) -> list[str]:
        groups = sorted({group for number in numbers for group in self._approvers(number)}) or [DEFAULT_APPROVERS]
        if REQUESTER in groups and record["actor"] == self._person:
            return [REQUESTER]
        return [group for group in groups if record["actor"] in self._policy.members(group)] or groups[:1]

    def _approvers(self, number: int) -> list[str]:
        tool = self._policy.tools.get(self.steps[number - 1]["call"])
        return self._named.get(number) or ([tool.spec.approvers] if tool else [])

    def _add(self, record: Record, step: JsonObject) -> int:
        for number in self._in_flight:
            self.steps[number - 1]["held"] = True
        self._advance(record)
        self.steps.append(step)
        return len(self.steps)

    def _advance(self, record: Record, at_least: int = 0) -> None:
        """In whole seconds. What is left over counts towards the next gap."""
        if (seconds := int((record.at - self._clock).total_seconds()) + at_least) > 0:
            self._clock += timedelta(seconds=seconds)
            self.steps.append({"advance": format_duration(seconds)})
