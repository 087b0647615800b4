"""A budget counts afresh once its `cost` or `per` changes, as the use so far was in other units or other hands."""

from collections.abc import Iterator

from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.problems import Problem
from gateway.policy.written.specs import Registry, Snapshot


def recounted(old: Registry, new: Registry) -> dict[str, str]:
    """The budgets that would count afresh, each with the key that causes it."""
    return {
        name: key
        for name, budget in new.budgets.items()
        for key in ("per", "cost")
        if name in old.budgets and not _same(getattr(old.budgets[name], key), getattr(budget, key))
    }


def with_recounts(old: Snapshot, new: Snapshot, version: int) -> Snapshot:
    """`new` as the version after `old`. What it says of recounts itself is ignored, so nothing else can cause one."""
    afresh = dict.fromkeys(recounted(old, new), version)
    return new.model_copy(update={"recounts": old.recounts | afresh if afresh else old.recounts})


def recount_warnings(old: Registry, new: Registry) -> Iterator[Problem]:
    for name, key in recounted(old, new).items():
        message = f"With another {key}, the budget starts a fresh count. What was used so far no longer counts."
        yield Problem(("budgets", name, key), message, warning=True)


def _same(old: str, new: str) -> bool:
    """Spacing, quotes and comments make no other expression."""
    try:
        return old == new or Expression(old).tree == Expression(new).tree
    except ExpressionError:
        # Keeping the count allows less.
        return True
