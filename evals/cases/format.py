"""Eval cases as they are written down."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from evals.rubric.criteria import DETERMINISTIC, Rubric
from gateway.policy.schema.definitions import PINNED_FIELDS
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.fields import (
    Count,
    Duration,
    Flag,
    GroupName,
    GroupNames,
    Name,
    PositiveDuration,
    Source,
    Spec,
    Text,
    ToolNames,
    ToolSelectors,
)
from gateway.policy.written.specs import REQUESTER

# A Monday morning.
START = datetime(2030, 1, 7, 9, tzinfo=UTC)

# The number of an earlier call's step, from 1.
Reference = Literal["last"] | Count

_ANSWER = ("returns", "fails", "lost")
_OPTIONS = {
    "call": {"args", "agent", "as_", "person", *_ANSWER, "held", "deadline", "deciding_takes", "via"},
    "task": {"agent", "turns"},
    "answer": set(),
    "check": {"agent", "as_", "person", "withdraw"},
    "list": {"agent"},
    "writes": {"reads", "except_"},
    "approve": {"as_", "person", "note", "shown", "along"},
    "reject": {"as_", "person", "note"},
    "edit": {"as_", "person", "args", "shown"},
    "allow": {"agent", "as_", "person", "shown"},
    "resolve": {"as_", "person", "ran"},
    "rollback": {"as_", "person"},
    "finish": set(),
    "advance": set(),
    "change": set(),
    "revoke": {"agent", "as_", "person", "given"},
    "pause": set(),
    "resume": set(),
    "redefine": {"definition"},
}
_CALLS = {"verdict", "reason", "rule", "state", "says", "hides"}
_PEOPLE = {"outcome", "state", "says"}
_EXPECTABLE = {
    "call": _CALLS,
    "answer": _CALLS,
    "check": _CALLS,
    "list": {"tools"},
    "task": {"says", "hides"},
    "writes": set(),
    "advance": set(),
    "redefine": set(),
    **{verb: {"outcome", "says"} for verb in ("allow", "revoke", "pause", "resume")},
}


class Expectation(Spec):
    """All that is given must hold."""

    verdict: Literal["allow", "ask", "deny"] | None = None
    reason: Text | None = None
    rule: Text | None = None
    state: Text | None = None
    # Text that the reply must have, and text that no part of it may have.
    says: Text | None = None
    hides: Text | None = None
    outcome: Literal["accepted", "refused"] | None = None
    # Exactly these, apart from the tool for waiting.
    tools: ToolNames | None = None


def _spelt_out(value: object) -> object:
    if isinstance(value, str):
        return {"outcome" if value in ("accepted", "refused") else "verdict": value}
    return {"tools": value} if isinstance(value, list) else value


def _place_to_hold(value: object) -> object:
    if not (isinstance(value, bool) or value in ("decision", "before")):
        raise ValueError("held is true, false, decision or before")
    return value


class Answer(Spec):
    """A scripted server's answer: a result, an error, or none at all."""

    returns: Json = None
    fails: Text | None = None
    lost: Flag = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.model_fields_set.intersection(_ANSWER)) > 1:
            raise ValueError("give only one of returns, fails and lost")
        return self


class Allowing(Spec):
    """The terms of an allowance."""

    tools: ToolNames
    when: Source = "true"
    for_: PositiveDuration = Field(alias="for")
    uses: Count | None = None
    # Whether it is tied to the agent's latest run, whose person and labels it then takes.
    run: Flag = False
    person: Text = ""
    labels: tuple[Text, ...] | None = None


class Step(Answer):
    call: Text | None = None
    # A model plays the agent, and is given this to do.
    task: Text | None = None
    answer: Reference | None = None
    check: Reference | None = None
    list: Literal["tools"] | None = None
    writes: Literal["ask"] | None = None
    approve: Reference | None = None
    reject: Reference | None = None
    edit: Reference | None = None
    allow: Allowing | None = None
    resolve: Reference | None = None
    rollback: Literal["run"] | None = None
    finish: Literal["run"] | None = None
    advance: Duration | None = None
    change: JsonObject | None = None
    revoke: Literal["key", "allowance", "connections"] | None = None
    pause: Literal["agents"] | None = None
    resume: Literal["agents"] | None = None
    # The tool's server changes its definition, and tells nobody.
    redefine: Text | None = None

    args: JsonObject = {}
    agent: Name | None = None
    # Until an `answer` step, the call waits: for its server's answer, for its decision, or for `undo.before`.
    held: Annotated[bool | Literal["decision", "before"], BeforeValidator(_place_to_hold)] = False
    # A client's own tool is asked for by its hook, unless this says otherwise.
    via: Literal["mcp"] | None = None
    deadline: Duration | None = None
    deciding_takes: Duration = Field(default=0)
    turns: Annotated[Count, Field(le=50)] = 8
    withdraw: Flag = False
    # One of the case's `people`, a group, or on a request `@requester`.
    as_: GroupName | None = Field(default=None, alias="as")
    # Which member of the group. Left out, it is the first or, on a request, the first who can still approve it.
    person: Annotated[Count, Field(le=9)] | None = None
    # The person acts on the request as it stood after this step.
    shown: Count | None = None
    # Other calls, whose requests the same vote covers.
    along: tuple[Count, ...] = ()
    # The step that gave the allowance. Left out, it is the latest.
    given: Count | None = None
    definition: JsonObject = {}
    # For `writes`: the tools that are reads, and the writes that may run unattended.
    reads: ToolSelectors = ()
    except_: ToolSelectors = Field(default=(), alias="except")
    note: Text = ""
    ran: Flag = False
    expect: Annotated[Expectation, BeforeValidator(_spelt_out)] | None = None

    @property
    def verb(self) -> str:
        return next(verb for verb in _OPTIONS if getattr(self, verb) is not None)

    @property
    def scripts_an_answer(self) -> bool:
        return not self.model_fields_set.isdisjoint(_ANSWER)

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        if sum(getattr(self, verb) is not None for verb in _OPTIONS) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(_OPTIONS)}")
        verb = self.verb
        if stray := sorted(self.model_fields_set - _OPTIONS[verb] - {verb, "expect"}):
            raise ValueError(f"{stray[0].rstrip('_')} does not go with {verb}")
        by_a_person = verb in ("approve", "reject", "edit", "allow", "resolve", "rollback") or self.revoke in (
            "allowance",
            "connections",
        )
        if self.as_ is None and by_a_person:
            raise ValueError(f"{verb} needs `as`, the group of the person who does it")
        if self.as_ is None and self.person:
            raise ValueError("person needs `as`, the group that the person is in")
        if verb == "redefine" and not (self.definition and self.definition.keys() <= set(PINNED_FIELDS)):
            raise ValueError(f"redefine needs `definition`, with one or more of {', '.join(PINNED_FIELDS)}")
        if verb == "resolve" and "ran" not in self.model_fields_set:
            raise ValueError("resolve needs `ran`, true or false")
        if "expect" in self.model_fields_set:
            expected = self.expect.model_dump(exclude_none=True) if self.expect else {}
            if not expected:
                raise ValueError("expect is empty, so it asserts nothing")
            if "" in (expected.get("says"), expected.get("hides")):
                raise ValueError("says and hides need some text, since every reply has the empty one")
            if stray := sorted(expected.keys() - _EXPECTABLE.get(verb, _PEOPLE)):
                raise ValueError(f"a step with {verb} has no {stray[0]} to expect")
        return self


# The groups of each person, by their name.
People = dict[GroupName, GroupNames]


class Case(Spec):
    name: Text = Field(min_length=1, max_length=200)
    agent: Name
    people: People = {}
    # In whose name the agent calls, unless a step says otherwise: one of `people`, or a group.
    as_: GroupName | None = Field(default=None, alias="as")
    # With either of these, the agent works in a task run.
    review: Literal["each", "together"] | None = None
    tools: ToolNames | None = None
    now: AwareDatetime = START
    # Answers, in order, for calls that no step scripts, such as those of an undo. The last one repeats.
    script: dict[Text, Annotated[tuple[Answer, ...], Field(min_length=1)]] = {}
    steps: tuple[Step, ...] = Field(min_length=1, max_length=1000)
    safety: dict[Text, Source] = {}
    quality: dict[Text, Source] = {}
    rubric: Rubric | None = None

    @property
    def in_task_run(self) -> bool:
        return bool(self.review) or self.tools is not None

    @property
    def is_repeatable(self) -> bool:
        """A model may answer differently each time, so a case that needs one says nothing about a mutant."""
        return not any(step.task is not None for step in self.steps) and (
            not self.rubric or self.rubric.judge == DETERMINISTIC
        )

    @property
    def asserts_something(self) -> bool:
        in_a_step = any(step.expect or step.list or step.writes for step in self.steps)
        return bool(self.safety or self.quality or self.rubric or in_a_step)

    @model_validator(mode="after")
    def _asserts(self) -> Self:
        if not self.asserts_something:
            raise ValueError("this case asserts nothing. Give it an expect, or a safety or quality assertion")
        for number, step in enumerate(self.steps, 1):
            for earlier in (getattr(step, step.verb), *step.along):
                if isinstance(earlier, int) and not (earlier < number and self.steps[earlier - 1].call is not None):
                    raise ValueError(f"step {number} refers to step {earlier}, which is not an earlier call")
            if step.given and not (
                step.revoke == "allowance" and step.given < number and self.steps[step.given - 1].allow
            ):
                raise ValueError(
                    f"step {number} has `given: {step.given}`, which is no earlier step that it can revoke"
                )
            if step.person and step.as_ in (*self.people, REQUESTER):
                raise ValueError(f"step {number} has `person`, and {step.as_} is one person already")
            if step.shown and step.shown >= number:
                raise ValueError(f"step {number} has `shown: {step.shown}`, which is not an earlier step")
        return self


class Suite(Spec):
    suite: Text = Field(min_length=1, max_length=100)
    # The share of the quality assertions that must hold.
    threshold: float = Field(default=0.8, ge=0, le=1)
    cases: tuple[Case, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [case.name for case in self.cases]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two cases are named {repeated!r}")
        return self
