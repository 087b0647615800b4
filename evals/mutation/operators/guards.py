"""The mutants of rules, preconditions and budgets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from evals.mutation.mutant import Mutant, Section
from evals.mutation.operators.clauses import Edit, edits, next_to
from evals.mutation.operators.widening import widenings
from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.values import Json
from gateway.policy.written.amounts import format_amount
from gateway.policy.written.durations import format_duration
from gateway.policy.written.fields import Spec
from gateway.policy.written.specs import BudgetSpec, GuardSpec, PreconditionSpec, RuleSpec

STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}

Lists = Mapping[str, Sequence[Json]]


@dataclass(frozen=True, slots=True)
class Item:
    """One item of a policy, from which mutants are made."""

    section: Section
    name: str
    spec: Spec

    def mutant(self, keys: tuple[str, ...], change: str, how: str, value: object, *, loosens: bool) -> Mutant:
        """`value` replaces the field that `keys` starts with. With no keys, the item is removed."""
        return Mutant(
            section=self.section,
            name=self.name,
            keys=keys,
            change=change,
            description=f"The {self.section.removesuffix('s')} {self.name} {' '.join(how.split())}.",
            loosens=loosens,
            spec=self.spec.model_copy(update={keys[0]: value}) if keys else None,
        )

    def edited(self, keys: tuple[str, ...], edit: Edit, how: str, value: object, *, loosens: bool) -> Mutant:
        return replace(self.mutant(keys, edit.id, how, value, loosens=loosens), kind=edit.kind)


def of_rule(name: str, spec: RuleSpec, lists: Lists | None = None) -> Iterator[Mutant]:
    item, permits = Item("rules", name, spec), spec.then == "allow"
    yield item.mutant((), "removed", "is removed", None, loosens=not permits)
    yield from _selectors(item, spec, loosens=not permits)
    # Only a rule that asks can name approvers.
    plain = Item("rules", name, spec.model_copy(update={"approvers": None, "quorum": None}))
    for verdict, strictness in STRICTNESS.items():
        if verdict != spec.then:
            how = f"says {verdict} in place of {spec.then}"
            yield plain.mutant(("then",), verdict, how, verdict, loosens=strictness < STRICTNESS[spec.then])
    if spec.approvers:
        how = f"leaves its calls to their tools' approvers, in place of {spec.approvers}"
        yield item.mutant(("approvers",), "dropped", how, None, loosens=True)
    if spec.quorum and spec.quorum > 1:
        how = f"has a quorum of {spec.quorum - 1} in place of {spec.quorum}"
        yield item.mutant(("quorum",), "lowered", how, spec.quorum - 1, loosens=True)
    for edit in conditions(spec.when, lists):
        yield item.edited(("when",), edit, edit.description, edit.source, loosens=edit.widens in (permits, None))


def of_precondition(name: str, spec: PreconditionSpec, lists: Lists | None = None) -> Iterator[Mutant]:
    item = Item("preconditions", name, spec)
    yield item.mutant((), "removed", "is removed", None, loosens=True)
    yield from _selectors(item, spec, loosens=True)
    for own in spec.match:
        rest = {key: earlier for key, earlier in spec.match.items() if key != own}
        yield item.mutant(("match", own), "dropped", f"no longer matches on {own}", rest, loosens=True)
    yield from _durations(item, "within", spec.within, longer_loosens=True)
    for key, source in spec.require.items():
        for edit in conditions(source, lists):
            how, require = f"has a requirement, {key}, that {edit.description}", spec.require | {key: edit.source}
            yield item.edited(("require", key), edit, how, require, loosens=edit.widens is not False)


def of_budget(name: str, spec: BudgetSpec, lists: Lists | None = None) -> Iterator[Mutant]:
    item = Item("budgets", name, spec)
    yield item.mutant((), "removed", "is removed", None, loosens=True)
    yield from _selectors(item, spec, loosens=True)
    over = "ask" if spec.over == "deny" else "deny"
    yield item.mutant(("over",), over, f"says {over} in place of {spec.over}", over, loosens=over == "ask")
    for change, up in (("raised", True), ("lowered", False)):
        if (limit := next_to(Decimal(format_amount(spec.limit)), up=up)) >= 0:
            how = f"allows {format_amount(limit)} in place of {format_amount(spec.limit)}"
            yield item.mutant(("limit",), change, how, limit, loosens=up)
    yield from _durations(item, "window", spec.window, longer_loosens=False)
    for edit in conditions(spec.enforce_when, lists):
        how = f"has an enforce_when that {edit.description}"
        yield item.edited(("enforce_when",), edit, how, edit.source, loosens=edit.widens is not True)


def _selectors(item: Item, spec: GuardSpec, *, loosens: bool) -> Iterator[Mutant]:
    """Without its only selector it would cover everything. Its removal stands for that one."""
    for field, selector in spec.open_selectors if len(spec.tools + spec.servers + spec.tags) > 1 else ():
        rest = tuple(other for other in getattr(spec, field) if other != selector)
        yield item.mutant(
            (field, selector), "dropped", f"no longer covers the {field} {selector}", rest, loosens=loosens
        )


def _durations(item: Item, key: str, seconds: float | None, *, longer_loosens: bool) -> Iterator[Mutant]:
    if seconds is None:
        return
    for change, moved in (("doubled", seconds * 2), ("halved", seconds / 2)):
        how = f"has `{key}: {format_duration(moved)}` in place of {format_duration(seconds)}"
        yield item.mutant((key,), change, how, moved, loosens=longer_loosens == (moved > seconds))


def conditions(source: str, lists: Lists | None) -> Iterator[Edit]:
    if not _compiles(source):
        return
    forced = [Edit("true", "always holds", "true", True), Edit("false", "never holds", "false", False)]
    known = {source.strip()}
    for edit in (*forced, *edits(source), *widenings(source, lists or {})):
        if edit.source not in known and _compiles(edit.source):
            known.add(edit.source)
            yield edit


def _compiles(source: str) -> bool:
    try:
        Expression(source, condition=True, extra=("earlier",))
    except ExpressionError:
        return False
    return True
