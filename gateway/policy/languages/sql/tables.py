"""The tables that SQL names, for rules."""

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.sql.inspections import explained
from gateway.policy.languages.sql.tokens import statements


def sql_tables(text: str, dialect: str) -> list[str]:
    """A table with a schema is given both with and without it, so that neither spelling gets past a rule."""
    from gateway.policy.languages.sql.names import tables_in
    from gateway.policy.languages.sql.trees import Statement

    found: set[str] = set()
    for tokens in statements(text, dialect):
        statement = Statement(explained(tokens, dialect), dialect)
        if not statement.understood(writing=True):
            raise Ambiguous("sql_tables() was given a statement or a function that it cannot see into")
        for parts in tables_in(statement.tree, dialect):
            found.update(".".join(parts[start:]) for start in range(len(parts)))
    return sorted(found)
