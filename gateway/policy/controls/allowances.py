"""Allowances: an approver's approval, given ahead, of a narrow kind of call for a short time."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from gateway.policy.cel.bindings import bindings_for
from gateway.policy.cel.expressions import EvaluationError, Expression, ExpressionError
from gateway.policy.compiled import Policy, binding_of
from gateway.policy.controls import access
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Mode
from gateway.policy.decisions import Call, Facts, Question, Reason, RunFacts
from gateway.policy.history import CLOCK_SKEW, Allowance
from gateway.policy.tools import Tool
from gateway.policy.values import digest, flaw
from gateway.policy.written.durations import format_duration
from gateway.policy.written.specs import REQUESTER

LONGEST_CONDITION = 8000
LONGEST_SENTENCE = 1000
MOST_USES = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a giver chooses."""

    agent: str
    tools: tuple[str, ...]
    when: str = "true"
    seconds: float
    sentence: str = ""
    # Empty for calls in nobody's name, and for any run.
    person: str = ""
    run: str = ""
    # Those of the run, as the giver saw it.
    labels: tuple[str, ...] = ()
    uses: int | None = None

    @property
    def digest(self) -> str:
        return digest(asdict(self) | {"tools": sorted(self.tools), "labels": sorted(self.labels)})

    @property
    def in_words(self) -> str:
        which = "with any arguments" if self.when.strip() == "true" else f"when {self.when}"
        return self.sentence or f"{self.agent} may call {' or '.join(self.tools)} {which}."


def allowance_of(policy: Policy, terms: Terms, giver: str, now: datetime) -> Allowance:
    return Allowance(
        giver=giver,
        agent=terms.agent,
        person=terms.person,
        run=terms.run,
        tools={name: digest(binding_of(policy, name)) for name in terms.tools},
        when=terms.when,
        sentence=terms.in_words,
        labels=frozenset(terms.labels),
        given_at=now,
        expires_at=now + timedelta(seconds=terms.seconds),
        uses_left=terms.uses,
    )


def answering(policy: Policy, tool: Tool, call: Call, facts: Facts, questions: Sequence[Question]) -> Allowance | None:
    """The first that covers a call which nothing denies. It answers one question only, and never adds to a vote."""
    if not (tool.spec.allowances and is_only_a_write(questions)) or call.answered is not None:
        return None
    for allowance in facts.allowances:
        if (
            is_for(allowance, call, facts.run)
            and is_running(allowance, facts.now)
            and not lapse(policy, allowance)
            and meets_condition(policy, allowance, tool, call, facts)
        ):
            return allowance
    return None


def is_only_a_write(questions: Sequence[Question]) -> bool:
    return [question.reason for question in questions] == [Reason.WRITE_NEEDS_APPROVAL]


def is_for(allowance: Allowance, call: Call, run: RunFacts) -> bool:
    return (
        allowance.agent == call.agent
        and call.tool in allowance.tools
        and allowance.person == run.person
        and allowance.run in ("", run.id)
        and allowance.labels.issuperset(run.labels)
    )


def is_running(allowance: Allowance, now: datetime) -> bool:
    begun = allowance.given_at <= now + CLOCK_SKEW
    return begun and now < allowance.expires_at and (allowance.uses_left is None or allowance.uses_left > 0)


def meets_condition(policy: Policy, allowance: Allowance, tool: Tool, call: Call, facts: Facts) -> bool:
    try:
        condition = Expression(allowance.when, condition=True)
        if "args" in condition.variables and tool.may_be_misread(call.arguments):
            return False
        return condition.holds(bindings_for(policy, call.agent, tool, call.arguments, facts))
    except (ExpressionError, EvaluationError):
        return False


def lapse(policy: Policy, allowance: Allowance) -> str:
    """Why it does not stand under this policy, or nothing."""
    seconds = (allowance.expires_at - allowance.given_at).total_seconds()
    terms = Terms(agent=allowance.agent, tools=tuple(allowance.tools), seconds=seconds, person=allowance.person)
    if fault := next(_beyond_authority(policy, terms, allowance.giver), ""):
        return fault
    for name, binding in allowance.tools.items():
        if policy.tools[name].pin_fault or binding != digest(binding_of(policy, name)):
            return f"The tool {name} or its server has changed."
    return ""


def refusal(policy: Policy, terms: Terms, giver: str) -> str:
    """Why this person cannot give it, or nothing."""
    return (
        _malformed(terms)
        or next(_beyond_authority(policy, terms, giver), "")
        or next(filter(None, (_useless(policy, terms.agent, policy.tools[name]) for name in terms.tools)), "")
    )


def _beyond_authority(policy: Policy, terms: Terms, giver: str) -> Iterator[str]:
    if terms.agent not in policy.agents:
        yield f"There is no agent named {terms.agent}, or it is switched off."
    if terms.person and not policy.may_use(terms.person, terms.agent):
        yield f"{terms.person} is in none of the groups that may use {terms.agent} (its used_by)."
    for name in terms.tools:
        if (spec := policy.snapshot.tools.get(name)) is None:
            yield f"There is no tool named {name}."
        elif not spec.allowances:
            yield f"The tool {name} takes no allowances. An admin can give it the key `allowances`, such as 8h."
        elif terms.seconds > spec.allowances:
            yield f"An allowance for {name} can last {format_duration(spec.allowances)} at most."
        elif spec.approvers == REQUESTER and giver != terms.person:
            yield f"Each person confirms their own calls of {name}, so {giver} can allow only those in that name."
        elif spec.approvers != REQUESTER and giver not in policy.members(spec.approvers):
            yield f"Only a member of the group {spec.approvers} can allow {name}, and {giver} is not one."
        elif spec.quorum > 1:
            yield f"Each call of {name} needs {spec.quorum} approvers, so one cannot allow it ahead."
        elif giver == terms.person and not (spec.self_approval or spec.approvers == REQUESTER):
            yield f"These calls are made in the name of {giver}, so someone else must allow {name}."


def _useless(policy: Policy, agent_name: str, tool: Tool) -> str:
    agent = policy.agents[agent_name]
    if tool.spec.tier == HUMAN_IN_THE_LOOP:
        return f"The tool {tool.name} is tier 4, so a person decides every call."
    if tool.spec.mode is Mode.READ or tool.spec.contact:
        return f"The tool {tool.name} needs no approval as a write, so there is nothing to allow."
    denial = access.not_pinned(tool) or access.lacks_scope(agent, tool) or access.above_autonomy(agent, tool)
    return f"{agent_name} cannot use {tool.name}. {denial.message}" if denial else ""


def _malformed(terms: Terms) -> str:
    if not terms.tools or terms.seconds <= 0:
        return "An allowance needs at least one tool, and a time longer than 0."
    if terms.uses is not None and not 1 <= terms.uses <= MOST_USES:
        return f"The number of uses must be from 1 to {MOST_USES:,}."
    if len(terms.when) > LONGEST_CONDITION or len(terms.sentence) > LONGEST_SENTENCE:
        return f"A condition can have at most {LONGEST_CONDITION:,} characters, and a sentence {LONGEST_SENTENCE:,}."
    if "\0" in terms.when + terms.sentence or flaw(terms.when + terms.sentence, depth=0):
        return "The condition or the sentence holds a character that cannot be stored."
    try:
        Expression(terms.when, condition=True)
    except ExpressionError as error:
        return str(error)
    return ""
