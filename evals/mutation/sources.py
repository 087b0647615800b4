"""The expressions of a policy, and what they read."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from evals.mutation.operators.clauses import clauses
from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.cel.references import Steps, references
from gateway.policy.compiled import Policy
from gateway.policy.written.sections import EXPRESSION_SECTIONS
from gateway.policy.written.specs import BudgetSpec, GuardSpec, PreconditionSpec, Registry, RuleSpec, ToolSpec


def sources_of(spec: object) -> list[str]:
    match spec:
        case RuleSpec():
            return [spec.when]
        case PreconditionSpec():
            return list(spec.require.values())
        case BudgetSpec():
            return [spec.cost, spec.enforce_when, *filter(None, [spec.per_expression])]
        case ToolSpec():
            calls = [spec.undo, spec.undo and spec.undo.before, spec.preview]
            arguments = [source for call in calls if call for source in call.args.values()]
            return [*filter(None, [spec.read_when]), *spec.remember.values(), *arguments]
    return []


def compiled(sources: Iterable[str]) -> Iterator[Expression]:
    """Those that do not compile are left out."""
    for source in sources:
        with suppress(ExpressionError):
            yield Expression(source, extra=("earlier", "before", "result"))


def expressions_in(registry: Registry) -> Iterator[Expression]:
    sections = (getattr(registry, section) for section in EXPRESSION_SECTIONS)
    return compiled(source for section in sections for spec in section.values() for source in sources_of(spec))


def reads(expression: Expression) -> list[Steps]:
    """The paths that it reads, without those that only lead to another."""
    paths = list(dict.fromkeys(each.steps for each in references(expression.tree)))
    return [path for path in paths if not any(other != path and other[: len(path)] == path for other in paths)]


def guards_on(policy: Policy, tool: str) -> list[GuardSpec]:
    guards = policy.guards[tool]
    return [each.spec for kind in (guards.rules, guards.preconditions, guards.budgets) for each in kind]


def clauses_of(spec: object) -> list[Expression]:
    return _clauses_in(sources_of(spec))


def read_when_clauses(spec: object) -> list[Expression]:
    return _clauses_in([spec.read_when] if isinstance(spec, ToolSpec) and spec.read_when else [])


def _clauses_in(sources: Iterable[str]) -> list[Expression]:
    return list(compiled(clause for whole in compiled(sources) for clause in clauses(whole.source)))
