"""The offers that one approver gets for one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gateway.policy.compiled import Policy
from gateway.policy.controls.allowances import Terms, allowance_of, refusal
from gateway.policy.controls.tool_list import reachable
from gateway.policy.decide import would_cover
from gateway.policy.decisions import Call, Facts
from gateway.policy.offers import commands, files, messages
from gateway.policy.offers.candidates import Candidate, Case, Kind, listed
from gateway.policy.offers.folders import lies_in
from gateway.policy.offers.roles import role_of
from gateway.policy.tools import Tool
from gateway.policy.written.durations import format_duration

# Or less, if the tool allows less.
OFFERED_SECONDS = 3600.0


@dataclass(frozen=True, slots=True)
class Offer:
    kind: Kind
    terms: Terms
    caution: str
    recommended: bool

    @property
    def sentence(self) -> str:
        return self.terms.sentence


def offers_for(policy: Policy, call: Call, facts: Facts, giver: str, *, data_folder: str = "") -> list[Offer]:
    """Those that this person could give, and that would let the call through. Only the first can be recommended.

    None names a folder that touches `data_folder`, where Govsite keeps its keys and its log.
    """
    if (tool := policy.tools.get(call.tool)) is None or not tool.spec.allowances:
        return []
    seconds, run = min(OFFERED_SECONDS, tool.spec.allowances), facts.run

    def terms_of(tools: tuple[str, ...], when: str = "true", sentence: str = "") -> Terms:
        return Terms(
            agent=call.agent,
            tools=tools,
            when=when,
            seconds=seconds,
            sentence=sentence,
            person=run.person,
            labels=tuple(run.labels),
        )

    def may_give(other: Tool) -> bool:
        return other.spec.server == tool.spec.server and not refusal(policy, terms_of((other.name,)), giver)

    reached = reachable(policy, call.agent, run.tools)
    offers: list[Offer] = []
    case = Case(policy, tool, role_of(tool), call.arguments, [role_of(other) for other in reached])
    for candidate in _candidates(case, list(filter(may_give, reached))):
        sentence = f"For {format_duration(seconds)}, let {call.agent} {candidate.what}."
        terms = terms_of(candidate.tools, candidate.when, sentence)
        exposes_data = any(lies_in(data_folder, [each]) or lies_in(each, [data_folder]) for each in candidate.folders)
        if exposes_data or refusal(policy, terms, giver):
            continue
        if would_cover(policy, allowance_of(policy, terms, giver, facts.now), call, facts):
            caution = " ".join(filter(None, [candidate.caution, _about_labels(terms.labels)]))
            offers.append(Offer(candidate.kind, terms, caution, candidate.recommended and not offers))
    return offers


def _about_labels(labels: Sequence[str]) -> str:
    if not labels:
        return ""
    return f"This run is labelled {listed(sorted(labels))} already, so reading more such text will not end this."


def _candidates(case: Case, siblings: Sequence[Tool]) -> Iterator[Candidate]:
    """The most useful first."""
    kinds = case.role.kinds
    if kinds.command and isinstance(text := case.arguments.get(kinds.command), str):
        yield from commands.with_further_words(case, text)
        yield from commands.repeated(case, text)
        return
    if kinds.recipients:
        yield from messages.same_recipient(case)
    elif case.edits:
        yield from files.edits_in_folder(case, siblings)
    elif kinds.paths:
        yield from files.tool_in_folder(case)
    if not files.edits_git(case):
        yield case.very_call(runs_code=case.role.runs_code)
