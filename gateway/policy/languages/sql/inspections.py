"""EXPLAIN, SHOW, DESCRIBE and PRAGMA, which sqlglot reads loosely or not at all. Their few forms are listed here."""

import re

from gateway.policy.languages.sql.functions import REPORTING_PRAGMAS, SETTING_PRAGMAS
from gateway.policy.languages.sql.tokens import Token, Tokens

# These patterns match a statement's outline, in which a space follows each token.
_NAME = r"(?:[a-z_][\w$]*|QUOTED) "
_DOTTED = rf"{_NAME}(?:\. {_NAME})?"
_OPTION = "(?:analy[sz]e|verbose|costs|settings|buffers|wal|timing|summary|format) (?:[a-z]+ |VALUE )?"
_EXPLAIN = {
    "postgres": rf"explain (?:\( {_OPTION}(?:, {_OPTION})*\) |(?:analy[sz]e )?(?:verbose )?)",
    "mysql": "(?:explain|describe|desc) (?:analyze |extended )?(?:format = [a-z]+ )?",
    "sqlite": "explain (?:query plan )?",
}
_SHOWN = (
    "tables|table status|databases|schemas|columns|fields|index|indexes|keys|create (?:table|view|database)|status"
    "|variables|processlist|warnings|errors|grants|triggers|events|engines|collation|character set"
)
_REPORT = {
    "postgres": rf"show (?:{_DOTTED}|time zone |transaction isolation level )",
    "mysql": rf"show (?:full |global |session )?(?:{_SHOWN}) (?:{_DOTTED})?(?:(?:from|in) {_DOTTED}){{0,2}}"
    "(?:like VALUE )?",
    "sqlite": rf"pragma (?:{_NAME}\. )?(?:(?:{'|'.join(sorted(SETTING_PRAGMAS))}) "
    rf"|(?:{'|'.join(sorted(REPORTING_PRAGMAS))}) (?:\( (?:{_NAME}|VALUE )\) |= (?:{_NAME}|VALUE ))?)",
}
_SELECT_ALL = (Token("word", "SELECT"), Token("sign", "*"))


def _outline(tokens: Tokens) -> str:
    return "".join(f"{token.kind.upper() if token.kind in ('quoted', 'value') else token.key} " for token in tokens)


def is_report(tokens: Tokens, dialect: str) -> bool:
    """Whether it is a SHOW or a PRAGMA that changes nothing."""
    return bool(re.fullmatch(_REPORT[dialect], _outline(tokens)))


def explained(tokens: Tokens, dialect: str) -> Tokens:
    """The statement after any EXPLAIN, since some forms of that run it. To describe a table is to read it."""
    if not (found := re.match(_EXPLAIN[dialect], _outline(tokens))):
        return tokens
    rest = tokens[found[0].count(" ") :]
    if dialect == "mysql" and re.fullmatch(_DOTTED, _outline(rest)):
        return (*_SELECT_ALL, Token("word", "FROM"), *rest)
    return rest
