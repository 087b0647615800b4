"""What SQL would do, in phrases for an approver. No decision rests on this."""

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.descriptions import Description
from gateway.policy.languages.sql.inspections import explained, is_report
from gateway.policy.languages.sql.tokens import DIALECTS, Tokens, statements

_UNREAD = Description("has SQL that could not be parsed", alarming=True)


def describe(text: str, dialect: str) -> list[Description]:
    """With no known dialect, it gives the most alarming of the fullest readings."""
    readings = [_reading(text, each) for each in ([dialect] if dialect in DIALECTS else DIALECTS)]
    return min(readings, key=lambda found: (_UNREAD in found, -sum(each.alarming for each in found), len(found)))


def _reading(text: str, dialect: str) -> list[Description]:
    try:
        found = [each for tokens in statements(text, dialect) for each in _statement(tokens, dialect)]
    except Ambiguous:
        return [_UNREAD]
    return list(dict.fromkeys(found))


def _statement(tokens: Tokens, dialect: str) -> list[Description]:
    from gateway.policy.languages.sql.phrases import phrases
    from gateway.policy.languages.sql.trees import Statement

    if is_report(tokens, dialect):
        return [Description("shows the database's structure or settings")]
    try:
        return phrases(Statement(explained(tokens, dialect), dialect))
    except Ambiguous:
        return [_UNREAD]
