"""Whether SQL only reads. It goes by lists of what is understood, and is false for all else."""

from functools import lru_cache

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.sql.inspections import explained, is_report
from gateway.policy.languages.sql.tokens import LONGEST, Tokens, require_known, statements

# sqlglot would take a query that begins in some other ways, which a server may read as something else.
_OPENINGS = ("select", "with", "values", "table", "(")


def sql_reads(text: str, dialect: str) -> bool:
    require_known(dialect)
    return len(text) <= LONGEST and _all_read(text, dialect)


# One call is judged several times, and some of them under the log's lock.
@lru_cache(maxsize=64)
def _all_read(text: str, dialect: str) -> bool:
    try:
        return all(reads(tokens, dialect) for tokens in statements(text, dialect))
    except Ambiguous:
        return False


def reads(tokens: Tokens, dialect: str) -> bool:
    from gateway.policy.languages.sql.trees import Statement

    if is_report(tokens, dialect):
        return True
    query = explained(tokens, dialect)
    return bool(query) and query[0].key in _OPENINGS and Statement(query, dialect).understood()
