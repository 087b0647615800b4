"""Suggestions for the policy in force. It reads the log twice, and writes nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from evals.replay.records import records
from evals.suggesting.answers import Answer, Answers, Request
from evals.suggesting.candidates import candidates
from evals.suggesting.cases import cases_for, suite_of
from evals.suggesting.counting import Recount, Tally
from evals.suggesting.drafts import Draft, changed
from gateway.policy.compiled import Policy
from gateway.policy.decisions import Ask, Reason
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import REQUESTER

# Each costs a replay.
MOST = 10
_ANSWERABLE = (Reason.WRITE_NEEDS_APPROVAL, Reason.ALLOWANCE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Suggestion:
    name: str
    sentence: str
    # Empty for a `read_when`, which holds for every agent.
    agent: str
    tool: str
    when: str
    # Questions that it would have saved, by replay, and calls that it covers which an allowance spared already.
    saved: int
    under_allowances: int
    needs_act: bool
    warnings: list[str]
    yaml: str
    cases: list[JsonObject]


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    # Those that the policy in force would still ask.
    questions: int
    suggestions: list[Suggestion]
    # Questions that no suggestion can save, by cause.
    left_out: dict[str, int]

    @property
    def suite(self) -> str:
        return suite_of([case for each in self.suggestions for case in each.cases])


def suggest(policy: Policy, *, since: datetime | None = None, agent: str = "") -> Findings:
    """`since` and `agent` narrow the approvals and the counts. What was rejected or edited counts whenever it was."""
    past = _Past(policy, Tally(since, agent))
    drafts = [Draft(policy, each) for each in candidates(policy, past.evidence, past.refusals, past.is_question)]
    drafts = [draft for draft in drafts[: 2 * MOST] if draft.passes_check() and _keeps_quorums(draft)][:MOST]
    recounts = [Recount(each.policy, each.tools, Tally(since, agent)) for each in drafts]
    for record in records() if drafts else ():
        for recount in recounts:
            recount.take(record)
    together = changed(policy, *(draft.patch for draft in drafts))
    counted = [past.counted(draft, recount.tally, together) for draft, recount in zip(drafts, recounts, strict=True)]
    found = sorted(filter(None, counted), key=lambda each: (-each.saved, -each.under_allowances, each.name))
    return Findings(questions=len(past.questions), suggestions=found, left_out=dict(past.left_out.most_common()))


def _keeps_quorums(draft: Draft) -> bool:
    return all(draft.in_force.tools[tool].spec.quorum == 1 for tool in draft.woken)


class _Past:
    """The log, replayed under the policy in force."""

    def __init__(self, policy: Policy, tally: Tally) -> None:
        self._policy, self._tally, answers = policy, tally, Answers()
        recount = Recount(policy, policy.tools, tally)
        for record in records():
            answers.take(record)
            recount.take(record)
        self.refusals = [each for each in answers.requests if each.answer is Answer.REFUSED]
        self._unknown = {(each.agent, each.tool) for each in self.refusals if each.erased}
        wanted = [each for each in answers.requests if tally.includes(each.agent, each.at)]
        self.questions = [each for each in wanted if self.is_question(each)]
        self.left_out = Counter(filter(None, map(self._obstacle, self.questions)))
        if unjudged := sum(each.seq in tally.doubtful for each in wanted):
            self.left_out["they cannot be replayed, so they are not counted"] = unjudged
        self.evidence = [
            each
            for each in wanted
            if each.answer in (Answer.APPROVED, Answer.AHEAD) and each.seq in tally.rulings and not self._obstacle(each)
        ]

    def is_question(self, request: Request) -> bool:
        """A plan is one question, however many of its steps a suggestion covers."""
        ruling = self._tally.rulings.get(request.seq)
        asked = ruling is not None and ruling.verdict == Ask.verdict and ruling.reason != Reason.STAGED
        return asked and request.answer is not Answer.AHEAD

    def _obstacle(self, request: Request) -> str:
        ruling = self._tally.rulings[request.seq]
        if ruling.reason not in _ANSWERABLE:
            return f"{ruling.rule or 'tier 4'} asks, whatever an allow rule says"
        if self._policy.tools[request.tool].spec.quorum > 1:
            return f"{request.tool} needs several approvers"
        if self._policy.tools[request.tool].spec.approvers == REQUESTER:
            return f"each person confirms their own calls of {request.tool}, and a rule would speak for everyone"
        if request.answer is Answer.REFUSED:
            return "they were rejected or edited"
        if (request.agent, request.tool) in self._unknown:
            return f"a rejected or edited call of {request.tool} was erased, so no rule can be shown to leave it out"
        return ""

    def counted(self, draft: Draft, tally: Tally, together: Policy) -> Suggestion | None:
        candidate = draft.candidate
        for each in self.refusals:
            unknown = each.seq in tally.doubtful and each.agent == candidate.agent and each.tool in draft.woken
            if unknown or tally.frees(each.seq, self._tally):
                return None
        freed = [each for each in self.questions if tally.frees(each.seq, self._tally)]
        saved = sum(candidate.covers(self._policy, each) for each in freed)
        ahead = sum(each.answer is Answer.AHEAD for each in candidate.calls)
        if not (saved or ahead):
            return None
        return Suggestion(
            name=draft.name,
            sentence=candidate.sentence,
            agent=candidate.agent,
            tool=candidate.tool,
            when=candidate.when,
            saved=saved,
            under_allowances=ahead,
            needs_act=draft.needs_act,
            warnings=list(self._warnings(draft, tally, len(freed) - saved)),
            yaml=draft.yaml,
            cases=list(cases_for(draft, self.refusals, together)),
        )

    def _warnings(self, draft: Draft, tally: Tally, others: int) -> Iterator[str]:
        if about_act := " ".join(draft.about_act()):
            yield about_act + (f" Other calls that would have run unasked: {others:,}." if others else "")
        yield from draft.candidate.cautions
        # The log may have grown since it was first read.
        now = {seq for seq in tally.denied if seq <= self._tally.last}
        was = {seq for seq, tool in self._tally.denied.items() if tool in draft.tools}
        for calls, what in ((now - self._tally.denied.keys(), "now be denied"), (was - now, "no longer be denied")):
            if calls:
                yield f"Calls that would {what}: {len(calls):,}. The first is entry {min(calls)} of the log."
