"""The tables in a statement's tree, told apart from the names that its WITH clauses give."""

from collections.abc import Iterator

from sqlglot import exp

from gateway.policy.languages.sql.tokens import folded
from gateway.policy.languages.sql.trees import spelling


def tables_in(tree: exp.Expr, dialect: str) -> Iterator[list[str]]:
    """The parts of each one's name. MySQL and SQLite may ignore case, so theirs are in lower case."""
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier | exp.Dot) and not _is_given(table, dialect):
            yield [spelling(part) if dialect == "postgres" else folded(part.name) for part in table.parts]


def _is_given(table: exp.Table, dialect: str) -> bool:
    # What a statement writes to is a real table, whatever else has its name.
    if table.db or not isinstance(table.parent, exp.From | exp.Join):
        return False
    names = list(_given_at(table))
    if dialect == "postgres":
        return spelling(table.this) in map(spelling, names)
    return table.name in (name.name for name in names)


def _given_at(node: exp.Expr) -> Iterator[exp.Expr]:
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.recursive else parent.expressions[: node.index or 0]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        yield from (each.args["alias"].this for each in visible)
        node = parent
