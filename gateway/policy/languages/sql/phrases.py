"""A phrase for each thing that a statement's tree does."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from gateway.policy.languages.descriptions import Description
from gateway.policy.languages.sql.names import tables_in
from gateway.policy.languages.sql.trees import QUERIES, Statement

_MOST_NAMES = 5
# Their brackets hold columns and constraints, which would be taken for calls.
_DEFINITIONS = (exp.Create, exp.Alter, exp.Command, exp.Grant, exp.Revoke, exp.Pragma, exp.Copy)


def phrases(statement: Statement) -> list[Description]:
    tree = statement.tree
    found = [each for node in tree.walk() for each in _effects(node)]
    if not isinstance(tree, _DEFINITIONS) and (calls := _listed(statement.unknown_calls())):
        found.append(Description(f"calls {calls}, which may have an effect"))
    if found:
        return found
    if not isinstance(tree, QUERIES) or not statement.understood():
        return [Description(f"runs {statement.verb}, which may have an effect")]
    tables = _listed(".".join(parts) for parts in tables_in(tree, statement.dialect))
    return [Description(f"reads from {tables}" if tables else "reads no table")]


def _effects(node: exp.Expr) -> Iterator[Description]:
    kind = node.text("kind").lower()
    match node:
        case exp.Delete() | exp.Update() if not node.find_ancestor(exp.Merge):
            verb = "deletes from" if isinstance(node, exp.Delete) else "updates"
            lack = _lack(node.args.get("where"))
            yield Description(f"{verb} {_names(node.args.get('tables') or [node.this])}{lack}", alarming=bool(lack))
        case exp.Insert() if not node.find_ancestor(exp.Merge):
            conflict = node.args.get("conflict")
            replaces = node.text("alternative").lower() == "replace" or (conflict and conflict.expressions)
            yield Description(f"inserts into {_names([node.this])}{', and may overwrite rows' if replaces else ''}")
        case exp.Merge():
            yield Description(f"merges rows into {_names([node.this])}")
        case exp.TruncateTable():
            yield Description(f"empties {_names(node.expressions)}", alarming=True)
        case exp.Drop():
            more = ", and all that depends on it" if node.args.get("cascade") else ""
            yield Description(f"drops {kind} {_names(node.args.get('tables') or [node.this])}{more}", alarming=True)
        case exp.Create() | exp.Alter():
            verb = "creates" if isinstance(node, exp.Create) else "alters"
            yield Description(f"{verb} {kind} {_names([node.this])}".rstrip())
        case exp.Grant() | exp.Revoke():
            yield Description("changes who has access", alarming=True)
        case exp.Copy():
            yield Description("copies rows to or from a file or a program", alarming=True)
        case exp.Into():
            yield Description(f"writes its result into {_names([node.this])}")
        case exp.Lock():
            yield Description("locks rows")


def _lack(where: exp.Expr | None) -> str:
    if not where:
        return ", with no WHERE"
    return "" if where.find(exp.Column) else ", with a WHERE that names no column"


def _names(nodes: Iterable[exp.Expr | None]) -> str:
    named = (node.this if isinstance(node, exp.Schema) else node for node in nodes if isinstance(node, exp.Expr))
    return _listed(".".join(part.name for part in getattr(node, "parts", [node])) for node in named)


def _listed(names: Iterable[str]) -> str:
    found = list(dict.fromkeys(names))
    more = f" and {len(found) - _MOST_NAMES} more" if len(found) > _MOST_NAMES else ""
    return ", ".join(found[:_MOST_NAMES]) + more
